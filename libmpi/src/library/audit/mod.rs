//! Misuses of MPI that a real library would let pass. Each is told to the simulator, and the call goes on.

pub mod buffers;
mod fingerprint;
pub mod footprint;
pub mod signals;

use std::cell::{Cell, RefCell};

use super::abi::{Held, held};
use super::datatype::Region;
use super::os::{frames, last_words, sites};
use super::request::Request;
use super::window::Win;
use super::{Serialized, entry, link};
use crate::protocol::{Called, Envelope, Frame, Label, Misuse, Order, Rule, Site};

/// In a larger job, only small buffers are watched for changes, and no window is.
const MOST_RANKS_IN_FULL: u32 = 64;

struct State {
    /// A bit for each rule that has been broken.
    broken: Cell<u8>,
    /// The link may be in use when one is found.
    untold: RefCell<Vec<Misuse>>,
}

static STATE: Serialized<State> =
    Serialized(State { broken: Cell::new(0), untold: RefCell::new(Vec::new()) });

pub fn is_thorough() -> bool {
    link::welcome().is_some_and(|job| job.size <= MOST_RANKS_IN_FULL)
}

/// Only a rank's first breach of each rule is told. In the text, `{0}` stands for the first call, and so on.
#[cold]
pub fn report(rule: Rule, text: impl Into<String>, calls: &[Called]) {
    let bit = 1 << rule as u8;
    if STATE.broken.replace(STATE.broken.get() | bit) & bit != 0 {
        return;
    }
    let (mut misuse, own) = (Misuse::new(rule, text, calls), entry::called().rank);
    for mention in misuse.calls.iter_mut().filter(|mention| mention.called.rank == own) {
        mention.frames = locate(mention.called.site);
    }
    STATE.untold.borrow_mut().push(misuse);
    (rule != Rule::FreesHandles).then(last_words::trap);
}

/// Of the present call.
pub fn reject(text: &str) {
    report(Rule::ValidCalls, text, &[entry::called()]);
}

/// A call that is still under way has its callers too, in case its own code has no lines.
pub fn locate(site: Site) -> Vec<Frame> {
    let callers = (site == entry::called().site).then(frames::callers);
    sites::frame(site).into_iter().chain(callers.into_iter().flatten()).collect()
}

pub fn tell() {
    if STATE.broken.get() != 0 {
        for misuse in STATE.untold.take() {
            link::write(&Order::Misused { misuse }, |_| Ok(()));
        }
    }
}

/// A receive has ended. One that is truncated has its error instead.
pub fn compare_types(envelope: Envelope, into: &Region, receive: Called) {
    let Some(Label { called, signature: sent }) = envelope.label else { return };
    if sent.size <= into.size() as u64 && !sent.agrees_with(into.signature_of(sent.size as usize)) {
        let wanted = into.signature().type_name();
        let how = if wanted == sent.type_name() { "in another order".into() } else { format!("as {wanted}") };
        report(
            Rule::CallsAgree,
            format!("{{1}} sends {sent}, and {{0}} takes them {how}."),
            &[receive, called],
        );
    }
}

/// The rank leaves the job. After a fault, a program may have had to drop what it was doing.
pub fn conclude() {
    if link::welcome().is_some_and(|job| job.is_in_step) {
        return;
    }
    let (all, now) = (held(), entry::called());
    for Held { made, object, noun } in &all {
        if *noun == "message" {
            report(Rule::CallsAgree, "The message that {0} takes is never received.", &[*made]);
        }
        if let Some(started) = Request::of_entry(object).and_then(|request| request.started()) {
            report(
                Rule::ValidCalls,
                "{0} is never completed by a wait or a test before {1}.",
                &[started, now],
            );
        }
        if Win::of_entry(object).is_some_and(|window| window.epochs.borrow().is_unfinished()) {
            report(Rule::ValidCalls, "The window from {1} still has an open epoch at {0}.", &[now, *made]);
        }
    }
    // Fortran's parameterised types cannot be freed.
    let is_predefined = |held: &Held| held.made.function.name().is_some_and(|name| name.contains("_f90_"));
    let kinds = ["communicator", "group", "datatype", "operator", "window", "request"];
    let mut left = all.iter().filter(|held| kinds.contains(&held.noun) && !is_predefined(held));
    if let Some(Held { noun, made, .. }) = left.next() {
        let others = match left.count() {
            0 => String::new(),
            1 => ", nor is one other handle".into(),
            more => format!(", nor are {more} other handles"),
        };
        report(Rule::FreesHandles, format!("The {noun} from {{0}} is never freed{others}."), &[*made]);
    }
}
