//! What each rank prints, kept apart from the others'.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::thread::{self, JoinHandle};

use rankfall_libmpi::pages::path_of;
use regex_lite::Regex;

const LONGEST_LINE: u64 = 64 << 10;
const MOST_RESULTS: usize = 100_000;

#[derive(Clone, Default)]
pub struct Printed {
    /// The last [`MOST_RESULTS`] of those that match.
    pub results: VecDeque<String>,
    /// The last line that is not blank, and no part of a backtrace.
    pub last: Option<String>,
}

pub struct Listener {
    pipe: File,
    thread: JoinHandle<Printed>,
}

impl Listener {
    pub fn new(result: Option<Regex>) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || read(reader, result.as_ref()))?;
        Ok(Self { pipe: OwnedFd::from(writer).into(), thread })
    }

    /// By which the rank opens it.
    pub fn path(&self) -> String {
        path_of(&self.pipe)
    }

    /// The rank has to be gone.
    pub fn finish(self) -> Printed {
        drop(self.pipe);
        self.thread.join().unwrap_or_default()
    }
}

fn read(pipe: PipeReader, result: Option<&Regex>) -> Printed {
    let (mut pipe, mut printed, mut bytes) = (BufReader::new(pipe), Printed::default(), Vec::new());
    while pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).is_ok_and(|length| length > 0) {
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_end_matches(['\r', '\n']);
        if result.is_some_and(|result| result.is_match(line)) {
            printed.results.drain(..usize::from(printed.results.len() == MOST_RESULTS));
            printed.results.push_back(line.into());
        }
        if !line.trim().is_empty() && !line.starts_with(['#', '\t']) && !line.contains("Backtrace") {
            printed.last = Some(line.into());
        }
        bytes.clear();
    }
    printed
}
