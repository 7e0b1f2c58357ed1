//! `slurm.conf`: its grammar, which `topology.conf` shares, and its node and partition lines.

use std::collections::BTreeMap;

use rankfall_models::{Bytes, NodeId};

use super::facts::{Facts, Place};
use super::{File, topology};
use crate::Error;
use crate::text::quote;

pub(super) fn recognises(file: &File) -> bool {
    const KEYS: [&str; 7] = [
        "NodeName",
        "SwitchName",
        "BlockName",
        "PartitionName",
        "ClusterName",
        "SlurmctldHost",
        "ControlMachine",
    ];
    let mut keys = file.lines().filter_map(|(_, line)| line.split_once('='));
    keys.any(|(key, _)| KEYS.iter().any(|known| known.eq_ignore_ascii_case(key.trim())))
}

pub(super) fn read(file: &File, facts: &mut Facts) -> Result<(), Error> {
    Reader { facts, defaults: BTreeMap::new(), cluster: String::new(), included: Vec::new() }.read(file)
}

/// One line's `Key=value` pairs. Keys match in any case, and the last of a key stands.
#[derive(Clone)]
pub(super) struct Record {
    pub place: Place,
    pairs: Vec<(String, String)>,
}

impl Record {
    fn parse(place: Place, line: &str) -> Result<Self, Error> {
        let (mut pairs, mut rest) = (Vec::new(), line.trim());
        while !rest.is_empty() {
            let pair = rest.split_once('=').filter(|(key, _)| key.split_whitespace().count() == 1);
            let (key, after) =
                pair.ok_or_else(|| place.error(format!("expected Key=value at {}", quote(rest))))?;
            let (value, after) = Self::value(after).ok_or_else(|| place.error("a `\"` is never closed"))?;
            pairs.push((key.trim().to_owned(), value.to_owned()));
            rest = after.trim_start();
        }
        Ok(Self { place, pairs })
    }

    /// The value that starts `text`, and what follows it.
    fn value(text: &str) -> Option<(&str, &str)> {
        if let Some(inside) = text.trim_start().strip_prefix('"') {
            return inside.split_once('"');
        }
        let (word, rest) =
            text.trim_start().split_once(char::is_whitespace).unwrap_or((text.trim_start(), ""));
        let is_next_pair = text.starts_with(char::is_whitespace) && word.contains('=');
        Some(if is_next_pair { ("", text) } else { (word, rest) })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs
            .iter()
            .rev()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value.as_str())
    }

    /// The value of the key that starts the line.
    pub fn subject(&self) -> Result<&str, Error> {
        let (key, value) = &self.pairs[0];
        if value.is_empty() { Err(self.place.error(format!("{key} has no value"))) } else { Ok(value) }
    }

    /// Of the first of `keys` that is there.
    fn count(&self, keys: &[&str]) -> Result<Option<u32>, Error> {
        keys.iter().find_map(|key| Some(self.place.count(key, self.get(key)?))).transpose()
    }

    pub fn warn_of_keys_other_than(&self, used: &[&str], facts: &mut Facts) {
        for (key, _) in &self.pairs[1..] {
            if !used.iter().any(|known| known.eq_ignore_ascii_case(key)) {
                facts.warnings.ignored(&self.place, "keys", key);
            }
        }
    }
}

/// Lines without comments, and joined where one ends in a backslash.
fn statements(file: &File) -> Vec<(Place, String)> {
    let mut statements: Vec<(Place, String)> = Vec::new();
    let mut continued = false;
    for (place, line) in file.lines() {
        let comment = line.match_indices('#').find(|&(at, _)| !line[..at].ends_with('\\'));
        let line = line[..comment.map_or(line.len(), |(at, _)| at)].trim_end();
        let text = line.strip_suffix('\\').unwrap_or(line);
        match statements.last_mut().filter(|_| continued) {
            Some((_, start)) => *start += text,
            None if line.is_empty() => {}
            None => statements.push((place, text.into())),
        }
        continued = line.ends_with('\\');
    }
    statements
}

#[rustfmt::skip]
const NODE_KEYS: [&str; 11] = [
    "CPUs", "Procs", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore",
    "RealMemory", "MemSpecLimit", "NodeAddr", "NodeHostname",
];

struct Reader<'a> {
    facts: &'a mut Facts,
    /// What `NodeName=DEFAULT` lines have said so far.
    defaults: BTreeMap<&'static str, String>,
    cluster: String,
    included: Vec<std::path::PathBuf>,
}

impl Reader<'_> {
    fn read(&mut self, file: &File) -> Result<(), Error> {
        for (place, line) in statements(file) {
            match line.trim().split_once(char::is_whitespace) {
                Some((word, path)) if word.eq_ignore_ascii_case("include") => {
                    self.include(file, path, &place)?
                }
                _ => self.statement(place, &line)?,
            }
        }
        Ok(())
    }

    fn statement(&mut self, place: Place, line: &str) -> Result<(), Error> {
        let (key, value) = line.split_once('=').map_or((line.trim(), ""), |(key, value)| (key.trim(), value));
        let record = || Record::parse(place.clone(), line);
        match key.to_ascii_lowercase().as_str() {
            "" => {}
            "nodename" => self.nodes(record()?)?,
            "partitionname" | "nodeset" => self.partition(&record()?)?,
            "switchname" | "blockname" => topology::read(&record()?, self.facts)?,
            "clustername" => self.cluster = value.trim().to_lowercase(),
            "cpualloc" => {
                return Err(place.error("this is `scontrol show node` output; give slurm.conf instead"));
            }
            _ if line.contains('=') => self.facts.warnings.ignored(&place, "keys", key),
            _ => self.facts.warnings.add(&place, format!("ignored {}, which is no Key=value", quote(key))),
        }
        Ok(())
    }

    /// A copy beside the including file comes first, since these files are often read away from their cluster.
    fn include(&mut self, from: &File, path: &str, place: &Place) -> Result<(), Error> {
        const MOST: usize = 200;
        let path = std::path::PathBuf::from(path.trim().trim_matches('"').replace("%c", &self.cluster));
        let beside =
            path.file_name().filter(|_| path.is_absolute()).map(|name| from.path.with_file_name(name));
        let stated = from.path.parent().map(|folder| folder.join(&path));
        let Some(found) = beside.into_iter().chain(stated).find(|path| path.is_file()) else {
            let warning =
                format!("ignored `Include {}`, which is not here; pass that file too", path.display());
            self.facts.warnings.add(place, warning);
            return Ok(());
        };
        let identity = found.canonicalize().map_err(|error| place.error(error))?;
        if self.included.contains(&identity) {
            return Ok(());
        }
        if self.included.len() == MOST {
            return Err(place.error(format!("more than {MOST} files are included, which is the limit")));
        }
        self.included.push(identity);
        self.read(&File::read(&found)?)
    }

    fn nodes(&mut self, mut record: Record) -> Result<(), Error> {
        record.warn_of_keys_other_than(&NODE_KEYS, self.facts);
        if record.subject()?.eq_ignore_ascii_case("default") {
            self.defaults
                .extend(NODE_KEYS.iter().filter_map(|&key| Some((key, record.get(key)?.to_owned()))));
            return Ok(());
        }
        record.pairs.splice(1..1, self.defaults.iter().map(|(&key, value)| (key.to_owned(), value.clone())));
        let (slots, memory) = (cpus(&record)?, memory(&record)?);
        let ids = self.facts.add_hosts(record.subject()?, &record.place)?;
        for &id in &ids {
            self.facts.set_slots(id, record.place.states(slots));
            if let Some(memory) = memory {
                self.facts.set_memory(id, record.place.states(memory));
            }
        }
        self.aliases(&record, &ids)
    }

    /// Other files may know a node by its address.
    fn aliases(&mut self, record: &Record, ids: &[NodeId]) -> Result<(), Error> {
        for list in ["NodeHostname", "NodeAddr"].iter().filter_map(|key| record.get(key)) {
            for (alias, &id) in self.facts.expand(list, &record.place)?.iter().zip(ids) {
                self.facts.hosts.alias(id, alias);
            }
        }
        Ok(())
    }

    fn partition(&mut self, record: &Record) -> Result<(), Error> {
        record.warn_of_keys_other_than(&["Nodes", "Default"], self.facts);
        let (name, partitions) = (record.subject()?, &mut self.facts.partitions);
        let is_set = record.get("NodeSet").is_some();
        let table = if is_set { &mut partitions.sets } else { &mut partitions.nodes };
        let inherited = table.get("DEFAULT").map(|nodes| nodes.value.as_str());
        if let Some(nodes) = record.get("Nodes").or(inherited).map(str::to_owned) {
            let name = if name.eq_ignore_ascii_case("default") { "DEFAULT" } else { name };
            table.insert(name.into(), record.place.states(nodes));
        }
        if record.get("Default").is_some_and(|answer| answer.eq_ignore_ascii_case("yes")) {
            partitions.default = Some(name.into());
        }
        Ok(())
    }
}

/// Without `CPUs`, the product of the parts, each of which is 1 unless given.
fn cpus(record: &Record) -> Result<u32, Error> {
    if let Some(cpus) = record.count(&["CPUs", "Procs"])? {
        return Ok(cpus);
    }
    let parts: [&[&str]; 4] =
        [&["Boards"], &["SocketsPerBoard", "Sockets"], &["CoresPerSocket"], &["ThreadsPerCore"]];
    parts.iter().try_fold(1, |product: u32, keys| {
        product
            .checked_mul(record.count(keys)?.unwrap_or(1))
            .ok_or_else(|| record.place.error("too many CPUs"))
    })
}

/// `RealMemory=1` is Slurm's default, and says nothing.
fn memory(record: &Record) -> Result<Option<Bytes>, Error> {
    let reserved = record.get("MemSpecLimit").and_then(|text| text.parse().ok()).unwrap_or(0);
    let real = record.count(&["RealMemory"])?.filter(|&real| real > reserved.max(1));
    Ok(real.map(|real| Bytes::mib((real - reserved).into())))
}
