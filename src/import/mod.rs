//! From a cluster's own files to a scenario.
//!
//! Each format's reader adds to one set of [`facts`]. From those, [`size`], [`stack`] and [`network`] decide
//! what the scenario holds, and say what they had to assume; [`write`] puts it in TOML.

mod batch;
mod facts;
mod hostfile;
mod ibnetdiscover;
mod network;
mod rehearsal;
mod size;
mod slurm;
mod stack;
mod topology;
mod ulimit;
mod warnings;
mod write;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Serialize;

use self::facts::{Facts, Place};
#[cfg(runs_programs)]
pub use self::{
    batch::mpirun::per_node as ranks_per_node_in, batch::mpirun::values as launcher_values,
    hostfile::hosts_in,
};
use crate::text::{escape, quote};
use crate::{Error, Scenario, files};

/// Each count is `None` where the files do not say.
#[derive(Serialize)]
pub(crate) struct Imported {
    pub nodes: Option<u32>,
    pub switches: Option<usize>,
    pub slots: Option<u64>,
    pub warnings: Vec<String>,
    pub toml: String,
}

pub(crate) struct File {
    path: PathBuf,
    name: Rc<str>,
    text: String,
}

impl File {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (name, text) = match path.to_str() {
            Some("-") => ("stdin".into(), files::read_text_from(files::stdin(), "stdin")?),
            _ => (path.display().to_string(), files::read_text(path)?),
        };
        Ok(Self { path: path.into(), name: name.into(), text: text.replace('\r', "\n") })
    }

    fn lines(&self) -> impl Iterator<Item = (Place, &str)> {
        (1..).map(|line| Place { file: self.name.clone(), line }).zip(self.text.lines())
    }
}

/// From the general to the particular, which is the order in which they are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    Slurm,
    Ibnetdiscover,
    Ulimit,
    Hostfile,
    Batch,
}

impl Format {
    /// By content alone. A script may hold any of the others, and any word may be a host.
    fn of(file: &File) -> Result<Self, Error> {
        match file {
            _ if batch::is_marked(file) => Ok(Self::Batch),
            _ if slurm::recognises(file) => Ok(Self::Slurm),
            _ if ibnetdiscover::recognises(file) => Ok(Self::Ibnetdiscover),
            _ if ulimit::recognises(file) => Ok(Self::Ulimit),
            _ if batch::launches(file) => Ok(Self::Batch),
            _ if hostfile::recognises(file) => Ok(Self::Hostfile),
            _ => Err(unrecognised(file)),
        }
    }

    fn read(self, file: &File, facts: &mut Facts) -> Result<(), Error> {
        match self {
            Self::Slurm => slurm::read(file, facts),
            Self::Ibnetdiscover => ibnetdiscover::read(file, facts),
            Self::Ulimit => ulimit::read(file, facts),
            Self::Hostfile => {
                hostfile::read(file, facts).map_err(|error| error.help("it was read as a hostfile"))
            }
            Self::Batch => batch::read(file, facts),
        }
    }
}

fn unrecognised(file: &File) -> Error {
    let first = file.lines().find(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let error = match first {
        Some((place, line)) => {
            place.error(format!("{} starts no format that `import` knows", quote(line.trim())))
        }
        None => Error::input(format!("{} is empty, or holds only comments", file.name)),
    };
    error.help("it reads slurm.conf, topology.conf, ibnetdiscover's output, hostfiles, batch scripts and `ulimit -a`")
}

pub(crate) fn import(files: &[File]) -> Result<Imported, Error> {
    let mut known =
        files.iter().map(|file| Ok((Format::of(file)?, file))).collect::<Result<Vec<_>, Error>>()?;
    known.sort_by_key(|&(format, _)| format);
    let mut facts = Facts::default();
    for (format, file) in known {
        format.read(file, &mut facts)?;
    }
    if facts.hosts.len() == 0 && facts.script.is_none() && facts.nofile.is_none() && facts.memlock.is_none() {
        return Err(Error::input(format!("{} names no node", files[0].name))
            .help("pass the file that has the node lines"));
    }
    let size = size::decide(&mut facts)?;
    let mut stack = stack::decide(&mut facts)?;
    let networks = network::decide(&mut facts, &size.hosts, &stack.env);
    let describes = |error: Error| error.help("this is the scenario that the files describe");
    let draft = write::scenario(files, &facts, &size, &stack, &networks);
    rehearsal::rehearse(&draft, &size, &mut stack, &mut facts).map_err(describes)?;
    let toml = write::scenario(files, &facts, &size, &stack, &networks);
    let scenario = Scenario::parse(&toml).map_err(describes)?;
    let slots = facts.hosts.ids().filter_map(|id| batch::value(&facts.hosts[id].slots));
    let warnings = facts.warnings.into_lines().into_iter().chain(scenario.checked()?.warnings.clone());
    Ok(Imported {
        nodes: Some(facts.hosts.len()).filter(|&nodes| nodes > 0).or(size.asked.nodes),
        switches: networks.listed_switches,
        slots: slots.map(u64::from).reduce(|a, b| a + b).or(size.asked.ranks.map(u64::from)),
        warnings: warnings.map(|warning| escape(&warning).into()).collect(),
        toml,
    })
}
