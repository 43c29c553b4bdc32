//! A region's slowest instances, and how they differ from the median one.

pub(crate) mod gatherer;
pub(crate) mod instances;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::model::{Argument, Region};
use rocprof_core::text::{self, OneLine, count};
use rocprof_profile::ShortNames;

use self::instances::{Instance, Part, Spent, inspect};
use crate::analysis::Analysis;
use crate::histogram::{Histogram, InstanceId};
use crate::sheet::{Cell, Sheet};
use crate::sweep::paths::PathId;

/// The most differences that are reported for one instance.
const DIFFERENCES: usize = 3;
/// A difference under 1/`NEGLIGIBLE` of the instance's excess is not reported.
const NEGLIGIBLE: i128 = 10;
/// The fewest instances for which a tail is reported.
pub(crate) const MIN_INSTANCES: u64 = 10;
const NAME_LIMIT: usize = 80;

#[derive(Debug)]
pub(crate) struct Tail {
    pub(crate) title: String,
    pub(crate) durations: Histogram,
    pub(crate) median: Instance,
    /// In a sampled profile, what a traced instance is compared with.
    traced_median: Option<Instance>,
    pub(crate) slowest: Vec<Instance>,
}

impl Tail {
    /// The instances to inspect: the slowest, and the median one.
    pub(crate) fn chosen(durations: &Histogram) -> impl Iterator<Item = InstanceId> {
        let medians = [Some(durations), durations.traced()].map(|it| it?.median_instance());
        (durations.slowest_instances()).chain(medians.into_iter().flatten())
    }

    /// `None` if there is no instance.
    pub(crate) fn new(
        title: String,
        durations: Histogram,
        seen: &HashMap<InstanceId, Instance>,
    ) -> Option<Self> {
        let instance = |id| seen.get(&id).cloned();
        Some(Self {
            title,
            median: instance(durations.median_instance()?)?,
            traced_median: (durations.traced()).and_then(|it| instance(it.median_instance()?)),
            slowest: durations.slowest_instances().filter_map(instance).collect(),
            durations,
        })
    }

    /// `120 calls, median 1.00 ms, 90% 1.20 ms, 99% 8.00 ms, max 9.00 ms`.
    pub(crate) fn overview(&self) -> String {
        let durations = &self.durations;
        let [median, p90, p99] = [50, 90, 99].map(|percent| durations.percentile(percent));
        let [median, p90, p99, max] = [median, p90, p99, durations.max()].map(Cell::Nanos);
        let calls = text::plural(durations.count(), "call");
        format!("{calls}, median {median}, 90% {p90}, 99% {p99}, max {max}")
    }

    /// A row for each of the slowest instances, and a last one for the median.
    pub(crate) fn instances(&self, names_processes: bool) -> Sheet {
        let slowest = self.slowest.iter().map(|instance| (instance, false));
        let rows: Vec<_> = slowest.chain([(&self.median, true)]).collect();
        let differences = |&(it, is_median): &(&Instance, bool)| match is_median {
            true => Cell::Lines(vec!["(the median)".into()]),
            false => Cell::Lines(self.differences(it)),
        };
        Sheet::of(&rows)
            .column("Time", "duration_ns", |(it, _)| Cell::Nanos(it.nanos()))
            .column("Call", "call_number", |(it, _)| Cell::Count(it.number))
            .column("At", "start_ns", |(it, _)| {
                Cell::Nanos(start_offset(&it.region))
            })
            .column("Thread", "thread", |(it, _)| {
                Cell::text(it.region.thread.tid)
            })
            .column("Process", "process", |(it, _)| {
                Cell::text(&it.region.thread.process).when(names_processes)
            })
            .column("Arguments", "arguments", |(it, _)| {
                Cell::Lines(arguments(&it.region)).when(!it.region.arguments.is_empty())
            })
            .column_if(
                rows.iter().any(|(it, _)| !it.is_traced),
                "GPU traced",
                "gpu_traced",
                |(it, _)| Cell::text(if it.is_traced { "yes" } else { "no" }),
            )
            .column("Against the median", "differences", differences)
            .sheet
    }

    /// The median of the instances that were traced as `instance` was.
    fn median_for(&self, instance: &Instance) -> &Instance {
        let traced = self.traced_median.as_ref().filter(|_| instance.is_traced);
        traced.unwrap_or(&self.median)
    }

    /// Whether `instance` paid for tracing the kernels of graphs that are usually traced whole.
    pub(crate) fn is_graph_sample(&self, instance: &Instance) -> bool {
        let median = self.median_for(instance);
        instance.has_graph_kernels && median.has_whole_graphs && !median.has_graph_kernels
    }

    /// The parts of `instance` whose time differs most from their time in the median one.
    pub(crate) fn differences(&self, instance: &Instance) -> Vec<String> {
        let (median, is_graph_sample) = (self.median_for(instance), self.is_graph_sample(instance));
        let mut parts: BTreeSet<_> = (instance.parts.keys().chain(median.parts.keys())).collect();
        if !instance.is_traced || !median.is_traced || is_graph_sample {
            parts.retain(|part| matches!(part, Part::Code(_)));
        }
        let short_names = ShortNames::new(parts.iter().filter_map(|part| match part {
            Part::Kernel(name) => Some(&**name),
            _ => None,
        }));
        let spent = |of: &Instance, part| of.parts.get(part).copied().unwrap_or_default();
        let pair = |part| (part, spent(instance, part), spent(median, part));
        let size = |&(_, own, median): &(_, Spent, Spent)| (own.nanos - median.nanos).abs();
        let excess = i128::from(instance.nanos().abs_diff(median.nanos()));
        let pairs = parts.into_iter().map(pair);
        let mut pairs: Vec<_> = pairs.filter(|it| size(it) > excess / NEGLIGIBLE).collect();
        pairs.sort_by_key(|it| Reverse(size(it)));
        let pairs = pairs.into_iter().take(DIFFERENCES);
        let lines = pairs.map(|(part, own, median)| difference(part, own, median, &short_names));
        let remark =
            is_graph_sample.then(|| "its graph's kernels were traced, which slows it".into());
        remark.into_iter().chain(lines).collect()
    }
}

/// `+4.00 ms in load (3 times, not 1)`.
fn difference(part: &Part, own: Spent, median: Spent, short_names: &ShortNames<'_>) -> String {
    let name = |name: &str| OneLine::cut(name, NAME_LIMIT).to_string();
    let what = match part {
        Part::Code(names) if names.is_empty() => "its own time".into(),
        Part::Code(names) => name(&names.join("/")),
        Part::Kernel(kernel) => format!("kernel {}", OneLine::new(&short_names.get(kernel))),
        Part::Copy(operation) | Part::Call(operation) => name(operation),
    };
    let change = own.nanos - median.nanos;
    let sign = if change < 0 { '-' } else { '+' };
    let mut formatted = format!("{sign}{} in {what}", text::nanos(change.abs() as f64));
    if own.count != median.count {
        let times = text::plural(own.count, "time");
        formatted += &format!(" ({times}, not {})", count(median.count));
    }
    formatted
}

/// How long after its profile's start a region began.
pub(crate) fn start_offset(region: &Region) -> u64 {
    region.start.nanos_since(region.thread.process.start)
}

pub(crate) fn arguments(region: &Region) -> Vec<String> {
    let formatted = |Argument { name, value }: &Argument| format!("{name}={value}");
    region.arguments.iter().map(formatted).collect()
}

impl Analysis<'_> {
    /// The tails of the `limit` paths whose instances spent the most time above their median.
    pub(crate) fn longest_tails(&self, limit: usize) -> Result<Vec<Tail>, Error> {
        let paths = &self.tallies.paths;
        let all = paths.ids().map(|id| match self.is_sampled() {
            // The slowest of the others would be those that paid for switches of tracing.
            true => (id, paths[id].later.clone()),
            false => (id, paths[id].durations()),
        });
        let mut subjects: Vec<_> = all.filter(|it| it.1.count() >= MIN_INSTANCES).collect();
        subjects.sort_by_cached_key(|(_, it)| Reverse(it.excess_over(it.percentile(50)).1));
        subjects.truncate(limit);
        Ok(self.tails(subjects)?.into_iter().map(|it| it.1).collect())
    }

    /// Reads the events again, unless `subjects` is empty.
    pub(crate) fn tails(
        &self,
        subjects: Vec<(PathId, Histogram)>,
    ) -> Result<Vec<(PathId, Tail)>, Error> {
        let chosen = subjects.iter().flat_map(|(_, it)| Tail::chosen(it));
        let seen = inspect(&self.run_set, chosen)?;
        let tail = |(id, durations)| {
            let title = self.tallies.paths.title(id);
            Some((id, Tail::new(title, durations, &seen)?))
        };
        Ok(subjects.into_iter().filter_map(tail).collect())
    }
}
