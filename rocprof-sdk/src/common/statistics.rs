use std::sync::Arc;
use std::time::Duration;

use rocprof_core::model::Losses;

/// A running profile's totals so far. [`Profiler::statistics`](crate::Profiler::statistics) gives them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LiveStatistics {
    /// For each name, the regions that have finished.
    pub regions: Vec<LiveTotal>,
    /// For each `#[profile_kernel]` name, or else each symbol, the kernels that have finished.
    pub kernels: Vec<LiveTotal>,
    /// What has been lost.
    pub losses: Losses,
}

impl LiveStatistics {
    /// The total of the regions called `name`.
    pub fn region(&self, name: &str) -> Option<&LiveTotal> {
        self.regions.iter().find(|total| &*total.name == name)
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
    /// Their durations, added up.
    pub time: Duration,
    /// The longest of them.
    pub longest: Duration,
    /// For a region, the kernels launched in it and in those nested in it.
    pub kernels: u64,
    /// Those kernels' durations, added up.
    pub gpu_time: Duration,
}
