//! The line that a Python program is at, by the interpreter's stable interface.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use super::files::bytes_of;
use crate::sys;

/// Each takes two words at most and gives one, which is how both supported processors pass them.
type Function = extern "C" fn(usize, usize) -> usize;

const NAMES: [&CStr; 10] = [
    c"Py_IsInitialized",
    c"PyGILState_Ensure",
    c"PyGILState_Release",
    c"PyEval_GetFrame",
    c"PyFrame_GetLineNumber",
    c"PyFrame_GetCode",
    c"PyObject_GetAttrString",
    c"PyUnicode_AsUTF8AndSize",
    c"Py_DecRef",
    c"PyErr_Occurred",
];

pub fn line() -> Option<(String, u32)> {
    static FUNCTIONS: OnceLock<Option<[Function; NAMES.len()]>> = OnceLock::new();
    // SAFETY: the name ends in a NUL, and a null address becomes `None`.
    let find = |name: &&CStr| unsafe {
        std::mem::transmute::<_, Option<Function>>(sys::dlsym(std::ptr::null_mut(), name.as_ptr()))
    };
    let found = FUNCTIONS.get_or_init(|| NAMES.iter().map(find).collect::<Option<Vec<_>>>()?.try_into().ok());
    let [is_running, lock, unlock, frame, line_of, code_of, attribute, text_of, release, raised] = (*found)?;
    if is_running(0, 0) as i32 == 0 {
        return None;
    }
    let state = lock(0, 0);
    // An exception that is on its way has to stay as it is.
    let frame = if raised(0, 0) == 0 { frame(0, 0) } else { 0 };
    let line = (frame != 0).then(|| {
        let code = code_of(frame, 0);
        let name = attribute(code, c"co_filename".as_ptr() as usize);
        let file = String::from_utf8_lossy(bytes_of(text_of(name, 0) as *const c_char)).into();
        [name, code].iter().for_each(|&object| _ = release(object, 0));
        (file, line_of(frame, 0) as u32)
    });
    unlock(state, 0);
    line
}
