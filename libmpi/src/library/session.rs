//! When the rank is in the job: from `MPI_Init` or its first session, until neither is left.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::abi::{Constant, Handle, Object, Predefined, class, predefined};
use super::error::{Errhandler, Handled, Owner, Result};
use super::os::last_words;
use super::{Serialized, entry, link};
use crate::protocol::Function;

/// Any thread may ask for these at any time.
pub static IS_INITIALIZED: AtomicBool = AtomicBool::new(false);
pub static IS_FINALIZED: AtomicBool = AtomicBool::new(false);
pub static SESSIONS: Serialized<Cell<u32>> = Serialized(Cell::new(0));

pub struct Instance(pub RefCell<Errhandler>);

pub type Session = Handle<Instance>;

impl Object for Instance {
    const NOUN: &str = "session";
    const CLASS: Constant = class::SESSION;

    fn table() -> &'static [Predefined] {
        predefined::SESSION
    }

    fn on_use(session: &Session) -> Result<()> {
        entry::offer_owner(|| Owner::of(session));
        Ok(())
    }
}

impl Handled for Instance {
    fn handler(&self) -> &RefCell<Errhandler> {
        &self.0
    }
}

unsafe extern "C" {
    safe fn __cxa_atexit(function: extern "C" fn(), argument: usize, object: usize) -> i32;
}

pub fn join_job() {
    /// Another session could have followed the last one, so the rank leaves only now.
    extern "C" fn at_exit() {
        if link::is_open() && IS_INITIALIZED.load(Relaxed) == IS_FINALIZED.load(Relaxed) {
            entry::locked(|| entry::within(Function::named("MPI_Finalize"), leave_job));
        } else {
            last_words::tell_place();
        }
    }
    if link::welcome().is_none() {
        link::open();
        __cxa_atexit(at_exit, 0, 0);
    } else if !link::is_open() {
        entry::unsupported("MPI_Session_init after MPI_Finalize");
    }
}

pub fn leave_job() {
    if SESSIONS.get() == 0 {
        link::close();
    }
}
