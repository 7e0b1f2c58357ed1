//! Faults: what changes in the world, and when. None of them names a symptom.
//!
//! A fault sets state in `os`, `fabric` or a proxy, under its own cause. It heals when that cause is undone.

mod effect;
mod kinds;
mod traits;

use rankfall_sim::{CauseId, Delay, Purpose, Random, Span};

pub use effect::{Buffer, Degradation, Effect};
pub use kinds::FaultKind;
pub use traits::{Blocks, Heals, Key, Kind, Needs, Onset, Victim};

use crate::fabric::Defect;
use crate::happening::Happening;
use crate::launcher::Launcher;
use crate::site::Site;
use crate::spec::Point;
use crate::{Bytes, CauseKind, NetworkId, NodeId, NodeSet, Rank, StepId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fault {
    pub effect: Effect,
    /// The victim, if that is a rank, and the rank that a step or point trigger watches.
    pub rank: Rank,
    /// `None` is every node. Faults on a rank, or in the fabric, ignore it.
    pub node: Option<NodeId>,
    pub trigger: Trigger,
    pub delay: Delay,
    /// Heals after this long. Only for an effect that [can heal](Effect::can_heal).
    pub lasts: Option<Delay>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Trigger {
    BeforeLaunch,
    At(Delay),
    Step(StepId),
    /// `nth` counts from 1.
    On {
        point: Point,
        nth: u64,
    },
    /// As the rank enters a function of MPI.
    Call {
        function: &'static str,
        nth: u64,
    },
    /// In a real program, after that entry: at the first write that would reach past this offset of a file.
    Writing {
        function: &'static str,
        nth: u64,
        offset: Bytes,
    },
    /// The target is outside a cluster that an override shrank, so its ids may be out of range.
    Never,
}

impl Trigger {
    /// What a program enters when it has got as far as [`Self::Writing`] says.
    pub const WRITE: &str = "write";
}

/// What a kind of fault may change.
struct Target<'a, 'm> {
    site: &'a mut Site<'m>,
    launcher: &'a mut Launcher,
    /// Those of the fault's nodes that run a rank.
    nodes: NodeSet,
    cause: CauseId,
}

impl Target<'_, '_> {
    fn add_defect(&mut self, network: NetworkId, defect: Defect) {
        self.site.fabric.add_defect(&mut self.site.cx, network, &self.nodes, defect, self.cause);
    }
}

impl Fault {
    /// A lasting fault on every node, there before the launch.
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            rank: Rank(0),
            node: None,
            trigger: Trigger::BeforeLaunch,
            delay: Delay::default(),
            lasts: None,
        }
    }

    pub fn covers(&self, node: NodeId) -> bool {
        self.node.is_none_or(|only| only == node)
    }

    /// Keyed by what the fault is and not by its place in the list, so that taking another away does not move it.
    pub(crate) fn draw(&self, random: Random, delay: Delay, purpose: Purpose) -> Span {
        let target = u64::from(self.rank) << 32 | self.node.map_or(0, |node| u64::from(node) + 1);
        random.span(delay, purpose, target, self.effect.kind() as u64)
    }

    pub(crate) fn inject(&self, site: &mut Site, launcher: &mut Launcher, cause: CauseId) {
        let last = NodeId(site.cx.spec.busy_nodes() - 1);
        let nodes =
            NodeSet::from_ranges([self.node.map_or((NodeId(0), last), |node| (node, node.min(last)))]);
        (self.effect.traits().inject)(self, &mut Target { site, launcher, nodes, cause });
    }
}

/// Undoes what the fault with this cause has changed.
pub(crate) fn heal(site: &mut Site, launcher: &mut Launcher, cause: CauseId) {
    site.os.undo(&mut site.cx, cause);
    site.fabric.undo(&mut site.cx, cause);
    launcher.undo(site, cause);
}

/// A happening knows a fault only by its place in the run's list.
impl Happening {
    fn fault<'f>(&self, faults: &'f [Fault]) -> Option<&'f Fault> {
        if let Self::Fault(id) = self { faults.get(id.0 as usize) } else { None }
    }

    /// The kind of a failure that starts here.
    pub fn kind(&self, faults: &[Fault]) -> Option<CauseKind> {
        self.fault(faults).map_or_else(|| self.own_kind(), |fault| fault.effect.traits().cause)
    }

    /// The rank that it happened to.
    pub fn rank(&self, faults: &[Fault]) -> Option<Rank> {
        self.fault(faults)
            .map_or_else(|| self.own_rank(), |fault| fault.effect.is_of_a_rank().then_some(fault.rank))
    }

    /// The node that it happened to, where it has no rank.
    pub fn node(&self, faults: &[Fault]) -> Option<NodeId> {
        self.fault(faults)
            .map_or_else(|| self.own_node(), |fault| fault.node.filter(|_| fault.effect.part().is_none()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Vocabulary;

    #[test]
    fn each_kind_has_a_name_of_its_own_and_the_keys_that_its_traits_speak_of() {
        for &kind in FaultKind::ALL {
            let traits = kind.traits();
            assert_eq!(FaultKind::from_name(traits.name), Some(kind));
            assert!(!traits.name.is_empty() && !traits.summary.is_empty(), "{kind:?}");
            let on_a_network = !matches!(traits.blocks, Blocks::Nothing | Blocks::OneTransport);
            assert_eq!(traits.takes(Key::Network), on_a_network, "{kind}");
            assert_eq!(traits.takes(Key::Rank), traits.victim == Victim::Rank, "{kind}");
            assert_eq!(traits.takes(Key::Mtu), traits.blocks == Blocks::LargePackets, "{kind}");
            assert!(traits.takes(Key::Signal) || traits.heals != Heals::IfStopped, "{kind}");
            assert!(!traits.takes(Key::Part) || traits.keys[0] == Key::Network, "{kind}");
        }
    }
}
