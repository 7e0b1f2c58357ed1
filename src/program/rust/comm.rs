//! Communicators, and the calls of ULFM.

use std::fmt;
use std::rc::Rc;

use rankfall_models::{Call, CommId, Reply};

use super::MpiError;
use super::caller::{Allotment, Answer, Caller};
use super::group::Group;
use crate::program::guard::misuse;

/// A communicator, as one of its ranks holds it. Cloning one gives another handle to the same, and dropping the last frees it.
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
    pub(super) caller: Rc<Caller>,
    pub(super) id: CommId,
    pub(super) local: Rc<Group>,
    /// In an intercommunicator.
    pub(super) remote: Option<Rc<Group>>,
    rank: usize,
    pub(super) allotment: Option<Rc<Allotment>>,
}

impl Comm {
    pub(super) fn new(caller: Rc<Caller>, id: CommId) -> Self {
        let (local, remote) = caller.job.registry.borrow().sides(id, caller.rank);
        Self {
            rank: local.number(caller.rank).unwrap_or_default(),
            caller,
            id,
            local,
            remote,
            allotment: None,
        }
    }

    /// `MPI_Comm_rank`
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// `MPI_Comm_size`. The dead count until a [shrink](Self::shrink).
    pub fn size(&self) -> usize {
        self.members().len()
    }

    /// The [`id`](crate::Rank::id) of each of its ranks, in their order.
    pub fn members(&self) -> &[usize] {
        &self.local.members
    }

    /// The same of the other group, if this is an [intercommunicator](Self::intercomm).
    pub fn remote_members(&self) -> Option<&[usize]> {
        self.remote.as_ref().map(|group| &group.members[..])
    }

    /// Those that it sends to and receives from.
    pub(super) fn peers(&self) -> &Group {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    /// `MPI_Comm_revoke`: at each rank, once the news has reached it, its calls fail, but for [`agree`](Self::agree) and
    /// [`shrink`](Self::shrink). Like those two, it needs `job.errors = "ulfm"`.
    pub fn revoke(&self) {
        self.ulfm(Call::Revoke(self.id));
    }

    /// `MPI_Comm_agree`: whether every survivor gave `true`. All get the same answer, which is an error if any
    /// rank of the communicator has failed.
    pub async fn agree(&self, flag: bool) -> Result<bool, MpiError> {
        let reply = self.ulfm(Call::Agree(self.id, flag.into())).await?;
        Ok(matches!(reply, Reply::Agreed { value: 1, .. }))
    }

    /// `MPI_Comm_shrink`: a new communicator of the survivors, in their old order.
    pub async fn shrink(&self) -> Result<Self, MpiError> {
        self.joined(self.ulfm(Call::Shrink(self.id))).await
    }

    fn ulfm(&self, call: Call) -> Answer {
        if !self.caller.job.is_ulfm {
            misuse(format!("called {}, which needs job.errors = \"ulfm\"", call.label()));
        }
        self.caller.call(call)
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm").field("rank", &self.rank()).field("size", &self.size()).finish_non_exhaustive()
    }
}
