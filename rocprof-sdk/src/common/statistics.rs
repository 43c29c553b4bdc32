use std::sync::Arc;
use std::time::Duration;

use rocprof_core::model::Losses;

use super::Histogram;

/// A running profile's totals so far. [`Profiler::statistics`](crate::Profiler::statistics) gives them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LiveStatistics {
    /// For each name, the regions that have finished.
    pub regions: Vec<LiveTotal>,
    /// For each `#[profile_kernel]` name, or else each symbol, the kernels that have finished.
    pub kernels: Vec<LiveTotal>,
    /// For each path of regions, in the order of their texts.
    pub paths: Vec<LivePath>,
    /// What has been lost.
    pub losses: Losses,
    /// Whether the profile is recording.
    pub is_recording: bool,
}

impl LiveStatistics {
    /// The total of the regions called `name`.
    pub fn region(&self, name: &str) -> Option<&LiveTotal> {
        self.regions.iter().find(|total| &*total.name == name)
    }

    /// The regions at a path, such as `step/load`.
    pub fn path(&self, path: &str) -> Option<&LivePath> {
        self.paths.iter().find(|total| &*total.path == path)
    }

    /// The total of the kernels called `name`.
    pub fn kernel(&self, name: &str) -> Option<&LiveTotal> {
        self.kernels.iter().find(|total| &*total.name == name)
    }
}

/// The regions or kernels of one name. Past 4,096 names, new ones are counted under `(others)`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LiveTotal {
    /// The name.
    pub name: Arc<str>,
    /// How many have finished.
    pub calls: u64,
    /// Their durations, added up. A region inside another of its name adds nothing.
    pub time: Duration,
    /// The longest of them.
    pub longest: Duration,
    /// For a region, the kernels launched in it and in those nested in it.
    pub kernels: u64,
    /// Those kernels' durations, added up.
    pub gpu_time: Duration,
}

/// The regions at one path. Past 1,000 paths, new ones are counted under `(others)`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LivePath {
    /// The regions' names from the outermost on, with `/` between them.
    pub path: Arc<str>,
    /// How long each finished call took on the host.
    pub host: Histogram,
    /// For each call, the durations of its kernels and those of the regions in it, added up.
    ///
    /// A call is here once its kernels have finished, and only if the GPU was traced from its start
    /// to its end. It is empty until the path has had a kernel.
    pub gpu: Histogram,
    /// The kernels that have finished, of all calls.
    pub kernels: u64,
    /// Those kernels' durations, added up.
    pub gpu_time: Duration,
}
