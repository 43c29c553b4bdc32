//! Mark regions of a program, and learn which GPU work each one caused.
//!
//! ```
//! use rocprof::{Format, Profiler};
//!
//! #[rocprof::region]
//! fn step(batch: u32) {
//!     let _load = rocprof::scope!("load", batch = batch);
//!     gemm(4096, 4096, 4096);
//!     rocprof::mark!("step done");
//!     rocprof::plot!("loss", 0.31);
//! }
//!
//! #[rocprof::profile_kernel(name = "gemm", flops = 2 * m * n * k)]
//! fn gemm(m: u64, n: u64, k: u64) { /* launches kernels */ }
//!
//! fn main() -> Result<(), rocprof::Error> {
//! #   let folder = tempfile::tempdir().unwrap();
//! #   std::env::set_current_dir(&folder).unwrap();
//!     let profiler = Profiler::builder()
//!         .output("train.rocprof")
//!         .export(Format::Perfetto)
//!         .start()?;
//!     step(0);
//!     println!("{}", profiler.finish()?.summary()?);
//!     Ok(())
//! }
//! ```
//!
//! A kernel belongs to the innermost region that its thread was in when it was *launched*, however
//! much later it runs. Nothing synchronises with the GPU.
//!
//! Markers cost next to nothing while no profile records, and never fail. After a thread's first
//! event they take no lock, allocate nothing and make no system call. They are not for use in
//! signal handlers.
//!
//! `ROCPROF_RS_OUTPUT=train.rocprof` profiles a program from load to exit, with no [`Profiler`] in
//! its code.
//!
//! # Cargo features
//!
//! | Feature | Effect |
//! |---|---|
//! | `disable` | Compiles every marker out, and keeps the API |
//! | `tracing` | `TracingLayer`, which makes `tracing` spans regions |
//! | `counter-files` | [`Builder::input`], which reads AMD's input files |
//! | `capture`, `csv`, `json`, `parquet`, `rocpd` | Those [`Format`]s. Perfetto is built in |
//! | `import` | [`Profile::open`] reads the files of AMD's profilers |
//! | `instructions` | Decoding thread traces, and adding up PC samples |
//!
//! # Stability
//!
//! What these pages show is kept by every later release. What they hide is not.

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
compile_error!("rocprof runs on Linux with glibc, as ROCm does");

mod budget;
mod buffer;
mod clock;
mod codec;
mod collector;
mod control;
mod copies;
mod counting;
mod descriptor;
mod error;
mod gate;
mod gpu;
mod id_map;
mod journal;
mod lifecycle;
mod limits;
mod marker;
mod measure;
mod options;
mod os;
mod process;
mod profiler;
mod recorder;
mod recovery;
mod session;
mod startup;
mod store;
mod sync;

pub mod profile;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

/// Its kernels are shown under the region's name, and keep their symbols. `flops` and `bytes` are
/// `u64` expressions, evaluated on entry and only while recording, from which rates are worked out.
///
/// ```
/// #[rocprof::profile_kernel(name = "axpy", flops = 2 * len, bytes = 12 * len)]
/// fn launch_axpy(len: u64) {}
/// ```
pub use rocprof_macros::profile_kernel;
/// A function's default name is its own, or `Type::method`. `name = "..."` gives another.
///
/// ```
/// struct Model;
///
/// impl Model {
///     #[rocprof::region]
///     fn forward(&self) {}
///
///     #[rocprof::region(name = "fetch")]
///     async fn next_batch(&self) {}
/// }
/// ```
///
/// An `async fn`'s region follows its task from thread to thread, from its first poll until it
/// completes or is dropped. So does that of a function that ends in an `async` block, boxed or
/// not, from the call.
pub use rocprof_macros::region;
pub use rocprof_profile::{Format, Profile, Summary, model};

pub use crate::collector::{LiveStatistics, LiveTotal};
pub use crate::error::{Error, ErrorKind};
#[cfg(feature = "tracing")]
pub use crate::marker::TracingLayer;
pub use crate::marker::{Context, Entered, FutureExt, InContext, InRegion, Scope};
pub use crate::measure::{MeasuredKernel, Measurement, Request};
pub use crate::options::{
    Builder, Clock, Domain, Forward, Gpu, PcSampling, Schedule, ThreadTrace, WhenFull,
};
pub use crate::profiler::Profiler;
