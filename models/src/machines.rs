//! The list of all the state machines.

use crate::component::{Component, Provider, btl, carrier, message, queue_pair, session, shm, ucx};
use crate::table::States;
use crate::{Machine, Table, Transition, Transitions, Vocabulary, fabric, launcher, mpi, os};

impl Machine {
    pub fn table(self) -> &'static Table {
        match self {
            Self::Process => &os::ProcessState::TABLE,
            Self::Rank => &mpi::RankState::TABLE,
            Self::Message => &message::State::TABLE,
            Self::Shm => &shm::State::TABLE,
            Self::Ucx => &ucx::worker::State::TABLE,
            Self::UcxTcp => &ucx::tcp::State::TABLE,
            Self::Btl => &btl::State::TABLE,
            Self::QueuePair => &queue_pair::State::TABLE,
            Self::Session => &session::State::TABLE,
            Self::Carrier => &carrier::flow::State::TABLE,
            Self::Stream => &fabric::StreamState::TABLE,
            Self::Proxy => &launcher::ProxyState::TABLE,
            Self::Launcher => &launcher::LauncherState::TABLE,
            _ => (Provider::ALL.iter())
                .find(|&&provider| Self::of_connection(Component::Provider(provider)) == Some(self))
                .and_then(|provider| provider.table())
                .expect("every other machine is a provider's"),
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

    /// All that a job could have made, if it made these: the tables of the machines that every job has, and
    /// of the transports that it was seen to use.
    pub fn possible(self) -> Self {
        use Machine::*;
        let used = Machine::ALL.iter().copied().filter(|&machine| {
            matches!(machine, Process | Rank | Message | Stream | Proxy | Launcher)
                || self.0[machine as usize] != 0
        });
        Self::legal(&used.collect::<Vec<_>>())
    }
}
