//! A ULFM solver with a bug that few real runs would show, the check that finds it, and the fix.
//!
//! Run it with `cargo run --example solver`.

use std::time::Duration;

use rankfall::{Error, MpiError, Rank, Report, Scenario};

const CLUSTER: &str = r#"
cluster.nodes = 4
job = { stack = "reference", errors = "ulfm" }
"#;
const POINTS: usize = 60;
const STEPS: usize = 6;
const RATE: f64 = 0.01;

/// When a rank takes a step as done.
#[derive(Clone, Copy)]
pub enum Commit {
    /// The bug. When a rank dies within an allreduce, the call may succeed at some survivors and fail at others.
    /// They then shrink and go on together, but from different steps.
    OnSuccess,
    /// The fix: all the survivors take the step, or none does.
    OnAgreement,
}

/// Fits the slope of a line by gradient descent. The survivors share out the points of a rank that dies.
async fn solve(rank: Rank, commit: Commit) -> Result<(), MpiError> {
    let (mut world, mut slope, mut step) = (rank.world(), 0.0, 0);
    while step < STEPS {
        rank.compute(Duration::from_millis(5)).await;
        let mine = gradient(slope, (world.rank()..POINTS).step_by(world.size()));
        let sum = world.allreduce_sum(mine).await;
        if sum.is_err() {
            world.revoke();
        }
        let is_done = match commit {
            Commit::OnSuccess => sum.is_ok(),
            Commit::OnAgreement => world.agree(sum.is_ok()).await == Ok(true),
        };
        if is_done {
            (slope, step) = (slope - RATE * sum?, step + 1);
        } else {
            world = world.shrink().await?;
        }
    }
    rank.record(slope);
    Ok(())
}

/// Of the squared error, at these points of the line y = 3x.
fn gradient(slope: f64, points: impl Iterator<Item = usize>) -> f64 {
    points.map(|point| point as f64 / POINTS as f64).map(|x| (slope * x - 3.0 * x) * x).sum()
}

/// Whoever finishes has the slope that one process would have found.
fn is_right(report: &Report) -> Result<(), String> {
    let serial = (0..STEPS).fold(0.0, |slope, _| slope - RATE * gradient(slope, 0..POINTS));
    match report.records::<f64>().into_iter().find(|&(_, slope)| (slope - serial).abs() > 1e-9) {
        Some((rank, slope)) => Err(format!("Rank {rank} found the slope {slope:.4}, not {serial:.4}.")),
        None => Ok(()),
    }
}

pub fn solver(commit: Commit) -> Result<Scenario, Error> {
    Ok(Scenario::parse(CLUSTER)?.program(move |rank| solve(rank, commit)).property("right-answer", is_right))
}

pub fn main() -> Result<(), Error> {
    let buggy = solver(Commit::OnSuccess)?;
    buggy.run(1)?.assert();
    let found = buggy.check().runs(1_000).kinds(["kill"]).run()?;
    println!("With the bug:\n\n{found}");
    assert!(found.findings().iter().any(|finding| finding.property() == "right-answer"));

    let fixed = solver(Commit::OnAgreement)?.check().runs(1_000).run()?;
    println!("With the fix, and faults of every kind:\n\n{fixed}");
    assert!(fixed.passed());
    Ok(())
}
