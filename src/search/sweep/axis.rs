//! `--vary KEY=VALUES`.

use std::collections::HashSet;

use super::scale::Scale;
use crate::Error;
use crate::text::{escape, quote, shell_word, shorten};

/// A key and its values, in the order given.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub(super) key: String,
    /// `None` for names, which have no order and so no edge.
    pub(super) scale: Option<Scale>,
    values: Values,
}

#[derive(Clone, Debug)]
enum Values {
    Listed(Vec<Value>),
    /// Not written out, since a bisection may span billions.
    Stepped {
        scale: Scale,
        first: u64,
        last: u64,
        step: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Value {
    /// As `--set` takes it.
    pub literal: String,
    /// Without quotes.
    pub text: String,
    /// Its place on the axis's scale.
    pub amount: Option<u64>,
}

impl Value {
    pub fn on(scale: Scale, amount: u64) -> Self {
        Self { literal: scale.spell(amount), text: scale.spell(amount), amount: Some(amount) }
    }

    fn written(literal: &str) -> Self {
        let literal = literal.trim();
        let parsed = literal.parse::<toml_edit::Value>().ok();
        let text = parsed.as_ref().and_then(|value| value.as_str()).unwrap_or(literal);
        Self { literal: literal.into(), text: text.into(), amount: None }
    }

    /// For a terminal or a figure.
    pub fn label(&self) -> String {
        if self.text.is_empty() { "\"\"".into() } else { escape(&shorten(&self.text, 40)).into() }
    }

    /// A number where it was written as one.
    pub fn json(&self) -> serde_json::Value {
        let number =
            self.literal.parse().ok().filter(|_| self.amount.is_some() || !self.literal.contains('.'));
        number.map_or_else(|| self.text.as_str().into(), serde_json::Value::Number)
    }
}

impl Axis {
    pub fn parse(argument: &str) -> Result<Self, Error> {
        Self::read(argument).map_err(|cause| {
            Error::input(format!("--vary {}: {cause}", shorten(&shell_word(argument), 100)))
                .help("values are such as `2..32`, `0..100+10`, `64..4096*2`, `1KiB..1GiB*4`, `a,b,c` or a TOML array")
        })
    }

    fn read(argument: &str) -> Result<Self, String> {
        let parts = argument.split_once('=').map(|(key, values)| (key.trim(), values.trim()));
        let (key, text) = parts.filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUES")?;
        let literals = if text.starts_with('[') { array(text)? } else { split(text) };
        let mut values: Vec<_> = literals.iter().map(|literal| Value::written(literal)).collect();
        if let [only] = &values[..]
            && only.text == text
            && let Some((first, rest)) = text.split_once("..")
        {
            let (scale, values) = range(key, first.trim(), rest.trim_start_matches('='))?;
            return Ok(Self { key: key.into(), scale: Some(scale), values });
        }
        if values.is_empty() {
            return Err("there are no values".into());
        }
        let scale = Scale::of(key, &values.iter().map(|value| value.text.as_str()).collect::<Vec<_>>());
        for value in &mut values {
            value.amount = scale.and_then(|scale| scale.parse(&value.text));
        }
        let mut seen = HashSet::new();
        values.retain(|value| seen.insert(value.amount.ok_or_else(|| value.text.clone())));
        Ok(Self { key: key.into(), scale, values: Values::Listed(values) })
    }

    pub(super) fn len(&self) -> u64 {
        match self.values {
            Values::Listed(ref values) => values.len() as u64,
            Values::Stepped { first, last, step, .. } => first.abs_diff(last) / step + 1,
        }
    }

    pub(super) fn get(&self, index: u64) -> Value {
        match self.values {
            Values::Listed(ref values) => values[index as usize].clone(),
            Values::Stepped { scale, first, last, step } => {
                Value::on(scale, if first <= last { first + index * step } else { first - index * step })
            }
        }
    }

    /// Puts the smallest value first.
    pub(super) fn sort(&mut self) {
        match &mut self.values {
            Values::Listed(values) => values.sort_by_key(|value| value.amount),
            Values::Stepped { first, last, step, .. } if *first > *last => {
                (*first, *last) = (*last + (*first - *last) % *step, *first);
            }
            Values::Stepped { .. } => {}
        }
    }

    /// The key, for a terminal or a figure.
    pub(super) fn label(&self) -> String {
        escape(&shorten(&self.key, 60)).into()
    }
}

fn array(text: &str) -> Result<Vec<String>, String> {
    let value =
        text.parse::<toml_edit::Value>().map_err(|error| format!("in the array, {}", error.message()))?;
    let items = value.as_array().into_iter().flatten();
    Ok(items.map(|item| item.clone().decorated("", "").to_string()).collect())
}

/// At the commas that are outside quotes and brackets, so that `n[1,3],"rc,sm"` is two values.
fn split(text: &str) -> Vec<String> {
    let (mut depth, mut open_quote) = (0, None);
    let parts = text.split(|c| {
        match (open_quote, c) {
            (Some(open), _) => open_quote = Some(open).filter(|&open| open != c),
            (None, '"' | '\'') => open_quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        c == ',' && depth <= 0 && open_quote.is_none()
    });
    parts.filter(|part| !part.trim().is_empty()).map(str::to_owned).collect()
}

/// `FIRST..LAST`, then `+STEP` or `*FACTOR`.
fn range(key: &str, first: &str, rest: &str) -> Result<(Scale, Values), String> {
    let (last, stride) = rest.split_at(rest.find(['+', '*']).unwrap_or(rest.len()));
    let ends = [first, last.trim()];
    let unlike = || {
        format!("{} and {} are not two counts, sizes, times, rates or shares", quote(first), quote(ends[1]))
    };
    let step = stride.strip_prefix('+');
    let scale = Scale::of(key, &[&ends[..], step.as_slice()].concat())
        .or(Scale::of(key, &ends))
        .ok_or_else(unlike)?;
    let [Some(first), Some(last)] = ends.map(|end| scale.parse(end).filter(|&end| end < u64::MAX)) else {
        return Err("a range must end at a number".into());
    };
    if let Some(factor) = stride.strip_prefix('*') {
        let values = multiples(first, last, factor)?.into_iter().map(|amount| Value::on(scale, amount));
        return Ok((scale, Values::Listed(values.collect())));
    }
    let step = match step {
        Some(text) => {
            scale.parse(text).filter(|&step| step > 0).ok_or(format!("{} is not a step", quote(text)))?
        }
        None => {
            let written = ends.iter().filter(|end| **end != "0").filter_map(|end| scale.last_place(end));
            written.min().unwrap_or(1)
        }
    };
    Ok((scale, Values::Stepped { scale, first, last, step }))
}

fn multiples(first: u64, last: u64, factor: &str) -> Result<Vec<u64>, String> {
    let parsed = factor.trim().parse::<u64>().ok().filter(|&factor| factor > 1);
    let factor = parsed.ok_or(format!("the factor {} is not a whole number above 1", quote(factor)))?;
    if first.min(last) == 0 {
        return Err("a range that multiplies cannot start or end at 0".into());
    }
    let next = |&amount: &u64| match first <= last {
        true => amount.checked_mul(factor).filter(|&next| next <= last),
        false => Some(amount / factor).filter(|&next| next >= last),
    };
    Ok(std::iter::successors(Some(first), next).collect())
}
