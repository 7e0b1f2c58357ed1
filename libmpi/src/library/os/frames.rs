//! What is loaded into the process, and where in it the rank is.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::files::bytes_of;
use crate::protocol::Frame;
use crate::sys;

const MOST_FRAMES: usize = 64;

/// The public part of the loader's `link_map`.
#[repr(C)]
struct Object {
    bias: usize,
    path: *const c_char,
    dynamic: *const [usize; 2],
    next: *const Object,
}

/// The start of a `dl_phdr_info`.
#[repr(C)]
struct Segments {
    bias: usize,
    path: usize,
    first: *const Segment,
    count: u16,
}

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical: usize,
    size: usize,
    rest: [usize; 2],
}

type Visit<'a> = &'a mut dyn FnMut(usize, &[Segment]);

#[allow(improper_ctypes)]
unsafe extern "C" {
    safe fn dl_iterate_phdr(
        with: extern "C" fn(&Segments, usize, &mut Visit) -> c_int,
        visit: &mut Visit,
    ) -> c_int;
    safe fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, &mut Vec<usize>) -> c_int,
        addresses: &mut Vec<usize>,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: &mut c_int) -> usize;
    fn dladdr1(address: usize, info: *mut [usize; 4], object: *mut *const Object, flags: c_int) -> c_int;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
}

fn object_at(address: usize) -> Option<&'static Object> {
    const LINK_MAP: c_int = 2;
    let mut object = std::ptr::null();
    // SAFETY: the array is as large as a `Dl_info`, and an object with a frame on the stack stays loaded.
    unsafe { if dladdr1(address, &mut [0; 4], &mut object, LINK_MAP) == 0 { None } else { object.as_ref() } }
}

pub fn path_at(address: usize) -> Option<String> {
    match bytes_of(object_at(address)?.path) {
        [] => Some(std::env::current_exe().ok()?.to_string_lossy().into()),
        path => Some(String::from_utf8_lossy(path).into()),
    }
}

/// `None` in the library itself.
pub fn frame_at(address: usize) -> Option<Frame> {
    let own = object_at(frame_at as *const () as usize).map(|object| object.bias);
    let object = object_at(address).filter(|object| Some(object.bias) != own)?;
    Some(Frame::Code { file: path_at(address)?, offset: (address - object.bias) as u64 })
}

/// The return addresses, innermost first.
pub fn stack() -> Vec<usize> {
    extern "C" fn visit(context: *mut c_void, addresses: &mut Vec<usize>) -> c_int {
        let mut is_interrupted = 0;
        // SAFETY: the context is the unwinder's own.
        let address = unsafe { _Unwind_GetIPInfo(context, &mut is_interrupted) };
        // A signal stops a frame at an instruction, and a call stops it past one.
        addresses.push(address + is_interrupted as usize);
        (addresses.len() == MOST_FRAMES).into()
    }
    let mut addresses = Vec::with_capacity(MOST_FRAMES);
    _Unwind_Backtrace(visit, &mut addresses);
    addresses
}

/// The callers of the library, innermost first.
pub fn callers() -> Vec<Frame> {
    stack().into_iter().filter_map(frame_at).collect()
}

/// The addresses of the program's own file.
pub fn executable() -> Range<usize> {
    let mut all = None;
    each_object(&mut |bias, segments| {
        all.get_or_insert_with(|| {
            bias..bias + segments.iter().map(|it| it.address + it.size).max().unwrap_or_default()
        });
    });
    all.unwrap_or_default()
}

/// With its bias and its loaded segments. The executable comes first.
fn each_object(mut visit: Visit) {
    const LOADED: u32 = 1;
    extern "C" fn with(object: &Segments, _: usize, visit: &mut Visit) -> c_int {
        // SAFETY: the loader gives that many.
        let segments = unsafe { std::slice::from_raw_parts(object.first, object.count.into()) };
        segments
            .split(|segment| segment.kind != LOADED)
            .filter(|run| !run.is_empty())
            .for_each(|run| visit(object.bias, run));
        0
    }
    dl_iterate_phdr(with, &mut visit);
}

/// The names of the libraries that each loaded object needs, in the order in which they were loaded.
pub fn needed_libraries() -> Vec<&'static CStr> {
    const LAZY: c_int = 1;
    const NEEDED: usize = 1;
    const STRINGS: usize = 5;
    let mut names = Vec::new();
    // SAFETY: the program's handle is its `link_map`, which heads the list. Each dynamic section ends with a zero tag,
    // and the loader has relocated the address of the strings wherever something is needed.
    unsafe {
        let first = dlopen(std::ptr::null(), LAZY).cast::<Object>().as_ref();
        let objects = std::iter::successors(first, |object| object.next.as_ref());
        // The library and its stand-ins are the only files that come through /proc.
        for object in objects.filter(|object| !bytes_of(object.path).starts_with(b"/proc/")) {
            let entries = (0..).map(|index| *object.dynamic.add(index)).take_while(|&[tag, _]| tag != 0);
            let Some([_, strings]) = entries.clone().find(|&[tag, _]| tag == STRINGS) else { continue };
            let needed = entries.filter(|&[tag, _]| tag == NEEDED);
            names.extend(needed.map(|[_, offset]| CStr::from_ptr((strings + offset) as _)));
        }
    }
    names
}

/// `fork` leaves out the page tables of a mapping that was never written, and each rank would then take dozens of page
/// faults to get its code back. So one byte of each small library is written, as it is. A refusal costs only speed.
pub fn share_page_tables() {
    const MOST_BYTES: usize = 8 << 20;
    const WRITABLE: u32 = 2;

    let Ok(memory) = File::options().read(true).write(true).open("/proc/self/mem") else { return };
    let mut left = MOST_BYTES;
    each_object(&mut |bias, segments| {
        for segment in segments.iter().filter(|segment| segment.flags & WRITABLE == 0) {
            let Some(rest) = left.checked_sub(segment.size) else { continue };
            let (start, mut byte) = (bias + segment.address, [0]);
            left = rest;
            sys::is_readable(&(start..start + segment.size));
            _ = memory
                .read_exact_at(&mut byte, start as u64)
                .and_then(|()| memory.write_all_at(&byte, start as u64));
        }
    });
}
