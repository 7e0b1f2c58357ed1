//! What a sweep keeps of one run. It can be written down on one machine and tallied on another.

use rankfall_models::{Bytes, CauseKind, Outcome, Resource, Usage};
use rankfall_stacks::Run;
use serde::{Deserialize, Serialize};

use crate::scenario::Checked;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sample {
    Ran(Box<Measured>),
    Marked(Mark),
    /// An earlier seed of its point was marked, so it would not be counted.
    Skipped,
}

/// Why a point has no failure rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mark {
    Invalid(String),
    OverBudget(String),
}

impl Mark {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "invalid",
            Self::OverBudget(_) => "over-budget",
        }
    }

    pub(super) fn reason(&self) -> &str {
        let (Self::Invalid(reason) | Self::OverBudget(reason)) = self;
        reason
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub(super) failure: Option<Failure>,
    pub(super) peaks: Vec<Peak>,
    /// A safety property that the run broke, and how.
    pub(super) breach: Option<String>,
    /// The scenario's, with the first seed only.
    pub(super) warnings: Vec<String>,
}

/// A run that did not complete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Failure {
    pub seed: u64,
    #[serde(with = "word")]
    pub outcome: Outcome,
    /// The cause's kind or, for a run that has none, its outcome.
    pub kind: String,
    /// The first thing that went wrong.
    pub text: Option<String>,
    /// The number of the fault that is to blame, counted from 1.
    pub fault: Option<u32>,
    /// The first rank that the chain of causes names.
    pub rank: Option<u32>,
}

/// Who came nearest a limit, or without one, who used most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Peak {
    #[serde(with = "word")]
    pub name: Resource,
    pub peak: u64,
    pub limit: Option<u64>,
    pub rank: u32,
    pub node: String,
}

impl Measured {
    pub(super) fn of(run: &Run, checked: &Checked, is_first: bool) -> Self {
        let peak = |&Usage { resource, peak, limit, rank, node }: &Usage| Peak {
            name: resource,
            peak,
            limit,
            rank: rank.0,
            node: run.model.spec().host(node),
        };
        Self {
            failure: (run.outcome != Outcome::Completed).then(|| Failure::of(run)),
            peaks: run.resources.iter().map(peak).collect(),
            breach: checked.breaches(run).first().map(|miss| format!("seed {}: {miss}", run.seed)),
            warnings: if is_first { checked.warnings.clone() } else { Vec::new() },
        }
    }
}

impl Failure {
    fn of(run: &Run) -> Self {
        let cause = run.cause();
        Self {
            seed: run.seed,
            outcome: run.outcome,
            kind: run.cause_kind().map_or(run.outcome.to_string(), |kind| kind.to_string()),
            fault: run.blamed().map(|fault| fault.0 + 1),
            rank: cause.iter().chain(&run.chain()).find_map(|link| link.rank).map(|rank| rank.0),
            text: cause.map(|link| link.text),
        }
    }

    /// The resource that ran out.
    pub fn resource(&self) -> Option<Resource> {
        match rankfall_models::Vocabulary::from_name(&self.kind)? {
            CauseKind::OomKill => Some(Resource::Memory),
            CauseKind::ShmExhausted => Some(Resource::DevShm),
            CauseKind::FdLimit => Some(Resource::Descriptors),
            CauseKind::MemlockLimit => Some(Resource::Pinned),
            CauseKind::NicResources => Some(Resource::QueuePairs),
            _ => None,
        }
    }
}

impl Peak {
    /// How much of the limit it took.
    pub fn share(&self) -> Option<f64> {
        self.limit.map(|limit| self.peak as f64 / limit.max(1) as f64)
    }

    /// Orders peaks by how near they came to a limit.
    pub fn nearness(&self) -> (Option<u128>, u64) {
        (self.limit.map(|limit| (u128::from(self.peak) << 64) / u128::from(limit.max(1))), self.peak)
    }

    /// `3.8 GiB of 4 GiB`. Where rounding would hide the difference, that is given too.
    pub fn against_limit(&self) -> String {
        let used = self.name.amount(self.peak);
        match self.limit.map(|limit| (limit, self.name.amount(limit))) {
            None => format!("{used} with no limit"),
            Some((limit, allowed)) if allowed == used && limit != self.peak => {
                let side = if self.peak > limit { "over" } else { "under" };
                format!("{} {side} its {allowed}", Bytes(limit.abs_diff(self.peak)))
            }
            Some((_, allowed)) => format!("{used} of {allowed}"),
        }
    }
}

/// A resource in a sentence, with the key that limits it.
pub(super) fn noun(resource: Resource) -> &'static str {
    match resource {
        Resource::Memory => "memory",
        Resource::DevShm => "/dev/shm (dev_shm)",
        Resource::Descriptors => "descriptors (nofile)",
        Resource::Pinned => "pinned memory (memlock)",
        Resource::QueuePairs => "queue pairs (queue_pairs)",
    }
}

mod word {
    use rankfall_models::Vocabulary;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(word: &impl Vocabulary, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(word.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
        T::deserialize(from)
    }
}
