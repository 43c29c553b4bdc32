//! Estimates of a sampled profile's untraced work, for the paths of an analysis.

use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Event, RegionPath};
use rocprof_profile::coverage::{Coverage, Extrapolation, Untraced};
use rocprof_profile::{Accuracy, Summarizer, View};

use super::Tallies;
use super::paths::{PathId, Paths};

/// The calls of one sampled run, and the launches after its first window.
#[derive(Debug, Default)]
pub(super) struct LaunchSampling {
    calls: Extrapolation,
    launches: AddressMap<RegionPath, u64>,
    outside: u64,
}

impl LaunchSampling {
    pub(super) fn record(&mut self, event: Event<'_>, coverage: &Coverage) {
        self.calls.record(event, coverage);
        if let Event::Launch(launch) = event
            && coverage.is_after_start_up(launch.time.nanos())
        {
            *match &launch.region {
                Some(region) => self.launches.get_or_insert_with(&region.path, || 0),
                None => &mut self.outside,
            } += 1;
        }
    }

    /// Ends the run.
    pub(super) fn add_estimates(self, coverage: &Coverage, paths: &mut Paths) {
        let factors = self.calls.finish(coverage);
        let inside = (self.launches.iter()).map(|(path, &count)| (Some(path), count));
        for (path, count) in inside.chain([(None, self.outside)]) {
            let untraced = Untraced::estimate(count, 0, factors.of(path).unwrap_or(0.0));
            if untraced.count > 0 {
                let id = id_of(paths, path);
                let launches = &mut paths[id].work.launches;
                *launches = launches.saturating_add(untraced.count);
                lower_accuracy(paths, id, untraced.accuracy);
            }
        }
        for (path, _) in factors.incomplete_calls() {
            if factors.is_unknown(Some(path)) {
                let id = paths.id_of(path);
                paths[id].accuracy = Accuracy::Partial;
            }
        }
    }
}

impl Tallies {
    /// Takes the estimates of kernels from `summarizer`, which has read the same events.
    pub(crate) fn add_estimates(&mut self, summarizer: &Summarizer, view: View) {
        for (sample, untraced) in summarizer.untraced_kernels() {
            let path = sample.region().and_then(|it| it.path.without_operators());
            let path = id_of(&mut self.paths, path);
            self.paths[path].work.untraced += untraced;
            let kernel = self.kernels.stats.get(&*view.name_of(sample));
            let durations = kernel.and_then(|it| self.kernels.times.get_mut(&(path, it)));
            if let Some(durations) = durations {
                durations.add_estimate(untraced.count, untraced.nanos);
            }
            lower_accuracy(&mut self.paths, path, untraced.accuracy);
        }
    }

    /// The least accuracy of any path's GPU totals.
    pub(crate) fn accuracy(&self) -> Accuracy {
        let all = self.paths.ids().map(|id| self.paths[id].accuracy);
        all.max().unwrap_or_default()
    }
}

fn id_of(paths: &mut Paths, path: Option<&Arc<RegionPath>>) -> PathId {
    path.map_or(PathId::OUTSIDE, |path| paths.id_of(path))
}

/// A path's totals are part of its ancestors'.
fn lower_accuracy(paths: &mut Paths, id: PathId, accuracy: Accuracy) {
    let mut next = Some(id);
    while let Some(node) = next.map(|id| &mut paths[id]) {
        node.accuracy = node.accuracy.max(accuracy);
        next = node.parent;
    }
}
