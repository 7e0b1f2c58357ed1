//! Where a key's values lie along the foot of a plot, and which of them are labelled.

use super::figure::{Anchor, FONT, Figure, INK, width_of};
use crate::search::sweep::axis::Value;
use crate::search::sweep::scale::Scale;

/// Places are shares of the plot's width.
pub struct Ruler {
    /// One for each value.
    pub places: Vec<f64>,
    ticks: Vec<(f64, String)>,
    /// Each name needs its label, where a number can be told from its neighbours.
    labels_all: bool,
    pub is_logarithmic: bool,
}

impl Ruler {
    /// Equal room for each value.
    pub fn even(values: &[&Value]) -> Self {
        let places: Vec<_> =
            (0..values.len()).map(|index| (index as f64 + 0.5) / values.len() as f64).collect();
        let ticks = places.iter().zip(values).map(|(&place, value)| (place, value.label())).collect();
        let labels_all = values.len() <= 40 && values.iter().all(|value| value.amount.is_none());
        Self { places, ticks, labels_all, is_logarithmic: false }
    }

    /// To scale where the values allow it. They must be in order.
    pub fn new(values: &[&Value], scale: Option<Scale>) -> Self {
        const MARGIN: f64 = 0.025;
        let amounts: Option<Vec<_>> =
            values.iter().map(|value| value.amount.filter(|&n| n < u64::MAX)).collect();
        let (Some(scale), Some(amounts @ &[low, .., high])) = (scale, amounts.as_deref()) else {
            return Self::even(values);
        };
        let is_logarithmic = low > 0 && high / low >= 16 && amounts[(amounts.len() - 1) / 2] < high / 3;
        let stretch = |amount: u64| {
            if is_logarithmic { (amount as f64 / low as f64).ln() } else { (amount - low) as f64 }
        };
        let place = |amount| MARGIN + (1.0 - 2.0 * MARGIN) * stretch(amount) / stretch(high);
        let ticks = if is_logarithmic { powers(amounts, scale) } else { multiples(low, high, scale) };
        // Even steps read best in one unit: 40s, 60s, 80s.
        let divides = |size| ticks.iter().all(|tick: &u64| tick.is_multiple_of(size));
        let (unit, size) = scale.largest_unit(|size| size <= high && divides(size));
        let in_one_unit = !is_logarithmic && divides(size);
        let label =
            |amount| if in_one_unit { format!("{}{unit}", amount / size) } else { scale.round(amount) };
        Self {
            places: amounts.iter().map(|&amount| place(amount)).collect(),
            ticks: ticks.iter().map(|&amount| (place(amount), label(amount))).collect(),
            labels_all: false,
            is_logarithmic,
        }
    }

    /// Draws the ticks, their labels and the title beneath `y`, and gives the bottom of them.
    pub fn draw(&self, figure: &mut Figure, left: f64, width: f64, y: f64, title: &str) -> f64 {
        let widest = self.ticks.iter().map(|(_, label)| width_of(label)).fold(0.0, f64::max);
        let gap = self.ticks.windows(2).map(|pair| (pair[1].0 - pair[0].0) * width).fold(width, f64::min);
        let crowding = ((widest + 8.0) / gap).ceil() as usize;
        let slants = self.labels_all && crowding > 1;
        for (place, label) in self.ticks.iter().step_by(if slants { 1 } else { crowding.max(1) }) {
            let spot = (left + place * width, y + 14.0);
            figure.line(&[(spot.0, y), (spot.0, y + 4.0)], INK);
            if slants {
                figure.text(spot, Anchor::End, INK, label).turned(60, spot);
            } else {
                figure.text(spot, Anchor::Middle, INK, label);
            }
        }
        let y = y + 36.0 + if slants { widest * 0.87 - FONT / 2.0 } else { 0.0 };
        figure.text((left + width / 2.0, y), Anchor::Middle, INK, title);
        y + FONT
    }
}

/// A step of 1, 2 or 5 times a power of ten that cuts `span` into no more than `parts`.
pub fn round_step(span: f64, parts: f64) -> f64 {
    let power = 10_f64.powf((span / parts).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|digit| digit * power)
        .into_iter()
        .find(|step| span / step <= parts)
        .unwrap_or(10.0 * power)
}

fn multiples(low: u64, high: u64, scale: Scale) -> Vec<u64> {
    let (_, unit) = scale.largest_unit(|size| size <= (high - low) / 3);
    let step = (round_step((high - low) as f64 / unit as f64, 10.0) * unit as f64).max(1.0) as u64;
    (low.div_ceil(step)..=high / step).map(|index| index * step).collect()
}

/// The values themselves where each is a multiple of the last, and else round numbers.
fn powers(amounts: &[u64], scale: Scale) -> Vec<u64> {
    if amounts.windows(2).all(|pair| pair[0].checked_mul(amounts[1] / amounts[0]) == Some(pair[1])) {
        return amounts.into();
    }
    let range = amounts[0]..=amounts[amounts.len() - 1];
    let is_binary = matches!(scale, Scale::Size(units) if units[1] != "KB");
    let base = if is_binary || range.end() / range.start() < 1000 && scale == Scale::Count { 2 } else { 10 };
    std::iter::successors(Some(1_u64), |power| power.checked_mul(base))
        .filter(|power| range.contains(power))
        .collect()
}
