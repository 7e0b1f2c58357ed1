//! `falls-back`. The premise takes every fault that fired as lasting, and all at once.

use super::reachability::{Island, islands};
use super::{Fired, Hindsight};
use crate::profile::{Restrictions, Tl, TlSet};
use crate::spec::{Effect, Fault, Medium, Network};
use crate::{Breach, NetworkId, Odds, Verdict};

pub fn verdict(hindsight: &Hindsight, fired: &[Fired]) -> Verdict {
    let faults = || fired.iter().map(|fired| hindsight.fault(fired));
    let is_of_the_network = |fault: &Fault| breaks_a_path(fault) || fault.effect.network().is_some();
    if !faults().any(breaks_a_path) || !faults().all(is_of_the_network) {
        return Verdict::NotApplicable;
    }
    let (setup, control) = (hindsight.setup, hindsight.setup.spec.cluster.control_network());
    let for_launcher = fired.iter().filter(|fired| meets_launcher(hindsight.fault(fired), fired));
    let reached =
        islands(setup, control, &for_launcher.map(|fired| hindsight.fault(fired)).collect::<Vec<_>>());
    if reached.len() > 1 && reached.iter().any(|island| island.is_none() || *island != reached[0]) {
        return Verdict::NotApplicable;
    }
    let networks = setup.spec.cluster.networks.entries();
    let permitted = networks.filter(|&(id, network)| is_permitted(&setup.profile.restrictions, id, network));
    let faults: Vec<&Fault> = faults().collect();
    let by_network: Vec<_> = permitted.map(|(id, _)| islands(setup, id, &faults)).collect();
    if reached.len() > 1 && !joins_every_pair(&by_network, reached.len()) {
        return Verdict::NotApplicable;
    }
    // A job that a reset alone would fail says nothing about its paths.
    let others = fired.iter().filter(|fired| !breaks_a_path(hindsight.fault(fired)));
    hindsight.must_complete(others, Breach::WorkingPathUnused)
}

fn breaks_a_path(fault: &Fault) -> bool {
    match fault.effect {
        Effect::LinkDegraded(.., by) => by.loss > Odds::NEVER,
        Effect::ConnectionReset(_) => false,
        Effect::CmaDenied | Effect::StrayInterface { .. } => true,
        _ => fault.effect.network().is_some(),
    }
}

/// The launcher's packets are small, and it makes its connections before any rank starts.
fn meets_launcher(fault: &Fault, fired: &Fired) -> bool {
    match fault.effect {
        Effect::Mtu(_, mtu) => mtu < crate::fabric::HEADER,
        Effect::DriverMismatch(_) => false,
        Effect::Firewall(..) => !fired.after_bootstrap,
        _ => true,
    }
}

/// A network that any of the job's variables rules out is not permitted.
fn is_permitted(restrictions: &Restrictions, id: NetworkId, Network { name, medium, .. }: &Network) -> bool {
    let allows_any = |names: [&str; 2]| names.iter().any(|name| restrictions.providers.allows(name));
    let tls = restrictions.tls.unwrap_or(TlSet::ALL);
    match medium {
        Medium::Ethernet => {
            let mut prefixes = restrictions.tcp_interface.iter().chain(&restrictions.sockets_interface);
            allows_any(["tcp", "sockets"])
                && prefixes.all(|prefix| name.starts_with(prefix))
                && tls.has(Tl::Tcp)
                && restrictions.ucx_devices.allows(name)
                && restrictions.btls.allows("tcp")
                && restrictions.btl_interfaces.allows_interface(name, Some(id))
        }
        Medium::Infiniband => {
            allows_any(["mlx", "verbs"])
                && tls.meets(TlSet::INFINIBAND)
                && restrictions.ucx_devices.allows_adapter(name)
                && restrictions.pmls.allows("ucx")
        }
    }
}

fn joins_every_pair(by_network: &[Vec<Option<Island>>], nodes: usize) -> bool {
    let mut places: Vec<Vec<_>> =
        (0..nodes).map(|node| by_network.iter().map(|islands| islands[node]).collect()).collect();
    places.sort_unstable();
    places.dedup();
    let meet =
        |a: &[Option<Island>], b: &[Option<Island>]| a.iter().zip(b).any(|(a, b)| a.is_some() && a == b);
    places.iter().all(|a| places.iter().all(|b| meet(a, b)))
}
