//! Just enough GPU for examples, tests and benchmarks: streams, buffers, graphs and five kernels.
//!
//! HIP or the CUDA driver is loaded at run time, so this builds anywhere. It knows nothing of the
//! profiler, which sees its work as it would see any program's.
//!
//! ```no_run
//! let gpu = example_gpu::Gpu::open()?;
//! let stream = gpu.stream()?;
//! let numbers = gpu.buffer(4)?;
//! stream.iota(&numbers, 10)?;
//! assert_eq!(stream.download(&numbers)?, [10, 11, 12, 13]);
//! # Ok::<(), example_gpu::Error>(())
//! ```

#![allow(unsafe_code, reason = "this crate is a foreign-function wrapper")]

pub mod cpu;
mod device;
mod driver;
mod error;
mod hiprtc;
mod stream;

pub use device::{Buffer, Gpu};
pub use driver::Vendor;
pub use error::{Error, Result};
pub use stream::{Graph, Stream};
