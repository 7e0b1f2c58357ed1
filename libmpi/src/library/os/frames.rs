//! What is loaded into the process, and where in it the rank is.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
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

#[allow(improper_ctypes)]
unsafe extern "C" {
    safe fn dl_iterate_phdr(
        visit: extern "C" fn(&Segments, usize, &mut (File, usize)) -> c_int,
        state: &mut (File, usize),
    ) -> c_int;
    fn backtrace(addresses: *mut usize, room: c_int) -> c_int;
    fn dladdr1(address: usize, info: *mut [usize; 4], object: *mut *const Object, flags: c_int) -> c_int;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
}

fn object_at(address: usize) -> Option<&'static Object> {
    const LINK_MAP: c_int = 2;
    let mut object = std::ptr::null();
    // SAFETY: the array is as large as a `Dl_info`, and an object with a frame on the stack stays loaded.
    unsafe { if dladdr1(address, &mut [0; 4], &mut object, LINK_MAP) == 0 { None } else { object.as_ref() } }
}

/// The callers of the library, innermost first.
pub fn callers() -> Vec<Frame> {
    let mut addresses = [0; MOST_FRAMES];
    // SAFETY: the array has that much room.
    let depth = unsafe { backtrace(addresses.as_mut_ptr(), MOST_FRAMES as c_int) } as usize;
    let own = object_at(callers as *const () as usize).map(|object| object.bias);
    let frame = |&address: &usize| {
        let object = object_at(address).filter(|object| Some(object.bias) != own)?;
        let file = match bytes_of(object.path) {
            [] => std::env::current_exe().ok()?.to_string_lossy().into(),
            path => String::from_utf8_lossy(path).into(),
        };
        Some(Frame { file, offset: (address - object.bias) as u64 })
    };
    addresses[..depth].iter().filter_map(frame).collect()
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
    const LOADED: u32 = 1;
    const WRITABLE: u32 = 2;

    extern "C" fn visit(object: &Segments, _: usize, (memory, left): &mut (File, usize)) -> c_int {
        // SAFETY: the loader gives that many.
        let segments = unsafe { std::slice::from_raw_parts(object.first, object.count.into()) };
        for segment in
            segments.iter().filter(|segment| segment.kind == LOADED && segment.flags & WRITABLE == 0)
        {
            let Some(rest) = left.checked_sub(segment.size) else { continue };
            let start = object.bias + segment.address;
            *left = rest;
            // SAFETY: it only reads the segment in.
            unsafe { sys::madvise(start & !4095, segment.size + start % 4096, sys::MADV_POPULATE_READ) };
            let mut byte = [0];
            _ = memory
                .read_exact_at(&mut byte, start as u64)
                .and_then(|()| memory.write_all_at(&byte, start as u64));
        }
        0
    }

    if let Ok(memory) = File::options().read(true).write(true).open("/proc/self/mem") {
        dl_iterate_phdr(visit, &mut (memory, MOST_BYTES));
    }
}
