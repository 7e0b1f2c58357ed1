//! What the library computes. Each program checks its own results.

use super::built;

fn passes(name: &str) {
    let sandbox = built(name);
    for launch in
        ["-n 2", "-n 5 --stack openmpi-4.1", "-n 8 --stack reference -ppn 3", "-n 11 --scenario job.toml"]
    {
        let output = sandbox.rankfall(&format!("mpirun {launch} --report report.json ./{name}")).exits(0);
        assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("ok\n", ""), "with {launch}");
        let report: serde_json::Value = serde_json::from_str(&sandbox.read("report.json")).unwrap();
        assert_eq!(report["violations"], serde_json::json!([]), "with {launch}");
    }
    sandbox.rankfall(&format!("test -n 3 --seeds 3 --buffering zero -- ./{name}")).exits(0);
}

#[test]
fn messages_arrive_in_every_mode() {
    passes("messages");
}

#[test]
fn collectives_give_what_the_standard_says() {
    passes("collectives");
}

#[test]
fn derived_datatypes_pick_their_bytes() {
    passes("datatypes");
}

#[test]
fn communicators_are_split_joined_and_given_a_shape() {
    passes("communicators");
}

#[test]
fn windows_are_reached_in_every_kind_of_epoch() {
    passes("windows");
}

#[test]
fn files_are_written_through_views() {
    passes("files");
}

#[test]
fn under_ulfm_the_survivors_shrink_and_go_on() {
    let sandbox = built("survivors");
    let kills = r#"[{kind="kill", rank=0, on="MPI_Allreduce", nth=3}, {kind="kill", rank=4, on="MPI_Comm_agree", nth=7}]"#;
    let launch = format!("mpirun -n 6 -ppn 2 --set 'fault={kills}'");
    sandbox.rankfall(&format!("{launch} --with-ft ulfm ./survivors")).exits(0).prints("4 alive, 2 lost");
    assert_eq!(sandbox.rankfall(&format!("{launch} --stack openmpi-5.0 ./survivors")).exits(137).stdout, "");
}
