//! Builds every `scenarios/GROUP/**/NAME.toml` into the library, and a digest of its own source.

mod source;

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    for folder in source::FOLDERS.iter().chain(&["scenarios"]).filter(|folder| root.join(folder).is_dir()) {
        println!("cargo::rerun-if-changed={folder}");
    }
    println!("cargo::rustc-env=RANKFALL_SOURCE_DIGEST={}", source::digest(&root)?);
    println!("cargo::rustc-check-cfg=cfg(runs_programs)");
    if env::var_os("DEP_RANKFALL_LIBMPI_CARRIED").is_some() && env::var_os("CARGO_FEATURE_CLI").is_some() {
        println!("cargo::rustc-cfg=runs_programs");
    }
    list_scenarios(&root.join("scenarios"))
}

fn list_scenarios(root: &Path) -> Result<(), Box<dyn Error>> {
    let mut names = BTreeSet::new();
    let mut table = String::new();
    for entry in WalkDir::new(root).min_depth(2).sort_by_key(|entry| entry.path().with_extension("")) {
        let path = entry?.into_path();
        let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml")) else {
            continue;
        };
        if !names.insert(name.to_owned()) {
            return Err(format!("two built-in scenarios are named {name}").into());
        }
        let inside = path.strip_prefix(root)?;
        let group = inside.iter().next().unwrap_or_default();
        let text =
            format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/scenarios/\", {inside:?}))");
        writeln!(table, "BuiltIn {{ group: {group:?}, name: {name:?}, text: {text} }},")?;
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("built_in.rs"), format!("&[{table}]"))?;
    Ok(())
}
