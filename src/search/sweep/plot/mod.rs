//! A sweep as a figure: a curve for one key, a heat map for two.

mod curve;
mod figure;
mod heat;
mod ruler;

use self::figure::{Anchor, Figure, GREY, INK, width_of};
use super::{Method, Sweep};
use crate::text::{count, shorten};

/// At 96 to the inch, the text of a page.
const WIDTH: f64 = 640.0;
const LEFT: f64 = 74.0;
const RIGHT: f64 = 24.0;
const TOP: f64 = 42.0;

impl Sweep<'_> {
    pub fn svg(&self) -> String {
        let (lines, title) = (self.lines(), self.title());
        let mut figure = Figure::new(WIDTH, &title, &self.sentence(&lines));
        figure
            .text((WIDTH / 2.0, 18.0), Anchor::Middle, INK, &shorten(&title, 88))
            .with("font-weight", "bold");
        let seeds = count(self.space.seeds, "seed");
        let note = match self.space.method {
            Method::Grid => format!("Simulated, {seeds} a point."),
            Method::Bisect => format!("Simulated, by bisection, up to {seeds} a point."),
        };
        match (self.space.across(), &lines[..]) {
            (Some(across), [_, _, ..]) => heat::draw(&mut figure, &lines, &across.label(), &note),
            _ => curve::draw(&mut figure, &lines[0], &note),
        }
        figure.to_string()
    }

    fn title(&self) -> String {
        let valid = self.points.values().find(|point| point.class().is_some());
        let title =
            valid.and_then(|point| self.space.scenario_at(&point.values).checked().ok()?.title.clone());
        title.unwrap_or_else(|| self.space.scenario.name().into())
    }
}

/// Ends the figure with a line that says how to read it.
fn legend(figure: &mut Figure, top: f64, note: &str, has_marks: bool) {
    const MARKED: &str = "invalid or over budget";
    let y = top + 12.0;
    figure.text((10.0, y), Anchor::Start, GREY, note).with("font-size", 10.5);
    if has_marks {
        let x = figure.width - width_of(MARKED) * 0.8;
        figure.cross((x - 8.0, y), 3.0);
        figure.text((x, y), Anchor::Start, GREY, MARKED).with("font-size", 10.5);
    }
    figure.height = y + 14.0;
}
