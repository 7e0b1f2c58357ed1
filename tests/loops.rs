//! A loop around several steps.

use rankfall::Scenario;
use serde_json::Value;

fn job(errors: &str, steps: &str) -> String {
    format!("cluster.nodes = 4\njob = {{ stack = 'reference', errors = '{errors}' }}\nstep = [{steps}]\n")
}

fn run(job: &str) -> Value {
    serde_json::from_str(&Scenario::parse(job).unwrap().run(1).unwrap().to_json()).unwrap()
}

#[test]
fn a_loop_does_what_its_steps_written_out_do() {
    let (send, recv) = ("{ op = 'isend', peer = 'next' }", "{ op = 'recv', peer = 'prev' }");
    let (pause, ring) = ("{ op = 'compute', time = '1s' }", "{ op = 'ring', repeat = 2 }");
    let looped = format!(
        "{{ op = 'loop', steps = 4, repeat = 3 }}, {pause}, {{ op = 'loop', steps = 2, repeat = 5 }}, {send}, {recv}, {ring}"
    );
    let lap = [pause.into(), vec![format!("{send}, {recv}"); 5].join(", ")].join(", ");
    for steps in [looped, format!("{lap}, {lap}, {lap}, {ring}")] {
        let result = run(&job("fatal", &steps));
        assert_eq!((&result["outcome"], &result["stats"]["messages"]), (&"completed".into(), &68.into()));
        assert_eq!(result["time_ns"].as_u64().unwrap() / 1_000_000_000, 3);
    }
}

#[test]
fn survivors_resume_in_the_lap_that_failed() {
    let steps = "{ op = 'loop', steps = 3, repeat = 2 }, { op = 'loop', steps = 2, repeat = 5 },
                 { op = 'compute', time = '1s' }, { op = 'barrier', on_error = 'recover' }";
    let result = run(&(job("ulfm", steps) + "fault = [{ kind = 'kill', rank = 1, at = '7.5s' }]"));
    assert_eq!(result["outcome"], "completed");
    assert_eq!(result["time_ns"].as_u64().unwrap() / 1_000_000_000, 10);
}

#[test]
fn a_loop_that_does_not_fit_is_refused() {
    for (steps, complaint) in [
        ("{ op = 'loop', repeat = 2 }, { op = 'barrier' }", "steps"),
        ("{ op = 'loop', steps = 2 }, { op = 'barrier' }", "followed by 1 step"),
        ("{ op = 'loop', steps = 1 }, { op = 'loop', steps = 1 }, { op = 'barrier' }", "within the loop"),
        ("{ op = 'loop', steps = 1, ranks = 0 }, { op = 'barrier' }", "every rank"),
        ("{ op = 'loop', steps = 1, repeat = 1e9 }, { op = 'barrier', repeat = 1e9 }", "past the limit"),
    ] {
        let error =
            Scenario::parse(&job("fatal", &steps.replace("1e9", "1_000_000_000"))).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn steps_do_about_an_error_what_their_loop_does_unless_they_say_otherwise() {
    for (own, outcome) in [("", "completed"), (", on_error = 'exit'", "aborted")] {
        let steps = format!(
            "{{ op = 'loop', steps = 1, repeat = 5, on_error = 'recover' }}, {{ op = 'barrier'{own} }}"
        );
        let result = run(&(job("ulfm", &steps) + "fault = [{ kind = 'kill', rank = 1, step = 1 }]"));
        assert_eq!(result["outcome"], outcome);
    }
}
