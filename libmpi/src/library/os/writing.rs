//! The moments at which a rank's files change, and dying in the middle of a write.
//!
//! The C library's streams write without passing through any name that could be replaced. So a write is noticed
//! afterwards, by its file, and is cut short by the kernel's limit on the size of files.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::{OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::files::bytes_of;
use super::interpose;
use crate::library::{Serialized, entry, link};
use crate::protocol::{Function, Moment, Order, Welcome};
use crate::sys;

const MOST_FILES: usize = 16;

/// A file's size, and when it was written.
type Stamp = Option<(u64, SystemTime)>;

struct State {
    entered: BTreeMap<Function, u64>,
    last: Option<Moment>,
    is_limited: bool,
    /// Those that were last opened to write.
    files: VecDeque<(PathBuf, Stamp)>,
}

static STATE: Serialized<RefCell<State>> = Serialized(RefCell::new(State {
    entered: BTreeMap::new(),
    last: None,
    is_limited: false,
    files: VecDeque::new(),
}));

/// The rank enters a function. Says whether a tear starts there.
pub fn pass(function: Function, job: &Welcome) -> bool {
    let state = &mut *STATE.borrow_mut();
    if state.is_limited {
        sys::raise(sys::SIGXFSZ);
    }
    let moment =
        Moment { function, nth: *state.entered.entry(function).and_modify(|nth| *nth += 1).or_insert(1) };
    if job.tells_of_files {
        state.tell_changes(moment);
    }
    state.is_limited =
        job.tear.filter(|tear| tear.after == moment).map(|tear| limit_files(tear.offset)).is_some();
    state.is_limited
}

impl State {
    fn tell_changes(&mut self, moment: Moment) {
        let tell = |order| link::write(&order, |_| Ok(()));
        let is_of_a_file = |moment: &Moment| moment.function.changes_files();
        let last = self.last.replace(moment);
        let mut is_changing = last.iter().chain([&moment]).any(is_of_a_file);
        for (path, known) in &mut self.files {
            let before = std::mem::replace(known, stamp(path));
            if let (Some(after), Some((old, _)), Some((to, _))) = (last, before, *known)
                && before != *known
            {
                is_changing = true;
                tell(Order::Wrote { after, from: if old < to { old } else { 0 }, to });
            }
        }
        is_changing.then(|| tell(Order::Changing { moment }));
    }
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn limit_files(offset: u64) {
    const FILE_SIZE: c_int = 1;
    const PR_SET_DUMPABLE: c_int = 4;
    const DEFAULT: usize = 0;
    // SAFETY: both take only numbers.
    unsafe {
        sys::signal(sys::SIGXFSZ, DEFAULT);
        sys::prctl(PR_SET_DUMPABLE, 0_u64);
    }
    sys::setrlimit(FILE_SIZE, &[offset; 2]);
}

fn changing<T>(function: Function, change: impl FnOnce() -> T) -> T {
    if link::has_watches() {
        entry::between_calls(|| entry::pass(function));
    }
    change()
}

/// For a file that is opened to write.
pub fn opening<T>(path: *const c_char, open: impl FnOnce() -> T) -> T {
    let path = path_at(path);
    if !link::has_watches() || path.starts_with("/proc") || path.starts_with("/dev") {
        return open();
    }
    let opened = changing(Function::OPEN, open);
    afterwards(|| {
        let files = &mut STATE.borrow_mut().files;
        files.retain(|(known, _)| known != path);
        files.truncate(MOST_FILES - 1);
        files.push_front((path.into(), stamp(path)));
    });
    opened
}

/// A file may still be open, and written, under its new name.
fn renaming((old, new): (*const c_char, *const c_char), rename: impl FnOnce() -> c_int) -> c_int {
    let result = changing(Function::RENAME, rename);
    afterwards(|| {
        let files = &mut STATE.borrow_mut().files;
        files.retain(|(known, _)| result != 0 || known != path_at(new));
        files
            .iter_mut()
            .filter(|(known, _)| result == 0 && known == path_at(old))
            .for_each(|file| file.0 = path_at(new).into());
    });
    if result == 0 { changing(Function::RENAMED, || result) } else { result }
}

/// Leaves `errno` as the C library has set it.
fn afterwards(work: impl FnOnce()) {
    if link::has_watches() && entry::is_mpi_thread() && link::is_open() {
        let errno = std::io::Error::last_os_error().raw_os_error().unwrap_or_default();
        entry::locked(work);
        super::fail_with(errno);
    }
}

fn path_at<'a>(text: *const c_char) -> &'a Path {
    OsStr::from_bytes(bytes_of(text)).as_ref()
}

interpose! {
    fn rename(old: *const c_char, new: *const c_char) -> c_int => |real, _| {
        renaming((old, new), || real(old, new))
    }

    fn renameat(from: c_int, old: *const c_char, to: c_int, new: *const c_char) -> c_int => |real, _| {
        renaming((old, new), || real(from, old, to, new))
    }

    fn pwrite(fd: c_int, bytes: usize, length: usize, offset: i64) -> isize => |real, _| {
        changing(Function::PWRITE, || real(fd, bytes, length, offset))
    }

    fn pwrite64(fd: c_int, bytes: usize, length: usize, offset: i64) -> isize => |real, _| {
        changing(Function::PWRITE, || real(fd, bytes, length, offset))
    }

    fn unlink(path: *const c_char) -> c_int => |real, _| { changing(Function::UNLINK, || real(path)) }

    fn unlinkat(folder: c_int, path: *const c_char, flags: c_int) -> c_int => |real, _| {
        changing(Function::UNLINK, || real(folder, path, flags))
    }

    fn remove(path: *const c_char) -> c_int => |real, _| { changing(Function::UNLINK, || real(path)) }
}
