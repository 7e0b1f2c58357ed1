//! The table of a state machine, and the one way to move along it.

/// The first state is the one that a machine starts in.
pub struct Table {
    pub states: &'static [&'static str],
    pub(crate) legal: u64,
}

pub(crate) const MOST_STATES: u8 = 8;

pub(crate) const fn bit(from: u8, to: u8) -> u64 {
    assert!(from < MOST_STATES && to < MOST_STATES);
    1 << (from * MOST_STATES + to)
}

impl Table {
    /// Staying in a state is no move, and always allowed.
    pub(crate) const fn allows(&self, from: u8, to: u8) -> bool {
        from == to || self.legal & bit(from, to) != 0
    }
}

pub(crate) trait States: Copy + PartialEq {
    const TABLE: Table;
    const FIRST: Self;

    fn index(self) -> u8;
}

/// A move between two of [`Table::states`], of a machine that does not know whose it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: u8,
    pub to: u8,
}

/// The state that a machine is in. It changes by [`shift!`], so never in silence.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Current<S>(S);

impl<S: States> Default for Current<S> {
    fn default() -> Self {
        Self(S::FIRST)
    }
}

impl<S: States> Current<S> {
    #[inline(always)]
    pub fn get(self) -> S {
        self.0
    }

    /// For [`shift!`], and for a planted bug that goes around the table.
    #[inline(always)]
    pub fn set_unchecked(&mut self, to: S) -> Option<Move> {
        let from = std::mem::replace(&mut self.0, to);
        (from != to).then_some(Move { from: from.index(), to: to.index() })
    }
}

/// Declares the states of a machine, each with the states that it may move to.
macro_rules! states {
    ($(#[$doc:meta])* pub enum $name:ident {
        $($(#[$state_doc:meta])* $state:ident => [$($next:ident),*],)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$state_doc])* $state,)+
        }

        impl $crate::table::States for $name {
            const TABLE: $crate::table::Table = $crate::table::Table {
                states: &[$(stringify!($state),)+],
                legal: 0 $($(| $crate::table::bit(Self::$state as u8, Self::$next as u8))*)+,
            };
            const FIRST: Self = [$(Self::$state),+][0];

            #[inline]
            fn index(self) -> u8 {
                self as u8
            }
        }
    };
}

/// Moves a machine whose states are `State`, and appends the move to its commands.
///
/// A move that the table lacks does not compile. A machine that is in none of the states that it names fails its
/// own tests on the spot; in a run, the move that it really made goes to `legal-transitions`.
macro_rules! shift {
    ($current:expr, $($from:ident)|+ => $to:ident, $out:expr) => {{
        const _: () = assert!(
            $(<State as $crate::table::States>::TABLE.allows(State::$from as u8, State::$to as u8))&&+,
            "the table lacks this move",
        );
        #[cfg(test)]
        assert!(matches!($current.get(), $(State::$from)|+), "moved from {:?}", $current.get());
        if let Some(moved) = $current.set_unchecked(State::$to) {
            $out.push(Command::Moved(moved).into());
        }
    }};
}

pub(crate) use {shift, states};

#[cfg(test)]
mod tests {
    use super::*;

    states! {
        pub enum State {
            Shut => [Open],
            Open => [Gone],
            Gone => [],
        }
    }

    #[derive(Debug, PartialEq)]
    enum Command {
        Moved(Move),
    }

    #[test]
    fn a_move_is_told_and_staying_is_not() {
        let (mut state, mut out) = (Current::<State>::default(), Vec::<Command>::new());
        shift!(state, Shut => Open, out);
        shift!(state, Shut | Open => Open, out);
        assert_eq!(out, [Command::Moved(Move { from: 0, to: 1 })]);
        assert!(!State::TABLE.allows(State::Shut as u8, State::Gone as u8));
    }

    #[test]
    #[should_panic = "moved from Shut"]
    fn a_move_from_another_state_than_it_names_is_caught_where_it_is_made() {
        let (mut state, mut out) = (Current::<State>::default(), Vec::<Command>::new());
        shift!(state, Open => Gone, out);
    }
}
