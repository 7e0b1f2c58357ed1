//! No stack breaks a safety property, so each is shown to fail on observations made up for it.

use rankfall_sim::{Span, Time};

use super::Monitors;
use crate::event::{ContextId, Envelope, Serial};
use crate::spec::Tag;
use crate::{Bytes, Call, Machine, Observation, Outcome, Rank, Resource, Subject, Transition, Verdict};
use Observation::*;

fn message(serial: u32, tag: u32) -> Envelope {
    let (context, payload) = (ContextId::default(), crate::data::PayloadId::NONE);
    Envelope {
        serial: Serial(serial),
        from: Rank(0),
        to: Rank(1),
        context,
        tag: Tag(tag),
        size: Bytes(8),
        payload,
    }
}

fn matched(serial: u32, tag: u32) -> Observation {
    Matched { envelope: message(serial, tag), wanted: Tag(tag) }
}

/// The safety properties that these break.
fn broken(observations: &[Observation]) -> Vec<&'static str> {
    let mut checks = Monitors::sized(2, Span::secs(600));
    observations.iter().for_each(|observation| checks.observe(Time::LAUNCH, observation));
    let verdicts = [
        ("exactly-once", checks.delivery.exactly_once()),
        ("in-order", checks.delivery.in_order()),
        ("intact", checks.intact.verdict()),
        ("legal-transitions", checks.transitions.verdict(crate::Transitions::default())),
        ("no-leaks", checks.leaks.verdict(Outcome::Completed)),
    ];
    verdicts
        .into_iter()
        .filter(|(_, verdict)| matches!(verdict, Verdict::Broken(_)))
        .map(|(name, _)| name)
        .collect()
}

#[test]
fn a_message_matched_twice_invented_or_skipped_breaks_exactly_once() {
    assert_eq!(broken(&[Sent(message(0, 0)), matched(0, 0), matched(0, 0)]), ["exactly-once"]);
    assert_eq!(broken(&[matched(7, 0)]), ["exactly-once"]);
    assert_eq!(broken(&[Sent(message(0, 0)), Sent(message(1, 0)), matched(1, 0)]), ["exactly-once"]);
}

#[test]
fn overtaking_breaks_in_order_only_within_a_tag() {
    assert_eq!(
        broken(&[Sent(message(0, 0)), Sent(message(1, 0)), matched(1, 0), matched(0, 0)]),
        ["in-order"]
    );
    assert!(broken(&[Sent(message(0, 0)), Sent(message(1, 5)), matched(1, 5), matched(0, 0)]).is_empty());
}

#[test]
fn a_short_receive_breaks_intact() {
    assert_eq!(broken(&[Received { envelope: message(0, 0), bytes: Bytes(7) }]), ["intact"]);
}

#[test]
fn a_move_off_the_table_or_a_call_by_the_dead_breaks_legal_transitions() {
    let reborn = Transition { machine: Machine::Process, from: 4, to: 1 };
    assert_eq!(broken(&[Moved(Subject::Rank(Rank(0)), reborn)]), ["legal-transitions"]);
    let call = Called { rank: Rank(0), call: Call::Finalize, at: Time::LAUNCH };
    assert_eq!(broken(&[Died(Rank(0)), call]), ["legal-transitions"]);
}

#[test]
fn a_kept_descriptor_breaks_no_leaks() {
    let (taken, given) =
        (Acquired(Rank(0), Resource::Descriptors, 2), Released(Rank(0), Resource::Descriptors, 1));
    assert_eq!(broken(&[taken, given, Finalized(Rank(0))]), ["no-leaks"]);
    assert!(broken(&[taken, given, given, Finalized(Rank(0))]).is_empty());
}
