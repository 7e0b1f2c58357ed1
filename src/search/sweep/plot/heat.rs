//! Failure rate over two keys.

use std::collections::BTreeMap;

use super::figure::{Anchor, FONT, Figure, INK, Spot, width_of};
use super::ruler::Ruler;
use super::{LEFT, TOP, legend};
use crate::search::sweep::line::{Line, Shape};
use crate::search::sweep::point::{Point, percent};

/// The room for the scale of colours.
const RIGHT: f64 = 92.0;

/// A row for each line, from the bottom up.
pub fn draw(figure: &mut Figure, lines: &[Line], across: &str, note: &str) {
    let mut rows: Vec<_> = lines.iter().filter_map(|line| Some((line.across.as_ref()?, line))).collect();
    rows.sort_by_key(|(value, _)| value.amount);
    // A bisection runs other values on each line. Names are the same on all, and keep their order.
    let order = |line: &Line, index: usize| line.value(line.points[index]).amount.unwrap_or(index as u64);
    let cells = lines.iter().flat_map(|line| (0..line.points.len()).map(move |index| (line, index)));
    let columns: BTreeMap<_, _> =
        cells.map(|(line, at)| (order(line, at), line.value(line.points[at]))).collect();
    let (orders, values): (Vec<_>, Vec<_>) = columns.into_iter().unzip();

    let left = rows.iter().map(|(value, _)| width_of(&value.label()) + 42.0).fold(LEFT, f64::max);
    let (width, height) = (figure.width - left - RIGHT, (rows.len() as f64 * 34.0).clamp(150.0, 380.0));
    let cell = (width / values.len() as f64, height / rows.len() as f64);
    let mut edges = Vec::new();
    for (row, (value, line)) in rows.iter().enumerate() {
        let y = TOP + height - (row + 1) as f64 * cell.1;
        if row % (FONT * 1.2 / cell.1).ceil() as usize == 0 {
            figure.text((left - 7.0, y + cell.1 / 2.0), Anchor::End, INK, &value.label());
        }
        let x =
            |index: usize| left + orders.partition_point(|&other| other < order(line, index)) as f64 * cell.0;
        for (index, point) in line.points.iter().enumerate() {
            paint(figure, point, (x(index), y), cell);
        }
        if let Shape::Edge { good, bad } = line.shape {
            let second =
                line.points.iter().rposition(|&point| std::ptr::eq(point, good) || std::ptr::eq(point, bad));
            edges.extend(second.map(|index| [(x(index), y), (x(index), y + cell.1)]));
        }
    }
    for edge in &edges {
        figure.line(edge, INK).with("stroke-width", 2.5);
    }
    figure.rectangle((left, TOP), (left + width, TOP + height), "none").with("stroke", INK);
    let spot = (16.0, TOP + height / 2.0);
    figure.text(spot, Anchor::Middle, INK, across).turned(90, spot);
    colour_scale(figure, left + width + 18.0, height);
    let bottom = Ruler::even(&values).draw(figure, left, width, TOP + height, &lines[0].axis.label());

    let has_gaps = lines.iter().any(|line| line.points.len() < values.len());
    let notes = [(true, note), (!edges.is_empty(), "Heavy line: the edge."), (has_gaps, "White: not run.")];
    let notes: Vec<_> = notes.iter().filter(|(applies, _)| *applies).map(|&(_, note)| note).collect();
    legend(
        figure,
        bottom,
        &notes.join(" "),
        lines.iter().any(|line| line.points.len() > line.measured.len()),
    );
}

fn paint(figure: &mut Figure, point: &Point, (x, y): Spot, (width, height): Spot) {
    let (middle, share) = ((x + width / 2.0, y + height / 2.0), point.rate.share());
    if point.mark.is_some() {
        return figure.cross(middle, (width.min(height) / 3.0).min(3.0));
    }
    let cell = figure.rectangle((x, y), (x + width, y + height), &colour(share));
    if width.min(height) > 6.0 {
        cell.with("stroke", "#ffffff").with("stroke-width", 0.6);
    } else {
        cell.with("shape-rendering", "crispEdges");
    }
    if width > width_of("100") + 4.0 && height > FONT + 2.0 {
        figure.text(
            middle,
            Anchor::Middle,
            if share > 0.55 { "#ffffff" } else { INK },
            &percent(share).to_string(),
        );
    }
}

fn colour_scale(figure: &mut Figure, x: f64, height: f64) {
    const BANDS: u32 = 50;
    let y = |share: f64| TOP + height * (1.0 - share);
    // Each band is drawn to the top, so that no seam shows between two.
    for band in 0..BANDS {
        let from = y(f64::from(band) / f64::from(BANDS));
        figure.rectangle((x, from), (x + 14.0, TOP), &colour(f64::from(band) / f64::from(BANDS - 1)));
    }
    for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
        figure.text((x + 19.0, y(share)), Anchor::Start, INK, &percent(share).to_string());
    }
    let spot = (x + 56.0, y(0.5));
    figure.text(spot, Anchor::Middle, INK, "Runs that fail (%)").turned(90, spot);
}

/// One hue from light to dark, so that it reads in grey too.
fn colour(share: f64) -> String {
    const STOPS: [[f64; 3]; 3] = [[253.0, 236.0, 218.0], [244.0, 140.0, 66.0], [166.0, 54.0, 3.0]];
    let (from, to, part) = if share < 0.5 { (0, 1, share * 2.0) } else { (1, 2, share * 2.0 - 1.0) };
    let [red, green, blue] =
        [0, 1, 2].map(|at| (STOPS[from][at] + (STOPS[to][at] - STOPS[from][at]) * part) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}
