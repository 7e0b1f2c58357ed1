//! `[[fault]]`, checked.

use rankfall_models::spec::{Degradation, Effect, Fault, FaultKind, FirewallAction, Limits, Signal, Trigger};
use rankfall_models::{Bytes, NetworkId, Rank, StepId};
use rankfall_sim::Delay;

use super::file::{self, given};
use super::problem::{Key, Problem};
use super::targets::Targets;
use super::values::{Parsed, Text};
use super::{job, network};

/// What a kind of fault takes, besides the keys that say when.
pub fn keys(kind: FaultKind) -> &'static [&'static str] {
    use FaultKind::*;
    match kind {
        Kill => &["rank", "signal"],
        Unmap => &["rank", "step", "peer", "offset"],
        PmiMismatch => &[],
        CmaDenied | Isolated | LaunchRefused | UnknownHost | NodeDown | ProxyStall => &["node"],
        Limit => &["node", "memory", "dev_shm", "nofile", "memlock", "queue_pairs"],
        Env => &["node", "env"],
        DriverMismatch | WrongSubnet | DuplicateAddress | LinkDown | ConnectionReset => &["node", "network"],
        StrayInterface => &["node", "name"],
        Mtu => &["node", "network", "mtu"],
        Firewall => &["node", "network", "action"],
        SwitchDown | Partition => &["network", "switch", "link", "nodes"],
        LinkDegraded => &["network", "switch", "link", "nodes", "loss", "bandwidth", "latency"],
        ProxyKill => &["node", "signal"],
    }
}

pub fn check(given: &file::Fault, key: &Key, targets: &Targets<'_>) -> Result<Fault, Problem> {
    let kind = key.require("kind", given.kind, "a fault")?.0;
    Reader { given, kind, key, targets }.fault()
}

struct Reader<'a> {
    given: &'a file::Fault,
    kind: FaultKind,
    key: &'a Key,
    targets: &'a Targets<'a>,
}

impl Reader<'_> {
    fn fault(&self) -> Result<Fault, Problem> {
        let given = self.given;
        let watches = given.step.is_some() || given.on.is_some();
        let particular = given!(given, rank node network signal peer offset memory dev_shm queue_pairs nofile
            memlock env name mtu action switch link nodes loss bandwidth latency);
        self.key.admit(
            particular.filter(|&name| name != "rank" || !watches),
            keys(self.kind),
            self.owner(),
        )?;
        let effect = self.effect()?;
        if given.r#for.is_some() && !effect.can_heal() {
            return Err(self.key.join("for").wrong(format!("this {} cannot heal", self.owner())));
        }
        let node = given.node.as_ref().map(|name| self.targets.hosts.node(&self.key.join("node"), &name.0));
        Ok(Fault {
            effect,
            rank: self.rank("rank", &given.rank)?.unwrap_or_default(),
            node: node.transpose()?,
            trigger: self.trigger()?,
            delay: or_zero(given.delay),
            lasts: given.r#for.map(|time| time.0),
        })
    }

    fn trigger(&self) -> Result<Trigger, Problem> {
        let given = self.given;
        // The step of an `unmap` says which buffer, so another key may say when.
        let mut moments =
            given!(given, at on step).filter(|&name| name != "step" || self.kind != FaultKind::Unmap);
        if let (Some(one), Some(other)) = (moments.next(), moments.next()) {
            let problem =
                self.key.join(other).wrong(format!("both `{one}` and `{other}` say when it strikes"));
            return Err(problem.help("keep one; `delay` adds a time to it"));
        }
        if given.nth.is_some() {
            self.key.require("on", given.on, "`nth`")?;
        }
        Ok(match (given.at, given.on, &given.step) {
            (Some(time), ..) => Trigger::At(time.0),
            (_, Some(point), _) => Trigger::On { point: point.0, nth: given.nth.map_or(1, |nth| nth.0) },
            (.., Some(_)) => Trigger::Step(self.step()?),
            _ => Trigger::BeforeLaunch,
        })
    }

    fn effect(&self) -> Result<Effect, Problem> {
        let (given, key, network) = (self.given, self.key, self.network()?);
        let signal = given.signal.map_or(Signal::Kill, |signal| signal.0);
        let part = || self.targets.part(given, key, self.kind, network);
        Ok(match self.kind {
            FaultKind::Kill => Effect::Kill(signal),
            FaultKind::Unmap => Effect::Unmap {
                step: self.step()?,
                peer: self.rank("peer", &given.peer)?,
                offset: given.offset.map_or(Bytes::ZERO, |offset| offset.0),
            },
            FaultKind::CmaDenied => Effect::CmaDenied,
            FaultKind::Isolated => Effect::Isolated,
            FaultKind::LaunchRefused => Effect::LaunchRefused,
            FaultKind::UnknownHost => Effect::UnknownHost,
            FaultKind::PmiMismatch => Effect::PmiMismatch,
            FaultKind::Limit => Effect::Limit(self.limits()?),
            FaultKind::Env => Effect::Env(job::environment(
                &key.join("env"),
                key.require("env", given.env.as_ref(), self.owner())?,
            )?),
            FaultKind::DriverMismatch => Effect::DriverMismatch(network),
            FaultKind::WrongSubnet => Effect::WrongSubnet(network),
            FaultKind::DuplicateAddress => Effect::DuplicateAddress(network),
            FaultKind::StrayInterface => {
                let name = given.name.as_ref().map(|name| network::device_name(&key.join("name"), name));
                Effect::StrayInterface { name: name.transpose()?.unwrap_or("docker0".into()) }
            }
            FaultKind::Mtu => {
                Effect::Mtu(network, network::mtu(key, key.require("mtu", given.mtu, self.owner())?)?)
            }
            FaultKind::Firewall => {
                Effect::Firewall(network, given.action.map_or(FirewallAction::Drop, |action| action.0))
            }
            FaultKind::LinkDown => Effect::LinkDown(network),
            FaultKind::ConnectionReset => Effect::ConnectionReset(network),
            FaultKind::SwitchDown => Effect::SwitchDown(network, part()?),
            FaultKind::LinkDegraded => Effect::LinkDegraded(network, part()?, self.degradation()?),
            FaultKind::Partition => Effect::Partition(network, part()?),
            FaultKind::NodeDown => Effect::NodeDown,
            FaultKind::ProxyKill => Effect::ProxyKill(signal),
            FaultKind::ProxyStall => Effect::ProxyStall,
        })
    }

    fn limits(&self) -> Result<Limits, Problem> {
        let given = self.given;
        let [memory, dev_shm, memlock] =
            [given.memory, given.dev_shm, given.memlock].map(|size| Some(size?.0));
        let [queue_pairs, nofile] = [given.queue_pairs, given.nofile].map(|quota| Some(quota?.0.0));
        let limits = Limits { memory, dev_shm, queue_pairs, nofile, memlock };
        if limits == Limits::default() {
            return Err(self
                .key
                .wrong("`limit` needs `memory`, `dev_shm`, `nofile`, `memlock` or `queue_pairs`"));
        }
        Ok(limits)
    }

    fn degradation(&self) -> Result<Degradation, Problem> {
        let given = self.given;
        if given!(given, loss bandwidth latency).next().is_none() {
            return Err(self.key.wrong("`link-degraded` needs `loss`, `bandwidth` or `latency`"));
        }
        Ok(Degradation {
            loss: given.loss.map(|loss| loss.0).unwrap_or_default(),
            bandwidth: given.bandwidth.map(|bandwidth| bandwidth.0),
            latency: or_zero(given.latency),
        })
    }

    fn rank(&self, name: &str, text: &Option<Text>) -> Result<Option<Rank>, Problem> {
        text.as_ref().map(|text| self.targets.world().rank(&self.key.join(name), &text.0)).transpose()
    }

    fn step(&self) -> Result<StepId, Problem> {
        let Text(name) = self.key.require("step", self.given.step.as_ref(), self.owner())?;
        self.targets.step(&self.key.join("step"), name)
    }

    fn network(&self) -> Result<NetworkId, Problem> {
        let named =
            self.given.network.as_ref().map(|name| self.targets.network(&self.key.join("network"), &name.0));
        named.unwrap_or(Ok(NetworkId(0)))
    }

    fn owner(&self) -> String {
        format!("`{}`", self.kind)
    }
}

fn or_zero(time: Option<Parsed<Delay>>) -> Delay {
    time.map(|time| time.0).unwrap_or_default()
}
