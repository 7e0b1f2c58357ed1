//! The one place where what MPI leaves open is decided: by the clock, unless a [`Choice`] says otherwise.
//!
//! A choice defers a wildcard or an `MPI_Waitany` until what it wishes for has come. That is only a delay, so the run
//! stays one that MPI allows. When the job can get no further, the wish is dropped and the clock decides.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_sim::{Dense, Span, Time};

use super::{Engine, Instance, Mpi};
use crate::event::{Event, RequestId};
use crate::match_queue::Pattern;
use crate::site::Site;
use crate::{Answer, Buffering, Choice, Choices, Observation, Question, Rank};

/// How long after the last call a wish is dropped: when nothing else is to happen, and whatever is.
const QUIET: Span = Span::millis(100);
const LONGEST_QUIET: Span = Span::secs(10);
/// A job that polls is never quiet, so a wish lasts at most so many calls for each of its ranks.
const MOST_CALLS: u64 = 5_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Sender,
    Request,
    Buffered,
}

/// A wildcard by its request, or an `MPI_Waitany` by [`RequestId::CALL`].
type Asker = (Rank, RequestId);

pub struct Chooser {
    /// A run with no choice and no recorder counts no questions.
    is_on: bool,
    buffering: Buffering,
    wishes: BTreeMap<(Rank, Topic, u64), Answer>,
    asked: Dense<Rank, [u64; 3]>,
    /// The number of each question that is not yet answered.
    open: BTreeMap<Asker, u64>,
    deferred: BTreeSet<Asker>,
    /// A standard send is being started.
    is_sending: bool,
    busy_until: Time,
    calls_left: u64,
    /// When the next [`Event::Undefer`] that counts is due.
    alarm: Option<Time>,
}

impl Chooser {
    pub fn new(choices: &Choices, ranks: u32, is_recording: bool) -> Self {
        let is_on = is_recording || !choices.made.is_empty();
        let keyed = |&Choice { rank, nth, answer }: &Choice| ((rank, topic(answer), nth), answer);
        Self {
            is_on,
            buffering: choices.buffering,
            wishes: choices.made.iter().map(keyed).collect(),
            asked: Dense::from_fn(if is_on { ranks as usize } else { 0 }, |_| [0; 3]),
            open: BTreeMap::new(),
            deferred: BTreeSet::new(),
            is_sending: false,
            busy_until: Time::LAUNCH,
            calls_left: 0,
            alarm: None,
        }
    }

    /// Numbers a question, and gives the wish for it.
    fn ask(&mut self, rank: Rank, topic: Topic) -> (u64, Option<Answer>) {
        let nth = &mut self.asked[rank][topic as usize];
        *nth += 1;
        (*nth, self.wishes.get(&(rank, topic, *nth)).copied())
    }

    /// For a standard send that is about to start.
    #[inline(always)]
    pub fn buffering(&mut self, rank: Rank) -> Buffering {
        self.is_sending = self.is_on;
        match self.is_on.then(|| self.ask(rank, Topic::Buffered)) {
            Some((_, Some(Answer::Buffered(true)))) => Buffering::Infinite,
            Some((_, Some(_))) => Buffering::Zero,
            _ => self.buffering,
        }
    }

    #[inline(always)]
    pub fn note_send(&mut self, site: &mut Site, rank: Rank, has_ended: bool) {
        if self.is_sending {
            self.is_sending = false;
            let choice = Choice {
                rank,
                nth: self.asked[rank][Topic::Buffered as usize],
                answer: Answer::Buffered(has_ended),
            };
            site.cx.observe(Observation::Chose(Question::Buffered, choice));
        }
    }

    /// Says whether the rank is now [deferring](Self::is_deferring).
    #[inline(always)]
    pub fn note_receive(&mut self, site: &mut Site, rank: Rank, pattern: Pattern, id: RequestId) -> bool {
        if self.is_on && pattern.peer == Rank::ANY {
            self.open_question(site, (rank, id), Topic::Sender, |_| true);
        }
        self.is_deferring(rank)
    }

    /// Gives the index of the one request to wait for.
    pub fn note_waitany(&mut self, site: &mut Site, rank: Rank, count: usize) -> Option<usize> {
        if self.is_on {
            let is_there = |wish| matches!(wish, Answer::Request(index) if (index as usize) < count);
            self.open_question(site, (rank, RequestId::CALL), Topic::Request, is_there);
        }
        self.request(rank)
    }

    #[cold]
    fn open_question(
        &mut self,
        site: &mut Site,
        asker: Asker,
        topic: Topic,
        can_be: impl Fn(Answer) -> bool,
    ) {
        let (nth, wish) = self.ask(asker.0, topic);
        self.open.insert(asker, nth);
        if wish.is_some_and(can_be) {
            self.deferred.insert(asker);
            if self.deferred.len() == 1 {
                (self.calls_left, self.busy_until) = (self.most_calls(), self.busy_until.max(site.cx.now()));
                self.set_alarm(site, self.busy_until + QUIET);
            }
        }
    }

    /// Whether one of the rank's receives or probes waits for one sender.
    #[inline(always)]
    pub fn is_deferring(&self, rank: Rank) -> bool {
        !self.deferred.is_empty()
            && self.deferred.range((rank, RequestId(0))..(rank, RequestId::CALL)).next().is_some()
    }

    fn wish(&self, asker: Asker, topic: Topic) -> Option<Answer> {
        let nth = self.open.get(&asker).filter(|_| self.deferred.contains(&asker))?;
        self.wishes.get(&(asker.0, topic, *nth)).copied()
    }

    /// The one that a deferred wildcard waits for.
    pub fn sender(&self, rank: Rank, id: RequestId) -> Option<Rank> {
        let Answer::Sender(sender) = self.wish((rank, id), Topic::Sender)? else { return None };
        Some(sender)
    }

    /// The one that a deferred `MPI_Waitany` waits for.
    pub fn request(&self, rank: Rank) -> Option<usize> {
        let Answer::Request(index) = self.wish((rank, RequestId::CALL), Topic::Request)? else { return None };
        Some(index as usize)
    }

    #[inline]
    pub fn note_match(&mut self, site: &mut Site, rank: Rank, id: RequestId, wanted: Pattern, sender: Rank) {
        self.answer(
            site,
            (rank, id),
            Question::Sender(wanted.context, wanted.tag),
            Some(Answer::Sender(sender)),
        );
    }

    pub fn note_request(&mut self, site: &mut Site, rank: Rank, index: Option<usize>, count: usize) {
        let answer = index.map(|index| Answer::Request(index as u32));
        self.answer(site, (rank, RequestId::CALL), Question::Request(count as u32), answer);
    }

    fn answer(&mut self, site: &mut Site, asker: Asker, question: Question, answer: Option<Answer>) {
        self.deferred.remove(&asker);
        if let Some((nth, answer)) = self.open.remove(&asker).zip(answer) {
            site.cx.observe(Observation::Chose(question, Choice { rank: asker.0, nth, answer }));
        }
    }

    /// A receive is no longer posted. Says whether that may free a message for another.
    pub fn forget(&mut self, rank: Rank, id: RequestId) -> bool {
        self.open.remove(&(rank, id));
        self.deferred.remove(&(rank, id)) || self.is_deferring(rank)
    }

    /// A probe or a test that has found nothing was no question, so the next one takes its number and its wish.
    pub fn take_back(&mut self, rank: Rank, id: RequestId) {
        if self.open.remove(&(rank, id)).is_some() {
            self.asked[rank][if id == RequestId::CALL { Topic::Request } else { Topic::Sender } as usize] -=
                1;
        }
    }

    #[inline(always)]
    pub fn note_call(&mut self, site: &mut Site, at: Time) {
        if !self.deferred.is_empty() {
            self.note_busy(at);
            self.calls_left = self.calls_left.saturating_sub(1);
            if self.calls_left == 0 {
                self.set_alarm(site, site.cx.now());
            }
        }
    }

    pub fn note_busy(&mut self, until: Time) {
        self.busy_until = self.busy_until.max(until);
    }

    fn most_calls(&self) -> u64 {
        MOST_CALLS * self.asked.len() as u64
    }

    fn set_alarm(&mut self, site: &mut Site, at: Time) {
        if self.alarm.is_none_or(|set| at < set) {
            self.alarm = Some(at.max(site.cx.now()));
            site.cx.schedule(at, Event::Undefer);
        }
    }

    /// A wish to drop, if the job has waited long enough.
    fn overdue(&mut self, site: &mut Site) -> Option<Asker> {
        let now = site.cx.now();
        self.alarm.take_if(|set| *set == now).filter(|_| !self.deferred.is_empty())?;
        // The wait is of the search's making, and no silence of the job's.
        site.cx.observe(Observation::BusyUntil(now));
        let quiet = if site.cx.queue.is_empty() { QUIET } else { LONGEST_QUIET };
        if self.calls_left > 0 && now < self.busy_until + quiet {
            self.set_alarm(site, now.max(self.busy_until) + QUIET);
            return None;
        }
        self.calls_left = self.most_calls();
        self.set_alarm(site, now);
        self.deferred.pop_first()
    }
}

fn topic(answer: Answer) -> Topic {
    match answer {
        Answer::Sender(_) => Topic::Sender,
        Answer::Request(_) => Topic::Request,
        Answer::Buffered(_) => Topic::Buffered,
    }
}

impl Mpi<'_> {
    pub fn undefer(&mut self, site: &mut Site) {
        let overdue = self.engine.chooser.overdue(site);
        let Some((rank, id)) = overdue.filter(|&(rank, _)| site.os.is_alive(rank)) else { return };
        let (engine, instance) = (&mut self.engine, &mut self.ranks[rank]);
        match id {
            RequestId::CALL => engine.await_one(instance, None),
            _ => engine.rematch(site, instance),
        }
        engine.take_news(site, instance);
    }
}

impl Engine<'_> {
    /// Whether the rank's `MPI_Iprobe` would have found a message but for a choice. It then takes as long as the choice
    /// does, since its program may not ask again.
    pub(super) fn is_probe_held_back(&mut self, instance: &mut Instance) -> bool {
        let Some(id) = self.probe(instance).filter(|_| self.chooser.is_deferring(instance.rank)) else {
            return false;
        };
        instance.unexpected.peek(instance.requests[id].pattern).is_some()
    }

    /// The same for an `MPI_Testany`, which would have found another request over.
    pub(super) fn is_test_held_back(&self, instance: &Instance) -> bool {
        let is_over = |&id: &RequestId| id == RequestId::COMPLETE || instance.requests[id].is_over();
        self.chooser.request(instance.rank).is_some()
            && self.program.requests(instance.rank).iter().any(is_over)
    }
}
