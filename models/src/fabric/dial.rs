//! Opening a connection: the SYN, its retries, and each way in which it fails.

use rankfall_sim::Span;

use super::path::Kind;
use super::{Defect, Fabric, HEADER};
use crate::context::Context;
use crate::errno::Errno;
use crate::event::{Event, Notice, Refusal, Stream};
use crate::spec::{FirewallAction, Medium};

/// SYNs go at 0, 1 and 3 s, and ARP gives up after three seconds.
const ARP_ATTEMPTS: u8 = 2;

impl Fabric<'_> {
    /// The answer is a [`Notice::Dialed`]. A `stray` address is that of a bridge which every node has.
    pub fn dial(&mut self, cx: &mut Context, stream: Stream, stray: bool) {
        cx.after(self.latency(cx, stream) * 2, Event::Syn { stream, stray, attempt: 0 });
    }

    /// The same with no second SYN, for a caller that has a timeout of its own.
    pub fn dial_once(&mut self, cx: &mut Context, stream: Stream) {
        cx.after(self.latency(cx, stream) * 2, Event::Syn { stream, stray: false, attempt: u8::MAX });
    }

    pub fn syn(&mut self, cx: &mut Context, stream: Stream, stray: bool, attempt: u8) {
        let last_attempt = cx.spec.cluster.tcp.syn_retries;
        let result = self.probe(cx, stream, stray);
        match result {
            Err(Refusal { errno, cause })
                if (errno == Errno::TimedOut && attempt <= last_attempt && attempt < u8::MAX)
                    || (errno == Errno::HostUnreachable && attempt < ARP_ATTEMPTS) =>
            {
                self.dialing.insert(stream, cause);
                let pause = Span::secs((1 << attempt.min(7)).min(120));
                cx.after(pause, Event::Syn { stream, stray, attempt: attempt + 1 });
            }
            _ => {
                self.dialing.remove(&stream);
                cx.notify(Notice::Dialed(stream, result));
            }
        }
    }

    /// What one SYN meets now. A dropped one counts as timed out.
    pub fn probe(&mut self, cx: &mut Context, stream: Stream, stray: bool) -> Result<(), Refusal> {
        let (from, to) = stream.nodes(cx.spec);
        if from == to {
            return Ok(());
        }
        let bridge = self.bridge(to, |_| true);
        if let Some(cause) = bridge.filter(|_| stray) {
            // A node that has the bridge too reaches itself; one that has not has no route to it.
            let has_it_too = self.bridge(from, |_| true).is_some();
            return Err(Refusal {
                errno: if has_it_too { Errno::Refused } else { Errno::NetworkUnreachable },
                cause,
            });
        }
        if let Some(obstacle) = self.obstacle(cx, stream, HEADER.0 as u32) {
            let errno = match obstacle.kind {
                Kind::Cut => Errno::HostUnreachable,
                Kind::Dropped => Errno::TimedOut,
                Kind::OtherSubnet => Errno::NetworkUnreachable,
                Kind::WrongHost => Errno::Refused,
            };
            return Err(Refusal { errno, cause: obstacle.cause });
        }
        // Firewalls see only TCP.
        if cx.spec.cluster.networks[stream.network].medium != Medium::Ethernet {
            return Ok(());
        }
        for (action, errno) in
            [(FirewallAction::Drop, Errno::TimedOut), (FirewallAction::Reject, Errno::Refused)]
        {
            if let Some(cause) = self.defect(to, stream.network, Defect::Firewall(action)) {
                return Err(Refusal { errno, cause });
            }
        }
        Ok(())
    }
}
