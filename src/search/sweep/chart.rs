//! A sweep for the terminal.

use anstyle::Style;

use super::line::Line;
use super::point::{Class, Point, Rate, percent};
use super::{Axis, Method, Sweep};
use crate::report::page::{BAD, FAINT, GOOD, NOTICE, PLAIN, Page, STRONG};

/// A column for every 5%.
const BAR: usize = 21;
/// A longer sweep shows only the ends of each stretch of points that are alike.
const MOST_UNFOLDED: usize = 16;
/// More lines than this are shown as a map.
const MOST_CHARTS: usize = 6;
const MOST_CELLS: u64 = 64;

impl Sweep<'_> {
    /// A chart for each line, and what they show.
    pub fn chart(&self, page: &mut Page) {
        let lines = self.lines();
        match self.space.across() {
            Some(across) if lines.len() > MOST_CHARTS => self.map(page, &lines, across),
            _ => lines.iter().for_each(|line| self.one_chart(page, line, lines.len() == 1)),
        }
        if lines.len() > 1 {
            page.gap();
            page.item((PLAIN, ""), (STRONG, &self.sentence(&lines)));
        }
        self.caveats().iter().for_each(|caveat| page.item((PLAIN, ""), (PLAIN, caveat)));
        if let Some((point, failure)) = lines.iter().find_map(Line::culprit) {
            page.gap();
            page.line(&[(FAINT, "See it fail: "), (PLAIN, &self.replay(point, failure))]);
        }
    }

    fn one_chart(&self, page: &mut Page, line: &Line, is_alone: bool) {
        if let Some((axis, value)) = self.space.across().zip(line.across.as_ref()) {
            page.heading(&format!("{}={}", axis.label(), value.label()));
        }
        print(page, &table(line, self.points.len() > MOST_UNFOLDED));
        page.gap();
        page.item((PLAIN, ""), (if is_alone { STRONG } else { PLAIN }, &line.sentence()));
    }

    /// A row for each line, with a character for each point where those fit and line up.
    fn map(&self, page: &mut Page, lines: &[Line], across: &Axis) {
        let has_cells = self.space.method == Method::Grid && self.space.along().len() <= MOST_CELLS;
        let cell = |point: &&Point| match point.class() {
            None => 'x',
            Some(Class::Good) => '·',
            Some(Class::Mixed) => ['░', '▒', '▓'][(point.rate.share() * 3.0) as usize],
            Some(Class::Bad) => '█',
        };
        let row = |line: &Line| {
            let cells = has_cells.then(|| line.points.iter().map(cell).collect::<String>() + "  ");
            Some((line.across.as_ref()?.label(), cells.unwrap_or_default() + &line.gist(true)))
        };
        let key = if has_cells { " (· no run fails, ░▒▓ some, █ all, x left out)" } else { "" };
        let heading = (across.label(), self.space.along().label() + key);
        page.table(STRONG, &[heading].into_iter().chain(lines.iter().filter_map(row)).collect::<Vec<_>>());
    }
}

/// The value, the runs that failed, the bar, the interval, the resource and the causes.
type Row = (Style, [String; 6]);

fn table(line: &Line, folds: bool) -> Vec<Row> {
    let resource = line.resource();
    let heading = [
        line.axis.label(),
        "failed".into(),
        format!("{:<9}50%{:>9}", "0%", "100%"),
        "95% interval".into(),
        resource.map(|resource| resource.to_string()).unwrap_or_default(),
        "cause".into(),
    ];
    let note = |label: String, text: &str| {
        (FAINT, [label, "".into(), format!("{text:<BAR$}"), "".into(), "".into(), "".into()])
    };
    let row = |point: &&Point| {
        if let Some(mark) = &point.mark {
            return note(line.label(point), mark.name());
        }
        let (Rate { failed, runs }, (low, high)) = (point.rate, point.rate.interval());
        let used = resource.and_then(|resource| point.peaks.get(&resource)).map(|peak| match peak.share() {
            Some(share) => format!("{}%", percent(share)),
            None => peak.name.amount(peak.peak),
        });
        let interval = format!("{}-{}%", percent(low), percent(high));
        let causes = point.causes.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let style = match point.class() {
            Some(Class::Good) => GOOD,
            Some(Class::Bad) => BAD,
            _ => NOTICE,
        };
        (
            style,
            [
                line.label(point),
                format!("{failed}/{runs}"),
                bar(point.rate),
                interval,
                used.unwrap_or_default(),
                causes,
            ],
        )
    };
    let mut rows = vec![(PLAIN, heading)];
    for alike in line.points.chunk_by(|a, b| folds && line.axis.scale.is_some() && look_alike(a, b)) {
        match alike {
            [first, _, _, .., last] => {
                rows.extend([
                    row(first),
                    note(":".into(), &format!("{} more alike", alike.len() - 2)),
                    row(last),
                ]);
            }
            _ => rows.extend(alike.iter().map(row)),
        }
    }
    rows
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
fn print(page: &mut Page, rows: &[Row]) {
    let width = |column: usize| rows.iter().map(|(_, row)| row[column].chars().count()).max().unwrap_or(0);
    let widths = [width(0), width(1), width(2), width(3), width(4), 0];
    for (style, row) in rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect();
        let (before, after) = (cells[..2].join("  ") + "  ", format!("  {}", cells[3..].join("  ")));
        page.line(&[(PLAIN, &before), (*style, cells[2].trim_end()), (PLAIN, after.trim_end())]);
    }
}
