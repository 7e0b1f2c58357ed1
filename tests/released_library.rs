//! A release's tests of the library, and through them its examples, unchanged. `.ci/checks/released` runs them.

#[macro_use]
mod snapshot;

#[allow(dead_code, reason = "they use only a part of it")]
mod sandbox;

#[path = "data/released/4c44b4d/tests"]
mod released {
    mod library;
}
