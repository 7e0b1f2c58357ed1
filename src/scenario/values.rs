//! The values of a file. Each scalar is read as text, so `8`, `"8"` and an override's bare word are alike.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use rankfall_models::spec::Signal;
use rankfall_models::units::{parse_delay, parse_span};
use rankfall_models::{Bandwidth, Bytes, Odds, Vocabulary};
use rankfall_sim::{Delay, Span};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use crate::text::{escape, quote, shorten, suggest, thousands};

/// Declares a [`Vocabulary`] that only files use.
macro_rules! words {
    ($(#[$doc:meta])* pub enum $name:ident { $($variant:ident = $word:literal: $summary:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)+
        }

        impl rankfall_models::Vocabulary for $name {
            const ALL: &'static [Self] = &[$(Self::$variant,)+];

            fn name(self) -> &'static str {
                [$($word,)+][self as usize]
            }

            fn summary(self) -> &'static str {
                [$($summary,)+][self as usize]
            }
        }
    };
}
pub(super) use words;

/// A string, a number or a boolean.
#[derive(Clone, Debug)]
pub struct Text(pub String);

/// One word of a vocabulary.
#[derive(Clone, Copy)]
pub struct Word<T>(pub T);

/// A value with a grammar of its own.
#[derive(Clone, Copy)]
pub struct Parsed<T>(pub T);

/// A whole number, with both bounds included.
#[derive(Clone, Copy)]
pub struct Count<const LEAST: u64, const MOST: u64>(pub u64);

/// A list, or one value that stands for a list of one.
pub struct Several<T>(pub Vec<T>);

/// A table whose keys hold dots, whether they were quoted or TOML made tables of them.
#[derive(Default)]
pub struct Dotted(pub BTreeMap<String, String>);

/// A count that may be `unlimited`, which is `u64::MAX`.
#[derive(Clone, Copy)]
pub struct Quota(pub u64);

/// A failure's first line is the message, and a second line is help.
pub trait Grammar: Sized {
    fn parse(text: &str) -> Result<Self, String>;
}

macro_rules! grammars {
    ($($type:ty: $parse:expr,)+) => {$(
        impl Grammar for $type {
            fn parse(text: &str) -> Result<Self, String> {
                $parse(&*escape(&shorten(text.trim(), 60))).map_err(|error| error.to_string())
            }
        }
    )+};
}

grammars! {
    Bytes: str::parse::<Bytes>,
    Bandwidth: str::parse::<Bandwidth>,
    Odds: str::parse::<Odds>,
    Delay: parse_delay,
    Span: parse_span,
    bool: |text: &str| text.to_ascii_lowercase().parse().map_err(|_| format!("{} is not `true` or `false`", quote(text))),
    i32: |text| whole(text, i32::MIN.into(), i32::MAX.into()).map(|code| code as i32),
}

impl Grammar for Quota {
    fn parse(text: &str) -> Result<Self, String> {
        let unlimited = text.trim().eq_ignore_ascii_case("unlimited");
        if unlimited { Ok(u64::MAX) } else { whole(text, 0, u64::MAX.into()).map(|count| count as u64) }
            .map(Self)
    }
}

/// `KILL`, `SIGKILL` or `9`.
impl Grammar for Signal {
    fn parse(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_uppercase();
        let numbered = Self::ALL.iter().copied().find(|signal| name.parse() == Ok(signal.number()));
        numbered.map_or_else(|| word(name.trim_start_matches("SIG")), Ok)
    }
}

pub fn word<T: Vocabulary>(text: &str) -> Result<T, String> {
    T::from_name(text)
        .ok_or_else(|| format!("unknown value {}\n{}", quote(text), suggest(text, names::<T>())))
}

pub fn names<T: Vocabulary>() -> impl Iterator<Item = &'static str> {
    T::ALL.iter().map(|word| word.name())
}

pub fn whole(text: &str, least: i128, most: i128) -> Result<i128, String> {
    let digits = text.trim().replace('_', "");
    let past = || format!("{} is past the limit of {}", quote(text), thousands(most as u64));
    match digits.parse::<i128>() {
        Ok(number) if number < least => Err(format!("{} is too small: the least is {least}", quote(text))),
        Ok(number) if number > most => Err(past()),
        Ok(number) => Ok(number),
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Err(past()),
        Err(_) => Err(format!("{} is not a whole number", quote(text))),
    }
}

fn scalar<'de, D: Deserializer<'de>, T>(
    from: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    parse(&Text::deserialize(from)?.0).map_err(de::Error::custom)
}

impl<'de, T: Vocabulary> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        scalar(from, word).map(Self)
    }
}

impl<'de, T: Grammar> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        scalar(from, T::parse).map(Self)
    }
}

impl<'de, const LEAST: u64, const MOST: u64> Deserialize<'de> for Count<LEAST, MOST> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        scalar(from, |text| whole(text, LEAST.into(), MOST.into())).map(|count| Self(count as u64))
    }
}

/// Visits each kind of scalar as its text.
macro_rules! visit_scalars {
    ($then:expr) => {
        visit_scalars!($then; visit_str &str, visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64);
    };
    ($then:expr; $($method:ident $type:ty),+) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
            $then(value.to_string())
        }
    )+};
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Scalar;
        impl Visitor<'_> for Scalar {
            type Value = Text;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one value")
            }
            visit_scalars!(|text| Ok(Text(text)));
        }
        from.deserialize_any(Scalar)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct OneOrList<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrList<T> {
            type Value = Vec<T>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value or a list")
            }
            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
            visit_scalars!(|text: String| T::deserialize(text.into_deserializer()).map(|one| vec![one]));
        }
        from.deserialize_any(OneOrList(PhantomData)).map(Self)
    }
}

impl<T> Default for Several<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Several<Word<T>> {
    pub fn words(&self) -> Vec<T> {
        self.0.iter().map(|word| word.0).collect()
    }
}

impl Several<Text> {
    pub fn strings(&self) -> Vec<String> {
        self.0.iter().map(|text| text.0.clone()).collect()
    }
}

/// What a key of a [`Dotted`] table holds.
enum Branch {
    Leaf(String),
    Table(Dotted),
}

impl<'de> Deserialize<'de> for Branch {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct LeafOrTable;
        impl<'de> Visitor<'de> for LeafOrTable {
            type Value = Branch;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one value")
            }
            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Branch, A::Error> {
                Dotted::deserialize(MapAccessDeserializer::new(entries)).map(Branch::Table)
            }
            visit_scalars!(|text| Ok(Branch::Leaf(text)));
        }
        from.deserialize_any(LeafOrTable)
    }
}

impl<'de> Deserialize<'de> for Dotted {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut flat = BTreeMap::new();
        for (head, branch) in BTreeMap::<String, Branch>::deserialize(from)? {
            match branch {
                Branch::Leaf(value) => flat.extend([(head, value)]),
                Branch::Table(Self(inner)) => {
                    flat.extend(inner.into_iter().map(|(tail, value)| (format!("{head}.{tail}"), value)));
                }
            }
        }
        Ok(Self(flat))
    }
}
