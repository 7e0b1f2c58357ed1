//! Making communicators, and asking about them. Where a real library agrees on a context, there is a barrier.

use super::prelude::*;
use crate::library::collective::Collective;
use crate::library::communicator::{Allotment, Communicator, Scope};
use crate::library::group::{Members, own_process};
use crate::library::{link, operation};

pub fn MPI_Comm_size(comm: Comm, size: Out<Length>) -> Result<()> {
    size.set(Length(comm.scope.size()))
}

pub fn MPI_Comm_rank(comm: Comm, rank: Out<Length>) -> Result<()> {
    rank.set(Length(comm.scope.rank))
}

pub fn MPI_Comm_group(comm: Comm, group: Out<Group>) -> Result<()> {
    group.create(comm.scope.local.clone())
}

pub fn MPI_Comm_test_inter(comm: Comm, flag: Out<bool>) -> Result<()> {
    flag.set(comm.scope.remote.is_some())
}

pub fn MPI_Comm_remote_size(comm: Comm, size: Out<Length>) -> Result<()> {
    size.set(Length(comm.remote()?.len()))
}

pub fn MPI_Comm_remote_group(comm: Comm, group: Out<Group>) -> Result<()> {
    group.create(comm.remote()?.clone())
}

pub fn MPI_Comm_compare(first: Comm, second: Comm, result: Out<i32>) -> Result<()> {
    let (a, b) = (&first.scope, &second.scope);
    result.set(match a.local.compare(&b.local).max(a.peers().compare(b.peers())) {
        _ if first == second => constant::IDENT.get(),
        likeness => likeness.max(constant::CONGRUENT.get()),
    })
}

pub fn MPI_Comm_set_name(comm: Comm, name: Text) -> Result<()> {
    set_name(&comm.name, name)
}

pub fn MPI_Comm_get_name(comm: Comm, name: OutText, length: Out<Length>) -> Result<()> {
    get_name(&comm.name, name, length)
}

pub fn MPI_Comm_set_info(comm: Comm, info: Option<Info>) -> Result<()> {
    comm.hints.update(info)
}

pub fn MPI_Comm_get_info(comm: Comm, info: Out<Info>) -> Result<()> {
    let assertions = ["no_any_tag", "no_any_source", "exact_length", "allow_overtaking"]
        .map(|it| format!("mpi_assert_{it}"));
    info.create(comm.hints.clone().with_defaults(&assertions.each_ref().map(|key| (key.as_str(), "false"))))
}

/// No job was spawned.
pub fn MPI_Comm_get_parent(parent: Out<Option<Comm>>) -> Result<()> {
    parent.set(None)
}

pub fn MPI_Comm_free(comm: InOut<Comm>) -> Result<()> {
    comm.get_own()?.delete_attributes()?;
    comm.free()
}

pub fn MPI_Comm_disconnect(comm: InOut<Comm>) -> Result<()> {
    comm.get_own()?.scope.barrier()?;
    MPI_Comm_free(comm)
}

fn duplicate(comm: &Comm, info: Option<Info>, scope: Scope) -> Result<Comm> {
    let mut copy = comm.child(scope);
    Allotment::check()?;
    (copy.topology, copy.hints) = (comm.topology.clone(), Hints::of(info));
    let copy = Comm::new(copy);
    comm.copy_attributes(&copy).inspect_err(|_| _ = copy.delete_attributes()).map(|()| copy)
}

pub fn MPI_Comm_dup(comm: Comm, new: Out<Comm>) -> Result<()> {
    MPI_Comm_dup_with_info(comm, None, new)
}

pub fn MPI_Comm_dup_with_info(comm: Comm, info: Option<Info>, new: Out<Comm>) -> Result<()> {
    new.set_as(None::<Comm>)?;
    let scope = comm.duplicate_scope();
    comm.scope.barrier()?;
    new.set(duplicate(&comm, info, scope)?)
}

pub fn MPI_Comm_idup(comm: Comm, new: Out<Comm>, request: Out<Request>) -> Result<()> {
    MPI_Comm_idup_with_info(comm, None, new, request)
}

pub fn MPI_Comm_idup_with_info(
    comm: Comm,
    info: Option<Info>,
    new: Out<Comm>,
    request: Out<Request>,
) -> Result<()> {
    new.set(duplicate(&comm, info, comm.duplicate_scope())?)?;
    request.create(Requested::once(Pending::of(vec![Collective::barrier().start(&comm.scope, Blocks::No)])))
}

pub(super) fn give(new: Out<Comm>, made: Option<Communicator>) -> Result<()> {
    new.set_as(None::<Comm>).and(Allotment::check())?;
    new.set_as(made.map(Comm::new))
}

pub fn MPI_Comm_split(comm: Comm, colour: i32, key: i32, new: Out<Comm>) -> Result<()> {
    ensure!(colour >= 0 || colour == constant::UNDEFINED, ARG, "the colour is {colour}");
    give(new, comm.split((colour >= 0).then_some(colour), key)?)
}

/// A node is the only part of the hardware that is known.
pub fn MPI_Comm_split_type(
    comm: Comm,
    kind: i32,
    key: i32,
    info: Option<Info>,
    new: Out<Comm>,
) -> Result<()> {
    let is_guided = kind == constant::COMM_TYPE_HW_GUIDED || kind == constant::COMM_TYPE_RESOURCE_GUIDED;
    let names_memory =
        Hints::of(info).get(b"mpi_hw_resource_type").is_some_and(|it| it == b"mpi_shared_memory");
    let is_by_node = kind == constant::COMM_TYPE_SHARED || is_guided && names_memory;
    give(new, comm.split(is_by_node.then_some(link::job()?.node as i32), key)?)
}

fn check_within(group: &Members, comm: &Comm) -> Result<()> {
    ensure!(
        group.iter().all(|process| comm.scope.local.contains(process)),
        GROUP,
        "the communicator lacks some of the group"
    );
    Ok(())
}

pub fn MPI_Comm_create(comm: Comm, group: Group, new: Out<Comm>) -> Result<()> {
    check_within(&group, &comm)?;
    if comm.scope.remote.is_some() {
        let number = group.number_of(own_process());
        return give(new, comm.split(number.map(|_| 0), number.unwrap_or_default() as i32)?);
    }
    comm.scope.barrier()?;
    give(new, comm.part((*group).clone(), None))
}

pub fn MPI_Comm_create_group(comm: Comm, group: Group, _tag: i32, new: Out<Comm>) -> Result<()> {
    check_within(&group, &comm)?;
    let scope = group.contains(own_process()).then(|| Scope::listed((*group).clone(), None));
    scope.iter().try_for_each(Scope::barrier)?;
    give(new, scope.map(|scope| comm.child(scope)))
}

pub(super) fn between(local: Members, remote: Members) -> Result<Scope> {
    ensure!(!remote.iter().any(|process| local.contains(process)), COMM, "the two groups overlap");
    let scope = Scope::listed(local, Some(remote));
    scope.barrier().map(|()| scope)
}

pub fn MPI_Intercomm_create(
    local: Comm,
    leader: i32,
    bridge: Result<Comm>,
    remote_leader: i32,
    tag: i32,
    new: Out<Comm>,
) -> Result<()> {
    let (scope, mut remote) = (local.intra()?, Vec::new());
    if scope.local.process(leader)? == own_process() {
        let bridge = &bridge?.scope;
        let other = bridge
            .destination(remote_leader, tag)?
            .ok_or_else(|| Error::new(class::RANK, "there is no remote leader"))?;
        let own: Vec<_> = scope.local.iter().flat_map(u32::to_ne_bytes).collect();
        let both = [bridge.receive_bytes(other), bridge.send_bytes(other, &own)];
        operation::finish(&both)?;
        remote.extend(both[0].take_data().as_chunks().0.iter().copied().map(u32::from_ne_bytes));
    }
    let remote = scope.share(leader as usize, remote)?.into_iter().collect();
    give(new, Some(local.child(between(scope.local.clone(), remote)?)))
}

pub fn MPI_Intercomm_merge(comm: Comm, is_high: bool, new: Out<Comm>) -> Result<()> {
    let (local, remote) = (&comm.scope.local, comm.remote()?);
    let is_other_high = comm.scope.exchange(u8::from(is_high))?[0] != 0;
    let is_first = (is_high, local.get(0)) < (is_other_high, remote.get(0));
    let (first, second) = if is_first { (local, remote) } else { (remote, local) };
    give(new, comm.part(first.iter().chain(second.iter()).collect(), None))
}
