//! The first process of a command. It forks each rank, tells of their ends, and cleans up when the simulator is gone.
//!
//! It allocates nothing, so that every rank of every run starts with the same heap.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::Ordering::SeqCst;

use super::{Environment, frames, last_words, names, sites};
use crate::library::link;
use crate::pages::Pages;
use crate::protocol::{END_OF_RUN, Exit, Note, PAGES_VARIABLE, SCRATCH_VARIABLE, SERVER_VARIABLE, Wire};
use crate::sys::{self, PollFd, SignalSet};

const BLOCK: c_int = 0;
const SET_MASK: c_int = 2;

struct Server {
    socket: File,
    /// Readable when a child has ended.
    signals: File,
    usual_mask: SignalSet,
    pages: Pages,
    pid: c_int,
    slots: usize,
}

/// Returns only in a rank.
pub fn serve(socket: c_int, environment: &mut Environment) {
    let forked = Server::new(socket, environment).and_then(Server::run);
    let Ok((rank, pages)) = forked else {
        let is_clear = kill_descendants().is_ok();
        _ = environment.get(SCRATCH_VARIABLE).map(std::fs::remove_dir_all);
        if !is_clear {
            names::send_signal(0, sys::SIGKILL);
        }
        sys::_exit(0)
    };
    environment.replace(&format!("{SERVER_VARIABLE}={}", sys::real_pid().wrapping_neg()));
    let Ok(Note::Birth { variables, keeps_input, output, is_debugged }) =
        Note::get(&mut *link::adopt(pages, rank))
    else {
        sys::_exit(1)
    };
    variables.iter().for_each(|assignment| environment.replace(assignment));
    if let Some(nothing) = (!keeps_input).then(|| File::open("/dev/null").ok()).flatten() {
        // SAFETY: nothing of ours owns standard input.
        unsafe { sys::dup2(nothing.as_raw_fd(), 0) };
    }
    if let Some(pipe) = output.and_then(|path| File::options().write(true).open(path).ok()) {
        // SAFETY: nor the other two streams.
        (1..=2).for_each(|stream| _ = unsafe { sys::dup2(pipe.as_raw_fd(), stream) });
    }
    is_debugged.then(last_words::await_debugger);
}

impl Server {
    fn new(socket: c_int, environment: &Environment) -> io::Result<Self> {
        let pages = link::open_pages(environment.get(PAGES_VARIABLE).unwrap_or_default())?;
        frames::share_page_tables();
        sites::note_executable();
        last_words::catch_crashes();
        let (mut children, mut usual_mask) = (SignalSet::default(), SignalSet::default());
        children[0] = 1 << (sys::SIGCHLD - 1);
        // SAFETY: the sets outlive the calls, and nothing else owns either descriptor.
        let (socket, signals) = unsafe {
            sys::prctl(sys::PR_SET_CHILD_SUBREAPER, 1_u64);
            sys::sigprocmask(BLOCK, &children, &mut usual_mask);
            let signals = sys::checked(sys::signalfd(-1, &children, sys::O_CLOEXEC))?;
            (File::from_raw_fd(socket), File::from_raw_fd(signals))
        };
        Ok(Self { socket, signals, usual_mask, pages, pid: sys::real_pid(), slots: 0 })
    }

    fn run(mut self) -> io::Result<(u32, Pages)> {
        const READABLE: i16 = 1;
        self.socket.write_all(&[0])?;
        loop {
            let watch = |file: &File| PollFd { fd: file.as_raw_fd(), events: READABLE, returned: 0 };
            let mut watched = [watch(&self.signals), watch(&self.socket)];
            // SAFETY: the array has two entries.
            unsafe { sys::poll(watched.as_mut_ptr(), 2, -1) };
            if watched[0].returned != 0 {
                self.reap()?;
            }
            if watched[1].returned == 0 {
                continue;
            }
            let mut request = [0; 4];
            self.socket.read_exact(&mut request)?;
            match u32::from_ne_bytes(request) {
                END_OF_RUN => {
                    self.slots = 0;
                    kill_descendants()?;
                    self.socket.write_all(&[0])?;
                }
                rank if self.fork(rank as usize) => return Ok((rank, self.pages)),
                _ => {}
            }
        }
    }

    /// Says whether this is now the rank.
    fn fork(&mut self, rank: usize) -> bool {
        self.slots = self.slots.max(rank + 1);
        // SAFETY: no thread has started.
        match sys::checked(unsafe { sys::fork() }) {
            Ok(0) => {
                // SAFETY: the mask outlives the call.
                unsafe {
                    sys::prctl(sys::PR_SET_PDEATHSIG, sys::SIGKILL as u64);
                    sys::sigprocmask(SET_MASK, &self.usual_mask, std::ptr::null_mut());
                }
                if sys::real_parent() != self.pid {
                    sys::_exit(1);
                }
                return true;
            }
            Ok(pid) => self.pages.slots()[rank].pid.store(pid as u32, SeqCst),
            Err(error) => self.tell(rank, Exit::NeverStarted(error.raw_os_error().unwrap_or_default() as u8)),
        }
        false
    }

    fn reap(&mut self) -> io::Result<()> {
        self.signals.read_exact(&mut [0; 128])?;
        while let Some((pid, status)) = wait(sys::WNOHANG).filter(|&(pid, _)| pid > 0) {
            let is_its = |&rank: &usize| self.pages.slots()[rank].pid.load(SeqCst) == pid as u32;
            let running = (self.pages.header().running.load(SeqCst) as usize).wrapping_sub(1);
            if let Some(rank) =
                [running].into_iter().filter(|&rank| rank < self.slots).chain(0..self.slots).find(is_its)
            {
                self.tell(rank, Exit::of_wait_status(status));
            }
        }
        Ok(())
    }

    fn tell(&self, rank: usize, exit: Exit) {
        let (header, slot) = (self.pages.header(), &self.pages.slots()[rank]);
        slot.pid.store(0, SeqCst);
        slot.exit.store(exit.to_word(), SeqCst);
        if header.running.compare_exchange(rank as u32 + 1, 0, SeqCst, SeqCst).is_ok() {
            sys::futex_wake(&header.running);
        }
    }
}

/// `None` if there is no child.
fn wait(options: c_int) -> Option<(c_int, c_int)> {
    let mut status = 0;
    // SAFETY: the status outlives the call.
    sys::checked(unsafe { sys::waitpid(-1, &mut status, options) }).ok().map(|pid| (pid, status))
}

/// Orphans come to this process, so it kills its children until it has none.
fn kill_descendants() -> io::Result<()> {
    while let Some((reaped, _)) = wait(sys::WNOHANG) {
        if reaped > 0 {
            continue;
        }
        let mut list = [0; 4096];
        let length = File::open("/proc/thread-self/children")?.read(&mut list)?;
        // Each number is followed by a space, unless it was cut short.
        let pids =
            list[..length].split_inclusive(|&byte| byte == b' ').filter_map(|word| word.strip_suffix(b" "));
        let pids = pids.filter_map(|word| str::from_utf8(word).ok()?.parse().ok());
        for _ in 0..pids.map(|pid| names::send_signal(pid, sys::SIGKILL)).count() {
            wait(0);
        }
    }
    Ok(())
}
