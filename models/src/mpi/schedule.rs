//! Collective algorithms, as phases of rounds. A round is computed when a rank gets to it.

use crate::Bytes;
use crate::spec::{Algorithm, Collective, CollectiveKind};

/// A rank's place among `count`, counted from the root.
#[derive(Clone, Copy)]
pub struct Seat {
    pub place: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Round {
    pub send: Option<(u32, Bytes)>,
    pub receive: Option<u32>,
    /// Whether the next round starts without waiting for this one.
    pub is_posted_only: bool,
}

#[derive(Clone, Copy)]
pub struct Phase {
    pub pattern: Pattern,
    /// Whether a message holds `size` for each rank whose part it carries, or `size` alone.
    grows: bool,
    size: Bytes,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// To the rank 1, 2, 4, ... places on.
    Dissemination,
    /// Those beyond the largest power of two hand their part to one within it, and get the result back.
    FoldIn,
    FoldOut,
    Doubling,
    Halving,
    TreeUp,
    TreeDown,
    /// A tree in base four; a rank sends to all its children at once.
    WideTreeDown,
    LinearUp,
    LinearDown,
    Chain,
    Ring,
    Pairwise,
    /// With 32 peers at a time.
    Scattered,
    AllAtOnce,
}

/// MPICH 4.0's table, which is assumed for every stack.
fn default_algorithm(kind: CollectiveKind, Bytes(size): Bytes, count: u32) -> Algorithm {
    let total = size.saturating_mul(count.into());
    match kind {
        CollectiveKind::Barrier => Algorithm::Dissemination,
        CollectiveKind::Bcast if count < 8 || size <= 12_288 => Algorithm::Binomial,
        CollectiveKind::Bcast => Algorithm::ScatterAllgather,
        CollectiveKind::Reduce if size <= 2048 => Algorithm::Binomial,
        CollectiveKind::Allreduce if size <= 8 || size < count.into() => Algorithm::RecursiveDoubling,
        CollectiveKind::Reduce | CollectiveKind::Allreduce => Algorithm::ReduceScatter,
        CollectiveKind::Gatherv | CollectiveKind::Scatterv => Algorithm::Linear,
        CollectiveKind::Allgather if count.is_power_of_two() && total < 524_288 => {
            Algorithm::RecursiveDoubling
        }
        CollectiveKind::Allgather if !count.is_power_of_two() && total < 81_920 => Algorithm::Bruck,
        CollectiveKind::Allgather => Algorithm::Ring,
        CollectiveKind::Alltoall if count >= 8 && size <= 256 => Algorithm::Bruck,
        CollectiveKind::Alltoall if size <= 32_768 => Algorithm::Scattered,
        CollectiveKind::Alltoall => Algorithm::Pairwise,
    }
}

impl Phase {
    pub fn of(collective: &Collective, count: u32, index: usize) -> Option<Self> {
        use {Algorithm as A, CollectiveKind as K, Pattern::*};
        let size = if collective.kind == K::Barrier { Bytes::ZERO } else { collective.size };
        let fixed = |pattern, size| Self { pattern, grows: false, size };
        let whole = |pattern| fixed(pattern, size);
        let parts = |pattern, size| Self { pattern, grows: true, size };
        let share = || Bytes(size.0.div_ceil(count.into()));
        let pick = |phases: &[Self]| phases.get(index).copied();
        let algorithm =
            collective.algorithm.unwrap_or_else(|| default_algorithm(collective.kind, size, count));
        match (collective.kind, algorithm) {
            (K::Barrier | K::Allreduce, A::RecursiveDoubling) => {
                pick(&[FoldIn, Doubling, FoldOut].map(whole))
            }
            (K::Barrier | K::Allreduce, A::Binomial) => pick(&[TreeUp, TreeDown].map(whole)),
            (K::Barrier | K::Allreduce, A::Linear) => pick(&[LinearUp, LinearDown].map(whole)),
            (K::Barrier, _) => pick(&[whole(Dissemination)]),
            (K::Allreduce, A::Ring) => pick(&[fixed(Ring, share()); 2]),
            (K::Allreduce, _) => {
                pick(&[whole(FoldIn), parts(Halving, share()), parts(Doubling, share()), whole(FoldOut)])
            }
            (K::Bcast, A::ScatterAllgather) if count.is_power_of_two() && size.0 <= 524_288 => {
                pick(&[parts(TreeDown, share()), parts(Doubling, share())])
            }
            (K::Bcast, A::ScatterAllgather) => pick(&[parts(TreeDown, share()), fixed(Ring, share())]),
            (K::Bcast, A::Ring) => pick(&[whole(Chain)]),
            (K::Bcast | K::Scatterv, A::Linear) => pick(&[whole(LinearDown)]),
            (K::Bcast, _) => pick(&[whole(TreeDown)]),
            (K::Scatterv, A::FourNomial) => pick(&[parts(WideTreeDown, size)]),
            (K::Scatterv, _) => pick(&[parts(TreeDown, size)]),
            (K::Reduce | K::Gatherv, A::Linear) => pick(&[whole(LinearUp)]),
            (K::Reduce, A::ReduceScatter) => {
                pick(&[whole(FoldIn), parts(Halving, share()), parts(TreeUp, share())])
            }
            (K::Reduce, _) => pick(&[whole(TreeUp)]),
            (K::Gatherv, _) => pick(&[parts(TreeUp, size)]),
            (K::Allgather, A::RecursiveDoubling) => {
                pick(&[whole(FoldIn), parts(Doubling, size), fixed(FoldOut, size * count.into())])
            }
            (K::Allgather, A::Bruck) => pick(&[parts(Dissemination, size)]),
            (K::Allgather, A::Ring) => pick(&[whole(Ring)]),
            (K::Alltoall, A::Bruck) => pick(&[fixed(Dissemination, size * (count / 2).into())]),
            (K::Alltoall, A::Scattered) => pick(&[whole(Scattered)]),
            (K::Alltoall, A::Pairwise) => pick(&[whole(Pairwise)]),
            (K::Allgather | K::Alltoall, _) => pick(&[whole(AllAtOnce)]),
        }
    }

    /// `None` when the phase is over for this rank.
    #[inline]
    pub fn round(&self, Seat { place, count }: Seat, index: u32) -> Option<Round> {
        let load = |parts: u32| if self.grows { self.size * parts.into() } else { self.size };
        let send = |to, parts| Round { send: Some((to, load(parts))), ..Round::default() };
        let receive = |from| Round { receive: Some(from), ..Round::default() };
        let wrap = |place: u32| if place >= count { place - count } else { place };
        let shift = |by: u32, parts| Round {
            receive: Some(wrap(place + count - by)),
            ..send(wrap(place + by), parts)
        };
        let swap = |bit: u32| Round { receive: Some(place ^ bit), ..send(place ^ bit, bit) };
        let power = 1 << count.ilog2();
        let bit = 1u32.checked_shl(index).filter(|&bit| bit < count);
        let is_last = index + 2 == count;
        let only = |round| (index == 0).then_some(round);
        match self.pattern {
            Pattern::Dissemination => bit.map(|by| shift(by, by.min(count - by))),
            Pattern::FoldIn if place >= power => only(send(place - power, 1)),
            Pattern::FoldIn => only(receive(place + power)).filter(|_| place + power < count),
            Pattern::FoldOut if place >= power => only(receive(place - power)),
            Pattern::FoldOut => only(send(place + power, 1)).filter(|_| place + power < count),
            Pattern::Doubling => bit.filter(|&bit| bit < power && place < power).map(swap),
            Pattern::Halving => {
                bit.filter(|&bit| bit < power && place < power).map(|bit| swap(power / 2 / bit))
            }
            Pattern::TreeUp | Pattern::TreeDown => {
                let goes_up = self.pattern == Pattern::TreeUp;
                let bit = if goes_up { bit? } else { count.next_power_of_two() / 2 / bit? };
                let subtree = |top: u32| bit.min(count - top);
                Some(match place & (2 * bit - 1) {
                    0 if place + bit < count && goes_up => receive(place + bit),
                    0 if place + bit < count => send(place + bit, subtree(place + bit)),
                    low if low == bit && goes_up => send(place - bit, subtree(place)),
                    low if low == bit => receive(place - bit),
                    _ => Round::default(),
                })
            }
            Pattern::WideTreeDown => {
                let level = if place == 0 { count.ilog(4) + 1 } else { place.trailing_zeros() / 2 };
                let Some(nth) = index.checked_sub(1) else {
                    return Some(if place == 0 {
                        Round::default()
                    } else {
                        receive(place & !(3 << (2 * level)))
                    });
                };
                let widths = (0..level).rev().map(|level| 1 << (2 * level));
                let mut children = widths
                    .flat_map(|width| (1..4).map(move |branch| (place + branch * width, width)))
                    .filter(|&(child, _)| child < count);
                let (child, width) = children.nth(nth as usize)?;
                Some(Round {
                    is_posted_only: children.next().is_some(),
                    ..send(child, width.min(count - child))
                })
            }
            Pattern::LinearUp if place != 0 => only(send(0, 1)),
            Pattern::LinearDown if place != 0 => only(receive(0)),
            Pattern::Chain => match index {
                0 => Some(place.checked_sub(1).map(receive).unwrap_or_default()),
                _ => (index == 1 && place + 1 < count).then(|| send(place + 1, 1)),
            },
            _ if index + 1 >= count => None,
            Pattern::LinearUp => Some(Round { is_posted_only: !is_last, ..receive(index + 1) }),
            Pattern::LinearDown => Some(Round { is_posted_only: !is_last, ..send(index + 1, 1) }),
            Pattern::Ring => Some(shift(1, 1)),
            Pattern::Pairwise if count.is_power_of_two() => Some(swap(index + 1)),
            Pattern::Pairwise => Some(shift(index + 1, 1)),
            Pattern::Scattered => {
                Some(Round { is_posted_only: !is_last && index % 32 != 31, ..shift(index + 1, 1) })
            }
            Pattern::AllAtOnce => Some(Round { is_posted_only: !is_last, ..shift(index + 1, 1) }),
        }
    }
}
