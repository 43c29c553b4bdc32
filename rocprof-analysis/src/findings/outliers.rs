//! Findings about the few instances of a region that take far longer than the rest.

use std::cmp::Reverse;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::model::Process;
use rocprof_core::text::count;
use rocprof_profile::Run;

use super::{Finding, Kind, MAX_PER_KIND};
use crate::analysis::Analysis;
use crate::histogram::Histogram;
use crate::sheet::Cell;
use crate::sweep::gap::Cause;
use crate::sweep::paths::PathId;
use crate::tail::instances::Instance;
use crate::tail::{MIN_INSTANCES, Tail, arguments, start_offset};

const OUTLIERS: Kind = Kind {
    key: "outliers",
    title: "Outlier steps",
    advice: "Look at more of them with `rocprof-rs tail`, which can group them by an argument.",
    threshold: 5,
};

/// An outlier takes this many times as long as nine in ten instances.
const FACTOR: u64 = 2;
/// Outliers are reported only if they cost at least 1/`PART_OF_RUNS` of the runs' time.
const PART_OF_RUNS: u64 = 50;

/// How many outliers there are, and their time above the median.
fn outliers_of(durations: &Histogram) -> (u64, u64) {
    let limit = FACTOR.saturating_mul(durations.percentile(90));
    let (outliers, above_limit) = durations.excess_over(limit);
    let each_more = limit - durations.percentile(50);
    let excess = above_limit.saturating_add(outliers.saturating_mul(each_more));
    (outliers, excess)
}

impl Analysis<'_> {
    pub(crate) fn outliers(&self) -> Result<Vec<Finding>, Error> {
        let paths = &self.tallies.paths;
        let least = self.judged_nanos() / PART_OF_RUNS;
        let is_suspect = |&id: &PathId| {
            let (durations, (_, excess)) = (&paths[id].later, outliers_of(&paths[id].later));
            durations.count() >= MIN_INSTANCES
                && excess >= least
                && OUTLIERS.is_significant(excess, durations.total())
        };
        // Report only the outermost slow region: its evidence names the slow part.
        let mut suspects: Vec<_> = paths.ids().filter(is_suspect).collect();
        suspects.retain(|&id| !paths.ancestry(id).skip(1).any(|outer| is_suspect(&outer)));
        suspects.sort_by_cached_key(|&id| Reverse(outliers_of(&paths[id].later).1));
        suspects.truncate(MAX_PER_KIND);

        // Only traced outliers show whether the GPU waited for them.
        let subject = |&id: &PathId| {
            let (all, traced) = (&paths[id].later, paths[id].later.traced());
            let has_outliers =
                |it: &&Histogram| it.count() >= MIN_INSTANCES && outliers_of(it).0 > 0;
            (id, traced.filter(has_outliers).unwrap_or(all).clone())
        };
        let tails = self.tails(suspects.iter().map(subject).collect())?;
        let findings = (tails.iter()).filter_map(|(id, tail)| self.outlier_finding(*id, tail));
        Ok(findings.filter(|it| it.cost >= least).collect())
    }

    /// The runs' time. Where the host is far ahead, its steady state is far shorter than the GPU's.
    fn judged_nanos(&self) -> u64 {
        let mut on_gpu = HashMap::<&Process, u64>::new();
        for device in self.devices() {
            let longest = on_gpu.entry(&*device.agent.process).or_default();
            *longest = device.span_nanos().max(*longest);
        }
        let judged = |run: &Run| match self.steady.get(run.process()) {
            Some(steps) => steps.nanos().max(*on_gpu.get(run.process()).unwrap_or(&0)),
            None => run.nanos(),
        };
        let runs = self.summary.runs().iter();
        runs.map(judged).fold(0, u64::saturating_add)
    }

    fn outlier_finding(&self, id: PathId, tail: &Tail) -> Option<Finding> {
        let (outliers, excess) = outliers_of(&tail.durations);
        let cost = excess.min(self.max_gain(id, tail));
        let slowest = tail.slowest.iter().find(|it| !tail.is_graph_sample(it))?;
        let all_calls = self.tallies.paths[id].later.count();
        let whole_cost = (cost as f64 * (all_calls as f64 / tail.durations.count() as f64)) as u64;
        let (median, all) = (tail.durations.percentile(50), tail.durations.count());
        let [median, time, start] =
            [median, slowest.nanos(), start_offset(&slowest.region)].map(Cell::Nanos);

        let mut which = format!("The slowest took {time}, {start} into the run");
        if self.summary.runs().len() > 1 {
            which += &format!(" of {}", slowest.region.thread.process);
        }
        if !slowest.region.arguments.is_empty() {
            which += &format!(", with {}", arguments(&slowest.region).join(", "));
        }
        let (outliers, all) = (count(outliers), count(all));
        let calls = match (self.is_sampled(), slowest.is_traced) {
            (false, _) => "calls",
            (true, true) => "traced calls",
            (true, false) => "untraced calls",
        };
        let mut evidence = vec![
            format!(
                "{outliers} of {all} {calls} after the warm-up took far longer than the median, {median}."
            ),
            which + ".",
        ];
        let differences = tail.differences(slowest).into_iter();
        evidence.extend(differences.map(|it| format!("Compared with the median: {it}.")));
        if !slowest.is_traced {
            evidence
                .push("The GPU was not traced then, so it may have been busy meanwhile.".into());
        }
        OUTLIERS
            .is_significant(cost, tail.durations.total())
            .then(|| Finding {
                kind: &OUTLIERS,
                subject: tail.title.clone(),
                cost: whole_cost,
                per_step: self.per_host_step(whole_cost),
                evidence,
            })
    }

    /// A host that runs ahead of the GPU must wait sometimes, which is free while the GPU is busy.
    fn max_gain(&self, id: PathId, tail: &Tail) -> u64 {
        let is_traced = |instance @ Instance { region, .. }: &Instance| {
            self.devices().iter().any(|device| {
                let (first, last) = device.span;
                device.is_reliable
                    && instance.is_traced
                    && device.agent.process == region.thread.process
                    && (device.steps.is_some() || (first..last).contains(&region.start.nanos()))
            })
        };
        if !tail.slowest.iter().any(is_traced) {
            return u64::MAX;
        }
        let usual = tail.median.kernel_time();
        let slower_kernels = tail.slowest.iter().map(|it| it.kernel_time() - usual);
        let slower_kernels = u64::try_from(slower_kernels.sum::<i128>()).unwrap_or(0);
        let is_own_cause = |cause: &Cause| match *cause {
            Cause::Host(path, _) => self.tallies.paths.ancestry(path).any(|outer| outer == id),
            _ => *cause == Cause::Unexplained,
        };
        let idle = self.over_devices(|device| {
            let causes = device.idle.iter().filter(|(cause, _)| is_own_cause(cause));
            causes.map(|(_, cost)| cost.total()).sum()
        });
        idle.saturating_add(slower_kernels)
    }
}
