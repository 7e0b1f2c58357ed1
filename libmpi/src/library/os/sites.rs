//! Where in the program a call is made. It has to cost next to nothing, so it is mostly just a return address.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use super::{frames, python};
use crate::library::Serialized;
use crate::protocol::{Abi, Frame, Site};

/// What the code at an address is part of.
#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Program,
    /// MPI's own layer for Fortran or C++.
    Binding,
    Python,
}

struct Known {
    callers: BTreeMap<usize, Caller>,
    lines: BTreeMap<(String, u32), Site>,
}

static EXECUTABLE: OnceLock<Range<usize>> = OnceLock::new();
static KNOWN: Serialized<RefCell<Known>> =
    Serialized(RefCell::new(Known { callers: BTreeMap::new(), lines: BTreeMap::new() }));

pub fn note_executable() {
    EXECUTABLE.get_or_init(frames::executable);
}

fn caller_at(address: usize) -> Caller {
    if EXECUTABLE.get().is_some_and(|code| code.contains(&address)) {
        return Caller::Program;
    }
    let classify = || match frames::path_at(address).unwrap_or_default() {
        path if path.contains("/mpi4py/") => Caller::Python,
        path if path.rsplit('/').next().and_then(Abi::of_library).is_some() => Caller::Binding,
        _ => Caller::Program,
    };
    *KNOWN.borrow_mut().callers.entry(address).or_insert_with(classify)
}

/// Of the call that is under way, and that returns to this address.
pub fn of(return_address: usize) -> Site {
    match caller_at(return_address) {
        Caller::Program => Site(return_address as u64),
        Caller::Binding => {
            let outer = frames::stack().into_iter().skip_while(|&address| address != return_address);
            outer
                .into_iter()
                .find(|&it| caller_at(it) != Caller::Binding)
                .map_or(Site::UNKNOWN, |it| Site(it as u64))
        }
        Caller::Python => python::line().map_or(Site::UNKNOWN, |line| {
            let lines = &mut KNOWN.borrow_mut().lines;
            let next = Site(Site::FIRST_LINE.0 + lines.len() as u64);
            *lines.entry(line).or_insert(next)
        }),
    }
}

pub fn frame(site: Site) -> Option<Frame> {
    if site < Site::FIRST_LINE {
        return frames::frame_at(site.0 as usize);
    }
    let known = KNOWN.borrow();
    let ((file, line), _) = known.lines.iter().find(|&(_, &known)| known == site)?;
    Some(Frame::Line { file: file.clone(), line: *line })
}
