//! Failure rate along one key, above the headroom of the resource behind it.

use super::figure::{Anchor, BLUE, Figure, GREY, INK, RED, RULE, Spot, width_of};
use super::ruler::{Ruler, round_step};
use super::{LEFT, RIGHT, TOP, legend};
use crate::search::sweep::line::{Line, Shape};
use crate::search::sweep::point::Point;
use crate::search::sweep::sample::{Peak, noun};
use crate::search::sweep::scale::Scale;

/// More points than this have no dots.
const MOST_DOTS: usize = 80;
/// A job that wants many times its limit would flatten the rest of the curve.
const LEAST_HEADROOM: f64 = -100.0;

pub fn draw(figure: &mut Figure, line: &Line, note: &str) {
    let values: Vec<_> = line.points.iter().map(|point| line.value(point)).collect();
    let ruler = Ruler::new(&values, line.axis.scale);
    let width = figure.width - LEFT - RIGHT;
    let curve = Curve { line, columns: ruler.places.iter().map(|place| LEFT + place * width).collect() };
    let upper = Panel { top: TOP + 14.0, height: 170.0, low: 0.0, high: 100.0, step: 25.0 };
    curve.rate(figure, &upper);
    let bottom = curve.resource(figure, upper.bottom() + 22.0).unwrap_or(upper.bottom());
    let title = line.axis.label() + if ruler.is_logarithmic { " (logarithmic)" } else { "" };
    let bottom = ruler.draw(figure, LEFT, width, bottom, &title);
    let spread = if curve.has_band() { "Band" } else { "Bars" };
    legend(
        figure,
        bottom,
        &format!("{note} {spread}: Wilson 95% interval."),
        line.points.len() > line.measured.len(),
    );
}

struct Curve<'a> {
    line: &'a Line<'a>,
    /// Where each of the line's points is.
    columns: Vec<f64>,
}

impl Curve<'_> {
    fn rate(&self, figure: &mut Figure, panel: &Panel) {
        self.shade_edge(figure, panel);
        self.label_edge(figure, panel);
        panel.frame(figure, "Runs that fail (%)");
        let end = |pick: fn((f64, f64)) -> f64| {
            self.stretches(panel, self.has_band(), |point| Some(100.0 * pick(point.rate.interval())))
        };
        for (low, high) in end(|ends| ends.0).into_iter().zip(end(|ends| ends.1)) {
            if let ([(x, low)], [(_, high)]) = (&low[..], &high[..]) {
                let cap = |y: f64| [(*x, y), (x - 3.0, y), (x + 3.0, y), (*x, y)];
                figure.line(&[cap(*low), cap(*high)].concat(), RED).with("stroke-opacity", 0.5);
            } else {
                let outline: Vec<_> = low.into_iter().chain(high.into_iter().rev()).collect();
                figure.area(&outline, RED).with("fill-opacity", 0.18);
            }
        }
        self.series(figure, panel, RED, |point| Some(100.0 * point.rate.share()));
        for (_, x) in self.points().filter(|(point, _)| point.mark.is_some()) {
            figure.cross((x, panel.y(50.0)), 3.0);
        }
    }

    /// Its headroom or, where it has no limit, its peak. Gives the bottom of the panel.
    fn resource(&self, figure: &mut Figure, top: f64) -> Option<f64> {
        let resource = self.line.resource()?;
        let peaks: Vec<_> =
            self.line.measured.iter().filter_map(|point| point.peaks.get(&resource)).collect();
        let is_limited = peaks.iter().any(|peak| peak.limit.is_some());
        let scale = if resource.is_bytes() { Scale::BINARY } else { Scale::Count };
        let (unit, size) = scale.largest_unit(|size| peaks.iter().any(|peak| peak.peak >= size));
        let height = |peak: &Peak| match is_limited {
            true => peak.share().map(|share| (100.0 * (1.0 - share)).max(LEAST_HEADROOM)),
            false => Some(peak.peak as f64 / size as f64),
        };
        let panel = Panel::holding(top, peaks.iter().filter_map(|peak| height(peak)));
        self.shade_edge(figure, &panel);
        let name = noun(resource).split(" (").next().unwrap_or_default();
        let unit = if unit.is_empty() { String::new() } else { format!(" ({unit})") };
        panel.frame(figure, &if is_limited { "Headroom (% of limit)".into() } else { format!("Peak{unit}") });
        let limit = peaks.first()?.limit.filter(|&limit| peaks.iter().all(|peak| peak.limit == Some(limit)));
        let caption = match limit {
            Some(limit) => format!("{name}, limit {}", resource.amount(limit)),
            None if is_limited => name.into(),
            None => format!("{name}, no limit"),
        };
        figure.text((figure.width - RIGHT, top - 8.0), Anchor::End, BLUE, &caption);
        if is_limited {
            let ends = [(LEFT, panel.y(0.0)), (figure.width - RIGHT, panel.y(0.0))];
            figure.line(&ends, INK).with("stroke-dasharray", "5 3");
        }
        self.series(figure, &panel, BLUE, |point| height(point.peaks.get(&resource)?));
        Some(panel.bottom())
    }

    fn series(
        &self,
        figure: &mut Figure,
        panel: &Panel,
        colour: &str,
        height: impl Fn(&Point) -> Option<f64>,
    ) {
        for stretch in self.stretches(panel, self.line.axis.scale.is_some(), height) {
            if stretch.len() > 1 {
                figure.line(&stretch, colour).with("stroke-width", 1.6).with("stroke-linejoin", "round");
            }
            if self.columns.len() <= MOST_DOTS || stretch.len() == 1 {
                stretch.into_iter().for_each(|spot| figure.dot(spot, colour));
            }
        }
    }

    /// Spots that a line joins. It breaks at a point that has no height.
    fn stretches(
        &self,
        panel: &Panel,
        joins: bool,
        height: impl Fn(&Point) -> Option<f64>,
    ) -> Vec<Vec<Spot>> {
        let spot =
            |(point, x): (&Point, f64)| point.class().and(height(point)).map(|height| (x, panel.y(height)));
        let spots: Vec<_> = self.points().map(spot).collect();
        let joined = spots.chunk_by(|a, b| joins && a.is_some() && b.is_some());
        joined.filter_map(|chunk| chunk.iter().copied().collect()).collect()
    }

    fn shade_edge(&self, figure: &mut Figure, panel: &Panel) {
        if let Some([(from, _), (to, _)]) = self.edge() {
            figure.rectangle((from, panel.top), (to.max(from + 1.0), panel.bottom()), "#ececec");
        }
    }

    fn label_edge(&self, figure: &mut Figure, panel: &Panel) {
        let Some([(from, first), (to, second)]) = self.edge() else { return };
        let kind = if matches!(self.line.shape, Shape::Soft { .. }) { "soft edge" } else { "edge" };
        let cause = self.line.culprit().map_or("", |(_, failure)| &failure.kind);
        let label =
            format!("{kind} between {} and {}: {cause}", self.line.label(first), self.line.label(second));
        let reach = width_of(&label) / 2.0;
        let x = from.midpoint(to).min(figure.width - RIGHT - reach).max(LEFT + reach);
        figure.text((x, panel.top - 8.0), Anchor::Middle, GREY, &label);
    }

    /// Its two sides, from the left.
    fn edge(&self) -> Option<[(f64, &Point); 2]> {
        let (Shape::Edge { good: one, bad: other } | Shape::Soft { low: one, high: other }) = self.line.shape
        else {
            return None;
        };
        let is_side = |point: &Point| std::ptr::eq(point, one) || std::ptr::eq(point, other);
        let mut sides = self.points().filter(|(point, _)| is_side(point)).map(|(point, x)| (x, point));
        Some([sides.next()?, sides.next()?])
    }

    fn points(&self) -> impl Iterator<Item = (&Point, f64)> {
        self.line.points.iter().copied().zip(self.columns.iter().copied())
    }

    /// Names, and points with unequal runs, get a bar each instead.
    fn has_band(&self) -> bool {
        self.line.axis.scale.is_some()
            && self.line.measured.windows(2).all(|pair| pair[0].rate.runs == pair[1].rate.runs)
    }
}

/// A band of the figure, with a scale up its side.
struct Panel {
    top: f64,
    height: f64,
    low: f64,
    high: f64,
    step: f64,
}

impl Panel {
    /// Keeps dots off the frame.
    const PADDING: f64 = 8.0;

    /// From one round number to another, with zero and all of `heights` between them.
    fn holding(top: f64, heights: impl Iterator<Item = f64>) -> Self {
        let (low, high) = heights.fold((0.0_f64, 1.0_f64), |(low, high), y| (low.min(y), high.max(y)));
        let step = round_step(high - low, 6.0);
        Self { top, height: 150.0, low: (low / step).floor() * step, high: (high / step).ceil() * step, step }
    }

    fn y(&self, value: f64) -> f64 {
        let share = (value - self.low) / (self.high - self.low);
        self.bottom() - Self::PADDING - share * (self.height - 2.0 * Self::PADDING)
    }

    fn bottom(&self) -> f64 {
        self.top + self.height
    }

    fn frame(&self, figure: &mut Figure, title: &str) {
        let right = figure.width - RIGHT;
        for index in 0..=((self.high - self.low) / self.step).round() as u32 {
            let value = self.low + f64::from(index) * self.step;
            let label = format!("{value:.*}", usize::from(self.step < 1.0)).replace('-', "\u{2212}");
            let label = if value <= LEAST_HEADROOM { format!("\u{2264} {label}") } else { label };
            figure.line(&[(LEFT, self.y(value)), (right, self.y(value))], RULE).with("stroke-width", 0.6);
            figure.text((LEFT - 7.0, self.y(value)), Anchor::End, INK, &label);
        }
        figure.line(&[(LEFT, self.top), (LEFT, self.bottom()), (right, self.bottom())], INK);
        let spot = (16.0, self.top + self.height / 2.0);
        figure.text(spot, Anchor::Middle, INK, title).turned(90, spot);
    }
}
