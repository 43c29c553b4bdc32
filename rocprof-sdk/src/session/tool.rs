//! What the tool library does when a vendor's runtime loads it into a program that was not changed.

use std::ffi::{CStr, OsString, c_void};
use std::path::Path;
use std::ptr::{self, NonNull};

use rocprof_sdk_sys::cuda::nvtx;
use rocprof_sdk_sys::guard;
use rocprof_sdk_sys::rocprofiler::{ConfigureArgs, RuntimeTables};

use super::{instances, startup};
use crate::gpu;
use crate::marker::instances::TOOL_VARIABLE;

/// The variables that have the vendors' runtimes, and any marked code that finds no recorder, load
/// the tool library at `tool`.
pub fn injection(tool: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables = gpu::injection(tool);
    variables.extend(TOOL_VARIABLE.to_str().map(|name| (name, tool.into())));
    variables
}

/// Starts the profile that the environment asks for, unless that has been tried.
pub fn start() {
    guard::run(|| startup::load(true));
}

/// Answers `InitializeInjectionNvtx2`.
pub fn serve_nvtx(client: nvtx::Client) -> bool {
    guard::or(false, || {
        if let Some(owner) = instances::owner() {
            return owner.serve_nvtx(client);
        }
        startup::load(false);
        client.serve(gpu::on_nvtx)
    })
}

/// Answers `rocprofiler_configure`.
pub fn configure(arguments: &ConfigureArgs) -> *const c_void {
    guard::or(ptr::null(), || match instances::owner() {
        Some(owner) => owner.configure(arguments),
        None => arguments.accept(c"rocprof", start),
    })
}

/// Answers `rocprofiler_set_api_table`.
pub fn forward_tables(tables: &RuntimeTables) -> i32 {
    guard::or(0, || {
        gpu::forward_tables(tables).unwrap_or_else(|| {
            // With no SDK to configure the tool, the profile still starts or says why it cannot.
            start();
            0
        })
    })
}

/// The ROCTx function that the preloaded one of this name is to call.
pub fn roctx_function(name: &CStr) -> Option<NonNull<c_void>> {
    guard::or(None, || gpu::roctx_function(name))
}
