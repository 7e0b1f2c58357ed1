//! The words of PRRTE: the `prterun` and the daemons of Open MPI 5.

use super::names::described;
use super::open_mpi::block;
use super::page::{Fields, Page};
use super::{Suspect, hydra};
use rankfall_models::happening::{Happening, LaunchFailure, Summary};
use rankfall_models::{End, NodeId};

const NO_DAEMON: &str = "\
------------------------------------------------------------
A daemon failed to report back after being spawned. This could
be due to several factors, including inability to find the
daemon executable, or the executable was unable to find its
required supporting libraries. In some cases, the daemon was
able to execute, but was unable to complete a TCP connection
back to prterun:

  Local host:    {head}
  Remote host:   {host}
  Daemon exit status: {status}

This may also be caused by a firewall on the remote host. Please
check that any firewall (e.g., iptables) has been disabled and
try again.
------------------------------------------------------------";

const LOST_DAEMON: &str = "\
PRTE has lost communication with a remote daemon.

  HNP daemon   : [{job}@0,0] on node {head}
  Remote daemon: [{job}@0,{index}] on node {host}

This is usually due to either a failure of the TCP network
connection to the node, or possibly an internal failure of
the daemon itself. We cannot recover from this failure, and
therefore will terminate the job.";

const SIGNALLED: &str = "\
prterun noticed that process rank {rank} with PID {pid} on node {host} exited on
signal {number} ({text}).";

const ABORTED: &str = "\
prterun has exited due to process rank {rank} with PID {pid} on node {host} calling
\"abort\". This may have caused other processes in the application to be
terminated by signals sent by prterun (as reported here).";

const NON_ZERO: &str = "\
prterun detected that one or more processes exited with non-zero status,
thus causing the job to be terminated. The first process to do so was:

   Process name: [{job}@1,{rank}]
   Exit code:    {number}";

const NO_FINALIZE: &str = "\
prterun has exited due to process rank {rank} with PID {pid} on node {host} exiting
improperly. There are three reasons this could occur:";

pub fn speak(page: &mut Page, what: &Happening) {
    match *what {
        Happening::LaunchFailed { node, why } => hydra::shell_failed(page, node, why),
        Happening::LaunchAbandoned { node, why } => {
            let status = if matches!(why, LaunchFailure::CallBack(_)) { 1 } else { 255 };
            about(page, node, &[("status", &status)], |page, fields| page.text(NO_DAEMON, fields));
        }
        Happening::ProxyLost { node, .. } => {
            about(page, node, &[], |page, fields| block(page, LOST_DAEMON, fields))
        }
        Happening::Summary(ref summary) if summary.status != 0 => first_failure(page, summary),
        _ => {}
    }
}

/// Only the first rank to fail is named.
fn first_failure(page: &mut Page, summary: &Summary) {
    let run = page.run;
    let (rank, template, (number, text)) = match summary.failures.first().map(|&id| &run.causes[id].what) {
        Some(&Happening::Aborted { rank, .. }) => (rank, ABORTED, (0, "")),
        Some(&Happening::Heard { rank, end: End::Signalled(signal) }) => (rank, SIGNALLED, described(signal)),
        Some(&Happening::Heard { rank, end: End::Exited(0) }) => (rank, NO_FINALIZE, (0, "")),
        Some(&Happening::Heard { rank, end: End::Exited(code) }) => (rank, NON_ZERO, (code, "")),
        _ => return,
    };
    page.accuse(Suspect::Rank(rank));
    let own: &Fields = &[("rank", &rank), ("pid", &run.pid(rank)), ("number", &number), ("text", &text)];
    about(page, run.spec.node_of(rank), own, |page, fields| block(page, template, fields));
}

/// Writes with the fields that lines about a node use, and these others.
fn about(page: &mut Page, node: NodeId, others: &Fields, write: impl FnOnce(&mut Page, &Fields)) {
    let run = page.run;
    let head = run.node_name(NodeId::HEAD);
    let job = format_args!("prterun-{head}-{}", run.proxy_pid(NodeId::HEAD));
    let fields: &Fields =
        &[("host", &run.node_name(node)), ("head", &head), ("index", &node.0), ("job", &job)];
    page.accuse(Suspect::Node(node));
    write(page, &[fields, others].concat());
}
