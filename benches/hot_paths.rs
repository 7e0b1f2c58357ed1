//! The event queue alone, and jobs whose time goes into matching and into routing.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rankfall::{Outcome, Scenario};
use rankfall_sim::{Queue, Span, Stream};

/// Each event that is popped schedules another, so the queue keeps its length.
fn queue(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("queue");
    for length in [16, 1 << 10, 1 << 20] {
        let mut draws = Stream::new(1, 0);
        let delays: Vec<Span> = (0..4096).map(|_| Span::nanos(draws.below(20_000))).collect();
        let mut delays = delays.into_iter().cycle();
        let mut queue = Queue::default();
        let mut schedule = |queue: &mut Queue<[u64; 4]>| {
            queue.push(queue.now() + delays.next().unwrap_or_default(), [0; 4]);
        };
        (0..length).for_each(|_| schedule(&mut queue));
        group.bench_function(BenchmarkId::from_parameter(length), |bencher| {
            bencher.iter(|| {
                black_box(queue.pop());
                schedule(&mut queue);
            });
        });
    }
}

/// Every rank sends to rank 0, which receives only when all the messages are waiting.
fn matching(criterion: &mut Criterion) {
    const SENDERS: u64 = 256;
    const REPEAT: u64 = 64;
    let mut group = criterion.benchmark_group("matching");
    group.throughput(Throughput::Elements(SENDERS * REPEAT));
    for (peer, repeat) in [("others", REPEAT), ("any", SENDERS * REPEAT)] {
        let scenario = completing(&format!(
            "job = {{ stack = 'intel-2021.11', ranks = {} }}
             step = [
                 {{ op = 'isend', ranks = '1-', peer = 0, repeat = {REPEAT} }},
                 {{ op = 'compute', ranks = 0, time = '1s' }},
                 {{ op = 'recv', ranks = 0, peer = '{peer}', repeat = {repeat} }},
                 {{ op = 'waitall' }},
             ]",
            SENDERS + 1
        ));
        group.bench_function(peer, |bencher| bencher.iter(|| scenario.run(1)));
    }
}

/// Every pair of nodes exchanges a message, so every pair of leaf switches needs a route.
fn routing(criterion: &mut Criterion) {
    const NODES: u64 = 256;
    let mut group = criterion.benchmark_group("routing");
    group.throughput(Throughput::Elements(NODES * (NODES - 1)));
    for topology in ["fat-tree", "dragonfly", "torus"] {
        let scenario = completing(&format!(
            "cluster.nodes = {NODES}
             cluster.network = [{{ kind = 'infiniband', topology = '{topology}', nodes_per_leaf = 4 }}]
             job.stack = 'intel-2021.11'
             step = [{{ op = 'alltoall', algorithm = 'pairwise' }}]"
        ));
        group.bench_function(topology, |bencher| bencher.iter(|| scenario.run(1)));
    }
}

fn completing(text: &str) -> Scenario {
    let scenario = Scenario::parse(text).expect("the scenario is valid");
    assert_eq!(scenario.run(1).map(|report| report.outcome()).ok(), Some(Outcome::Completed));
    scenario
}

criterion_group!(benches, queue, matching, routing);
criterion_main!(benches);
