//! Collectives between two groups, in which each gets the data of the other. The algorithms are assumed.

use super::blocks::{load, load_block, store};
use super::{Next, Phase, Round, Shape, trees};
use crate::call::Root;
use crate::data::Buffer::{Incoming, Receive, Send, Work};
use crate::data::Side;
use crate::spec::CollectiveKind as K;

pub fn phases(kind: K, root: Root, varies: bool) -> &'static [Phase] {
    match (kind, root) {
        (K::Barrier | K::Allreduce, _) => &[load, trees::reduce, swap_totals, trees::bcast, store],
        (K::Allgather, _) if varies => &[allgather_parts],
        (K::Allgather, _) => &[load_block, trees::gather, swap_blocks, bcast_blocks],
        (K::Alltoall, _) => &[alltoall],
        (_, Root::InThisGroup) | (K::Scan | K::Exscan, _) => &[],
        (K::Bcast, Root::Here) => {
            &[|shape, number, round| with_each(shape, number, |to, _| _ = round.send(to, shape.own(Send)))]
        }
        (K::Scatterv, Root::Here) => &[|shape, number, round| {
            with_each(shape, number, |to, nth| _ = round.send(to, shape.part(Send, nth)))
        }],
        (K::Gatherv, Root::Here) => &[|shape, number, round| {
            with_each(shape, number, |from, nth| _ = round.receive(from, shape.part(Receive, nth)))
        }],
        (K::Reduce, Root::Here) => &[reduce_at_root],
        (K::Bcast | K::Scatterv, Root::Member(_)) => &[|shape, number, round| {
            once(number, || _ = round.receive(shape.size + shape.root, shape.own(Receive)))
        }],
        (K::Reduce | K::Gatherv, Root::Member(_)) => &[|shape, number, round| {
            once(number, || _ = round.send(shape.size + shape.root, shape.own(Send)))
        }],
    }
}

fn once(number: u32, messages: impl FnOnce()) -> Next {
    if number > 0 {
        return Next::Done;
    }
    messages();
    Next::Wait
}

/// Gives `messages` each member of the other group: its number in the communicator, and in that group.
fn with_each(shape: &Shape, number: u32, messages: impl FnOnce(u32, u32)) -> Next {
    if number >= shape.remote {
        return Next::Done;
    }
    messages(shape.size + number, number);
    Next::wait_if(number + 1 == shape.remote)
}

fn reduce_at_root(shape: &Shape, number: u32, round: &mut Round) -> Next {
    with_each(shape, number, |from, nth| match nth {
        0 => _ = round.receive(from, shape.own(Receive)),
        _ => round.receive_reducing(from, shape.slots(Incoming, nth, 1), shape.own(Receive), Side::Right),
    })
}

fn alltoall(shape: &Shape, number: u32, round: &mut Round) -> Next {
    with_each(shape, number, |peer, nth| {
        round.send(peer, shape.outgoing(nth)).receive(peer, shape.part(Receive, nth));
    })
}

fn allgather_parts(shape: &Shape, number: u32, round: &mut Round) -> Next {
    with_each(shape, number, |peer, nth| {
        _ = round.send(peer, shape.own(Send)).receive(peer, shape.part(Receive, nth))
    })
}

/// Between the first members of the two groups.
fn swap_totals(shape: &Shape, number: u32, round: &mut Round) -> Next {
    once(number + shape.me, || {
        round.send(shape.size, shape.own(Work)).receive(shape.size, shape.own(Incoming));
        round.then_copy(shape.own(Incoming), shape.own(Work));
    })
}

fn swap_blocks(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let theirs = shape.slots(Receive, 0, shape.remote);
    once(number + shape.me, || _ = round.send(shape.size, shape.whole()).receive(shape.size, theirs))
}

fn bcast_blocks(shape: &Shape, number: u32, round: &mut Round) -> Next {
    trees::bcast_of(shape, number, shape.slots(Receive, 0, shape.remote), round)
}
