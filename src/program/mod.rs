//! Programs that users bring, as sources of calls for the simulator.

pub mod guard;
pub mod rust;

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rankfall_sim::Span;

/// What Rust gives a process that panics.
pub const PANIC_STATUS: u8 = 101;

/// What the user's code did in one run.
#[derive(Default)]
pub(crate) struct Notes {
    pub records: Vec<Record>,
    /// Whether their transport was given anything to send.
    pub has_carried: bool,
    /// Whether a call of their program gave an error.
    pub has_met_error: bool,
    /// Each is a sentence on the first rank that did so.
    pub panicked: Option<String>,
    pub spun: Option<String>,
    pub gave_up: Option<String>,
    /// The ranks that are taken to poll for ever, with how often each has.
    pub polling: BTreeMap<rankfall_models::Rank, u64>,
}

pub(crate) struct Record {
    pub rank: usize,
    pub value: Box<dyn Any + Send + Sync>,
    pub type_name: &'static str,
}

pub type Notebook = Rc<RefCell<Notes>>;

pub fn span(duration: Duration) -> Span {
    Span(duration.as_nanos().try_into().unwrap_or(u64::MAX))
}
