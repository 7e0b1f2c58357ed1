//! Collectives as the simulator is asked for them, and those that the library makes for its own ends.

use std::rc::Rc;

use super::communicator::Scope;
use super::datatype::Region;
use super::error::Result;
use super::operation::{Blocks, Destination, Operation};
use super::operator::Combiner;
use crate::protocol::{self, CollectiveKind, Operator, Order, Root, Signature};

/// One rank's side of a collective.
pub struct Collective {
    pub kind: CollectiveKind,
    pub root: Root,
    /// The bytes for each rank or pair. `None` if the regions are parts, one for each peer.
    pub each: Option<usize>,
    pub sent: Vec<Region>,
    pub received: Rc<[Region]>,
    pub combiner: Option<Combiner>,
    /// The bytes of the result that come before this rank's share, if it keeps only that.
    pub skipped: Option<usize>,
    /// Whether what it sends is meant to lie within what it receives.
    pub is_in_place: bool,
    /// Whatever else all the members have to give alike.
    pub terms: Vec<u64>,
}

impl Collective {
    pub fn new(kind: CollectiveKind, each: Option<usize>, sent: Vec<Region>, received: Vec<Region>) -> Self {
        Self {
            kind,
            root: Root::Member { number: 0 },
            each,
            sent,
            received: received.into(),
            combiner: None,
            skipped: None,
            is_in_place: false,
            terms: Vec::new(),
        }
    }

    pub fn barrier() -> Self {
        Self::new(CollectiveKind::Barrier, Some(0), Vec::new(), Vec::new())
    }

    pub fn start(&self, scope: &Scope, blocks: Blocks) -> Operation {
        let sizes = |regions: &[Region]| regions.iter().map(|region| region.size() as u64).collect();
        let (each, width) =
            (self.each.unwrap_or_default(), self.combiner.as_ref().map_or(1, Combiner::width));
        let collective = protocol::Collective {
            context: scope.context,
            kind: self.kind,
            root: self.root,
            count: (each / width) as u64,
            width: width as u32,
            operator: self.combiner.as_ref().map_or(Operator::None, Combiner::for_simulator),
            varies: self.each.is_none(),
            sent: sizes(&self.sent),
            received: self.skipped.map_or_else(|| sizes(&self.received), |_| vec![each as u64]),
            terms: if scope.remote.is_none() { self.terms.clone() } else { Vec::new() },
            signatures: self.signatures(scope.peers().len()),
        };
        let destination = Destination::Regions {
            skipped: self.skipped.unwrap_or_default(),
            regions: self.received.clone(),
        };
        let order = |start| Order::Collective { start, collective };
        Operation::new(destination, self.combiner.clone())
            .start(blocks, order, |link| self.sent.iter().try_for_each(|region| region.write_to(link)))
    }

    fn signatures(&self, peers: usize) -> Vec<Signature> {
        use CollectiveKind::*;
        let shares = |kinds: &[CollectiveKind]| {
            if self.each.is_some() && kinds.contains(&self.kind) { peers } else { 1 }
        };
        let (sent, received) = (shares(&[Scatter, Alltoall]), shares(&[Gather, Allgather, Alltoall]));
        let results = if self.skipped.is_some() { &self.sent[..] } else { &self.received };
        let sides = self.sent.iter().map(|it| (it, sent)).chain(results.iter().map(|it| (it, received)));
        sides.map(|(region, shares)| region.signature_of(region.size() / shares)).collect()
    }

    fn run(&self, scope: &Scope) -> Result<()> {
        self.start(scope, Blocks::Yes).result()
    }
}

impl Scope {
    pub fn barrier(&self) -> Result<()> {
        Collective::barrier().run(self)
    }

    /// A barrier, at which the members have to have the same terms.
    pub fn agree_on(&self, terms: Vec<u64>) -> Result<()> {
        Collective { terms, ..Collective::barrier() }.run(self)
    }

    /// Each peer's value. It has to be plain numbers, as do the items below.
    pub fn exchange<T: Copy>(&self, value: T) -> Result<Vec<T>> {
        let (mut own, mut all) = ([value], vec![value; self.peers().len()]);
        let (sent, received) = (vec![Region::over(&mut own)?], vec![Region::over(&mut all)?]);
        Collective::new(CollectiveKind::Allgather, Some(size_of::<T>()), sent, received)
            .run(self)
            .map(|()| all)
    }

    /// The root's items, however many they are.
    pub fn share<T: Copy + Default>(&self, root: usize, mut items: Vec<T>) -> Result<Vec<T>> {
        let mut length = [items.len()];
        self.broadcast(root, &mut length)?;
        items.resize(length[0], T::default());
        if length != [0] {
            self.broadcast(root, &mut items)?;
        }
        Ok(items)
    }

    fn broadcast<T: Copy>(&self, root: usize, items: &mut [T]) -> Result<()> {
        let (size, data) = (size_of_val(items), vec![Region::over(items)?]);
        let (sent, received) = if self.rank == root { (data, Vec::new()) } else { (Vec::new(), data) };
        let root = Root::Member { number: root as u32 };
        Collective { root, ..Collective::new(CollectiveKind::Bcast, Some(size), sent, received) }.run(self)
    }

    /// Sends each peer its list, and gives the lists that came.
    pub fn deal<T: Copy + Default>(&self, mut lists: Vec<Vec<T>>) -> Result<Vec<Vec<T>>> {
        let (mut lengths, mut coming) =
            (lists.iter().map(Vec::len).collect::<Vec<_>>(), vec![0_usize; lists.len()]);
        let (sent, received) = (vec![Region::over(&mut lengths)?], vec![Region::over(&mut coming)?]);
        Collective::new(CollectiveKind::Alltoall, Some(size_of::<usize>()), sent, received).run(self)?;
        let mut came: Vec<_> = coming.into_iter().map(|length| vec![T::default(); length]).collect();
        let regions =
            |lists: &mut [Vec<T>]| lists.iter_mut().map(|list| Region::over(list)).collect::<Result<_>>();
        Collective::new(CollectiveKind::Alltoall, None, regions(&mut lists)?, regions(&mut came)?)
            .run(self)?;
        Ok(came)
    }
}
