//! Up and down trees. Where blocks go through one, a subtree's members are consecutive, from its top on.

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

/// Receives from the parent, if there is one, and then sends to all the children at once.
fn fan_out(
    shape: &Shape,
    number: u32,
    parent: Option<(u32, Range)>,
    children: impl Iterator<Item = (u32, Range)>,
    round: &mut Round,
) -> Next {
    let Some(nth) = number.checked_sub(1) else {
        if let Some((parent, range)) = parent {
            round.receive(shape.member(parent), range);
        }
        return Next::Wait;
    };
    let mut children = children.filter(|&(child, _)| child < shape.size);
    let Some((child, range)) = children.nth(nth as usize) else { return Next::Done };
    round.send(shape.member(child), range);
    Next::wait_if(children.next().is_none())
}

/// A tree in base four. `carried` is given the top and the width of the subtree below an edge.
fn by_fours(shape: &Shape, number: u32, carried: impl Fn(u32, u32) -> Range, round: &mut Round) -> Next {
    let me = shape.me;
    let level = if me == 0 { shape.size.ilog(4) + 1 } else { me.trailing_zeros() / 2 };
    let parent = (me != 0).then(|| (me & !(3 << (2 * level)), carried(me, 1 << (2 * level))));
    let widths = (0..level).rev().map(|level| 1 << (2 * level));
    let children = widths.flat_map(|width| (1..4).map(move |branch| (me + branch * width, width)));
    let children = children.filter(|&(child, _)| child < shape.size);
    fan_out(shape, number, parent, children.map(|(child, width)| (child, carried(child, width))), round)
}

pub fn scatter_by_fours(shape: &Shape, number: u32, round: &mut Round) -> Next {
    by_fours(shape, number, |top, width| shape.blocks(top, width.min(shape.size - top)), round)
}

pub fn bcast_by_fours(shape: &Shape, number: u32, round: &mut Round) -> Next {
    by_fours(shape, number, |_, _| shape.whole(), round)
}

/// Each level of the tree has the first children of the level above, and then the second ones.
pub fn bcast_by_twos(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let (me, whole) = (shape.me, shape.whole());
    let width = 1 << (me + 1).ilog2();
    let is_second = me + 1 >= width + width / 2;
    let parent = (me != 0).then(|| (me - if is_second { width } else { width / 2 }, whole));
    fan_out(shape, number, parent, [(me + width, whole), (me + 2 * width, whole)].into_iter(), round)
}

/// The first 1, 2, 4, ... members pass it on to the next as many.
pub fn bcast_by_doubling(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let (me, whole) = (shape.me, shape.whole());
    let parent = me.checked_ilog2().map(|bit| (me - (1 << bit), whole));
    let distances = (0..).map_while(|bit| shape.distance(bit)).filter(|&distance| distance > me);
    fan_out(shape, number, parent, distances.map(|distance| (me + distance, whole)), round)
}
