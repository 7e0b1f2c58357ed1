//! Following a dotted key through a TOML document, in which names may hold dots too.

use toml_edit::{Array, ArrayOfTables, InlineTable, Item, Table};

use super::problem::{Key, Problem, after};
use crate::text::{count, quote, suggest};

/// The keys that hold lists of tables.
const LISTS: [&str; 7] = ["step", "fault", "choice", "expect", "variant", "network", "switch"];
/// The tables whose keys are the user's to choose.
const OPEN_TABLES: [&str; 5] = ["env", "policy", "sysctl", "ends", "set"];

pub enum Part {
    Name(String),
    Index(usize),
}

impl Part {
    pub fn of<'a>(&self, item: &'a Item) -> &'a Item {
        match self {
            Self::Name(name) => &item[name],
            Self::Index(index) => &item[index],
        }
    }

    fn of_mut<'a>(&self, item: &'a mut Item) -> &'a mut Item {
        match self {
            Self::Name(name) => &mut item[name],
            Self::Index(index) => &mut item[index],
        }
    }

    fn under(&self, key: &Key) -> Key {
        match self {
            Self::Name(name) => key.join(name),
            Self::Index(index) => key.item(*index),
        }
    }
}

pub fn items(list: &Item) -> impl Iterator<Item = &Item> {
    (0..).map_while(|index: usize| list.get(index))
}

pub fn name_of(item: &Item) -> Option<&str> {
    item.get("name")?.as_str()
}

/// The child of `item` that `key` starts with, and the rest of the key.
pub fn child<'k>(item: &Item, key: &'k str) -> Option<(Part, &'k str)> {
    if let Some(table) = item.as_table_like() {
        let heads = table.iter().filter_map(|(name, _)| Some((name, after(key, name)?)));
        let (name, rest) = heads.filter(|_| !key.is_empty()).max_by_key(|(name, _)| name.len())?;
        return Some((Part::Name(name.into()), rest));
    }
    let (head, rest) = split(key);
    if let Some(index) = number(head).filter(|&index| item.get(index).is_some()) {
        return Some((Part::Index(index), rest));
    }
    let named =
        items(item).enumerate().filter_map(|(index, item)| Some((index, after(key, name_of(item)?)?)));
    named.min_by_key(|(_, rest)| rest.len()).map(|(index, rest)| (Part::Index(index), rest))
}

fn split(key: &str) -> (&str, &str) {
    key.split_once('.').unwrap_or((key, ""))
}

fn number(part: &str) -> Option<usize> {
    part.parse::<usize>().ok()?.checked_sub(1)
}

/// How far a key leads into a document.
pub struct Reach<'a, 'k> {
    pub item: &'a mut Item,
    /// The way to `item`, with numbers in place of names.
    pub key: Key,
    pub rest: &'k str,
}

impl<'a, 'k> Reach<'a, 'k> {
    pub fn follow(root: &'a mut Item, key: &'k str) -> Self {
        let mut reach = Self { item: root, key: Key::default(), rest: key };
        while let Some((part, rest)) = child(reach.item, reach.rest) {
            reach = reach.enter(&part, rest);
        }
        reach
    }

    /// Goes the rest of the way, making what is missing.
    pub fn extend(mut self) -> Result<Self, Problem> {
        while !self.rest.is_empty() {
            let (part, rest) = if self.item.is_table_like() { self.add_key() } else { self.add_item()? };
            self = self.enter(&part, rest);
        }
        Ok(self)
    }

    fn enter(self, part: &Part, rest: &'k str) -> Self {
        Self { key: part.under(&self.key), item: part.of_mut(self.item), rest }
    }

    fn last_name(&self) -> &str {
        self.key.0.rsplit('.').next().unwrap_or_default()
    }

    fn add_key(&mut self) -> (Part, &'k str) {
        let open = self.key.0.split('.').any(|part| OPEN_TABLES.contains(&part));
        let (name, rest) = if open { (self.rest, "") } else { split(self.rest) };
        let inline = self.item.is_value();
        self.item[name] = match name {
            _ if rest.is_empty() => toml_edit::value(0),
            _ if LISTS.contains(&name) && inline => Array::new().into(),
            _ if LISTS.contains(&name) => ArrayOfTables::new().into(),
            _ if inline || OPEN_TABLES.contains(&name) => InlineTable::new().into(),
            _ => Table::new().into(),
        };
        (Part::Name(name.into()), rest)
    }

    /// The number after the last adds an item, and so does naming the network that no file needs to list.
    fn add_item(&mut self) -> Result<(Part, &'k str), Problem> {
        let (head, rest) = split(self.rest);
        let length = items(self.item).count();
        let mut table = Table::new();
        if self.last_name() == "network" && head == super::network::DEFAULT_NAME {
            table["name"] = head.into();
        } else if number(head) != Some(length) {
            return Err(self.dead_end());
        }
        match self.item {
            Item::ArrayOfTables(list) => list.push(table),
            Item::Value(toml_edit::Value::Array(list)) => list.push(table.into_inline_table()),
            _ => return Err(self.dead_end()),
        }
        Ok((Part::Index(length), rest))
    }

    /// Why the key cannot go on from a list or a plain value.
    pub fn dead_end(&self) -> Problem {
        let (head, noun) = (split(self.rest).0, self.last_name());
        if !self.item.is_array() && !self.item.is_array_of_tables() {
            return self.key.wrong(format!("`{}` is one value, with no {} in it", self.key.0, quote(head)));
        }
        let names: Vec<_> = items(self.item).filter_map(name_of).collect();
        let help = if names.is_empty() || head.parse::<usize>().is_ok() {
            format!("the list has {}, counted from 1", count(items(self.item).count() as u64, "item"))
        } else {
            suggest(head, names)
        };
        self.key.wrong(format!("there is no {noun} {}", quote(head))).help(help)
    }
}

/// Drops what `key` names, if the document has it.
pub fn remove(root: &mut Item, key: &Key) {
    let (mut item, mut rest) = (root, key.0.as_str());
    while let Some((part, tail)) = child(item, rest) {
        if tail.is_empty() {
            match (part, item) {
                (Part::Index(index), Item::ArrayOfTables(list)) => drop(list.remove(index)),
                (Part::Index(index), list) => drop(list.as_array_mut().map(|list| list.remove(index))),
                (Part::Name(name), table) => drop(table.as_table_like_mut().map(|table| table.remove(&name))),
            }
            return;
        }
        (item, rest) = (part.of_mut(item), tail);
    }
}
