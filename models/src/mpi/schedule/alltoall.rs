//! A block from every member to every other.

use super::{Next, Round, Shape};
use crate::data::Buffer::{Incoming, Receive, Send};

/// How many peers the scattered algorithm has at a time. Read in MPICH.
const THROTTLE: u32 = 32;

pub fn keep_own(shape: &Shape, _: u32, round: &mut Round) -> Next {
    round.copy(shape.outgoing(shape.me), shape.part(Receive, shape.me));
    Next::Done
}

#[inline]
fn exchange(shape: &Shape, to: u32, from: u32, round: &mut Round) {
    round.send(to, shape.outgoing(to)).receive(from, shape.part(Receive, from));
}

/// With the members 1, 2, 3, ... places away, and a wait after each batch.
#[inline]
fn in_batches(shape: &Shape, number: u32, batch: u32, round: &mut Round) -> Next {
    let by = number + 1;
    if by >= shape.size {
        return Next::Done;
    }
    exchange(shape, shape.ahead(by), shape.behind(by), round);
    Next::wait_if(by + 1 == shape.size || by.is_multiple_of(batch))
}

pub fn at_once(shape: &Shape, number: u32, round: &mut Round) -> Next {
    in_batches(shape, number, u32::MAX, round)
}

pub fn scattered(shape: &Shape, number: u32, round: &mut Round) -> Next {
    in_batches(shape, number, THROTTLE, round)
}

pub fn pairwise(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if !shape.size.is_power_of_two() || number + 1 >= shape.size {
        return in_batches(shape, number, 1, round);
    }
    exchange(shape, shape.me ^ (number + 1), shape.me ^ (number + 1), round);
    Next::Wait
}

/// Work block k has k places to go, and takes a hop for each bit of k.
pub fn bruck(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let (me, size) = (shape.me, shape.size);
    // The loops are only for data, since lengths must cost no more than their messages.
    let with_data = if round.has_data() { size } else { 0 };
    if number == 0 {
        round.copy(shape.slots(Send, me, size - me), shape.blocks(0, size - me));
        round.copy(shape.slots(Send, 0, me), shape.blocks(size - me, me));
    }
    let Some(bit) = shape.distance(number) else {
        (0..with_data).for_each(|k| round.copy(shape.blocks(k, 1), shape.slots(Receive, shape.behind(k), 1)));
        return Next::Done;
    };
    for (run, first) in (0..).zip((bit..with_data).step_by(2 * bit as usize)) {
        let length = bit.min(size - first);
        round.copy(shape.blocks(first, length), shape.slots(Incoming, size + run * bit, length));
        round.then_copy(shape.slots(Incoming, run * bit, length), shape.blocks(first, length));
    }
    let hopping = size / (2 * bit) * bit + (size % (2 * bit)).saturating_sub(bit);
    round.send(shape.ahead(bit), shape.slots(Incoming, size, hopping));
    round.receive(shape.behind(bit), shape.slots(Incoming, 0, hopping));
    Next::Wait
}
