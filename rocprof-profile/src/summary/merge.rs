//! Adds up the summaries of single processes.

use hashbrown::HashMap;

use super::counters::CountersByName;
use super::tally::Rows;
use super::{By, Row, Run, Summary, operators};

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
            for row in part.all_rows(by) {
                let group = match by {
                    By::Shape => row.group.clone(),
                    _ => regroup(&row.group),
                };
                table.get(&row.name, group).add(row);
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
        summary.operators = operators::ranked(table(By::Operator), &summary);
        summary.shapes = operators::ranked(table(By::Shape), &summary);
        summary.modules = operators::ranked(table(By::Module), &summary);
        summary.counters = self.counters.into_rows(&summary);
        summary
    }
}

impl Row {
    pub(super) fn add(&mut self, more: &Self) {
        self.durations += &more.durations;
        self.repeated_time += more.repeated_time;
        self.symbols.extend(more.symbols.iter().cloned());
        self.kernels = self.kernels.saturating_add(more.kernels);
        self.graph = self.graph.or(more.graph);
        self.untraced_calls += more.untraced_calls;
        self.work_accuracy = self.work_accuracy.max(more.work_accuracy);
        self.has_untimed_kernels |= more.has_untimed_kernels;
        self.untimed_bytes = self.untimed_bytes.saturating_add(more.untimed_bytes);
        self.gpu_time = self.gpu_time.saturating_add(more.gpu_time);
        self.own_gpu_time = self.own_gpu_time.saturating_add(more.own_gpu_time);
        self.forward.add(&more.forward);
        self.backward.add(&more.backward);
        self.add_amounts(more.busy, more.flops, more.bytes);
    }
}
