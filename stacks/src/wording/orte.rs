//! The words of ORTE: the `mpirun` and the daemons of Open MPI 4.

use super::names::described;
use super::open_mpi::{block, process_name};
use super::page::{Fields, Page};
use super::{Suspect, hydra};
use rankfall_models::happening::{Happening, LaunchFailure};
use rankfall_models::{End, NodeId, Rank};

const NO_CALL_BACK: &str = "\
------------------------------------------------------------
A process or daemon was unable to complete a TCP connection
to another process:
  Local host:    {host}
  Remote host:   {head}
This is usually caused by a firewall on the remote host. Please
check that any firewall (e.g., iptables) has been disabled and
try again.
------------------------------------------------------------";

const NO_DAEMON: &str = "\
ORTE was unable to reliably start one or more daemons.
This usually is caused by:

* not finding the required libraries and/or binaries on
  one or more nodes. Please check your PATH and LD_LIBRARY_PATH
  settings, or configure OMPI with --enable-orterun-prefix-by-default

* lack of authority to execute on one or more specified nodes.
  Please verify your allocation and authorities.

* the inability to write startup files into /tmp (--tmpdir/orte_tmpdir_base).
  Please check with your sys admin to determine the correct location to use.

*  compilation of the orted with dynamic libraries when static are required
  (e.g., on Cray). Please check your configure cmd line and consider using
  one of the contrib/platform definitions for your system type.

* an inability to create a connection back to mpirun due to a
  lack of common network interfaces and/or no route found between
  them. Please check network connectivity (including firewalls
  and network routing requirements).";

const LOST_DAEMON: &str = "\
ORTE has lost communication with a remote daemon.

  HNP daemon   : [[{job},0],0] on node {head}
  Remote daemon: [[{job},0],{index}] on node {host}

This is usually due to either a failure of the TCP network
connection to the node, or possibly an internal failure of
the daemon itself. We cannot recover from this failure, and
therefore will terminate the job.";

const PRIMARY_JOB: &str = "\
Primary job  terminated normally, but 1 process returned
a non-zero exit code. Per user-direction, the job has been aborted.";

const SIGNALLED: &str = "mpirun noticed that process rank {rank} with PID {pid} on node {host} exited on signal {number} ({text}).";

const NON_ZERO: &str = "\
mpirun detected that one or more processes exited with non-zero status, thus causing
the job to be terminated. The first process to do so was:

  Process name: {name}
  Exit code:    {number}";

const NO_FINALIZE: &str = "\
mpirun has exited due to process rank {rank} with PID {pid} on
node {host} exiting improperly. There are three reasons this could occur:

1. this process did not call \"init\" before exiting, but others in
the job did. This can cause a job to hang indefinitely while it waits
for all processes to call \"init\". By rule, if one process calls \"init\",
then ALL processes must call \"init\" prior to termination.

2. this process called \"init\", but exited without calling \"finalize\".
By rule, all processes that call \"init\" MUST call \"finalize\" prior to
exiting or it will be considered an \"abnormal termination\"

3. this process called \"MPI_Abort\" or \"orte_abort\" and the mca parameter
orte_create_session_dirs is set to false. In this case, the run-time cannot
detect that the abort call was an abnormal termination. Hence, the only
error message you will receive is this one.

This may have caused other processes in the application to be
terminated by signals sent by mpirun (as reported here).

You can avoid this message by specifying -quiet on the mpirun command line.";

pub fn speak(page: &mut Page, what: &Happening) {
    match *what {
        Happening::LaunchFailed { node, why } => {
            hydra::shell_failed(page, node, why);
            if let LaunchFailure::CallBack(_) = why {
                page.accuse(Suspect::Node(NodeId::HEAD));
                about(page, node, |page, fields| page.text(NO_CALL_BACK, fields));
            }
        }
        Happening::LaunchAbandoned { node, .. } => {
            about(page, node, |page, fields| block(page, NO_DAEMON, fields))
        }
        Happening::ProxyLost { node, .. } => {
            page.accuse(Suspect::Node(node));
            about(page, node, |page, fields| block(page, LOST_DAEMON, fields));
        }
        Happening::Summary(ref summary) if summary.status != 0 => {
            if let Some(&Happening::Heard { rank, end }) =
                summary.failures.first().map(|&id| &page.run.causes[id].what)
            {
                first_failure(page, rank, end);
            }
        }
        _ => {}
    }
}

/// Only the first rank to fail is named. The block before it is a preface, and counts as one with it.
fn first_failure(page: &mut Page, rank: Rank, end: End) {
    let run = page.run;
    let (template, (number, text)) = match end {
        End::Signalled(signal) => (SIGNALLED, described(signal)),
        End::Exited(0) => (NO_FINALIZE, (0, "")),
        End::Exited(code) => (NON_ZERO, (code, "")),
        _ => return,
    };
    page.accuse(Suspect::Rank(rank));
    if number != 0 {
        block(page, PRIMARY_JOB, &[]);
    }
    let fields: &Fields = &[
        ("rank", &rank),
        ("pid", &0),
        ("host", &run.host(rank)),
        ("name", &process_name(run, rank)),
        ("number", &number),
        ("text", &text),
    ];
    block(page, template, fields);
}

/// Writes with the fields that lines about a node's daemon use.
fn about(page: &mut Page, node: NodeId, write: impl FnOnce(&mut Page, &Fields)) {
    let run = page.run;
    let fields: &Fields = &[
        ("host", &run.node_name(node)),
        ("head", &run.node_name(NodeId::HEAD)),
        ("index", &node.0),
        ("job", &run.job_id()),
    ];
    write(page, fields);
}
