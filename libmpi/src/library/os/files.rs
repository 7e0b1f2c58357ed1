//! Paths that would give the real machine away: the random devices, and `/proc` by a simulated number.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fs::File;
use std::io::Write;

use super::{interpose, names, random, writing};
use crate::pages::{memory_file, path_of};

/// A random device ends after this much.
const RANDOM_BYTES: usize = 1 << 20;

pub(in crate::library) fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    if text.is_null() {
        return &[];
    }
    // SAFETY: the caller's string ends in a NUL, and lasts as long as its call.
    unsafe { CStr::from_ptr(text) }.to_bytes()
}

fn redirected<T>(path: *const c_char, open: impl FnOnce(*const c_char) -> T) -> T {
    let bytes = bytes_of(path);
    let device = matches!(bytes, b"/dev/urandom" | b"/dev/random").then(random_device).flatten();
    instead(device.as_ref().map(path_of).or_else(|| in_proc(bytes)), path, open)
}

fn opened<T>(path: *const c_char, writes: bool, open: impl FnOnce(*const c_char) -> T) -> T {
    if writes { writing::opening(path, || redirected(path, open)) } else { redirected(path, open) }
}

fn flags_write(flags: c_int) -> bool {
    const ACCESS: c_int = 3;
    flags & ACCESS != 0
}

fn mode_writes(mode: *const c_char) -> bool {
    bytes_of(mode).iter().any(|letter| b"wa+".contains(letter))
}

fn instead<T>(other: Option<String>, path: *const c_char, call: impl FnOnce(*const c_char) -> T) -> T {
    let other = other.and_then(|other| CString::new(other).ok());
    call(other.as_ref().map_or(path, |other| other.as_ptr()))
}

fn random_device() -> Option<File> {
    let (mut file, mut bytes) = (memory_file(c"random").ok()?, vec![0; RANDOM_BYTES]);
    random::fill(&mut bytes);
    file.write_all(&bytes).ok().map(|()| file)
}

fn in_proc(path: &[u8]) -> Option<String> {
    let inside = str::from_utf8(path.strip_prefix(b"/proc/")?).ok()?;
    let (pid, rest) = inside.split_at(inside.find('/').unwrap_or(inside.len()));
    Some(format!("/proc/{}{rest}", names::real_pid_of(pid.parse().ok()?)?))
}

// On the supported processors, an optional argument is passed as a fixed one is.
interpose! {
    fn open(path: *const c_char, flags: c_int, mode: u32) -> c_int => |real, _| {
        opened(path, flags_write(flags), |path| real(path, flags, mode))
    }

    fn open64(path: *const c_char, flags: c_int, mode: u32) -> c_int => |real, _| {
        opened(path, flags_write(flags), |path| real(path, flags, mode))
    }

    fn openat(folder: c_int, path: *const c_char, flags: c_int, mode: u32) -> c_int => |real, _| {
        opened(path, flags_write(flags), |path| real(folder, path, flags, mode))
    }

    fn fopen(path: *const c_char, mode: *const c_char) -> usize => |real, _| {
        opened(path, mode_writes(mode), |path| real(path, mode))
    }

    fn fopen64(path: *const c_char, mode: *const c_char) -> usize => |real, _| {
        opened(path, mode_writes(mode), |path| real(path, mode))
    }

    fn stat(path: *const c_char, found: usize) -> c_int => |real, _| {
        instead(in_proc(bytes_of(path)), path, |path| real(path, found))
    }

    fn stat64(path: *const c_char, found: usize) -> c_int => |real, _| {
        instead(in_proc(bytes_of(path)), path, |path| real(path, found))
    }

    fn access(path: *const c_char, mode: c_int) -> c_int => |real, _| {
        instead(in_proc(bytes_of(path)), path, |path| real(path, mode))
    }

    fn opendir(path: *const c_char) -> usize => |real, _| {
        redirected(path, real)
    }

    fn readlink(path: *const c_char, target: usize, room: usize) -> isize => |real, _| {
        redirected(path, |path| real(path, target, room))
    }
}
