//! Looking at a program before it runs: whether it can, which MPI it was built for, and what it imports.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, Endianness, Object, ObjectSymbol, ReadCache};
use rankfall_libmpi::UNSUPPORTED;
use rankfall_libmpi::protocol::Abi;
use rankfall_models::spec::Environment;

const MOST_INTERPRETERS: u32 = 4;
const HOST: Architecture =
    if cfg!(target_arch = "x86_64") { Architecture::X86_64 } else { Architecture::Aarch64 };

pub struct Binary {
    /// Absolute, with its links unresolved: Python finds its environment by them.
    pub path: PathBuf,
    /// `None` for a program that loads MPI later, if at all.
    pub abi: Option<Abi>,
    /// The executable first, and each library that it needs, with where the loader finds it.
    objects: Vec<(String, Option<PathBuf>)>,
}

/// With the status that a shell gives.
pub struct Unrunnable {
    pub status: u8,
    pub why: String,
}

impl Unrunnable {
    pub const CANNOT_RUN: u8 = 126;
    pub const NOT_FOUND: u8 = 127;
}

impl Binary {
    pub fn inspect(program: &OsStr, env: &Environment) -> Result<Self, Unrunnable> {
        let path = find(program, env)?;
        let refuse = |why| Unrunnable {
            status: Unrunnable::CANNOT_RUN,
            why: format!("cannot run {}: {why}", program.display()),
        };
        let executable =
            (0..MOST_INTERPRETERS).fold(path.clone(), |path, _| interpreter_of(&path).unwrap_or(path));
        let loader = loader_of(&executable).map_err(refuse)?;
        let needed = libraries(&loader, &executable, env).map_err(refuse)?;
        let is_main = |name: &str| ["libmpi.so.", "libmpich.so."].iter().any(|stem| name.starts_with(stem));
        if let Some((name, _)) =
            needed.iter().find(|(name, _)| is_main(name) && Abi::of_library(name).is_none())
        {
            return Err(refuse(format!(
                "it needs {name}, whose ABI is not MPICH's, Open MPI's since 3.0, or the standard one"
            )));
        }
        let abi = needed.iter().find_map(|(name, _)| Abi::of_library(name));
        Ok(Self {
            path,
            abi,
            objects: [(String::new(), Some(executable))].into_iter().chain(needed).collect(),
        })
    }

    pub fn usual_stack(&self) -> &'static str {
        if self.abi == Some(Abi::OpenMpi) { "openmpi-4.1" } else { "mpich-4.0" }
    }

    /// Whether it loads MPI later, and is installed beside MPICH, as a Python may be.
    pub(super) fn has_mpich_beside(&self) -> bool {
        self.abi.is_none()
            && self.path.ancestors().nth(2).is_some_and(|prefix| prefix.join("lib/libmpi.so.12").exists())
    }

    /// The MPI libraries that it names.
    pub fn mpi_libraries(&self) -> impl Iterator<Item = &str> {
        self.objects.iter().map(|(name, _)| name.as_str()).filter(|name| Abi::of_library(name).is_some())
    }

    /// The libraries that ours takes the place of. A layer for another language runs on ours, if it is there.
    pub(super) fn replaced(&self) -> BTreeSet<&str> {
        let is_layer = |name: &str| ["fort", "cxx", "usempi"].iter().any(|mark| name.contains(mark));
        let named = self
            .objects
            .iter()
            .filter(|(name, path)| Abi::of_library(name).is_some() && !(is_layer(name) && path.is_some()));
        let usual = ["libmpi.so.12", "libmpich.so.12", "libmpi.so.40", "libmpi_mpifh.so.40"];
        let usual = usual.into_iter().filter(|_| self.abi.is_none());
        named.map(|(name, _)| name.as_str()).chain(usual).collect()
    }

    /// The functions that would stop the job, each with the file that imports it.
    pub fn unsupported_imports(&self) -> BTreeSet<(&'static str, &Path)> {
        let own = self.objects.iter().filter(|(name, _)| Abi::of_library(name).is_none());
        let mut found = BTreeSet::new();
        for path in own.filter_map(|(_, path)| path.as_deref()) {
            let Ok(data) = File::open(path).map(ReadCache::new) else { continue };
            let Ok(elf) = ElfFile64::<Endianness, _>::parse(&data) else { continue };
            let imports = elf.dynamic_symbols().filter(ObjectSymbol::is_undefined);
            found.extend(imports.filter_map(|symbol| Some((unsupported(symbol.name().ok()?)?, path))));
        }
        found
    }
}

/// Takes the profiling and Fortran spellings too.
fn unsupported(symbol: &str) -> Option<&'static str> {
    let name = symbol.trim_start_matches(['P', 'p']).trim_end_matches('_').trim_end_matches("_f08");
    UNSUPPORTED.iter().copied().find(|known| known.eq_ignore_ascii_case(name))
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// As launchers do, it looks in the current folder when the path has nothing.
fn find(program: &OsStr, env: &Environment) -> Result<PathBuf, Unrunnable> {
    let search = env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    let folders = std::env::split_paths(&search).filter(|_| !program.as_bytes().contains(&b'/'));
    let path =
        folders.map(|folder| folder.join(program)).find(|path| is_executable(path)).unwrap_or(program.into());
    let (status, why) = match std::path::absolute(&path) {
        Ok(path) if is_executable(&path) => return Ok(path),
        _ if path.exists() => (Unrunnable::CANNOT_RUN, "it is not an executable file"),
        _ => (Unrunnable::NOT_FOUND, "there is no such program"),
    };
    Err(Unrunnable { status, why: format!("cannot run {}: {why}", program.display()) })
}

fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let line = BufReader::new(File::open(script).ok()?.take(4096)).split(b'\n').next()?.ok()?;
    let word = line.strip_prefix(b"#!")?.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())?;
    Some(OsStr::from_bytes(word).into())
}

fn loader_of(executable: &Path) -> Result<PathBuf, String> {
    const SET_ID: u32 = 0o6000;
    let file = File::open(executable).map_err(|cause| format!("{}: {cause}", executable.display()))?;
    if file.metadata().is_ok_and(|it| it.permissions().mode() & SET_ID != 0) {
        return Err("it is set-user-ID or set-group-ID, so no library can be put in its MPI's place".into());
    }
    let data = ReadCache::new(file);
    let elf = ElfFile64::<Endianness, _>::parse(&data).ok().filter(|elf| elf.architecture() == HOST);
    let elf = elf.ok_or("it is neither a script nor an executable for this machine")?;
    let loader = elf.elf_program_headers().iter().find_map(|it| it.interpreter(elf.endian(), &data).ok()?);
    let relink = "link it dynamically, so that rankfall's library can take the place of its MPI";
    let loader = Path::new(OsStr::from_bytes(loader.ok_or(format!("it is statically linked; {relink}"))?));
    match elf
        .dynamic_symbols()
        .chain(elf.symbols())
        .any(|it| it.is_definition() && it.name() == Ok("PMPI_Comm_rank"))
    {
        true => Err(format!("its MPI is statically linked into it; {relink}")),
        false if loader.to_string_lossy().contains("musl") => {
            Err("it needs musl, and rankfall's library needs glibc".into())
        }
        false => Ok(loader.into()),
    }
}

/// The loader lists them, and runs none of their code.
fn libraries(
    loader: &Path,
    executable: &Path,
    env: &Environment,
) -> Result<Vec<(String, Option<PathBuf>)>, String> {
    let mut listing = Command::new(loader);
    // A program's own folder, to the loader, is that of the file and not of a link to it.
    listing
        .arg(fs::canonicalize(executable).unwrap_or(executable.into()))
        .envs(env)
        .env("LD_TRACE_LOADED_OBJECTS", "1");
    let listed =
        listing.stdin(Stdio::null()).output().map_err(|cause| format!("{}: {cause}", loader.display()))?;
    let library = |line: &str| {
        let (name, place) = line.trim().split_once(" => ")?;
        Some((name.to_owned(), place.rsplit_once(" (0x").map(|(path, _)| path.into())))
    };
    Ok(String::from_utf8_lossy(&listed.stdout).lines().filter_map(library).collect())
}
