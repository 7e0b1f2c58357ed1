//! Prefix reductions, by recursive doubling.

use super::{Next, Round, Shape};
use crate::data::Buffer::{Incoming, Receive, Send, Work};
use crate::data::Side;

pub fn include_own(shape: &Shape, _: u32, round: &mut Round) -> Next {
    round.copy(shape.own(Send), shape.own(Receive));
    Next::Done
}

pub fn inclusive(shape: &Shape, number: u32, round: &mut Round) -> Next {
    doubling(shape, number, round, true)
}

pub fn exclusive(shape: &Shape, number: u32, round: &mut Round) -> Next {
    doubling(shape, number, round, shape.me.trailing_zeros() < number)
}

/// The work buffer holds the reduction of the member's whole subcube, and the result takes in those that lie below.
fn doubling(shape: &Shape, number: u32, round: &mut Round, has_result: bool) -> Next {
    let Some(bit) = shape.distance(number) else { return Next::Done };
    let (peer, incoming) = (shape.me ^ bit, shape.own(Incoming));
    if peer < shape.size {
        let side = if peer < shape.me { Side::Left } else { Side::Right };
        round.send(peer, shape.own(Work)).receive_reducing(peer, incoming, shape.own(Work), side);
        match side {
            Side::Left if has_result => round.then_reduce(incoming, shape.own(Receive), side),
            Side::Left => round.then_copy(incoming, shape.own(Receive)),
            Side::Right => {}
        }
    }
    Next::Wait
}
