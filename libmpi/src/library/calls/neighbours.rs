//! The collectives among a topology's neighbours, which are plain messages.

use std::slice::from_ref;

use super::collectives::{Placed, Plan, Work};
use super::prelude::*;
use crate::library::audit::buffers;
use crate::library::communicator::Scope;
use crate::library::messages::Address;
use crate::library::operation::Operation;
use crate::library::topology::Neighbours;
use crate::protocol::SendMode;

pub struct Exchange {
    receives: Vec<(Address, Region)>,
    sends: Vec<(Address, Region)>,
}

impl Exchange {
    pub fn start(&self, scope: &Scope) -> Vec<Operation> {
        let receive = |(from, into): &(Address, Region)| {
            buffers::inspect(&[], from_ref(into));
            scope.receive(*from, into, Blocks::No).holding(&[], from_ref(into))
        };
        let send = |(to, data): &(Address, Region)| {
            buffers::inspect(from_ref(data), &[]);
            scope.send(*to, data, SendMode::Standard, Blocks::No).holding(from_ref(data), &[])
        };
        self.receives.iter().map(receive).chain(self.sends.iter().map(send)).collect()
    }
}

/// `is_same` says whether every destination gets the first of the places.
fn exchange(sent: impl Placed, is_same: bool, received: impl Placed, comm: Comm) -> Result<Plan> {
    let (sources, destinations) = super::topologies::of(&comm)?.neighbours(comm.scope.rank)?;
    let (sent, received) = (sent.places(destinations.len())?, received.places(sources.len())?);
    let addressed = |neighbours: Neighbours, region: &dyn Fn(usize) -> Region| -> Result<Vec<_>> {
        let mut messages = Vec::new();
        for (place, (rank, tag)) in neighbours.into_iter().enumerate() {
            messages.extend(comm.scope.destination(rank, tag)?.map(|address| (address, region(place))));
        }
        Ok(messages)
    };
    let receives = addressed(sources, &|place| received.of(place))?;
    let sends = addressed(destinations, &|place| sent.of(if is_same { 0 } else { place }))?;
    Ok(Plan { comm, work: Work::Neighbours(Exchange { receives, sends }) })
}

pub fn neighbor_allgather(sent: Const<Data>, received: Data, comm: Comm) -> Result<Plan> {
    exchange(sent, true, received, comm)
}

pub fn neighbor_allgatherv(sent: Const<Data>, received: Parts, comm: Comm) -> Result<Plan> {
    exchange(sent, true, received, comm)
}

pub fn neighbor_alltoall(sent: Const<Data>, received: Data, comm: Comm) -> Result<Plan> {
    exchange(sent, false, received, comm)
}

pub fn neighbor_alltoallv(sent: Const<Parts>, received: Parts, comm: Comm) -> Result<Plan> {
    exchange(sent, false, received, comm)
}

pub fn neighbor_alltoallw(sent: Const<DistantParts>, received: DistantParts, comm: Comm) -> Result<Plan> {
    exchange(sent, false, received, comm)
}
