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
    counts.extend(routes()?);
    counts.push(variants()?);
    Ok(counts)
}

/// Eight times the switches may cost no more for each message, with a part of the fabric down or not. Only a
/// torus has longer routes then, and so longer detours.
fn routes() -> Result<Vec<Count>, Error> {
    let mut counts = Vec::new();
    for (topology, part, bound) in [
        ("fat-tree", "switch = 'spine1'", 1.1),
        ("dragonfly", "link = 'leaf1-leaf2'", 1.1),
        ("torus", "link = 'leaf1-leaf2'", 1.5),
    ] {
        let whole = Scenario::parse(&format!(
            "cluster = {{ nodes = 512, network = [{{ topology = '{topology}', nodes_per_leaf = 2 }}] }}
             job.stack = 'openmpi-4.1'
             step = [{{ op = 'allreduce', size = 8 }}]"
        ))?;
        let broken = whole.clone().set("fault", format!("[{{ kind = 'switch-down', {part} }}]"));
        for (state, scenario) in [("whole", whole), ("broken", broken)] {
            let (small, large) = (cost(&scenario)?, cost(&scenario.set("cluster.nodes", 4096))?);
            let more_messages = large.messages / small.messages;
            for (what, growth) in [
                ("allocations", large.allocations / small.allocations),
                ("bytes", large.peak_bytes / small.peak_bytes),
            ] {
                let name = format!("{state} {topology}: growth of {what} per message");
                counts.push(Count { name, value: growth / more_messages, bound });
            }
        }
    }
    Ok(counts)
}

/// As `rankfall test` runs them.
fn variants() -> Result<Count, Error> {
    let allocations = |count: u32| {
        let variant = |n| format!("[[variant]]\nname = 'v{n}'\nset.seed = {n}\nexpect = [{{ exit = 0 }}]\n");
        let text = format!("job.stack = 'mpich-4.0'\n{}", (0..count).map(variant).collect::<String>());
        let scenario = Scenario::parse(&text)?;
        let mut ran = Ok(());
        let heap = allocation_counter::measure(|| {
            ran = (0..count).try_for_each(|n| scenario.clone().variant(&format!("v{n}")).replay().map(drop));
        });
        ran.map(|()| heap.count_total as f64)
    };
    let value = allocations(800)? / allocations(200)?;
    Ok(Count { name: "800 variants against 200: allocations".into(), value, bound: 4.05 })
}

fn main() -> Result<ExitCode, Error> {
    let counts = counts()?;
    for Count { name, value, bound } in &counts {
        println!("{:4}  {name:52} {value:9.3} (at most {bound})", if value <= bound { "ok" } else { "OVER" });
    }
    Ok(if counts.iter().all(|count| count.value <= count.bound) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
