//! NVIDIA's CUPTI 12 and 13, the CUDA driver's device queries, and NVTX.
//!
//! A tool [opens](Cupti::open) the library once and gives it a [`Listener`]. For each profile it
//! [subscribes](Cupti::subscribe), and turns on the callbacks and records that it wants.

pub mod nvtx;

mod abi;
mod activity;
mod buffers;
mod callback;
mod cupti;
mod driver;
mod functions;
mod launch;
mod memory;
mod metrics;
mod nvtx_entries;
mod nvtx_payloads;
mod nvtx_table;
mod pc_sampling;
mod stream_names;

#[cfg(test)]
mod tests;

pub use activity::{Activity, ActivityKind, Kernel, Location, Replay, Transfer, TransferKind};
pub use buffers::BufferLimits;
pub use callback::{Api, ApiCall, Listener, Resource, Subscription};
pub use cupti::Cupti;
pub use driver::{Context, Device, Driver, current_device};
pub use functions::{GraphAction, LaunchForm, Purpose};
pub use launch::{KernelLaunch, ThreadResources};
pub use memory::{MemoryCall, MemoryForm};
pub use metrics::{Chip, MetricKind, MetricSet, RangeProfiler, RangeScope};
pub use pc_sampling::{PcSamples, Sampler};
