//! Collectives with data, which travels in the algorithm's messages.

use std::ops::Add;

use rankfall_models::spec::CollectiveKind as Kind;
use rankfall_models::{Call, Collective, Root};

use super::buffers::{Buffers, Signature};
use super::rope::Rope;
use super::{Comm, MpiError, Request};
use crate::program::guard::misuse;
use crate::text::count;

/// A collective that is ready to be called, in either form.
pub(super) struct Prepared<'a> {
    comm: &'a Comm,
    collective: Collective,
}

impl Prepared<'_> {
    /// Gives what the rank has received.
    pub async fn wait(self) -> Result<Rope, MpiError> {
        let call = Call::Collective(self.collective);
        self.comm.complete(call, self.collective.buffers).await?.0.received(call.label())
    }

    fn start<T>(self, finish: impl FnOnce(Rope) -> Result<T, MpiError> + 'static) -> Request<T> {
        let call = Call::Icollective(self.collective);
        let finish = move |buffers: Buffers, _| finish(buffers.received(call.label())?);
        self.comm.start(call, self.collective.buffers, Box::new(finish))
    }
}

/// Each of these runs the stack's algorithm as real messages, so a fault may let it succeed at some ranks and
/// fail at others. In an intercommunicator, each group gets the data of the other.
impl Comm {
    /// `MPI_ROOT`: the `root` that the root itself gives, in an intercommunicator.
    pub const ROOT: usize = usize::MAX - 1;
    /// `MPI_PROC_NULL`: the `root` that the rest of its group gives.
    pub const PROC_NULL: usize = usize::MAX - 2;

    /// `MPI_Barrier`
    pub async fn barrier(&self) -> Result<(), MpiError> {
        self.collective::<()>(Kind::Barrier, None, &[], Some(0)).wait().await.map(drop)
    }

    /// `MPI_Bcast`: the root's `data` overwrites that of the others, which must be as long.
    pub async fn bcast<T: Copy + 'static>(&self, root: usize, data: &mut [T]) -> Result<(), MpiError> {
        let received = self.prepare_bcast(root, data).wait().await?;
        self.fill(root, data, &received)
    }

    /// `MPI_Reduce`, item by item and in the order of the ranks. Only the root gets `Some`.
    pub async fn reduce<T: Copy + 'static>(
        &self,
        root: usize,
        data: &[T],
        op: impl Fn(T, T) -> T,
    ) -> Result<Option<Vec<T>>, MpiError> {
        let received = self.collective(Kind::Reduce, Some(root), data, Some(data.len())).wait().await?;
        self.is_root(root).then(|| self.fold(&received, op)).transpose()
    }

    /// `MPI_Allreduce`, item by item and in the order of the ranks. All must give the same `op`.
    pub async fn allreduce<T: Copy + 'static>(
        &self,
        data: &[T],
        op: impl Fn(T, T) -> T,
    ) -> Result<Vec<T>, MpiError> {
        self.fold(&self.collective(Kind::Allreduce, None, data, Some(data.len())).wait().await?, op)
    }

    /// `MPI_Allreduce` of one value, with `MPI_SUM`.
    pub async fn allreduce_sum<T: Copy + Add<Output = T> + 'static>(&self, value: T) -> Result<T, MpiError> {
        self.allreduce(&[value], T::add).await?.first().copied().ok_or(MpiError::Other)
    }

    /// `MPI_Gatherv`: each rank's `data`, of any length, end to end. Only the root gets `Some`.
    pub async fn gather<T: Copy + 'static>(
        &self,
        root: usize,
        data: &[T],
    ) -> Result<Option<Vec<T>>, MpiError> {
        let received = self.collective(Kind::Gatherv, Some(root), data, None).wait().await?;
        Ok(self.is_root(root).then(|| received.items()))
    }

    /// `MPI_Scatterv`: each rank's `share`, all of one length, is filled from the root's `data` in turn. The
    /// `data` of the others is ignored.
    pub async fn scatter<T: Copy + 'static>(
        &self,
        root: usize,
        data: &[T],
        share: &mut [T],
    ) -> Result<(), MpiError> {
        let received = self.prepare_scatter(root, data, share.len()).wait().await?;
        self.fill(root, share, &received)
    }

    /// `MPI_Allgather`: each rank's `data`, all of one length, end to end.
    pub async fn allgather<T: Copy + 'static>(&self, data: &[T]) -> Result<Vec<T>, MpiError> {
        Ok(self.collective(Kind::Allgather, None, data, Some(data.len())).wait().await?.items())
    }

    /// `MPI_Alltoall`: `data` holds an equal share for each rank, and the result one from each.
    pub async fn alltoall<T: Copy + 'static>(&self, data: &[T]) -> Result<Vec<T>, MpiError> {
        Ok(self.collective(Kind::Alltoall, None, data, Some(self.share(data))).wait().await?.items())
    }
}

/// Any number of these may be under way, if every rank starts them in the same order. They move on only while their
/// rank is inside MPI.
impl Comm {
    /// `MPI_Ibarrier`
    pub fn ibarrier(&self) -> Request<()> {
        self.collective::<()>(Kind::Barrier, None, &[], Some(0)).start(|_| Ok(()))
    }

    /// `MPI_Ibcast`: gives the root's `data`. That of the others only says how long it is.
    pub fn ibcast<T: Copy + 'static>(&self, root: usize, data: &[T]) -> Request<Vec<T>> {
        self.prepare_bcast(root, data).start(|received| Ok(received.items()))
    }

    /// `MPI_Ireduce`
    pub fn ireduce<T: Copy + 'static>(
        &self,
        root: usize,
        data: &[T],
        op: impl Fn(T, T) -> T + 'static,
    ) -> Request<Option<Vec<T>>> {
        let comm = self.clone();
        let finish = move |received| comm.is_root(root).then(|| comm.fold(&received, op)).transpose();
        self.collective(Kind::Reduce, Some(root), data, Some(data.len())).start(finish)
    }

    /// `MPI_Iallreduce`
    pub fn iallreduce<T: Copy + 'static>(
        &self,
        data: &[T],
        op: impl Fn(T, T) -> T + 'static,
    ) -> Request<Vec<T>> {
        let comm = self.clone();
        self.collective(Kind::Allreduce, None, data, Some(data.len()))
            .start(move |received| comm.fold(&received, op))
    }

    /// `MPI_Igatherv`
    pub fn igather<T: Copy + 'static>(&self, root: usize, data: &[T]) -> Request<Option<Vec<T>>> {
        let is_root = self.is_root(root);
        self.collective(Kind::Gatherv, Some(root), data, None)
            .start(move |received| Ok(is_root.then(|| received.items())))
    }

    /// `MPI_Iscatterv`: gives the rank's share, of so many items.
    pub fn iscatter<T: Copy + 'static>(&self, root: usize, data: &[T], items: usize) -> Request<Vec<T>> {
        self.prepare_scatter(root, data, items).start(|received| Ok(received.items()))
    }

    /// `MPI_Iallgather`
    pub fn iallgather<T: Copy + 'static>(&self, data: &[T]) -> Request<Vec<T>> {
        self.collective(Kind::Allgather, None, data, Some(data.len())).start(|received| Ok(received.items()))
    }

    /// `MPI_Ialltoall`
    pub fn ialltoall<T: Copy + 'static>(&self, data: &[T]) -> Request<Vec<T>> {
        self.collective(Kind::Alltoall, None, data, Some(self.share(data)))
            .start(|received| Ok(received.items()))
    }
}

impl Comm {
    /// `items` is how many go to or from each rank, unless that varies.
    pub(super) fn collective<T: Copy + 'static>(
        &self,
        kind: Kind,
        root: Option<usize>,
        data: &[T],
        items: Option<usize>,
    ) -> Prepared<'_> {
        let nth = self.caller.count(self.id, Some(kind));
        // The two groups of an intercommunicator name its root differently.
        let mut signature = Signature::of::<T>(self.caller.rank);
        (signature.nth, signature.root, signature.items) =
            (nth, root.filter(|_| self.remote.is_none()), items);
        let buffers =
            self.caller.job.store.borrow_mut().add(Buffers::new(signature, Rope::new(self.rank(), data)));
        let root = match root.unwrap_or(0) {
            Self::ROOT => Root::Here,
            Self::PROC_NULL => Root::InThisGroup,
            member => Root::Member(member.try_into().unwrap_or(u32::MAX)),
        };
        let plain = Collective::new(self.id, kind, items.unwrap_or(data.len()) as u64, size_of::<T>() as u32);
        Prepared { comm: self, collective: Collective { root, varies: items.is_none(), buffers, ..plain } }
    }

    fn prepare_bcast<T: Copy + 'static>(&self, root: usize, data: &[T]) -> Prepared<'_> {
        self.collective(
            Kind::Bcast,
            Some(root),
            if self.is_root(root) { data } else { &[] },
            Some(data.len()),
        )
    }

    fn prepare_scatter<T: Copy + 'static>(&self, root: usize, data: &[T], room: usize) -> Prepared<'_> {
        let (data, items) = if self.is_root(root) { (data, self.share(data)) } else { (&[][..], room) };
        if items != room && self.remote.is_none() {
            misuse(format!(
                "gave MPI_Scatterv room for {}, but its share is {items}",
                count(room as u64, "item")
            ));
        }
        self.collective(Kind::Scatterv, Some(root), data, Some(items))
    }

    fn is_root(&self, root: usize) -> bool {
        root == if self.remote.is_some() { Self::ROOT } else { self.rank() }
    }

    /// In an intercommunicator, the root's own group gets nothing.
    fn fill<T: Copy + 'static>(&self, root: usize, room: &mut [T], received: &Rope) -> Result<(), MpiError> {
        match root {
            Self::ROOT | Self::PROC_NULL => {}
            _ if received.count != room.len() as u64 => return Err(MpiError::Other),
            _ => room.copy_from_slice(&received.items()),
        }
        Ok(())
    }

    fn fold<T: Copy + 'static>(&self, received: &Rope, op: impl Fn(T, T) -> T) -> Result<Vec<T>, MpiError> {
        received.fold(self.peers().members.len(), op).ok_or(MpiError::Other)
    }

    /// How many of the items are for each rank.
    fn share<T>(&self, data: &[T]) -> usize {
        let ranks = self.peers().members.len();
        if !data.len().is_multiple_of(ranks) {
            misuse(format!("cannot share {} evenly among {ranks} ranks", count(data.len() as u64, "item")));
        }
        data.len() / ranks.max(1)
    }
}
