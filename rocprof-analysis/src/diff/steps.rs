//! The steps of a side, and the time that it takes to reach them.

use std::fmt;

use rocprof_core::text::{self, plural};
use rocprof_profile::coverage::Coverage;

use super::Measure;
use super::phases::Phase;
use super::recorder::{Entry, Subject};
use super::series::{Counted, Series};
use crate::histogram::median;
use crate::steps::{Anchor, Steps};

/// The name of the row for the length of a step.
const WHOLE_STEP: &str = "(whole step)";

/// The median over a side's processes. It displays as a sentence.
#[derive(Clone, Debug)]
pub(super) struct StepSummary {
    pub(super) anchor: Anchor,
    steps: u64,
    pub(super) start_up_nanos: f64,
}

impl StepSummary {
    /// `processes` has the steps and the start-up time of each that has steps.
    pub(super) fn of(processes: &[(&Steps, u64)]) -> Option<Self> {
        let anchor = processes.first()?.0.anchor.clone();
        let alike = processes.iter().filter(|it| it.0.anchor == anchor);
        Some(Self {
            steps: median(alike.clone().map(|it| it.0.count() as f64)) as u64,
            start_up_nanos: median(alike.map(|it| it.1 as f64)),
            anchor,
        })
    }
}

impl fmt::Display for StepSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (steps, anchor) = (plural(self.steps, "step"), &self.anchor);
        let start_up = text::nanos(self.start_up_nanos);
        write!(f, "{steps}, each {anchor}, after {start_up} of start-up")
    }
}

/// The length of the steps that a program declares, which no region need cover. Other loops get no
/// such row: the time between two requests to a server says nothing about the server.
pub(super) fn step_entry(steps: &Steps, coverage: &Coverage) -> Option<Entry> {
    let mut lengths = Series::default();
    let boundaries = steps.anchor.is_declared().then(|| steps.boundaries())?;
    let times = boundaries.windows(2).map(|pair| pair[0]..pair[1]);
    let times = times.filter(|time| !coverage.is_beside_switch(time));
    times.for_each(|time| lengths.add(time.end - time.start));
    Some(Entry {
        subject: Subject::Region(WHOLE_STEP.into()),
        name: WHOLE_STEP.into(),
        phase: Phase::Steady,
        measures: vec![(Measure::HostTime, lengths.measured(Counted::All)?)],
        own_times: Vec::new(),
    })
}
