//! Causes, tested by removal: random jobs, sound or flawed, under guilty and harmless faults together.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestCaseResult;
use serde_json::{Value, json};

use crate::any_job::run;
use crate::random::{fault, for_all, job};

/// Steps that deadlock on every stack.
const DEADLOCKS: &[&str] = &[
    "{ op = 'recv', peer = 'next', tag = 7 }",
    "{ op = 'ssend', peer = 'prev', tag = 7 }",
    "{ op = 'recv', peer = 'any', tag = 7 }",
    "{ op = 'recv', ranks = 2, peer = 'any', tag = 7 }",
    "{ op = 'recv', ranks = 0, peer = 2, tag = 7 }, { op = 'barrier' }",
    "{ op = 'send', ranks = 2, peer = 0, tag = 9 }, { op = 'recv', ranks = 0, peer = 1, tag = 7 }, \
     { op = 'recv', ranks = 1, peer = 0, tag = 7 }",
    "{ op = 'irecv', ranks = '0-1', peer = 'others', tag = 7 }, { op = 'waitall' }",
];

const OTHER_FLAWS: &[&str] = &[
    "{ op = 'abort', ranks = 1, code = 5 }",
    "{ op = 'abort', code = 5 }",
    "{ op = 'exit', ranks = 2, code = 3 }",
    "{ op = 'exit', ranks = 1 }, { op = 'barrier' }",
    "{ op = 'send', ranks = 0, peer = 2, size = 64, tag = 7 }, { op = 'recv', ranks = 2, peer = 0, size = 8, tag = 7 }",
    "{ op = 'allocate', ranks = 1, size = '1TiB' }",
];

/// Faults that most jobs ride out, and some that change which transports a node has.
fn mild_fault() -> impl Strategy<Value = String> {
    const KINDS: &[&str] = &[
        "kind = 'env', node = 'NODE', env = { OMPI_MCA_btl_tcp_eager_limit = '8192', UCX_RNDV_THRESH = '8192' }",
        "kind = 'env', node = 'NODE', env = { FI_PROVIDER = 'tcp', UCX_TLS = 'self,sm', OMPI_MCA_btl = 'self' }",
        "kind = 'limit', node = 'NODE', nofile = 4000",
        "kind = 'limit', node = 'NODE', memory = '200GiB'",
        "kind = 'driver-mismatch', node = 'NODE', network = 'DATA'",
        "kind = 'link-degraded', nodes = 'NODE', network = 'DATA', latency = '1ms'",
        "kind = 'link-degraded', nodes = 'NODE', network = 'DATA', loss = '5%'",
        "kind = 'link-down', node = 'NODE', network = 'DATA'",
        "kind = 'link-down', node = 'NODE', network = 'DATA', for = '10ms..2s'",
        "kind = 'connection-reset', node = 'NODE', network = 'DATA'",
        "kind = 'proxy-stall', node = 'NODE', for = '1s'",
        "kind = 'kill', signal = 'STOP', for = '1s'",
        "kind = 'kill', signal = 'STOP'",
        "kind = 'pmi-mismatch'",
    ];
    let moment =
        select(&["", "", "at = '150ms..300ms'", "rank = 1, step = 1", "rank = 2, on = 'in-finalize'"][..]);
    (select(KINDS), 1..4, moment).prop_map(|(kind, node, moment)| {
        format!("{{ {}, {moment} }}", kind.replace("NODE", &format!("n{node}")))
    })
}

#[derive(Clone, Debug)]
struct Case {
    job: String,
    faults: Vec<String>,
    seed: u64,
}

/// `ending` is steps to add to a sound job.
fn case(ending: impl Strategy<Value = &'static str>) -> impl Strategy<Value = Case> {
    let errors = select(&["fatal", "fatal", "return", "ulfm"][..]);
    let on_error = select(&["exit", "continue", "recover"][..]);
    let faults = vec(prop_oneof![fault(), mild_fault()], 1..4);
    (job(), ending, (errors, on_error), faults, any::<u64>()).prop_map(
        |(job, ending, errors, faults, seed)| {
            let job = job.trim_end().strip_suffix(']').unwrap().to_owned() + ", " + ending + "]\n";
            let job = job.replace("kind = 'infiniband'", "name = 'ib0', kind = 'infiniband'");
            let job = job.replace("nodes = 3,", "nodes = 3, memory = '64GiB',");
            let data = if job.contains("'ib0'") { "ib0" } else { "eth1" };
            let mut faults: Vec<_> = faults.iter().map(|fault| fault.replace("DATA", data)).collect();
            let mut seen = BTreeSet::new();
            faults.retain(|fault| seen.insert(fault.clone()));
            Case { job: handling(job, errors), faults, seed }
        },
    )
}

/// Where the stack can return errors.
fn handling(job: String, (errors, on_error): (&str, &str)) -> String {
    let can_return =
        job.contains("'mpirun'") && (job.contains("'reference'") || job.contains("'openmpi-5.0'"));
    if errors == "fatal" || !can_return {
        return job;
    }
    let on_error = if (errors, on_error) == ("return", "recover") { "exit" } else { on_error };
    job.replace("job = {", &format!("job = {{ errors = '{errors}',"))
        .replace("{ op =", &format!("{{ on_error = '{on_error}', op ="))
}

/// What a user sees of a failure, but for times, process ids and other numbers in the log.
fn symptoms(result: &Value) -> Value {
    let log = result["log"].to_string().replace(|letter: char| letter.is_ascii_hexdigit(), "");
    let waits =
        result["waiting"].as_array().unwrap().iter().map(|it| [&it["ranks"], &it["call"], &it["peers"]]);
    json!([
        result["outcome"],
        result["exit"],
        result["ends"],
        result["stats"]["messages"],
        log,
        Vec::from_iter(waits)
    ])
}

/// What holds of every report.
fn check_story(result: &Value) -> TestCaseResult {
    let times =
        Vec::from_iter(result["chain"].as_array().unwrap().iter().map(|link| link["time_ns"].as_u64()));
    prop_assert!(times.is_sorted(), "the chain runs backwards");
    prop_assert!(result["outcome"] != "hung" || result["waiting"] != json!([]), "nothing is waited for");
    let misleads = |it: &Value| !it.as_str().unwrap().starts_with("Status");
    let misleads = result["misleading"].as_array().unwrap().iter().any(misleads);
    prop_assert!(!misleads || result["properties"]["names-the-cause"] != "held", "a misleading log passes");
    if result["properties"]["no-deadlock"] == "broken" {
        prop_assert!(result["cause"]["kind"] == "program-error" && result["cause"]["fault"].is_null());
        let is_blamed = |name: &&str| result["properties"][name] == "broken";
        let blamed =
            ["no-hang", "survives-transients", "falls-back", "names-the-cause"].into_iter().find(is_blamed);
        prop_assert_eq!(blamed, None, "the stack is blamed for a deadlock");
    }
    Ok(())
}

/// A fault that is blamed makes a difference: beside the others or, where two are each enough, alone. If none is
/// blamed, the job fails so with none.
fn check_blame(Case { job, faults, seed }: &Case, result: &Value) -> TestCaseResult {
    let own = run(job, &[], *seed);
    let Some(blamed) = result["cause"]["fault"].as_u64() else {
        prop_assert_ne!(&own["outcome"], "completed", "no fault is blamed");
        prop_assert_eq!(&own["cause"]["kind"], &result["cause"]["kind"], "no fault is blamed");
        return Ok(());
    };
    let is_its_own = symptoms(&own) == symptoms(result)
        && (result["outcome"] == "hung" && own["cause"]["kind"] == "program-error"
            || own["time_ns"] == result["time_ns"]);
    prop_assert!(!is_its_own, "the job fails so with no fault");
    let mut others = faults.clone();
    let blamed = others.remove(blamed as usize - 1);
    let alone = run(job, &[blamed], *seed);
    let is_harmless = alone["outcome"] == "completed" || symptoms(&alone) == symptoms(&own);
    let is_needed = || symptoms(&run(job, &others, *seed)) != symptoms(result);
    prop_assert!(!is_harmless || is_needed(), "a harmless fault is blamed");
    Ok(())
}

fn check(case: &Case, more: impl Fn(&Value) -> TestCaseResult) -> TestCaseResult {
    let result = run(&case.job, &case.faults, case.seed);
    let mut checked = check_story(&result).and_then(|()| more(&result));
    if result["outcome"] != "completed" {
        checked = checked.and_then(|()| check_blame(case, &result));
    }
    let Case { job, faults, seed } = case;
    let text = |flaw| format!("{flaw}, in\nseed = '{seed}'\n{job}fault = [{}]", faults.join(", "));
    checked.map_err(|flaw| TestCaseError::fail(text(flaw)))
}

#[test]
fn a_sound_job_fails_only_by_a_fault_that_matters() {
    for_all(500, case(Just("")), |case| {
        check(&case, |result| {
            prop_assert_ne!(&result["properties"]["no-deadlock"], "broken");
            Ok(())
        })
    });
}

#[test]
fn a_job_that_deadlocks_blames_no_fault_that_let_it_get_there() {
    for_all(300, case(select(DEADLOCKS)), |case| {
        let own = run(&case.job, &[], case.seed);
        prop_assert_eq!(&own["properties"]["no-deadlock"], "broken");
        check(&case, |result| {
            let is_its_own = symptoms(result) == symptoms(&own);
            prop_assert!(
                !is_its_own || result["properties"]["no-deadlock"] == "broken",
                "a deadlock is missed"
            );
            Ok(())
        })
    });
}

#[test]
fn a_job_that_fails_on_its_own_blames_no_fault_beside_it() {
    for_all(300, case(select(OTHER_FLAWS)), |case| check(&case, |_| Ok(())));
}
