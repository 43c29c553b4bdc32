//! The C interfaces of GPU vendors' profiling libraries, loaded at run time.
//!
//! Nothing here links to a vendor's library or decides what to record. It makes each call safe,
//! and hides the differences between versions.
//!
//! This crate is internal to `rocprof`, and promises nothing.

#![allow(unsafe_code, reason = "this crate is the foreign-function boundary")]

pub mod comgr;
pub mod cuda;
pub mod guard;
pub mod rocprofiler;
pub mod trace_decoder;

mod library;
mod markers;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use markers::MarkerLibrary;

/// A panic is stopped at the C boundary, so a lock is taken whatever became of its last holder.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
