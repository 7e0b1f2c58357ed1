//! Communicators, their point-to-point calls, and those of ULFM.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use rankfall_models::spec::Tag;
use rankfall_models::{Bytes, Call, CommId, ContextId, Gathering, Group, Rank, Reply, Token, Transfer};
use rankfall_sim::Id;

use super::MpiError;
use super::desk::{Desk, Ticket};
use super::payload::Payload;
use crate::program::guard::misuse;
use crate::program::span;

const LARGEST_TAG: u32 = i32::MAX as u32;

/// A communicator, as one of its ranks holds it. Cloning one gives another handle to the same.
///
/// Data is a slice of any `Copy` type, and takes up its size in memory on the simulated network. Sender and
/// receiver must use the same type. Where a receive takes a rank or a tag, `None` stands for any.
///
/// ```
/// use rankfall::Scenario;
///
/// let ring = Scenario::parse("cluster.nodes = 3\njob.stack = 'intel-2021.11'")?.program(|rank| async move {
///     let world = rank.world();
///     let (me, size) = (world.rank(), world.size());
///     let incoming = world.irecv::<f64>(None, 7);
///     world.send((me + 1) % size, 7, &[me as f64; 1_000]).await?;
///     let message = incoming.wait().await?;
///     assert_eq!(message.data, [message.from as f64; 1_000]);
///     Ok(())
/// });
/// ring.run(1)?.assert();
/// # Ok::<(), rankfall::Error>(())
/// ```
#[derive(Clone)]
pub struct Comm {
    pub(super) desk: Rc<Desk>,
    pub(super) id: CommId,
    members: Rc<[usize]>,
}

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

/// A send or receive that is under way. Dropping it does not cancel it.
#[must_use = "only `wait` tells whether it succeeded"]
pub struct Request<T> {
    comm: Comm,
    transfer: Transfer,
    started: Ticket,
    finish: fn(&Comm, Token) -> Result<T, MpiError>,
}

impl Comm {
    pub(super) fn new(desk: Rc<Desk>, id: CommId) -> Self {
        Self { members: desk.job.members(id), desk, id }
    }

    /// `MPI_Comm_rank`
    pub fn rank(&self) -> usize {
        self.place(self.desk.rank)
    }

    /// `MPI_Comm_size`. The dead count until a [shrink](Self::shrink).
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// The [`id`](crate::Rank::id) of each of its ranks, in their order.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    /// `MPI_Send`. Whether it waits for the receiver depends on the size and the stack, as it really does.
    pub async fn send<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Result<(), MpiError> {
        self.desk.call(Call::Send(self.outgoing(to, tag, data), Group::Call)).await.map(drop)
    }

    /// `MPI_Ssend`
    pub async fn ssend<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Result<(), MpiError> {
        self.desk.call(Call::Ssend(self.outgoing(to, tag, data))).await.map(drop)
    }

    /// `MPI_Recv`, with room for a message of any length.
    pub async fn recv<T: Copy + 'static>(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Message<T>, MpiError> {
        let transfer = self.transfer(from.into(), tag.into(), Bytes::UNLIMITED);
        self.desk.call(Call::Recv(transfer, Group::Call)).await?;
        self.message(transfer.token)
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
        self.desk.call(Call::Sendrecv(transfer, source)).await?;
        self.message(transfer.token)
    }

    /// `MPI_Isend`. The data is copied at once.
    pub fn isend<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Request<()> {
        let transfer = self.outgoing(to, tag, data);
        let started = self.desk.call(Call::Send(transfer, Group::Open));
        Request { comm: self.clone(), transfer, started, finish: |_, _| Ok(()) }
    }

    /// `MPI_Irecv`
    pub fn irecv<T: Copy + 'static>(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Request<Message<T>> {
        let transfer = self.transfer(from.into(), tag.into(), Bytes::UNLIMITED);
        let started = self.desk.call(Call::Recv(transfer, Group::Open));
        Request { comm: self.clone(), transfer, started, finish: Self::message }
    }

    /// Calls `MPI_Iprobe` for that long, or until a message is there. Says whether one is.
    pub async fn iprobe(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
        time: Duration,
    ) -> Result<bool, MpiError> {
        let transfer = self.transfer(from.into(), tag.into(), Bytes::ZERO);
        Ok(self.desk.call(Call::Iprobe(transfer, span(time))).await? == Reply::Probed { found: true })
    }

    /// `MPI_Comm_revoke`: at every rank, its calls fail from now on, but for [`agree`](Self::agree) and
    /// [`shrink`](Self::shrink). Like those two, it needs `job.errors = "ulfm"`.
    pub fn revoke(&self) {
        self.ulfm(Call::Revoke(self.id));
    }

    /// `MPI_Comm_agree`: whether every survivor gave `true`. All get the same answer, which is an error if any
    /// rank of the communicator has failed.
    pub async fn agree(&self, flag: bool) -> Result<bool, MpiError> {
        let reply = self.ulfm(Call::Gather(self.id, Gathering::Agree, flag.into())).await?;
        Ok(matches!(reply, Reply::Agreed { value: 1, .. }))
    }

    /// `MPI_Comm_shrink`: a new communicator of the survivors, in their old order.
    pub async fn shrink(&self) -> Result<Self, MpiError> {
        self.joined(self.ulfm(Call::Gather(self.id, Gathering::Shrink, 0))).await
    }

    pub(super) async fn joined(&self, ticket: Ticket) -> Result<Self, MpiError> {
        match ticket.await? {
            Reply::Joined(id) => Ok(Self::new(self.desk.clone(), id)),
            _ => Err(MpiError::Other),
        }
    }

    fn ulfm(&self, call: Call) -> Ticket {
        if !self.desk.job.is_ulfm {
            misuse(format!("called {}, which needs job.errors = \"ulfm\"", call.label()));
        }
        self.desk.call(call)
    }

    fn place(&self, member: Rank) -> usize {
        self.members.partition_point(|&id| id < member.index())
    }

    fn peer(&self, place: Option<usize>) -> Rank {
        let member = |place| self.members.get(place).map_or(Transfer::NOBODY, |&id| Rank::from_index(id));
        place.map_or(Rank::ANY, member)
    }

    fn transfer(&self, peer: Option<usize>, tag: Option<u32>, size: Bytes) -> Transfer {
        if let Some(tag) = tag.filter(|&tag| tag > LARGEST_TAG) {
            misuse(format!("used the tag {tag}, but the largest is {LARGEST_TAG}"));
        }
        let plain = Transfer::new(
            ContextId::point_to_point(self.id),
            self.peer(peer),
            tag.map_or(Tag::ANY, Tag),
            size,
        );
        Transfer { token: self.desk.job.mail.borrow_mut().token(), ..plain }
    }

    fn outgoing<T: Copy + 'static>(&self, to: usize, tag: u32, data: &[T]) -> Transfer {
        let transfer = self.transfer(Some(to), Some(tag), Bytes(size_of_val(data) as u64));
        self.desk.job.mail.borrow_mut().post(transfer.token, Payload::new(self.desk.rank, data));
        transfer
    }

    fn message<T: Copy + 'static>(&self, receive: Token) -> Result<Message<T>, MpiError> {
        let (envelope, payload) = self.desk.job.mail.borrow_mut().collect(receive).ok_or(MpiError::Other)?;
        let items = payload.items();
        drop(payload);
        Ok(Message { from: self.place(envelope.from), tag: envelope.tag.0, data: Rc::unwrap_or_clone(items) })
    }
}

impl<T> Request<T> {
    /// `MPI_Wait`
    pub async fn wait(self) -> Result<T, MpiError> {
        let Self { comm, transfer, started, finish } = self;
        started.await?;
        if !comm.desk.job.mail.borrow().has_arrived(transfer.token) {
            comm.desk.call(Call::WaitFor(transfer)).await?;
        }
        finish(&comm, transfer.token)
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm").field("rank", &self.rank()).field("size", &self.size()).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("comm", &self.comm).finish_non_exhaustive()
    }
}
