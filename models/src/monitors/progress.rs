//! When the job stood still. While any rank computes or moves data, those that wait for it are merely slow.

use rankfall_sim::{Span, Time};

pub struct Progress {
    deadline: Span,
    /// Until when something is known to be going on.
    busy_until: Time,
    /// The deadline, or for ever until a fault has fired.
    timeout: Span,
    /// The length of the first silence that outlasted the deadline.
    silence: Option<Span>,
}

const FOR_EVER: Span = Span(u64::MAX);

impl Progress {
    pub fn new(deadline: Span) -> Self {
        Self { deadline, busy_until: Time::LAUNCH, timeout: FOR_EVER, silence: None }
    }

    #[inline(always)]
    pub fn note(&mut self, now: Time, until: Time) {
        if now > self.busy_until && now - self.busy_until > self.timeout {
            self.silence.get_or_insert(now - self.busy_until);
        }
        if until > self.busy_until {
            self.busy_until = until;
        }
    }

    /// The clock of a fault that heals starts when it has.
    pub fn fault(&mut self, now: Time, heals: Option<Time>) {
        self.note(now, heals.unwrap_or(now));
        self.timeout = self.deadline;
    }

    pub fn has_met_fault(&self) -> bool {
        self.timeout != FOR_EVER
    }

    pub fn is_busy_at(&self, time: Time) -> bool {
        time <= self.busy_until
    }

    /// The length of the first silence that outlasted the deadline, in a run that ended then.
    pub fn silence(&self, end: Time) -> Option<Span> {
        self.silence.or(Some(end - self.busy_until).filter(|&length| length > self.timeout))
    }
}
