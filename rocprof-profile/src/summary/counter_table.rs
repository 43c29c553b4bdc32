//! The counters of a summary, as a terminal shows them.

use std::fmt;

use rocprof_core::text::{OneLine, count, quantity};

use super::{By, CounterRow, Summary};
use crate::grid;

const HEADINGS: [&str; 6] = ["Total", "Mean", "Min", "Max", "Counted", "Counter"];

/// The counters of a [`Summary`], under each region and each kernel.
#[derive(Clone, Copy, Debug)]
pub struct CounterTable<'a> {
    summary: &'a Summary,
    rows: &'a [CounterRow],
    pub(super) row_limit: usize,
    pub(super) name_limit: usize,
}

impl Summary {
    /// Every counter, for a terminal.
    pub fn counter_table(&self) -> CounterTable<'_> {
        CounterTable {
            summary: self,
            rows: self.counters(),
            row_limit: usize::MAX,
            name_limit: usize::MAX,
        }
    }
}

fn cells(row: &CounterRow, name_limit: usize) -> [String; 6] {
    let values = &row.values;
    [
        values.total().map_or("-".into(), quantity),
        quantity(values.mean()),
        quantity(values.min()),
        quantity(values.max()),
        format!("{} of {}", count(values.readings()), count(row.dispatches)),
        OneLine::cut(row.counter(), name_limit).to_string(),
    ]
}

impl fmt::Display for CounterTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return f.write_str("No counters.");
        }
        let (shown, rest) = self.rows.split_at(self.rows.len().min(self.row_limit));
        let mut rows = vec![HEADINGS.map(String::from)];
        rows.extend(shown.iter().map(|row| cells(row, self.name_limit)));
        let lines = grid::lines(grid::columns(&rows, HEADINGS.len() - 1));
        f.write_str(&lines[0])?;

        let short_names = self.summary.short_names(By::Kernel, self.name_limit);
        let mut last_subject = None;
        for (row, line) in shown.iter().zip(&lines[1..]) {
            let subject = (row.by, &row.name, &row.group);
            if last_subject.replace(subject) != Some(subject) {
                let is_region = row.by == By::Region;
                let kind = if is_region { "Region" } else { "Kernel" };
                match short_names.as_ref().filter(|_| !is_region) {
                    Some(short) => write!(f, "\n{kind} {}", OneLine::new(&short.get(&row.name))),
                    None => write!(f, "\n{kind} {}", OneLine::cut(&row.name, self.name_limit)),
                }?;
                if let Some(group) = &row.group {
                    write!(f, " on {}", OneLine::cut(group, self.name_limit))?;
                }
            }
            write!(f, "\n{line}")?;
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
