//! The sentence for each injected fault.

use super::{Run, capitalized};
use rankfall_models::spec::{Degradation, Effect, Fault, FirewallAction, Limits, LinkEnd, Part, Trigger};
use rankfall_models::{FaultId, NetworkId, NodeId, NodeSet, Odds, units};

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
        let node = fault.node.map_or("every node".into(), |node| self.host(node));
        let port = |network| format!("{} on {node}", self.device(network));
        let who = || capitalized(&self.who(fault.rank));
        match fault.effect {
            Effect::Kill(signal) => format!("{} is sent SIG{signal}", who()),
            Effect::Unmap { peer, offset, .. } => {
                let to = peer.map(|peer| format!(" to rank {peer}")).unwrap_or_default();
                format!(
                    "The buffer that rank {} sends{to} is not mapped from byte {} on",
                    fault.rank, offset.0
                )
            }
            Effect::CmaDenied => format!("The kernel on {node} denies process_vm_readv"),
            Effect::Isolated => format!("Each rank on {node} has pid and ipc namespaces of its own"),
            Effect::LaunchRefused => format!("The remote shell on {node} refuses"),
            Effect::UnknownHost => format!("The name of {node} does not resolve"),
            Effect::PmiMismatch => "The launcher's PMI is not the one that the library speaks".into(),
            Effect::Limit(limits) => format!("Other limits apply on {node}: {}", listed_limits(limits)),
            Effect::Env(ref env) => {
                let pairs: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
                format!("The ranks on {node} see {}", pairs.join(" "))
            }
            Effect::DriverMismatch(network) => {
                format!("The driver of {} does not fit its library", port(network))
            }
            Effect::WrongSubnet(network) => format!("The address of {} is in another subnet", port(network)),
            Effect::DuplicateAddress(network) => {
                format!("The address of {} is the same as on {}", port(network), self.host(NodeId::HEAD))
            }
            Effect::StrayInterface { ref name } => {
                format!("The bridge {name}, which leads to no other node, is the first interface on {node}")
            }
            Effect::Mtu(network, mtu) => {
                format!("Packets of over {} bytes vanish at {}", mtu.0, port(network))
            }
            Effect::Firewall(network, action) => {
                let verb = if action == FirewallAction::Drop { "drops" } else { "refuses" };
                format!("A firewall {verb} new connections to {}", port(network))
            }
            Effect::LinkDown(network) => format!("The cable of {} is pulled", port(network)),
            Effect::ConnectionReset(network) => {
                format!("The open connections of {} are reset", port(network))
            }
            Effect::SwitchDown(network, ref part) => {
                format!("Nothing gets through {}", self.part(network, part))
            }
            Effect::LinkDegraded(network, ref part, by) => {
                format!("Traffic through {} is degraded ({})", self.part(network, part), degradation(by))
            }
            Effect::Partition(network, Part::Nodes(ref nodes)) => {
                format!(
                    "A partition of {} cuts {} off from the rest",
                    self.device(network),
                    self.nodes(nodes)
                )
            }
            Effect::Partition(network, ref part) => {
                format!("A partition cuts off {}", self.part(network, part))
            }
            Effect::NodeDown if fault.node.is_none() => "Every node goes silent".into(),
            Effect::NodeDown => format!("Node {node} goes silent"),
            Effect::ProxyKill(signal) => format!("The launcher's proxy on {node} is sent SIG{signal}"),
            Effect::ProxyStall => format!("The launcher's proxy on {node} is stopped"),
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
