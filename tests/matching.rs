//! MPI's matching rules, against a model that keeps two plain lists.

use proptest::collection::vec;
use proptest::prelude::*;
use rankfall::{Outcome, Scenario};

use crate::random::for_all;

/// Rank 0 receives, and ranks 1 to 3 send. `None` is a wildcard.
#[derive(Clone, Copy, Debug)]
enum Call {
    Send { from: u32, tag: u32 },
    Receive { from: Option<u32>, tag: Option<u32> },
}

fn call() -> impl Strategy<Value = Call> {
    prop_oneof![
        (1..4u32, 0..3u32).prop_map(|(from, tag)| Call::Send { from, tag }),
        (prop::option::of(1..4u32), prop::option::of(0..3u32))
            .prop_map(|(from, tag)| Call::Receive { from, tag }),
    ]
}

/// For each call, the place of the call that it pairs with: the oldest one that fits and is free.
fn partners(calls: &[Call]) -> Vec<Option<usize>> {
    let fits = |send, receive| match (send, receive) {
        (Call::Send { from, tag }, Call::Receive { from: source, tag: wanted }) => {
            source.is_none_or(|source| source == from) && wanted.is_none_or(|wanted| wanted == tag)
        }
        _ => false,
    };
    let mut partners = vec![None; calls.len()];
    for (place, &call) in calls.iter().enumerate() {
        let is_free =
            |&old: &usize| partners[old].is_none() && (fits(calls[old], call) || fits(call, calls[old]));
        if let Some(old) = (0..place).find(is_free) {
            (partners[old], partners[place]) = (Some(place), Some(old));
        }
    }
    partners
}

/// Each message has a size of its own, and each receive has room for just the one that the model gives it.
/// So any other pairing truncates a message or leaves a receive waiting.
fn scenario(calls: &[Call], size_of: impl Fn(usize) -> Option<usize>) -> Scenario {
    let or_any = |value: Option<u32>| value.map_or("'any'".into(), |value| value.to_string());
    let step = |(place, call): (usize, &Call)| {
        let keys = match *call {
            Call::Send { from, tag } => {
                format!("op = 'isend', ranks = {from}, peer = 0, tag = {tag}, size = {place}")
            }
            Call::Receive { from, tag } => {
                let (peer, tag, size) = (or_any(from), or_any(tag), size_of(place)?);
                format!("op = 'irecv', ranks = 0, peer = {peer}, tag = {tag}, size = {size}")
            }
        };
        Some(format!("{{ {keys} }}, {{ op = 'compute', time = '1ms' }},\n"))
    };
    let steps: String = calls.iter().enumerate().filter_map(step).collect();
    Scenario::parse(&format!(
        "job = {{ stack = 'intel-2021.11', ranks = 4 }}\nstep = [{steps} {{ op = 'waitall' }}]"
    ))
    .unwrap()
}

#[test]
fn each_receive_takes_the_message_that_the_model_gives_it() {
    for_all(200, vec(call(), 0..200), |calls| {
        let partners = partners(&calls);
        let report = scenario(&calls, |place| partners[place]).run(1).unwrap();
        prop_assert_eq!(report.outcome(), Outcome::Completed, "{}", report);
        let result: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
        prop_assert_eq!(&result["stats"]["messages"], partners.iter().flatten().count() / 2);
        Ok(())
    });
}

#[test]
fn a_receive_that_the_model_leaves_alone_waits_for_ever() {
    for_all(100, vec(call(), 0..30), |calls| {
        let partners = partners(&calls);
        let starves =
            |place: usize| matches!(calls[place], Call::Receive { .. }) && partners[place].is_none();
        let report = scenario(&calls, |place| partners[place].or(Some(0))).run(1).unwrap();
        prop_assert_eq!(report.outcome() == Outcome::Hung, (0..calls.len()).any(starves), "{}", report);
        Ok(())
    });
}
