//! The sentence for each injected fault.

use super::{Run, capitalized};
use rankfall_models::faults::{Buffer, Degradation, Effect, Fault, FaultKind, Key, Trigger, Victim};
use rankfall_models::spec::{Environment, FirewallAction, Limits, LinkEnd, Medium, Part};
use rankfall_models::{FaultId, NetworkId, NodeId, NodeSet, Odds, Rank, units};

impl Run {
    pub fn describe(&self, id: FaultId) -> String {
        let fault = &self.plan[id.0 as usize];
        if fault.trigger == Trigger::Never {
            return format!("A `{}` has no target in this job.", fault.effect.kind());
        }
        let lasts = fault.lasts.map(|lasts| format!(", for {}", units::exact_delay(lasts)));
        format!("{}{}.", self.effect(fault), lasts.unwrap_or_default())
    }

    fn effect(&self, fault: &Fault) -> String {
        use FaultKind::*;
        let node = fault.node.map_or("every node".into(), |node| self.host(node));
        let Effect { network, signal, mtu, action, ref name, .. } = fault.effect;
        let port = || format!("{} on {node}", self.device(network));
        let part = || self.part(network, &fault.effect.part);
        match fault.effect.kind() {
            Kill => format!("{} is sent SIG{signal}", capitalized(&self.who(fault.rank))),
            Unmap => unmapped(fault.rank, fault.effect.buffer),
            CmaDenied => format!("The kernel on {node} denies process_vm_readv"),
            Isolated => format!("Each rank on {node} has pid and ipc namespaces of its own"),
            LaunchRefused if self.is_under_srun() => format!("slurmd on {node} refuses"),
            LaunchRefused => format!("The remote shell on {node} refuses"),
            UnknownHost => format!("The name of {node} does not resolve"),
            PmiMismatch => "The launcher's PMI is not the one that the library speaks".into(),
            Limit => format!("Other limits apply on {node}: {}", listed_limits(fault.effect.limits)),
            Env => format!("The ranks on {node} see {}", listed_variables(&fault.effect.env)),
            DriverMismatch => format!("The driver of {} does not fit its library", port()),
            NoCredentials => format!("The job has no VNI or key for {}", port()),
            WrongSubnet => format!("The address of {} is in another subnet", port()),
            DuplicateAddress => {
                format!("The address of {} is the same as on {}", port(), self.host(NodeId::HEAD))
            }
            StrayInterface => {
                format!("The bridge {name}, which leads to no other node, is the first interface on {node}")
            }
            Mtu => format!("Packets of over {} bytes vanish at {}", mtu.0, port()),
            Firewall if self.model.spec().cluster.networks[network].medium == Medium::Efa => {
                format!("A security group drops the traffic of {}", port())
            }
            Firewall if action == FirewallAction::Drop => {
                format!("A firewall drops new connections to {}", port())
            }
            Firewall => format!("A firewall refuses new connections to {}", port()),
            LinkDown => format!("The cable of {} is pulled", port()),
            ConnectionReset => format!("The open connections of {} are reset", port()),
            SwitchDown => format!("Nothing gets through {}", part()),
            LinkDegraded => {
                format!("Traffic through {} is degraded ({})", part(), degradation(fault.effect.degradation))
            }
            Partition => match &fault.effect.part {
                Part::Nodes(nodes) => format!(
                    "A partition of {} cuts {} off from the rest",
                    self.device(network),
                    self.nodes(nodes)
                ),
                _ => format!("A partition cuts off {}", part()),
            },
            NodeDown if fault.node.is_none() => "Every node goes silent".into(),
            NodeDown => format!("Node {node} goes silent"),
            ProxyKill => format!("The launcher's proxy on {node} is sent SIG{signal}"),
            ProxyStall => format!("The launcher's proxy on {node} is stopped"),
        }
    }

    /// What failed, for a fault whose victim is no rank. `place` is its node.
    pub(super) fn victim(&self, effect: &Effect, place: String) -> String {
        match (effect.traits().victim, effect.network(), effect.part()) {
            (Victim::Pmi, ..) => "the choice of PMI".into(),
            (Victim::PeerAccess, ..) => format!("access between processes on {place}"),
            (Victim::Proxy, ..) => format!("the launcher's proxy on {place}"),
            (_, Some(network), Some(part)) => self.part(network, part),
            (_, Some(network), None) => format!("{} on {place}", self.device(network)),
            _ if effect.takes(Key::Name) => format!("the choice of {} on {place}", effect.name),
            _ => place,
        }
    }

    pub(super) fn part(&self, network: NetworkId, part: &Part) -> String {
        let end = |end| match end {
            LinkEnd::Node(node) => self.host(node),
            LinkEnd::Switch(switch) => self.model.topologies()[network].switch_name(switch),
        };
        let device = self.device(network);
        match *part {
            Part::Switch(switch) => format!("the switch {} of {device}", end(LinkEnd::Switch(switch))),
            Part::Link(a, b) => format!("the link {}-{} of {device}", end(a), end(b)),
            Part::Nodes(ref nodes) => format!("{device} on {}", self.nodes(nodes)),
        }
    }

    pub(super) fn nodes(&self, nodes: &NodeSet) -> String {
        let named: Vec<_> = nodes.iter().take(3).map(|node| self.host(node)).collect();
        match nodes.len() - named.len() {
            0 => named.join(", "),
            more => format!("{} and {more} more", named.join(", ")),
        }
    }
}

fn unmapped(rank: Rank, Buffer { peer, offset, .. }: Buffer) -> String {
    let to = peer.map(|peer| format!(" to rank {peer}")).unwrap_or_default();
    format!("The buffer that rank {rank} sends{to} is not mapped from byte {} on", offset.0)
}

fn listed_variables(env: &Environment) -> String {
    env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

fn listed_limits(Limits { memory, dev_shm, queue_pairs, nofile, memlock }: Limits) -> String {
    let sizes = [("memory", memory), ("dev_shm", dev_shm), ("memlock", memlock)];
    let sizes = sizes.into_iter().filter_map(|(name, size)| Some(format!("{name} {}", size?)));
    let counts = [("nofile", nofile), ("queue_pairs", queue_pairs)];
    let counts = counts.into_iter().filter_map(|(name, count)| Some(format!("{name} {}", count?)));
    sizes.chain(counts).collect::<Vec<_>>().join(", ")
}

fn degradation(Degradation { loss, bandwidth, latency }: Degradation) -> String {
    let parts = [
        (loss > Odds::NEVER).then(|| format!("{loss} lost")),
        bandwidth.map(|bandwidth| format!("at most {bandwidth}")),
        (latency.high.0 > 0).then(|| format!("{} later", units::exact_delay(latency))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
