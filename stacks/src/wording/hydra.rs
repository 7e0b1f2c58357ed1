//! The words of the two Hydras: MPICH's, and the one with bootstrap proxies.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::Deserialize;

use super::Suspect;
use super::names::{described, signal_text};
use super::page::{Fields, Page, fill, say};
use rankfall_models::happening::{Happening, LaunchFailure, Summary};
use rankfall_models::spec::Signal;
use rankfall_models::{End, NodeId, Rank};

/// What differs among releases of the Hydra with bootstrap proxies. `{src}` is its source directory.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    failed_launch: Vec<String>,
    lost_proxy: Vec<String>,
}

const RULE: &str = "===================================================================================";
const SOURCES: &str = "../../../../../src/pm/i_hydra";

const NO_CALL_BACK: &str = "\
[proxy:0:{index}@{host}] HYDU_sock_connect (utils/sock/sock.c:141): unable to connect from \"{host}\" to \"{head}\" ({error})
[proxy:0:{index}@{host}] main (pm/pmiserv/pmip.c:149): unable to connect to server {head} at port {port} (check for firewalls!)";

const PROXY_CLOSED: &str = "\
[mpiexec@{head}] control_cb (pm/pmiserv/pmiserv_cb.c:206): assert (!closed) failed
[mpiexec@{head}] HYDT_dmxu_poll_wait_for_event (tools/demux/demux_poll.c:76): callback returned error status
[mpiexec@{head}] HYD_pmci_wait_for_completion (pm/pmiserv/pmiserv_pmci.c:160): error waiting for event
[mpiexec@{head}] main (ui/mpich/mpiexec.c:325): process manager error waiting for completion";

const SHELL_ENDED_BADLY: &str = "\
[proxy:0:{index}@{host}] HYD_pmcd_pmip_control_cmd_cb (pm/pmiserv/pmip_cb.c:899): assert (!closed) failed
[proxy:0:{index}@{host}] HYDT_dmxu_poll_wait_for_event (tools/demux/demux_poll.c:76): callback returned error status
[proxy:0:{index}@{host}] main (pm/pmiserv/pmip.c:169): demux engine error waiting for event
[mpiexec@{head}] HYDT_bscu_wait_for_completion (tools/bootstrap/utils/bscu_wait.c:73): one of the processes terminated badly; aborting
[mpiexec@{head}] HYDT_bsci_wait_for_completion (tools/bootstrap/src/bsci_wait.c:21): launcher returned error waiting for completion
[mpiexec@{head}] HYD_pmci_wait_for_completion (pm/pmiserv/pmiserv_pmci.c:179): launcher returned error waiting for completion
[mpiexec@{head}] main (ui/mpich/mpiexec.c:325): process manager error waiting for completion";

const EXIT_STRING: &str = "\
YOUR APPLICATION TERMINATED WITH THE EXIT STRING: {name} (signal {number})
This typically refers to a problem with your application.
Please see the FAQ page for debugging suggestions";

const BOOTSTRAP_NO_CALL_BACK: &str = "\
[bstrap:0:{index}@{host}] HYD_sock_connect ({src}/libhydra/sock/hydra_sock_intel.c:243): unable to connect from \"{host}\" to \"{head}\" ({error})
[bstrap:0:{index}@{host}] main ({src}/libhydra/bstrap/src/hydra_bstrap_proxy.c:532): unable to connect to server {head} at port {port} (check for firewalls!)";

const POSSIBLE_REASONS: &str = "\
Possible reasons:
1. Host is unavailable. Please check that all hosts are available.
2. Cannot launch hydra_bstrap_proxy or it crashed on one of the hosts.
   Make sure hydra_bstrap_proxy is available on all hosts and it has right permissions.
3. Firewall refused connection.
   Check that enough ports are allowed in the firewall and specify them with the I_MPI_PORT_RANGE variable.
4. Ssh bootstrap cannot launch processes on remote host.
   Make sure that passwordless ssh connection is established across compute hosts.
   You may try using -bootstrap option to select alternative launcher.";

pub fn speak(page: &mut Page, what: &Happening) {
    match *what {
        Happening::LaunchFailed { node, why } => launch_failed(page, node, why, NO_CALL_BACK),
        Happening::ProxyLost { node, .. } => {
            about(page, node, &"", |page, fields| page.text(PROXY_CLOSED, fields))
        }
        Happening::Summary(ref summary) => banners_by_node(page, summary),
        _ => {}
    }
}

pub fn speak_with_bootstrap(page: &mut Page, what: &Happening) {
    let Some(words) = &page.run.words.hydra else { return };
    match *what {
        Happening::LaunchFailed { node, why } => launch_failed(page, node, why, BOOTSTRAP_NO_CALL_BACK),
        Happening::LaunchAbandoned { node, why } => {
            // The raw wait status of the remote shell.
            let status = match why {
                LaunchFailure::CallBack(_) => 3 << 8,
                LaunchFailure::Killed(signal) => u32::from(signal.number()),
                _ => 255 << 8,
            };
            let lines = words.failed_launch.iter().map(String::as_str).chain(POSSIBLE_REASONS.lines());
            as_mpiexec(page, node, status, lines);
        }
        Happening::ProxyLost { node, .. } => {
            as_mpiexec(page, node, 137, words.lost_proxy.iter().map(String::as_str))
        }
        Happening::Summary(ref summary) => {
            for (rank, signal) in signalled(summary) {
                let ((number, name), host, pid) =
                    (described(signal), page.run.host(rank), page.run.pid(rank));
                let who = format_args!("RANK {rank} PID {pid} RUNNING AT {host}");
                if !banner(page, rank, &[&who, &format_args!("KILLED BY SIGNAL: {number} ({name})")]) {
                    break;
                }
            }
        }
        _ => {}
    }
}

/// What ssh prints when it cannot start a node's proxy.
pub fn shell_failed(page: &mut Page, node: NodeId, why: LaunchFailure) {
    let host = page.run.node_name(node);
    page.accuse(Suspect::Node(node));
    match why {
        LaunchFailure::UnknownHost => {
            say!(page, "ssh: Could not resolve hostname {host}: Name or service not known")
        }
        LaunchFailure::ShellRefused => say!(page, "ssh: connect to host {host} port 22: Connection refused"),
        LaunchFailure::ShellUnreachable(errno) => say!(page, "ssh: connect to host {host} port 22: {errno}"),
        LaunchFailure::CallBack(_) | LaunchFailure::Killed(_) | LaunchFailure::Silent => {}
    }
}

fn launch_failed(page: &mut Page, node: NodeId, why: LaunchFailure, no_call_back: &str) {
    shell_failed(page, node, why);
    if let LaunchFailure::CallBack(errno) = why {
        page.accuse(Suspect::Node(NodeId::HEAD));
        about(page, node, &errno, |page, fields| page.text(no_call_back, fields));
    }
}

fn as_mpiexec<'t>(page: &mut Page, node: NodeId, status: u32, lines: impl Iterator<Item = &'t str>) {
    let head = page.run.node_name(NodeId::HEAD);
    page.accuse(Suspect::Node(node));
    about(page, node, &status, |page, fields| {
        lines.for_each(|line| say!(page, "[mpiexec@{head}] {}", fill(line, fields)));
    });
}

/// Writes with the fields that lines about a node's proxy use.
fn about(page: &mut Page, node: NodeId, error: &dyn Display, write: impl FnOnce(&mut Page, &Fields)) {
    let run = page.run;
    let fields: &Fields = &[
        ("host", &run.node_name(node)),
        ("head", &run.node_name(NodeId::HEAD)),
        ("index", &node.0),
        ("pid", &(run.proxy_pid(NodeId::HEAD) + 1 + u64::from(node))),
        ("port", &run.port(u32::MAX)),
        ("src", &SOURCES),
        ("error", error),
    ];
    write(page, fields);
}

fn signalled(summary: &Summary) -> impl Iterator<Item = (Rank, Signal)> {
    summary.bad_ends.iter().filter_map(|&(rank, end)| match end {
        End::Signalled(signal) => Some((rank, signal)),
        _ => None,
    })
}

/// Says whether more banners are wanted.
fn banner(page: &mut Page, rank: Rank, lines: &[&dyn Display]) -> bool {
    page.accuse(Suspect::Rank(rank));
    page.accuse(Suspect::Node(page.run.spec.node_of(rank)));
    page.line("");
    page.line(RULE);
    page.line("=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES");
    lines.iter().for_each(|line| say!(page, "=   {line}"));
    page.line(RULE);
    page.new_block();
    !page.has_enough()
}

fn banners_by_node(page: &mut Page, summary: &Summary) {
    let run = page.run;
    let mut nodes = BTreeSet::new();
    for (rank, signal) in signalled(summary).filter(|&(rank, _)| nodes.insert(run.spec.node_of(rank))) {
        let lines: [&dyn Display; _] = [
            &format_args!("PID {} RUNNING AT {}", run.pid(rank), run.host(rank)),
            &format_args!("EXIT CODE: {}", signal.number()),
            &"CLEANING UP REMAINING PROCESSES",
            &"YOU CAN IGNORE THE BELOW CLEANUP MESSAGES",
        ];
        if !banner(page, rank, &lines) {
            return;
        }
    }
    let was_aborted =
        summary.failures.iter().any(|&id| matches!(run.causes[id].what, Happening::Aborted { .. }));
    match summary.status {
        _ if nodes.is_empty() || was_aborted => {}
        255 => {
            let bystander =
                run.spec.nodes_in_use().find(|node| !nodes.contains(node)).unwrap_or(NodeId::HEAD);
            about(page, bystander, &"", |page, fields| page.text(SHELL_ENDED_BADLY, fields));
        }
        number => page.text(EXIT_STRING, &[("name", &signal_text(number)), ("number", &number)]),
    }
}
