//! Carries the summary's estimates of untraced kernels over to the paths of an analysis.

use rocprof_profile::{Accuracy, Summarizer, View};

use crate::sweep::Tallies;
use crate::sweep::paths::PathId;

impl Tallies {
    /// `summarizer` must have read the same events.
    pub(crate) fn add_estimates(&mut self, summarizer: &Summarizer, view: View) {
        for (sample, untraced) in summarizer.untraced_kernels() {
            let path = sample.region().and_then(|it| it.path.without_operators());
            let path = path.map_or(PathId::OUTSIDE, |it| self.paths.id_of(it));
            self.paths[path].work.untraced += untraced;
            let kernel = self.kernels.stats.get(&*view.name_of(sample));
            let durations = kernel.and_then(|it| self.kernels.times.get_mut(&(path, it)));
            if let Some(durations) = durations {
                durations.add_estimate(untraced.count, untraced.nanos);
            }
            let mut next = Some(path);
            while let Some(node) = next.map(|id| &mut self.paths[id]) {
                node.accuracy = node.accuracy.max(untraced.accuracy);
                next = node.parent;
            }
        }
    }

    /// The least accuracy of any path's GPU totals.
    pub(crate) fn accuracy(&self) -> Accuracy {
        let all = self.paths.ids().map(|id| self.paths[id].accuracy);
        all.max().unwrap_or_default()
    }
}
