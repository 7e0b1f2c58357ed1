//! `[[fault]]`, checked.

use rankfall_libmpi::FUNCTIONS;
use rankfall_libmpi::protocol::Function;
use rankfall_models::faults::{self, Buffer, Degradation, Effect, Fault, FaultKind, Trigger};
use rankfall_models::spec::{Limits, Medium, Point, Signal};
use rankfall_models::{Bytes, NetworkId, Rank, StepId};
use rankfall_sim::Delay;

use super::file::{self, given};
use super::problem::{Key, Problem};
use super::targets::Targets;
use super::values::{Grammar, Parsed, Text, word};
use super::{job, network};
use crate::text::{quote, suggest};

/// What `on` names.
#[derive(Clone, Copy)]
pub enum Moment {
    Point(Point),
    Function(&'static str),
}

#[cfg(feature = "cli")]
impl Moment {
    pub fn name(self) -> &'static str {
        match self {
            Self::Point(point) => rankfall_models::Vocabulary::name(point),
            Self::Function(function) => function,
        }
    }
}

impl Grammar for Moment {
    fn parse(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_uppercase();
        if !name.starts_with("MPI") && !Function::named(&name).is_some_and(Function::changes_files) {
            let hint = |why: String| if why.ends_with('?') { why } else { why + ", or an `MPI_` function" };
            return word(text).map(Self::Point).map_err(hint);
        }
        // A large-count form is the same function, and ULFM's go by two names.
        let name = name.strip_suffix("_C").unwrap_or(&name);
        let function = Function::named(name).or_else(|| Function::named(&name.replacen("MPI_", "MPIX_", 1)));
        let unknown = || format!("unknown function {}\n{}", quote(text), suggest(text, FUNCTIONS));
        function.and_then(Function::name).map(Self::Function).ok_or_else(unknown)
    }
}

/// What a kind of fault takes, besides the keys that say when.
pub fn keys(kind: FaultKind) -> Vec<&'static str> {
    let names = |key: &faults::Key| -> &'static [&'static str] {
        use faults::Key::*;
        match key {
            Rank => &["rank"],
            Node => &["node"],
            Network => &["network"],
            Part => &["switch", "link", "nodes"],
            Signal => &["signal"],
            Buffer => &["step", "peer", "offset"],
            Limits => &["memory", "dev_shm", "nofile", "memlock", "queue_pairs"],
            Env => &["env"],
            Name => &["name"],
            Mtu => &["mtu"],
            Action => &["action"],
            Degradation => &["loss", "bandwidth", "latency"],
        }
    };
    kind.traits().keys.iter().flat_map(names).copied().collect()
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
            particular.filter(|&name| (name != "rank" || !watches) && (name != "offset" || !self.may_tear())),
            &keys(self.kind),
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
        // Where the step says which buffer, another key may say when.
        let mut moments = given!(given, at on step)
            .filter(|&name| name != "step" || !self.kind.traits().takes(faults::Key::Buffer));
        if let (Some(one), Some(other)) = (moments.next(), moments.next()) {
            let problem =
                self.key.join(other).wrong(format!("both `{one}` and `{other}` say when it strikes"));
            return Err(problem.help("keep one; `delay` adds a time to it"));
        }
        if given.nth.is_some() {
            self.key.require("on", given.on, "`nth`")?;
        }
        let nth = given.nth.map_or(1, |nth| nth.0);
        Ok(match (given.at, given.on, &given.step) {
            (Some(time), ..) => Trigger::At(time.0),
            (_, Some(Parsed(Moment::Point(point))), _) => Trigger::On { point, nth },
            (_, Some(Parsed(Moment::Function(function))), _) => {
                match given.offset.filter(|_| self.may_tear()) {
                    Some(Parsed(offset)) => Trigger::Writing { function, nth, offset },
                    None => Trigger::Call { function, nth },
                }
            }
            (.., Some(_)) => Trigger::Step(self.step()?),
            _ => Trigger::BeforeLaunch,
        })
    }

    /// Whether it could strike in the middle of a write.
    fn may_tear(&self) -> bool {
        let is_fatal = self.given.signal.is_none_or(|signal| signal.0 != Signal::Stop);
        let follows_call = matches!(self.given.on, Some(Parsed(Moment::Function(_))));
        self.kind == FaultKind::Kill && is_fatal && follows_call && self.targets.has_command()
    }

    fn effect(&self) -> Result<Effect, Problem> {
        let (given, key, mut effect) = (self.given, self.key, Effect::new(self.kind));
        for field in self.kind.traits().keys {
            match field {
                faults::Key::Rank | faults::Key::Node => {}
                faults::Key::Network => {
                    effect.network = self.network()?;
                    if self.kind == FaultKind::NoCredentials
                        && self.targets.medium(effect.network) != Medium::Slingshot
                    {
                        return Err(key.wrong(format!(
                            "{} needs a `network` whose kind is \"slingshot\"",
                            self.owner()
                        )));
                    }
                }
                faults::Key::Part => {
                    effect.part = self.targets.part(given, key, self.kind, effect.network)?
                }
                faults::Key::Signal => effect.signal = given.signal.map_or(effect.signal, |signal| signal.0),
                faults::Key::Buffer => effect.buffer = self.buffer()?,
                faults::Key::Limits => effect.limits = self.limits()?,
                faults::Key::Env => {
                    let variables = key.require("env", given.env.as_ref(), self.owner())?;
                    effect.env = job::environment(&key.join("env"), variables)?;
                }
                faults::Key::Name => {
                    let name = given.name.as_ref().map(|name| network::device_name(&key.join("name"), name));
                    effect.name = name.transpose()?.unwrap_or(effect.name);
                }
                faults::Key::Mtu => {
                    effect.mtu = network::mtu(key, key.require("mtu", given.mtu, self.owner())?)?
                }
                faults::Key::Action => effect.action = given.action.map_or(effect.action, |action| action.0),
                faults::Key::Degradation => effect.degradation = self.degradation()?,
            }
        }
        Ok(effect)
    }

    fn buffer(&self) -> Result<Buffer, Problem> {
        Ok(Buffer {
            step: if self.given.step.is_none() && self.targets.has_command() {
                StepId::default()
            } else {
                self.step()?
            },
            peer: self.rank("peer", &self.given.peer)?,
            offset: self.given.offset.map_or(Bytes::ZERO, |offset| offset.0),
        })
    }

    fn limits(&self) -> Result<Limits, Problem> {
        let given = self.given;
        let [memory, dev_shm, memlock] =
            [given.memory, given.dev_shm, given.memlock].map(|size| Some(size?.0));
        let [queue_pairs, nofile] = [given.queue_pairs, given.nofile].map(|quota| Some(quota?.0.0));
        let limits = Limits { memory, dev_shm, queue_pairs, nofile, memlock };
        if limits == Limits::default() {
            return Err(self.key.wrong(format!(
                "{} needs `memory`, `dev_shm`, `nofile`, `memlock` or `queue_pairs`",
                self.owner()
            )));
        }
        Ok(limits)
    }

    fn degradation(&self) -> Result<Degradation, Problem> {
        let given = self.given;
        if given!(given, loss bandwidth latency).next().is_none() {
            return Err(self.key.wrong(format!("{} needs `loss`, `bandwidth` or `latency`", self.owner())));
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
