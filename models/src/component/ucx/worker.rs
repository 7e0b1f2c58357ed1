//! A rank's UCX worker: what it opens, and its endpoints over shared memory, RC, DC and UD.
//!
//! Endpoints are only counted, and all the worker's queue pairs move as one.

use rankfall_sim::CauseId;

use super::{Settings, Tl, TlSet, Transport};
use crate::Resource;
use crate::component::Component;
use crate::component::queue_pair::{self, QueuePair};
use crate::component::settings::Reaction;
use crate::component::shm::Segment;
use crate::table::{Current, Move, shift, states};

states! {
    pub enum State {
        Closed => [Open],
        Open => [Wired, Closed],
        /// It has endpoints.
        Wired => [Failed, Closed],
        /// A queue pair has run out of retries, and no other lane takes over.
        Failed => [Closed],
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Input {
    Open {
        tls: TlSet,
        /// Those that tcp opens.
        interfaces: u64,
        is_first_on_node: bool,
    },
    /// Make this many endpoints. `isolation` is what hides the node's other processes from this one.
    Endpoints {
        over: Transport,
        count: u64,
        isolation: Option<CauseId>,
    },
    /// The answer to [`Command::Acquire`] or [`Command::Map`], if there was room. If not, `MPI_Init` fails.
    Granted(Resource, u64),
    RetriesExceeded,
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Command {
    Moved(Move),
    QueuePairMoved(Move),
    Acquire(Component, Resource, u64),
    Map(Segment),
    Release(Resource, u64),
    /// The peer's segment cannot be opened, and `MPI_Init` fails.
    CannotAttach(CauseId),
    Report(Reaction),
}

impl From<queue_pair::Command> for Command {
    fn from(queue_pair::Command::Moved(moved): queue_pair::Command) -> Self {
        Self::QueuePairMoved(moved)
    }
}

const RESOURCES: [Resource; 4] =
    [Resource::DevShm, Resource::Descriptors, Resource::Pinned, Resource::QueuePairs];

#[derive(Default)]
pub(crate) struct Worker {
    state: Current<State>,
    queue_pairs: QueuePair,
    held: [u64; RESOURCES.len()],
}

impl Worker {
    pub fn is_wired(&self) -> bool {
        self.state.get() == State::Wired
    }

    pub fn has_ready_queue_pairs(&self) -> bool {
        self.queue_pairs.is_ready()
    }

    pub fn handle(&mut self, settings: &Settings, input: Input, out: &mut Vec<Command>) {
        use State::*;
        match (self.state.get(), input) {
            (Closed, Input::Open { tls, interfaces, is_first_on_node }) => {
                let descriptors = settings.descriptors + settings.descriptors_per_interface * interfaces;
                shift!(self.state, Closed => Open, out);
                out.push(Command::Acquire(Component::Ucx, Resource::Descriptors, descriptors));
                // System V segments lie outside /dev/shm.
                out.extend(tls.has(Tl::Posix).then(|| Command::Map(settings.shm.segment(is_first_on_node))));
                if tls.meets(TlSet::INFINIBAND) {
                    let has_more = tls.without(TlSet::UD).meets(TlSet::INFINIBAND);
                    let pinned = settings.pinned_by_ud + settings.pinned_by_rc * has_more.into();
                    out.push(Command::Acquire(Component::Ucx, Resource::Pinned, pinned.0));
                    out.push(Command::Acquire(Component::UcxUd, Resource::QueuePairs, 1));
                }
            }
            (Open | Wired, Input::Endpoints { over, count, isolation }) => {
                shift!(self.state, Open | Wired => Wired, out);
                self.make_endpoints(settings, over, count, isolation, out);
            }
            (_, Input::Granted(granted, amount)) => {
                for (_, held) in RESOURCES.iter().zip(&mut self.held).filter(|&(&kind, _)| kind == granted) {
                    *held = held.saturating_add(amount);
                }
            }
            (state, Input::RetriesExceeded) => {
                if state == Wired {
                    shift!(self.state, Wired => Failed, out);
                }
                self.queue_pairs.fail(out);
                out.push(Command::Report(settings.on_retries_exceeded));
            }
            (Open | Wired | Failed, Input::Close) => {
                shift!(self.state, Open | Wired | Failed => Closed, out);
                self.queue_pairs.destroy(out);
                let held = RESOURCES.into_iter().zip(std::mem::take(&mut self.held));
                out.extend(held.map(|(resource, amount)| Command::Release(resource, amount)));
            }
            _ => {}
        }
    }

    fn make_endpoints(
        &mut self,
        settings: &Settings,
        over: Transport,
        count: u64,
        isolation: Option<CauseId>,
        out: &mut Vec<Command>,
    ) {
        let queue_pairs = match over {
            Transport::Shm => {
                return out.extend(isolation.filter(|_| settings.proc_link).map(Command::CannotAttach));
            }
            Transport::Tcp(_) => {
                return out.push(Command::Acquire(Component::UcxTcp, Resource::Descriptors, count));
            }
            Transport::Rc(_) => count,
            Transport::Dc(_) if !self.queue_pairs.exists() => settings.dc_queue_pairs,
            Transport::Dc(_) | Transport::Ud(_) => 0,
        };
        let pinned = settings.pinned_per_queue_pair * queue_pairs;
        out.push(Command::Acquire(over.component(), Resource::QueuePairs, queue_pairs));
        out.push(Command::Acquire(over.component(), Resource::Pinned, pinned.0));
        self.queue_pairs.connect(out);
    }
}

impl Transport {
    pub fn component(self) -> Component {
        match self {
            Self::Shm => Component::UcxShm,
            Self::Tcp(_) => Component::UcxTcp,
            Self::Rc(_) => Component::UcxRc,
            Self::Dc(_) => Component::UcxDc,
            Self::Ud(_) => Component::UcxUd,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NetworkId;
    use crate::component::testing::CAUSE;
    use crate::component::ucx::tests::settings;

    const ADAPTER: NetworkId = NetworkId(1);

    /// The commands of a worker that is granted all that it asks for.
    fn run(inputs: &[Input]) -> Vec<Command> {
        let (mut worker, mut all) = (Worker::default(), Vec::new());
        for &input in [Input::Open { tls: TlSet::INFINIBAND, interfaces: 0, is_first_on_node: true }]
            .iter()
            .chain(inputs)
        {
            let mut out = Vec::new();
            worker.handle(&settings(), input, &mut out);
            for &command in &out {
                if let Command::Acquire(_, resource, amount) = command {
                    worker.handle(&settings(), Input::Granted(resource, amount), &mut all);
                }
            }
            all.extend(out);
        }
        all
    }

    fn endpoints(over: Transport, count: u64) -> Input {
        Input::Endpoints { over, count, isolation: None }
    }

    #[test]
    fn rc_takes_a_queue_pair_for_each_peer_dc_a_few_for_all_and_ud_none() {
        for (over, queue_pairs) in
            [(Transport::Rc(ADAPTER), 1 + 103), (Transport::Dc(ADAPTER), 1 + 9), (Transport::Ud(ADAPTER), 1)]
        {
            let commands = run(&[endpoints(over, 3), endpoints(over, 100), Input::Close]);
            assert!(commands.contains(&Command::Release(Resource::QueuePairs, queue_pairs)), "{commands:?}");
        }
    }

    #[test]
    fn a_segment_cannot_be_opened_through_proc_across_namespaces() {
        let isolated = Input::Endpoints { over: Transport::Shm, count: 1, isolation: Some(CAUSE) };
        assert_eq!(run(&[isolated]).pop(), Some(Command::CannotAttach(CAUSE)));
    }

    #[test]
    fn retries_that_run_out_put_the_queue_pairs_in_error_and_abort() {
        let commands = run(&[endpoints(Transport::Rc(ADAPTER), 1), Input::RetriesExceeded]);
        let to_error =
            Move { from: queue_pair::State::ReadyToSend as u8, to: queue_pair::State::Error as u8 };
        assert!(commands.ends_with(&[Command::QueuePairMoved(to_error), Command::Report(Reaction::Abort)]));
    }
}
