//! What the tool library does when a vendor's runtime loads it into a program that was not changed.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

pub use rocprof_sdk_sys::cuda::nvtx::Client as NvtxClient;
use rocprof_sdk_sys::guard;
pub use rocprof_sdk_sys::rocprofiler::{ConfigureArgs, RuntimeTables};

pub use crate::gpu::{ROCTX_SUFFIX, injection};
pub use crate::store::ledger::{VARIABLE as LEDGER_VARIABLE, read as read_ledger};
use crate::{copies, gpu, startup};

/// Starts the profile that the environment asks for, unless that has been tried.
pub fn start() {
    guard::run(|| startup::load(true));
}

/// Answers `InitializeInjectionNvtx2`.
pub fn serve_nvtx(client: NvtxClient) -> bool {
    guard::or(false, || {
        if let Some(owner) = copies::owner() {
            return owner.serve_nvtx(client);
        }
        startup::load(false);
        client.serve(gpu::on_nvtx)
    })
}

/// Answers `rocprofiler_configure`.
pub fn accept(invitation: &ConfigureArgs) -> *const c_void {
    guard::or(ptr::null(), || match copies::owner() {
        Some(owner) => owner.accept(invitation),
        None => invitation.accept(c"rocprof", start),
    })
}

/// Answers `rocprofiler_set_api_table`.
pub fn forward_tables(tables: &RuntimeTables) -> i32 {
    guard::or(0, || {
        gpu::forward_tables(tables).unwrap_or_else(|| {
            // With no SDK to invite the tool, the profile still starts or says why it cannot.
            start();
            0
        })
    })
}

/// The ROCTx function that the preloaded one of this name is to call.
pub fn roctx_function(name: &CStr) -> Option<NonNull<c_void>> {
    guard::or(None, || gpu::roctx_function(name))
}
