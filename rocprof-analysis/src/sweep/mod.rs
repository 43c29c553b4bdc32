//! Sweeps each GPU's work and each thread's events in time order, and adds up the results.

pub(crate) mod analyzer;
pub(crate) mod cost;
pub(crate) mod device;
mod estimates;
pub(crate) mod functions;
pub(crate) mod gap;
mod host;
pub(crate) mod kernels;
pub(crate) mod paths;
pub(crate) mod reliability;
mod windows;

use std::sync::Arc;

use rocprof_core::model::Process;

use self::cost::Costs;
use self::device::Device;
use self::functions::Functions;
use self::kernels::Kernels;
use self::paths::Paths;

/// The results of the sweeps. Their size depends on the number of names and devices only.
#[derive(Debug, Default)]
pub(crate) struct Tallies {
    pub(crate) paths: Paths,
    pub(crate) kernels: Kernels,
    pub(crate) functions: Functions,
    pub(crate) devices: Vec<Device>,
    pub(crate) costs: Costs,
    /// For each run, how many of its dispatches are judged.
    pub(crate) judged_dispatches: Vec<u64>,
    /// The runs whose gaps may not be idle time, each with the reason.
    pub(crate) unreliable: Vec<(Arc<Process>, String)>,
}
