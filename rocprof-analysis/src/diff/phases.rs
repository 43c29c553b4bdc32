//! Measures one process's steady state apart from what comes before it.

use hashbrown::HashSet;
use rocprof_core::model::{Event, Outcome, Region};
use rocprof_core::{Error, Sink};
use rocprof_profile::coverage::Coverage;
use rocprof_profile::{Run, RunRecorder, View};

use super::recorder::{Entry, Recorder};
use super::series::Counted;
use crate::steps::{Anchor, StepOptions, Steps, launch_time};

/// Where in a run a name occurs. If that is in several places, the last of these counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// In the warm-up steps.
    #[default]
    WarmUp,
    /// Before the first step, or after the steady state.
    OutsideSteps,
    /// In the steady state, or anywhere in a run without steps.
    Steady,
}

/// The measurements of one process, in order of first appearance.
#[derive(Debug)]
pub(super) struct Measurements {
    pub(super) run: Run,
    pub(super) entries: Vec<Entry>,
}

#[derive(Debug)]
pub(super) struct ProcessRecorder<'a> {
    steps: Option<&'a Steps>,
    is_whole_run: bool,
    /// That of a sampled run, on the second pass.
    coverage: Option<&'a Coverage>,
    run: RunRecorder,
    /// What happens before the steady state, and all the rest.
    early: Recorder,
    late: Recorder,
}

impl<'a> ProcessRecorder<'a> {
    pub(super) fn new(
        view: View,
        steps: Option<&'a Steps>,
        coverage: Option<&'a Coverage>,
        options: &StepOptions,
    ) -> Self {
        Self {
            steps,
            coverage,
            is_whole_run: options.whole_run,
            run: RunRecorder::default(),
            early: Recorder::new(view),
            late: Recorder::new(view),
        }
    }

    fn at(&mut self, time: u64) -> (&mut Recorder, Phase) {
        match self.steps.map(|it| (it.first_start(), it.window())) {
            Some((first, _)) if time < first => (&mut self.early, Phase::OutsideSteps),
            Some((_, steady)) if time < steady.start => (&mut self.early, Phase::WarmUp),
            Some((_, steady)) if time >= steady.end => (&mut self.late, Phase::OutsideSteps),
            _ => (&mut self.late, Phase::Steady),
        }
    }

    fn region(&mut self, region: &Region) {
        let (start, end) = (region.start.nanos(), region.end.nanos());
        let is_around = |it: &&Steps| start <= it.first_start() && end > it.window().end;
        // Where steps come from kernels, nobody knows how many went by untraced.
        let is_counted =
            |it: &&Steps| self.coverage.is_none() || !matches!(it.anchor, Anchor::Kernel(_));
        let coverage = self.coverage;
        match self.steps.filter(is_around).filter(is_counted) {
            Some(steps) => self.late.region_around(&region.path, steps),
            None => {
                let (recorder, phase) = self.at(start);
                match coverage {
                    Some(it) => recorder.sampled_region(&region.path, start..end, phase, it),
                    None => recorder.region(&region.path, end.saturating_sub(start), phase),
                }
            }
        }
    }

    pub(super) fn finish(mut self) -> Measurements {
        let knows_warm_up = self.steps.is_some() || self.is_whole_run;
        let counted = |phase| match phase {
            Phase::Steady if knows_warm_up => Counted::All,
            _ => Counted::Settled,
        };
        let late = self.late.finish(counted);
        let known = HashSet::<_>::from_iter(late.iter().map(|it| &it.subject));
        let mut entries = self.early.finish(counted);
        entries.retain(|it| !known.contains(&it.subject));
        drop(known);
        entries.extend(late);
        Measurements {
            run: self.run.take(),
            entries,
        }
    }
}

impl Sink for ProcessRecorder<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.run.record(event);
        match event {
            Event::End(region) if region.outcome == Outcome::Finished => self.region(region),
            Event::Dispatch(dispatch) => {
                let launched = launch_time(dispatch.launch.as_deref(), dispatch.start);
                let (recorder, phase) = match launched {
                    // Work that cannot be placed may well be steady.
                    0 => (&mut self.late, Phase::Steady),
                    _ => self.at(launched),
                };
                recorder.dispatch(dispatch, phase);
            }
            _ => {}
        }
        Ok(())
    }
}
