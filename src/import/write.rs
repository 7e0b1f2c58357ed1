//! The scenario as TOML, with each assumption in a comment above its key.

use rankfall_models::Vocabulary;
use rankfall_models::spec::LauncherChoice;
use rankfall_models::units::exact_delay;
use rankfall_sim::Delay;
use toml_edit::Value;

use super::File;
use super::batch::value;
use super::facts::Facts;
use super::network::{Network, Networks};
use super::size::Size;
use super::stack::Stack;
use crate::hostlist;
use crate::text::{escape, series, shorten};

/// A value, and what a reader should know about it.
pub(super) struct Choice<T> {
    pub value: T,
    note: Option<String>,
}

impl<T> Choice<T> {
    pub fn stated(value: T) -> Self {
        Self { value, note: None }
    }

    pub fn noted(value: T, note: impl Into<String>) -> Self {
        Self { value, note: Some(note.into()) }
    }

    pub fn assumed(value: T, why: impl AsRef<str>) -> Self {
        Self::noted(value, format!("Assumed: {}", why.as_ref()))
    }
}

#[derive(Default)]
struct Toml(String);

impl Toml {
    fn comment(&mut self, text: &str) {
        self.0 += &format!("# {}.\n", escape(text));
    }

    fn heading(&mut self, heading: &str, note: Option<&str>) {
        self.0 += "\n";
        note.into_iter().for_each(|note| self.comment(note));
        self.0 += &format!("{heading}\n");
    }

    fn key(&mut self, key: &str, value: impl Into<Value>) {
        self.0 += &format!("{} = {}\n", toml_edit::Key::new(key), value.into());
    }

    fn list(&mut self, key: &str, list: String) {
        if !list.is_empty() {
            self.key(key, list);
        }
    }

    fn choice<T: Copy, V: Into<Value>>(
        &mut self,
        key: &str,
        choice: Option<&Choice<T>>,
        spell: impl Fn(T) -> V,
    ) {
        if let Some(Choice { value, note }) = choice {
            note.iter().for_each(|note| self.comment(note));
            self.key(key, spell(*value));
        }
    }
}

pub(super) fn scenario(
    files: &[File],
    facts: &Facts,
    size: &Size,
    stack: &Stack,
    networks: &Networks,
) -> String {
    let mut toml = Toml::default();
    let names = files.iter().map(|file| file.name.rsplit(['/', '\\']).next().unwrap_or(&file.name));
    toml.key("format", 1);
    toml.key("title", format!("Imported from {}", escape(&shorten(&series(names, "and"), 200))));
    size.time_limit.into_iter().for_each(|limit| toml.key("time_limit", exact_delay(Delay::exactly(limit))));
    cluster(&mut toml, facts, size);
    networks.list.iter().for_each(|each| network(&mut toml, facts, each));
    job(&mut toml, size, stack);
    toml.heading("[[step]]", Some("Assumed: the program. Put its own steps here"));
    toml.key("op", "allreduce");
    toml.key("size", 8);
    toml.0
}

fn cluster(toml: &mut Toml, facts: &Facts, size: &Size) {
    toml.heading("[cluster]", None);
    toml.choice("nodes", Some(&size.nodes), i64::from);
    toml.list("hosts", facts.hosts.list(&size.hosts));
    toml.choice("memory", size.memory.as_ref(), |size| size.exact());
    if let Some(limit) = value(&facts.nofile) {
        toml.key("nofile", i64::try_from(limit).map_or(Value::from("unlimited"), Value::from));
    }
    value(&facts.memlock).into_iter().for_each(|limit| toml.key("memlock", limit.exact()));
    let known = [
        ("memory", size.memory.is_some()),
        ("nofile", facts.nofile.is_some()),
        ("memlock", facts.memlock.is_some()),
    ];
    let unknown =
        known.iter().filter(|(_, known)| !known).map(|&(limit, _)| limit).chain(["dev_shm", "queue_pairs"]);
    toml.comment(&format!("Assumed: no limit on {}", series(unknown, "or")));
}

fn network(toml: &mut Toml, facts: &Facts, network: &Network) {
    toml.heading("[[cluster.network]]", None);
    toml.key("name", &network.name);
    toml.choice("kind", Some(&network.medium), Vocabulary::name);
    network.bandwidth.into_iter().for_each(|rate| toml.key("bandwidth", rate.to_string()));
    for Choice { value: switch, note } in &network.switches {
        toml.heading("[[cluster.network.switch]]", note.as_deref());
        toml.key("name", &switch.name);
        toml.list("nodes", facts.hosts.list(&switch.nodes));
        toml.list("switches", hostlist::compress(&switch.switches));
    }
}

fn job(toml: &mut Toml, size: &Size, stack: &Stack) {
    toml.heading("[job]", None);
    toml.choice("stack", Some(&stack.name), Value::from);
    if stack.launcher != LauncherChoice::Mpirun {
        toml.key("launcher", stack.launcher.name());
    }
    toml.choice("ranks_per_node", Some(&size.ranks_per_node), i64::from);
    toml.choice("ranks", size.ranks.as_ref(), i64::from);
    toml.choice("memory_per_rank", size.memory_per_rank.as_ref(), |size| size.exact());
    if !stack.env.is_empty() {
        toml.heading("[job.env]", None);
        stack.env.iter().for_each(|(name, value)| toml.key(name, value));
    }
}
