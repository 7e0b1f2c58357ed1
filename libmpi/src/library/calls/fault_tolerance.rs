//! ULFM.

use super::prelude::*;
use crate::library::communicator::{Scope, next_context};
use crate::library::group::{Members, own_process};
use crate::library::link::{self, Answer};
use crate::library::operation::{Destination, Operation};
use crate::library::polling;
use crate::protocol::{Failure, Order, Outcome, Wire};

pub fn MPIX_Comm_revoke(comm: Comm) -> Result<()> {
    if comm.topology.is_some() {
        comm.for_neighbours();
    }
    for context in [comm.scope.context].into_iter().chain(comm.companions.borrow().clone()) {
        link::ask(&Order::Revoke { context });
    }
    Ok(())
}

fn health(comm: &Comm, acknowledged: u32) -> Answer {
    polling::idle();
    let acknowledged = acknowledged.max(comm.acknowledged.get());
    let answer = link::ask(&Order::AskHealth { context: comm.scope.context, acknowledged });
    comm.acknowledged.set(acknowledged.min(answer.dead.len() as u32));
    answer
}

pub fn MPIX_Comm_is_revoked(comm: Comm, flag: Out<bool>) -> Result<()> {
    flag.set(health(&comm, 0).is_revoked)
}

pub fn MPIX_Comm_get_failed(comm: Comm, failed: Out<Group>) -> Result<()> {
    failed.set(Members::from_iter(health(&comm, 0).dead).into_group()?)
}

pub fn MPIX_Comm_ack_failed(comm: Comm, Length(most): Length, acknowledged: Out<Length>) -> Result<()> {
    health(&comm, most as u32);
    acknowledged.set(Length(comm.acknowledged.get() as usize))
}

pub fn MPIX_Comm_failure_ack(comm: Comm) -> Result<()> {
    health(&comm, u32::MAX);
    Ok(())
}

pub fn MPIX_Comm_failure_get_acked(comm: Comm, failed: Out<Group>) -> Result<()> {
    let dead = health(&comm, 0).dead.into_iter().take(comm.acknowledged.get() as usize);
    failed.set(Members::from_iter(dead).into_group()?)
}

pub fn agree(comm: Comm, flags: InOut<i32>) -> Result<Pending> {
    let operation = Operation::new(Destination::Nowhere, None);
    let order =
        Order::Agree { ticket: operation.ticket(), context: comm.scope.context, flags: flags.get()? as u32 };
    link::tell(&order, |_| Ok(()));
    Ok(Pending::of(vec![operation]).then(move |operations| {
        let result =
            match operations[0].outcome() {
                Some(Outcome::Agreed { flags: agreed, has_dead }) => flags
                    .set(agreed as i32)
                    .and(if has_dead { Err(Failure::ProcessFailed.into()) } else { Ok(()) }),
                _ => Ok(()),
            };
        (Status::empty(), result)
    }))
}

pub fn shrink(comm: Comm, new: Out<Comm>) -> Result<Pending> {
    let operation = Operation::new(Destination::Library, None);
    link::tell(&Order::Shrink { ticket: operation.ticket(), context: comm.scope.context }, |_| Ok(()));
    let context = next_context();
    Ok(Pending::of(vec![operation]).then(move |operations| {
        let survivors =
            Members::from_iter(Vec::<u32>::get(&mut &operations[0].take_data()[..]).unwrap_or_default());
        let left_of = |group: &Members| group.iter().filter(|&process| survivors.contains(process)).collect();
        let scope = Scope::new(context, left_of(&comm.scope.local), comm.scope.remote.as_ref().map(left_of));
        (Status::empty(), new.set_as(survivors.contains(own_process()).then(|| Comm::new(comm.child(scope)))))
    }))
}

pub fn MPIX_Comm_name(pending: Pending) -> Result<()> {
    pending.finish().1
}

pub fn MPIX_Comm_iname(pending: Pending, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(pending))
}
