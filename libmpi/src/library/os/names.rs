//! The process's number and its host's name.

use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use super::{Environment, fail_with, identity, interpose};
use crate::protocol::SERVER_VARIABLE;
use crate::sys;

/// What a rank's own children add to its number.
const DESCENDANT: c_int = 1 << 20;

/// The real numbers of the rank, which its server's variable holds with a minus, and of this process.
static REAL: OnceLock<[c_int; 2]> = OnceLock::new();

pub fn note_process(environment: &Environment) {
    let rank = environment.get(SERVER_VARIABLE).and_then(|text| text.strip_prefix('-')?.parse().ok());
    _ = REAL.set([rank.unwrap_or_else(sys::real_pid), sys::real_pid()]);
}

/// Each simulated number with its real one. Simulated numbers are past any that the kernel gives.
fn pids() -> impl Iterator<Item = (c_int, c_int)> {
    let known = identity().zip(REAL.get());
    known
        .into_iter()
        .flat_map(|(identity, &real)| [identity.pid, identity.pid + DESCENDANT].into_iter().zip(real))
}

pub fn real_pid_of(pid: c_int) -> Option<c_int> {
    pids().find(|&(simulated, _)| simulated == pid).map(|(_, real)| real)
}

fn simulated(pid: c_int) -> c_int {
    pids().find(|&(_, real)| real == pid).map_or(pid, |(simulated, _)| simulated)
}

fn actual(pid: c_int) -> c_int {
    real_pid_of(pid).unwrap_or(pid)
}

pub fn send_signal(pid: c_int, signal: c_int) {
    // SAFETY: it takes only numbers.
    unsafe { sys::kill(pid, signal) };
}

/// Cuts it to fit, and says whether it did fit.
fn put(name: &str, into: *mut c_char, room: usize) -> bool {
    let name = format!("{name}\0");
    // SAFETY: the caller has that much room.
    unsafe { into.copy_from(name.as_ptr().cast(), name.len().min(room)) };
    name.len() <= room
}

interpose! {
    fn getpid() -> c_int => |_, _| { simulated(sys::real_pid()) }

    fn getppid() -> c_int => |real, _| { simulated(real()) }

    fn getpgid(pid: c_int) -> c_int => |real, _| { real(actual(pid)) }

    fn getsid(pid: c_int) -> c_int => |real, _| { real(actual(pid)) }

    fn kill(pid: c_int, signal: c_int) -> c_int => |real, _| { real(actual(pid), signal) }

    fn getpriority(kind: c_int, id: c_int) -> c_int => |real, _| { real(kind, actual(id)) }

    fn setpriority(kind: c_int, id: c_int, nice: c_int) -> c_int => |real, _| { real(kind, actual(id), nice) }

    fn sched_getaffinity(pid: c_int, size: usize, set: usize) -> c_int => |real, _| { real(actual(pid), size, set) }

    fn sched_setaffinity(pid: c_int, size: usize, set: usize) -> c_int => |real, _| { real(actual(pid), size, set) }

    fn gethostname(name: *mut c_char, room: usize) -> c_int => |_, identity| {
        const NAME_TOO_LONG: c_int = 36;
        if put(&identity.host, name, room) { 0 } else { fail_with(NAME_TOO_LONG) }
    }

    fn __gethostname_chk(name: *mut c_char, room: usize, _size: usize) -> c_int => |_, _| {
        gethostname(name, room)
    }

    fn uname(names: *mut c_char) -> c_int => |real, identity| {
        const FIELD: usize = 65;
        let result = real(names);
        if result == 0 {
            put(&identity.host[..identity.host.floor_char_boundary(FIELD - 1)], names.wrapping_add(FIELD), FIELD);
        }
        result
    }

    /// A program that looks its own host up finds this machine.
    fn gethostbyname(name: *const c_char) -> usize => |real, _| {
        real(resolvable(name))
    }

    fn getaddrinfo(name: *const c_char, service: usize, hints: usize, found: usize) -> c_int => |real, _| {
        real(resolvable(name), service, hints, found)
    }
}

fn resolvable(name: *const c_char) -> *const c_char {
    let is_own = |host: &str| super::files::bytes_of(name) == host.as_bytes();
    if identity().is_some_and(|identity| is_own(&identity.host)) { c"localhost".as_ptr() } else { name }
}
