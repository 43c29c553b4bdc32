//! What rocprof's own C library and command use.

pub mod binding;
pub mod ctl;
pub mod recovery;
pub mod settings;
pub mod tool;

pub use crate::gpu::{Diagnostics, diagnose, list_counters};
pub use crate::options::check_plan;
pub use crate::os::{Allocator, shielded, shielded_with_stack};
pub use crate::session::startup::{ignore_environment, keep_constructor, want_registration};
