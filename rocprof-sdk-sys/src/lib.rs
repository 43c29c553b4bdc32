//! The C interfaces of GPU vendors' profiling libraries, loaded at run time.
//!
//! Nothing here links to a vendor's library or decides what to record. It makes each call safe,
//! and hides the differences between versions.

#![allow(unsafe_code, reason = "this crate is the foreign-function boundary")]

pub mod cuda;
pub mod rocprofiler;
pub mod trace_decoder;

mod library;
mod markers;
pub use markers::MarkerLibrary;
