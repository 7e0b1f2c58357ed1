//! The list of all the state machines.

use crate::machine::State;
use crate::profile::Selection;
use crate::spec::Medium;
use crate::{Machine, Setup, Table, Transition, Transitions, fabric, launcher, mpi, os, transport};

impl Machine {
    pub fn table(self) -> &'static Table {
        match self {
            Self::Process => &os::ProcessState::TABLE,
            Self::Rank => &mpi::RankState::TABLE,
            Self::Message => &transport::MessageState::TABLE,
            Self::Connection => &transport::ConnectionState::TABLE,
            Self::QueuePair => &transport::QueuePairState::TABLE,
            Self::Session => &transport::SessionState::TABLE,
            Self::Stream => &fabric::StreamState::TABLE,
            Self::Proxy => &launcher::ProxyState::TABLE,
            Self::Launcher => &launcher::LauncherState::TABLE,
        }
    }
}

impl std::fmt::Display for Transition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let states = self.machine.table().states;
        write!(f, "{}: {} -> {}", self.machine, states[usize::from(self.from)], states[usize::from(self.to)])
    }
}

impl Transitions {
    /// All that the tables of these machines allow.
    pub fn legal(machines: &[Machine]) -> Self {
        let mut legal = Self::default();
        for &machine in machines {
            legal.0[machine as usize] = machine.table().legal;
        }
        legal
    }
}

impl Setup {
    /// The state machines of this stack on this cluster.
    pub fn machines(&self) -> Vec<Machine> {
        use Machine::*;
        let has_adapters =
            self.spec.cluster.networks.iter().any(|network| network.medium == Medium::Infiniband);
        let own: &[Machine] = match (self.profile.library.selection, has_adapters) {
            (Selection::Session, _) => &[Session],
            (_, true) => &[Connection, QueuePair],
            (_, false) => &[Connection],
        };
        [&[Process, Rank, Message], own, &[Stream, Proxy, Launcher]].concat()
    }
}
