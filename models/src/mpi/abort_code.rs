//! Which of a library's codes an error aborts the job with.

use crate::Call;
use crate::component::Component;
use crate::happening::Trouble;
use crate::profile::AbortCodes;

impl AbortCodes {
    pub fn of(&self, call: &Call, component: Component, trouble: &Trouble) -> u8 {
        use Trouble::{NoDevices, NoPmi, NoProvider, QueryFailed};
        match (call, trouble) {
            (Call::Init, NoDevices | NoProvider | NoPmi | QueryFailed(_)) => self.no_provider,
            (Call::Init, _) => self.init,
            (_, Trouble::InvalidRank) => self.invalid_rank,
            (_, Trouble::Rejected(class)) => {
                self.numbering.map_or(self.invalid_rank, |it| class.numbers[it as usize])
            }
            (Call::Waitall(_), Trouble::Truncated { .. }) => self.truncated_among_several,
            (_, Trouble::Truncated { .. }) => self.truncated,
            (_, Trouble::PeerFailed { .. }) => self.process_failed,
            (_, Trouble::Revoked) => self.revoked,
            _ => {
                let is_ucx_send = component.is_ucx() && call.sent().is_some();
                let usual = if trouble.stops_a_send() || is_ucx_send { self.send } else { self.poll };
                self.ucx.filter(|_| component.is_ucx()).unwrap_or(usual)
            }
        }
    }
}
