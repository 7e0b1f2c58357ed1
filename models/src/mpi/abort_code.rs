//! Which of a library's codes an error aborts the job with.

use crate::Call;
use crate::component::Component;
use crate::errno::Errno;
use crate::happening::Trouble;
use crate::profile::AbortCodes;

/// `MPI_ERR_TAG`, in both numberings.
const TAG: u8 = 4;

/// A BTL that has no route to a peer never had a socket to it.
fn loses_socket(component: Component, trouble: &Trouble) -> bool {
    component == Component::BtlTcp
        && !matches!(trouble, Trouble::Connect { errno: Errno::NetworkUnreachable, .. })
}

impl AbortCodes {
    pub fn of(&self, call: &Call, component: Component, trouble: &Trouble) -> u8 {
        use Trouble::{NoCredentials, NoDevices, NoPmi, NoProvider, QueryFailed};
        match (call, trouble) {
            (Call::Init, NoDevices | NoProvider | NoPmi | QueryFailed(_) | NoCredentials(_)) => {
                self.no_provider
            }
            (Call::Init, Trouble::Connect { .. }) if !component.is_ucx() => {
                self.exchange.unwrap_or(self.init)
            }
            (Call::Init, Trouble::NoLane { .. })
                if let Some(code) = self.socket.filter(|_| !component.is_ucx()) =>
            {
                code
            }
            (Call::Init, _) => self.init,
            (_, Trouble::TagTooLarge(_)) => self.numbering.map_or(self.invalid_rank, |_| TAG),
            (_, Trouble::InvalidRank) => self.invalid_rank,
            (_, Trouble::Rejected(class)) => {
                self.numbering.map_or(self.invalid_rank, |it| class.numbers[it as usize])
            }
            (Call::Waitall(_), Trouble::Truncated { .. }) => self.truncated_among_several,
            (_, Trouble::Truncated { .. }) => self.truncated,
            (_, Trouble::CmaRead { .. }) if component == Component::Shm => self.send,
            (_, Trouble::PeerFailed { .. }) => self.process_failed,
            (_, Trouble::Revoked) => self.revoked,
            _ if let Some(code) = self.socket.filter(|_| loses_socket(component, trouble)) => code,
            _ if let (Some(code), Component::Provider(_), true) =
                (self.provider_send, component, trouble.stops_a_send()) =>
            {
                code
            }
            _ => {
                let is_ucx_send = component.is_ucx() && call.sent().is_some();
                let usual = if trouble.stops_a_send() || is_ucx_send { self.send } else { self.poll };
                self.ucx.filter(|_| component.is_ucx()).unwrap_or(usual)
            }
        }
    }
}
