//! The process as the simulation's: how it is born, and the functions of the C library that would tell it otherwise.

pub mod clock;
pub mod files;
pub mod fork_server;
pub mod frames;
pub mod last_words;
pub mod names;
mod python;
pub mod random;
pub mod sites;
pub mod sleep;
pub mod writing;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::protocol::{IDENTITY_VARIABLE, Identity, SERVER_VARIABLE};
use crate::sys;

/// Without one, the process is no part of a job, and the C library answers for itself.
static IDENTITY: OnceLock<Identity> = OnceLock::new();

pub fn identity() -> Option<&'static Identity> {
    IDENTITY.get()
}

/// The library is linked to be initialised first, before even the C library knows the environment.
#[used]
#[cfg_attr(loaded, unsafe(link_section = ".init_array"))]
static ON_LOAD: extern "C" fn(c_int, usize, *mut *const c_char) = on_load;

extern "C" fn on_load(_: c_int, _: usize, variables: *mut *const c_char) {
    let mut environment = Environment(variables);
    super::entry::note_first_thread();
    if let Some(socket) =
        environment.get(SERVER_VARIABLE).and_then(|text| text.parse().ok()).filter(|&fd| fd >= 0)
    {
        fork_server::serve(socket, &mut environment);
    }
    if let Some(identity) = environment.get(IDENTITY_VARIABLE).and_then(Identity::parse) {
        names::note_process(&environment);
        clock::catch_up(identity.started);
        _ = IDENTITY.set(identity);
    }
}

/// The array that the kernel gave the process, which `environ` and `main` will point to.
pub struct Environment(*mut *const c_char);

impl Environment {
    fn find(&self, name: &str) -> Option<(*mut *const c_char, &'static [u8])> {
        // SAFETY: the array ends with a null pointer, and its strings last as long as the process.
        unsafe {
            let mut places = (0..).map(|index| self.0.add(index)).take_while(|&place| !(*place).is_null());
            places.find_map(|place| {
                Some((
                    place,
                    CStr::from_ptr(*place).to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?,
                ))
            })
        }
    }

    fn get(&self, name: &str) -> Option<&'static str> {
        str::from_utf8(self.find(name)?.1).ok()
    }

    /// Takes `NAME=value`, for a variable that exists.
    fn replace(&mut self, assignment: &str) {
        if let Some((place, _)) = assignment.split_once('=').and_then(|(name, _)| self.find(name)) {
            // SAFETY: the place is in the array, and the string is never freed.
            unsafe { *place = format!("{assignment}\0").leak().as_ptr().cast() };
        }
    }
}

fn fail_with(errno: c_int) -> c_int {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe { *sys::__errno_location() = errno };
    -1
}

/// The definition that ours hides. That of a condition variable's wait has an older twin.
fn hidden(name: &CStr) -> usize {
    const NEXT: *mut c_void = usize::MAX as _;
    // SAFETY: both names end in a NUL.
    unsafe {
        let newer = (name == c"pthread_cond_timedwait" && cfg!(target_arch = "x86_64"))
            .then(|| sys::dlvsym(NEXT, name.as_ptr(), c"GLIBC_2.3.2".as_ptr()));
        newer.unwrap_or_else(|| sys::dlsym(NEXT, name.as_ptr())) as usize
    }
}

/// Defines functions of the C library. In a job the body answers, and may call the library's own as `real`.
macro_rules! interpose {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty => |$real:pat_param, $identity:pat_param| $body:block)+) => {$(
        $(#[$doc])*
        #[cfg_attr(loaded, unsafe(no_mangle))]
        pub extern "C" fn $name($($argument: $type),*) -> $result {
            fn real($($argument: $type),*) -> $result {
                static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
                let name = std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
                let address = *ADDRESS.get_or_init(|| $crate::library::os::hidden(name.unwrap_or_default()));
                // SAFETY: it is the C library's function of this name, which has this signature.
                let function = unsafe { std::mem::transmute::<usize, extern "C" fn($($type),*) -> $result>(address) };
                function($($argument),*)
            }
            match (real, $crate::library::os::identity()) {
                ($real, Some($identity)) => $body,
                _ => real($($argument),*),
            }
        }
    )+};
}

use interpose;
