//! A rank's program as a future. Its calls queue at its [`Desk`], from which the simulator takes one at a time.

mod collective;
mod comm;
mod desk;
mod error;
mod payload;
mod rank;

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use rankfall_models::spec::Spec;
use rankfall_models::{Call, CommId, Communicators, Envelope, Group, Program, Rank as RankId, Reply, Token};
use rankfall_sim::{Dense, Time};

pub use self::comm::{Comm, Message, Request};
use self::desk::{Ask, Desk, Job, Ticket};
pub use self::error::MpiError;
pub use self::rank::Rank;
use super::guard::{guarded, misuse};
use super::{Notebook, PANIC_STATUS};
use crate::text::thousands;

/// A dead rank stays dead and a revoked communicator revoked, so a rank that fails this often in a row never ends.
const MOST_FAILURES: u32 = 10_000;

pub type Main = Arc<dyn Fn(Rank) -> Running + Send + Sync>;
type Running = Pin<Box<dyn Future<Output = Result<(), MpiError>>>>;

/// The programs of all the ranks of one run.
pub struct Driver {
    main: Main,
    job: Rc<Job>,
    tasks: Dense<RankId, Option<Task>>,
    alarm: Arc<Alarm>,
}

struct Task {
    desk: Rc<Desk>,
    stage: Stage,
    /// The call that the library is making.
    in_hand: Option<(Call, Ticket)>,
    failures: u32,
}

enum Stage {
    Running(Running),
    /// This follows the calls that are still queued.
    Ending(Call),
}

/// Tells a future that only yields from one that waits for something outside the simulation.
#[derive(Default)]
struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Driver {
    pub fn new(main: Main, spec: &Spec, seed: u64, notes: Notebook) -> Self {
        let tasks = Dense::from_fn(spec.job.ranks as usize, |_| None);
        Self { main, job: Rc::new(Job::new(spec, seed, notes)), tasks, alarm: Arc::default() }
    }
}

impl Program for Driver {
    fn next(&mut self, rank: RankId, reply: Reply, now: Time, comms: &mut Communicators) -> Call {
        self.job.now.set(now);
        if let Reply::Joined(comm) = reply {
            self.job.learn(comm, comms);
        }
        let task = self.tasks[rank].get_or_insert_with(|| {
            let world = if let Reply::Joined(comm) = reply { comm } else { CommId::WORLD };
            Task::new(self.main.clone(), Rc::new(Desk::new(self.job.clone(), rank)), world)
        });
        if let Some(error) = task.answer(reply, comms).filter(|_| task.failures == MOST_FAILURES) {
            let how = format!(
                "Rank {rank} retries for ever: its last {} calls failed, as {error}.",
                thousands(MOST_FAILURES)
            );
            self.job.notes.borrow_mut().spun.get_or_insert(how);
            return Call::Spin;
        }
        loop {
            match (task.desk.next_ask(), &task.stage) {
                (Some((Ask::Call(call), ticket)), _) => {
                    task.in_hand = Some((call, ticket));
                    return call;
                }
                (Some((Ask::Communicator(members), ticket)), _) => {
                    let comm = comms.create(members);
                    self.job.learn(comm, comms);
                    ticket.answer(Ok(Reply::Joined(comm)));
                }
                (None, &Stage::Ending(call)) => return call,
                (None, Stage::Running(_)) => task.resume(&self.alarm),
            }
        }
    }

    fn received(&mut self, receive: Token, envelope: &Envelope) {
        self.job.mail.borrow_mut().arrive(receive, envelope);
    }
}

impl Drop for Driver {
    /// A killed rank runs no destructor, so what those of its future do or record does not count.
    fn drop(&mut self) {
        let notes = self.job.notes.take();
        self.tasks.iter_mut().for_each(|task| _ = guarded(|| *task = None));
        self.job.notes.replace(notes);
    }
}

impl Task {
    fn new(main: Main, desk: Rc<Desk>, world: CommId) -> Self {
        let rank = Rank::new(Comm::new(desk.clone(), world));
        let stage = Stage::Running(Box::pin(async move { main(rank).await }));
        Self { desk, stage, in_hand: None, failures: 0 }
    }

    /// Gives the error, if that is the answer.
    fn answer(&mut self, reply: Reply, comms: &Communicators) -> Option<MpiError> {
        let (call, ticket) = self.in_hand.take()?;
        let error = match (reply, call) {
            (Reply::Failed(failure), _) => Some(MpiError::of(failure)),
            (Reply::Agreed { whole: false, .. }, Call::Gather(comm, ..)) => {
                comms.first_dead(comm).map(MpiError::dead)
            }
            _ => None,
        };
        self.failures = match (error, call) {
            (Some(_), _) => self.failures + 1,
            // These succeed on a broken communicator too.
            (
                _,
                Call::Send(_, Group::Open) | Call::Recv(_, Group::Open) | Call::Revoke(_) | Call::Gather(..),
            ) => self.failures,
            (_, Call::Compute(_) | Call::Allocate(..)) => self.failures,
            _ => 0,
        };
        self.desk.job.notes.borrow_mut().has_met_error |= error.is_some();
        ticket.answer(error.map_or(Ok(reply), Err));
        error
    }

    /// Runs the user's code until it has asked for something, or has ended.
    fn resume(&mut self, alarm: &Arc<Alarm>) {
        let Self { desk, stage: Stage::Running(future), .. } = self else { return };
        let waker = Waker::from(alarm.clone());
        let polled = guarded(|| {
            alarm.0.store(false, Ordering::Relaxed);
            let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
            if polled.is_pending() && desk.is_idle() && !alarm.0.load(Ordering::Relaxed) {
                misuse("awaited something outside the simulation, such as a real timer or a channel".into());
            }
            polled
        });
        let (rank, notes) = (desk.rank, desk.job.notes.clone());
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
