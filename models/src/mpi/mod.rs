//! The MPI library: it takes each rank's calls from a program, starts their requests, and waits for them.
//!
//! Datatypes and windows are the program's business. Not modelled: threads, and collectives that know about nodes.

mod abort_code;
mod active;
mod agreement;
mod barrier;
mod choices;
mod collective;
mod communicators;
mod completion;
mod errors;
mod instance;
mod lifetime;
mod matching;
mod point_to_point;
mod program;
mod progress;
mod requests;
mod schedule;
mod ulfm;
mod waits;

use std::collections::BTreeMap;

use rankfall_sim::{Dense, Id, Purpose, Slab, prefetch};

pub use self::communicators::{Communicators, Groups};
use self::instance::Instance;
pub use self::instance::RankState;
pub use self::program::Program;
pub use self::waits::{Need, Waiter};
use crate::data::PayloadId;
use crate::event::{CommId, MessageId, RequestId, Serial};
use crate::site::Site;
use crate::transport::Transports;
use crate::{Call, Choices, Rank};

pub struct Mpi<'m> {
    ranks: Dense<Rank, Instance>,
    pub engine: Engine<'m>,
}

/// What the ranks share. It acts for one rank at a time, whose instance it is handed.
pub struct Engine<'m> {
    pub transports: Transports<'m>,
    program: Box<dyn Program + 'm>,
    comms: Communicators,
    destinations: Slab<matching::DestinationId, matching::Destination>,
    collectives: Slab<collective::CollectiveId, collective::Running>,
    /// How many nonblocking collectives a rank has started on a communicator, which gives each its tag.
    nonblocking: BTreeMap<(Rank, CommId), u32>,
    barrier: barrier::Barrier,
    agreements: agreement::Agreements,
    /// What the library's own messages say, while they are on their way.
    controls: Slab<PayloadId, ulfm::Control>,
    chooser: choices::Chooser,
    /// A copy of the requests that a call names, kept for its capacity.
    named: Vec<RequestId>,
    /// Whether a fault or a recorder wants to know which function each call belongs to.
    attends_to_functions: bool,
    /// The calls that wait while a fault has its chance.
    held: BTreeMap<Rank, Call>,
    /// A real program's half of the library checks tags for itself.
    largest_tag: i32,
    next_serial: Serial,
    /// Those that a program has a handle to.
    handles: usize,
    pub matched: u64,
}

impl<'m> Mpi<'m> {
    pub fn new(
        site: &Site,
        transports: Transports<'m>,
        program: Box<dyn Program + 'm>,
        choices: &Choices,
    ) -> Self {
        const COST: Purpose = Purpose::named("call cost");
        let ranks = site.cx.spec.job.ranks;
        let instance =
            |rank: Rank| Instance::new(rank, site.cx.draw(site.cx.profile.library.call, COST, rank));
        let engine = Engine {
            transports,
            program,
            comms: Communicators::new(ranks),
            destinations: Slab::default(),
            collectives: Slab::default(),
            nonblocking: BTreeMap::new(),
            barrier: barrier::Barrier::new(site),
            agreements: agreement::Agreements::default(),
            controls: Slab::default(),
            chooser: choices::Chooser::new(choices, ranks, site.cx.is_recording()),
            named: Vec::new(),
            attends_to_functions: site.cx.is_recording(),
            held: BTreeMap::new(),
            largest_tag: if site.cx.spec.job.command.is_empty() {
                site.cx.profile.library.largest_tag
            } else {
                i32::MAX
            },
            next_serial: Serial::default(),
            handles: 0,
            matched: 0,
        };
        Self { ranks: Dense::from_fn(ranks as usize, instance), engine }
    }

    /// An estimate of the bytes that grow with the traffic.
    pub fn footprint(&self) -> usize {
        self.engine.transports.footprint()
            + self.engine.program.footprint()
            + self.engine.handles * 256
            + self.engine.collectives.peak() * size_of::<collective::Running>()
    }

    pub fn attend_to_functions(&mut self) {
        self.engine.attends_to_functions = true;
    }

    pub fn failure(&self) -> Option<String> {
        self.engine.program.failure()
    }

    pub fn unbounded_calls(&self) -> u64 {
        self.engine.program.unbounded_calls()
    }

    #[inline(always)]
    pub fn prefetch(&self, rank: Rank, message: MessageId) {
        prefetch(&self.ranks, rank.index(), Instance::READ_BY_ARRIVAL);
        self.engine.transports.prefetch(rank, message);
        self.engine.program.prefetch(rank);
    }

    /// What the rank's instance points to, which can only be asked for once the instance is here.
    #[inline(always)]
    pub fn prefetch_requests(&self, rank: Rank) {
        if let Some(instance) = self.ranks.get(rank.index()) {
            instance.requests.prefetch();
            instance.posted.prefetch();
            instance.unexpected.prefetch();
        }
    }
}
