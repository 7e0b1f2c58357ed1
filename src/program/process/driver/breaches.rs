//! Wording what a rank has done wrong, while the ranks can still say where they were.

use rankfall_libmpi::protocol::{Called, Frame, Mention, Message, Misuse, Note, Order, Rule, Site};
use rankfall_models::spec::{Signal, Tag};
use rankfall_models::{Call, Communicators, Property, Rank, Transfer};
use rankfall_stacks::{CallSite, capitalized};

use super::super::audit::{Breach, property_of};
use super::super::orders::Limit;
use super::super::rank::Life;
use super::Driver;
use crate::text::{escape, shorten};

impl Driver {
    fn source_of(&mut self, frames: Vec<Frame>) -> Option<String> {
        self.lease.as_mut().ok()?.ready().sources.place(frames)
    }

    fn locate(&mut self, rank: Rank, site: Site) -> Option<String> {
        let (Order::Frames { frames }, _) = self.ask(rank, &Note::Locate { site }, &[]).pop_front()? else {
            return None;
        };
        self.source_of(frames)
    }

    /// Of the call that the simulator has the rank in. Its process may have run on past that.
    pub(super) fn place(&mut self, rank: Rank) -> Option<String> {
        let called = self.processes[rank].called?;
        self.call_site(Mention { called, frames: Vec::new() }).place
    }

    /// A rank that is gone shares its addresses with the others of its program.
    pub(super) fn call_site(&mut self, Mention { called, frames }: Mention) -> CallSite {
        let rank = Rank(called.rank.min(self.processes.len() as u32 - 1));
        let stand_ins = self.processes.entries().filter(|(_, other)| {
            other.part == self.processes[rank].part && (Site(1)..Site::FIRST_LINE).contains(&called.site)
        });
        let mut witnesses = [rank].into_iter().chain(stand_ins.map(|(other, _)| other));
        let witness = witnesses.find(|&witness| self.processes[witness].life == Life::Parked);
        drop(witnesses);
        let place = match frames.is_empty() {
            true => witness.and_then(|witness| self.locate(witness, called.site)),
            false => self.source_of(frames),
        };
        CallSite { rank, function: called.function.name().unwrap_or("MPI"), place }
    }

    pub(super) fn place_misuses(&mut self) {
        for (Misuse { rule, text, calls }, is_fatal) in std::mem::take(&mut self.audit.unplaced) {
            let property = property_of(rule);
            if self.audit.is_broken(property) {
                continue;
            }
            let calls: Vec<_> = calls.into_iter().take(2).map(|mention| self.call_site(mention)).collect();
            let mut text = escape(&shorten(&text, 400)).into_owned();
            // A later mention of the same rank reads better as "its".
            let is_one_rank = calls.iter().all(|call| call.rank == calls[0].rank);
            let mut marks: Vec<_> =
                (0..calls.len()).filter_map(|nth| Some((text.find(&format!("{{{nth}}}"))?, nth))).collect();
            marks.sort_unstable();
            for (order, &(at, nth)) in marks.iter().enumerate().rev() {
                let call = &calls[nth];
                let words = if is_one_rank && order > 0 {
                    format!("its {}{}", call.function, call.at())
                } else {
                    call.to_string()
                };
                text.replace_range(at..at + 3, &words);
            }
            self.audit.breaches.push(Breach { property, text: capitalized(&text), calls, is_fatal });
        }
    }

    /// The rank's last call, if it ends badly by it.
    pub(super) fn note_end(&mut self, rank: Rank, call: Call, has_finalized: bool) {
        let how = match call {
            Call::Reject(class) => return self.note_rejection(rank, class.name),
            _ if self.audit.is_broken(Property::ExitsCleanly) => return,
            Call::Abort(code) => format!("calls MPI_Abort with {code}"),
            Call::Crash(signal) => format!("dies of {}", rankfall_models::End::Signalled(signal)),
            Call::Exit(0) if has_finalized => return,
            Call::Exit(code) => format!("exits with status {code}"),
            _ => return,
        };
        let frames = std::mem::take(&mut self.processes[rank].last_frames);
        let last =
            self.processes[rank].called.map(|called| self.call_site(Mention { called, frames: Vec::new() }));
        let (place, function) = match call {
            Call::Abort(_) => (last.clone().and_then(|it| it.place), "MPI_Abort"),
            Call::Crash(Signal::Abrt) => (self.source_of(frames), "abort"),
            _ => (self.source_of(frames), call.label()),
        };
        let own = CallSite { rank, function, place };
        let when = match (call, &last) {
            (Call::Abort(_), _) => String::new(),
            (Call::Exit(0), _) => ", without calling MPI_Finalize".into(),
            (_, Some(last)) => format!(", after its {}{}", last.function, last.at()),
            (_, None) => ", before MPI_Init".into(),
        };
        let text = format!("Rank {rank} {how}{}{when}.", own.at());
        let calls = vec![if own.place.is_some() { own } else { last.unwrap_or(own) }];
        self.audit.breaches.push(Breach { property: Property::ExitsCleanly, text, calls, is_fatal: true });
    }

    /// A result that depends on the order has no call of its own to blame.
    pub(super) fn note_wildcard(&mut self, rank: Rank, order: &Order) {
        const MOST: usize = 64;
        let is_open = match order {
            Order::Receive { message, .. } | Order::Probe { message, .. } => message.peer.is_none(),
            Order::WaitAny { tickets } | Order::TestAny { tickets, .. } => tickets.len() > 1,
            _ => false,
        };
        if let Some(called) =
            self.processes[rank].called.filter(|_| is_open && self.audit.wildcards.len() < MOST)
            && self.audit.wildcards.insert((rank, called.site))
        {
            let call = self.call_site(Mention { called, frames: Vec::new() });
            self.audit.conduct.wildcards.push(call);
        }
    }

    pub(super) fn note_spinning(&mut self, rank: Rank) {
        if let Some(called) =
            self.processes[rank].called.filter(|_| !self.audit.is_broken(Property::ExitsCleanly))
        {
            let call = self.call_site(Mention { called, frames: Vec::new() });
            let text = format!(
                "Rank {rank} goes on for ever with calls that fail, such as its {}{}.",
                call.function,
                call.at()
            );
            self.audit.breaches.push(Breach {
                property: Property::ExitsCleanly,
                text,
                calls: vec![call],
                is_fatal: true,
            });
        }
    }

    fn note_rejection(&mut self, rank: Rank, class: &str) {
        let (process, library) = (&self.processes[rank], &self.model.profile().library);
        let (Some(called), Some(complaint)) = (process.called, &process.complaint) else { return };
        let stack = &self.model.spec().job.stack;
        let limit = match Limit::behind(class, complaint) {
            Some(Limit::Tag) => format!(" The largest tag on {stack} is {}.", library.largest_tag),
            Some(Limit::Communicators) => {
                format!(" On {stack} a rank can have {} besides the predefined ones.", library.communicators)
            }
            None => String::new(),
        };
        self.audit.conduct.has_met_limit |= !limit.is_empty();
        let rule = if class == "MPI_ERR_TRUNCATE" { Rule::CallsAgree } else { Rule::ValidCalls };
        let text = format!("{{0}} fails with {class}: {complaint}.{limit}");
        self.audit.unplaced.push((Misuse::new(rule, text, &[called]), true));
        self.place_misuses();
    }

    /// A ready send may start only once its receive is posted.
    pub(super) fn expect_receive(&mut self, rank: Rank, message: &Message) {
        let Some((to, called)) = message.peer.map(Rank).zip(self.processes[rank].called) else { return };
        let comm = self.processes[rank].comms.get(message.context.0 as usize).copied().flatten();
        let accepts = |wanted: &Transfer| {
            Some(wanted.comm) == comm
                && [rank, Rank::ANY].contains(&wanted.peer)
                && [message.tag.map(Tag), Some(Tag::ANY)].contains(&Some(wanted.tag))
        };
        let Some(peer) = self.processes.get(to.0 as usize).filter(|_| !self.audit.is_disrupted) else {
            return;
        };
        if !peer.operations.iter().flatten().flat_map(|it| &it.wanted).any(accepts) {
            let text = format!("{{0}} sends in ready mode before rank {to} has posted its receive.");
            self.audit.report(Misuse::new(Rule::ValidCalls, text, &[called]));
        }
    }

    /// Every rank has entered `MPI_Finalize`.
    pub(super) fn note_unreceived(&mut self) {
        // A receive that was freed may yet take its message.
        let is_deaf =
            |rank: Rank| self.processes[rank].operations.iter().flatten().all(|it| it.wanted.is_none());
        let lost = self.store.unreceived().find(|&(to, _)| !self.audit.is_disrupted && is_deaf(to));
        if let Some((to, (label, tag))) = lost {
            let text = format!(
                "{{0}} sends {} with tag {tag} to rank {to}, which never receives them.",
                label.signature
            );
            self.audit.report(Misuse::new(Rule::CallsAgree, text, &[label.called]));
        }
        self.place_misuses();
    }

    pub(super) fn note_unjoined(&mut self, comms: &Communicators) {
        let unjoined = self.audit.ledger.unfinished(comms).filter(|_| !self.audit.is_disrupted);
        unjoined.into_iter().for_each(|misuse| self.audit.report(misuse));
    }

    pub(super) fn note_parting(&mut self, called: Called, earlier: Option<&str>) {
        let call = self.call_site(Mention { called, frames: Vec::new() });
        let other = match earlier {
            Some(function) if function == call.function => {
                "had other arguments, or came at another time".into()
            }
            Some(function) => format!("was {function}"),
            None => "was not made".into(),
        };
        self.difference = Some(format!("The first call that differs is {call}. The other time it {other}."));
    }
}
