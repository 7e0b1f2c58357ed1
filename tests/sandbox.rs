//! Running the command as a user would, in a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// Two nodes that exchange a few messages over tcp, and complete.
pub const HEALTHY: &str = r#"title = "A healthy job"

[cluster]
nodes = 2 # a small one

[job]
stack = "intel-2021.11"
ranks_per_node = 2
env = { FI_PROVIDER = "tcp" }

[[step]]
op = "barrier"

[[step]]
name = "work"
op = "ring"
size = "8KiB"
repeat = 3
"#;

/// Makes [`HEALTHY`] abort.
pub const KILL: &str = "\n[[fault]]\nkind = \"kill\"\nrank = 3\nstep = \"work\"\n";

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Output {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the command in an empty folder.
pub fn rankfall(arguments: &str) -> Output {
    Sandbox::new().rankfall(arguments)
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With this scenario as `job.toml`.
    pub fn with(scenario: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write("job.toml", scenario);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The arguments are split and unquoted by the shell.
    pub fn rankfall(&self, arguments: &str) -> Output {
        self.shell(&format!("rankfall {arguments}"))
    }

    /// Runs a line of bash with `rankfall` on its path. A pipeline fails if any of its commands does.
    pub fn shell(&self, line: &str) -> Output {
        let folder = Path::new(env!("CARGO_BIN_EXE_rankfall")).parent().unwrap().to_owned();
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path =
            std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail", "-c", line]).current_dir(&self.0).env("PATH", path);
        // `rankfall mpicc` keeps its header there.
        bash.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        let output = bash.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR").output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into());
        Output { status: output.status.code(), stdout, stderr }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// On stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in\n{}{}", self.stdout, self.stderr);
        self
    }

    /// On stderr.
    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in\n{}{}", self.stdout, self.stderr))
    }
}
