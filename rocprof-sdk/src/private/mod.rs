//! What the macros expand to, and what rocprof's own C library and command use.
//!
//! None of it is promised. Those crates ask for exactly this version.

pub mod binding;
pub mod recovery;
pub mod settings;
pub mod tool;

pub use crate::counting::check_plan;
pub use crate::gpu::{Checkup, diagnose, list_counters};
pub use crate::marker::{
    Argument, AsyncRegion, Name, Number, Scope, Site, SiteKind, SiteName, Task, ToValue, Value,
    unraw,
};
pub use crate::os::{Allocator, sheltered, shielded};
pub use crate::recorder::{ENABLED, is_recording, mark, plot};
pub use crate::startup::{ignore_environment, want_registration};
