//! The kernels that each path of regions launched, nested regions included.

use std::cmp::Reverse;
use std::mem;

use hashbrown::HashMap;
use rocprof_core::Accumulator;

use crate::analysis::Analysis;
use crate::sheet::{Cell, Sheet};
use crate::sweep::kernels::KernelId;
use crate::sweep::paths::PathId;

/// The kernels of one path.
#[derive(Debug)]
pub(crate) struct RegionKernels {
    /// The names and durations of those with the most time, the heaviest first.
    pub(crate) heaviest: Vec<(KernelId, Accumulator)>,
    /// How many names there are in all.
    pub(crate) names: usize,
    /// The time of them all.
    pub(crate) nanos: u64,
}

impl RegionKernels {
    fn new(kernels: &HashMap<KernelId, Accumulator>, limit: usize) -> Self {
        let mut all = Vec::from_iter(kernels.iter().map(|(&id, &durations)| (id, durations)));
        all.sort_unstable_by_key(|(id, durations)| (Reverse(durations.total()), *id));
        Self {
            names: all.len(),
            nanos: all
                .iter()
                .map(|it| it.1.total())
                .fold(0, u64::saturating_add),
            heaviest: all[..limit.min(all.len())].to_vec(),
        }
    }
}

impl Analysis<'_> {
    /// Up to `limit` kernels for each path that has any.
    pub(crate) fn region_kernels(&self, limit: usize) -> HashMap<PathId, RegionKernels> {
        let mut pending = HashMap::<_, HashMap<_, _>>::new();
        for (&(path, kernel), &durations) in &self.tallies.kernels.times {
            pending.entry(path).or_default().insert(kernel, durations);
        }
        let (paths, mut found) = (&self.tallies.paths, HashMap::new());
        // Children come first, and each hands its table on to its parent.
        for path in paths.ids().rev() {
            let Some(mut kernels) = pending.remove(&path) else {
                continue;
            };
            found.insert(path, RegionKernels::new(&kernels, limit));
            if let Some(parent) = paths[path].parent {
                let sum = pending.entry(parent).or_default();
                if sum.len() < kernels.len() {
                    mem::swap(sum, &mut kernels);
                }
                for (kernel, durations) in kernels {
                    *sum.entry(kernel).or_default() += &durations;
                }
            }
        }
        found
    }

    /// A row for each of the `limit` heaviest kernels of each of `paths`.
    pub(crate) fn region_kernels_sheet(&self, paths: &[PathId], limit: usize) -> Sheet {
        let (kernels, short_names) = (self.region_kernels(limit), self.short_names());
        let mut rows = Vec::new();
        for (&path, all) in paths.iter().filter_map(|it| kernels.get_key_value(it)) {
            rows.extend(
                all.heaviest
                    .iter()
                    .map(|&(id, it)| (path, all.nanos, id, it)),
            );
        }
        let accuracy = |path: PathId| self.tallies.paths[path].accuracy;
        Sheet::of(&rows)
            .column("Calls", "calls", |&(path, .., it)| {
                Cell::Count(it.count()).with_accuracy(accuracy(path))
            })
            .column("GPU time", "gpu_ns", |&(path, .., it)| {
                Cell::Nanos(it.total()).with_accuracy(accuracy(path))
            })
            .column("Of the region", "percent", |&(_, all, _, it)| {
                Cell::share(it.total(), all)
            })
            .column("Mean", "mean_ns", |(.., it)| {
                // A kernel without a time is counted as 0, which would lower the mean.
                Cell::Nanos(it.mean()).when(it.min() > 0)
            })
            .column("Region", "path", |&(path, ..)| {
                Cell::Text(self.tallies.paths.title(path))
            })
            .column("Kernel", "name", |&(.., id, _)| {
                Cell::kernel(self.tallies.kernels.stats.key(id), &short_names)
            })
            .column_if(self.is_sampled(), "", "accuracy", |&(path, ..)| {
                Cell::text(accuracy(path).key())
            })
            .sheet
    }
}
