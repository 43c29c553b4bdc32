//! A summary's table as a terminal shows it.
//!
//! Names come last, so a long one never pushes a number away.

use std::fmt;
use std::time::Duration;

use rocprof_core::text::{self, OneLine, count};

use super::{By, Row, Summary};

pub(super) const OVERVIEW_NAME_LIMIT: usize = 100;

/// One table of a [`Summary`], with every row and whole names.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    summary: &'a Summary,
    by: By,
    pub(super) row_limit: usize,
    pub(super) name_limit: usize,
}

/// A heading, and how to fill a cell. A column of empty cells is not shown.
type Column = (&'static str, fn(&Row) -> Option<String>);

const CALLS: Column = ("Calls", |row| Some(count(row.calls())));
const SHARE: Column = ("Share", |row| Some(format!("{:.1}%", row.percentage)));
const MEAN: Column = ("Mean", |row| timed(row, row.durations.mean_nanos()));
const MIN: Column = ("Min", |row| timed(row, nanos(row.durations.min())));
const MAX: Column = ("Max", |row| timed(row, nanos(row.durations.max())));
const BANDWIDTH: Column = ("Bytes/s", |row| {
    Some(text::amount(row.bytes_per_second()?, "B/s"))
});

const REGION_COLUMNS: &[Column] = &[
    CALLS,
    ("Host time", total),
    // A range that is started and stopped is a task that is never polled.
    ("Busy", |row| {
        Some(text::nanos(nanos(row.busy.filter(|busy| !busy.is_zero())?)))
    }),
    MEAN,
    MAX,
    ("Kernels", |row| {
        (row.kernels > 0).then(|| count(row.kernels))
    }),
    ("GPU time", |row| {
        (row.kernels > 0).then(|| text::nanos(nanos(row.gpu_time)))
    }),
    ("FLOP/s", |row| {
        Some(text::amount(row.flops_per_second()?, "FLOP/s"))
    }),
    BANDWIDTH,
];
const GPU_COLUMNS: &[Column] = &[
    CALLS,
    ("GPU time", total),
    SHARE,
    MEAN,
    MIN,
    MAX,
    ("Bytes", |row| Some(text::amount(row.bytes? as f64, "B"))),
    BANDWIDTH,
];
const API_COLUMNS: &[Column] = &[CALLS, ("Host time", total), SHARE, MEAN, MIN, MAX];

fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

fn timed(row: &Row, nanos: f64) -> Option<String> {
    (row.calls() > 0).then(|| text::nanos(nanos))
}

fn total(row: &Row) -> Option<String> {
    timed(row, nanos(row.total()))
}

impl<'a> Table<'a> {
    pub(super) fn new(summary: &'a Summary, by: By) -> Self {
        Self {
            summary,
            by,
            row_limit: usize::MAX,
            name_limit: usize::MAX,
        }
    }

    /// Each column's heading and cells, padded to one width.
    fn columns(rows: &[Row], columns: &[Column]) -> Vec<Vec<String>> {
        let filled = columns.iter().filter_map(|&(heading, cell)| {
            let cells: Vec<_> = rows.iter().map(cell).collect();
            cells.iter().any(Option::is_some).then(|| {
                let cells = cells.into_iter().map(|cell| cell.unwrap_or("-".into()));
                let lines: Vec<_> = [heading.to_owned()].into_iter().chain(cells).collect();
                let width = widest(&lines);
                lines.iter().map(|line| format!("{line:>width$}")).collect()
            })
        });
        let mut shown: Vec<Vec<String>> = filled.collect();
        if rows.iter().any(|row| row.group.is_some()) {
            let groups = rows
                .iter()
                .map(|row| row.group.as_deref().unwrap_or_default());
            let cut = |group| OneLine::cut(group, OVERVIEW_NAME_LIMIT).to_string();
            let lines: Vec<_> = ["Group"].into_iter().chain(groups).map(cut).collect();
            let width = widest(&lines);
            shown.push(lines.iter().map(|line| format!("{line:width$}")).collect());
        }
        shown
    }
}

fn widest(lines: &[String]) -> usize {
    lines
        .iter()
        .map(|line| line.chars().count())
        .max()
        .unwrap_or(0)
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (heading, plural, columns) = match self.by {
            By::Region => ("Region", "regions", REGION_COLUMNS),
            By::Kernel => ("Kernel", "kernels", GPU_COLUMNS),
            By::Copy => ("Copy", "copies", GPU_COLUMNS),
            By::Api => ("API call", "API calls", API_COLUMNS),
        };
        let rows = self.summary.rows(self.by);
        if rows.is_empty() {
            return write!(f, "No {plural}.");
        }
        let (shown, rest) = rows.split_at(rows.len().min(self.row_limit));
        let columns = Self::columns(shown, columns);
        let names = [heading]
            .into_iter()
            .chain(shown.iter().map(|row| &*row.name));
        for (line, name) in names.enumerate() {
            f.write_str(if line == 0 { "" } else { "\n" })?;
            for column in &columns {
                write!(f, "{}  ", column[line])?;
            }
            OneLine::cut(name, self.name_limit).fmt(f)?;
        }
        if !rest.is_empty() {
            let time = text::nanos(rest.iter().map(|row| nanos(row.total())).sum());
            write!(
                f,
                "\n… and {} more, with {time} in all",
                count(rest.len() as u64)
            )?;
        }
        Ok(())
    }
}
