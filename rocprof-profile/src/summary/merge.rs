//! Adds up the summaries of single processes.

use hashbrown::HashMap;

use super::counters::CountersByName;
use super::tally::Rows;
use super::{By, Row, Run, Summary};

/// Merges summaries into what one [`Summarizer`](super::Summarizer) would have produced.
#[derive(Debug, Default)]
pub struct Merger {
    /// A single summary is kept unchanged, so that its groups do not name their process.
    first: Option<Summary>,
    tables: HashMap<By, Rows>,
    counters: CountersByName,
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
                .for_each(|it| self.accumulate(it)),
        }
    }

    fn accumulate(&mut self, part: Summary) {
        let regroup = |group: &Option<String>| {
            Some(format!("{} of {}", group.as_ref()?, part.runs[0].process()))
        };
        for &by in By::ALL {
            let table = self.tables.entry(by).or_default();
            for row in part.rows(by) {
                add_row(table.get(&row.name, regroup(&row.group)), row);
            }
        }
        for row in &part.counters {
            let key = (row.by, row.name.clone(), regroup(&row.group));
            self.counters.add(key, &row.values, row.gpu_time);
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
        summary.regions = table(By::Region).ranked_regions(traced_gpu);
        summary.counters = self.counters.into_rows(&summary);
        summary
    }
}

fn add_row(row: &mut Row, more: &Row) {
    row.durations += &more.durations;
    row.repeated_time += more.repeated_time;
    row.symbols.extend(more.symbols.iter().cloned());
    row.kernels += more.kernels;
    row.has_untimed_kernels |= more.has_untimed_kernels;
    row.untimed_bytes = row.untimed_bytes.saturating_add(more.untimed_bytes);
    row.gpu_time = row.gpu_time.saturating_add(more.gpu_time);
    row.add_amounts(more.busy, more.flops, more.bytes);
}
