//! Up and down trees. A subtree's members are consecutive, from its top on.

use super::shape::within;
use super::{Next, Round, Shape};
use crate::data::Buffer::Incoming;
use crate::data::{Range, Side};

/// The member at the other end of an edge of the binomial tree, and the blocks of the subtree below that edge.
enum Edge {
    Parent(u32, Range),
    Child(u32, Range),
    None,
}

fn edge(shape: &Shape, bit: u32) -> Edge {
    let (me, size) = (shape.me, shape.size);
    let subtree = |top: u32| shape.blocks(top, bit.min(size - top));
    match me & (2 * bit - 1) {
        0 if me + bit < size => Edge::Child(shape.member(me + bit), subtree(me + bit)),
        low if low == bit => Edge::Parent(shape.member(me - bit), subtree(me)),
        _ => Edge::None,
    }
}

fn upwards(shape: &Shape, number: u32) -> Option<Edge> {
    shape.distance(number).map(|bit| edge(shape, bit))
}

fn downwards(shape: &Shape, number: u32) -> Option<Edge> {
    shape.distance(number).map(|bit| edge(shape, shape.size.next_power_of_two() / 2 / bit))
}

pub fn reduce(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let whole = shape.whole();
    match upwards(shape, number) {
        Some(Edge::Child(child, _)) => {
            round.receive_reducing(child, within(Incoming, whole), whole, Side::Right)
        }
        Some(Edge::Parent(parent, _)) => _ = round.send(parent, whole),
        Some(Edge::None) => {}
        None => return Next::Done,
    }
    Next::Wait
}

pub fn gather(shape: &Shape, number: u32, round: &mut Round) -> Next {
    match upwards(shape, number) {
        Some(Edge::Child(child, blocks)) => round.receive(child, blocks),
        Some(Edge::Parent(parent, blocks)) => round.send(parent, blocks),
        Some(Edge::None) => round,
        None => return Next::Done,
    };
    Next::Wait
}

pub fn bcast(shape: &Shape, number: u32, round: &mut Round) -> Next {
    bcast_of(shape, number, shape.whole(), round)
}

pub fn scatter(shape: &Shape, number: u32, round: &mut Round) -> Next {
    descend(downwards(shape, number), None, round)
}

pub(super) fn bcast_of(shape: &Shape, number: u32, everything: Range, round: &mut Round) -> Next {
    descend(downwards(shape, number), Some(everything), round)
}

/// Each edge carries `everything`, or else its subtree's blocks.
fn descend(edge: Option<Edge>, everything: Option<Range>, round: &mut Round) -> Next {
    match edge {
        Some(Edge::Child(child, blocks)) => round.send(child, everything.unwrap_or(blocks)),
        Some(Edge::Parent(parent, blocks)) => round.receive(parent, everything.unwrap_or(blocks)),
        Some(Edge::None) => round,
        None => return Next::Done,
    };
    Next::Wait
}

/// A tree in base four, in which a member sends to all its children at once.
pub fn scatter_by_fours(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let (me, size) = (shape.me, shape.size);
    let subtree = |top: u32, width: u32| shape.blocks(top, width.min(size - top));
    let level = if me == 0 { size.ilog(4) + 1 } else { me.trailing_zeros() / 2 };
    let Some(nth) = number.checked_sub(1) else {
        if me != 0 {
            round.receive(shape.member(me & !(3 << (2 * level))), subtree(me, 1 << (2 * level)));
        }
        return Next::Wait;
    };
    let widths = (0..level).rev().map(|level| 1 << (2 * level));
    let mut children = widths
        .flat_map(|width| (1..4).map(move |branch| (me + branch * width, width)))
        .filter(|&(child, _)| child < size);
    let Some((child, width)) = children.nth(nth as usize) else { return Next::Done };
    round.send(shape.member(child), subtree(child, width));
    Next::wait_if(children.next().is_none())
}
