//! A scenario as TOML again, with its overrides applied and its comments kept.

use rankfall_models::faults::{self, Buffer, Degradation, Effect, Fault, Trigger};
use rankfall_models::spec::{Limits, LinkEnd, Part, Signal, Step};
use rankfall_models::units::exact_delay;
use rankfall_models::{Bytes, NetworkId, Odds, StepId, Vocabulary};
use rankfall_sim::Delay;
use rankfall_stacks::Model;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::draft::Draft;
use super::problem::Key;
use super::ranks::World;
use super::{Definition, choice_tables, path};
use crate::{Error, hostlist};

impl Definition {
    /// A file that runs as this scenario does. Once it is changed, the variants and expectations that
    /// described the old one are left out, and so are faults and choices that have lost their targets.
    pub fn to_document(&self) -> Result<DocumentMut, Error> {
        let checked = self.checked()?;
        let (draft, mut document) = Draft::new(self, |_| true)?;
        if self.flags().is_empty() && self.program.ranks.is_none() {
            return Ok(document);
        }
        document.remove("expect");
        let variants = document.remove("variant");
        let own =
            draft.variant.zip(variants).and_then(|(index, list)| list.get(index)?.get("expect").cloned());
        if let Some(Ok(blocks)) = own.filter(|_| self.overrides.is_empty()).map(Item::into_array_of_tables) {
            document["expect"] = blocks.into();
        }
        for (index, fault) in checked.faults.iter().enumerate().rev() {
            if fault.trigger == Trigger::Never {
                path::remove(document.as_item_mut(), &Key::of("fault").item(index));
            } else if document["fault"][index].get("nodes").is_some() {
                // A smaller cluster may have left it fewer.
                document["fault"][index]["nodes"] = fault_table(fault, &checked.model)["nodes"].clone();
            }
        }
        match &checked.choices.made[..] {
            [] => drop(document.remove("choice")),
            made if made.len() < path::items(&document["choice"]).count() => {
                document["choice"] = choice_tables(made).into()
            }
            _ => {}
        }
        for (id, step) in checked.model.spec().steps.entries() {
            if let Some(table) = document["step"][id.0 as usize].as_table_like_mut() {
                clip_step(table, step, World(checked.model.spec().job.ranks));
            }
        }
        Ok(document)
    }
}

/// A smaller job may have left a step fewer ranks, or none. A skipped one keeps its place, since faults count steps.
fn clip_step(table: &mut dyn TableLike, step: &Step, world: World) {
    let written = table.get("ranks").and_then(Item::as_str);
    if step.repeat == 0 {
        let name = table.remove("name");
        table.clear();
        name.into_iter().for_each(|name| drop(table.insert("name", name)));
        table.insert("op", "waitall".into());
        table.insert("ranks", format!("{}-", world.0).into());
    } else if written.is_some_and(|text| world.set(&Key::default(), text).is_err())
        && let Some(ranks) = &step.ranks
    {
        table.insert("ranks", ranks.to_string().into());
    }
}

/// The `[[fault]]` that reads back as this fault. Its trigger is not [`Trigger::Never`].
pub fn fault_table(fault: &Fault, model: &Model) -> Table {
    let mut writer = Writer { table: Table::new(), model };
    let (kind, spec) = (fault.effect.kind(), model.spec());
    let takes = |key| fault.effect.takes(key);
    writer.put("kind", kind.name());
    if takes(faults::Key::Rank)
        || fault.rank.0 != 0
            && matches!(fault.trigger, Trigger::Step(_) | Trigger::On { .. } | Trigger::Call { .. })
    {
        writer.put("rank", i64::from(fault.rank.0));
    }
    writer.maybe("node", fault.node.filter(|_| takes(faults::Key::Node)).map(|node| spec.host(node)));
    writer.maybe("network", fault.effect.network().map(|network| &spec.cluster.networks[network].name));
    writer.effect(&fault.effect);
    writer.trigger(fault.trigger);
    writer.maybe("delay", unless_zero(fault.delay));
    writer.maybe("for", fault.lasts.map(exact_delay));
    writer.table
}

struct Writer<'a> {
    table: Table,
    model: &'a Model,
}

impl Writer<'_> {
    fn put(&mut self, key: &str, value: impl Into<Value>) {
        self.table[key] = Item::Value(value.into());
    }

    fn maybe(&mut self, key: &str, value: Option<impl Into<Value>>) {
        value.into_iter().for_each(|value| self.put(key, value));
    }

    fn trigger(&mut self, trigger: Trigger) {
        match trigger {
            Trigger::BeforeLaunch | Trigger::Never => {}
            Trigger::At(time) => self.put("at", exact_delay(time)),
            Trigger::Step(step) => self.step(step),
            Trigger::On { point, nth } => self.moment(point.name(), nth),
            Trigger::Call { function, nth } => self.moment(function, nth),
            Trigger::Writing { function, nth, offset } => {
                self.moment(function, nth);
                self.put("offset", number(offset.0));
            }
        }
    }

    fn moment(&mut self, name: &str, nth: u64) {
        self.put("on", name);
        self.maybe("nth", (nth != 1).then(|| number(nth)));
    }

    fn effect(&mut self, effect: &Effect) {
        for key in effect.traits().keys {
            match key {
                faults::Key::Rank | faults::Key::Node | faults::Key::Network => {}
                faults::Key::Part => self.part(effect.network, &effect.part),
                faults::Key::Signal => {
                    self.maybe("signal", (effect.signal != Signal::Kill).then(|| effect.signal.name()))
                }
                faults::Key::Buffer => self.buffer(effect.buffer),
                faults::Key::Limits => self.limits(&effect.limits),
                faults::Key::Env => self.put("env", effect.env.iter().collect::<InlineTable>()),
                faults::Key::Name => self.put("name", &effect.name),
                faults::Key::Mtu => self.put("mtu", number(effect.mtu.0)),
                faults::Key::Action => self.put("action", effect.action.name()),
                faults::Key::Degradation => self.degradation(&effect.degradation),
            }
        }
    }

    fn buffer(&mut self, Buffer { step, peer, offset }: Buffer) {
        self.step(step);
        self.maybe("peer", peer.map(|peer| i64::from(peer.0)));
        self.maybe("offset", (offset != Bytes::ZERO).then(|| offset.exact()));
    }

    fn step(&mut self, step: StepId) {
        let name = self.model.spec().steps[step].name.as_ref();
        self.put("step", name.map_or(Value::from(i64::from(step.0) + 1), Value::from));
    }

    fn limits(&mut self, limits: &Limits) {
        let Limits { memory, dev_shm, queue_pairs, nofile, memlock } = *limits;
        for (key, size) in [("memory", memory), ("dev_shm", dev_shm), ("memlock", memlock)] {
            self.maybe(key, size.map(Bytes::exact));
        }
        for (key, quota) in [("nofile", nofile), ("queue_pairs", queue_pairs)] {
            self.maybe(
                key,
                quota.map(|quota| if quota == u64::MAX { "unlimited".into() } else { number(quota) }),
            );
        }
    }

    fn degradation(&mut self, degradation: &Degradation) {
        let Degradation { loss, bandwidth, latency } = *degradation;
        // It needs one of its keys even when it does nothing.
        let lossy = loss != Odds::NEVER || *degradation == Degradation::default();
        self.maybe("loss", lossy.then(|| loss.to_string()));
        self.maybe("bandwidth", bandwidth.map(|bandwidth| bandwidth.to_string()));
        self.maybe("latency", unless_zero(latency));
    }

    fn part(&mut self, network: NetworkId, part: &Part) {
        let model = self.model;
        let name = |end| match end {
            LinkEnd::Node(node) => model.spec().host(node),
            LinkEnd::Switch(switch) => model.switch_names(network)[switch.0 as usize].clone(),
        };
        match *part {
            Part::Switch(switch) => self.put("switch", name(LinkEnd::Switch(switch))),
            Part::Link(a, b) => self.put("link", format!("{}-{}", name(a), name(b))),
            Part::Nodes(ref nodes) => {
                self.put("nodes", hostlist::compress(nodes.iter().map(LinkEnd::Node).map(name)))
            }
        }
    }
}

/// TOML has no `u64`, so the largest are written as strings.
pub fn number(value: u64) -> Value {
    i64::try_from(value).map_or_else(|_| value.to_string().into(), Value::from)
}

fn unless_zero(delay: Delay) -> Option<String> {
    (delay != Delay::default()).then(|| exact_delay(delay))
}

#[cfg(test)]
mod tests {
    use rankfall_models::faults::FaultKind;
    use toml_edit::ArrayOfTables;

    use super::*;

    #[test]
    fn every_kind_and_key_of_a_fault_reads_back_as_it_was_written() {
        reads_back(include_str!("../../tests/data/every-fault.toml"));
        for kind in FaultKind::ALL {
            let path = format!("{}/scenarios/faults/{kind}.toml", env!("CARGO_MANIFEST_DIR"));
            reads_back(&std::fs::read_to_string(path).unwrap());
        }
    }

    fn reads_back(text: &str) {
        let scenario = Definition::new("test", text.to_owned());
        let crate::scenario::Checked { faults, model, .. } = scenario.checked().unwrap();
        let mut written =
            scenario.clone().with_override(crate::scenario::Override::unset("fault")).to_document().unwrap();
        written["seed"] = number(u64::MAX).into();
        written["fault"] =
            faults.iter().map(|fault| fault_table(fault, model)).collect::<ArrayOfTables>().into();
        let again = Definition::new("test", written.to_string());
        assert_eq!(again.checked().unwrap().faults, *faults);
        assert_eq!(again.checked().unwrap().seed, u64::MAX);
    }
}
