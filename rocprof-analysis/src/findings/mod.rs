//! Findings: what to optimise first, ranked by how much time it costs.

mod gaps;
mod kernels;
mod loader;
mod outliers;
mod ranks;
mod recompilation;

use std::cmp::Reverse;

use rocprof_core::Error;
use rocprof_core::text::OneLine;

use crate::analysis::Analysis;
use crate::sheet::{Cell, Sheet};
use crate::sweep::device::Device;
use crate::{MpiJob, Ranks, StepAccount};

/// Findings under 1 ms are not reported.
const MIN_COST: u64 = 1_000_000;
/// This much idle time is mentioned even if no finding explains it.
const NOTABLE_IDLE_PERCENT: u64 = 20;
const MAX_PER_KIND: usize = 5;
/// Longer names are cut on a terminal.
const NAME_LIMIT: usize = 160;

#[derive(Debug)]
pub(crate) struct Kind {
    /// Its name in JSON and CSV.
    key: &'static str,
    pub(crate) title: &'static str,
    pub(crate) advice: &'static str,
    /// The least cost that is reported, as a percentage of the total time.
    threshold: u64,
}

impl Kind {
    fn is_significant(&self, cost: u64, whole: u64) -> bool {
        cost >= MIN_COST.max(whole / 100 * self.threshold)
    }
}

#[derive(Debug)]
pub(crate) struct Finding {
    pub(crate) kind: &'static Kind,
    /// A region's path, or a kernel's name.
    pub(crate) subject: String,
    /// An upper bound on the time that a fix could save.
    pub(crate) cost: u64,
    /// One step's share of that, if there are steps.
    pub(crate) per_step: Option<u64>,
    pub(crate) evidence: Vec<String>,
}

impl Finding {
    /// The time at stake and the words after it, such as `2.00 ms` and `at stake in each step`.
    pub(crate) fn stake(&self, account: Option<&StepAccount>) -> (Cell, String) {
        match self.per_step.zip(account) {
            Some((nanos, account)) => {
                let share = Cell::share(nanos, account.nanos);
                (
                    Cell::Nanos(nanos),
                    format!("at stake in each step ({share})"),
                )
            }
            None => (Cell::Nanos(self.cost), "at stake".into()),
        }
    }

    /// A paragraph for a terminal.
    pub(crate) fn paragraph(&self, account: Option<&StepAccount>) -> String {
        let (title, (time, words)) = (self.kind.title, self.stake(account));
        let subject = OneLine::cut(&self.subject, NAME_LIMIT);
        let mut text = format!("{title}, {time} {words}: {subject}");
        for line in &self.evidence {
            text += &format!("\n   - {}", OneLine::new(line));
        }
        format!("{text}\n   {}", self.kind.advice)
    }
}

impl Analysis<'_> {
    pub(crate) fn findings(&self, job: &Ranks) -> Result<Vec<Finding>, Error> {
        let mut findings = Vec::new();
        for mut of_a_kind in [
            self.launch_bound(),
            self.needless_waits(),
            self.host_bound(job),
            self.starved_by_loader(),
            self.recompilations()?,
            self.serial_copies(),
            self.exposed_collectives(),
            self.small_grids(),
            self.spills(),
            self.outliers()?,
            ranks::stragglers(job),
            ranks::time_in_mpi(job),
        ] {
            rank(&mut of_a_kind);
            findings.extend(of_a_kind.into_iter().take(MAX_PER_KIND));
        }
        rank(&mut findings);
        Ok(findings)
    }

    /// Says that there is no finding, and what that does not rule out.
    pub(crate) fn no_findings_text(&self, job: &Ranks) -> String {
        let [busy, span] = [Device::busy, Device::observed].map(|it| self.over_devices(it));
        let limit = if !self.notes_on_idle_time().is_empty() {
            "the GPU's idle time could not be judged".into()
        } else if span - busy >= MIN_COST.max(span / 100 * NOTABLE_IDLE_PERCENT) {
            let idle = self.of_span(span - busy);
            format!("the GPU is idle for {idle}, in no pattern that rocprof knows: see `idle`")
        } else if job.mpi.as_ref().is_some_and(MpiJob::has_stopped) {
            "the job did not finish: see `summary`".into()
        } else if job.doubt.is_some() {
            "a straggler cannot be ruled out: see `summary`".into()
        } else if self.is_sampled() {
            "only the traced part of the run was judged on the GPU".into()
        } else if self.summary.totals().whole_graphs > 0 {
            "the kernels inside whole graphs were not judged".into()
        } else {
            return "No findings.".into();
        };
        format!("No findings, but {limit}.")
    }

    /// `12.0 ms`, or `1.20 ms a step`, for a time that is summed over the GPUs.
    pub(crate) fn time(&self, nanos: u64) -> String {
        match self.per_gpu_step(nanos) {
            Some(nanos) => format!("{} a step", Cell::Nanos(nanos)),
            None => Cell::Nanos(nanos).to_string(),
        }
    }

    /// `12.0 ms, 40.0% of the GPU's span`, or `1.20 ms a step, 40.0% of it`.
    fn of_span(&self, nanos: u64) -> String {
        let share = Cell::share(nanos, self.over_devices(Device::observed));
        let whose = match self.devices().len() {
            _ if self.per_gpu_step(nanos).is_some() => "it",
            1 => "the GPU's span",
            _ => "the GPUs' spans",
        };
        format!("{}, {share} of {whose}", self.time(nanos))
    }
}

fn rank(findings: &mut [Finding]) {
    findings.sort_by_cached_key(|it| (Reverse(it.per_step.unwrap_or(it.cost)), it.subject.clone()));
}

pub(crate) fn sheet(findings: &[Finding], account: Option<&StepAccount>) -> Sheet {
    Sheet::of(findings)
        .column("Kind", "kind", |it| Cell::text(it.kind.key))
        .column("At stake", "at_stake_ns", |it| Cell::Nanos(it.cost))
        .column("Subject", "subject", |it| Cell::text(&it.subject))
        .column("Evidence", "evidence", |it| {
            Cell::Lines(it.evidence.clone())
        })
        .column("Advice", "advice", |it| Cell::text(it.kind.advice))
        .column("Per step", "per_step_ns", |it| {
            it.per_step.map_or(Cell::Empty, Cell::Nanos)
        })
        .column("Of a step", "percent_of_step", |it| {
            let both = it.per_step.zip(account);
            both.map_or(Cell::Empty, |(nanos, it)| Cell::share(nanos, it.nanos))
        })
        .sheet
}
