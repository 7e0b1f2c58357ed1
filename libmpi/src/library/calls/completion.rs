//! Starting, waiting for, testing and freeing requests.

use super::prelude::*;
use crate::library::operation::{self, Ends, Operation};
use crate::library::request::{Generalized, Kind};
use crate::library::{audit, entry, link, polling};
use crate::protocol::Polls;

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Wait,
    Test,
    /// As a test, but it leaves the requests as they are.
    Look,
}

/// The active requests among those that a call names, each with its index.
struct Named {
    places: Array<Request>,
    active: Vec<(usize, Request)>,
    manner: Manner,
}

impl Named {
    fn new(places: Array<Request>, count: usize, manner: Manner) -> Result<Self> {
        let mut active = Vec::new();
        for index in 0..count {
            let request = places.at(index)?.get_as::<Option<Request>>()?;
            active.extend(request.filter(|request| request.is_active()).map(|request| (index, request)));
        }
        // If any of them returns errors, the simulator has to.
        let owners = || active.iter().map(|(_, request)| &request.owner);
        owners()
            .find(|owner| !owner.is_fatal())
            .or(owners().next())
            .inspect(|&owner| entry::set_owner(owner.clone()));
        Ok(Self { places, active, manner })
    }

    fn over(&self) -> impl Iterator<Item = &(usize, Request)> {
        self.active.iter().filter(|(_, request)| request.is_over())
    }

    fn operations(&self) -> Vec<Operation> {
        self.active.iter().flat_map(|(_, request)| request.operations()).collect()
    }

    /// Says whether so many are seen to be over.
    fn advance(&self, needed: usize) -> Result<bool> {
        // What a look has shown to be over is never denied afterwards.
        let is_denied = || {
            self.manner != Manner::Wait
                && operation::is_test_denied(&self.operations())
                && self.manner == Manner::Test
        };
        Ok(self.progress(needed)? && !is_denied())
    }

    fn progress(&self, needed: usize) -> Result<bool> {
        while self.over().count() < needed {
            let operations = self.operations();
            match self.manner {
                Manner::Wait if operations.iter().all(Operation::is_over) => link::stop(
                    "waits for a generalized request, which only another thread could complete".into(),
                ),
                Manner::Wait if needed == self.active.len() => operation::wait_all(&operations)?,
                Manner::Wait => operation::wait_any(&operations)?,
                _ => {
                    operations.iter().all(Operation::is_over).then(polling::idle);
                    let is_one = needed < self.active.len() && self.manner == Manner::Test;
                    let ends = if is_one { Ends::One } else { Ends::All };
                    return operation::test(&operations, ends).map(|()| self.over().count() >= needed);
                }
            }
        }
        Ok(true)
    }

    fn end(&self, (index, request): &(usize, Request), status: OutStatus) -> Result<()> {
        let (ended, result) = if self.manner == Manner::Look { request.ending() } else { request.complete() };
        if self.manner != Manner::Look && !matches!(request.kind, Kind::Persistent(_)) {
            self.places.at(*index)?.free()?;
        }
        status.set(ended).and(result.inspect_err(|_| entry::set_owner(request.owner.clone())))
    }

    /// If any has failed, each status gets its error code.
    fn end_several<'a>(&self, ended: impl Iterator<Item = (&'a (usize, Request), OutStatus)>) -> Result<()> {
        let results: Vec<_> = ended.map(|(named, status)| (self.end(named, status), status)).collect();
        let Some(first) = results.iter().find_map(|(result, _)| result.clone().err()) else { return Ok(()) };
        for (result, OutStatus(status)) in results {
            status.inspect(|status| status.set_error(result.err().map_or(0, |error| error.code)));
        }
        Err(if entry::owner().is_fatal() { first } else { Error { code: class::IN_STATUS.get(), ..first } })
    }

    /// `None` if there are active ones, and none is over.
    fn any(&self, status: OutStatus, report: impl FnOnce(Option<Index>) -> Result<()>) -> Result<()> {
        if self.active.is_empty() {
            return set_empty(status).and(report(Some(Index(None))));
        }
        let advanced = self.advance(1);
        match self.over().next().filter(|_| !matches!(advanced, Ok(false))) {
            Some(named) => report(Some(Index(Some(named.0)))).and(self.end(named, status)),
            None => report(None).and(advanced.map(drop)),
        }
    }

    fn all(
        &self,
        count: usize,
        statuses: OutStatuses,
        report: impl FnOnce(bool) -> Result<()>,
    ) -> Result<()> {
        let advanced = self.advance(self.active.len());
        report(matches!(advanced, Ok(true)))?;
        if matches!(advanced, Ok(false)) {
            return Ok(());
        }
        let is_inactive =
            |index: &usize| self.active.binary_search_by_key(index, |&(index, _)| index).is_err();
        (0..count).filter(is_inactive).try_for_each(|index| set_empty(statuses.at(index)))?;
        let Err(error) = advanced else {
            return self.end_several(self.active.iter().map(|named| (named, statuses.at(named.0))));
        };
        for named in &self.active {
            let result =
                if named.1.is_over() { self.end(named, statuses.at(named.0)) } else { Err(error.clone()) };
            statuses
                .at(named.0)
                .0
                .inspect(|status| status.set_error(result.err().map_or(0, |error| error.code)));
        }
        Err(Error { code: class::IN_STATUS.get(), ..error })
    }

    fn some(&self, count: Out<Index>, indices: OutArray<Index>, statuses: OutStatuses) -> Result<()> {
        if self.active.is_empty() {
            return count.set(Index(None));
        }
        let has_any = self.advance(1)?;
        if has_any && polling::manner() != Polls::Late {
            operation::glance(&self.operations());
        }
        let over: Vec<_> = self.over().filter(|_| has_any).collect();
        count.set_as(Length(over.len()))?;
        indices.write(over.len(), over.iter().map(|&&(index, _)| Index(Some(index))))?;
        self.end_several(over.into_iter().enumerate().map(|(place, named)| (named, statuses.at(place))))
    }
}

fn set_empty(status: OutStatus) -> Result<()> {
    status.0.inspect(|status| status.set_error(0));
    status.set(Status::empty())
}

fn flag_and_index(flag: Out<bool>, index: Out<Index>) -> impl FnOnce(Option<Index>) -> Result<()> {
    move |found| flag.set(found.is_some()).and(index.set(found.unwrap_or(Index(None))))
}

pub fn MPI_Wait(request: InOut<Request>, status: OutStatus) -> Result<()> {
    Named::new(request.into(), 1, Manner::Wait)?.any(status, |_| Ok(()))
}

pub fn MPI_Test(request: InOut<Request>, flag: Out<bool>, status: OutStatus) -> Result<()> {
    Named::new(request.into(), 1, Manner::Test)?.any(status, |found| flag.set(found.is_some()))
}

pub fn MPI_Request_get_status(request: Option<Request>, flag: Out<bool>, status: OutStatus) -> Result<()> {
    let active =
        request.filter(|request| request.is_active()).map(|request| (0, request)).into_iter().collect();
    Named { places: Array::NONE, active, manner: Manner::Look }.any(status, |found| flag.set(found.is_some()))
}

pub fn MPI_Waitany(
    Length(count): Length,
    requests: InOutArray<Request>,
    index: Out<Index>,
    status: OutStatus,
) -> Result<()> {
    Named::new(requests, count, Manner::Wait)?.any(status, |found| index.set(found.unwrap_or(Index(None))))
}

pub fn MPI_Testany(
    Length(count): Length,
    requests: InOutArray<Request>,
    index: Out<Index>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<()> {
    Named::new(requests, count, Manner::Test)?.any(status, flag_and_index(flag, index))
}

pub fn MPI_Request_get_status_any(
    Length(count): Length,
    requests: Array<Request>,
    index: Out<Index>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<()> {
    Named::new(requests, count, Manner::Look)?.any(status, flag_and_index(flag, index))
}

pub fn MPI_Waitall(
    Length(count): Length,
    requests: InOutArray<Request>,
    statuses: OutStatuses,
) -> Result<()> {
    Named::new(requests, count, Manner::Wait)?.all(count, statuses, |_| Ok(()))
}

pub fn MPI_Testall(
    Length(count): Length,
    requests: InOutArray<Request>,
    flag: Out<bool>,
    statuses: OutStatuses,
) -> Result<()> {
    Named::new(requests, count, Manner::Test)?.all(count, statuses, |is_over| flag.set(is_over))
}

pub fn MPI_Request_get_status_all(
    Length(count): Length,
    requests: Array<Request>,
    flag: Out<bool>,
    statuses: OutStatuses,
) -> Result<()> {
    Named::new(requests, count, Manner::Look)?.all(count, statuses, |is_over| flag.set(is_over))
}

pub fn MPI_Waitsome(
    Length(count): Length,
    requests: InOutArray<Request>,
    ended: Out<Index>,
    indices: OutArray<Index>,
    statuses: OutStatuses,
) -> Result<()> {
    Named::new(requests, count, Manner::Wait)?.some(ended, indices, statuses)
}

pub fn MPI_Testsome(
    Length(count): Length,
    requests: InOutArray<Request>,
    ended: Out<Index>,
    indices: OutArray<Index>,
    statuses: OutStatuses,
) -> Result<()> {
    Named::new(requests, count, Manner::Test)?.some(ended, indices, statuses)
}

pub fn MPI_Request_get_status_some(
    Length(count): Length,
    requests: Array<Request>,
    ended: Out<Index>,
    indices: OutArray<Index>,
    statuses: OutStatuses,
) -> Result<()> {
    Named::new(requests, count, Manner::Look)?.some(ended, indices, statuses)
}

pub fn MPI_Start(request: InOut<Request>) -> Result<()> {
    request.get()?.start()
}

pub fn MPI_Startall(Length(count): Length, requests: InOutArray<Request>) -> Result<()> {
    requests.read(count)?.iter().try_for_each(|request| request.start())
}

fn refuse_collective(request: &Request) {
    if request.operations().iter().any(Operation::is_collective) {
        audit::reject("{0} is given a collective that is still active, which only a wait or a test may end.");
    }
}

pub fn MPI_Cancel(request: InOut<Request>) -> Result<()> {
    let request = request.get()?;
    refuse_collective(&request);
    request.operations().iter().for_each(Operation::cancel);
    request.operations().iter().for_each(Operation::release_if_sent);
    match &request.kind {
        Kind::Generalized(it) => {
            Error::check(it.cancel.invoke(&[it.extra, it.is_complete.get().into()], &[]))
        }
        _ => Ok(()),
    }
}

pub fn MPI_Request_free(place: InOut<Request>) -> Result<()> {
    let request = place.get()?;
    refuse_collective(&request);
    match &request.kind {
        // The program's other copy of the handle stays good until it completes the request.
        Kind::Generalized(it) if !it.is_complete.get() => {
            it.is_freed.set(true);
            return place.set_as(None::<Request>);
        }
        Kind::Generalized(it) => it.release()?,
        _ => request.operations().into_iter().for_each(Operation::abandon),
    }
    place.free()
}

pub fn MPI_Grequest_start(
    query: MPI_Grequest_query_function,
    free: MPI_Grequest_free_function,
    cancel: MPI_Grequest_cancel_function,
    Word(extra): Word,
    request: Out<Request>,
) -> Result<()> {
    let generalized =
        Generalized { query, free, cancel, extra, is_complete: false.into(), is_freed: false.into() };
    request.create(Requested::new(Kind::Generalized(generalized), Some(Pending::of(Vec::new()))))
}

pub fn MPI_Grequest_complete(request: Request) -> Result<()> {
    let Kind::Generalized(generalized) = &request.kind else {
        return Err(Error::new(class::REQUEST, "the request is not a generalized one"));
    };
    generalized.is_complete.set(true);
    if generalized.is_freed.get() {
        request.release();
        generalized.release()?;
    }
    Ok(())
}
