//! `no-hang`. While any rank computes or moves data, those that wait for it are merely slow.

use rankfall_sim::{Span, Time};

use super::Hindsight;
use crate::{Outcome, Verdict};

pub struct Progress {
    deadline: Span,
    /// Until when something is known to be going on.
    busy_until: Time,
    /// The same plus the deadline, once a fault has fired.
    alarm: Time,
    patience: Span,
    /// The start and length of the first silence that outlasted the deadline.
    silence: Option<(Time, Span)>,
}

const FOR_EVER: Span = Span(u64::MAX);

impl Progress {
    pub fn new(deadline: Span) -> Self {
        Self { deadline, busy_until: Time::LAUNCH, alarm: Time::NEVER, patience: FOR_EVER, silence: None }
    }

    #[inline]
    pub fn note(&mut self, now: Time, until: Time) {
        if now > self.alarm {
            self.silence.get_or_insert((self.busy_until, now - self.busy_until));
        }
        self.busy_until = self.busy_until.max(until);
        self.alarm = self.busy_until + self.patience;
    }

    /// Whether nothing has happened for a whole deadline, since a fault.
    pub fn is_overdue(&self, now: Time) -> bool {
        now > self.alarm
    }

    /// The clock of a fault that heals starts when it has.
    pub fn fault(&mut self, now: Time, heals: Option<Time>) {
        self.patience = self.deadline;
        self.note(now, heals.unwrap_or(now));
    }

    pub fn verdict(&self, hindsight: &Hindsight) -> Verdict {
        let run = hindsight.run;
        let to_the_end = (run.time > self.alarm).then(|| (self.busy_until, run.time - self.busy_until));
        let how = match (run.outcome, self.silence.or(to_the_end)) {
            _ if self.patience == FOR_EVER => return Verdict::NotApplicable,
            (Outcome::Hung, _) => "The job waits for ever: nothing fails it, and nothing ends it.".into(),
            // The time limit came before the deadline, so nobody knows whether the wait would have ended.
            (Outcome::TimedOut, None) if run.time > self.busy_until => return Verdict::NotApplicable,
            (Outcome::Completed, _) | (_, None) => return Verdict::Held,
            (_, Some((_, length))) => {
                format!("The job stood still for {length}, which is past the deadline of {}.", self.deadline)
            }
        };
        match (hindsight.rerun)(&[]) {
            Some(Outcome::Hung) => Verdict::NotApplicable,
            _ => Verdict::Broken(how),
        }
    }
}
