//! A sweep for the terminal.

use super::Sweep;
use super::line::Line;
use super::point::{Point, Rate, percent};

/// A column for every 5%.
const BAR: usize = 21;
/// A longer sweep shows only the ends of each stretch of points that are alike.
const MOST_UNFOLDED: usize = 16;

impl Sweep<'_> {
    /// A chart for each line, and what they show.
    pub fn chart(&self) -> String {
        let lines = self.lines();
        let mut paragraphs = Vec::new();
        for line in &lines {
            let across = self.plan.across().zip(line.across.as_ref());
            let heading = across.map(|(axis, value)| format!("With {}={}:\n", axis.label(), value.label()));
            paragraphs.push(heading.unwrap_or_default() + &table(line, self.points.len() > MOST_UNFOLDED));
            paragraphs.push(line.sentence());
        }
        if lines.len() > 1 {
            paragraphs.push(self.sentence(&lines));
        }
        let culprit = lines.iter().find_map(Line::culprit);
        let replay = culprit.map(|(point, failure)| format!("See one fail: {}", self.replay(point, failure)));
        paragraphs.push(self.caveats().into_iter().chain(replay).collect::<Vec<_>>().join("\n"));
        paragraphs.join("\n\n").trim_end().to_owned() + "\n"
    }
}

fn table(line: &Line, folds: bool) -> String {
    let resource = line.resource();
    let heading = [
        line.axis.label(),
        "failed".into(),
        format!("{:<9}50%{:>9}", "0%", "100%"),
        "95% interval".into(),
        resource.map(|resource| resource.to_string()).unwrap_or_default(),
        "cause".into(),
    ];
    let row = |point: &&Point| {
        if let Some(mark) = &point.mark {
            return [line.label(point), "-".into(), format!("{:<BAR$}", mark.name()), "".into(), "".into(), "".into()];
        }
        let (Rate { failed, runs }, (low, high)) = (point.rate, point.rate.interval());
        let used = resource.and_then(|resource| point.peaks.get(&resource)).map(|peak| match peak.share() {
            Some(share) => format!("{}%", percent(share)),
            None => peak.name.amount(peak.peak),
        });
        let interval = format!("{}-{}%", percent(low), percent(high));
        let causes = point.causes.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        [line.label(point), format!("{failed}/{runs}"), bar(point.rate), interval, used.unwrap_or_default(), causes]
    };
    let mut rows = vec![heading];
    for alike in line.points.chunk_by(|a, b| folds && line.axis.scale.is_some() && look_alike(a, b)) {
        match alike {
            [first, _, _, .., last] => {
                let fold = format!("{:<BAR$}", format!("{} more alike", alike.len() - 2));
                rows.extend([row(first), [":".into(), "".into(), fold, "".into(), "".into(), "".into()], row(last)]);
            }
            _ => rows.extend(alike.iter().map(row)),
        }
    }
    align(&rows)
}

fn look_alike(a: &Point, b: &Point) -> bool {
    let mark = |point: &Point| point.mark.as_ref().map(|mark| mark.name());
    a.rate == b.rate && mark(a) == mark(b) && a.causes.keys().eq(b.causes.keys())
}

/// The rate as a dot on its interval.
fn bar(rate: Rate) -> String {
    let column = |share: f64| (share * (BAR - 1) as f64).round() as usize;
    let (low, high) = rate.interval();
    let mark = |at| match at {
        _ if at == column(rate.share()) => '●',
        _ if (column(low)..=column(high)).contains(&at) => '━',
        _ => '·',
    };
    (0..BAR).map(mark).collect()
}

/// Every column but the last is set to the right.
fn align(rows: &[[String; 6]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = [width(0), width(1), width(2), width(3), width(4), 0];
    let line = |row: &[String; 6]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
