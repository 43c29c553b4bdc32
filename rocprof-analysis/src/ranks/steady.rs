//! Reads the ranks again, for their steady state alone.

use hashbrown::HashMap;
use rocprof_core::model::{Event, Process};
use rocprof_core::{Error, Sink};
use rocprof_profile::Profile;

use super::sampled;
use super::step_times::{Place, StepRecorder, StepTimes};
use super::workload::{Part, Recorder, Workload};
use crate::steps::Steps;

/// The steady state of one rank.
#[derive(Debug)]
pub(super) struct SteadyRank {
    /// Its index among the ranks that were asked for.
    pub(super) index: usize,
    pub(super) workload: Workload,
    pub(super) parts: Vec<(Part, f64)>,
    pub(super) places: Vec<Place>,
    pub(super) steps: Vec<StepTimes>,
}

/// Calls `take` for each of `ranks`.
pub(super) fn read(
    profile: &Profile,
    ranks: &[(&Process, &Steps)],
    mut take: impl FnMut(SteadyRank) -> Result<(), Error>,
) -> Result<(), Error> {
    let indices: HashMap<_, _> = ranks.iter().map(|it| it.0).zip(0..).collect();
    let start = |process: &Process| {
        RankSink(indices.get(process).map(|&index: &usize| Recorders {
            index,
            steps: ranks[index].1,
            totals: Recorder::new(profile.view()),
            by_step: StepRecorder::new(ranks[index].1),
        }))
    };
    let (mut result, mut is_read) = (Ok(()), vec![false; ranks.len()]);
    profile.per_process_with(
        start,
        |sink| sink.0.map(Recorders::finish),
        |rank| {
            // One file can be given twice.
            let rank = rank.filter(|it| !std::mem::replace(&mut is_read[it.index], true));
            if let (Some(rank), Ok(())) = (rank, &result) {
                result = take(rank);
            }
        },
    )?;
    result
}

struct Recorders<'a> {
    index: usize,
    steps: &'a Steps,
    totals: Recorder,
    by_step: StepRecorder<'a>,
}

impl Recorders<'_> {
    fn finish(mut self) -> SteadyRank {
        let (summary, workload, parts) = self.totals.finish();
        if let Some(run) = summary.runs().iter().find(|run| run.coverage.is_sampled()) {
            sampled::mark(
                &mut self.by_step.steps,
                self.steps.boundaries(),
                &run.coverage,
            );
        }
        let places = self.by_step.places.into_entries().into_iter();
        SteadyRank {
            index: self.index,
            workload,
            parts,
            places: places.map(|(place, ())| place).collect(),
            steps: self.by_step.steps,
        }
    }
}

/// `None` ignores a process that is not a rank.
struct RankSink<'a>(Option<Recorders<'a>>);

impl Sink for RankSink<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        let Some(rank) = &mut self.0 else {
            return Ok(());
        };
        rank.by_step.record(event);
        match rank.steps.excludes(event) {
            true => Ok(()),
            false => rank.totals.event(event),
        }
    }
}
