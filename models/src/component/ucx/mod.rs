//! UCX: a worker for each rank, which picks a transport for each peer and makes an endpoint over it.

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
    /// Held by a worker, and by each of its tcp interfaces.
    pub descriptors: u64,
    pub descriptors_per_interface: u64,
    /// It has opened them all, and has none to spare for activating them: `log` fails `MPI_Init`.
    pub on_failed_activation: Reaction,
    /// What the library asks for when there is an adapter and `UCX_TLS` is not set.
    pub default_tls: String,
    /// Whether `UCX_TLS` takes a leading `^`.
    pub deny_lists: bool,
    /// Whether aliases in `UCX_TLS` bring the connection managers.
    pub aliases_bring_managers: bool,
    /// Whether a peer's segment is opened through `/proc`.
    pub proc_link: bool,
    /// Whether `UCX_NET_DEVICES` takes a leading `^`, and an adapter without its port.
    pub device_patterns: bool,
    /// Whether it takes `on` and `off`, and a threshold by `intra:` and `inter:`.
    pub keyed_values: bool,
    /// Whether tcp leaves out an interface that has no route to its peers, and can connect RC as UD does.
    pub checks_routes: bool,
    pub tcp_is_auxiliary: bool,
    pub catches_signals: bool,
    /// The largest job in which RC beats DC and UD on mlx5, and UD on another adapter; and in which it is used at all
    /// where it is not needed.
    pub rc_beats_dc_up_to: u32,
    pub rc_beats_ud_up_to: u32,
    pub rc_verbs_beats_ud_up_to: u32,
    pub rc_is_optional_up_to: u32,
    /// Pinned by each process for the buffers of UD, for those of RC or DC, and for each queue pair.
    pub pinned_by_ud: Bytes,
    pub pinned_by_rc: Bytes,
    pub pinned_per_queue_pair: Bytes,
    pub dc_queue_pairs: u64,
    #[serde(deserialize_with = "span")]
    pub rc_timeout: Span,
    pub rc_retry_count: u8,
    #[serde(deserialize_with = "span")]
    pub ud_timeout: Span,
    /// UD's first pause before it sends again. Each is twice the last, up to a third of the timeout.
    #[serde(deserialize_with = "span")]
    pub ud_tick: Span,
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
            let address = theirs.address.filter(|_| both.has(Tl::Tcp))?;
            let address = if self.checks_routes { address.shared_with(mine.address?)? } else { address };
            return Some(Transport::Tcp(address));
        };
        let (has_dc, has_ud) = (both.has(Tl::DcMlx5), both.meets(TlSet::UD));
        let beats_ud_up_to =
            if both.has(Tl::RcMlx5) { self.rc_beats_ud_up_to } else { self.rc_verbs_beats_ud_up_to };
        let rc_wins = (!has_dc || ranks <= self.rc_beats_dc_up_to) && (!has_ud || ranks <= beats_ud_up_to);
        Some(match (both.meets(TlSet::RC) && rc_wins, has_dc) {
            (true, _) => Transport::Rc(network),
            (false, true) => Transport::Dc(network),
            (false, false) => Transport::Ud(network),
        })
    }

    /// An endpoint within a node has a second lane for large messages, over RC if that would serve other nodes.
    pub(crate) fn second_lane(&self, offer: UcxOffer, ranks: u32) -> Option<Transport> {
        self.select(offer, offer, false, ranks)
            .filter(|over| matches!(over, Transport::Rc(_)) && ranks <= self.rc_is_optional_up_to)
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
            descriptors: 9,
            descriptors_per_interface: 2,
            on_failed_activation: Reaction::Abort,
            default_tls: "all".into(),
            deny_lists: true,
            aliases_bring_managers: false,
            proc_link: true,
            rc_beats_dc_up_to: 64,
            rc_beats_ud_up_to: 90,
            rc_verbs_beats_ud_up_to: 70,
            rc_is_optional_up_to: 256,
            device_patterns: false,
            keyed_values: false,
            checks_routes: false,
            tcp_is_auxiliary: false,
            catches_signals: true,
            pinned_by_ud: Bytes::mib(8),
            pinned_by_rc: Bytes::mib(48),
            ud_tick: Span::millis(10),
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
            has_auxiliary: true,
            adapter: Some(ADAPTER),
            is_link_local: false,
            address: Some(Address::on(NetworkId(0))),
        };
        settings().select(offer(mine), offer(theirs), is_near, ranks)
    }

    #[test]
    fn rc_serves_a_small_job_and_dc_or_ud_a_large_one() {
        assert_eq!(select("all", "all", false, 64), Some(Transport::Rc(ADAPTER)));
        assert_eq!(select("all", "all", false, 65), Some(Transport::Dc(ADAPTER)));
        assert_eq!(select("^dc", "all", false, 91), Some(Transport::Ud(ADAPTER)));
        assert_eq!(select("rc_v,ud_v", "all", false, 71), Some(Transport::Ud(ADAPTER)));
    }

    #[test]
    fn an_endpoint_needs_a_transport_that_both_have_and_that_reaches() {
        assert_eq!(select("sm,rc", "sm,ud", true, 2), Some(Transport::Shm));
        assert_eq!(select("sm,rc", "sm,ud", false, 2), None);
        assert!(matches!(select("all", "tcp", false, 2), Some(Transport::Tcp(_))));
    }
}
