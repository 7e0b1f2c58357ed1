//! When a rank last heard from another, and whether it has spoken since some moment.
//!
//! One thing can be ordered before another, on another rank, only if the first rank speaks and the second then hears.
//! Where either has not, the two race, whatever their times. Everything counts but a window's own traffic.

use std::cell::Cell;

use crate::library::Serialized;

const JUST_NOW: u64 = u64::MAX;

struct State {
    heard: Cell<u64>,
    now: Cell<u64>,
    spoken: Cell<u64>,
    is_quiet: Cell<bool>,
}

static STATE: Serialized<State> = Serialized(State {
    heard: Cell::new(0),
    now: Cell::new(0),
    spoken: Cell::new(0),
    is_quiet: Cell::new(false),
});

/// The simulator's time.
pub fn last_heard() -> u64 {
    STATE.heard.get()
}

pub fn now() -> u64 {
    STATE.now.get()
}

/// It rises whenever the rank may have told another something, or been told.
pub fn times_spoken() -> u64 {
    STATE.spoken.get()
}

pub fn hear() {
    STATE.heard.set(JUST_NOW);
}

pub fn speak() {
    STATE.spoken.set(STATE.spoken.get() + 1);
}

/// The rank may have both told another something and learnt something.
pub fn exchange() {
    speak();
    hear();
}

/// An operation starts or ends, or a poll is made.
pub fn note_traffic() {
    if !STATE.is_quiet.get() {
        exchange();
    }
}

pub fn note_time(now: u64) {
    STATE.now.set(now);
    STATE.heard.set(STATE.heard.get().min(now));
}

/// For work whose operations order nothing.
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    let was_quiet = STATE.is_quiet.replace(true);
    let result = work();
    STATE.is_quiet.set(was_quiet);
    result
}
