//! The commands in the README and under `docs/` print what the pages say.
//!
//! A page's `console` blocks run in order, in one folder, which has `examples/bugs`. Each `$ rankfall` line must print the lines below it,
//! in which `*` is any text and `...` any lines; with none below it, it must succeed. `$ echo $?` shows its
//! status, and other commands are skipped. A block whose first line is `# NAME.EXT` or `// NAME.EXT` is saved as that file.

use std::fs;
use std::path::Path;

use crate::sandbox::Sandbox;

#[test]
fn every_command_prints_what_its_page_says() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().chain(fs::read_dir(root).unwrap());
    let mut commands = 0;
    let mut failures = String::new();
    for page in
        pages.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()))
    {
        for outcome in follow(&fs::read_to_string(&page).unwrap()) {
            commands += 1;
            failures.extend(outcome.err().map(|why| format!("\n{}: {why}\n", page.display())));
        }
    }
    assert!(commands > 0 && failures.is_empty(), "{commands} commands ran{failures}");
}

#[test]
fn a_page_that_is_wrong_is_caught() {
    let passes = |block: &str| follow(&format!("```console\n{block}\n```\n")).iter().all(Result::is_ok);
    assert!(passes("$ rankfall --version\nrankfall *.*\n$ echo $?\n0"));
    assert!(passes("$ rankfall --help\n...\nUsage: *\n..."));
    assert!(!passes("$ rankfall --version\nrankfall"));
    assert!(!passes("$ rankfall --help\n...\nUsage: *"));
    assert!(!passes("$ rankfall --version\n...\n$ echo $?\n1"));
    assert!(!passes("$ rankfall frobnicate"));
    assert!(!passes("$ rankfall frobnicate\n..."));
}

/// What came of each command of a page.
fn follow(page: &str) -> Vec<Result<(), String>> {
    let sandbox = Sandbox::new();
    for example in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bugs")).unwrap().flatten() {
        sandbox.write(
            &format!("examples/bugs/{}", example.file_name().display()),
            fs::read(example.path()).unwrap(),
        );
    }
    let mut outcomes = Vec::new();
    let mut lines = page.lines();
    while let Some(language) = lines.find_map(|line| line.strip_prefix("```")) {
        let block: Vec<&str> = lines.by_ref().take_while(|line| !line.starts_with("```")).collect();
        let name = block.first().and_then(|line| line.strip_prefix("# ").or(line.strip_prefix("// ")));
        if block.iter().any(|line| line.starts_with("$ rankfall mpicc")) && !cfg!(runs_programs) {
            break;
        } else if language == "console" {
            outcomes.extend(replay(&sandbox, &block));
        } else if let Some(name) = name.filter(|name| name.contains('.') && !name.contains(' ')) {
            sandbox.write(name, block.join("\n") + "\n");
        }
    }
    outcomes
}

fn replay(sandbox: &Sandbox, block: &[&str]) -> Vec<Result<(), String>> {
    let mut outcomes = Vec::new();
    let mut status = 0;
    for exchange in block.chunk_by(|_, next| !next.starts_with("$ ")) {
        let (command, expected) =
            (exchange[0].replace("$ cargo run --release --", "$ rankfall"), &exchange[1..]);
        let line = match command.strip_prefix("$ ") {
            Some("echo $?") => format!("echo {status}"),
            Some(line) if line.starts_with("rankfall") => format!("exec 2>&1; {line}"),
            _ => continue,
        };
        let output = sandbox.shell(&line);
        status = output.status.unwrap_or(-1);
        let printed: Vec<&str> = output.stdout.lines().collect();
        let fits = match status {
            0 if expected.is_empty() => true,
            2 if !expected.iter().any(|line| line.starts_with("error")) => false,
            0..=126 => !expected.is_empty() && lines_match(expected, &printed),
            _ => false,
        };
        outcomes.push(
            fits.then_some(()).ok_or(format!("{command}\ngave status {status} and\n{}", output.stdout)),
        );
    }
    outcomes
}

fn lines_match(patterns: &[&str], lines: &[&str]) -> bool {
    let line_matches = |pattern: &&str, line: &&str| {
        matches(pattern.trim_end().as_bytes(), line.trim_end().as_bytes(), &|&byte| byte == b'*', &u8::eq)
    };
    matches(patterns, lines, &|pattern| pattern.trim() == "...", &line_matches)
}

/// Whether `patterns` covers all of `items`, where a wild one covers any number.
fn matches<T>(patterns: &[T], items: &[T], wild: &dyn Fn(&T) -> bool, same: &dyn Fn(&T, &T) -> bool) -> bool {
    match (patterns, items) {
        ([], _) => items.is_empty(),
        ([first, rest @ ..], _) if wild(first) => {
            (0..=items.len()).any(|skip| matches(rest, &items[skip..], wild, same))
        }
        ([first, rest @ ..], [item, others @ ..]) => same(first, item) && matches(rest, others, wild, same),
        (_, []) => false,
    }
}
