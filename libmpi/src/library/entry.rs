//! The way into the library and out again: one thread at a time, and every error to its handler.

use std::cell::RefCell;
use std::ffi::c_int;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::abi::{Arguments, Binding, store};
use super::error::{Error, Owner, Raised, Result};
use super::os::{self, clock, sites};
use super::{Serialized, audit, link, window};
use crate::protocol::{Called, Function, Order, Site};
use crate::sys::{self, thread};

static LOCK: Mutex<()> = Mutex::new(());
/// The thread that was last inside, or at first the one that loaded the library.
static MPI_THREAD: AtomicUsize = AtomicUsize::new(0);
static FIRST_THREAD: AtomicUsize = AtomicUsize::new(0);
/// The thread that holds the lock, or 0. A callback may call MPI in turn.
static INSIDE: AtomicUsize = AtomicUsize::new(0);
static CALL: Serialized<RefCell<Call>> = Serialized(RefCell::new(Call::NONE));

struct Call {
    function: Option<Function>,
    return_address: usize,
    site: Option<Site>,
    /// Whose error handler applies.
    owner: Option<Owner>,
    /// Whether the simulator has been told of it.
    is_announced: bool,
}

impl Call {
    const NONE: Self =
        Self { function: None, return_address: 0, site: None, owner: None, is_announced: false };
}

pub fn is_mpi_thread() -> bool {
    MPI_THREAD.load(Relaxed) == thread()
}

pub fn note_first_thread() {
    [&FIRST_THREAD, &MPI_THREAD].iter().for_each(|which| which.store(thread(), Relaxed));
}

#[cold]
fn take_over() {
    /// When a thread ends, the first takes its place again.
    struct Tenure;
    impl Drop for Tenure {
        fn drop(&mut self) {
            _ = MPI_THREAD.compare_exchange(thread(), FIRST_THREAD.load(Relaxed), Relaxed, Relaxed);
        }
    }
    thread_local!(static TENURE: Tenure = const { Tenure });

    // Its first use registers the destructor.
    _ = TENURE.try_with(|_| {});
    clock::adopt_own_time();
    MPI_THREAD.store(thread(), Relaxed);
}

fn is_inside() -> bool {
    INSIDE.load(Relaxed) == thread()
}

pub fn locked<T>(work: impl FnOnce() -> T) -> T {
    if is_inside() {
        return work();
    }
    let _guard = LOCK.lock();
    if !is_mpi_thread() {
        take_over();
    }
    INSIDE.store(thread(), Relaxed);
    let result = work();
    INSIDE.store(0, Relaxed);
    result
}

/// For what the C library is asked. It is skipped in other threads, and in callbacks and signal handlers within a call.
pub fn between_calls(work: impl FnOnce()) {
    if is_mpi_thread() && !is_inside() && link::is_open() {
        locked(work);
    }
}

pub type Body = fn(&mut Arguments) -> Result<()>;

/// `words` are the arguments as they were passed. A Fortran call has its strings' `lengths` besides.
pub fn call(
    (function, return_address): (u16, usize),
    binding: Binding,
    body: Body,
    words: &[usize],
    lengths: &[usize],
) -> c_int {
    let outcome = locked(|| {
        let outer = CALL.replace(Call { function: Some(Function(function)), return_address, ..Call::NONE });
        link::reach(Function(function));
        let result = body(&mut Arguments::new(binding, words, lengths));
        // The tool interface has no error handlers.
        let raise = |error: Error| match function_name().starts_with("MPI_T_") {
            true => Raised::returned(error.code),
            false => owner().raise(error),
        };
        let outcome = result.map_err(raise);
        window::renew_watches();
        audit::tell();
        CALL.replace(Call { is_announced: false, ..outer });
        outcome
    });
    // A handler may jump out of the call, so it runs with no lock held and nothing left to drop.
    outcome.map_or_else(|raised| raised.deliver(), |()| 0)
}

/// For what the library does in a function's stead.
pub fn within(function: Option<Function>, work: fn()) {
    let outer = CALL.replace(Call { function, ..Call::NONE });
    work();
    CALL.replace(outer);
}

pub fn call_from_fortran(
    function: (u16, usize),
    body: Body,
    words: &[usize],
    code: usize,
    lengths: &[usize],
) {
    let result = call(function, Binding::Fortran, body, words, lengths);
    if code != 0 {
        store(code, 4, result.into());
    }
}

pub fn function_name() -> &'static str {
    CALL.borrow().function.and_then(Function::name).unwrap_or("MPI")
}

/// The present call.
pub fn called() -> Called {
    let mut call = CALL.borrow_mut();
    let (function, address) = (call.function.unwrap_or_default(), call.return_address);
    let site =
        *call.site.get_or_insert_with(|| if address == 0 { Site::UNKNOWN } else { sites::of(address) });
    Called { rank: os::identity().map_or(0, |identity| identity.rank), function, site }
}

pub fn owner() -> Owner {
    let named = CALL.borrow().owner.clone();
    named.unwrap_or_else(|| Owner::by_default(function_name()))
}

/// The first object that a call names has its errors.
pub fn offer_owner(owner: impl FnOnce() -> Owner) {
    CALL.borrow_mut().owner.get_or_insert_with(owner);
}

pub fn set_owner(owner: Owner) {
    let mut call = CALL.borrow_mut();
    (call.owner, call.is_announced) = (Some(owner), false);
}

/// What has to precede the call's first order.
pub fn announcement() -> Option<Order> {
    let function = {
        let mut call = CALL.borrow_mut();
        call.function.filter(|_| !std::mem::replace(&mut call.is_announced, true))?
    };
    Some(Order::Enter { function, site: called().site, returns_errors: !owner().is_fatal() })
}

/// Enters and leaves a function that has no body here, for a fault that waits for it.
pub fn pass(Function(function): Function) {
    call((function, 0), Binding::C, |_| Ok(()), &[], &[]);
}

/// `MPI_Wtime`, which is the first of the functions.
pub fn seconds() -> f64 {
    if link::has_watches() {
        pass(Function(0));
    }
    clock::read_from_init() as f64 / 1e9
}

pub fn unsupported(name: &str) -> ! {
    locked(|| link::stop(format!("called {name}, which rankfall does not support")))
}

/// For what goes wrong where there is no simulator to tell.
pub fn die(error: &Error) -> ! {
    _ = writeln!(std::io::stderr(), "{}: {}", function_name(), error.detail);
    link::flush_output();
    sys::_exit(1)
}
