//! Reductions over a hypercube, which keep the operands in the members' order, and round a ring, which does not.

use super::shape::{Hypercube, within};
use super::{Next, Round, Shape};
use crate::data::Buffer::Incoming;
use crate::data::{Range, Side};

#[inline]
fn reduce_from(shape: &Shape, peer: u32, into: Range, round: &mut Round) {
    let side = if peer < shape.me { Side::Left } else { Side::Right };
    round.receive_reducing(peer, within(Incoming, into), into, side);
}

pub fn fold_in(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let Some(other) = shape.cube.pair(shape.me).filter(|_| number == 0) else { return Next::Done };
    match other > shape.me {
        true => _ = round.send(other, shape.whole()),
        false => reduce_from(shape, other, shape.whole(), round),
    }
    Next::Wait
}

pub fn fold_out(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let Some(other) = shape.cube.pair(shape.me).filter(|_| number == 0) else { return Next::Done };
    if other > shape.me {
        round.receive(other, shape.whole())
    } else {
        round.send(other, shape.whole())
    };
    Next::Wait
}

/// For a root that sat out.
pub fn fold_out_to_root(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if shape.me & !1 == shape.root { fold_out(shape, number, round) } else { Next::Done }
}

/// For a root that is not the top of its tree.
pub fn hand_to_root(shape: &Shape, number: u32, round: &mut Round) -> Next {
    match shape.me {
        _ if number > 0 || shape.top == shape.root => return Next::Done,
        0 => round.send(shape.root, shape.whole()),
        _ if shape.is_root() => round.receive(shape.top, shape.whole()),
        _ => return Next::Done,
    };
    Next::Wait
}

pub fn doubling(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let cube = shape.cube;
    let Some((corner, bit)) = cube.edge(shape.me, number) else { return Next::Done };
    let peer = cube.member(corner ^ bit);
    reduce_from(shape, peer, shape.whole(), round.send(peer, shape.whole()));
    Next::Wait
}

/// What a corner keeps after halving along this dimension and all before it.
fn half(shape: &Shape, cube: Hypercube, corner: u32, dimension: u32) -> Range {
    let shares = cube.size >> (dimension + 1);
    shape.shares((corner.reverse_bits() >> (31 - dimension)) * shares, shares, cube.size)
}

/// Rabenseifner's reduce-scatter: along each dimension, a member gives up half of its range and reduces the rest.
pub fn halving(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let cube = shape.cube;
    let Some((corner, bit)) = cube.edge(shape.me, number) else { return Next::Done };
    let peer = cube.member(corner ^ bit);
    round.send(peer, half(shape, cube, corner ^ bit, number));
    reduce_from(shape, peer, half(shape, cube, corner, number), round);
    Next::Wait
}

/// Back along the dimensions: the dimension of this round, the member's corner, and the dimension's bit.
fn backwards(shape: &Shape, cube: Hypercube, number: u32) -> Option<(u32, u32, u32)> {
    let dimension = cube.size.ilog2().checked_sub(number + 1)?;
    cube.edge(shape.me, dimension).map(|(corner, bit)| (dimension, corner, bit))
}

pub fn allgather_halves(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let cube = shape.cube;
    let Some((dimension, corner, bit)) = backwards(shape, cube, number) else { return Next::Done };
    let peer = cube.member(corner ^ bit);
    round.send(peer, half(shape, cube, corner, dimension));
    round.receive(peer, half(shape, cube, corner ^ bit, dimension));
    Next::Wait
}

/// The same, but only towards the root.
pub fn gather_halves(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let cube = shape.cube;
    let Some((dimension, corner, bit)) = backwards(shape, cube, number) else { return Next::Done };
    let peer = cube.member(corner ^ bit);
    match (corner ^ cube.corner_for(shape.root)) >> dimension {
        0 => round.receive(peer, half(shape, cube, corner ^ bit, dimension)),
        1 => round.send(peer, half(shape, cube, corner, dimension)),
        _ => return Next::Done,
    };
    Next::Wait
}

/// A reduce-scatter, after which each member has the whole of its own block.
pub fn ring(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if number + 1 >= shape.size {
        return Next::Done;
    }
    round.send(shape.ahead(1), shape.blocks(shape.behind(number + 1), 1));
    reduce_from(shape, shape.behind(1), shape.blocks(shape.behind(number + 2), 1), round);
    Next::Wait
}
