//! A scenario made ready to run: its profile resolved and its networks built.

use std::sync::Arc;

use rankfall_sim::Dense;

use rankfall_models::profile::{Family, Finalize, Profile, ReadVariables};
use rankfall_models::spec::{Environment, ErrorMode, LauncherChoice, LinkEnd, Network, OnError, Op, Spec};
use rankfall_models::topology::{MOST_TRUNKS, Topology};
use rankfall_models::{
    Budget, Bytes, CutShort, History, Inputs, NetworkId, NodeId, Rank, Recorder, Setup, SwitchId, Verdicts,
    Vocabulary,
};

use crate::profiles::{self, Release};
use crate::wording::{Speaker, Words};
use crate::{Conduct, SpecError};

/// Compiled once, and run many times from any thread.
#[derive(Clone)]
pub struct Model(Arc<Compiled>, Option<Result<Arc<dyn Processes>, String>>);

/// A real program, whose processes make the calls in place of the steps.
pub trait Processes: Send + Sync {
    /// One run, judged by the program's properties too.
    fn run(
        &self,
        model: &Model,
        inputs: Inputs,
        budget: Budget,
        recorder: Option<Recorder<'_>>,
    ) -> Result<(History, Verdicts<String>, Conduct), CutShort>;

    /// The last line that a rank prints in a run.
    fn last_line(&self, model: &Model, inputs: Inputs, budget: Budget, rank: Rank) -> Option<String>;

    /// Makes a run several times, and words the first call that is not always the same.
    fn first_difference(&self, model: &Model, inputs: Inputs, budget: Budget) -> Option<String>;

    /// Whether a run leaves the real world as it found it.
    fn may_run_again(&self) -> bool;
}

struct Compiled {
    setup: Setup,
    words: Words,
    switch_names: Dense<NetworkId, Vec<String>>,
    warnings: Vec<String>,
}

impl Model {
    pub fn compile(spec: Spec) -> Result<Self, SpecError> {
        let (Release { mut profile, words }, mut warnings) = profiles::resolve(&spec.job)?;
        warnings.extend(profiles::fit_to_cluster(&mut profile, &spec));
        warnings.extend(profiles::apply(
            &mut profile,
            &spec.job.env,
            spec.job.launcher == LauncherChoice::Srun,
        )?);
        if !spec.job.command.is_empty() {
            // A binary does not say which release it will meet, and later ones have mended the flush.
            if profile.library.finalize == Finalize::Flush {
                profile.library.finalize = Finalize::Fence;
            }
            // A real program reads its own variables.
            warnings.retain(|warning| {
                let name = warning.split([' ', '=']).next().unwrap_or_default();
                !spec.job.env.contains_key(name)
                    || Family::ALL.iter().any(|family| name.starts_with(family.name()))
            });
        }
        refuse_unsupported_errors(&spec, &profile)?;
        if spec.job.errors == ErrorMode::Ulfm {
            profile.btl.tolerate_lost_peers();
        }
        warnings.extend(profiles::read_flags(&mut profile, &spec)?);
        let topology = |(id, network): (NetworkId, &Network)| {
            Topology::new(&network.shape, spec.cluster.nodes).ok_or_else(|| {
                let key = format!("cluster.network.{}.nodes_per_leaf", id.0 + 1);
                SpecError::new(key, format!("this makes more than {MOST_TRUNKS} links between switches"))
            })
        };
        let topologies: Dense<_, _> =
            spec.cluster.networks.entries().map(topology).collect::<Result<_, _>>()?;
        let names = |topology: &Topology| topology.switches().map(|id| topology.switch_name(id)).collect();
        let switch_names = topologies.iter().map(names).collect();
        // `vet` has refused a value that cannot be read.
        let read_variables: ReadVariables =
            |profile, env, launcher| _ = profiles::apply(profile, env, launcher == LauncherChoice::Srun);
        let setup = Setup { spec, profile, read_variables, topologies };
        Ok(Self(Arc::new(Compiled { setup, words, switch_names, warnings }), None))
    }

    /// With an error, no run can be made.
    pub fn with_processes(self, processes: Result<Arc<dyn Processes>, String>) -> Self {
        Self(self.0, Some(processes))
    }

    pub fn processes(&self) -> Result<Option<&dyn Processes>, String> {
        self.1.as_ref().map(|processes| processes.as_deref().map_err(String::clone)).transpose()
    }

    /// A rank's pid as the log gives it, and the seconds since 1970 at the launch.
    pub fn pid_and_date(&self, seed: u64, rank: Rank) -> (u64, u64) {
        let (causes, callers) = Default::default();
        let speaker = Speaker {
            spec: self.spec(),
            profile: self.profile(),
            words: self.words(),
            seed,
            plan: &[],
            causes: &causes,
            callers: &callers,
        };
        (speaker.pid(rank), speaker.launched_at())
    }

    pub fn spec(&self) -> &Spec {
        &self.0.setup.spec
    }

    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Checks the variables of an `env` fault, and gives their warnings.
    pub fn vet(&self, env: &Environment) -> Result<Vec<String>, SpecError> {
        profiles::apply(
            &mut self.0.setup.profile.clone(),
            env,
            self.spec().job.launcher == LauncherChoice::Srun,
        )
    }

    /// Indexed by [`SwitchId`].
    pub fn switch_names(&self, network: NetworkId) -> &[String] {
        &self.0.switch_names[network]
    }

    pub fn has_link(&self, network: NetworkId, a: LinkEnd, b: LinkEnd) -> bool {
        self.topologies()[network].has_link(a, b)
    }

    pub fn leaf_of(&self, network: NetworkId, node: NodeId) -> Option<SwitchId> {
        self.topologies()[network].leaf_of(node)
    }

    /// The links between switches.
    pub fn trunks(&self, network: NetworkId) -> Vec<(SwitchId, SwitchId)> {
        self.topologies()[network].trunks().collect()
    }

    /// What one run needs before any message is sent.
    pub fn footprint(&self) -> Bytes {
        self.0.setup.footprint()
    }

    pub(crate) fn setup(&self) -> &Setup {
        &self.0.setup
    }

    pub(crate) fn words(&self) -> &Words {
        &self.0.words
    }

    pub fn profile(&self) -> &Profile {
        &self.0.setup.profile
    }

    pub(crate) fn topologies(&self) -> &Dense<NetworkId, Topology> {
        &self.0.setup.topologies
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.spec().fmt(f)
    }
}

fn refuse_unsupported_errors(spec: &Spec, profile: &Profile) -> Result<(), SpecError> {
    let (stack, errors) = (&spec.job.stack, spec.job.errors);
    if errors != ErrorMode::Fatal && !profile.library.returns_errors {
        let others = profiles::returning_errors().join(" and ");
        let message = format!("{stack} aborts on every error here; \"{errors}\" is modelled on {others}");
        return Err(SpecError::new("job.errors", message));
    }
    if errors == ErrorMode::Ulfm && !profiles::has_own_launcher(stack, spec.job.launcher) {
        let message = format!("ULFM on {stack} needs its own mpirun, which tells the survivors of a death");
        return Err(SpecError::new("job.launcher", message));
    }
    for (id, step) in spec.steps.entries().filter(|_| errors != ErrorMode::Ulfm) {
        let key = match (step.op, step.on_error) {
            (Op::Revoke | Op::Shrink | Op::Agree, _) => "op",
            (_, OnError::Recover) => "on_error",
            _ => continue,
        };
        let stacks = profiles::returning_errors().join(" or ");
        let message = format!("this is ULFM: it needs job.errors = \"ulfm\", on {stacks}");
        return Err(SpecError::new(format!("step.{}.{key}", id.0 + 1), message));
    }
    Ok(())
}
