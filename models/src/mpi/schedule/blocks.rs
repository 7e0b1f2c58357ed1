//! Moving blocks: between the caller's buffers and the work buffer, and from every member to every other.

use super::shape::within;
use super::{Next, Round, Shape};
use crate::data::Buffer::{Receive, Send, Work};

pub fn load(shape: &Shape, _: u32, round: &mut Round) -> Next {
    round.copy(shape.own(Send), shape.own(Work));
    Next::Done
}

pub fn load_at_root(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if shape.is_root() { load(shape, number, round) } else { Next::Done }
}

pub fn load_block(shape: &Shape, _: u32, round: &mut Round) -> Next {
    round.copy(shape.own(Send), shape.blocks(shape.me, 1));
    Next::Done
}

pub fn store(shape: &Shape, _: u32, round: &mut Round) -> Next {
    round.copy(shape.whole(), within(Receive, shape.whole()));
    Next::Done
}

pub fn store_at_root(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if shape.is_root() { store(shape, number, round) } else { Next::Done }
}

pub fn store_block(shape: &Shape, _: u32, round: &mut Round) -> Next {
    round.copy(shape.blocks(shape.me, 1), shape.own(Receive));
    Next::Done
}

/// The root puts its own block first, so that each subtree's blocks lie together.
pub fn rotate_in(shape: &Shape, _: u32, round: &mut Round) -> Next {
    let (root, after) = (shape.root, shape.size - shape.root);
    if shape.is_root() {
        round.copy(shape.slots(Send, root, after), shape.blocks(0, after));
        round.copy(shape.slots(Send, 0, root), shape.blocks(after, root));
    }
    Next::Done
}

pub fn rotate_out(shape: &Shape, _: u32, round: &mut Round) -> Next {
    if shape.is_root() {
        store_from(shape, shape.root, round);
    }
    Next::Done
}

/// Stores blocks that start with that of this member.
fn store_from(shape: &Shape, first: u32, round: &mut Round) {
    let after = shape.size - first;
    round.copy(shape.blocks(0, after), shape.slots(Receive, first, after));
    round.copy(shape.blocks(after, first), shape.slots(Receive, 0, first));
}

/// To the member 1, 2, 4, ... places on.
pub fn dissemination(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let Some(by) = shape.distance(number) else { return Next::Done };
    round.send(shape.ahead(by), shape.whole()).receive(shape.behind(by), shape.whole());
    Next::Wait
}

/// Each member passes on the block that it got last.
pub fn ring(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if number + 1 >= shape.size {
        return Next::Done;
    }
    round.send(shape.member(shape.ahead(1)), shape.blocks(shape.behind(number), 1));
    round.receive(shape.member(shape.behind(1)), shape.blocks(shape.behind(number + 1), 1));
    Next::Wait
}

pub fn ring_of_parts(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if number == 0 {
        round.copy(shape.own(Send), shape.part(Receive, shape.me));
    }
    if number + 1 >= shape.size {
        return Next::Done;
    }
    round.send(shape.ahead(1), shape.part(Receive, shape.behind(number)));
    round.receive(shape.behind(1), shape.part(Receive, shape.behind(number + 1)));
    Next::Wait
}

pub fn fold_in(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let Some(other) = shape.cube.pair(shape.me).filter(|_| number == 0) else { return Next::Done };
    match other > shape.me {
        true => round.send(other, shape.blocks(shape.me, 1)),
        false => round.receive(other, shape.blocks(other, 1)),
    };
    Next::Wait
}

/// Along each dimension of the hypercube, two members swap all that they have.
pub fn doubling(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let cube = shape.cube;
    let Some((corner, bit)) = cube.edge(shape.me, number) else { return Next::Done };
    let held_by = |corner: u32| {
        let lowest = corner & !(bit - 1);
        shape.blocks(cube.first_for(lowest), cube.first_for(lowest + bit) - cube.first_for(lowest))
    };
    let peer = shape.member(cube.member(corner ^ bit));
    round.send(peer, held_by(corner)).receive(peer, held_by(corner ^ bit));
    Next::Wait
}

/// Each member holds the blocks from its own on, and twice as many after each round.
pub fn bruck(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if number == 0 {
        round.copy(shape.own(Send), shape.blocks(0, 1));
    }
    let Some(by) = shape.distance(number) else {
        store_from(shape, shape.me, round);
        return Next::Done;
    };
    let blocks = by.min(shape.size - by);
    round.send(shape.behind(by), shape.blocks(0, blocks)).receive(shape.ahead(by), shape.blocks(by, blocks));
    Next::Wait
}

/// Open MPI's barrier. A member past the last power of two waits for the one that many places before it.
pub fn tail_doubling(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let (me, cube, nothing) = (shape.me, shape.cube.size, shape.whole());
    let tail = Some(me + cube).filter(|&it| it < shape.size);
    match number {
        0 if me >= cube => _ = round.send(me - cube, nothing).receive(me - cube, nothing),
        _ if me >= cube || number > cube.ilog2() + 1 => return Next::Done,
        0 => round.receive = tail.map(|tail| (tail, nothing)),
        _ if number > cube.ilog2() => round.send = tail.map(|tail| (tail, nothing)),
        _ => _ = round.send(me ^ 1 << (number - 1), nothing).receive(me ^ 1 << (number - 1), nothing),
    }
    Next::Wait
}
