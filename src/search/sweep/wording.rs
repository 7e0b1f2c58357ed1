//! What a sweep found, in a sentence.

use rankfall_models::{Resource, Vocabulary};

use super::line::{Line, Shape};
use super::point::{Class, Point, Rate, percent};
use super::sample::{Failure, Peak, noun};
use super::{Method, Sweep, trend};
use crate::text::{count, escape, series, thousands};

impl Line<'_> {
    pub fn sentence(&self) -> String {
        let (key, total) = (self.axis.label(), Rate::pooled(&self.measured));
        let finding = match self.shape {
            Shape::Unmeasured => format!("No value of {key} could be run"),
            Shape::NeverFails => format!("No run fails {}; {}", self.span(), self.margin()),
            Shape::AlwaysFails => format!("Every run fails {}", self.span()),
            Shape::Edge { good, bad } => {
                let [before, after] =
                    if self.rises(good, bad) { ["up to", "up"] } else { ["down to", "down"] };
                format!(
                    "The job completes {before} {} and fails from {} {after}",
                    self.at(good),
                    self.label(bad)
                )
            }
            Shape::Soft { low, high } => {
                let [from, to] = [low, high].map(|point| percent(point.rate.share()));
                let (low, high) = (self.at(low), self.label(high));
                format!(
                    "The edge is soft, so there is no threshold: the rate climbs from {from}% at {low} to {to}% at {high}"
                )
            }
            Shape::NotMonotonic => {
                format!("The rate is not monotonic in {key}, so there is no threshold: {}", self.groups())
            }
            Shape::Flat => {
                let (low, high) = total.interval();
                let [share, low, high] = [total.share(), low, high].map(percent);
                format!(
                    "{share}% of runs fail ({low}-{high}%) {}, with no trend and so no threshold",
                    self.span()
                )
            }
            Shape::Unordered => format!("By {key}, {}", self.groups()),
        };
        let why = self.culprit().map(|(point, failure)| self.why(point, failure)).unwrap_or_default();
        escape(&format!("{finding}{why}.")).into()
    }

    /// The finding in a few words, for a sweep of many lines.
    pub fn gist(&self, with_cause: bool) -> String {
        match self.shape {
            Shape::Edge { good, bad } => {
                let way = if self.rises(good, bad) { "up" } else { "down" };
                let cause = self.edge_cause().filter(|_| with_cause).map(|cause| format!(" ({cause})"));
                format!("fails from {} {way}{}", self.label(bad), cause.unwrap_or_default())
            }
            Shape::Soft { low, high } => {
                format!("has a soft edge from {} to {}", self.label(low), self.label(high))
            }
            Shape::Unmeasured => "could not be run".into(),
            Shape::NeverFails => "never fails".into(),
            Shape::AlwaysFails => "always fails".into(),
            Shape::NotMonotonic => "is not monotonic".into(),
            Shape::Flat => "fails now and then".into(),
            Shape::Unordered => format!("fails at {}", self.stretches(|class| class != Class::Good)),
        }
    }

    fn edge_cause(&self) -> Option<&str> {
        let Shape::Edge { bad, .. } = self.shape else { return None };
        Some(&bad.failure()?.kind)
    }

    /// The rest of a sentence that has said where runs fail.
    fn why(&self, point: &Point, failure: &Failure) -> String {
        let other_side = match self.shape {
            Shape::Edge { good: other, .. } | Shape::Soft { low: other, .. } => Some(other),
            _ => None,
        };
        let kinds = match other_side {
            Some(_) => point.causes.keys().map(String::as_str).collect::<Vec<_>>(),
            None => self.causes().into_iter().map(|(kind, _)| kind).collect(),
        };
        let mut why = format!("; the cause is {}", failure.kind);
        if kinds.len() > 1 {
            why += &format!(" (also {})", series(kinds.iter().filter(|&&kind| kind != failure.kind), "and"));
        }
        if let Some(fault) = failure.fault {
            why += &format!(", from fault {fault}");
        }
        match (failure.resource().and_then(|resource| point.peaks.get(&resource)), &failure.text) {
            (Some(peak), _) => {
                let sides = other_side.into_iter().chain([point]).filter_map(|point| {
                    Some(format!("{} at {}", point.peaks.get(&peak.name)?.against_limit(), self.label(point)))
                });
                why + &format!(": {} reaches {}", user(peak), series(sides, "and"))
            }
            (None, Some(text)) => {
                let text = as_clause(text);
                let names = |rank: &String| {
                    text.split(|c: char| c.is_ascii_punctuation())
                        .any(|part| format!("{part} ").contains(&format!("{rank} ")))
                };
                let rank = failure.rank.map(|rank| format!("rank {rank}")).filter(|rank| !names(rank));
                let rank = rank.map(|rank| format!(", and {rank} meets it")).unwrap_or_default();
                format!("{why}: {text}{rank}")
            }
            (None, None) => why,
        }
    }

    /// How near a job that never fails comes to it.
    fn margin(&self) -> String {
        let Some((point, peak)) = self.nearest() else { return "it uses no counted resource".into() };
        let Some(share) = peak.share() else {
            let used = peak.name.amount(peak.peak);
            return format!("no resource that it uses has a limit, and {} reaches {used}", user(peak));
        };
        let (used, share, at) = (peak.against_limit(), percent(share), self.label(point));
        let nearest = format!("{} comes nearest its limit, with {used} ({share}%) at {at}", user(peak));
        let Some(scale) = self.axis.scale.filter(|_| self.measured.len() > 1) else { return nearest };
        let near = |value: u64| format!("near {}={}", self.axis.label(), scale.round(value));
        let crossings = trend::crossings(self);
        let own = match crossings.iter().find(|&&(resource, _)| resource == peak.name) {
            Some(&(_, value)) => format!("its trend would cross {}", near(value)),
            None => "it is not heading for that limit".into(),
        };
        match crossings.first().filter(|&&(resource, _)| resource != peak.name) {
            Some(&(other, value)) => {
                format!("{nearest}; {own}, but {} would run out {}", noun(other), near(value))
            }
            None => format!("{nearest}, and {own}"),
        }
    }

    /// `every run fails at 4 to 6, while none fails at 2, 3 and 7`
    fn groups(&self) -> String {
        let verbs =
            [(Class::Bad, "every run fails"), (Class::Mixed, "some fail"), (Class::Good, "none fails")];
        let groups = verbs.iter().map(|&(wanted, verb)| (verb, self.stretches(|class| class == wanted)));
        let groups = groups
            .filter(|(_, values)| !values.is_empty())
            .map(|(verb, values)| format!("{verb} at {values}"));
        groups.collect::<Vec<_>>().join(", while ")
    }

    /// The values whose class is `wanted`, with neighbours run together.
    fn stretches(&self, wanted: impl Fn(Class) -> bool) -> String {
        let is_wanted = |point: &Point| point.class().is_some_and(&wanted);
        let chunks = self.points.chunk_by(|a, b| self.axis.scale.is_some() && is_wanted(a) == is_wanted(b));
        few(chunks.filter(|chunk| is_wanted(chunk[0])).flat_map(|chunk| match chunk {
            [first, _, .., last] => vec![format!("{} to {}", self.label(first), self.label(last))],
            _ => chunk.iter().map(|point| self.label(point)).collect(),
        }))
    }

    fn span(&self) -> String {
        match self.measured[..] {
            [first, .., last] if self.axis.scale.is_some() => {
                format!("from {} to {}", self.at(first), self.label(last))
            }
            [only] => format!("at {}", self.at(only)),
            _ => format!("with any {} that ran", self.axis.label()),
        }
    }

    fn rises(&self, from: &Point, to: &Point) -> bool {
        self.value(from).amount < self.value(to).amount
    }

    fn at(&self, point: &Point) -> String {
        format!("{}={}", self.axis.label(), self.label(point))
    }

    pub fn label(&self, point: &Point) -> String {
        self.value(point).label()
    }
}

impl Sweep<'_> {
    pub(super) fn sentence(&self, lines: &[Line]) -> String {
        let (Some(across), [_, _, ..]) = (self.space.across(), lines) else { return lines[0].sentence() };
        // A cause that every edge shares is said once.
        let causes: Vec<_> = lines.iter().filter_map(Line::edge_cause).collect();
        let shared = causes.first().filter(|&first| causes.iter().all(|cause| cause == first));
        let gist = |line: &Line| Some((line.gist(shared.is_none()), line.across.as_ref()?.label()));
        let gists: Vec<_> = lines.iter().filter_map(gist).collect();
        let groups = gists.chunk_by(|a, b| a.0 == b.0).enumerate().map(|(index, alike)| {
            let key = if index == 0 { across.label() + "=" } else { String::new() };
            format!("{} with {key}{}", alike[0].0, few(alike.iter().map(|(_, value)| value.clone())))
        });
        let cause = shared.map(|cause| format!("; at each edge the cause is {cause}")).unwrap_or_default();
        format!("Along {}, the job {}{cause}.", self.space.along().label(), few(groups))
    }

    /// What the sentence does not rest on.
    pub(super) fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        for name in ["invalid", "over-budget"] {
            let marked = self.points.values().filter_map(|point| Some((point, point.mark.as_ref()?)));
            let marked: Vec<_> = marked.filter(|(_, mark)| mark.name() == name).collect();
            if let Some((first, mark)) = marked.first() {
                let points = count(marked.len() as u64, &format!("{name} point"));
                let after_flag =
                    mark.reason().strip_prefix("--set ").and_then(|flagged| flagged.split_once(": "));
                let reason = after_flag.map_or(mark.reason(), |(_, reason)| reason);
                caveats.push(format!("Left out {points}; at {}, {reason}.", self.name(first)));
            }
        }
        let unlimited = series(self.limits_not_given(), "and");
        if !unlimited.is_empty() {
            caveats.push(format!("Limits not given, and so never reached: {unlimited}."));
        }
        if self.space.method == Method::Bisect {
            let (tried, all) = (self.points.len() as u64, thousands(self.space.points()));
            let runs = count(self.runs(), "run");
            caveats.push(format!(
                "Bisection tried {tried} of {all} points in {runs}; the rest may hide another edge."
            ));
        }
        caveats
    }

    /// The keys of the resources that the job uses, and that have a limit at no point.
    pub(super) fn limits_not_given(&self) -> Vec<&'static str> {
        let peaks = |resource| self.points.values().filter_map(move |point| point.peaks.get(&resource));
        let is_free = |&resource: &Resource| {
            peaks(resource).any(|it| it.peak > 0) && peaks(resource).all(|it| it.limit.is_none())
        };
        let key = |resource| match resource {
            Resource::Memory => "cluster.memory",
            Resource::DevShm => "cluster.dev_shm",
            Resource::Descriptors => "cluster.nofile",
            Resource::Pinned => "cluster.memlock",
            Resource::QueuePairs => "cluster.queue_pairs",
        };
        Resource::ALL.iter().copied().filter(is_free).map(key).collect()
    }

    pub(super) fn runs(&self) -> u64 {
        self.points.values().map(|point| point.rate.runs).sum()
    }

    /// The command that repeats a failure.
    pub(super) fn replay(&self, point: &Point, failure: &Failure) -> String {
        format!("rankfall run {} --seed {}", self.space.scenario_at(&point.values).arguments(), failure.seed)
    }
}

/// The resource and who uses it. All but descriptors and pinned bytes are counted by node.
fn user(peak: &Peak) -> String {
    if !matches!(peak.name, Resource::Descriptors | Resource::Pinned) {
        format!("{} on {} (rank {})", noun(peak.name), peak.node, peak.rank)
    } else {
        format!("the use of {} by rank {} on {}", noun(peak.name), peak.rank, peak.node)
    }
}

/// A sentence as the end of another. A name such as `MPI_Send` or `Node7` keeps its capital.
fn as_clause(sentence: &str) -> String {
    let (first, rest) = sentence.split_at(sentence.find(' ').unwrap_or(0));
    let is_plain = first.chars().skip(1).all(|c| c.is_ascii_lowercase());
    (if is_plain { first.to_lowercase() } else { first.into() }) + rest.trim_end_matches('.')
}

/// A series that stays short.
fn few(items: impl Iterator<Item = String>) -> String {
    const MOST: usize = 8;
    let mut items: Vec<_> = items.collect();
    if items.len() > MOST {
        let more = items.drain(MOST - 1..).count();
        items.push(format!("{} more", thousands(more as u64)));
    }
    series(items, "and")
}
