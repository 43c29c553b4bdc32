//! The event model and the capture format: what a recorder and a reader of profiles share.
//!
//! Every input becomes one stream of [`model::Event`]s, pushed into a [`Sink`].
//!
//! This crate is internal, and promises nothing. Use it through `rocprof`, which re-exports what
//! is promised.

#![forbid(unsafe_code)]

pub mod by_address;
pub mod capture;
pub mod kernel_name;
pub mod model;
pub mod secrets;
pub mod text;

mod accumulator;
mod catalog;
mod error;
mod interner;
mod sink;

pub use accumulator::Accumulator;
pub use catalog::Catalog;
pub use error::{About, Error};
pub use interner::{Id, Interner};
pub use kernel_name::NameStyle;
pub use sink::Sink;

/// The major version of the capture format that this release writes and reads.
pub const FORMAT_VERSION: u8 = 1;

/// A capture records a non-zero exit status as a notice: this text, and then the status.
pub const FAILURE_NOTICE: &str = "the program exited with status";

/// Begins the notice of a rank that called `MPI_Abort`. The error code follows.
#[doc(hidden)]
pub const ABORT_NOTICE: &str = "the program called MPI_Abort with the code";

/// How long the end of a failing rank is kept from its launcher, which would kill the other ranks.
/// By then they have written down where they are waiting, and have clearly outlived it.
#[doc(hidden)]
pub const LAST_WRITES: std::time::Duration = std::time::Duration::from_millis(500);
