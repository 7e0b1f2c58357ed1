//! No stack breaks a safety property, so each is shown to fail on observations made up for it.

use rankfall_sim::{Span, Time};

use super::Monitors;
use crate::event::{ContextId, Envelope, MessageId, Piece, Serial};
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

/// A receive of message 1, whose 8 bytes came as these pieces: of which message, from where, how long, and to where.
fn received(pieces: &[(u32, u64, u64, u64)]) -> Vec<&'static str> {
    let slot = MessageId(3);
    let placed = pieces.iter().map(|&(serial, offset, length, at)| {
        let piece = Piece { offset: Bytes(offset), length: Bytes(length) };
        Placed { slot, serial: Serial(serial), piece, at: Bytes(at) }
    });
    broken(&placed.chain([Received { envelope: message(1, 0), slot }]).collect::<Vec<_>>())
}

#[test]
fn pieces_in_their_places_keep_intact_in_any_order() {
    assert!(received(&[(1, 0, 8, 0)]).is_empty());
    assert!(received(&[(1, 6, 2, 6), (1, 2, 4, 2), (1, 0, 2, 0)]).is_empty());
}

#[test]
fn a_piece_that_is_missing_misplaced_doubled_or_of_another_message_breaks_intact() {
    for pieces in [
        &[(1, 0, 7, 0)][..],
        &[(1, 0, 2, 0), (1, 4, 4, 4)],
        &[(1, 4, 4, 0), (1, 0, 4, 4)],
        &[(1, 0, 4, 0), (1, 0, 4, 0)],
        &[(1, 0, 4, 0), (1, 4, 4, 4), (1, 4, 4, 4)],
        &[(1, 2, 6, 2), (1, 0, 8, 0)],
        &[(2, 0, 8, 0)],
        &[(1, 0, 4, 0), (2, 4, 4, 4)],
    ] {
        assert_eq!(received(pieces), ["intact"], "{pieces:?}");
    }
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

#[test]
fn a_match_with_another_tag_than_was_sent_or_wanted_is_a_breach() {
    assert_eq!(broken(&[Sent(message(0, 0)), matched(0, 1)]), ["exactly-once"]);
    let crossed = |serial, wanted| Matched { envelope: message(serial, serial), wanted: Tag(wanted) };
    assert_eq!(
        broken(&[Sent(message(0, 0)), Sent(message(1, 1)), crossed(0, 1), crossed(1, 0)]),
        ["in-order"]
    );
}

#[test]
fn order_is_judged_alike_however_many_messages_wait() {
    for (count, first) in (2..12).flat_map(|count| [(count, 0), (count, u32::MAX - 2)]) {
        let serials: Vec<_> = (0..count).map(|number| first.wrapping_add(number)).collect();
        let judge = |order: &[u32]| {
            let sends = serials.iter().map(|&serial| Sent(message(serial, 0)));
            broken(&sends.chain(order.iter().map(|&serial| matched(serial, 0))).collect::<Vec<_>>())
        };
        assert!(judge(&serials).is_empty());
        for place in 0..serials.len() - 1 {
            let (mut swapped, mut skipped, mut doubled) = (serials.clone(), serials.clone(), serials.clone());
            swapped.swap(place, place + 1);
            skipped.remove(place);
            doubled.insert(place, serials[place]);
            assert_eq!(judge(&swapped), ["in-order"]);
            assert_eq!(judge(&skipped), ["exactly-once"]);
            assert_eq!(judge(&doubled), ["exactly-once"]);
        }
    }
}

#[test]
fn a_message_sent_after_a_match_stays_behind_those_that_still_wait() {
    for count in 2..12 {
        let mut start: Vec<_> = (0..count).map(|serial| Sent(message(serial, 0))).collect();
        start.extend([matched(0, 0), Sent(message(count, 0))]);
        let judge = |order: Vec<u32>| {
            broken(
                &start
                    .iter()
                    .copied()
                    .chain(order.into_iter().map(|serial| matched(serial, 0)))
                    .collect::<Vec<_>>(),
            )
        };
        assert!(judge((1..=count).collect()).is_empty());
        assert_eq!(judge([count].into_iter().chain(1..count).collect()), ["in-order"]);
    }
}
