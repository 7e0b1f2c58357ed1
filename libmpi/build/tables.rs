//! The files in `tables`, which hold the values that the ABIs fix.

pub struct Constant {
    pub name: &'static str,
    /// Standard, MPICH's and Open MPI's.
    pub values: [Option<i64>; 3],
}

pub struct Handle {
    pub kind: &'static str,
    pub constant: Constant,
    pub symbol: &'static str,
}

fn lines(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.starts_with('#') && !line.is_empty())
}

fn constant(words: &[&'static str]) -> Constant {
    let number =
        |word: &str| word.strip_prefix("0x").map_or(word.parse(), |hex| i64::from_str_radix(hex, 16)).ok();
    Constant { name: words[0], values: [number(words[1]), number(words[2]), number(words[3])] }
}

pub fn constants() -> impl Iterator<Item = Constant> {
    lines(include_str!("../tables/constants.txt"))
        .map(|line| constant(&line.split_whitespace().collect::<Vec<_>>()))
}

pub fn handles() -> impl Iterator<Item = Handle> {
    lines(include_str!("../tables/handles.txt")).map(|line| {
        let words: Vec<_> = line.split_whitespace().collect();
        Handle { kind: words[0], constant: constant(&words[1..]), symbol: words[5] }
    })
}

pub fn kinds() -> Vec<&'static str> {
    let mut kinds: Vec<_> = handles().map(|handle| handle.kind).collect();
    kinds.dedup();
    kinds
}

pub fn unsupported() -> impl Iterator<Item = &'static str> {
    lines(include_str!("../tables/unsupported.txt")).flat_map(str::split_whitespace)
}

impl Constant {
    fn numbers(&self) -> [i32; 3] {
        self.values.map(|value| value.map_or(i32::MIN, |value| value as i32))
    }

    fn rust(&self) -> String {
        format!("Constant({:?})", self.numbers())
    }
}

pub fn rust() -> String {
    let (mut classes, mut others) = (String::new(), String::new());
    for constant in constants() {
        let name = constant.name.split_once('_').map_or(constant.name, |(_, rest)| rest);
        let (module, name) =
            name.strip_prefix("ERR_").map_or((&mut others, name), |class| (&mut classes, class));
        *module += &format!("pub const {name}: Constant = {};\n", constant.rust());
    }
    let (mut kinds, all) = (String::new(), handles().collect::<Vec<_>>());
    for kind in self::kinds() {
        let row = |(number, Handle { constant, symbol, .. }): (usize, &Handle)| {
            let (name, values) = (constant.name, constant.rust());
            format!(
                "Predefined {{ number: {number}, name: {name:?}, values: {values}, symbol: &exports::{symbol} }},\n"
            )
        };
        let rows: String =
            all.iter().enumerate().filter(|(_, handle)| handle.kind == kind).map(row).collect();
        kinds += &format!("pub static {}: &[Predefined] = &[{rows}];\n", kind.to_uppercase());
    }
    format!(
        "pub mod constant {{ use super::*; {others} }}\npub mod class {{ use super::*; {classes} }}\n\
         pub mod predefined {{ use super::*; {kinds} }}\n"
    )
}

/// Open MPI's handles. An executable holds copies of them, and the loader warns if a size differs.
pub fn symbols() -> String {
    let symbol = |Handle { kind, symbol, .. }| {
        let bytes = match kind {
            "Op" => 2048,
            "File" => 1536,
            "Errhandler" => 1024,
            "Comm" | "Datatype" | "Win" | "Session" => 512,
            _ => 256,
        };
        format!("super::abi::data!({bytes}: {symbol});\n")
    };
    handles().map(symbol).collect()
}

pub fn error_classes() -> String {
    let class = |line: &str| {
        let [name, mpich, open_mpi] = line.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{line} lacks a text")
        };
        let codes =
            constants().find(|constant| constant.name == name).expect("each class is a constant").numbers();
        format!("ErrorClass {{ name: {name:?}, codes: {codes:?}, texts: {:?} }},\n", [mpich, mpich, open_mpi])
    };
    let classes: String = lines(include_str!("../tables/errors.txt")).map(class).collect();
    format!("pub static ERROR_CLASSES: &[ErrorClass] = &[{classes}];\n")
}
