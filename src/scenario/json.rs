//! A scenario as JSON, for programs that should not have to know how sizes, times and ranks are spelt.

use rankfall_models::spec::Signal;
use rankfall_models::{Bandwidth, Bytes, Odds, Vocabulary};
use rankfall_sim::{Delay, Span};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::fault::Moment;
use super::file::File;
use super::problem::Key;
use super::ranks::World;
use super::values::{Count, Dotted, Parsed, Quota, Several, Text, Word};
use super::{Allowance, Definition};
use crate::Error;

impl Definition {
    /// The keys that it gives, with its changes applied and without its variants; and the size of the job.
    pub(crate) fn to_json(&self) -> Result<Value, Error> {
        let spec = self.checked()?.model.spec();
        let file = File::read(self.to_document()?).map_err(|problem| Error::input(problem.message))?;
        let mut scenario = json!(file);
        drop_absent(&mut scenario);
        scenario["cluster"]["nodes"] = spec.cluster.nodes.into();
        scenario["job"]["ranks"] = spec.job.ranks.into();
        scenario["job"]["ranks_per_node"] = spec.job.ranks_per_node.into();
        for list in ["step", "fault", "choice"] {
            scenario.get_mut(list).into_iter().for_each(|tables| number_ranks(tables, World(spec.job.ranks)));
        }
        Ok(scenario)
    }
}

/// In a list of steps, faults or choices. A set becomes its ranges, and a word such as `any` stays.
fn number_ranks(tables: &mut Value, world: World) {
    let tables = tables.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
    for (key, value) in tables.flatten() {
        match (key.as_str(), value.as_str()) {
            ("ranks", Some(text)) => {
                // The document has only ranks that the job has.
                let set = world.set(&Key::default(), text).unwrap_or_default();
                *value = set.ranges().iter().map(|(first, last)| json!([first.0, last.0])).collect();
            }
            ("rank" | "peer" | "sender" | "root" | "tag", Some(text)) => {
                *value = world.number(text).map_or_else(|| text.trim().to_lowercase().into(), Value::from);
            }
            _ => {}
        }
    }
}

fn drop_absent(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_absent),
        Value::Object(table) => table.retain(|_, value| {
            drop_absent(value);
            ![Value::Null, json!([]), json!({})].contains(value)
        }),
        _ => {}
    }
}

macro_rules! serialize {
    ($([$($generics:tt)*] $type:ty: |$it:pat_param| $plain:expr;)+) => {$(
        impl<$($generics)*> Serialize for $type {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let $it = &self.0;
                $plain.serialize(to)
            }
        }
    )+};
}

serialize! {
    [] Text: |text| text;
    [] Dotted: |table| table;
    [T: Serialize] Several<T>: |list| list;
    [T: Vocabulary] Word<T>: |word| word.name();
    [const LEAST: u64, const MOST: u64] Count<LEAST, MOST>: |count| count;
    [] Parsed<i32>: |code| code;
    [] Parsed<bool>: |is_so| is_so;
    [] Parsed<Allowance>: |allowed| [allowed.property].into_iter().chain(allowed.cause).collect::<Vec<_>>().join(":");
    [] Parsed<Quota>: |Quota(count)| count;
    [] Parsed<Bytes>: |Bytes(bytes)| bytes;
    [] Parsed<Span>: |Span(nanoseconds)| nanoseconds;
    [] Parsed<Delay>: |Delay { low, high }| [low.0, high.0];
    [] Parsed<Odds>: |Odds(parts)| f64::from(*parts) / f64::from(Odds::CERTAIN.0);
    [] Parsed<Bandwidth>: |speed| speed.bits();
    [] Parsed<Moment>: |moment| moment.name();
    [] Parsed<Signal>: |signal| signal.name();
}
