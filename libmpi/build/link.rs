//! Builds the shared library, and the empty one that stands in for a real MPI's.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::Result;

const SONAME: &str = "libmpi_abi.so.1";

pub fn build(out: &Path, target: &str) -> Result<()> {
    let cc = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let (extended, library) = (out.join("extended.o"), out.join(SONAME));
    run(Command::new(&cc).args(["-c", "-O2", "-fPIC", "src/library/extended.c", "-o"]).arg(&extended))?;

    let level = if env::var("PROFILE")? == "release" { "opt-level=2" } else { "opt-level=1" };
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args([
        "src/lib.rs",
        "--crate-name=mpi",
        "--crate-type=cdylib",
        "--edition=2024",
        "--cap-lints=allow",
    ]);
    rustc.args(["--cfg=loaded", "--cfg=runs_programs", "--target", target, "-o"]).arg(&library);
    // The unwind tables let a rank say where it is. Being initialised first lets it fork before any thread starts.
    for option in
        [level, "panic=abort", "force-unwind-tables=yes", "strip=debuginfo", &format!("linker={cc}")]
    {
        rustc.args(["-C", option]);
    }
    rustc.arg(format!("-Clink-arg=-Wl,-soname,{SONAME},-z,initfirst"));
    run(rustc.arg(format!("-Clink-arg={}", extended.display())))?;

    let placeholder = "x".repeat(120);
    println!("cargo::rustc-env=RANKFALL_PLACEHOLDER={placeholder}");
    let mut stand_in = Command::new(&cc);
    stand_in.args(["-shared", "-nostdlib", "-s", &format!("-Wl,-soname,{placeholder},--no-as-needed")]);
    run(stand_in.arg(library).arg("-o").arg(out.join("stand-in.so")))
}

fn run(command: &mut Command) -> Result<()> {
    match command.status()?.success() {
        true => Ok(()),
        false => Err(format!("{command:?} failed").into()),
    }
}
