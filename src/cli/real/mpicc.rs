//! `rankfall mpicc`

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use rankfall_libmpi::host::{HEADER, LIBRARY, SONAME};

use crate::cli::output;
use crate::scenario::command_line;
use crate::{Error, files};

const HELP: &str = "\
Compile a C or C++ program against rankfall's own mpi.h

Usage: rankfall mpicc [-show] ARGUMENTS...

The arguments go to cc, or to c++ if they name a C++ source; RANKFALL_CC names another compiler.
-show prints the command, and runs nothing. The program runs under `rankfall mpirun`.

Example:
  rankfall mpicc -g -O2 solver.c -o solver -lm
";

pub fn mpicc(arguments: Vec<OsString>) -> ExitCode {
    compile(arguments).inspect_err(output::report).map_or(ExitCode::from(2), |()| ExitCode::SUCCESS)
}

fn compile(mut arguments: Vec<OsString>) -> Result<(), Error> {
    if arguments.is_empty() || arguments == ["--help"] || arguments == ["-h"] {
        return output::print(HELP);
    }
    let shows =
        arguments.extract_if(.., |word| ["-show", "-showme", "--showme"].iter().any(|it| word == it)).count()
            > 0;
    let is_cxx = |word: &OsString| {
        Path::new(word)
            .extension()
            .is_some_and(|it| ["cc", "cpp", "cxx", "C"].iter().any(|known| it == *known))
    };
    let compiler =
        env::var_os("RANKFALL_CC").unwrap_or(if arguments.iter().any(is_cxx) { "c++" } else { "cc" }.into());
    let links = !arguments
        .iter()
        .any(|word| ["-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"].iter().any(|it| word == it))
        && (shows || arguments.iter().any(|word| !word.as_encoded_bytes().starts_with(b"-")));
    let folder = installed()?;
    let with_folder = |flag: &str| OsString::from_iter([flag.as_ref(), folder.as_os_str()]);
    arguments.insert(0, with_folder("-I"));
    if links {
        arguments.extend([with_folder("-L"), with_folder("-Wl,-rpath,"), "-lmpi_abi".into()]);
    }
    if shows {
        let words: Vec<_> =
            [&compiler].into_iter().chain(&arguments).map(|word| word.to_string_lossy().into()).collect();
        return output::print(&(command_line(&words) + "\n"));
    }
    let cause = Command::new(&compiler).args(arguments).exec();
    Err(Error::input(format!("cannot run {}: {cause}", compiler.display())))
}

/// The header and the library, in a folder of the user's cache that is named for their contents.
fn installed() -> Result<PathBuf, Error> {
    let mut digest = DefaultHasher::new();
    (HEADER, LIBRARY).hash(&mut digest);
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache
        .ok_or_else(|| Error::input("there is no folder to keep mpi.h in").help("set XDG_CACHE_HOME"))?;
    let folder = cache.join(format!("rankfall/mpi-{:016x}", digest.finish()));
    for (name, bytes) in [("mpi.h", HEADER.as_bytes()), (SONAME, LIBRARY), ("libmpi_abi.so", LIBRARY)] {
        if !fs::metadata(folder.join(name)).is_ok_and(|file| file.len() == bytes.len() as u64) {
            files::make_folder(&folder)
                .map_err(|error| error.help("XDG_CACHE_HOME can name another place"))?;
            files::update_whole(&folder.join(name), bytes)?;
        }
    }
    Ok(folder)
}
