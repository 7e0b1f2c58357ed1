use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankfall_sim::{Queue, Span};

/// A push some way ahead, on any scale, or a pop.
fn operation() -> impl Strategy<Value = Option<Span>> {
    let ahead =
        prop_oneof![0..3u64, 0..10_000u64, (any::<u64>(), 0..64u32).prop_map(|(word, shift)| word >> shift)];
    proptest::option::weighted(0.6, ahead.prop_map(Span))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn events_leave_by_time_and_then_by_insertion(operations in prop::collection::vec(operation(), 0..400)) {
        let mut queue = Queue::default();
        let mut sorted = BTreeSet::new();
        for (number, operation) in operations.into_iter().chain([None; 400]).enumerate() {
            match operation {
                Some(ahead) => {
                    sorted.insert((queue.now() + ahead, number));
                    queue.push(queue.now() + ahead, number);
                }
                None => prop_assert_eq!(queue.pop().copied().map(|number| (queue.now(), number)), sorted.pop_first()),
            }
        }
        prop_assert!(queue.is_empty());
    }
}
