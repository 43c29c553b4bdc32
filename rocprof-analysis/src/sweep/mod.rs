//! Goes through each GPU's work and each thread's events in order of time, and adds up what it finds.

pub(crate) mod analyzer;
pub(crate) mod device;
pub(crate) mod functions;
pub(crate) mod gap;
mod host;
pub(crate) mod kernels;
pub(crate) mod paths;
pub(crate) mod stake;
pub(crate) mod trust;

use std::sync::Arc;

use rocprof_core::model::Process;

use self::device::Device;
use self::functions::Functions;
use self::kernels::Kernels;
use self::paths::Paths;
use self::stake::Stakes;

/// What the sweeps add up. Its size follows the number of names and devices, not of events.
#[derive(Debug, Default)]
pub(crate) struct Tallies {
    pub(crate) paths: Paths,
    pub(crate) kernels: Kernels,
    pub(crate) functions: Functions,
    pub(crate) devices: Vec<Device>,
    pub(crate) stakes: Stakes,
    /// The runs whose gaps need not be idle time, each with the reason.
    pub(crate) doubts: Vec<(Arc<Process>, String)>,
}
