//! Findings: what to optimise first, ranked by how much time it costs.

mod gaps;
mod kernels;
mod outliers;
mod ranks;

use std::cmp::Reverse;
use std::fmt;

use rocprof_core::Error;
use rocprof_core::text::OneLine;

use crate::Ranks;
use crate::analysis::Analysis;
use crate::sheet::{Cell, Sheet};
use crate::sweep::device::Device;

/// Findings under 1 ms are not reported.
const MIN_COST: u64 = 1_000_000;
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
    pub(crate) evidence: Vec<String>,
}

/// A paragraph for a terminal.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (title, cost) = (self.kind.title, Cell::Nanos(self.cost));
        let subject = OneLine::cut(&self.subject, NAME_LIMIT);
        write!(f, "{title}, {cost} at stake: {subject}")?;
        for line in &self.evidence {
            write!(f, "\n   - {}", OneLine::new(line))?;
        }
        write!(f, "\n   {}", self.kind.advice)
    }
}

impl Analysis<'_> {
    pub(crate) fn findings(&self, job: &Ranks) -> Result<Vec<Finding>, Error> {
        let mut findings = Vec::new();
        for mut of_a_kind in [
            self.launch_bound(),
            self.needless_waits(),
            self.host_bound(),
            self.serial_copies(),
            self.exposed_collectives(),
            self.small_grids(),
            self.spills(),
            self.outliers()?,
            ranks::stragglers(job),
        ] {
            rank(&mut of_a_kind);
            findings.extend(of_a_kind.into_iter().take(MAX_PER_KIND));
        }
        rank(&mut findings);
        Ok(findings)
    }

    pub(crate) fn no_findings_text(&self) -> &'static str {
        match self.notes_on_idle_time().is_empty() {
            true => "No findings.",
            false => "No findings, but the GPU's idle time could not be judged.",
        }
    }

    /// `12.0 ms, 40.0% of the GPU's span`.
    fn of_span(&self, nanos: u64) -> String {
        let share = Cell::share(nanos, self.over_devices(Device::observed));
        let whose = match self.devices().len() {
            1 => "GPU's span",
            _ => "GPUs' spans",
        };
        format!("{}, {share} of the {whose}", Cell::Nanos(nanos))
    }
}

fn rank(findings: &mut [Finding]) {
    findings.sort_by_cached_key(|it| (Reverse(it.cost), it.subject.clone()));
}

pub(crate) fn sheet(findings: &[Finding]) -> Sheet {
    Sheet::of(findings)
        .column("Kind", "kind", |it| Cell::text(it.kind.key))
        .column("At stake", "at_stake_ns", |it| Cell::Nanos(it.cost))
        .column("Subject", "subject", |it| Cell::text(&it.subject))
        .column("Evidence", "evidence", |it| {
            Cell::Lines(it.evidence.clone())
        })
        .column("Advice", "advice", |it| Cell::text(it.kind.advice))
        .sheet
}
