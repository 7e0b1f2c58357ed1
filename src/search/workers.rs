//! Threads for runs, and the memory that they share.

use std::sync::{Condvar, Mutex, PoisonError};

use rankfall_models::{Budget, Bytes, CutShort, Extras, Inputs};
use rankfall_stacks::{Model, Run};

/// Runs that go on at once stay within one budget's memory together, and each ends as it would alone.
pub(crate) struct Workers {
    threads: rayon::ThreadPool,
    budget: Budget,
    free: Mutex<Bytes>,
    freed: Condvar,
}

impl Workers {
    pub fn new(threads: rayon::ThreadPool, budget: Budget) -> Self {
        Self { threads, budget, free: Mutex::new(budget.memory), freed: Condvar::new() }
    }

    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// Parallel iterators within `work` use these threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.install(work)
    }

    /// One run, of which `keep` takes what is wanted before the memory is given back.
    pub fn run<T: Send>(
        &self,
        model: &Model,
        inputs: Inputs,
        keep: impl Fn(Run) -> T + Sync,
    ) -> Result<T, CutShort> {
        self.within(model, |budget| model.run(inputs, budget, Extras::default()).map(&keep))
    }

    /// `work` starts with a thread's share of the memory. If it outgrows that it starts again with more, so only
    /// the whole budget can fail it. It must not start parallel work.
    pub fn within<T: Send>(
        &self,
        model: &Model,
        mut work: impl FnMut(Budget) -> Result<T, CutShort> + Send,
    ) -> Result<T, CutShort> {
        let share = Bytes(self.budget.memory.0 / self.threads.current_num_threads() as u64);
        let mut wanted = share.max(model.footprint() * 2).max(Bytes::mib(1));
        loop {
            let lease = self.lease(wanted.min(self.budget.memory));
            let mut attempt = || work(Budget { memory: lease.size, ..self.budget });
            match if lease.size > share { on_a_new_thread(attempt) } else { attempt() } {
                Err(CutShort::Memory { needed, .. }) if lease.size < self.budget.memory => {
                    wanted = needed.max(wanted) * 2;
                }
                result => return result,
            }
        }
    }

    fn lease(&self, size: Bytes) -> Lease<'_> {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        let mut free =
            self.freed.wait_while(free, |free| *free < size).unwrap_or_else(PoisonError::into_inner);
        *free = *free - size;
        Lease { workers: self, size }
    }
}

/// glibc keeps much of what a thread frees for that thread, so large runs that took turns on the pool would each
/// leave their memory behind. A thread that ends hands it on to the next.
fn on_a_new_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Lease<'a> {
    workers: &'a Workers,
    size: Bytes,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        *self.workers.free.lock().unwrap_or_else(PoisonError::into_inner) += self.size;
        self.workers.freed.notify_all();
    }
}
