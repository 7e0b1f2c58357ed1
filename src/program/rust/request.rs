//! Operations that are under way.

use std::fmt;
use std::rc::Rc;

use rankfall_models::data::BuffersId;
use rankfall_models::{Call, Completion, Poll, Reply};
use rankfall_sim::Span;

use super::buffers::Buffers;
use super::caller::{Answer, Caller, Handle, Progress};
use super::{Comm, MpiError};

/// Makes an operation's result from its buffers, and from how it ended.
pub(super) type Finish<T> = Box<dyn FnOnce(Buffers, Completion) -> Result<T, MpiError>>;

/// A send, a receive or a collective that is under way. Dropping it does not cancel it.
#[must_use = "only `wait` tells whether it succeeded"]
pub struct Request<T> {
    comm: Comm,
    handle: Handle,
    buffers: BuffersId,
    finish: Finish<T>,
}

impl Comm {
    /// Makes a call that starts a request.
    pub(super) fn start<T>(&self, call: Call, buffers: BuffersId, finish: Finish<T>) -> Request<T> {
        let handle = Handle::default();
        self.caller.call_on(call, vec![handle.clone()]);
        Request { comm: self.clone(), handle, buffers, finish }
    }

    /// Makes a call that blocks, and gives back its buffers.
    pub(super) async fn complete(
        &self,
        call: Call,
        buffers: BuffersId,
    ) -> Result<(Buffers, Completion), MpiError> {
        let reply = self.caller.call(call).await;
        let buffers = self.caller.job.store.borrow_mut().take(buffers);
        Ok((
            buffers,
            if let Reply::Found(status) = reply? { Completion::Received(status) } else { Completion::Done },
        ))
    }
}

impl<T> Request<T> {
    /// `MPI_Wait`
    pub async fn wait(self) -> Result<T, MpiError> {
        self.call(Call::Wait).await.ok();
        self.result().unwrap_or(Err(MpiError::Other))
    }

    /// `MPI_Test`: whether it is over, so that [`wait`](Self::wait) would return at once.
    ///
    /// In a loop of nothing but tests and [probes](Comm::try_probe) that find nothing, each takes longer than the last,
    /// and ends at any news. Past the scenario's deadline the loop counts as a wait, so it can be part of a deadlock.
    pub async fn test(&self) -> Result<bool, MpiError> {
        if !self.is_over() {
            self.call(Call::Test(Poll::UntilNews(Span::ZERO))).await?;
        }
        Ok(self.is_over())
    }

    /// `MPI_Cancel`, and then `MPI_Wait`. `None` if it was cancelled, as only a receive that has met no message is.
    pub async fn cancel(self) -> Result<Option<T>, MpiError> {
        self.call(Call::Cancel).await?;
        self.call(Call::Wait).await.ok();
        self.result().transpose()
    }

    /// `MPI_Waitany`: takes one that is over out of the list, and gives its index and its result. Which one is a choice
    /// that a [check](crate::Scenario::check) varies.
    ///
    /// It gives `None` for an empty list. A request that has failed is taken out too. Under ULFM, a receive from any
    /// rank fails the call when a rank has died, but stays in the list.
    pub async fn wait_any(requests: &mut Vec<Self>) -> Result<Option<(usize, T)>, MpiError> {
        let Some(answer) = Self::call_on(requests, Call::Waitany) else { return Ok(None) };
        let reply = answer.clone().await;
        let Some(index) = answer.index().get() else { return reply.map(|_| None) };
        Ok(requests.remove(index).result().transpose()?.map(|result| (index, result)))
    }

    /// `MPI_Waitall`: their results in their order, or the first error.
    pub async fn wait_all(requests: impl IntoIterator<Item = Self>) -> Result<Vec<T>, MpiError> {
        let requests: Vec<Self> = requests.into_iter().collect();
        let Some(answer) = Self::call_on(&requests, Call::Waitall) else { return Ok(Vec::new()) };
        let reply = answer.await;
        let results: Vec<_> = requests.into_iter().filter_map(Self::result).collect();
        reply.and(results.into_iter().collect())
    }

    fn call(&self, call: Call) -> Answer {
        self.caller().call_on(call, vec![self.handle.clone()])
    }

    fn call_on(requests: &[Self], call: fn(u32) -> Call) -> Option<Answer> {
        let handles = requests.iter().map(|request| request.handle.clone()).collect();
        Some(requests.first()?.caller().call_on(call(requests.len() as u32), handles))
    }

    fn caller(&self) -> &Rc<Caller> {
        &self.comm.caller
    }

    fn is_over(&self) -> bool {
        matches!(self.handle.get(), Progress::Ended(_))
    }

    /// `None` if it was cancelled, or is still posted.
    fn result(self) -> Option<Result<T, MpiError>> {
        let Progress::Ended(ended) = self.handle.get() else { return None };
        let buffers = self.caller().job.store.borrow_mut().take(self.buffers);
        (ended != Ok(Completion::Cancelled)).then(|| (self.finish)(buffers, ended?))
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("comm", &self.comm).finish_non_exhaustive()
    }
}
