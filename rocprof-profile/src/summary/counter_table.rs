//! The counters of a summary, as a terminal shows them.

use std::fmt;

use rocprof_core::text::{OneLine, count, quantity};

use super::{By, CounterRow, Summary};

const HEADINGS: [&str; 6] = ["Total", "Mean", "Min", "Max", "Counted", "Counter"];

/// The counters of a [`Summary`], under each region and each kernel.
#[derive(Clone, Copy, Debug)]
pub struct CounterTable<'a> {
    rows: &'a [CounterRow],
    pub(super) row_limit: usize,
    pub(super) name_limit: usize,
}

impl Summary {
    /// Every counter, for a terminal.
    pub fn counter_table(&self) -> CounterTable<'_> {
        CounterTable {
            rows: self.counters(),
            row_limit: usize::MAX,
            name_limit: usize::MAX,
        }
    }
}

fn cells(row: &CounterRow) -> [String; 5] {
    let values = &row.values;
    [
        values.total().map_or("-".into(), quantity),
        quantity(values.mean()),
        quantity(values.min()),
        quantity(values.max()),
        format!("{} of {}", count(values.readings()), count(row.dispatches)),
    ]
}

impl fmt::Display for CounterTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return f.write_str("No counters.");
        }
        let (shown, rest) = self.rows.split_at(self.rows.len().min(self.row_limit));
        let lines: Vec<_> = shown.iter().map(cells).collect();
        let widths: [usize; 5] = std::array::from_fn(|column| {
            let widths = lines.iter().map(|line| line[column].len());
            widths.fold(HEADINGS[column].len(), usize::max)
        });
        for (heading, width) in HEADINGS.iter().zip(widths) {
            write!(f, "{heading:>width$}  ")?;
        }
        f.write_str(HEADINGS[5])?;

        let mut last_subject = None;
        for (row, line) in shown.iter().zip(&lines) {
            let subject = (row.by, &row.name, &row.group);
            if last_subject.replace(subject) != Some(subject) {
                let kind = if row.by == By::Region {
                    "Region"
                } else {
                    "Kernel"
                };
                write!(f, "\n{kind} {}", OneLine::cut(&row.name, self.name_limit))?;
                if let Some(group) = &row.group {
                    write!(f, " on {}", OneLine::cut(group, self.name_limit))?;
                }
            }
            f.write_str("\n")?;
            for (cell, width) in line.iter().zip(widths) {
                write!(f, "{cell:>width$}  ")?;
            }
            OneLine::cut(row.counter(), self.name_limit).fmt(f)?;
        }
        if !rest.is_empty() {
            write!(f, "\n… and {} more", count(rest.len() as u64))?;
        }
        if shown.iter().any(|row| row.coverage() < 1.0) {
            f.write_str("\n(A total covers only the dispatches that were counted.)")?;
        }
        Ok(())
    }
}
