//! One rank's future, and the call that the library is making for it.

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use rankfall_models::Poll::UntilNews;
use rankfall_models::{Call, CommId, Completion, Reply, RequestId};
use rankfall_sim::{Span, Time};

use super::caller::{Answer, Caller, Handle, Progress};
use super::{Comm, Main, MpiError, Rank};
use crate::program::PANIC_STATUS;
use crate::program::guard::{guarded, misuse};

/// A poll that finds nothing takes this long, or this share of its loop's time so far. A loop of some thousands stays
/// short, and an endless one gets to the deadline in about 12,000.
const VAIN_POLL: Span = Span::nanos(100);
const SHARE_OF_LOOP: u64 = 700;
/// Past the deadline, a loop may still have a bound of its own. So the job's ranks get this many more, brief again.
pub const MOST_LATE_POLLS: u64 = 250_000;

pub type Running = Pin<Box<dyn Future<Output = Result<(), MpiError>>>>;

pub struct Task {
    pub caller: Rc<Caller>,
    stage: Stage,
    /// The call that the library is making, with the requests that it starts or names.
    call: Option<(Call, Vec<Handle>, Answer)>,
    pub named: Vec<RequestId>,
    /// Calls in a row that have failed.
    pub failures: u32,
    /// Polls in a row that have found nothing, and since when.
    vain: Option<(u64, Time)>,
}

enum Stage {
    Running(Running),
    /// This follows the calls that are still queued.
    Ending(Call),
}

/// Tells a future that only yields from one that waits for something outside the simulation.
#[derive(Default)]
pub struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Task {
    pub fn new(main: Main, caller: Rc<Caller>, world: CommId) -> Self {
        let rank = Rank::new(Comm::new(caller.clone(), world));
        let stage = Stage::Running(Box::pin(async move { main(rank).await }));
        Self { caller, stage, call: None, named: Vec::new(), failures: 0, vain: None }
    }

    /// Once the future has ended.
    pub fn last_call(&self) -> Option<Call> {
        if let Stage::Ending(call) = self.stage { Some(call) } else { None }
    }

    /// Gives the call as the library is to make it.
    pub fn make(&mut self, mut call: Call, handles: Vec<Handle>, answer: Answer, deadline: Span) -> Call {
        self.named.clear();
        self.named.extend(handles.iter().map(|handle| match handle.get() {
            Progress::Active(id) => id,
            Progress::Starting | Progress::Ended(_) => RequestId::COMPLETE,
        }));
        if let Call::Test(UntilNews(span)) | Call::Iprobe(_, UntilNews(span)) = &mut call {
            *span = self.next_poll(deadline);
        }
        self.call = Some((call, handles, answer));
        call
    }

    /// How long it takes if it finds nothing. A loop that reads the clock may be waiting for any time.
    fn next_poll(&self, deadline: Span) -> Span {
        let (job, has_read_clock) = (&self.caller.job, self.caller.has_read_clock.take());
        let Some((polls, since)) = self.vain else { return Span::ZERO };
        let so_far = job.now.get() - since;
        if has_read_clock || so_far <= deadline {
            return VAIN_POLL.max(so_far / SHARE_OF_LOOP);
        }
        if job.late_polls.replace(job.late_polls.get() + 1) < MOST_LATE_POLLS {
            return VAIN_POLL;
        }
        job.notes.borrow_mut().polling.insert(self.caller.rank, polls);
        Span(u64::MAX)
    }

    pub fn completed(&mut self, index: usize, completion: Completion) {
        let Some((_, handles, answer)) = &self.call else { return };
        answer.index().set(Some(index));
        if let Progress::Active(_) = handles[index].get() {
            let ended = if let Completion::Failed(failure) = completion {
                Err(MpiError::of(failure))
            } else {
                Ok(completion)
            };
            handles[index].set(Progress::Ended(ended));
        }
    }

    /// Gives the error, if that is the answer.
    pub fn answer(&mut self, reply: Reply) -> Option<MpiError> {
        let (call, handles, answer) = self.call.take()?;
        let error = match reply {
            Reply::Failed(failure) => Some(MpiError::of(failure)),
            Reply::Agreed { failed, .. } => failed.map(MpiError::dead),
            _ => None,
        };
        match (handles.first().filter(|handle| matches!(handle.get(), Progress::Starting)), reply) {
            (Some(handle), Reply::Started(id)) => handle.set(Progress::Active(id)),
            (Some(handle), _) => handle.set(Progress::Ended(Err(error.unwrap_or(MpiError::Other)))),
            (None, _) => {}
        }
        self.failures = match (error, call) {
            (Some(_), _) => self.failures + 1,
            // These succeed on a broken communicator too.
            (
                _,
                Call::Revoke(_) | Call::Shrink(_) | Call::Agree(..) | Call::Compute(_) | Call::Allocate(..),
            ) => self.failures,
            _ if matches!(reply, Reply::Started(_)) => self.failures,
            _ => 0,
        };
        let is_vain = matches!((call, reply), (Call::Test(_) | Call::Iprobe(..), Reply::Done))
            && answer.index().get().is_none();
        if !is_vain && self.vain.is_some() {
            self.caller.job.late_polls.set(0);
        }
        self.vain = is_vain
            .then(|| self.vain.map_or((1, self.caller.job.now.get()), |(polls, since)| (polls + 1, since)));
        let mut notes = self.caller.job.notes.borrow_mut();
        notes.has_met_error |= error.is_some();
        notes.polling.remove(&self.caller.rank);
        drop(notes);
        answer.give(error.map_or(Ok(reply), Err));
        error
    }

    /// Runs the user's code until it has asked for something, or has ended.
    pub fn resume(&mut self, alarm: &Arc<Alarm>) {
        let Self { caller, stage: Stage::Running(future), .. } = self else { return };
        let waker = Waker::from(alarm.clone());
        let polled = guarded(|| {
            alarm.0.store(false, Ordering::Relaxed);
            let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
            if polled.is_pending() && caller.is_idle() && !alarm.0.load(Ordering::Relaxed) {
                misuse("awaited something outside the simulation, such as a real timer or a channel".into());
            }
            polled
        });
        let (rank, notes) = (caller.rank, caller.job.notes.clone());
        let last = match polled {
            Ok(Poll::Pending) => return,
            Ok(Poll::Ready(Ok(()))) => Call::Finalize,
            Ok(Poll::Ready(Err(error))) => {
                if matches!(error, MpiError::ProcessFailed(_) | MpiError::Revoked) {
                    notes
                        .borrow_mut()
                        .gave_up
                        .get_or_insert(format!("Rank {rank}'s program gave up, as {error}."));
                }
                Call::Exit(1)
            }
            Err(what) => {
                notes.borrow_mut().panicked.get_or_insert(format!("Rank {rank} {what}"));
                Call::Exit(PANIC_STATUS.into())
            }
        };
        _ = guarded(|| self.stage = Stage::Ending(last));
    }
}
