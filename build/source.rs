//! A digest of the source that decides what a run gives, the same in any checkout of it.

use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

/// A packaged crate has only the first, and pins the releases of the others.
pub const FOLDERS: [&str; 5] = ["src", "libmpi/src", "stacks/src", "models/src", "sim/src"];
/// Commands that no search uses.
const UNRELATED: [&str; 3] = ["src/diagnose", "src/import", "src/replay"];

/// FNV-1a, since the standard library's hash may change with the compiler.
pub fn digest(root: &Path) -> io::Result<String> {
    let mut digest: u64 = 0xcbf2_9ce4_8422_2325;
    for folder in FOLDERS.map(|folder| root.join(folder)).into_iter().filter(|folder| folder.is_dir()) {
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            let is_source = !entry.file_name().as_encoded_bytes().starts_with(b".")
                && entry.path().extension().is_some_and(|ending| ending == "rs" || ending == "toml");
            if is_source && !UNRELATED.iter().any(|folder| entry.path().starts_with(root.join(folder))) {
                for byte in fs::read(entry.path())?.into_iter().filter(|&byte| byte != b'\r') {
                    digest = (digest ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
                }
            }
        }
    }
    Ok(format!("{digest:016x}"))
}
