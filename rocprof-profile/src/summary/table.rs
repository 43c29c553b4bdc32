//! Formats a summary's table for a terminal. Names come last, so long ones shift no column.

use std::fmt;
use std::time::Duration;

use rocprof_core::text::{self, OneLine, count};

use super::{By, Row, Summary, operators};
use crate::{Accuracy, ShortNames, grid};

pub(super) const OVERVIEW_NAME_LIMIT: usize = 100;

/// One table of a [`Summary`], with every row and whole names.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    pub(super) summary: &'a Summary,
    pub(super) by: By,
    pub(super) row_limit: usize,
    pub(super) name_limit: usize,
}

/// A heading, and how to fill a cell. A column of empty cells is not shown.
pub(super) type Column = (&'static str, fn(&Row) -> Option<String>);

const CALLS: Column = ("Calls", |row| Some(signed(row, count(row.calls()))));
const TRACED: Column = ("Traced", |row| {
    (row.accuracy() != Accuracy::Exact).then(|| count(row.traced_calls()))
});
const SHARE: Column = ("Share", |row| Some(format!("{:.1}%", row.percentage)));
const MEAN: Column = ("Mean", |row| timed(row, row.durations.mean_nanos()));
const MIN: Column = ("Min", |row| timed(row, nanos(row.durations.min())));
const MAX: Column = ("Max", |row| timed(row, nanos(row.durations.max())));
const BANDWIDTH: Column = ("Bytes/s", |row| {
    Some(text::amount(row.bytes_per_second()?, "B/s"))
});

const REGION_COLUMNS: &[Column] = &[
    // Regions are all recorded, so only the work that they launch can be an estimate.
    ("Calls", |row| Some(count(row.calls()))),
    ("Host time", total),
    // A start/stop range is stored as a task with no busy time.
    ("Busy", |row| {
        Some(text::nanos(nanos(row.busy.filter(|busy| !busy.is_zero())?)))
    }),
    MEAN,
    MAX,
    TRACED,
    ("Kernels", |row| launched(row, count(row.kernels))),
    ("GPU time", |row| {
        launched(row, text::nanos(nanos(row.gpu_time)))
    }),
    ("FLOP/s", |row| {
        Some(text::amount(row.flops_per_second()?, "FLOP/s"))
    }),
    BANDWIDTH,
];
const GPU_COLUMNS: &[Column] = &[
    CALLS,
    TRACED,
    ("GPU time", |row| Some(signed(row, total(row)?))),
    SHARE,
    MEAN,
    MIN,
    MAX,
    ("Bytes", |row| {
        Some(signed(row, text::amount(row.bytes? as f64, "B")))
    }),
    BANDWIDTH,
    ("Graph", |row| Some(row.graph?.key().into())),
];
const API_COLUMNS: &[Column] = &[
    CALLS,
    TRACED,
    ("Host time", |row| Some(signed(row, total(row)?))),
    SHARE,
    MEAN,
    MIN,
    MAX,
];

fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

fn timed(row: &Row, nanos: f64) -> Option<String> {
    (row.durations.count() > 0).then(|| text::nanos(nanos))
}

fn total(row: &Row) -> Option<String> {
    timed(row, nanos(row.total()))
}

/// Marks a total that is not exact.
pub(super) fn signed(row: &Row, total: String) -> String {
    format!("{}{total}", row.accuracy().sign())
}

/// A total of the work that a region launched, unless it is known to have launched none.
fn launched(row: &Row, total: String) -> Option<String> {
    (row.kernels > 0 || row.accuracy() == Accuracy::Partial).then(|| signed(row, total))
}

impl Summary {
    /// How to record what a table lacks, if it is empty and that takes an option.
    #[doc(hidden)]
    pub fn hint(&self, by: By) -> Option<&'static str> {
        (by.has_passes() && self.rows(by).is_empty()).then_some(operators::HOW_TO_RECORD)
    }

    /// A table that limits its names shortens those of kernels, and cuts the others.
    pub(super) fn short_names(&self, by: By, name_limit: usize) -> Option<ShortNames<'_>> {
        let names = self.rows(by).iter().map(|row| &*row.name);
        (by == By::Kernel && name_limit < usize::MAX).then(|| ShortNames::new(names))
    }
}

impl Table<'_> {
    fn columns(&self, rows: &[Row], heading: &str, numbers: &[Column]) -> Vec<grid::Column> {
        let is_filled = |(_, cell): &&Column| rows.iter().any(|row| cell(row).is_some());
        let numbers = numbers.iter().filter(is_filled).map(|(heading, cell)| {
            let cells = rows.iter().map(|row| cell(row).unwrap_or("-".into()));
            grid::Column::new(heading, true, cells)
        });
        let mut columns = Vec::from_iter(numbers);
        let cut = |text: &str, limit| OneLine::cut(text, limit).to_string();
        if self.by != By::Shape && rows.iter().any(|row| row.group.is_some()) {
            let groups = rows
                .iter()
                .map(|it| it.group.as_deref().unwrap_or_default());
            let groups = groups.map(|group| cut(group, OVERVIEW_NAME_LIMIT));
            columns.push(grid::Column::new("Group", false, groups));
        }
        let short_names = self.summary.short_names(self.by, self.name_limit);
        let names = rows.iter().map(|row| match &short_names {
            Some(short) => cut(&short.get(&row.name), usize::MAX),
            None => match row.group.as_ref().filter(|_| self.by == By::Shape) {
                Some(shapes) => cut(&format!("{} {shapes}", row.name), self.name_limit),
                None => cut(&row.name, self.name_limit),
            },
        });
        columns.push(grid::Column::new(heading, false, names));
        columns
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_kernels = !self.summary.kernels.is_empty();
        let passes = operators::COLUMNS[usize::from(!has_kernels)];
        let (heading, plural, columns) = match self.by {
            By::Region => ("Region", "regions", REGION_COLUMNS),
            By::Kernel => ("Kernel", "kernels", GPU_COLUMNS),
            By::Copy => ("Copy", "copies", GPU_COLUMNS),
            By::Api => ("API call", "API calls", API_COLUMNS),
            By::Operator => ("Operator", "operators", passes),
            By::Shape => ("Operator, shapes and types", "shapes", passes),
            By::Module => ("Module", "modules", passes),
        };
        let rows = self.summary.rows(self.by);
        if rows.is_empty() {
            write!(f, "No {plural}.")?;
            return (self.summary.hint(self.by)).map_or(Ok(()), |hint| write!(f, " {hint}"));
        }
        let (shown, rest) = rows.split_at(rows.len().min(self.row_limit));
        f.write_str(&grid::join(self.columns(shown, heading, columns), 0))?;
        if let Some(legend) = self.by.legend() {
            if !rest.is_empty() {
                write!(f, "\n… and {} more", count(rest.len() as u64))?;
            }
            if has_kernels {
                write!(f, "\n({legend})")?;
            }
        } else if !rest.is_empty() {
            let time = text::nanos(rest.iter().map(|row| nanos(row.total())).sum());
            let more = count(rest.len() as u64);
            write!(f, "\n… and {more} more, with {time} in all")?;
        }
        let accuracy = rows.iter().map(Row::accuracy).max();
        let legend = accuracy.and_then(Accuracy::legend);
        legend.map_or(Ok(()), |legend| write!(f, "\n({legend}.)"))
    }
}
