//! Sending, receiving and probing within a scope.

use std::io::Write;

use super::abi::{Status, constant};
use super::communicator::Scope;
use super::datatype::Region;
use super::error::{Result, ensure};
use super::group::Members;
use super::operation::{Blocks, Destination, Operation};
use super::{entry, link};
use crate::protocol::{Envelope, Message, Order, Outcome, SendMode, Unit};

/// Whom a message is for or from, with its tag. `None` is a wildcard.
#[derive(Clone, Copy)]
pub struct Address {
    pub process: Option<u32>,
    pub tag: Option<u32>,
}

impl Address {
    pub fn new(process: u32, tag: u32) -> Self {
        Self { process: Some(process), tag: Some(tag) }
    }
}

fn checked_tag(tag: i32) -> Result<u32> {
    ensure!((0..=link::job()?.limits.largest_tag).contains(&tag), TAG, "Invalid tag, value is {tag}");
    Ok(tag as u32)
}

impl Scope {
    /// These two give `None` for `MPI_PROC_NULL`.
    pub fn destination(&self, rank: i32, tag: i32) -> Result<Option<Address>> {
        if rank == constant::PROC_NULL {
            return Ok(None);
        }
        Ok(Some(Address::new(self.peers().process(rank)?, checked_tag(tag)?)))
    }

    pub fn source(&self, rank: i32, tag: i32) -> Result<Option<Address>> {
        let tag = (tag != constant::ANY_TAG).then(|| checked_tag(tag)).transpose()?;
        if rank == constant::PROC_NULL {
            return Ok(None);
        }
        let process = (rank != constant::ANY_SOURCE).then(|| self.peers().process(rank)).transpose()?;
        Ok(Some(Address { process, tag }))
    }

    pub fn message(&self, address: Address, size: usize, unit: Unit) -> Message {
        Message { context: self.context, peer: address.process, tag: address.tag, size: size as u64, unit }
    }

    pub fn send(&self, to: Address, data: &Region, mode: SendMode, blocks: Blocks) -> Operation {
        let message = self.message(to, data.size(), data.datatype.unit());
        let order = |start| Order::Send { start, message, mode, signature: Some(data.signature()) };
        Operation::new(Destination::Nowhere, None).start(blocks, order, |link| data.write_to(link))
    }

    pub fn send_bytes(&self, to: Address, bytes: &[u8]) -> Operation {
        let message = self.message(to, bytes.len(), Unit::Byte);
        let order = |start| Order::Send { start, message, mode: SendMode::Standard, signature: None };
        Operation::new(Destination::Nowhere, None).start(Blocks::No, order, |link| link.write_all(bytes))
    }

    pub fn receive(&self, from: Address, into: &Region, blocks: Blocks) -> Operation {
        let message = self.message(from, into.size(), into.datatype.unit());
        let operation = Operation::new(Destination::Region(into.clone(), entry::called()), None);
        operation.start(blocks, |start| Order::Receive { start, message }, |_| Ok(()))
    }

    /// Of any size. The operation keeps the data.
    pub fn receive_bytes(&self, from: Address) -> Operation {
        let message = self.message(from, i64::MAX as usize, Unit::Byte);
        Operation::new(Destination::Library, None).start(
            Blocks::No,
            |start| Order::Receive { start, message },
            |_| Ok(()),
        )
    }
}

pub fn status_of(peers: &Members, Envelope { source, tag, size, .. }: Envelope) -> Status {
    Status { source: peers.rank_of(source), tag: tag as i32, bytes: size as usize, is_cancelled: false }
}

/// Of a receive that is over, and that had so much room.
pub fn status_after(peers: &Members, receive: &Operation, room: usize) -> Status {
    match receive.outcome() {
        Some(Outcome::Received { envelope } | Outcome::Truncated { envelope }) => {
            status_of(peers, Envelope { size: envelope.size.min(room as u64), ..envelope })
        }
        outcome => Status { is_cancelled: outcome == Some(Outcome::Cancelled), ..Status::empty() },
    }
}
