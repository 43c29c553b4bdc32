//! The part of a sampled run whose GPU time is judged: the steady steps that were traced.

use std::ops::Range;

use rocprof_profile::coverage::{Coverage, Exposure, Stretches};

use super::{Anchor, Steps, warm_up};
use crate::histogram::median;

/// What is judged of one sampled run.
#[derive(Debug)]
pub(crate) struct Sample {
    pub(crate) coverage: Coverage,
    /// The work that was launched in these stretches is judged.
    pub(crate) windows: Stretches,
    /// How many steps they hold, if the run has steps.
    pub(crate) steps: Option<u64>,
    /// The median time of a traced step, and of an untraced one, if both are known.
    pub(crate) step_nanos: Option<[u64; 2]>,
}

impl Sample {
    /// `None` unless the run is sampled. It may shorten the warm-up of `steps`.
    pub(crate) fn of(coverage: &Coverage, steps: Option<&mut Steps>) -> Option<Self> {
        if !coverage.is_sampled() {
            return None;
        }
        let Some(steps) = steps else {
            return Some(Self {
                coverage: coverage.clone(),
                windows: coverage.windows().collect(),
                steps: None,
                step_nanos: None,
            });
        };
        if !coverage.has_later_window() {
            steps.settle_in_first_window(coverage);
        }
        let starts = steps.boundaries();
        let periods = || starts.windows(2).map(|pair| pair[0]..pair[1]);
        let typical = |exposure| {
            let alike = periods().filter(|it| coverage.exposure(it) == exposure);
            median(alike.map(|it| (it.end - it.start) as f64)) as u64
        };
        let step_nanos = [Exposure::Traced, Exposure::Untraced].map(typical);
        let (mut windows, mut count) = (Stretches::default(), 0);
        // A kernel's launches are known only inside the windows, so they cannot end a lone step.
        let usual = step_nanos[1];
        let usual = (usual > 0 && !matches!(steps.anchor, Anchor::Kernel(_))).then_some(usual);
        for window in coverage.windows() {
            let (stretch, steps) = whole_steps(window, starts, usual);
            windows.push(stretch);
            count += steps;
        }
        Some(Self {
            coverage: coverage.clone(),
            windows,
            steps: Some(count),
            step_nanos: (!step_nanos.contains(&0)).then_some(step_nanos),
        })
    }

    /// Whether a call is like most of the run's in how tracing slows it, and so can be an outlier.
    pub(crate) fn is_ordinary(&self, call: &Range<u64>) -> bool {
        let coverage = &self.coverage;
        match coverage.exposure(call) {
            Exposure::Switching => false,
            Exposure::Traced => coverage.traced_nanos() > coverage.recorded_nanos() / 2,
            Exposure::Untraced => coverage.traced_nanos() <= coverage.recorded_nanos() / 2,
        }
    }
}

/// The part of `window` that whole steps fill, and their number. `usual` is a step's length.
fn whole_steps(window: Range<u64>, starts: &[u64], usual: Option<u64>) -> (Range<u64>, u64) {
    let first = starts.partition_point(|&start| start < window.start);
    let inside = &starts[first..starts.partition_point(|&start| start <= window.end)];
    let nanos = window.end - window.start;
    match *inside {
        [first, .., last] => (first..last, inside.len() as u64 - 1),
        // The recorder's step may begin at another marker than ours.
        [_] if usual.is_some_and(|it| (it..it.saturating_mul(2)).contains(&nanos)) => (window, 1),
        _ => (0..0, 0),
    }
}

impl Steps {
    /// Traced steps are slower, so all of the only window would otherwise pass for warm-up.
    fn settle_in_first_window(&mut self, coverage: &Coverage) {
        let starts = &self.starts.kept;
        if self.warm_up == warm_up::length(starts) {
            let traced = starts.partition_point(|&start| !coverage.is_after_start_up(start));
            self.warm_up = self.warm_up.min(warm_up::length(&starts[..traced]).max(1));
        }
    }
}
