//! Every algorithm, run over plain queues in a random order, against the definition of its collective.

use std::collections::{BTreeMap, VecDeque};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rankfall_sim::Stream;

use super::{Local, Next, Round, Schedule};
use crate::call::{Collective, Root};
use crate::data::{Buffer, Range, Side};
use crate::spec::{Algorithm, CollectiveKind as K};
use crate::{CommId, Vocabulary};

/// The items that went into an item, in order: whose each was, and where. Reducing joins them, which does not commute.
type Item = Vec<(u32, u64)>;

struct Member {
    schedule: Schedule,
    /// Where its group starts among all the members, and the other group.
    groups: [u32; 2],
    size: u32,
    memory: BTreeMap<(Buffer, u64), Item>,
    after: Vec<Local>,
    sends: Vec<(u32, Range)>,
    receives: Vec<(u32, Range)>,
    next: Next,
}

/// In a collective whose parts vary, member k has k % 3 items.
fn resolved(range: Range) -> Range {
    match range.buffer {
        Buffer::Part(member) => range.buffer.range(0, (member % 3).into()),
        _ => range,
    }
}

fn overlap(a: Range, b: Range) -> bool {
    a.buffer == b.buffer && a.start.max(b.start) < (a.start + a.count).min(b.start + b.count)
}

impl Member {
    fn read(&self, range: Range) -> Vec<Item> {
        let Range { buffer, start, count } = resolved(range);
        (start..start + count).map(|at| self.memory[&(buffer, at)].clone()).collect()
    }

    fn write(&mut self, range: Range, items: Vec<Item>) {
        let Range { buffer, start, count } = resolved(range);
        assert_eq!(items.len() as u64, count, "a range gets as many items as it holds");
        assert!(buffer != Buffer::Send || count == 0, "the send buffer is only read");
        self.memory.extend((start..).zip(items).map(|(at, item)| ((buffer, at), item)));
    }

    fn work(&mut self, work: Vec<Local>) {
        for local in work {
            match local {
                Local::Copy { from, into } => self.write(into, self.read(from)),
                Local::Reduce { from, into, side } => {
                    let (left, right) = if side == Side::Left { (from, into) } else { (into, from) };
                    let pairs = self.read(left).into_iter().zip(self.read(right));
                    self.write(into, pairs.map(|(left, right)| [left, right].concat()).collect());
                }
            }
        }
    }

    fn start_round(&mut self) {
        let mut before = Vec::new();
        let mut round = Round::new(Some((&mut before, &mut self.after)));
        self.next = self.schedule.next(&mut round);
        let place = |(peer, range): (u32, Range)| match peer.checked_sub(self.size) {
            None => (self.groups[0] + peer, resolved(range)),
            Some(remote) => (self.groups[1] + remote, resolved(range)),
        };
        self.sends.extend(round.send.map(place));
        if let Some(receive) = round.receive.map(place) {
            let mut in_flight = self.sends.iter().chain(&self.receives);
            assert!(
                !in_flight.any(|&(_, other)| overlap(receive.1, other)),
                "a receive's range is its alone"
            );
            self.receives.push(receive);
        }
        self.work(before);
    }
}

/// No message is buffered: one moves only when both its ends are posted.
fn run(members: &mut [Member], seed: u64) {
    let mut random = Stream::new(seed, 0);
    let (mut turns, mut idle): (VecDeque<usize>, _) = ((0..members.len()).collect(), 0);
    while let Some(me) = turns.remove(random.below(turns.len() as u64) as usize) {
        idle += 1;
        let mut place = 0;
        while let Some(&(to, from)) = members[me].sends.get(place) {
            match members[to as usize].receives.iter().position(|&(peer, _)| peer as usize == me) {
                Some(posted) => {
                    let (items, (_, into)) =
                        (members[me].read(from), members[to as usize].receives.remove(posted));
                    members[to as usize].write(into, items);
                    members[me].sends.remove(place);
                    idle = 0;
                }
                None => place += 1,
            }
        }
        let member = &mut members[me];
        if member.next == Next::Wait && member.sends.is_empty() && member.receives.is_empty() {
            let after = std::mem::take(&mut member.after);
            member.work(after);
            member.next = Next::Go;
        }
        if member.next == Next::Go {
            member.start_round();
            idle = 0;
        }
        match member.next {
            Next::Done => {
                assert!(member.sends.is_empty() && member.receives.is_empty() && member.after.is_empty())
            }
            _ => turns.push_back(me),
        }
        assert!(idle < 10_000, "the members wait for each other");
    }
}

struct Case {
    kind: K,
    algorithm: Algorithm,
    /// The second is empty but in an intercommunicator. The root is in the first.
    groups: [std::ops::Range<u32>; 2],
    root: u32,
    count: u64,
    varies: bool,
    commutes: bool,
}

impl Case {
    /// Its own group, and the one whose data it gets.
    fn sides(&self, me: u32) -> [std::ops::Range<u32>; 2] {
        let [first, second] = self.groups.clone();
        match (first.contains(&me), second.is_empty()) {
            (true, true) => [first.clone(), first],
            (true, false) => [first, second],
            (false, _) => [second, first],
        }
    }

    fn member(&self, me: u32) -> Member {
        let ([own, other], is_inter) = (self.sides(me), !self.groups[1].is_empty());
        let root = match is_inter && self.groups[0].contains(&me) {
            true if me == self.root => Root::Here,
            true => Root::InThisGroup,
            false => Root::Member(self.root),
        };
        let count = if self.varies { ((me - own.start) % 3).into() } else { self.count };
        let Self { varies, commutes, .. } = *self;
        let collective =
            Collective { root, varies, commutes, ..Collective::new(CommId::WORLD, self.kind, count, 1) };
        let (size, remote) = (own.len() as u32, is_inter.then_some(other.len() as u32));
        let sent = (0..count * other.len() as u64).map(|at| ((Buffer::Send, at), vec![(me, at)]));
        let parts = (0..other.len() as u32).filter(|_| self.kind == K::Scatterv).flat_map(|member| {
            (0..u64::from(member % 3)).map(move |at| ((Buffer::Part(member), at), vec![(member, at)]))
        });
        Member {
            schedule: Schedule::new(&collective, self.algorithm, me - own.start, size, remote),
            groups: [own.start, other.start],
            size,
            memory: sent.chain(parts).collect(),
            after: Vec::new(),
            sends: Vec::new(),
            receives: Vec::new(),
            next: Next::Go,
        }
    }

    fn check(&self, seed: u64) {
        let mut members: Vec<_> = (0..self.groups[1].end).map(|me| self.member(me)).collect();
        run(&mut members, seed);
        for (me, member) in (0..).zip(&members) {
            let is_result = |buffer: Buffer| {
                buffer == Buffer::Receive || matches!(buffer, Buffer::Part(_)) && self.kind != K::Scatterv
            };
            let results = member.memory.iter().filter(|((buffer, _), _)| is_result(*buffer));
            let mut found: Vec<Item> = results.map(|(_, item)| item.clone()).collect();
            found.iter_mut().filter(|_| self.commutes).for_each(|item| item.sort_unstable());
            assert_eq!(found, self.expected(me), "{} by {} at member {me}", self.kind, self.algorithm);
        }
    }

    fn expected(&self, me: u32) -> Vec<Item> {
        let ([own, other], count) = (self.sides(me), self.count);
        let (nth, is_root, hears_root) = (me - own.start, me == self.root, other.contains(&self.root));
        let items =
            |from: u32, start: u64, count: u64| (start..start + count).map(move |at| vec![(from, at)]);
        let from_each = |start, count: &dyn Fn(u32) -> u64| {
            other.clone().flat_map(|from| items(from, start, count(from))).collect()
        };
        let total = || (0..count).map(|at| other.clone().map(|from| (from, at)).collect()).collect();
        match self.kind {
            K::Bcast if hears_root => items(self.root, 0, count).collect(),
            K::Reduce if is_root => total(),
            K::Allreduce => total(),
            K::Scan | K::Exscan if self.groups[1].is_empty() && (self.kind == K::Scan || me > 0) => (0
                ..count)
                .map(|at| (0..me + u32::from(self.kind == K::Scan)).map(|from| (from, at)).collect())
                .collect(),
            K::Allgather if self.varies => from_each(0, &|from| ((from - other.start) % 3).into()),
            K::Scatterv if hears_root && self.varies => items(nth, 0, (nth % 3).into()).collect(),
            K::Scatterv if hears_root => items(self.root, u64::from(nth) * count, count).collect(),
            K::Gatherv if is_root && self.varies => from_each(0, &|from| ((from - other.start) % 3).into()),
            K::Gatherv if is_root => from_each(0, &|_| count),
            K::Allgather => from_each(0, &|_| count),
            K::Alltoall => from_each(u64::from(nth) * count, &|_| count),
            _ => Vec::new(),
        }
    }
}

fn every_algorithm() -> impl Iterator<Item = (K, Algorithm)> {
    K::ALL.iter().flat_map(|&kind| kind.algorithms().iter().map(move |&algorithm| (kind, algorithm)))
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_algorithm_moves_the_right_data(
        size in prop_oneof![4 => 1..18u32, 1 => 18..40u32],
        remote in prop_oneof![3 => Just(0), 1 => 1..9u32],
        root in any::<u32>(),
        count in prop_oneof![0..4u64, 4..24u64],
        (varies, commutes, seed) in any::<(bool, bool, u64)>(),
    ) {
        for (kind, algorithm) in every_algorithm() {
            let (groups, varies) = ([0..size, size..size + remote], varies && matches!(kind, K::Gatherv | K::Scatterv | K::Allgather));
            Case { kind, algorithm, groups, root: root % size, count, varies, commutes }.check(seed);
        }
    }
}

/// Follows who has heard of whom, through messages that may all be buffered.
#[test]
fn no_member_leaves_a_barrier_before_it_has_heard_of_every_other() {
    for (&algorithm, size) in
        K::Barrier.algorithms().iter().flat_map(|it| (1..40).map(move |size| (it, size)))
    {
        let barrier = Collective::new(CommId::WORLD, K::Barrier, 0, 1);
        let mut schedules: Vec<_> =
            (0..size).map(|me| Schedule::new(&barrier, algorithm, me, size, None)).collect();
        let mut heard: Vec<u64> = (0..size).map(|me| 1 << me).collect();
        let mut awaited = vec![Vec::new(); size as usize];
        let mut next = vec![Next::Go; size as usize];
        let mut mail = BTreeMap::<(u32, u32), VecDeque<u64>>::new();
        for me in (0..size).cycle().take(200 * size as usize) {
            let at = me as usize;
            if next[at] == Next::Wait {
                awaited[at].retain(|&from| {
                    mail.entry((from, me)).or_default().pop_front().map(|news| heard[at] |= news).is_none()
                });
            }
            if next[at] == Next::Go || next[at] == Next::Wait && awaited[at].is_empty() {
                let mut round = Round::new(None);
                next[at] = schedules[at].next(&mut round);
                round.send.iter().for_each(|&(to, _)| mail.entry((me, to)).or_default().push_back(heard[at]));
                awaited[at].extend(round.receive.map(|(from, _)| from));
            }
        }
        assert!(next.iter().all(|&next| next == Next::Done), "{algorithm} of {size} ends");
        assert!(heard.iter().all(|&heard| heard == (1 << size) - 1), "{algorithm} of {size}");
    }
}
