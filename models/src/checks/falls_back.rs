//! `falls-back`. The premise takes its faults as lasting, and all at once.

use super::reachability::{Island, islands};
use super::{Fired, Hindsight};
use crate::faults::{Blocks, Fault};
use crate::happening::Happening;
use crate::profile::{Restrictions, Tl, TlSet};
use crate::spec::{Medium, Network};
use crate::{Breach, NetworkId, Outcome, Verdict};

pub fn verdict(hindsight: &Hindsight) -> Verdict {
    let (run, fired) = (hindsight.run, &hindsight.monitors.fired);
    let is_of_a_path = |fired: &Fired| breaks_a_path(hindsight.fault(fired));
    if run.outcome == Outcome::Completed {
        return if leaves_a_path(hindsight, fired) { Verdict::Held } else { Verdict::NotApplicable };
    }
    // Whether or not it mattered to this stack, a fault may take away the path that it ought to fall back to.
    let began = run.last.and_then(|last| run.causes.ancestry(last).last()).map(|root| run.causes[root].time);
    let may_take_a_path = |fired: &&Fired| {
        let is_a_setting = Happening::Fault(fired.id).kind(&run.plan).is_none();
        let is_over = fired.heals.zip(began).is_some_and(|(heals, began)| heals < began);
        is_a_setting || is_of_a_path(fired) && !is_over
    };
    let mut premise: Vec<Fired> = fired.iter().filter(may_take_a_path).copied().collect();
    // A job that a reset fails says nothing about its paths.
    let may_be_broken = hindsight.blamed().is_none_or(is_of_a_path)
        && leaves_a_path(hindsight, &premise)
        && hindsight.fails_but_completes_with(|fired| !is_of_a_path(fired));
    if !may_be_broken {
        return Verdict::NotApplicable;
    }
    premise.extend(hindsight.faults_that_mattered());
    premise.sort_unstable_by_key(|fired| fired.id);
    premise.dedup_by_key(|fired| fired.id);
    if leaves_a_path(hindsight, &premise) {
        Verdict::Broken(Breach::WorkingPathUnused)
    } else {
        Verdict::NotApplicable
    }
}

/// Whether these are faults of the network that break a path, and leave a permitted one between all ranks.
fn leaves_a_path(hindsight: &Hindsight, fired: &[Fired]) -> bool {
    let faults = || fired.iter().map(|fired| hindsight.fault(fired));
    let is_of_the_network = |fault: &Fault| breaks_a_path(fault) || fault.effect.network().is_some();
    if !faults().any(breaks_a_path) || !faults().all(is_of_the_network) {
        return false;
    }
    let (setup, control) = (hindsight.setup, hindsight.setup.spec.cluster.control_network());
    let redials = faults().any(|fault| {
        fault.effect.traits().blocks == Blocks::OpenConnections && fault.effect.network == control
    });
    let for_launcher = fired.iter().filter(|fired| meets_launcher(hindsight.fault(fired), fired, redials));
    let reached =
        islands(setup, control, &for_launcher.map(|fired| hindsight.fault(fired)).collect::<Vec<_>>());
    if reached.len() > 1 && reached.iter().any(|island| island.is_none() || *island != reached[0]) {
        return false;
    }
    let networks = setup.spec.cluster.networks.entries();
    let permitted = networks.filter(|&(id, network)| is_permitted(&setup.profile.restrictions, id, network));
    let faults: Vec<&Fault> = faults().collect();
    let by_network: Vec<_> = permitted.map(|(id, _)| islands(setup, id, &faults)).collect();
    reached.len() == 1 || joins_every_pair(&by_network, reached.len())
}

fn breaks_a_path(fault: &Fault) -> bool {
    fault.effect.breaks_a_path()
}

/// The launcher's packets are small, and it makes its connections before any rank starts, or after a reset.
fn meets_launcher(fault: &Fault, fired: &Fired, redials: bool) -> bool {
    match fault.effect.traits().blocks {
        Blocks::LargePackets => fault.effect.mtu < crate::fabric::HEADER,
        Blocks::DeviceQueries => false,
        Blocks::NewConnections => redials || !fired.after_bootstrap,
        _ => true,
    }
}

/// A network that any of the job's variables rules out is not permitted.
fn is_permitted(restrictions: &Restrictions, id: NetworkId, Network { name, medium, .. }: &Network) -> bool {
    let allows_any = |names: [&str; 2]| names.iter().any(|name| restrictions.providers.allows(name));
    let tls = restrictions.tls.unwrap_or(TlSet::ALL);
    match medium {
        Medium::Ethernet => {
            let mut prefixes = restrictions.interfaces.values();
            allows_any(["tcp", "sockets"])
                && prefixes.all(|prefix| name.starts_with(prefix))
                && tls.has(Tl::Tcp)
                && restrictions.allows_ucx_device(name, false)
                && restrictions.btls.allows("tcp")
                && restrictions.btl_interfaces.allows_interface(name, Some(id))
        }
        Medium::Slingshot => restrictions.providers.allows("cxi"),
        Medium::Efa => restrictions.providers.allows("efa"),
        Medium::Infiniband | Medium::Roce => {
            allows_any(["mlx", "verbs"])
                && tls.meets(TlSet::INFINIBAND)
                && restrictions.allows_ucx_device(name, true)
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
