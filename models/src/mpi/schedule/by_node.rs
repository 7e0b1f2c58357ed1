//! Collectives that cross the network only between the nodes' leaders. A node's members are consecutive, and its
//! leader is the first of them.

use super::blocks::{load, load_at_root, store};
use super::shape::Hypercube;
use super::{Next, Phase, Round, Shape, reductions, trees};
use crate::spec::CollectiveKind;

pub fn phases(kind: CollectiveKind) -> Option<&'static [Phase]> {
    match kind {
        CollectiveKind::Barrier | CollectiveKind::Allreduce => Some(&[
            load,
            |shape, number, round| on_node(shape, trees::reduce, number, round),
            |shape, number, round| among_leaders(shape, reductions::fold_in, number, round),
            |shape, number, round| among_leaders(shape, reductions::doubling, number, round),
            |shape, number, round| among_leaders(shape, reductions::fold_out, number, round),
            |shape, number, round| on_node(shape, trees::bcast, number, round),
            store,
        ]),
        CollectiveKind::Bcast => Some(&[
            load_at_root,
            hand_to_leader,
            |shape, number, round| among_leaders(shape, trees::bcast, number, round),
            |shape, number, round| on_node(shape, trees::bcast, number, round),
            store,
        ]),
        _ => None,
    }
}

fn hand_to_leader(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let leader = shape.root - shape.root % shape.per_node;
    match shape.me {
        _ if number > 0 || leader == shape.root => return Next::Done,
        me if me == shape.root => round.send(leader, shape.whole()),
        me if me == leader => round.receive(shape.root, shape.whole()),
        _ => return Next::Done,
    };
    Next::Wait
}

fn on_node(shape: &Shape, phase: Phase, number: u32, round: &mut Round) -> Next {
    let leader = shape.me - shape.me % shape.per_node;
    let size = shape.per_node.min(shape.size - leader);
    let node = Shape { size, me: shape.me - leader, cube: Hypercube::new(size), ..*shape };
    let next = phase(&node, number, round);
    round.renumber(|member| leader + member);
    next
}

fn among_leaders(shape: &Shape, phase: Phase, number: u32, round: &mut Round) -> Next {
    let per_node = shape.per_node;
    if !shape.me.is_multiple_of(per_node) {
        return Next::Done;
    }
    let (size, top) = (shape.size.div_ceil(per_node), shape.root / per_node);
    let me = (shape.me / per_node + size - top) % size;
    let next = phase(&Shape { size, me, top, cube: Hypercube::new(size), ..*shape }, number, round);
    round.renumber(|node| node * per_node);
    next
}
