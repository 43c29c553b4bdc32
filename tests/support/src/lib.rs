//! What rocprof's end-to-end tests share.
//!
//! A profiler is process-wide state, and so is a GPU runtime, so most tests run their body in a
//! process of its own: see [`isolated`] and [`Program`]. A [`Level`] gives that process a GPU.

pub mod mpi_job;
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

/// Lets either MPI run more ranks than there are cores, as any user, over shared memory alone.
pub const MPI_ON_LOOPBACK: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("UCX_TLS", "self,sm"),
];
