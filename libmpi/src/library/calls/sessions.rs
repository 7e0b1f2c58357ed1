//! MPI 4's sessions, with the two process sets that every job has.

use std::cell::RefCell;

use super::prelude::*;
use crate::library::communicator::{Communicator, Scope};
use crate::library::group::own_process;
use crate::library::session::{self, Instance, SESSIONS};

const SETS: [(&str, &str); 2] = [("mpi://WORLD", "MPI_COMM_WORLD"), ("mpi://SELF", "MPI_COMM_SELF")];

fn set_named(name: &[u8]) -> Result<Comm> {
    let found = SETS.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
    Comm::named(found.ok_or_else(|| Error::new(class::ARG, "there is no such process set"))?.1)
}

fn or_fatal(handler: Option<Errhandler>) -> Result<Errhandler> {
    handler.map_or_else(|| Errhandler::named("MPI_ERRORS_ARE_FATAL"), Ok)
}

pub fn MPI_Session_init(
    _info: Option<Info>,
    handler: Option<Errhandler>,
    session: Out<Session>,
) -> Result<()> {
    session::join_job();
    SESSIONS.set(SESSIONS.get() + 1);
    session.create(Instance(RefCell::new(or_fatal(handler)?)))
}

pub fn MPI_Session_finalize(session: InOut<Session>) -> Result<()> {
    session.free().map(|()| SESSIONS.set(SESSIONS.get() - 1))
}

pub fn MPI_Session_get_info(_session: Session, info: Out<Info>) -> Result<()> {
    info.create(Hints::default().with_defaults(&[("thread_level", "MPI_THREAD_SERIALIZED")]))
}

pub fn MPI_Session_get_num_psets(_session: Session, _info: Option<Info>, count: Out<Length>) -> Result<()> {
    count.set(Length(SETS.len()))
}

pub fn MPI_Session_get_nth_pset(
    _session: Session,
    _info: Option<Info>,
    Length(nth): Length,
    room: InOut<Length>,
    name: OutText,
) -> Result<()> {
    ensure!(nth < SETS.len(), ARG, "there is no process set {nth}");
    name.offer(SETS[nth].0.as_bytes(), &room)
}

pub fn MPI_Session_get_pset_info(_session: Session, Text(name): Text, info: Out<Info>) -> Result<()> {
    info.create(Hints::default().with_defaults(&[("mpi_size", &set_named(&name)?.scope.size().to_string())]))
}

pub fn MPI_Group_from_session_pset(_session: Session, Text(name): Text, group: Out<Group>) -> Result<()> {
    group.create(set_named(&name)?.scope.local.clone())
}

pub fn MPI_Comm_create_from_group(
    group: Group,
    _tag: Text,
    _info: Option<Info>,
    handler: Option<Errhandler>,
    new: Out<Comm>,
) -> Result<()> {
    if !group.contains(own_process()) {
        return new.set_as(None::<Comm>);
    }
    let scope = Scope::listed((*group).clone(), None);
    scope.barrier()?;
    new.create(Communicator::new(scope, or_fatal(handler)?))
}

pub fn MPI_Intercomm_create_from_groups(
    local: Group,
    _local_leader: i32,
    remote: Group,
    _remote_leader: i32,
    _tag: Text,
    _info: Option<Info>,
    handler: Option<Errhandler>,
    new: Out<Comm>,
) -> Result<()> {
    if local.is_empty() || remote.is_empty() {
        return new.set_as(None::<Comm>);
    }
    let scope = super::communicators::between((*local).clone(), (*remote).clone())?;
    new.create(Communicator::new(scope, or_fatal(handler)?))
}
