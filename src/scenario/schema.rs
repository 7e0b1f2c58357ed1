//! The JSON Schema of a scenario, for editors.

use std::borrow::Cow;

use rankfall_models::spec::{Point, Signal};
use rankfall_models::{Bandwidth, Bytes, Odds, Property, Vocabulary};
use rankfall_sim::{Delay, Span};
use rankfall_stacks::profiles;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::allowance::Allowance;
use super::fault::Moment;
use super::file::File;
use super::values::{Count, Dotted, Parsed, Quota, Several, Text, Word, names};

pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    let settings = settings.with_transform(RecursiveTransform(without_serialization));
    let mut schema = settings.into_generator().into_root_schema_for::<File>().to_value();
    schema["title"] = "rankfall scenario".into();
    schema["required"] = json!(["job"]);
    let tables = &mut schema["definitions"];
    for (table, key) in
        [("Job", "stack"), ("Step", "op"), ("Fault", "kind"), ("Variant", "name"), ("Switch", "name")]
    {
        tables[table]["required"] = json!([key]);
    }
    tables["Job"]["properties"]["stack"]["enum"] = profiles::names().into();
    let described = |keys: &[(&str, &str)]| -> Value {
        keys.iter().map(|&(key, meaning)| (key, json!({ "description": meaning }))).collect()
    };
    tables["Job"]["properties"]["env"]["properties"] = described(profiles::VARIABLES);
    tables["Job"]["properties"]["policy"]["properties"] = described(profiles::POLICIES);
    schema
}

/// How a table is written as JSON says nothing about a file.
fn without_serialization(schema: &mut Schema) {
    schema.remove("default");
    schema.remove("writeOnly");
}

/// TOML has no null: a key is there or it is not.
fn without_null(schema: &mut Schema) {
    for list in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(list) {
            choices.retain(|choice| !choice.is_null() && choice != "null" && choice["type"] != "null");
        }
    }
}

macro_rules! schemas {
    ($([$($generics:tt)*] $type:ty => |$generator:pat_param| $schema:tt)+) => {$(
        impl<$($generics)*> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+};
}

schemas! {
    [] Text => |_| { "type": ["string", "number", "boolean"] }
    [] Dotted => |_| { "type": "object" }
    [] Parsed<Bytes> => |_| { "type": ["string", "integer"], "examples": [4096, "64KiB", "70MB"] }
    [] Parsed<Bandwidth> => |_| { "type": "string", "examples": ["10Gb/s", "12.5GB/s"] }
    [] Parsed<Odds> => |_| { "type": ["string", "number"], "examples": [0.05, "5%"] }
    [] Parsed<Delay> => |_| { "type": ["string", "integer"], "examples": ["2s", "100ms..200ms"] }
    [] Parsed<Span> => |_| { "type": ["string", "integer"], "examples": ["10m"] }
    [] Parsed<Quota> => |_| { "type": ["string", "integer"], "examples": [1024, "unlimited"] }
    [] Parsed<Signal> => |_| { "type": ["string", "integer"], "examples": names::<Signal>().collect::<Vec<_>>() }
    [] Parsed<Moment> => |_| {
        "type": "string",
        "anyOf": [{ "enum": names::<Point>().collect::<Vec<_>>() }, { "pattern": "^MPIX?_[A-Za-z0-9_]+$" }]
    }
    [] Parsed<bool> => |_| { "type": "boolean" }
    [] Parsed<Allowance> => |_| {
        "type": "string",
        "pattern": format!("^({})(:[a-z-]+)?$", names::<Property>().collect::<Vec<_>>().join("|")),
        "examples": names::<Property>().collect::<Vec<_>>()
    }
    [] Parsed<i32> => |_| { "type": "integer" }
    [T: Vocabulary] Word<T> => |_| { "type": "string", "enum": names::<T>().collect::<Vec<_>>() }
    [const LEAST: u64, const MOST: u64] Count<LEAST, MOST> => |_| {
        "type": ["integer", "string"], "pattern": "^[0-9_]+$", "minimum": LEAST, "maximum": MOST
    }
    [T: JsonSchema] Several<T> => |generator| {
        "anyOf": [generator.subschema_for::<T>(), { "type": "array", "items": generator.subschema_for::<T>() }]
    }
}
