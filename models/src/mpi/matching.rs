//! Which receive takes which message. A probe is posted as a receive is, but leaves its message where it is.

use rankfall_sim::id;

use super::requests::Kind;
use super::{Engine, Instance, Mpi};
use crate::data::{BuffersId, Range};
use crate::event::{MessageId, RequestId};
use crate::happening::Trouble;
use crate::match_queue::Pattern;
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::Point;
use crate::transport::{self, Progress};
use crate::{Observation, Rank};

id! { pub struct DestinationId(u32); }

#[derive(Clone, Copy, Default)]
pub struct Receive {
    pub request: RequestId,
    destination: DestinationId,
}

impl Receive {
    /// With no `Option` around its destination, a receive fits in registers.
    const NOWHERE: DestinationId = DestinationId(u32::MAX);

    /// `None` if its message has only a length.
    #[inline(always)]
    pub fn destination(self) -> Option<DestinationId> {
        (self.destination != Self::NOWHERE).then_some(self.destination)
    }
}

/// Where a message's data goes.
#[derive(Clone, Copy)]
pub struct Destination {
    buffers: BuffersId,
    into: Range,
}

impl Mpi<'_> {
    /// The start of a message has reached a rank that is polling.
    #[inline(always)]
    pub fn envelope_arrived(&mut self, site: &mut Site, rank: Rank, message: MessageId) {
        if site.os.is_alive(rank) {
            let instance = &mut self.ranks[rank];
            self.engine.take_envelope(site, instance, message);
        }
    }
}

impl Engine<'_> {
    #[inline(always)]
    pub(super) fn receive_into(&mut self, request: RequestId, buffers: BuffersId, into: Range) -> Receive {
        let destination = Destination { buffers, into };
        Receive {
            request,
            destination: match buffers {
                BuffersId::NONE => Receive::NOWHERE,
                _ => self.destinations.insert(destination),
            },
        }
    }

    /// Its request already counts it as pending.
    #[inline(always)]
    pub(super) fn post(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        pattern: Pattern,
        receive: Receive,
        is_probe: bool,
    ) {
        // A rank mostly goes on to send to those that it receives from.
        self.transports.prefetch_port(pattern.peer);
        site.os.prefetch(pattern.peer);
        site.cx.monitors.delivery.prefetch(pattern.peer);
        let is_deferring = self.chooser.note_receive(site, instance.rank, pattern, receive.request);
        if is_deferring || is_probe {
            return self.post_with_care(site, instance, pattern, receive, is_probe);
        }
        match instance.unexpected.take(pattern) {
            Some((_, message)) => _ = self.pair(site, instance, message, pattern, receive),
            None => instance.posted.push(pattern, receive),
        }
    }

    #[cold]
    fn post_with_care(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        pattern: Pattern,
        receive: Receive,
        is_probe: bool,
    ) {
        let wanted = self.wanted(instance, pattern, receive);
        match instance.unexpected.peek(wanted).filter(|&(found, _)| instance.posted.peek(found).is_none()) {
            Some((_, message)) => {
                if !is_probe {
                    instance.unexpected.take(wanted);
                }
                self.pair(site, instance, message, pattern, receive);
            }
            None => instance.posted.push(pattern, receive),
        }
    }

    /// A receive's pattern, narrowed to the sender that a choice has it wait for.
    fn wanted(&self, instance: &Instance, pattern: Pattern, receive: Receive) -> Pattern {
        Pattern {
            peer: self.chooser.sender(instance.rank, receive.request).unwrap_or(pattern.peer),
            ..pattern
        }
    }

    #[inline(never)]
    fn take_envelope(&mut self, site: &mut Site, instance: &mut Instance, message: MessageId) {
        let pattern = Pattern::of(self.transports.envelope(message));
        if pattern.context.is_control() {
            return self.take_control(site, instance, message);
        }
        if self.chooser.is_deferring(instance.rank) {
            self.arrive_while_deferring(site, instance, message);
        } else if !(instance.posted.take(pattern))
            .is_some_and(|(wanted, receive)| self.pair(site, instance, message, wanted, receive))
        {
            self.shelve(site, instance, message);
        }
        self.take_news(site, instance);
    }

    #[inline(never)]
    fn shelve(&mut self, site: &mut Site, instance: &mut Instance, message: MessageId) {
        instance.unexpected.push(Pattern::of(self.transports.envelope(message)), message);
        self.transports.shelve(site, message);
        self.count_match_entries(site, instance);
    }

    /// Where a rank stops or shelves a message, which is often enough: only a poll would find them gone.
    #[inline(always)]
    pub(super) fn count_match_entries(&mut self, site: &mut Site, instance: &Instance) {
        let (posted, unexpected) = (&instance.posted, &instance.unexpected);
        let peers = || posted.iter().map(|(it, _)| it.peer).chain(unexpected.iter().map(|(it, _)| it.peer));
        self.transports.count_match_entries(site, instance.rank, || posted.len() + unexpected.len(), peers);
    }

    /// Only the oldest receive that accepts a message can take it, and only a wish that comes true frees others.
    #[cold]
    fn arrive_while_deferring(&mut self, site: &mut Site, instance: &mut Instance, message: MessageId) {
        let arrived = Pattern::of(self.transports.envelope(message));
        let Some((pattern, receive)) = instance.posted.peek(arrived) else {
            return self.shelve(site, instance, message);
        };
        let wanted = self.wanted(instance, pattern, receive);
        if !wanted.accepts(arrived) || instance.unexpected.peek(wanted).is_some() {
            self.shelve(site, instance, message);
        } else if wanted != pattern {
            self.shelve(site, instance, message);
            self.rematch(site, instance);
        } else {
            instance.posted.take(arrived);
            if !self.pair(site, instance, message, pattern, receive) {
                self.shelve(site, instance, message);
            }
        }
    }

    /// Matches as MPI's order allows while a receive waits for one sender, and passes others over: a message is not
    /// free for a later receive while an earlier one might take it.
    #[cold]
    pub(super) fn rematch(&mut self, site: &mut Site, instance: &mut Instance) {
        let mut waiting: Vec<Pattern> = Vec::new();
        for (pattern, receive) in instance.posted.iter().collect::<Vec<_>>() {
            let wanted = self.wanted(instance, pattern, receive);
            let is_free = |&(found, _): &(Pattern, _)| waiting.iter().all(|earlier| !earlier.accepts(found));
            let Some((_, message)) = instance.unexpected.peek(wanted).filter(is_free) else {
                waiting.extend((waiting.last() != Some(&pattern)).then_some(pattern));
                continue;
            };
            instance.posted.remove(pattern, |posted| posted.request == receive.request);
            if self.pair(site, instance, message, pattern, receive) {
                instance.unexpected.take(wanted);
            }
        }
        // A probe that was held back may have lost its message, and has to end all the same.
        if instance.is_blocked && self.probe(instance).is_some() {
            self.set_alarm(site, instance);
        }
    }

    /// Says whether the message was taken.
    #[inline(always)]
    fn pair(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        message: MessageId,
        wanted: Pattern,
        receive: Receive,
    ) -> bool {
        let envelope = *self.transports.envelope(message);
        let id = receive.request;
        if wanted.peer == Rank::ANY {
            self.chooser.note_match(site, instance.rank, id, wanted, envelope.from);
        }
        let request = &mut instance.requests[id];
        let room = std::mem::replace(&mut request.size, envelope.size);
        request.pattern = Pattern::of(&envelope);
        match request.kind {
            Kind::Probe => {
                instance.count_done(id);
                return false;
            }
            Kind::Collective(running) => self.collectives.prefetch(running),
            _ => {}
        }
        self.matched += 1;
        site.cx.observe(Observation::Matched { envelope, wanted: wanted.tag });
        site.cx.pass(instance.rank, Point::Matched);
        if envelope.size > room && request.kind == Kind::Receive {
            let trouble = Trouble::Truncated { peer: envelope.from, sent: envelope.size, room };
            request.error = Some(transport::report(site, instance.rank, trouble, None, Reaction::Ignore));
        }
        if let Some(destination) = receive.destination() {
            let Destination { buffers, into } = self.destinations[destination];
            self.destinations.remove(destination);
            self.program.unpack(envelope.payload, buffers, into);
        }
        if self.transports.accept(site, message, id) == Progress::Done {
            instance.count_done(id);
        }
        true
    }
}
