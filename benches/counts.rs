//! Guards speed and memory by counts that are the same on every machine. It fails if one is past its bound.

use std::process::ExitCode;

use rankfall::{Error, Outcome, Scenario};
use serde_json::Value;

/// What one run took.
struct Cost {
    messages: f64,
    events: f64,
    allocations: f64,
    peak_bytes: f64,
}

struct Count {
    name: String,
    value: f64,
    bound: f64,
}

fn cost(scenario: &Scenario) -> Result<Cost, Error> {
    // The first run also compiles the scenario.
    let report = scenario.run(1)?;
    assert_eq!(report.outcome(), Outcome::Completed);
    let heap = allocation_counter::measure(|| drop(scenario.run(1)));
    let result: Value = serde_json::from_str(&report.to_json()).expect("a report is JSON");
    let stat = |name: &str| result["stats"][name].as_f64().expect("a report has its stats");
    Ok(Cost {
        messages: stat("messages"),
        events: stat("events"),
        allocations: heap.count_total as f64,
        peak_bytes: heap.bytes_max as f64,
    })
}

fn counts() -> Result<Vec<Count>, Error> {
    let mut counts = Vec::new();
    let mut count = |name: String, value, bound| counts.push(Count { name, value, bound });
    for (name, repeat, most_events) in
        [("ring", 200, 1.05), ("allreduce", 25, 1.05), ("alltoall", 4, 1.05), ("halo", 50, 3.2)]
    {
        let scenario = Scenario::built_in(name)?.set("cluster.nodes", 16);
        let short = cost(&scenario.clone().set("step.1.repeat", repeat))?;
        let long = cost(&scenario.set("step.1.repeat", repeat * 10))?;
        let added = long.messages - short.messages;
        count(format!("{name}: events per message"), (long.events - short.events) / added, most_events);
        count(
            format!("{name}: allocations per message"),
            (long.allocations - short.allocations) / added,
            0.01,
        );
        // Buffers creep up to their busiest moment, but nothing may be kept for each message.
        count(format!("{name}: bytes kept per message"), (long.peak_bytes - short.peak_bytes) / added, 0.5);
    }
    count("tiny: allocations per run".into(), cost(&Scenario::built_in("tiny")?)?.allocations, 120.0);
    let large = Scenario::built_in("ring")?
        .set("cluster.nodes", 4096)
        .set("cluster.network.mlx5_0.nodes_per_leaf", 64);
    let per_rank = |scenario| cost(&scenario).map(|cost| cost.peak_bytes / 65_536.0);
    count("65,536 idle ranks: bytes per rank".into(), per_rank(large.clone().unset("step"))?, 860.0);
    count("65,536 ranks in a ring: bytes per rank".into(), per_rank(large.set("step.1.repeat", 10))?, 1100.0);
    Ok(counts)
}

fn main() -> Result<ExitCode, Error> {
    let counts = counts()?;
    for Count { name, value, bound } in &counts {
        println!("{:4}  {name:45} {value:9.3} (at most {bound})", if value <= bound { "ok" } else { "OVER" });
    }
    Ok(if counts.iter().all(|count| count.value <= count.bound) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
