//! A sweep as JSON and as CSV.

use std::collections::BTreeMap;

use rankfall_models::{Resource, Vocabulary};
use serde_json::{Map, Value, json};

use super::line::{Line, Shape};
use super::point::Point;
use super::sample::Mark;
use super::{Sweep, trend};
use crate::text::escape;

impl Sweep<'_> {
    pub fn json(&self) -> Value {
        let lines = self.lines();
        // Two keys have a threshold only where the second makes no difference to it.
        let place = |line: &Line| {
            threshold(line).map(|edge| ["last_good", "first_bad", "cause"].map(|key| edge[key].clone()))
        };
        let agree = lines.iter().all(|line| place(line) == place(&lines[0]));
        json!({
            "format": 1,
            "keys": self.space.axes.iter().map(|axis| &axis.key).collect::<Vec<_>>(),
            "seeds": self.space.seeds,
            "runs": self.runs(),
            "points": self.points.values().map(|point| self.point_json(point)).collect::<Vec<_>>(),
            "threshold": threshold(&lines[0]).filter(|_| agree),
            "summary": self.sentence(&lines),
            "lines": lines.iter().map(|line| self.line_json(line)).collect::<Vec<_>>(),
            "limits_not_given": self.limits_not_given(),
            "warnings": self.warnings(),
        })
    }

    fn point_json(&self, point: &Point) -> Value {
        let values =
            self.space.axes.iter().zip(&point.values).map(|(axis, value)| (axis.key.clone(), value.json()));
        let rates = rates(point);
        json!({
            "values": values.collect::<Map<_, _>>(),
            "runs": point.rate.runs,
            "failed": point.rate.failed,
            "causes": point.causes.iter().map(|(kind, (runs, _))| (kind, runs)).collect::<BTreeMap<_, _>>(),
            "outcomes": point.outcomes,
            "rate": rates.map(|[rate, ..]| rate),
            "interval": rates.map(|[_, low, high]| [low, high]),
            "resources": point.peaks.values().collect::<Vec<_>>(),
            "status": status(point),
            "error": point.mark.as_ref().map(Mark::reason),
        })
    }

    fn line_json(&self, line: &Line) -> Value {
        let across = self
            .space
            .across()
            .zip(line.across.as_ref())
            .map(|(axis, value)| (axis.key.clone(), value.json()));
        let scale = line.axis.scale.filter(|_| matches!(line.shape, Shape::NeverFails));
        let crossing = scale.zip(trend::crossings(line).into_iter().next()).map(|(scale, (resource, amount))| {
            json!({ "resource": resource.name(), "value": super::axis::Value::on(scale, amount).json() })
        });
        json!({
            "values": across.into_iter().collect::<Map<_, _>>(),
            "key": line.axis.key,
            "shape": line.shape.name(),
            "threshold": threshold(line),
            "crossing": crossing,
            "summary": line.sentence(),
            "replay": line.culprit().map(|(point, failure)| self.replay(point, failure)),
        })
    }

    /// A row for each point. Sizes are in bytes.
    pub fn csv(&self) -> Result<Vec<u8>, csv::Error> {
        let mut table = csv::Writer::from_writer(Vec::new());
        let keys = self.space.axes.iter().map(|axis| inert(&axis.key));
        let counts = ["runs", "failed", "rate", "rate_low", "rate_high", "causes"].map(String::from);
        let resources =
            Resource::ALL.iter().flat_map(|name| [format!("{name}_peak"), format!("{name}_limit")]);
        table
            .write_record(keys.chain(counts).chain(resources).chain(["status", "error"].map(String::from)))?;
        for point in self.points.values() {
            let mut row: Vec<_> = point.values.iter().map(|value| inert(&value.text)).collect();
            row.extend([point.rate.runs, point.rate.failed].map(|count| count.to_string()));
            row.extend(rates(point).map(|rates| rates.map(|rate| rate.to_string())).unwrap_or_default());
            row.push(
                point
                    .causes
                    .iter()
                    .map(|(kind, (runs, _))| format!("{kind}:{runs}"))
                    .collect::<Vec<_>>()
                    .join(" "),
            );
            for peak in Resource::ALL.iter().map(|resource| point.peaks.get(resource)) {
                let amounts = [peak.map(|peak| peak.peak), peak.and_then(|peak| peak.limit)];
                row.extend(amounts.map(|amount| amount.map(|amount| amount.to_string()).unwrap_or_default()));
            }
            row.extend([status(point).into(), inert(point.mark.as_ref().map_or("", Mark::reason))]);
            table.write_record(row)?;
        }
        table.into_inner().map_err(|error| error.into_error().into())
    }
}

fn threshold(line: &Line) -> Option<Value> {
    let Shape::Edge { good, bad } = line.shape else { return None };
    let failure = bad.failure()?;
    let [below, above] = [good, bad].map(|point| point.peaks.get(&failure.resource()?));
    Some(json!({
        "key": line.axis.key,
        "last_good": line.value(good).json(),
        "first_bad": line.value(bad).json(),
        "cause": failure.kind,
        "text": failure.text,
        "fault": failure.fault,
        "rank": above.map(|peak| peak.rank).or(failure.rank),
        "resource": above.map(|peak| json!({ "name": peak.name.name(), "last_good": below, "first_bad": peak })),
    }))
}

/// The rate and the ends of its interval.
fn rates(point: &Point) -> Option<[f64; 3]> {
    let (low, high) = point.rate.interval();
    point.class().map(|_| [point.rate.share(), low, high].map(|share| (share * 1e6).round() / 1e6))
}

fn status(point: &Point) -> &'static str {
    point.mark.as_ref().map_or("ok", Mark::name)
}

/// Keeps a spreadsheet from taking text for a formula, and a terminal from obeying it.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{}", escape(text)) } else { escape(text).into() }
}
