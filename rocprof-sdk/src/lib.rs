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
//! Profiles are recorded on 64-bit Linux with glibc. On other targets a program still builds: its
//! markers do nothing, and [`Builder::start`] returns an error. A library that only marks itself
//! should depend on `rocprof-markers`, which has the same markers and builds much faster.
//!
//! # Cargo features
//!
//! | Feature | Effect |
//! |---|---|
//! | `disable` | Compiles every marker out, and keeps the API |
//! | `tracing` | `TracingLayer`, which makes `tracing` spans regions |
//! | `counter-files` | [`Builder::input`], which reads AMD's input files |
//! | `source-lines` | Names OpenMP's regions by function and line |
//! | `capture`, `csv`, `json`, `parquet`, `rocpd` | Those [`Format`]s. Perfetto is built in |
//! | `import` | [`Profile::open`] reads the files of AMD's profilers |
//! | `instructions` | Decoding thread traces, and adding up PC samples |
//!
//! # Stability
//!
//! What these pages show is kept by every later release. What they hide is not.

// On other targets, much of `common` and `options` has no user.
#![cfg_attr(not(recorder), allow(unused, unreachable_pub))]

// From the bottom up. Each uses only those before it.
mod common;

#[cfg(recorder)]
mod os;

mod options;

#[cfg(recorder)]
mod ctl;

#[cfg(recorder)]
mod buffer;

#[cfg(recorder)]
mod journal;

#[cfg(recorder)]
mod recorder;

#[cfg(recorder)]
mod gpu;

#[cfg(recorder)]
mod hpc;

#[cfg(recorder)]
mod store;

#[cfg(recorder)]
mod collector;

#[cfg_attr(not(recorder), path = "session/unsupported.rs")]
mod session;

mod api;

/// What the attributes expand to, and what rocprof's own C library and command use.
///
/// None of it is promised. Those crates ask for exactly this version.
#[doc(hidden)]
pub mod __private {
    #[cfg(recorder)]
    pub use crate::api::private::*;

    /// There is no constructor on this target.
    #[cfg(not(recorder))]
    pub fn keep_constructor() {}
    pub use rocprof_markers as markers;
    pub use rocprof_markers::__private::*;
}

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
use rocprof_markers::__private as marker;
#[doc(inline)]
pub use rocprof_markers::{Context, Entered, FutureExt, InContext, InRegion, Scope};
pub use rocprof_profile::{Format, Profile, Summary, model};

#[cfg(feature = "tracing")]
pub use crate::api::TracingLayer;
pub use crate::api::{Profiler, profile};
pub use crate::common::{
    Error, ErrorKind, Histogram, LivePath, LiveStatistics, LiveTotal, MeasuredKernel, Measurement,
};
pub use crate::options::{
    Builder, Clock, Domain, Forward, Gpu, Graphs, PcSampling, Request, Schedule, ThreadTrace,
    WhenFull,
};
