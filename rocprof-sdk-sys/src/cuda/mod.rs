//! NVIDIA's CUPTI 12 and 13, the little of the driver that describes a device, and NVTX.
//!
//! A tool [opens](Cupti::open) the library once and gives it a [`Listener`]. For each profile it
//! [subscribes](Cupti::subscribe), and turns on the callbacks and records that it wants.

pub mod nvtx;

mod abi;
mod activity;
mod callback;
mod cupti;
mod driver;
mod error;
mod launch;
mod loan;
mod metrics;
mod pc_sampling;
mod stream_names;

#[cfg(test)]
mod tests;

pub use activity::{Activity, ActivityKind, Kernel, Place, Transfer, TransferKind};
pub use callback::{Api, ApiCall, Listener, Resource, Subscription};
pub use cupti::Cupti;
pub use driver::{Device, Driver};
pub use error::Error;
pub use launch::KernelLaunch;
pub use metrics::{Chip, Extent, MetricKind, MetricSet, RangeProfiler, current_device};
pub use pc_sampling::{PcSamples, Sampler};
