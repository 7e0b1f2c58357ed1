//! A window as other ranks reach it: their library sends a demand, and this one carries it out while it is in MPI.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::Write;
use std::ops::Range;
use std::rc::Rc;

use super::races::{Access, Races};
use crate::library::abi::{memory, memory_mut};
use crate::library::audit::footprint::Footprint;
use crate::library::audit::signals;
use crate::library::operator::Combiner;
use crate::library::{Serialized, link};
use crate::protocol::{Context, Message, Order, Unit, Wire, wire};
use crate::reduction::Reduction;

/// The tag of every answer. They come in the order of their demands.
pub const ANSWER: u32 = 0;

wire! {
    pub enum Demand {
        /// `runs` are addresses and lengths, in turn. With `fetches`, the answer is what they held before.
        Apply { runs: Vec<u64>, reduction: Reduction, fetches: bool, access: Access },
        /// The data is the new value, and then the one to compare with.
        Swap { address: u64, access: Access },
        /// The answer has a byte if the lock has ever been exclusive, and so may order its holders.
        Lock { is_exclusive: bool },
        /// The answer to these two has a byte if a demand has missed the window.
        Unlock,
        Flush,
    }
}

#[derive(Default)]
pub struct Exposed {
    pub memory: RefCell<Vec<Range<usize>>>,
    pub races: RefCell<Races>,
    is_shared: bool,
    was_exclusive: Cell<bool>,
    holders: Cell<u32>,
    is_exclusive: Cell<bool>,
    waiting: RefCell<VecDeque<(u32, bool)>>,
    have_missed: RefCell<BTreeSet<u32>>,
}

pub static EXPOSED: Serialized<RefCell<BTreeMap<Context, Rc<Exposed>>>> =
    Serialized(RefCell::new(BTreeMap::new()));

pub fn renew_watches() {
    EXPOSED.borrow().values().for_each(|exposed| exposed.races.borrow_mut().renew());
}

/// Ranks may then signal each other, and store, unseen.
pub fn has_shared_memory() -> bool {
    EXPOSED.borrow().values().any(|exposed| exposed.is_shared)
}

pub fn serve(context: Context, (origin, now): (u32, u64), mut data: &[u8]) {
    let demand = link::intact(Demand::get(&mut data));
    let Some(exposed) = EXPOSED.borrow().get(&context).cloned() else { return };
    let answer = |origin, bytes: &[u8]| {
        let message = Message {
            context,
            peer: Some(origin),
            tag: Some(ANSWER),
            size: bytes.len() as u64,
            unit: Unit::Byte,
        };
        link::write(&Order::Reply { message }, |link| link.write_all(bytes));
    };
    let carry_out = |access: Access, runs: &[Range<usize>], fetches: bool, work: &dyn Fn()| {
        if access.writes {
            signals::hear();
            let all = EXPOSED.borrow();
            let others = all.iter().filter(|&(&other, _)| other != context);
            others.for_each(|(_, other)| other.races.borrow_mut().forget_stores());
        }
        exposed.races.borrow_mut().admit(
            access,
            Footprint::of_runs(runs.to_vec()),
            fetches.then_some(now),
            work,
        );
    };
    match demand {
        Demand::Apply { runs, reduction, fetches, access } => {
            let apply = |held: &mut [u8]| {
                fetches.then(|| answer(origin, held));
                Combiner::Predefined(reduction).apply(data, held);
            };
            let runs = exposed.admit(origin, &runs);
            carry_out(access, &runs, fetches, &|| match &runs[..] {
                [run] => apply(memory_mut(run.start, run.len())),
                // An item may lie in two runs.
                runs => {
                    let mut held =
                        runs.iter().map(|run| memory(run.start, run.len())).collect::<Vec<_>>().concat();
                    apply(&mut held);
                    let mut rest = &held[..];
                    for run in runs.iter().filter(|_| !data.is_empty()) {
                        memory_mut(run.start, run.len())
                            .copy_from_slice(rest.split_off(..run.len()).unwrap_or_default());
                    }
                }
            });
        }
        Demand::Swap { address, access } => {
            let (new, expected) = data.split_at(data.len() / 2);
            let runs = exposed.admit(origin, &[address, new.len() as u64]);
            carry_out(access, &runs, true, &|| {
                let held = runs.first().map(|run| memory_mut(run.start, run.len())).unwrap_or_default();
                answer(origin, held);
                if held == expected {
                    held.copy_from_slice(new);
                }
            });
        }
        Demand::Lock { is_exclusive } => exposed.waiting.borrow_mut().push_back((origin, is_exclusive)),
        Demand::Unlock | Demand::Flush => {
            exposed.races.borrow_mut().complete(origin, now);
            exposed.holders.set(exposed.holders.get().saturating_sub((demand == Demand::Unlock).into()));
            answer(origin, if exposed.have_missed.borrow_mut().remove(&origin) { &[1] } else { &[] });
        }
    }
    while let Some(holder) = exposed.grant() {
        answer(holder, if exposed.was_exclusive.get() { &[1] } else { &[] });
    }
}

impl Exposed {
    pub fn new(is_shared: bool) -> Self {
        Self { is_shared, ..Self::default() }
    }

    /// None of them, unless all lie in the window.
    fn admit(&self, origin: u32, runs: &[u64]) -> Vec<Range<usize>> {
        let runs: Vec<_> =
            runs.chunks_exact(2).map(|run| run[0] as usize..run[0].saturating_add(run[1]) as usize).collect();
        let attached = self.memory.borrow();
        // A run may go on from one attached stretch into the next.
        let reach =
            |&at: &usize| attached.iter().find(|memory| memory.contains(&at)).map(|memory| memory.end);
        let is_inside =
            |run: &Range<usize>| std::iter::successors(Some(run.start), reach).any(|end| end >= run.end);
        if runs.iter().all(is_inside) {
            return runs;
        }
        self.have_missed.borrow_mut().insert(origin);
        Vec::new()
    }

    /// The lock goes to ranks in the order in which they asked.
    fn grant(&self) -> Option<u32> {
        let is_free = |&mut (_, is_exclusive): &mut (u32, bool)| {
            self.holders.get() == 0 || !is_exclusive && !self.is_exclusive.get()
        };
        let (holder, is_exclusive) = self.waiting.borrow_mut().pop_front_if(is_free)?;
        self.holders.set(self.holders.get() + 1);
        self.is_exclusive.set(is_exclusive);
        if is_exclusive {
            self.was_exclusive.set(true);
            self.races.borrow_mut().forget_stores();
        }
        Some(holder)
    }
}
