//! What rocprof's end-to-end tests share.
//!
//! A profiler is process-wide state, and so is a GPU runtime, so most tests run their body in a
//! process of its own: see [`isolated`] and [`Program`].

mod program;

pub use program::{Outcome, Program, Running, isolated};
