//! The C interfaces of GPU vendors' profiling libraries, and of MPI, Kokkos and OpenMP.
//!
//! Nothing here links to a vendor's library or decides what to record. It wraps each call, and
//! hides the differences between versions.
//!
//! A library that is opened by path is trusted to be the vendor's, as a linked one would be. Every
//! other condition that the types cannot prove is in the Safety section of an `unsafe fn`.
//!
//! This crate is internal to `rocprof`, and its API is not stable.

#![allow(unsafe_code, reason = "this crate is the foreign-function boundary")]

pub mod comgr;
pub mod cuda;
pub mod guard;
pub mod kokkos;
pub mod loader;
pub mod mpi;
pub mod ompt;
pub mod rocprofiler;
pub mod trace_decoder;

mod error;
mod library;
mod markers;
mod version;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::Error;
pub use library::{Library, has_global_symbol, place_of};
pub use markers::MarkerLibrary;
pub use version::Version;

/// Ignores poisoning: panics are caught at the C boundary, and the program carries on.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
