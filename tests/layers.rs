//! Imports point down only: within each crate, no folder leads back to itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Imports = BTreeMap<String, BTreeSet<String>>;

fn is_in_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The first name of a path, or of each path in a `{...}` list.
fn heads(path: &str) -> Vec<&str> {
    fn head(path: &str) -> &str {
        path.trim_start().split(|letter| !is_in_a_name(letter)).next().unwrap()
    }
    let Some(list) = path.strip_prefix('{') else { return vec![head(path)] };
    let (mut heads, mut depth) = (vec![head(list)], 0);
    for (place, letter) in list.char_indices() {
        match letter {
            '{' => depth += 1,
            '}' if depth == 0 => break,
            '}' => depth -= 1,
            ',' if depth == 0 => heads.push(head(&list[place + 1..])),
            _ => {}
        }
    }
    heads
}

fn code(file: &Path) -> String {
    let text = std::fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// A file beside `lib.rs` counts as a folder, and a name that `lib.rs` exports as the folder that it comes from.
fn imports(source: &Path) -> Imports {
    let root = code(&source.join("lib.rs"));
    let mut homes = BTreeMap::new();
    for export in root.split("pub use ").skip(1).map(|rest| rest.split(';').next().unwrap()) {
        let Some((folder, _)) = export.split_once("::") else { continue };
        homes.extend(heads(export.rsplit("::").next().unwrap()).into_iter().map(|name| (name, folder)));
    }
    let mut imports = Imports::new();
    for file in walkdir::WalkDir::new(source).into_iter().map(|entry| entry.unwrap().into_path()) {
        let parts: Vec<_> = file
            .strip_prefix(source)
            .unwrap()
            .with_extension("")
            .iter()
            .map(|part| part.to_string_lossy().into_owned())
            .collect();
        if file.extension().is_none_or(|extension| extension != "rs") || parts == ["lib"] {
            continue;
        }
        let depth = parts.len() - usize::from(parts[parts.len() - 1] == "mod");
        let code = code(&file);
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap().replace("$crate::", "");
        let code = code.replace(&"super::".repeat(depth), "crate::");
        let used = code
            .split("crate::")
            .skip(1)
            .flat_map(heads)
            .map(|name| homes.get(name).unwrap_or(&name).to_string());
        imports.entry(parts[0].clone()).or_default().extend(used.filter(|folder| *folder != parts[0]));
    }
    imports
}

/// What is left when the folders that import none of the others, or that none imports, are taken away in turn.
fn circles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.values_mut().for_each(|used| used.retain(|folder| before.contains_key(folder)));
        imports.retain(|folder, used| !used.is_empty() && before.values().any(|used| used.contains(folder)));
        if imports == before {
            return imports;
        }
    }
}

fn source(name: &str) -> Imports {
    imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join(name))
}

#[test]
fn no_folder_imports_itself_through_others() {
    for name in ["sim/src", "models/src", "stacks/src", "src"] {
        assert_eq!(circles(source(name)), Imports::new(), "in {name}");
    }
}

#[test]
fn one_import_upwards_is_seen_as_a_circle() {
    let mut imports = source("models/src");
    assert!(imports["mpi"].contains("transport"));
    imports.get_mut("os").unwrap().insert("mpi".into());
    assert!(circles(imports).contains_key("transport"));
}

/// The lines under a folder or file of the models that name a fault or its types.
fn mentions_of_faults(place: &str) -> Vec<String> {
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("models/src").join(place));
    let files = files.into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let is_of_faults =
        |name: &str| ["faults", "Fault", "FaultId", "FaultKind", "Effect", "Trigger"].contains(&name);
    let mut mentions = Vec::new();
    for file in files {
        let code = code(&file);
        let lines = code.lines().filter(|line| line.split(|letter| !is_in_a_name(letter)).any(is_of_faults));
        mentions.extend(lines.map(|line| format!("{}: {line}", file.display())));
    }
    mentions
}

#[test]
fn the_layers_meet_broken_state_and_never_a_fault() {
    for layer in ["os", "fabric", "component", "transport", "mpi", "launcher", "site.rs"] {
        assert_eq!(mentions_of_faults(layer), Vec::<String>::new());
    }
    assert!(!mentions_of_faults("world").is_empty());
}
