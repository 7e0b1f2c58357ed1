//! The collectives that only move data, and the three forms that every collective has.

use super::neighbours::Exchange;
use super::prelude::*;
use crate::library::audit::buffers;
use crate::library::collective::Collective;
use crate::library::communicator::Scope;
use crate::library::link;
use crate::protocol::{CollectiveKind, Root};

pub struct Plan {
    pub comm: Comm,
    pub work: Work,
}

pub enum Work {
    Everyone(Collective),
    Neighbours(Exchange),
}

impl Plan {
    pub fn new(comm: Comm, collective: Collective) -> Result<Self> {
        Ok(Self { comm, work: Work::Everyone(collective) })
    }

    fn start(&self, own_scope: Option<&Scope>, blocks: Blocks) -> Pending {
        Pending::of(match &self.work {
            Work::Everyone(collective) => {
                let Collective { sent, received, is_in_place, kind, .. } = collective;
                let scope = own_scope.unwrap_or(&self.comm.scope);
                buffers::inspect(sent, received);
                buffers::keep_apart(if *is_in_place { &[] } else { sent }, received);
                let started = collective.start(scope, blocks).holding(sent, received);
                let synchronizes =
                    link::welcome().is_some_and(|job| job.synchronizes) && started.result().is_ok();
                let barrier = (synchronizes && *kind != CollectiveKind::Barrier).then(Collective::barrier);
                [started].into_iter().chain(barrier.map(|barrier| barrier.start(scope, blocks))).collect()
            }
            Work::Neighbours(exchange) => {
                exchange.start(own_scope.unwrap_or_else(|| self.comm.for_neighbours()))
            }
        })
    }
}

pub fn MPI_Name(plan: Plan) -> Result<()> {
    plan.start(None, Blocks::Yes).finish().1
}

pub fn MPI_Iname(plan: Plan, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(plan.start(None, Blocks::No)))
}

/// Ranks may start persistent collectives in different orders, so each has a context of its own.
pub fn MPI_Name_init(plan: Plan, _info: Option<Info>, request: Out<Request>) -> Result<()> {
    let scope = plan.comm.companion(plan.comm.duplicate_scope());
    request.create(Requested::persistent(move || Ok(plan.start(Some(&scope), Blocks::No))))
}

/// Open MPI 4's name for it.
pub fn MPIX_Name_init(plan: Plan, info: Option<Info>, request: Out<Request>) -> Result<()> {
    MPI_Name_init(plan, info, request)
}

/// What a rank does in a collective with a root. In an intercommunicator it may be neither root nor member.
pub(super) struct Role {
    pub root: Root,
    pub is_root: bool,
    pub is_member: bool,
}

pub(super) fn role(scope: &Scope, root: i32) -> Result<Role> {
    let is_inter = scope.remote.is_some();
    if is_inter && (root == constant::ROOT || root == constant::PROC_NULL) {
        let is_root = root == constant::ROOT;
        return Ok(Role {
            root: if is_root { Root::Here } else { Root::InThisGroup },
            is_root,
            is_member: false,
        });
    }
    ensure!((root as usize) < scope.peers().len(), ROOT, "there is no rank {root} to be the root");
    Ok(Role {
        root: Root::Member { number: root as u32 },
        is_root: !is_inter && scope.rank == root as usize,
        is_member: true,
    })
}

/// A buffer with a place for each peer.
pub(super) enum Places {
    /// That of the first.
    Even(Region),
    Varying(Vec<Region>),
}

impl Places {
    fn each(&self) -> Option<usize> {
        if let Self::Even(first) = self { Some(first.size()) } else { None }
    }

    pub fn of(&self, peer: usize) -> Region {
        match self {
            Self::Even(first) => first.nth(peer),
            Self::Varying(parts) => parts[peer].clone(),
        }
    }

    fn all(self, peers: usize) -> Vec<Region> {
        match self {
            Self::Even(first) => vec![first.with_count(first.count * peers)],
            Self::Varying(parts) => parts,
        }
    }
}

/// The arguments that describe such a buffer.
pub(super) trait Placed {
    const VARIES: bool = true;

    fn is_in_place(&self) -> bool;
    fn places(self, peers: usize) -> Result<Places>;
}

impl Placed for Data {
    const VARIES: bool = false;

    fn is_in_place(&self) -> bool {
        self.buffer == Buffer::InPlace
    }

    fn places(self, _: usize) -> Result<Places> {
        self.region().map(Places::Even)
    }
}

impl Placed for Parts {
    fn is_in_place(&self) -> bool {
        self.buffer == Buffer::InPlace
    }

    fn places(self, peers: usize) -> Result<Places> {
        self.regions(peers).map(Places::Varying)
    }
}

impl<D: Value + Into<i64>> Placed for PartsAt<D> {
    fn is_in_place(&self) -> bool {
        self.buffer == Buffer::InPlace
    }

    fn places(self, peers: usize) -> Result<Places> {
        self.regions(peers).map(Places::Varying)
    }
}

pub fn barrier(comm: Comm) -> Result<Plan> {
    Plan::new(comm, Collective::barrier())
}

pub fn bcast(data: Data, root: i32, comm: Comm) -> Result<Plan> {
    let Role { root, is_root, is_member } = role(&comm.scope, root)?;
    let data = Vec::from_iter((is_root || is_member).then(|| data.region()).transpose()?);
    let size = data.iter().map(Region::size).sum();
    let (sent, received) = if is_root { (data, Vec::new()) } else { (Vec::new(), data) };
    Plan::new(comm, Collective { root, ..Collective::new(CollectiveKind::Bcast, Some(size), sent, received) })
}

/// A gather or a scatter, between each member's `own` buffer and the root's places.
fn star<P: Placed>(kind: CollectiveKind, own: Data, at_root: P, root: i32, comm: Comm) -> Result<Plan> {
    let (Role { root, is_root, is_member }, peers) = (role(&comm.scope, root)?, comm.scope.peers().len());
    let places = is_root.then(|| at_root.places(peers)).transpose()?;
    let is_in_place = own.is_in_place();
    let own = match &places {
        _ if !is_member => None,
        Some(places) if is_in_place => (kind == CollectiveKind::Gather).then(|| places.of(comm.scope.rank)),
        _ => Some(own.region()?),
    };
    let each = places
        .as_ref()
        .map_or_else(|| (!P::VARIES).then(|| own.as_ref().map_or(0, Region::size)), Places::each);
    let (own, all) = (Vec::from_iter(own), places.map(|places| places.all(peers)).unwrap_or_default());
    let (sent, received) = if kind == CollectiveKind::Gather { (own, all) } else { (all, own) };
    Plan::new(comm, Collective { root, is_in_place, ..Collective::new(kind, each, sent, received) })
}

pub fn gather(sent: Const<Data>, received: Data, root: i32, comm: Comm) -> Result<Plan> {
    star(CollectiveKind::Gather, sent, received, root, comm)
}

pub fn gatherv(sent: Const<Data>, received: Parts, root: i32, comm: Comm) -> Result<Plan> {
    star(CollectiveKind::Gather, sent, received, root, comm)
}

pub fn scatter(sent: Const<Data>, received: Data, root: i32, comm: Comm) -> Result<Plan> {
    star(CollectiveKind::Scatter, received, sent, root, comm)
}

pub fn scatterv(sent: Const<Parts>, received: Data, root: i32, comm: Comm) -> Result<Plan> {
    star(CollectiveKind::Scatter, received, sent, root, comm)
}

/// Two groups may differ in how much each member gives, so between them the parts always vary.
fn listed(places: Places, scope: &Scope) -> Places {
    match scope.remote {
        Some(_) => Places::Varying((0..scope.peers().len()).map(|peer| places.of(peer)).collect()),
        None => places,
    }
}

fn to_all(sent: Data, received: impl Placed, comm: Comm) -> Result<Plan> {
    let peers = comm.scope.peers().len();
    let places = listed(received.places(peers)?, &comm.scope);
    let is_in_place = sent.is_in_place();
    let own = if is_in_place { places.of(comm.intra()?.rank) } else { sent.region()? };
    let collective = Collective::new(CollectiveKind::Allgather, places.each(), vec![own], places.all(peers));
    Plan::new(comm, Collective { is_in_place, ..collective })
}

pub fn allgather(sent: Const<Data>, received: Data, comm: Comm) -> Result<Plan> {
    to_all(sent, received, comm)
}

pub fn allgatherv(sent: Const<Data>, received: Parts, comm: Comm) -> Result<Plan> {
    to_all(sent, received, comm)
}

fn all_to_all<P: Placed>(sent: P, received: P, comm: Comm) -> Result<Plan> {
    let peers = comm.scope.peers().len();
    let places = listed(received.places(peers)?, &comm.scope);
    let (each, received) = (places.each(), places.all(peers));
    let is_in_place = sent.is_in_place();
    let sent =
        if is_in_place { received.clone() } else { listed(sent.places(peers)?, &comm.scope).all(peers) };
    Plan::new(
        comm,
        Collective { is_in_place, ..Collective::new(CollectiveKind::Alltoall, each, sent, received) },
    )
}

pub fn alltoall(sent: Const<Data>, received: Data, comm: Comm) -> Result<Plan> {
    all_to_all(sent, received, comm)
}

pub fn alltoallv(sent: Const<Parts>, received: Parts, comm: Comm) -> Result<Plan> {
    all_to_all(sent, received, comm)
}

pub fn alltoallw(sent: Const<TypedParts>, received: TypedParts, comm: Comm) -> Result<Plan> {
    all_to_all(sent, received, comm)
}
