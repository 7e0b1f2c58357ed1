//! Where a resource would run out, if its use went on as it does in the sweep.

use rankfall_models::{Resource, Vocabulary};

use super::line::Line;

/// A value on the key's scale, and what is left of the limit there.
type Headroom = (f64, f64);

/// For each resource whose headroom shrinks, the first value past its limit; the nearest comes first.
pub(super) fn crossings(line: &Line) -> Vec<(Resource, u64)> {
    let crossing = |&resource: &Resource| {
        let headroom = line.measured.iter().filter_map(|point| {
            let (value, peak) =
                (line.value(point).amount.filter(|&amount| amount < u64::MAX)?, point.peaks.get(&resource)?);
            Some((value as f64, peak.limit? as f64 - peak.peak as f64))
        });
        let mut series: Vec<_> = headroom.collect();
        // A limit that is itself swept runs out at the small end.
        let direction = if series.first()?.1 < series.last()?.1 { -1.0 } else { 1.0 };
        series.sort_by(|a, b| (direction * a.0).total_cmp(&(direction * b.0)));
        let distance = distance(&series)?;
        let value = series.last()?.0 + direction * ((distance + 1e-6).floor() + 1.0);
        (0.0..u64::MAX as f64).contains(&value).then_some((distance, resource, value as u64))
    };
    let mut crossings: Vec<_> = Resource::ALL.iter().filter_map(crossing).collect();
    crossings.sort_by(|a, b| a.0.total_cmp(&b.0));
    crossings.into_iter().map(|(_, resource, value)| (resource, value)).collect()
}

/// How far past the last point the headroom is gone. Only the later half counts, since small jobs are often
/// unlike large ones. The curve is a parabola where use grows ever faster, as it does with pairs of ranks.
fn distance(series: &[Headroom]) -> Option<f64> {
    /// Less steepening than this is taken for steps or noise.
    const STEEPER: f64 = 1.05;
    let later = &series[(series.len() / 2).min(series.len().saturating_sub(3))..];
    let [first, middle, last] = [later[0], later[later.len() / 2], later[later.len() - 1]];
    let fall = |from: Headroom, to: Headroom| (from.1 - to.1) / (to.0 - from.0).abs();
    let (early, late, left) = (fall(first, middle), fall(middle, last), last.1.max(0.0));
    if early > 0.0 && late > early * STEEPER {
        let bend = (late - early) / (last.0 - first.0).abs();
        let slope = late + bend * (last.0 - middle.0).abs();
        return Some(((slope * slope + 4.0 * bend * left).sqrt() - slope) / (2.0 * bend));
    }
    Some(fall(first, last)).filter(|&slope| slope > 0.0 && late != 0.0).map(|slope| left / slope)
}
