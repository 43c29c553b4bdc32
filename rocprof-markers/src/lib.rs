//! Mark regions of a library, for whichever program later records them with rocprof.
//!
//! ```
//! #[rocprof_markers::region]
//! fn decode(batch: u32) {
//!     let _load = rocprof_markers::scope!("load", batch = batch);
//!     rocprof_markers::mark!("loaded");
//! }
//! ```
//!
//! This crate records nothing by itself. Its markers are recorded when the process has a profile:
//! one that the application starts with the `rocprof` crate or `rocprof.h`, or that of
//! `rocprof-rs run`. An application should use `rocprof`, which has the same markers.
//!
//! Markers cost next to nothing while no profile records, and never fail. They are not for use in
//! signal handlers. They work on 64-bit Linux with glibc, and compile to nothing on other targets
//! and with the cargo feature `disable`.

mod argument;
mod clock;
mod dispatch;
mod guards;
mod instances;
mod limits;
mod macros;
mod recorder;
mod site;
mod table;
mod thread;

/// Its kernels are shown under the region's name, and keep their symbols. `flops` and `bytes` are
/// `u64` expressions, evaluated on entry and only while recording, from which rates are worked out.
///
/// ```
/// #[rocprof_markers::profile_kernel(name = "axpy", flops = 2 * len, bytes = 12 * len)]
/// fn launch_axpy(len: u64) {}
/// ```
pub use rocprof_macros::markers_profile_kernel as profile_kernel;
/// A function's default name is its own, or `Type::method`. `name = "..."` gives another.
///
/// An `async fn`'s region follows its task from thread to thread, from its first poll until it
/// completes or is dropped.
pub use rocprof_macros::markers_region as region;

pub use crate::guards::{Context, Entered, FutureExt, InContext, InRegion, Scope};

/// What the macros expand to, and what `rocprof` builds its recorder on. None of it is promised.
#[doc(hidden)]
pub mod __private {
    pub use crate::argument::{Argument, Number, ToValue, Value, unraw};
    pub use crate::guards::{AsyncRegion, Scope, Task, TaskGuard};
    pub use crate::recorder::{ContextFrame, ContextSnapshot, Recorder, TaskId, Token};
    pub use crate::site::{Name, Site, SiteKind, SiteName, function_name};
    pub use crate::{dispatch::*, limits::ENABLED};

    pub mod clock {
        //! What markers read the time from.
        pub use crate::clock::*;
    }
    pub mod instances {
        //! How the instances of this crate in one process find the one that records.
        pub use crate::instances::*;
    }
    pub mod limits {
        //! What one thread can record.
        pub use crate::limits::*;
    }
    pub mod table {
        //! The C interface between those instances.
        pub use crate::table::*;
    }
    pub mod thread {
        //! The state of a thread that the inlined markers use.
        pub use crate::thread::*;
    }
}
