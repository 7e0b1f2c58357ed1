//! A scenario made ready to run: its profile resolved and its networks built.

use std::sync::Arc;

use rankfall_sim::Dense;

use crate::checks::Hindsight;
use crate::fabric::{MOST_TRUNKS, Topology};
use crate::spec::{Environment, ErrorMode, Fault, LauncherChoice, LinkEnd, Medium, OnError, Op, Spec};
use crate::stack::{self, Profile, Selection};
use crate::{
    Budget, Bytes, Carrier, Machine, NetworkId, NodeId, OverBudget, Program, Recorder, Run, SwitchId, world,
};

/// What `benches/counts.rs` measures for a job that sends nothing, with room to spare.
const PER_RANK: Bytes = Bytes(850);
const PER_NODE: Bytes = Bytes(300);

const SURE_TO_FIT: Bytes = Bytes::mib(64);

/// What is wrong with a scenario, and under which dotted key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {message}")]
pub struct SpecError {
    pub key: String,
    pub message: String,
}

impl SpecError {
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into() }
    }
}

/// Compiled once, and run many times from any thread.
#[derive(Clone)]
pub struct Model(Arc<Compiled>);

struct Compiled {
    spec: Spec,
    profile: Profile,
    topologies: Dense<NetworkId, Topology>,
    switch_names: Dense<NetworkId, Vec<String>>,
    warnings: Vec<String>,
}

/// Makes a program from the scenario and the seed.
pub type ProgramMaker<'a> = &'a dyn Fn(&Spec, u64) -> Box<dyn Program + 'a>;
pub type CarrierMaker<'a> = &'a dyn Fn() -> Box<dyn Carrier + 'a>;

/// What a library user adds to a run. Makers are called again if a check reruns the job without a fault.
#[derive(Default)]
pub struct Extras<'a> {
    /// In place of the steps.
    pub program: Option<ProgramMaker<'a>>,
    pub carrier: Option<CarrierMaker<'a>>,
    pub recorder: Option<Recorder<'a>>,
}

impl Model {
    pub fn compile(spec: Spec) -> Result<Self, SpecError> {
        let (mut profile, mut warnings) = stack::resolve(&spec.job)?;
        warnings.extend(stack::apply(
            &mut profile,
            &spec.job.env,
            spec.job.launcher == LauncherChoice::Srun,
        )?);
        refuse_unsupported_errors(&spec, &profile)?;
        if spec.job.errors == ErrorMode::Ulfm && !spec.job.policy.contains_key("launcher.lease") {
            profile.launcher.lease = profile.launcher.ulfm_lease;
        }
        let topology = |(id, network): (NetworkId, &crate::spec::Network)| {
            Topology::new(&network.shape, spec.cluster.nodes).ok_or_else(|| {
                let key = format!("cluster.network.{}.nodes_per_leaf", id.0 + 1);
                SpecError::new(key, format!("this makes more than {MOST_TRUNKS} links between switches"))
            })
        };
        let topologies: Dense<_, _> =
            spec.cluster.networks.entries().map(topology).collect::<Result<_, _>>()?;
        let names = |topology: &Topology| topology.switches().map(|id| topology.switch_name(id)).collect();
        let switch_names = topologies.iter().map(names).collect();
        Ok(Self(Arc::new(Compiled { spec, profile, topologies, switch_names, warnings })))
    }

    pub fn spec(&self) -> &Spec {
        &self.0.spec
    }

    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Checks the variables of an `env` fault, and gives their warnings.
    pub fn vet(&self, env: &Environment) -> Result<Vec<String>, SpecError> {
        stack::apply(&mut self.0.profile.clone(), env, self.spec().job.launcher == LauncherChoice::Srun)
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

    /// The state machines of this stack on this cluster.
    pub fn machines(&self) -> Vec<Machine> {
        use Machine::*;
        let has_adapters =
            self.spec().cluster.networks.iter().any(|network| network.medium == Medium::Infiniband);
        let own: &[Machine] = match (self.profile().library.selection, has_adapters) {
            (Selection::Session, _) => &[Session],
            (_, true) => &[Connection, QueuePair],
            (_, false) => &[Connection],
        };
        [&[Process, Rank, Message], own, &[Stream, Proxy, Launcher]].concat()
    }

    /// What one run needs before any message is sent.
    pub fn footprint(&self) -> Bytes {
        PER_RANK * self.spec().job.ranks.into() + PER_NODE * self.spec().busy_nodes().into()
    }

    pub fn run(&self, seed: u64, faults: &[Fault], budget: Budget) -> Result<Run, OverBudget> {
        self.run_with(seed, faults, budget, Extras::default())
    }

    pub fn run_with(
        &self,
        seed: u64,
        faults: &[Fault],
        budget: Budget,
        extras: Extras,
    ) -> Result<Run, OverBudget> {
        let needed = self.footprint();
        if needed > budget.memory {
            return Err(OverBudget::Memory { needed, limit: budget.memory });
        }
        if !can_allocate(needed) {
            return Err(OverBudget::Allocation { needed });
        }
        let Extras { program, carrier, .. } = extras;
        let (mut run, checks) = world::simulate(self, seed, faults, budget, extras)?;
        // A job that is still going after this much more work has not failed in the same way.
        let budget = Budget { events: budget.events.min(run.stats.events * 2 + 2_000_000), ..budget };
        let rerun = |faults: &[Fault]| {
            let extras = Extras { program, carrier, recorder: None };
            world::simulate(self, seed, faults, budget, extras).ok().map(|(run, _)| run.outcome)
        };
        run.verdicts = checks.judge(&Hindsight { run: &run, rerun: &rerun });
        Ok(run)
    }

    pub(crate) fn profile(&self) -> &Profile {
        &self.0.profile
    }

    pub(crate) fn topologies(&self) -> &Dense<NetworkId, Topology> {
        &self.0.topologies
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.spec().fmt(f)
    }
}

/// Asked beforehand, because an allocation that fails ends the process.
pub(crate) fn can_allocate(size: Bytes) -> bool {
    size <= SURE_TO_FIT || Vec::<u8>::new().try_reserve_exact(size.0 as usize).is_ok()
}

fn refuse_unsupported_errors(spec: &Spec, profile: &Profile) -> Result<(), SpecError> {
    let (stack, errors) = (&spec.job.stack, spec.job.errors);
    if errors != ErrorMode::Fatal && !profile.library.returns_errors {
        let others = stack::returning_errors().join(" and ");
        let message = format!("{stack} aborts on every error here; \"{errors}\" is modelled on {others}");
        return Err(SpecError::new("job.errors", message));
    }
    if errors == ErrorMode::Ulfm && !stack::has_own_launcher(stack, spec.job.launcher) {
        let message = format!("ULFM on {stack} needs its own mpirun, which tells the survivors of a death");
        return Err(SpecError::new("job.launcher", message));
    }
    for (id, step) in spec.steps.entries().filter(|_| errors != ErrorMode::Ulfm) {
        let key = match (step.op, step.on_error) {
            (Op::Revoke | Op::Shrink | Op::Agree, _) => "op",
            (_, OnError::Recover) => "on_error",
            _ => continue,
        };
        let stacks = stack::returning_errors().join(" or ");
        let message = format!("this is ULFM: it needs job.errors = \"ulfm\", on {stacks}");
        return Err(SpecError::new(format!("step.{}.{key}", id.0 + 1), message));
    }
    Ok(())
}
