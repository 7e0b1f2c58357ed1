//! Generates the entry points and `mpi.h` from the signatures in `src/library/calls`, and builds the shared library.

mod entry_points;
mod header;
mod link;
mod parameters;
mod signatures;
mod tables;

use std::path::PathBuf;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for folder in ["build", "src", "tables"] {
        println!("cargo::rerun-if-changed={folder}");
    }
    let functions = signatures::read("src/library/calls".as_ref())?;
    fs::write(out.join("names.rs"), entry_points::names(&functions) + &tables::error_classes())?;
    fs::write(out.join("exports.rs"), entry_points::exports(&functions))?;
    fs::write(out.join("tables.rs"), tables::rust())?;
    fs::write(out.join("mpi.h"), header::text(&functions))?;

    println!("cargo::rustc-check-cfg=cfg(runs_programs, loaded)");
    let target = env::var("TARGET")?;
    let is_supported = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target.as_str());
    if is_supported {
        println!("cargo::rustc-cfg=runs_programs");
        if env::var_os("CARGO_FEATURE_CARRIED").is_some() {
            link::build(&out, &target)?;
            println!("cargo::metadata=carried=yes");
        }
    }
    Ok(())
}
