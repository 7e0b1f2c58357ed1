//! What a rank and the simulator say to each other.
//!
//! A rank writes [`Order`]s until it needs an answer, and ends them with [`Order::Sync`]. The simulator carries them
//! out, and then writes [`Note`]s that end with [`Note::Resume`]. Ranks are named by their number in the world, times
//! are nanoseconds since the launch, and data follows the order or note that gives its length.

mod audit;
mod launch;
mod wire;

pub use self::audit::*;
pub use self::launch::*;
pub(crate) use self::wire::wire;
pub use self::wire::{Wire, read_bytes};
use crate::reduction::Reduction;

wire! {
    /// A place in [`FUNCTIONS`](crate::FUNCTIONS).
    pub struct Function(pub u16);

    /// A rank's name for an operation, until it is told the outcome.
    pub struct Ticket(pub u32);

    /// A rank's name for a communicator. They are numbered as they are joined, from 0 for the world.
    pub struct Context(pub u32);

    pub enum Order {
        /// The orders that follow belong to this call.
        Enter { function: Function, site: Site, returns_errors: bool },
        /// The rank has entered a call that a fault waits for.
        Reach,
        Elapse { nanos: u64 },
        Init,
        Finalize,
        Abort { code: i32 },
        /// The library has found an error, and its handler is fatal.
        Reject { class: String, detail: String },
        /// The run cannot go on, for a reason that is no part of the job's story.
        Stop { reason: String },

        Misused { misuse: Misuse },
        /// An error has gone back to the program.
        Returned,
        /// A loop of polls reads the clock, and so may give up.
        KeepsTime,
        /// Where the rank is, as it exits or crashes.
        Leaving { frames: Vec<Frame> },
        /// Its files are not as they were at the moment before, or are about to change.
        Changing { moment: Moment },
        /// Between this moment and the next, a file was written from one offset to the other.
        Wrote { after: Moment, from: u64, to: u64 },
        /// The process waits for a debugger.
        Attach { pid: u32 },

        /// The library's own messages have no signature.
        Send { start: Start, message: Message, mode: SendMode, signature: Option<Signature> },
        Receive { start: Start, message: Message },
        /// A message for the peer's library, of which `header` bytes do not count towards its size.
        Active { start: Start, message: Message, header: u64 },
        Collective { start: Start, collective: Collective },
        /// With a time, it gives up after that, or at any news.
        Probe { message: Message, within: Option<u64> },

        WaitAll { tickets: Vec<Ticket> },
        WaitAny { tickets: Vec<Ticket> },
        Test { tickets: Vec<Ticket>, within: u64 },
        /// It gives the outcome of one at most.
        TestAny { tickets: Vec<Ticket>, within: u64 },
        Cancel { ticket: Ticket },
        /// Of a send, whose outcome is then never told.
        Forget { ticket: Ticket },

        Join { membership: Membership },
        Revoke { context: Context },
        Agree { ticket: Ticket, context: Context, flags: u32 },
        /// It joins what the survivors decide on, under the next context.
        Shrink { ticket: Ticket, context: Context },
        /// Acknowledges the first so many of the dead, and asks for [`Note::Health`].
        AskHealth { context: Context, acknowledged: u32 },

        /// Answers to the notes that ask for one.
        Reduced { length: u64 },
        Reply { message: Message },
        Frames { frames: Vec<Frame> },

        Sync,
    }

    pub enum Note {
        /// Gives a process that was just forked its variables, which have to exist in its server.
        /// `output` is a path for its two streams.
        Birth { variables: Vec<String>, keeps_input: bool, output: Option<String>, is_debugged: bool },
        Welcome { welcome: Welcome },
        Done { ticket: Ticket, outcome: Outcome, length: u64 },
        Found { envelope: Envelope },
        /// The call has failed, whether or not an operation has.
        Failed { failure: Failure },
        /// The dead are in the order of their deaths.
        Health { dead: Vec<u32>, is_revoked: bool },

        /// Each of these three comes alone, while the rank waits, and its answer ends with [`Order::Sync`].
        /// Two operands follow, each of this length.
        Reduce { ticket: Ticket, length: u64 },
        Serve { context: Context, source: u32, now: u64, length: u64 },
        Locate { site: Site },

        Resume { now: u64 },
    }

    pub struct Welcome {
        /// The ranks of its `MPI_COMM_WORLD`.
        pub first: u32,
        pub size: u32,
        pub node: u32,
        /// Which of the job's commands it runs.
        pub command: u32,
        pub returns_errors: bool,
        /// How long vain polls may last before they are taken for a wait.
        pub deadline: u64,
        /// Whether it may not run ahead of its calls, since a fault may stop it in any of them.
        pub is_in_step: bool,
        pub watched: Vec<Function>,
        pub tear: Option<Tear>,
        /// Whether it tells when its files change.
        pub tells_of_files: bool,
        /// Whether no rank leaves a collective before all have entered it.
        pub synchronizes: bool,
        pub polls: Polls,
        /// The time that it loses before each of its first calls.
        pub lag: u64,
        pub limits: Limits,
    }

    /// When a test or a probe sees what it looks for.
    #[derive(Copy)]
    pub enum Polls {
        Prompt,
        Late,
        Early,
    }

    #[derive(Copy)]
    pub struct Limits {
        pub largest_tag: i32,
        /// Besides the predefined ones, and the place in [`ERROR_CLASSES`](crate::ERROR_CLASSES) of the error past them.
        pub communicators: u32,
        pub exhausted: u16,
    }

    #[derive(Copy)]
    pub enum SendMode {
        Standard,
        Synchronous,
        Ready,
    }

    #[derive(Copy)]
    pub struct Start {
        pub ticket: Ticket,
        pub blocks: bool,
    }

    /// `None` is a wildcard.
    #[derive(Copy)]
    pub struct Message {
        pub context: Context,
        pub peer: Option<u32>,
        pub tag: Option<u32>,
        pub size: u64,
        pub unit: Unit,
    }

    /// What a stack's log counts a message in.
    #[derive(Copy)]
    pub enum Unit {
        Byte,
        Int,
        Double,
    }

    /// The data that follows is all the `sent` parts, and the result is all the `received` ones.
    pub struct Collective {
        pub context: Context,
        pub kind: CollectiveKind,
        pub root: Root,
        /// Items for each rank or pair, and the bytes of one.
        pub count: u64,
        pub width: u32,
        pub operator: Operator,
        /// Whether there is a part for each member.
        pub varies: bool,
        /// In bytes.
        pub sent: Vec<u64>,
        pub received: Vec<u64>,
        /// For each of the sent parts, and then of the received. Unless it varies, they are of one member's share.
        pub signatures: Vec<Signature>,
        /// Whatever else all the members have to give alike.
        pub terms: Vec<u64>,
    }

    #[derive(Copy)]
    pub enum CollectiveKind {
        Barrier,
        Bcast,
        Reduce,
        Allreduce,
        Gather,
        Scatter,
        Allgather,
        Alltoall,
        Scan,
        Exscan,
    }

    #[derive(Copy)]
    pub enum Root {
        Member { number: u32 },
        Here,
        InThisGroup,
    }

    #[derive(Copy)]
    pub enum Operator {
        None,
        Predefined { reduction: Reduction },
        /// Only the rank can apply it.
        Own { commutes: bool },
    }

    /// Ranks that give the same one, for the same time, get the same communicator.
    pub enum Membership {
        /// `nth` counts what was made from the parent.
        Duplicate { parent: Context, nth: u32 },
        Part { parent: Context, nth: u32, first: Vec<u32>, second: Vec<u32> },
        /// The second group is empty but in an intercommunicator.
        Listed { first: Vec<u32>, second: Vec<u32> },
    }

    #[derive(Copy)]
    pub struct Envelope {
        pub source: u32,
        pub tag: u32,
        pub size: u64,
        pub label: Option<Label>,
    }

    #[derive(Copy)]
    pub enum Outcome {
        Done,
        Received { envelope: Envelope },
        Truncated { envelope: Envelope },
        Cancelled,
        Agreed { flags: u32, has_dead: bool },
        /// The data is the list of the survivors.
        Shrunk,
        Failed { failure: Failure },
    }

    #[derive(Copy)]
    pub enum Failure {
        ProcessFailed,
        Revoked,
        Truncated,
        Other,
    }
}

impl Order {
    /// How much data follows it.
    pub fn length(&self) -> u64 {
        match self {
            Self::Send { message, .. } | Self::Reply { message } => message.size,
            Self::Active { message, header, .. } => message.size.saturating_add(*header),
            Self::Collective { collective, .. } => {
                collective.sent.iter().fold(0, |all, &part| all.saturating_add(part))
            }
            Self::Reduced { length } => *length,
            _ => 0,
        }
    }
}

impl Function {
    /// These are the C library's: opening a file to write, renaming or removing one, the return from a rename,
    /// a write at an offset, and the write that a [`Tear`] ends in.
    pub const OPEN: Self = Self(1);
    pub const RENAME: Self = Self(2);
    pub const UNLINK: Self = Self(3);
    pub const RENAMED: Self = Self(4);
    pub const PWRITE: Self = Self(5);
    pub const WRITE: Self = Self(6);

    pub fn changes_files(self) -> bool {
        (Self::OPEN..Self::WRITE).contains(&self)
    }

    pub fn named(name: &str) -> Option<Self> {
        crate::FUNCTIONS
            .iter()
            .position(|known| known.eq_ignore_ascii_case(name))
            .map(|place| Self(place as u16))
    }

    pub fn name(self) -> Option<&'static str> {
        crate::FUNCTIONS.get(usize::from(self.0)).copied()
    }
}
