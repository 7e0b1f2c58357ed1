//! What is asked of one run, and what it leaves.

use std::collections::BTreeMap;

use rankfall_models::Rank;
use rankfall_stacks::CallSite;
use regex_lite::Regex;

use super::audit::Audit;
use super::hosts::Lease;
use super::listener::Printed;
use super::trace::Trace;

/// What is asked of a run besides making it.
#[derive(Default)]
pub struct Wishes {
    /// Whether each rank's output is kept, and the pattern of its results.
    pub listens: bool,
    pub result: Option<Regex>,
    pub follows_files: bool,
    /// Whether another run is to follow in the same folder.
    pub keeps_folder: bool,
    /// Seconds that are added to the date.
    pub later: u64,
    pub trace: Option<Trace>,
    pub debugged: Option<Rank>,
}

/// What a driver leaves when its run is over.
#[derive(Default)]
pub struct Remains {
    pub audit: Audit,
    pub printed: BTreeMap<Rank, Printed>,
    pub lease: Option<Lease>,
    pub trace: Option<Trace>,
    pub difference: Option<String>,
    /// The last call at which a fault waited.
    pub reached: Option<CallSite>,
}
