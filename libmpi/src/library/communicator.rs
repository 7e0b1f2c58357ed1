//! Communicators: their groups, what is cached on them, and how new ones are agreed on.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use super::abi::{Constant, Handle, Object, Predefined, class, constant, predefined};
use super::attributes::{Attributes, Cached, Caching};
use super::error::{self, Errhandler, Error, Handled, Owner, Result, ensure};
use super::group::{Members, own_process};
use super::info::Hints;
use super::topology::Topology;
use super::{Serialized, entry, link};
use crate::protocol::{Context, Limits, Membership, Order};

/// The numbers of what is made from a communicator out of turn, when a rank first needs it.
const FOR_NEIGHBOURS: u32 = u32::MAX;
const OWN_GROUP: u32 = u32::MAX - 1;

static LAST_CONTEXT: Serialized<Cell<u32>> = Serialized(Cell::new(0));

static IN_USE: Serialized<Cell<u32>> = Serialized(Cell::new(0));

/// One of the contexts that the stack has room for, which a communicator or a window takes up while it lasts.
pub struct Allotment(());

impl Allotment {
    pub fn take() -> Self {
        IN_USE.set(IN_USE.get() + 1);
        Self(())
    }

    /// Fails if more are taken than the stack has. The words are MPICH's, which counts the two predefined ones.
    pub fn check() -> Result<()> {
        let Limits { communicators, exhausted, .. } = link::job()?.limits;
        if IN_USE.get() <= communicators {
            return Ok(());
        }
        let all = u64::from(communicators) + 2;
        let detail = format!("Too many communicators (0/{all} free on this process; ignore_id=0)");
        Err(Error::new(Constant(crate::ERROR_CLASSES[usize::from(exhausted)].codes), detail))
    }
}

impl Drop for Allotment {
    fn drop(&mut self) {
        IN_USE.set(IN_USE.get() - 1);
    }
}

/// Whom messages can be exchanged with, apart from all other messages.
#[derive(Clone)]
pub struct Scope {
    pub context: Context,
    pub local: Members,
    pub remote: Option<Members>,
    pub rank: usize,
}

pub struct Communicator {
    pub scope: Scope,
    pub topology: Option<Rc<Topology>>,
    pub name: RefCell<Vec<u8>>,
    pub hints: Hints,
    /// How many of its dead the program has acknowledged.
    pub acknowledged: Cell<u32>,
    /// The contexts that the library uses on its behalf, which are revoked with it.
    pub companions: RefCell<Vec<Context>>,
    handler: RefCell<Errhandler>,
    attributes: Attributes,
    made: Cell<u32>,
    for_neighbours: OnceCell<Scope>,
    own_group: OnceCell<Scope>,
    _allotment: Option<Allotment>,
}

pub type Comm = Handle<Communicator>;

pub fn next_context() -> Context {
    LAST_CONTEXT.set(LAST_CONTEXT.get() + 1);
    Context(LAST_CONTEXT.get())
}

fn join(membership: Membership) -> Context {
    link::tell(&Order::Join { membership }, |_| Ok(()));
    next_context()
}

/// Both groups of an intercommunicator have to list them in one order.
fn in_order(local: &Members, remote: Option<&Members>) -> (Vec<u32>, Vec<u32>) {
    match (local.to_vec(), remote.map(Members::to_vec)) {
        (local, Some(remote)) if remote < local => (remote, local),
        (local, remote) => (local, remote.unwrap_or_default()),
    }
}

impl Scope {
    pub fn new(context: Context, local: Members, remote: Option<Members>) -> Self {
        Self { context, rank: local.number_of(own_process()).unwrap_or_default(), local, remote }
    }

    /// For members that have no communicator in common.
    pub fn listed(local: Members, remote: Option<Members>) -> Self {
        let (first, second) = in_order(&local, remote.as_ref());
        Self::new(join(Membership::Listed { first, second }), local, remote)
    }

    pub fn peers(&self) -> &Members {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    pub fn size(&self) -> usize {
        self.local.len()
    }

    fn duplicate(&self, nth: u32) -> Self {
        Self { context: join(Membership::Duplicate { parent: self.context, nth }), ..self.clone() }
    }

    fn part(&self, nth: u32, local: Members, remote: Option<Members>) -> Self {
        let (first, second) = in_order(&local, remote.as_ref());
        Self::new(join(Membership::Part { parent: self.context, nth, first, second }), local, remote)
    }
}

impl Communicator {
    pub fn new(scope: Scope, handler: Errhandler) -> Self {
        let (topology, name, hints, acknowledged, companions) = Default::default();
        let (attributes, made, for_neighbours, own_group) = Default::default();
        let handler = RefCell::new(handler);
        Self {
            scope,
            topology,
            name,
            hints,
            acknowledged,
            companions,
            handler,
            attributes,
            made,
            for_neighbours,
            own_group,
            _allotment: None,
        }
    }

    pub fn child(&self, scope: Scope) -> Self {
        Self { _allotment: Some(Allotment::take()), ..Self::new(scope, self.handler.borrow().clone()) }
    }

    fn count_made(&self) -> u32 {
        self.made.replace(self.made.get() + 1)
    }

    /// Every member calls these two in the same order, and neither sends anything.
    pub fn duplicate_scope(&self) -> Scope {
        self.scope.duplicate(self.count_made())
    }

    /// `None` for a rank that is left out, or that would have nobody to talk to.
    pub fn part(&self, local: Members, remote: Option<Members>) -> Option<Self> {
        let (nth, is_in) = (self.count_made(), local.contains(own_process()));
        let has_peers = remote.as_ref().is_none_or(|remote| !remote.is_empty());
        (is_in && has_peers).then(|| self.child(self.scope.part(nth, local, remote)))
    }

    pub fn companion(&self, scope: Scope) -> Scope {
        self.companions.borrow_mut().push(scope.context);
        scope
    }

    pub fn for_neighbours(&self) -> &Scope {
        self.for_neighbours.get_or_init(|| self.companion(self.scope.duplicate(FOR_NEIGHBOURS)))
    }

    /// Without the other group of an intercommunicator.
    pub fn own_group(&self) -> &Scope {
        match self.scope.remote {
            Some(_) => {
                self.own_group.get_or_init(|| self.scope.part(OWN_GROUP, self.scope.local.clone(), None))
            }
            None => &self.scope,
        }
    }

    pub fn intra(&self) -> Result<&Scope> {
        ensure!(self.scope.remote.is_none(), COMM, "it is an intercommunicator");
        Ok(&self.scope)
    }

    pub fn remote(&self) -> Result<&Members> {
        ensure!(self.scope.remote.is_some(), COMM, "it is no intercommunicator");
        Ok(self.scope.peers())
    }

    /// `None` for a colour is `MPI_UNDEFINED`.
    pub fn split(&self, colour: Option<i32>, key: i32) -> Result<Option<Self>> {
        let own = [colour.unwrap_or(-1), key];
        let alike = |scope: &Scope| -> Result<Members> {
            let mut all: Vec<_> = scope.exchange(own)?.into_iter().zip(scope.peers().iter()).collect();
            all.retain(|&([theirs, _], _)| Some(theirs) == colour);
            all.sort_by_key(|&([_, key], _)| key);
            Ok(all.into_iter().map(|(_, process)| process).collect())
        };
        let remote = self.scope.remote.as_ref().map(|_| alike(&self.scope)).transpose()?;
        Ok(self.part(alike(self.own_group())?, remote))
    }
}

impl Object for Communicator {
    const NOUN: &str = "communicator";
    const CLASS: Constant = class::COMM;

    fn table() -> &'static [Predefined] {
        predefined::COMM
    }

    fn named(name: &str) -> Result<Self> {
        let job = link::job()?;
        let scope = match name {
            "MPI_COMM_WORLD" => {
                Scope::new(Context(0), Members::Consecutive(job.first..job.first + job.size), None)
            }
            _ => Scope::listed(Members::Consecutive(own_process()..own_process() + 1), None),
        };
        let returns = job.returns_errors && name == "MPI_COMM_WORLD";
        let handler = Errhandler::named(if returns { "MPI_ERRORS_RETURN" } else { "MPI_ERRORS_ARE_FATAL" })?;
        Ok(Self { name: RefCell::new(name.into()), ..Self::new(scope, handler) })
    }

    fn on_use(comm: &Comm) -> Result<()> {
        link::job()?;
        entry::offer_owner(|| Owner::of(comm));
        Ok(())
    }
}

impl Handled for Communicator {
    fn handler(&self) -> &RefCell<Errhandler> {
        &self.handler
    }
}

impl Caching for Communicator {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn predefined_attribute(&self, is: impl Fn(Constant) -> bool) -> Option<Cached> {
        static VALUES: Serialized<OnceCell<[Rc<Cell<i64>>; 7]>> = Serialized(OnceCell::new());
        let job = link::welcome()?;
        let all = [
            (constant::TAG_UB, job.limits.largest_tag),
            (constant::HOST, constant::PROC_NULL.get()),
            (constant::IO, constant::ANY_SOURCE.get()),
            (constant::WTIME_IS_GLOBAL, 0),
            (constant::APPNUM, job.command as i32),
            (constant::UNIVERSE_SIZE, job.size as i32),
            (constant::LASTUSEDCODE, error::last_used_code()),
        ];
        let place = all.iter().position(|&(key, _)| is(key))?;
        let value = &VALUES.get_or_init(Default::default)[place];
        value.set(all[place].1.into());
        Some(Cached::Integer(value.clone()))
    }
}
