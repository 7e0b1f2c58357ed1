//! Sends, receives and probes.

use std::time::Duration;

use rankfall_models::spec::Tag;
use rankfall_models::{Bytes, Call, Completion, Poll, Rank, Reply, Transfer};
use rankfall_sim::{Id, Span};

use super::buffers::{Buffers, Signature};
use super::rope::Rope;
use super::{Comm, MpiError, Request};
use crate::program::guard::misuse;
use crate::program::span;

const LARGEST_TAG: u32 = i32::MAX as u32;

/// What a receive gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message<T> {
    /// The sender's rank in the communicator.
    pub from: usize,
    /// The tag that it was sent with.
    pub tag: u32,
    /// All that was sent.
    pub data: Vec<T>,
}

/// What a probe gives: a message that is there to be received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's rank in the communicator.
    pub from: usize,
    /// The tag that it was sent with.
    pub tag: u32,
    /// Its size.
    pub bytes: usize,
}

impl Comm {
    /// `MPI_Send`. Whether it waits for the receiver depends on the size and the stack, as it really does.
    pub async fn send<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Result<(), MpiError> {
        let transfer = self.outgoing(to, tag, data);
        self.complete(Call::Send(transfer), transfer.buffers).await.map(drop)
    }

    /// `MPI_Ssend`
    pub async fn ssend<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Result<(), MpiError> {
        let transfer = self.outgoing(to, tag, data);
        self.complete(Call::Ssend(transfer), transfer.buffers).await.map(drop)
    }

    /// `MPI_Recv`, with room for a message of any length.
    pub async fn recv<T: Copy + 'static>(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Message<T>, MpiError> {
        let transfer = self.incoming::<T>(from.into(), tag.into());
        let (buffers, completion) = self.complete(Call::Recv(transfer), transfer.buffers).await?;
        self.message(&buffers, completion)
    }

    /// `MPI_Sendrecv`, with one tag for both.
    pub async fn sendrecv<T: Copy + 'static>(
        &self,
        to: usize,
        from: impl Into<Option<usize>>,
        tag: u32,
        data: &[T],
    ) -> Result<Message<T>, MpiError> {
        let (source, transfer) = (self.peer(from.into()), self.outgoing(to, tag, data));
        let (buffers, completion) = self.complete(Call::Sendrecv(transfer, source), transfer.buffers).await?;
        self.message(&buffers, completion)
    }

    /// `MPI_Isend`. The data is copied at once.
    pub fn isend<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Request<()> {
        let transfer = self.outgoing(to, tag, data);
        self.start(Call::Isend(transfer), transfer.buffers, Box::new(|_, _| Ok(())))
    }

    /// `MPI_Issend`
    pub fn issend<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Request<()> {
        let transfer = self.outgoing(to, tag, data);
        self.start(Call::Issend(transfer), transfer.buffers, Box::new(|_, _| Ok(())))
    }

    /// `MPI_Irecv`
    pub fn irecv<T: Copy + 'static>(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Request<Message<T>> {
        let (comm, transfer) = (self.clone(), self.incoming::<T>(from.into(), tag.into()));
        let finish = move |buffers, completion| comm.message(&buffers, completion);
        self.start(Call::Irecv(transfer), transfer.buffers, Box::new(finish))
    }

    /// `MPI_Probe`
    pub async fn probe(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Status, MpiError> {
        self.look(Call::Probe(self.transfer(from.into(), tag.into(), Bytes::ZERO)))
            .await?
            .ok_or(MpiError::Other)
    }

    /// `MPI_Iprobe`, once. A loop of these takes time as one of [tests](Request::test) does.
    pub async fn try_probe(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Option<Status>, MpiError> {
        let transfer = self.transfer(from.into(), tag.into(), Bytes::ZERO);
        self.look(Call::Iprobe(transfer, Poll::UntilNews(Span::ZERO))).await
    }

    /// Calls `MPI_Iprobe` for that long, or until a message is there. Says whether one is.
    pub async fn iprobe(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
        time: Duration,
    ) -> Result<bool, MpiError> {
        let transfer = self.transfer(from.into(), tag.into(), Bytes::ZERO);
        Ok(self.look(Call::Iprobe(transfer, Poll::For(span(time)))).await?.is_some())
    }

    async fn look(&self, probe: Call) -> Result<Option<Status>, MpiError> {
        let Reply::Found(status) = self.caller.call(probe).await? else { return Ok(None) };
        Ok(Some(self.status(status)))
    }

    fn status(&self, rankfall_models::Status { source, tag, size }: rankfall_models::Status) -> Status {
        Status { from: self.peers().number(source).unwrap_or_default(), tag: tag.0, bytes: size.0 as usize }
    }

    fn peer(&self, number: Option<usize>) -> Rank {
        let member = |number: usize| {
            self.peers().members.get(number).map_or(Transfer::NOBODY, |&id| Rank::from_index(id))
        };
        number.map_or(Rank::ANY, member)
    }

    fn transfer(&self, peer: Option<usize>, tag: Option<u32>, size: Bytes) -> Transfer {
        if let Some(tag) = tag.filter(|&tag| tag > LARGEST_TAG) {
            misuse(format!("used the tag {tag}, but the largest is {LARGEST_TAG}"));
        }
        Transfer::new(self.id, self.peer(peer), tag.map_or(Tag::ANY, Tag), size)
    }

    fn with_buffers<T: Copy + 'static>(&self, transfer: Transfer, data: &[T]) -> Transfer {
        let buffers = Buffers::new(Signature::of::<T>(self.caller.rank), Rope::new(self.rank(), data));
        Transfer { buffers: self.caller.job.store.borrow_mut().add(buffers), ..transfer }
    }

    fn outgoing<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Transfer {
        self.with_buffers(self.transfer(Some(to), Some(tag), Bytes(size_of_val(data) as u64)), data)
    }

    fn incoming<T: Copy + 'static>(&self, from: Option<usize>, tag: Option<u32>) -> Transfer {
        self.with_buffers::<T>(self.transfer(from, tag, Bytes::UNLIMITED), &[])
    }

    fn message<T: Copy + 'static>(
        &self,
        buffers: &Buffers,
        completion: Completion,
    ) -> Result<Message<T>, MpiError> {
        let Completion::Received(status) = completion else { return Err(MpiError::Other) };
        let Status { from, tag, .. } = self.status(status);
        Ok(Message { from, tag, data: buffers.received("MPI_Recv")?.items() })
    }
}
