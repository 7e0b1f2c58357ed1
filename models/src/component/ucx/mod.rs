//! UCX: a worker for each rank, which picks a transport for each peer and makes its endpoints in `MPI_Init`.

pub mod tcp;
mod tls;
pub mod worker;

use rankfall_sim::Span;
use serde::Deserialize;

use super::settings::{Channel, Reaction, span};
use super::{Address, UcxOffer, shm};
use crate::{Bytes, NetworkId};
pub use tls::{Tl, TlSet};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub shm: shm::Settings,
    pub tcp: tcp::Settings,
    /// RC, DC and UD.
    pub ib: Channel,
    /// Held by a worker.
    pub descriptors: u64,
    /// What the library asks for when there is an adapter and `UCX_TLS` is not set.
    pub default_tls: String,
    /// Whether `UCX_TLS` takes a leading `^`.
    pub deny_lists: bool,
    /// Whether aliases in `UCX_TLS` bring the connection managers.
    pub aliases_bring_managers: bool,
    /// Whether a peer's segment is opened through `/proc`.
    pub proc_link: bool,
    /// The largest job in which RC beats DC, and UD.
    pub rc_beats_dc_up_to: u32,
    pub rc_beats_ud_up_to: u32,
    /// Pinned by each process for its shared queues, and for each queue pair.
    pub pinned_queues: Bytes,
    pub pinned_per_queue_pair: Bytes,
    pub dc_queue_pairs: u64,
    #[serde(deserialize_with = "span")]
    pub rc_timeout: Span,
    pub rc_retry_count: u8,
    #[serde(deserialize_with = "span")]
    pub ud_timeout: Span,
    pub on_retries_exceeded: Reaction,
}

/// What carries the messages of one endpoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Transport {
    Shm,
    Tcp(Address),
    Rc(NetworkId),
    Dc(NetworkId),
    Ud(NetworkId),
}

impl Settings {
    /// Of the transports that both workers opened, the reachable one of least latency.
    pub(crate) fn select(
        &self,
        mine: UcxOffer,
        theirs: UcxOffer,
        is_near: bool,
        ranks: u32,
    ) -> Option<Transport> {
        let both = mine.tls.within(theirs.tls);
        if is_near && both.meets(TlSet::SHARED_MEMORY) {
            return Some(Transport::Shm);
        }
        let adapter =
            mine.adapter.filter(|_| mine.adapter == theirs.adapter && both.meets(TlSet::INFINIBAND));
        let Some(network) = adapter else {
            return theirs.address.filter(|_| both.has(Tl::Tcp)).map(Transport::Tcp);
        };
        let (has_dc, has_ud) = (both.has(Tl::DcMlx5), both.meets(TlSet::UD));
        let rc_wins =
            (!has_dc || ranks <= self.rc_beats_dc_up_to) && (!has_ud || ranks <= self.rc_beats_ud_up_to);
        Some(match (both.meets(TlSet::RC) && rc_wins, has_dc) {
            (true, _) => Transport::Rc(network),
            (false, true) => Transport::Dc(network),
            (false, false) => Transport::Ud(network),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::component::testing;

    pub fn settings() -> Settings {
        Settings {
            shm: testing::shm(Reaction::Fail),
            tcp: tcp::tests::settings(),
            ib: testing::channel(),
            descriptors: 13,
            default_tls: "all".into(),
            deny_lists: true,
            aliases_bring_managers: false,
            proc_link: true,
            rc_beats_dc_up_to: 64,
            rc_beats_ud_up_to: 90,
            pinned_queues: Bytes::mib(16),
            pinned_per_queue_pair: Bytes::kib(64),
            dc_queue_pairs: 9,
            rc_timeout: Span::secs(1),
            rc_retry_count: 7,
            ud_timeout: Span::secs(30),
            on_retries_exceeded: Reaction::Abort,
        }
    }

    const ADAPTER: NetworkId = NetworkId(1);

    fn select(mine: &str, theirs: &str, is_near: bool, ranks: u32) -> Option<Transport> {
        let offer = |list| UcxOffer {
            tls: TlSet::parse(list, &settings()).0,
            adapter: Some(ADAPTER),
            address: Some(Address::on(NetworkId(0))),
        };
        settings().select(offer(mine), offer(theirs), is_near, ranks)
    }

    #[test]
    fn rc_serves_a_small_job_and_dc_or_ud_a_large_one() {
        assert_eq!(select("all", "all", false, 64), Some(Transport::Rc(ADAPTER)));
        assert_eq!(select("all", "all", false, 65), Some(Transport::Dc(ADAPTER)));
        assert_eq!(select("^dc", "all", false, 91), Some(Transport::Ud(ADAPTER)));
    }

    #[test]
    fn an_endpoint_needs_a_transport_that_both_have_and_that_reaches() {
        assert_eq!(select("sm,rc", "sm,ud", true, 2), Some(Transport::Shm));
        assert_eq!(select("sm,rc", "sm,ud", false, 2), None);
        assert!(matches!(select("all", "tcp", false, 2), Some(Transport::Tcp(_))));
    }
}
