//! Adds up the summaries of single processes.

use std::time::Duration;

use hashbrown::HashMap;

use super::tally::{Rows, sum};
use super::{By, CounterRow, Row, Run, Summary};

/// Gives the summary that one [`Summarizer`](super::Summarizer) would have, had it seen them all.
#[derive(Debug, Default)]
pub struct Merger {
    /// A lone summary stays as it is: its groups do not name their process.
    first: Option<Summary>,
    tables: HashMap<By, Rows>,
    counters: HashMap<(By, String, Option<String>), Vec<CounterRow>>,
    merged: Summary,
}

impl Merger {
    /// Adds the summary of one process.
    pub fn add(&mut self, part: Summary) {
        match self.first.take() {
            None if self.merged.runs.is_empty() => self.first = Some(part),
            first => first
                .into_iter()
                .chain([part])
                .for_each(|it| self.take_in(it)),
        }
    }

    fn take_in(&mut self, part: Summary) {
        let regroup = |group: &Option<String>| {
            Some(format!("{} of {}", group.as_ref()?, part.runs[0].process()))
        };
        for &by in By::ALL {
            let table = self.tables.entry(by).or_default();
            for row in part.rows(by) {
                add_row(table.get(&row.name, regroup(&row.group)), row);
            }
        }
        for mut row in part.counters {
            row.group = regroup(&row.group);
            let key = (row.by, row.name.clone(), row.group.clone());
            let known = self.counters.entry(key).or_default();
            let counter = row.values.counter();
            match known.iter_mut().find(|it| it.values.accepts(counter)) {
                Some(known) => {
                    known.values.merge(&row.values);
                    known.gpu_time = known.gpu_time.saturating_add(row.gpu_time);
                }
                None => known.push(row),
            }
        }
        self.merged.totals.add(&part.totals);
        self.merged.runs.extend(part.runs);
    }

    /// The summary of them all.
    pub fn finish(mut self) -> Summary {
        if let Some(only) = self.first {
            return only;
        }
        let mut summary = self.merged;
        let traced_gpu = summary.runs.iter().any(Run::traced_gpu);
        let mut table = |by| self.tables.remove(&by).unwrap_or_default();
        summary.kernels = table(By::Kernel).ranked(Row::total);
        summary.api = table(By::Api).ranked(Row::total);
        summary.copies = table(By::Copy).ranked(Row::total);
        summary.regions = table(By::Region).ranked(|row| match traced_gpu {
            true => row.gpu_time,
            false => row.busy.unwrap_or(row.total()),
        });
        for (by, rows) in [
            (By::Region, &summary.regions),
            (By::Kernel, &summary.kernels),
        ] {
            for row in rows {
                let key = (by, row.name.clone(), row.group.clone());
                let mut counters = self.counters.remove(&key).unwrap_or_default();
                counters.sort_by(|a, b| a.counter().cmp(b.counter()));
                let dispatches = match by {
                    By::Region => row.kernels,
                    _ => row.calls(),
                };
                let complete = |counter| CounterRow {
                    dispatches,
                    ..counter
                };
                summary.counters.extend(counters.into_iter().map(complete));
            }
        }
        summary
    }
}

fn add_row(row: &mut Row, more: &Row) {
    row.durations += &more.durations;
    row.symbols.extend(more.symbols.iter().cloned());
    row.kernels += more.kernels;
    row.gpu_time = row.gpu_time.saturating_add(more.gpu_time);
    row.busy = sum(row.busy, more.busy, Duration::saturating_add);
    row.flops = sum(row.flops, more.flops, u64::saturating_add);
    row.bytes = sum(row.bytes, more.bytes, u64::saturating_add);
}
