//! Collectives as schedules: rounds of send, receive, copy and reduce over ranges of buffers.
//!
//! An algorithm is a list of phases, and a phase computes each of its rounds when a rank gets to it. So a schedule
//! takes the same few bytes at any size.

mod alltoall;
mod blocks;
mod by_node;
mod intercomm;
mod linear;
mod reductions;
mod round;
mod scans;
mod shape;
#[cfg(test)]
mod tests;
mod trees;

pub use self::round::{Local, Next, Round};
use self::shape::Hypercube;
pub use self::shape::Shape;
use crate::call::{Collective, Root};
use crate::spec::{Algorithm, CollectiveKind};

/// Fills in its round with this number.
type Phase = fn(&Shape, u32, &mut Round) -> Next;

/// Where one rank has got to in one collective.
#[derive(Clone, Copy)]
pub struct Schedule {
    phases: &'static [Phase],
    round: u32,
    shape: Shape,
}

impl Schedule {
    /// `remote` is the size of the other group of an intercommunicator, whose members are numbered after this one's.
    pub fn new(
        collective: &Collective,
        algorithm: Algorithm,
        me: u32,
        size: u32,
        remote: Option<u32>,
    ) -> Self {
        use {Algorithm as A, CollectiveKind as K};
        let Collective { kind, root, commutes, varies, .. } = *collective;
        let is_rooted = matches!(kind, K::Bcast | K::Reduce | K::Gatherv | K::Scatterv);
        let root_member = match root {
            Root::Member(member) if is_rooted => member,
            _ => 0,
        };
        // Counting from another root, or round a ring, would put a reduction's operands out of order.
        let counts_from_root =
            remote.is_none() && (kind != K::Reduce || commutes && algorithm != A::ReduceScatter);
        let algorithm = if algorithm == A::Ring && !commutes { A::RecursiveDoubling } else { algorithm };
        let top = if counts_from_root { root_member } else { 0 };
        let count = if kind == K::Barrier { 0 } else { collective.count };
        let is_split = matches!(kind, K::Barrier | K::Bcast | K::Reduce | K::Allreduce | K::Scan | K::Exscan);
        let shape = Shape {
            size,
            remote: remote.unwrap_or(0),
            me: if me >= top { me - top } else { me + size - top },
            top,
            root: root_member,
            per_node: 1,
            count,
            is_split,
            varies,
            total: if is_split { count } else { count.saturating_mul(size.into()) },
            cube: Hypercube::new(size),
        };
        let phases = match remote {
            Some(_) => intercomm::phases(kind, root, varies),
            None => phases(collective, if varies { A::Linear } else { algorithm }, size),
        };
        Self { phases, round: 0, shape }
    }

    /// The same collective by way of the nodes' leaders, if it is of a kind that can go so.
    pub fn by_node(self, kind: CollectiveKind, per_node: u32) -> Self {
        let shape = Shape { me: self.shape.member(self.shape.me), top: 0, per_node, ..self.shape };
        by_node::phases(kind).map_or(self, |phases| Self { phases, round: 0, shape })
    }

    /// A round may hold local work even when the schedule is [`Next::Done`].
    #[inline]
    pub fn next(&mut self, round: &mut Round) -> Next {
        while let [phase, rest @ ..] = self.phases {
            match phase(&self.shape, self.round, round) {
                Next::Done => (self.phases, self.round) = (rest, 0),
                next => {
                    self.round += 1;
                    if round.send.is_some() || round.receive.is_some() {
                        return next;
                    }
                }
            }
        }
        Next::Done
    }
}

/// MPICH 4.0's table, which holds wherever a profile's own tuning is silent.
pub fn default_algorithm(collective: &Collective, members: u32) -> Algorithm {
    use {Algorithm as A, CollectiveKind as K};
    let (size, is_even) = (collective.size().0, members.is_power_of_two());
    let total = size.saturating_mul(members.into());
    match collective.kind {
        K::Barrier => A::Dissemination,
        K::Bcast if members < 8 || size <= 12_288 => A::Binomial,
        K::Bcast => A::ScatterAllgather,
        K::Reduce if size <= 2048 => A::Binomial,
        K::Allreduce if size <= 8 || collective.count < members.into() => A::RecursiveDoubling,
        K::Reduce | K::Allreduce => A::ReduceScatter,
        K::Gatherv | K::Scatterv => A::Linear,
        K::Allgather if is_even && total < 524_288 => A::RecursiveDoubling,
        K::Allgather if !is_even && total < 81_920 => A::Bruck,
        K::Allgather => A::Ring,
        K::Alltoall if members >= 8 && size <= 256 => A::Bruck,
        K::Alltoall if size <= 32_768 => A::Scattered,
        K::Alltoall => A::Pairwise,
        K::Scan | K::Exscan => A::RecursiveDoubling,
    }
}

fn phases(collective: &Collective, algorithm: Algorithm, members: u32) -> &'static [Phase] {
    use self::blocks::{load, load_at_root, load_block, store, store_at_root};
    use self::reductions::{fold_in, fold_out, halving, hand_to_root};
    use {Algorithm as A, CollectiveKind as K};
    match (collective.kind, algorithm) {
        (K::Barrier | K::Allreduce, A::RecursiveDoubling) => {
            &[load, fold_in, reductions::doubling, fold_out, store]
        }
        (K::Barrier | K::Allreduce, A::Binomial) => &[load, trees::reduce, trees::bcast, store],
        (K::Barrier | K::Allreduce, A::Linear) => &[load, linear::reduce, linear::bcast, store],
        (K::Barrier, A::TailDoubling) => &[blocks::tail_doubling],
        (K::Barrier, _) => &[blocks::dissemination],
        (K::Allreduce, A::Ring) => &[load, reductions::ring, blocks::ring, store],
        (K::Allreduce, _) => &[load, fold_in, halving, reductions::allgather_halves, fold_out, store],

        (K::Reduce, A::Linear) => &[load, linear::reduce, hand_to_root, store_at_root],
        (K::Reduce, A::ReduceScatter) => {
            &[load, fold_in, halving, reductions::gather_halves, reductions::fold_out_to_root, store_at_root]
        }
        (K::Reduce, _) => &[load, trees::reduce, hand_to_root, store_at_root],

        (K::Bcast, A::ScatterAllgather) if members.is_power_of_two() && collective.size().0 <= 524_288 => {
            &[load_at_root, trees::scatter, blocks::doubling, store]
        }
        (K::Bcast, A::ScatterAllgather) => &[load_at_root, trees::scatter, blocks::ring, store],
        (K::Bcast, A::Ring) => &[load_at_root, linear::chain, store],
        (K::Bcast, A::Linear) => &[load_at_root, linear::bcast, store],
        (K::Bcast, A::Binary) => &[load_at_root, trees::bcast_by_twos, store],
        (K::Bcast, A::FourNomial) => &[load_at_root, trees::bcast_by_fours, store],
        (K::Bcast, A::RecursiveDoubling) => &[load_at_root, trees::bcast_by_doubling, store],
        (K::Bcast, _) => &[load_at_root, trees::bcast, store],

        (K::Scatterv, A::Linear) => &[linear::scatter],
        (K::Scatterv, A::FourNomial) => &[blocks::rotate_in, trees::scatter_by_fours, blocks::store_block],
        (K::Scatterv, _) => &[blocks::rotate_in, trees::scatter, blocks::store_block],
        (K::Gatherv, A::Linear) => &[linear::gather],
        (K::Gatherv, _) => &[load_block, trees::gather, blocks::rotate_out],

        (K::Allgather, _) if collective.varies => &[blocks::ring_of_parts],
        (K::Allgather, A::RecursiveDoubling) => {
            &[load_block, blocks::fold_in, blocks::doubling, fold_out, store]
        }
        (K::Allgather, A::Bruck) => &[blocks::bruck],
        (K::Allgather, A::Ring) => &[load_block, blocks::ring, store],
        (K::Allgather, _) => &[linear::allgather],

        (K::Alltoall, _) if collective.varies => &[alltoall::keep_own, alltoall::scattered],
        (K::Alltoall, A::Bruck) => &[alltoall::bruck],
        (K::Alltoall, A::Scattered) => &[alltoall::keep_own, alltoall::scattered],
        (K::Alltoall, A::Pairwise) => &[alltoall::keep_own, alltoall::pairwise],
        (K::Alltoall, _) => &[alltoall::keep_own, alltoall::at_once],

        (K::Scan, _) => &[load, scans::include_own, scans::inclusive],
        (K::Exscan, _) => &[load, scans::exclusive],
    }
}
