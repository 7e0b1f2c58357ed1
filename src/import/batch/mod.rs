//! A batch script: its `#SBATCH` or `#PBS` lines, its variables and limits, and the line that starts the job.

pub(super) mod mpirun;
mod pbs;
mod request;
mod sbatch;
mod shell;

use std::collections::BTreeMap;
use std::rc::Rc;

use rankfall_models::Bytes;
use rankfall_models::spec::LauncherChoice;

pub(super) use request::{Request, value};
use shell::Shell;

use super::File;
use super::facts::{Facts, Place, Stated};
use super::ulimit::Limit;
use crate::Error;
use crate::text::quote;

#[derive(Default)]
pub(super) struct Script {
    pub file: Rc<str>,
    /// What the scheduler is asked for.
    pub allocation: Request,
    pub launch: Option<Launch>,
    /// The MPI stack's variables, as the ranks get them.
    pub env: BTreeMap<String, Stated<String>>,
    /// Modules and paths, any of which may name the MPI library.
    pub software: Vec<Stated<String>>,
}

pub(super) struct Launch {
    pub place: Place,
    pub launcher: LauncherChoice,
    pub request: Request,
    /// The family of stacks that its options point to.
    pub family: Option<&'static str>,
}

/// Only variables that start so are kept: the rest are no business of MPI's, and may be secrets.
const STACK_PREFIXES: [&str; 9] =
    ["I_MPI_", "FI_", "UCX_", "OMPI_", "MPIR_", "MPICH_", "HYDRA_", "PMIX_", "PRTE_"];

pub(super) fn is_marked(file: &File) -> bool {
    file.text.starts_with("#!") || file.lines().any(|(_, line)| directive(line).is_some())
}

/// A launcher's own messages start with its name too, but go on in prose.
pub(super) fn launches(file: &File) -> bool {
    let mut shell = Shell::new(&file.text);
    std::iter::from_fn(|| shell.command()).any(|command| {
        match launcher(&command.words).map(|(at, _)| &command.words[at + 1..]) {
            Some([_program]) => true,
            Some([first, ..]) => first.starts_with('-') || first.contains('/'),
            _ => false,
        }
    })
}

pub(super) fn read(file: &File, facts: &mut Facts) -> Result<(), Error> {
    let script = Script { file: file.name.clone(), ..Script::default() };
    let mut reader = Reader { shell: Shell::new(&file.text), script, exported: BTreeMap::new(), facts };
    let scheduled = reader.directives(file)?;
    while let Some(command) = reader.shell.command() {
        reader.command(&command.words, &Place { file: file.name.clone(), line: command.line })?;
    }
    if reader.script.launch.is_none() {
        if !scheduled {
            return Err(Error::input(format!(
                "{}: this script has no #SBATCH, #PBS, mpirun or srun line",
                file.name
            )));
        }
        reader.facts.warnings.add(&file.name, "found no mpirun, mpiexec or srun line");
        reader.keep_environment(Vec::new());
    }
    if let Some(earlier) = reader.facts.script.replace(reader.script) {
        facts
            .warnings
            .add(&file.name, format!("conflict: {} is a batch script too; took this one", earlier.file));
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Scheduler {
    Slurm,
    Pbs,
}

fn directive(line: &str) -> Option<(Scheduler, &str)> {
    let (mark, options) = line.trim_start().split_once([' ', '\t'])?;
    match mark {
        "#SBATCH" => Some((Scheduler::Slurm, options)),
        "#PBS" => Some((Scheduler::Pbs, options)),
        _ => None,
    }
}

/// Where the launcher stands in a command, past any assignments and wrappers such as `time`.
fn launcher(words: &[String]) -> Option<(usize, LauncherChoice)> {
    const WRAPPERS: [&str; 12] = [
        "time", "env", "exec", "eval", "nohup", "nice", "timeout", "stdbuf", "numactl", "perf", "ddt", "map",
    ];
    let start = words.iter().position(|word| shell::assignment(word).is_none())?;
    let reach = if WRAPPERS.contains(&base_name(&words[start])) { words.len() } else { start + 1 };
    (start..reach).find_map(|at| match base_name(&words[at]).split('.').next()? {
        "srun" => Some((at, LauncherChoice::Srun)),
        "mpirun" | "mpiexec" | "orterun" | "prterun" | "aprun" | "ibrun" => {
            Some((at, LauncherChoice::Mpirun))
        }
        _ => None,
    })
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

struct Reader<'a> {
    shell: Shell<'a>,
    script: Script,
    /// Where each variable was exported.
    exported: BTreeMap<String, Place>,
    facts: &'a mut Facts,
}

impl Reader<'_> {
    /// Whether there are any. Both schedulers stop reading them at the first command.
    fn directives(&mut self, file: &File) -> Result<bool, Error> {
        let (mut any, mut late, mut job_memory) = (false, false, None);
        let (request, warnings) = (&mut self.script.allocation, &mut self.facts.warnings);
        for (place, line) in file.lines() {
            late |= !line.trim().is_empty() && !line.trim_start().starts_with('#');
            let Some((scheduler, options)) = directive(line) else { continue };
            any = true;
            if late {
                warnings.add(&place, "ignored a directive after the first command, as the scheduler does");
                continue;
            }
            if matches!(options.trim(), "hetjob" | "packjob") {
                warnings.add(&place, "ignored all but the first component of a heterogeneous job");
                break;
            }
            let words = shlex::split(options).ok_or_else(|| place.error("a quote is never closed"))?;
            match scheduler {
                Scheduler::Pbs => {
                    pbs::Directives { request, warnings, job_memory: &mut job_memory, place: &place }
                        .read(&words)?
                }
                Scheduler::Slurm => {
                    for word in sbatch::read(&words, &place, request, warnings)? {
                        warnings.ignored(&place, "options", word);
                    }
                }
            }
        }
        if let Some((Bytes(memory), nodes)) = job_memory.zip(request.nodes.as_ref()) {
            request.memory_per_node = Some(nodes.place.states(Bytes(memory / u64::from(nodes.value))));
        }
        self.enter_allocation();
        Ok(any)
    }

    /// Sets the variables that the scheduler would.
    fn enter_allocation(&mut self) {
        let request = self.script.allocation.clone();
        let counts: [(&[&str], _); 4] = [
            (&["SLURM_JOB_NUM_NODES", "SLURM_NNODES", "PBS_NUM_NODES"], value(&request.nodes)),
            (&["SLURM_NTASKS", "SLURM_NPROCS", "PBS_NP"], request.total()),
            (&["SLURM_NTASKS_PER_NODE", "PBS_NUM_PPN"], value(&request.ranks_per_node)),
            (&["SLURM_CPUS_PER_TASK"], value(&request.cpus_per_rank)),
        ];
        for (names, count) in counts.iter().filter_map(|(names, count)| Some((names, (*count)?))) {
            names.iter().for_each(|name| self.shell.set(name, &count.to_string()));
        }
        for Stated { value: (name, value), place } in &request.env {
            self.export(name, Some(value), place);
        }
    }

    fn command(&mut self, words: &[String], place: &Place) -> Result<(), Error> {
        let is_keyword =
            |word: &String| ["if", "elif", "then", "else", "do", "{", "!"].contains(&word.as_str());
        if matches!(words[0].as_str(), "if" | "case") {
            self.facts.warnings.add(&place.file, "conditions are not tested: every branch is read, in order");
        }
        let words = &words[words.iter().take_while(|word| is_keyword(word)).count()..];
        if let Some((at, launcher)) = launcher(words) {
            return self.launch(launcher, words, at, place);
        }
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["export", "-n", ref names @ ..] | ["unset" | "unsetenv", ref names @ ..] => {
                names.iter().for_each(|&name| self.unset(name));
            }
            ["export", ref items @ ..] | ["declare" | "typeset", "-x", ref items @ ..] => {
                for item in items {
                    let (name, value) =
                        shell::assignment(item).map_or((*item, None), |(name, value)| (name, Some(value)));
                    self.export(name, value, place);
                }
            }
            ["setenv", name, value] => self.export(name, Some(value), place),
            ["set", name, "=", value] => self.shell.set(name, value),
            ["ulimit", ref options @ ..] => self.ulimit(options, place)?,
            ["limit", label, amount] if let Some(limit) = Limit::labelled(label) => {
                self.limit(limit, amount, place)?
            }
            ["module" | "spack", "load" | "add", ref names @ ..]
            | ["module", "swap" | "switch", _, ref names @ ..]
            | ["ml" | "source" | ".", ref names @ ..] => self.note_software(names, place),
            ["local" | "declare" | "readonly" | "set", ref items @ ..] => self.assign(items),
            _ if words.iter().all(|word| shell::assignment(word).is_some()) => self.assign(&words),
            _ => {}
        }
        Ok(())
    }

    fn assign(&mut self, words: &[&str]) {
        words
            .iter()
            .filter_map(|word| shell::assignment(word))
            .for_each(|(name, value)| self.shell.set(name, value));
    }

    fn export(&mut self, name: &str, value: Option<&str>, place: &Place) {
        value.into_iter().for_each(|value| self.shell.set(name, value));
        self.exported.insert(name.into(), place.clone());
    }

    fn unset(&mut self, name: &str) {
        self.shell.set(name, "");
        self.exported.remove(name);
    }

    fn note_software(&mut self, names: &[&str], place: &Place) {
        if self.script.launch.is_none() {
            self.script.software.extend(names.iter().map(|&name| place.states(name.to_owned())));
        }
    }

    /// `ulimit -Sn 4096 -l unlimited`
    fn ulimit(&mut self, options: &[&str], place: &Place) -> Result<(), Error> {
        for pair in options.windows(2).filter(|pair| pair[0].starts_with('-') && !pair[1].starts_with('-')) {
            match pair[0].chars().last() {
                Some('n') => self.limit(Limit::Nofile, pair[1], place)?,
                Some('l') => self.limit(Limit::Memlock, pair[1], place)?,
                _ => self.facts.warnings.ignored(place, "limits", pair[0]),
            }
        }
        Ok(())
    }

    fn limit(&mut self, limit: Limit, amount: &str, place: &Place) -> Result<(), Error> {
        if !shell::is_known(amount) || matches!(amount, "hard" | "soft") {
            self.facts.warnings.add(place, "ignored a limit: only running the script gives its value");
        } else if self.script.launch.is_none() {
            limit.set(amount, Bytes::kib(1), place, self.facts)?;
        }
        Ok(())
    }

    /// The first line that starts something other than a shell tool is the job.
    fn launch(
        &mut self,
        launcher: LauncherChoice,
        words: &[String],
        at: usize,
        place: &Place,
    ) -> Result<(), Error> {
        const TOOLS: [&str; 12] = [
            "hostname",
            "mkdir",
            "cp",
            "rm",
            "ls",
            "echo",
            "date",
            "true",
            "tar",
            "rsync",
            "printenv",
            "nvidia-smi",
        ];
        let (mut request, warnings) = (Request::default(), &mut self.facts.warnings);
        let options = &words[at + 1..];
        let program = match launcher {
            LauncherChoice::Srun => sbatch::read(options, place, &mut request, warnings)?.first(),
            LauncherChoice::Mpirun => mpirun::read(options, place, &mut request, warnings)?,
        };
        if self.script.launch.is_some() || program.is_none_or(|program| TOOLS.contains(&base_name(program))) {
            warnings.add(
                place,
                format!("ignored this {} line: a scenario is one MPI job", quote(base_name(&words[at]))),
            );
            return Ok(());
        }
        let prefixed = words[..at].iter().filter_map(|word| shell::assignment(word));
        let prefixed = prefixed.map(|(name, value)| place.states((name.to_owned(), value.to_owned())));
        self.keep_environment(prefixed.chain(std::mem::take(&mut request.env)).collect());
        self.note_software(&[&words[at]], place);
        let own_options = options.iter().take_while(|&word| Some(word) != program);
        let family =
            own_options.filter(|_| launcher == LauncherChoice::Mpirun).find_map(|word| mpirun::family(word));
        self.script.launch = Some(Launch { place: place.clone(), launcher, request, family });
        Ok(())
    }

    /// What is exported now, and then what the launch line adds.
    fn keep_environment(&mut self, added: Vec<Stated<(String, String)>>) {
        let exported = self
            .exported
            .iter()
            .filter_map(|(name, place)| Some(place.states((name.clone(), self.shell.get(name)?.into()))));
        for Stated { value: (name, value), place } in exported.chain(added) {
            if !STACK_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                self.facts.warnings.ignored(&place, "variables", &name);
            } else if shell::is_known(&value) {
                self.script.env.insert(name, place.states(value));
            } else {
                self.facts
                    .warnings
                    .add(&place, format!("ignored {name}: only running the script gives its value"));
            }
        }
    }
}
