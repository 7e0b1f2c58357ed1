//! A rank's program as a future. Its calls queue at its [`Caller`], from which the simulator takes one at a time.

mod buffers;
mod caller;
mod collective;
mod comm;
mod error;
mod group;
mod point_to_point;
mod rank;
mod request;
mod rope;
mod task;

use std::rc::Rc;
use std::sync::Arc;

use rankfall_models::data::{BuffersId, Memory, PayloadId, Range, Side};
use rankfall_models::{Call, CommId, Communicators, Completion, Program, Rank as RankId, Reply, RequestId};
use rankfall_sim::{Dense, Span, Time};
use rankfall_stacks::Model;

use self::caller::{Caller, Job, Queued, Work};
pub use self::comm::Comm;
pub use self::error::MpiError;
pub use self::point_to_point::{Message, Status};
pub use self::rank::Rank;
pub use self::request::Request;
pub use self::task::MOST_LATE_POLLS;
use self::task::{Alarm, Running, Task};
use super::Notebook;
use super::guard::guarded;
use crate::text::thousands;

/// A dead rank stays dead and a revoked communicator revoked, so a rank that fails this often in a row never ends.
const MOST_FAILURES: u32 = 10_000;

pub type Main = Arc<dyn Fn(Rank) -> Running + Send + Sync>;

/// The programs of all the ranks of one run.
pub struct Driver {
    main: Main,
    job: Rc<Job>,
    tasks: Dense<RankId, Option<Task>>,
    alarm: Arc<Alarm>,
    deadline: Span,
    calls: u64,
}

impl Driver {
    pub fn new(main: Main, model: &Model, seed: u64, notes: Notebook) -> Self {
        let spec = model.spec();
        let tasks = Dense::from_fn(spec.job.ranks as usize, |_| None);
        Self {
            main,
            job: Rc::new(Job::new(spec, &model.profile().library, seed, notes)),
            tasks,
            alarm: Arc::default(),
            deadline: spec.deadline,
            calls: 0,
        }
    }
}

impl Program for Driver {
    fn next(&mut self, rank: RankId, &reply: &Reply, now: Time, comms: &mut Communicators) -> Call {
        self.job.now.set(now);
        self.calls += 1;
        if let Reply::Joined(comm) = reply {
            self.job.registry.borrow_mut().learn(comm, comms);
        }
        let task = self.tasks[rank].get_or_insert_with(|| {
            let world = if let Reply::Joined(comm) = reply { comm } else { CommId::WORLD };
            Task::new(self.main.clone(), Rc::new(Caller::new(self.job.clone(), rank)), world)
        });
        if let Some(error) = task.answer(reply).filter(|_| task.failures == MOST_FAILURES) {
            let how = format!(
                "Rank {rank} retries for ever: its last {} calls failed, as {error}.",
                thousands(MOST_FAILURES)
            );
            self.job.notes.borrow_mut().spun.get_or_insert(how);
            return Call::Spin;
        }
        loop {
            match task.caller.dequeue() {
                Some(Queued { work: Work::Call(call, handles), answer }) => {
                    return task.make(call, handles, answer, self.deadline);
                }
                Some(Queued { work: Work::Create(first, second), answer }) => {
                    let comm = match second {
                        Some(second) => comms.create_inter(&first, &second),
                        None => comms.create(first),
                    };
                    self.job.registry.borrow_mut().learn(comm, comms);
                    answer.give(Ok(Reply::Joined(comm)));
                }
                None => match task.last_call() {
                    Some(call) => return call,
                    None => task.resume(&self.alarm),
                },
            }
        }
    }

    fn requests(&self, rank: RankId) -> &[RequestId] {
        self.tasks[rank].as_ref().map_or(&[], |task| &task.named)
    }

    fn completed(&mut self, rank: RankId, index: usize, completion: Completion) {
        self.tasks[rank].iter_mut().for_each(|task| task.completed(index, completion));
    }

    fn caller(&mut self, _: RankId, call: Call) -> Option<rankfall_models::Caller> {
        let Call::Reject(_) = call else { return None };
        let all = u64::from(self.job.most_communicators) + 2;
        let complaint = Some(format!("Too many communicators (0/{all} free on this process; ignore_id=0)"));
        Some(rankfall_models::Caller { function: "MPI_Comm_dup", call, place: None, complaint })
    }

    fn unbounded_calls(&self) -> u64 {
        self.calls
    }
}

impl Memory for Driver {
    fn pack(&mut self, buffers: BuffersId, from: Range) -> PayloadId {
        self.job.store.borrow_mut().pack(buffers, from)
    }

    fn unpack(&mut self, payload: PayloadId, buffers: BuffersId, into: Range) {
        self.job.store.borrow_mut().unpack(payload, buffers, into.buffer, into.start);
    }

    fn copy(&mut self, buffers: BuffersId, from: Range, into: Range) {
        self.job.store.borrow_mut().copy(buffers, from, into);
    }

    fn reduce(&mut self, buffers: BuffersId, from: Range, into: Range, side: Side) {
        self.job.store.borrow_mut().reduce(buffers, from, into, side);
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
