//! Collectives with data.
//!
//! The simulator runs the algorithm's messages, by size alone. Each rank leaves its part at a meeting as it enters,
//! and a rank whose call succeeds has heard, through those messages, from every rank whose part it needs.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Add;
use std::rc::Rc;

use rankfall_models::spec::{Collective, CollectiveKind as Kind};
use rankfall_models::{Bytes, Call, CommId, Rank};
use rankfall_sim::Id;

use super::desk::Ticket;
use super::payload::Payload;
use super::{Comm, MpiError};
use crate::program::guard::misuse;
use crate::text::count;

/// The n-th collective of a kind on a communicator.
pub type Meetings = BTreeMap<(CommId, Kind, u64), Rc<Meeting>>;

#[derive(Default)]
pub struct Meeting {
    /// By rank in the communicator: the root that it named, and its part.
    parts: RefCell<BTreeMap<usize, (usize, Payload)>>,
    /// Of a reduction, worked out once.
    total: OnceCell<Payload>,
    /// Of a split: the new communicators, by colour.
    offspring: RefCell<BTreeMap<u32, Ticket>>,
    left: Cell<usize>,
}

/// A meeting, to a rank whose call has succeeded.
struct Visit<'a> {
    comm: &'a Comm,
    meeting: Rc<Meeting>,
    call: Call,
    root: usize,
}

/// Each of these runs the stack's algorithm as real messages, so a fault may let it succeed at some ranks and
/// fail at others.
impl Comm {
    /// `MPI_Barrier`
    pub async fn barrier(&self) -> Result<(), MpiError> {
        self.meet::<()>(Kind::Barrier, 0, &[], 0).await.map(drop)
    }

    /// `MPI_Bcast`: the root's `data` overwrites that of the others, which must be as long.
    pub async fn bcast<T: Copy + 'static>(&self, root: usize, data: &mut [T]) -> Result<(), MpiError> {
        let part = if self.rank() == root { &*data } else { &[] };
        let visit = self.meet(Kind::Bcast, root, part, data.len()).await?;
        data.copy_from_slice(&visit.part(root, Some(data.len()))?);
        Ok(())
    }

    /// `MPI_Reduce`, item by item and in the order of the ranks. Only the root gets `Some`.
    pub async fn reduce<T: Copy + 'static>(
        &self,
        root: usize,
        data: &[T],
        op: impl Fn(T, T) -> T,
    ) -> Result<Option<Vec<T>>, MpiError> {
        let visit = self.meet(Kind::Reduce, root, data, data.len()).await?;
        (self.rank() == root).then(|| visit.reduced(data.len(), op)).transpose()
    }

    /// `MPI_Allreduce`, item by item and in the order of the ranks. All must give the same `op`.
    pub async fn allreduce<T: Copy + 'static>(
        &self,
        data: &[T],
        op: impl Fn(T, T) -> T,
    ) -> Result<Vec<T>, MpiError> {
        self.meet(Kind::Allreduce, 0, data, data.len()).await?.reduced(data.len(), op)
    }

    /// `MPI_Allreduce` of one value, with `MPI_SUM`.
    pub async fn allreduce_sum<T: Copy + Add<Output = T> + 'static>(&self, value: T) -> Result<T, MpiError> {
        Ok(self.allreduce(&[value], T::add).await?[0])
    }

    /// `MPI_Gatherv`: each rank's `data`, of any length, end to end. Only the root gets `Some`.
    pub async fn gather<T: Copy + 'static>(
        &self,
        root: usize,
        data: &[T],
    ) -> Result<Option<Vec<T>>, MpiError> {
        let visit = self.meet(Kind::Gatherv, root, data, data.len()).await?;
        (self.rank() == root).then(|| visit.joined(None, |part| part)).transpose()
    }

    /// `MPI_Scatterv`: each rank's `share`, all of one length, is filled from the root's `data` in turn. The
    /// `data` of the others is ignored.
    pub async fn scatter<T: Copy + 'static>(
        &self,
        root: usize,
        data: &[T],
        share: &mut [T],
    ) -> Result<(), MpiError> {
        let data = if self.rank() == root { data } else { &[] };
        let whole = self.meet(Kind::Scatterv, root, data, share.len()).await?.part(root, None)?;
        let mine = self.share(&whole);
        if mine.len() != share.len() {
            misuse(format!(
                "gave MPI_Scatterv room for {}, but its share is {}",
                count(share.len() as u64, "item"),
                mine.len()
            ));
        }
        share.copy_from_slice(mine);
        Ok(())
    }

    /// `MPI_Allgather`: each rank's `data`, all of one length, end to end.
    pub async fn allgather<T: Copy + 'static>(&self, data: &[T]) -> Result<Vec<T>, MpiError> {
        self.meet(Kind::Allgather, 0, data, data.len()).await?.joined(Some(data.len()), |part| part)
    }

    /// `MPI_Alltoall`: `data` holds an equal share for each rank, and the result one from each.
    pub async fn alltoall<T: Copy + 'static>(&self, data: &[T]) -> Result<Vec<T>, MpiError> {
        let visit = self.meet(Kind::Alltoall, 0, data, self.share(data).len()).await?;
        visit.joined(Some(data.len()), |part| self.share(part))
    }

    /// `MPI_Comm_split`: a new communicator of the ranks that gave this `color`, in their old order.
    /// The colours go round in an allgather, which is what a log or a report then names.
    pub async fn split(&self, color: u32) -> Result<Self, MpiError> {
        let visit = self.meet(Kind::Allgather, 0, &[color], 1).await?;
        let known = visit.meeting.offspring.borrow().get(&color).cloned();
        let ticket = match known {
            Some(ticket) => ticket,
            None => {
                let colors: Vec<u32> = visit.joined(Some(1), |part| part)?;
                let alike = self.members().iter().zip(colors).filter(|&(_, theirs)| theirs == color);
                let ticket = self.desk.communicator(alike.map(|(&id, _)| Rank::from_index(id)).collect());
                visit.meeting.offspring.borrow_mut().entry(color).or_insert(ticket).clone()
            }
        };
        self.joined(ticket).await
    }

    /// `items` is how many go to or from each rank.
    async fn meet<T: Copy + 'static>(
        &self,
        kind: Kind,
        root: usize,
        part: &[T],
        items: usize,
    ) -> Result<Visit<'_>, MpiError> {
        let (desk, meetings) = (&self.desk, &self.desk.job.meetings);
        let nth =
            *desk.collectives.borrow_mut().entry((self.id, kind)).and_modify(|nth| *nth += 1).or_default();
        let meeting = meetings.borrow_mut().entry((self.id, kind, nth)).or_default().clone();
        meeting.parts.borrow_mut().insert(self.rank(), (root, Payload::new(desk.rank, part)));
        let collective = Collective {
            kind,
            size: Bytes((items * size_of::<T>()) as u64),
            root: Rank::from_index(root.min(self.size())),
            algorithm: None,
            int32_displacements: false,
        };
        let call = Call::Collective(self.id, collective);
        let answer = desk.call(call).await;
        meeting.left.update(|left| left + 1);
        if meeting.left.get() == self.size() {
            meetings.borrow_mut().remove(&(self.id, kind, nth));
        }
        answer.map(|_| Visit { comm: self, meeting, call, root })
    }

    fn share<'a, T>(&self, data: &'a [T]) -> &'a [T] {
        if !data.len().is_multiple_of(self.size()) {
            misuse(format!(
                "cannot share {} evenly among {} ranks",
                count(data.len() as u64, "item"),
                self.size()
            ));
        }
        let share = data.len() / self.size();
        &data[self.rank() * share..][..share]
    }
}

impl Visit<'_> {
    /// A part is missing only if the call took the messages of an earlier one that failed.
    fn part<T: 'static>(&self, place: usize, length: Option<usize>) -> Result<Rc<Vec<T>>, MpiError> {
        let parts = self.meeting.parts.borrow();
        let (root, payload) = parts.get(&place).ok_or(MpiError::Other)?;
        let (call, peer, items) = (self.call.label(), self.comm.members()[place], payload.items::<T>());
        if *root != self.root {
            misuse(format!("gave {call} the root {}, but rank {peer} gave {root}", self.root));
        }
        if let Some(length) = length.filter(|&length| length != items.len()) {
            misuse(format!(
                "gave {call} {}, but rank {peer} gave {}",
                count(length as u64, "item"),
                items.len()
            ));
        }
        Ok(items)
    }

    fn joined<T: Copy + 'static>(
        &self,
        length: Option<usize>,
        pick: impl Fn(&[T]) -> &[T],
    ) -> Result<Vec<T>, MpiError> {
        let mut all = Vec::new();
        for place in 0..self.comm.size() {
            all.extend_from_slice(pick(&self.part(place, length)?));
        }
        Ok(all)
    }

    fn reduced<T: Copy + 'static>(&self, length: usize, op: impl Fn(T, T) -> T) -> Result<Vec<T>, MpiError> {
        if let Some(total) = self.meeting.total.get() {
            return Ok(total.items().to_vec());
        }
        let mut total = self.part(0, Some(length))?.to_vec();
        for place in 1..self.comm.size() {
            let part = self.part(place, Some(length))?;
            total.iter_mut().zip(part.iter()).for_each(|(sum, &item)| *sum = op(*sum, item));
        }
        self.meeting.total.get_or_init(|| Payload::new(self.comm.desk.rank, &total));
        Ok(total)
    }
}
