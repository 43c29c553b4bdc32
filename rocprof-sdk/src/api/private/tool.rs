//! What the tool library exports, and what the command needs to have it loaded.

pub use rocprof_sdk_sys::cuda::nvtx::Client as NvtxClient;
pub use rocprof_sdk_sys::rocprofiler::{ConfigureArgs, RuntimeTables};

pub use crate::gpu::ROCTX_SUFFIX;
pub use crate::session::tool::*;
pub use crate::store::ledger::{VARIABLE as LEDGER_VARIABLE, read as read_ledger};
