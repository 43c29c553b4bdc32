//! What rocprof's end-to-end tests share.
//!
//! A profiler is process-wide state, and so is a GPU runtime, so most tests run their body in a
//! process of its own: see [`isolated`] and [`Program`]. A [`Level`] gives that process a GPU.

pub mod thread_trace;

mod c_library;
mod level;
mod libraries;
mod outline;
mod program;
mod real_sdk;
mod stand_in;
mod toolkit;

pub use c_library::{
    c_libraries, install, root, shared_library, static_library, stdout_of, strict,
};
pub use level::Level;
pub use outline::outline;
pub use program::{Outcome, Program, Running, Skipped, isolated, skip};
pub use real_sdk::{rocm_path, table_entries, table_headers};
pub use stand_in::Generation;
pub use toolkit::Toolkit;
