//! Who is in each communicator, and the calls that make new ones.

use std::collections::BTreeMap;
use std::rc::Rc;

use rankfall_models::spec::CollectiveKind;
use rankfall_models::{CommId, Communicators, Rank, Reply};
use rankfall_sim::Id;

use super::caller::{Allotment, Answer};
use super::{Comm, MpiError};
use crate::program::guard::misuse;

/// Ranks by their ids, in their order.
pub struct Group {
    pub members: Vec<usize>,
    numbers: BTreeMap<usize, usize>,
}

/// The parent, which of its constructors this is, and a colour.
type Origin = (CommId, u64, u32);

#[derive(Default)]
pub struct Registry {
    /// One for each communicator, or two.
    groups: BTreeMap<CommId, Vec<Rc<Group>>>,
    /// The first rank to get through a constructor asks for the communicator, and the others find it here.
    made: BTreeMap<Origin, Answer>,
}

impl Group {
    pub fn number(&self, rank: Rank) -> Option<usize> {
        self.numbers.get(&rank.index()).copied()
    }

    fn ranks(&self) -> Vec<Rank> {
        self.members.iter().copied().map(Rank::from_index).collect()
    }
}

impl Registry {
    pub fn learn(&mut self, comm: CommId, comms: &Communicators) {
        let group = |places: std::ops::Range<u32>| {
            let members: Vec<usize> = places.map(|place| comms.member(comm, place).index()).collect();
            Rc::new(Group { numbers: members.iter().copied().zip(0..).collect(), members })
        };
        self.groups.entry(comm).or_insert_with(|| {
            let groups = comms.groups(comm, comms.member(comm, 0));
            [groups.local()]
                .into_iter()
                .chain(groups.remote_size().map(|_| groups.peers()))
                .map(group)
                .collect()
        });
    }

    /// A member's own group, and in an intercommunicator the other.
    pub fn sides(&self, comm: CommId, rank: Rank) -> (Rc<Group>, Option<Rc<Group>>) {
        let groups = &self.groups[&comm];
        let own = usize::from(groups[0].number(rank).is_none());
        (groups[own].clone(), groups.get(1 - own).cloned())
    }
}

/// Each of these is a collective, whose messages are what a log or a report then names.
impl Comm {
    /// `MPI_Comm_split`: a new communicator of the ranks that gave this `color`, in their old order.
    pub async fn split(&self, color: u32) -> Result<Self, MpiError> {
        self.split_by_key(color, 0).await
    }

    /// The same, in the order of their keys. Ranks with equal keys keep their old order.
    pub async fn split_by_key(&self, color: u32, key: i32) -> Result<Self, MpiError> {
        self.refuse_inter("MPI_Comm_split");
        let origin = self.origin(color);
        let all = self.collective(CollectiveKind::Allgather, None, &[(color, key)], Some(1)).wait().await?;
        self.constructed(origin, || {
            let alike = all
                .items::<(u32, i32)>()
                .into_iter()
                .zip(self.local.ranks())
                .filter(|((theirs, _), _)| *theirs == color);
            let mut members: Vec<_> = alike.collect();
            members.sort_by_key(|&((_, key), _)| key);
            (members.into_iter().map(|(_, rank)| rank).collect(), None)
        })
        .await
    }

    /// `MPI_Comm_dup`: the same ranks, whose messages never meet this communicator's.
    pub async fn dup(&self) -> Result<Self, MpiError> {
        let origin = self.origin(0);
        self.barrier().await?;
        self.constructed(origin, || (self.local.ranks(), self.remote.as_ref().map(|group| group.ranks())))
            .await
    }

    /// `MPI_Intercomm_create`: joins this communicator's ranks to those of another, which make the same call.
    ///
    /// Each side names its `leader`. The two leaders talk over `bridge` with `tag`, where the other is `remote_leader`.
    /// In the result, a peer or a root is a rank of the other group.
    pub async fn intercomm(
        &self,
        leader: usize,
        bridge: &Self,
        remote_leader: usize,
        tag: u32,
    ) -> Result<Self, MpiError> {
        self.refuse_inter("MPI_Intercomm_create");
        let own = self.origin(0);
        let mut theirs = [own];
        if self.rank() == leader {
            theirs = [bridge.sendrecv(remote_leader, remote_leader, tag, &[own]).await?.data[0]];
        }
        self.bcast(leader, &mut theirs).await?;
        self.constructed(own.min(theirs[0]), || {
            let remote = self.caller.job.registry.borrow().groups[&theirs[0].0][0].ranks();
            if let Some(shared) = remote.iter().find(|&&rank| self.local.number(rank).is_some()) {
                misuse(format!("gave MPI_Intercomm_create two groups that both have rank {shared}"));
            }
            (self.local.ranks(), Some(remote))
        })
        .await
    }

    /// `MPI_Intercomm_merge`: one group of both. The side that gives `high` comes second.
    pub async fn merge(&self, high: bool) -> Result<Self, MpiError> {
        let Some(remote) = &self.remote else {
            misuse("gave MPI_Intercomm_merge no intercommunicator".into())
        };
        let origin = self.origin(0);
        let is_theirs_high = self.allreduce(&[high], |a, b| a || b).await?[0];
        self.constructed(origin, || {
            let mut sides = [(high, self.local.ranks()), (is_theirs_high, remote.ranks())];
            sides.sort();
            (sides.into_iter().flat_map(|(_, ranks)| ranks).collect(), None)
        })
        .await
    }

    fn origin(&self, color: u32) -> Origin {
        (self.id, self.caller.count(self.id, None), color)
    }

    fn refuse_inter(&self, call: &str) {
        if self.remote.is_some() {
            misuse(format!("gave {call} an intercommunicator"));
        }
    }

    async fn constructed(
        &self,
        origin: Origin,
        groups: impl FnOnce() -> (Vec<Rank>, Option<Vec<Rank>>),
    ) -> Result<Self, MpiError> {
        let registry = &self.caller.job.registry;
        let known = registry.borrow().made.get(&origin).cloned();
        let answer = known.unwrap_or_else(|| {
            let (first, second) = groups();
            registry.borrow_mut().made.entry(origin).or_insert(self.caller.create(first, second)).clone()
        });
        self.joined(answer).await
    }

    pub(super) async fn joined(&self, answer: Answer) -> Result<Self, MpiError> {
        let Reply::Joined(id) = answer.await? else { return Err(MpiError::Other) };
        let mut made = Self::new(self.caller.clone(), id);
        made.allotment = Allotment::take(&self.caller).map(Rc::new);
        if let (None, Some(refused)) = (&made.allotment, self.caller.job.one_too_many) {
            self.caller.call(refused).await?;
        }
        Ok(made)
    }
}
