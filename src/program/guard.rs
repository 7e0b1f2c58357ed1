//! Catching a panic in the user's code. A search meets the same one hundreds of times, so none is printed.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// What the user's code did that it must not, as the rest of a sentence.
struct Misuse(String);

/// The error is the rest of a sentence: `panicked at src/solver.rs:7:5: ...`.
pub fn guarded<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match IS_GUARDED.get() {
            true => PLACE.set(panic.location().map(|place| format!(" at {place}"))),
            false => usual(panic),
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(code));
    IS_GUARDED.set(was_guarded);
    result.map_err(|payload| {
        let place = PLACE.take().unwrap_or_default();
        if let Some(Misuse(what)) = payload.downcast_ref() {
            return format!("{what}.");
        }
        let literal = payload.downcast_ref::<&str>().copied();
        match literal.or(payload.downcast_ref::<String>().map(String::as_str)) {
            Some(message) => format!("panicked{place}: {}", in_one_line(message)),
            None => format!("panicked{place}."),
        }
    })
}

/// Ends the guarded code as a panic does, but names no line, which would be one of ours.
pub fn misuse(what: String) -> ! {
    panic::resume_unwind(Box::new(Misuse(what)))
}

/// `assert_eq!` gives each side a line.
pub fn in_one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; ")
}
