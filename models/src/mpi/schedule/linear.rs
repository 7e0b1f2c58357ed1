//! Algorithms in which one member deals with each of the others, and waits for them all together.

use super::{Next, Round, Shape};
use crate::data::Buffer::{Incoming, Receive, Send};
use crate::data::Side;

/// The top calls `at_top` with each other member in turn; the others call `elsewhere` once.
fn star(
    shape: &Shape,
    number: u32,
    round: &mut Round,
    at_top: impl FnOnce(&mut Round, u32),
    elsewhere: impl FnOnce(&mut Round),
) -> Next {
    match shape.me {
        0 if number + 1 < shape.size => at_top(round, shape.member(number + 1)),
        1.. if number == 0 => elsewhere(round),
        _ => return Next::Done,
    }
    Next::wait_if(shape.me > 0 || number + 2 == shape.size)
}

pub fn bcast(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let whole = shape.whole();
    star(
        shape,
        number,
        round,
        |round, to| _ = round.send(to, whole),
        |round| _ = round.receive(shape.top, whole),
    )
}

pub fn reduce(shape: &Shape, number: u32, round: &mut Round) -> Next {
    let (whole, slot) = (shape.whole(), shape.slots(Incoming, number, 1));
    let at_top = |round: &mut Round, from| round.receive_reducing(from, slot, whole, Side::Right);
    star(shape, number, round, at_top, |round| _ = round.send(shape.top, whole))
}

pub fn scatter(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if number == 0 && shape.is_root() {
        round.copy(shape.part(Send, shape.root), shape.own(Receive));
    }
    let at_top = |round: &mut Round, to| _ = round.send(to, shape.part(Send, to));
    star(shape, number, round, at_top, |round| _ = round.receive(shape.root, shape.own(Receive)))
}

pub fn gather(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if number == 0 && shape.is_root() {
        round.copy(shape.own(Send), shape.part(Receive, shape.root));
    }
    let at_top = |round: &mut Round, from| _ = round.receive(from, shape.part(Receive, from));
    star(shape, number, round, at_top, |round| _ = round.send(shape.root, shape.own(Send)))
}

pub fn allgather(shape: &Shape, number: u32, round: &mut Round) -> Next {
    if number + 1 >= shape.size {
        round.copy(shape.own(Send), shape.slots(Receive, shape.me, 1));
        return Next::Done;
    }
    let from = shape.behind(number + 1);
    round.send(shape.ahead(number + 1), shape.own(Send)).receive(from, shape.slots(Receive, from, 1));
    Next::wait_if(number + 2 == shape.size)
}

/// From each member to the next.
pub fn chain(shape: &Shape, number: u32, round: &mut Round) -> Next {
    match number {
        0 if shape.me > 0 => round.receive(shape.member(shape.me - 1), shape.whole()),
        0 => round,
        1 if shape.me + 1 < shape.size => round.send(shape.member(shape.me + 1), shape.whole()),
        _ => return Next::Done,
    };
    Next::Wait
}
