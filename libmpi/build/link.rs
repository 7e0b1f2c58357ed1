//! Builds the shared library, and the empty one that stands in for a real MPI's.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::Result;

const SONAME: &str = "libmpi_abi.so.1";

pub fn build(out: &Path, target: &str) -> Result<()> {
    let cc = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let (extended, library) = (out.join("extended.o"), out.join(SONAME));
    run(Command::new(&cc).args(["-c", "-O2", "-fPIC", "src/library/extended.c", "-o"]).arg(&extended))?;

    // Rust links the shared unwinder, which every rank would have to initialise. This puts the static one in its place.
    fs::write(out.join("libgcc_s.so"), "INPUT(-lgcc_eh -lgcc)")?;
    let is_release = env::var("PROFILE")? == "release";
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args([
        "src/lib.rs",
        "--crate-name=mpi",
        "--crate-type=cdylib",
        "--edition=2024",
        "--cap-lints=allow",
    ]);
    rustc.args(["--cfg=loaded", "--cfg=runs_programs", "--target", target, "-o"]).arg(&library);
    // The unwind tables and frame pointers let a rank say where it is. Being initialised first lets it fork before any thread starts.
    rustc.args(if is_release {
        &["-Copt-level=2", "-Clto", "-Ccodegen-units=1"][..]
    } else {
        &["-Copt-level=1"]
    });
    rustc.arg("-L").arg(out);
    for option in [
        "panic=abort",
        "force-unwind-tables=yes",
        "force-frame-pointers=yes",
        "strip=debuginfo",
        &format!("linker={cc}"),
    ] {
        rustc.args(["-C", option]);
    }
    rustc.arg(format!("-Clink-arg=-Wl,-soname,{SONAME},-z,initfirst"));
    run(rustc.arg(format!("-Clink-arg={}", extended.display())))?;

    let placeholder = "x".repeat(120);
    println!("cargo::rustc-env=RANKFALL_PLACEHOLDER={placeholder}");
    let mut stand_in = Command::new(&cc);
    stand_in.args([
        "-shared",
        "-nostdlib",
        "-s",
        &format!("-Wl,-soname,{placeholder},--no-as-needed,-z,noexecstack,-z,norelro,-z,noseparate-code"),
    ]);
    run(stand_in.arg(library).arg("-o").arg(out.join("stand-in.so")))
}

fn run(command: &mut Command) -> Result<()> {
    match command.status()?.success() {
        true => Ok(()),
        false => Err(format!("{command:?} failed").into()),
    }
}
