//! How nodes have been set up, where that differs from the cluster's description.

use std::rc::Rc;

use rankfall_sim::CauseId;

use super::Os;
use crate::spec::Environment;
use crate::{NodeId, NodeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// Yama or a seccomp filter denies `process_vm_readv`.
    PtraceDenied,
    /// Each rank has pid and ipc namespaces of its own.
    PrivateNamespaces,
    /// The remote shell turns the user away, or finds no proxy to start.
    LoginRefused,
    /// No name server knows the node.
    Unresolvable,
    /// Processes are offered a PMI that their library does not speak.
    ForeignPmi,
    /// Nobody reads the PMI sockets of its processes any more.
    PmiClosed,
}

impl Os {
    pub fn configure(&mut self, nodes: &NodeSet, setting: Setting, cause: CauseId) {
        self.settings.set(nodes, setting, cause);
    }

    /// What gave a node this setting, if it has it.
    #[inline]
    pub fn setting(&self, node: NodeId, setting: Setting) -> Option<CauseId> {
        self.settings.find(node, |&has| has == setting)
    }

    pub fn export(&mut self, nodes: &NodeSet, variables: &Environment, cause: CauseId) {
        self.variables.set(nodes, Rc::new(variables.clone()), cause);
    }

    /// What a node's processes see over the job's own variables. The later override the earlier.
    pub fn variables(&self, node: NodeId) -> Vec<(CauseId, &Environment)> {
        let mut layers: Vec<_> = self.variables.on(node).map(|(cause, layer)| (cause, &**layer)).collect();
        layers.sort_unstable_by_key(|&(cause, _)| cause);
        layers
    }
}
