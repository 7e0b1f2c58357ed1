//! State machines: their tables, and which transitions a run has made.

use std::ops::BitOrAssign;

use crate::vocabulary;
use crate::{NodeId, Rank, Vocabulary};

vocabulary! {
    pub enum Machine {
        Process = "process",
        Rank = "rank",
        Message = "message",
        Connection = "connection",
        QueuePair = "queue-pair",
        Session = "session",
        Stream = "stream",
        Proxy = "proxy",
        Launcher = "launcher",
    }
}

/// The first state is the one that a machine starts in.
pub struct Table {
    pub states: &'static [&'static str],
    pub(crate) legal: u64,
}

/// Whose machine it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Rank(Rank),
    Pair(Rank, Rank),
    Node(NodeId),
    Launcher,
}

/// A move between two of [`Table::states`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transition {
    pub machine: Machine,
    pub from: u8,
    pub to: u8,
}

const MOST_STATES: u8 = 8;

pub(crate) const fn bit(from: u8, to: u8) -> u64 {
    assert!(from < MOST_STATES && to < MOST_STATES);
    1 << (from * MOST_STATES + to)
}

/// A set of transitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transitions(pub(crate) [u64; Machine::ALL.len()]);

impl Transitions {
    #[inline]
    pub fn insert(&mut self, Transition { machine, from, to }: Transition) {
        self.0[machine as usize] |= bit(from, to);
    }

    pub fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|machine| self.0[machine] & !other.0[machine]))
    }

    pub fn iter(self) -> impl Iterator<Item = Transition> {
        Machine::ALL.iter().flat_map(move |&machine| {
            let bits = self.0[machine as usize];
            (0..(u64::BITS - bits.leading_zeros()) as u8)
                .filter(move |place| bits >> place & 1 == 1)
                .map(move |place| Transition { machine, from: place / MOST_STATES, to: place % MOST_STATES })
        })
    }
}

impl BitOrAssign for Transitions {
    fn bitor_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(mine, theirs)| *mine |= theirs);
    }
}

pub(crate) trait State: Copy + PartialEq {
    const MACHINE: Machine;
    const TABLE: Table;

    fn index(self) -> u8;
}

/// Declares the states of a machine, each with the states that it may move to.
macro_rules! machine {
    ($(#[$doc:meta])* pub enum $name:ident of $machine:ident {
        $($(#[$state_doc:meta])* $state:ident => [$($next:ident),*],)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$state_doc])* $state,)+
        }

        impl $crate::machine::State for $name {
            const MACHINE: $crate::Machine = $crate::Machine::$machine;
            const TABLE: $crate::Table = $crate::Table {
                states: &[$(stringify!($state),)+],
                legal: 0 $($(| $crate::machine::bit(Self::$state as u8, Self::$next as u8))*)+,
            };

            #[inline]
            fn index(self) -> u8 {
                self as u8
            }
        }
    };
}

pub(crate) use machine;
