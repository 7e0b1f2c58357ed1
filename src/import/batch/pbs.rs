//! `#PBS` lines: PBS Pro's `select=4:ncpus=32:mpiprocs=32` and Torque's `nodes=4:ppn=32`.

use rankfall_models::Bytes;

use super::request::{self, Request};
use super::shell;
use crate::Error;
use crate::import::facts::Place;
use crate::import::warnings::Warnings;
use crate::text::quote;

pub(super) struct Directives<'a> {
    pub request: &'a mut Request,
    pub warnings: &'a mut Warnings,
    /// `mem` outside a chunk is for the whole job.
    pub job_memory: &'a mut Option<Bytes>,
    pub place: &'a Place,
}

/// Nodes that are asked for alike.
struct Chunk<'a> {
    nodes: u32,
    ranks: u32,
    memory: Option<Bytes>,
    host: Option<&'a str>,
}

impl Directives<'_> {
    pub fn read(&mut self, words: &[String]) -> Result<(), Error> {
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            let (option, joined) = word.split_at_checked(2).unwrap_or((word, ""));
            let separate = words.next_if(|next| joined.is_empty() && !next.starts_with('-'));
            let items = separate.map_or(joined, String::as_str).split(',').filter(|item| !item.is_empty());
            match option {
                "-l" => items.into_iter().try_for_each(|item| self.resource(item))?,
                "-v" => {
                    let pairs = items.filter_map(shell::assignment);
                    self.request
                        .env
                        .extend(pairs.map(|(name, value)| self.place.states((name.into(), value.into()))));
                }
                _ => self.warnings.ignored(
                    self.place,
                    "options",
                    if option.starts_with('-') { option } else { word },
                ),
            }
        }
        Ok(())
    }

    fn resource(&mut self, item: &str) -> Result<(), Error> {
        let place = self.place;
        let (key, text) = item.split_once('=').unwrap_or((item, ""));
        let count = || place.count(key, text).map(|count| Some(place.states(count)));
        match key.to_ascii_lowercase().as_str() {
            "select" | "nodes" => self.chunks(text)?,
            "procs" | "mppwidth" | "ncpus" => self.request.ranks = count()?,
            "mppnppn" => self.request.ranks_per_node = count()?,
            "mem" => *self.job_memory = Some(self.size(key, text)?),
            "pmem" => self.request.memory_per_cpu = Some(place.states(self.size(key, text)?)),
            "walltime" => {
                let units = [86_400, 3600, 60, 1];
                let time = request::clock(text, &units[3usize.saturating_sub(text.matches(':').count())..]);
                let wrong = || {
                    place
                        .error(format!("walltime is {}, which is not a time, such as `1:30:00`", quote(text)))
                };
                self.request.time =
                    Some(place.states(time.ok_or_else(wrong)?)).filter(|time| time.value.0 > 0);
            }
            _ => self.warnings.ignored(place, "resources", key),
        }
        Ok(())
    }

    /// Each chunk is taken to have a node to itself.
    fn chunks(&mut self, text: &str) -> Result<(), Error> {
        let chunks = text.split('+').map(|chunk| self.chunk(chunk)).collect::<Result<Vec<_>, _>>()?;
        let sum = |each: fn(&Chunk) -> u32| chunks.iter().map(each).fold(0, u32::saturating_add);
        let place = self.place;
        self.request.nodes = Some(place.states(sum(|chunk| chunk.nodes)));
        if chunks.iter().all(|chunk| chunk.ranks == chunks[0].ranks) {
            self.request.ranks_per_node = Some(place.states(chunks[0].ranks));
        } else {
            self.request.ranks = Some(place.states(sum(|chunk| chunk.nodes.saturating_mul(chunk.ranks))));
            self.warnings.add(place, "the chunks differ; their ranks are spread evenly");
        }
        self.request.memory_per_node =
            chunks.iter().filter_map(|chunk| chunk.memory).min().map(|size| place.states(size));
        let hosts: Vec<_> = chunks.iter().filter_map(|chunk| chunk.host).collect();
        self.request.hosts = (!hosts.is_empty()).then(|| place.states(hosts.join(",")));
        Ok(())
    }

    fn chunk<'a>(&mut self, text: &'a str) -> Result<Chunk<'a>, Error> {
        let mut chunk = Chunk { nodes: 1, ranks: 1, memory: None, host: None };
        for (index, field) in text.split(':').enumerate() {
            let (key, value) = field.split_once('=').unwrap_or(("", field));
            match key.to_ascii_lowercase().as_str() {
                "" if index == 0 && value.starts_with(char::is_alphabetic) => chunk.host = Some(value),
                "" if index == 0 => chunk.nodes = self.place.count("the number of nodes", value)?,
                "mpiprocs" | "ppn" if value != "0" => chunk.ranks = self.place.count(key, value)?,
                "mem" => chunk.memory = Some(self.size(key, value)?),
                "host" | "vnode" => chunk.host = Some(value),
                _ => self.warnings.ignored(self.place, "resources", if key.is_empty() { value } else { key }),
            }
        }
        Ok(chunk)
    }

    fn size(&self, key: &str, text: &str) -> Result<Bytes, Error> {
        let wrong =
            || self.place.error(format!("{key} is {}, which is not a size, such as `64gb`", quote(text)));
        request::size(text, "B").ok_or_else(wrong)
    }
}
