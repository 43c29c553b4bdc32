//! Gets the tool library into a program that was not changed.
//!
//! A program may bring its own ROCm, as PyTorch's wheels do, and the SDK has to match its HIP. So
//! the environment names none of ROCm's libraries. The tool library takes the place of the SDK and
//! of ROCTx, and finds the real ones from inside the process.

use std::ffi::{CStr, OsString, c_void};
use std::path::Path;
use std::ptr::NonNull;
use std::{env, fs};

use once_cell::sync::OnceCell;
use rocprof_sdk_sys::Library;
use rocprof_sdk_sys::rocprofiler::{self, RuntimeTables};

use super::{driver, locate};
use crate::os::process::extended;

/// Added to the tool library's path, this names the small library that has ROCTx's functions.
pub const ROCTX_SUFFIX: &str = ".roctx";

pub(super) fn variables(tool: &Path) -> Vec<(&'static str, OsString)> {
    // The SDK drops the last of several tools, unless a colon follows it.
    let mut tools = extended("ROCP_TOOL_LIBRARIES", tool.as_os_str());
    tools.1.push(":");
    let mut variables = vec![tools];
    if env::var_os(rocprofiler::SDK_PATH).is_none() {
        variables.push((rocprofiler::SDK_PATH, tool.into()));
        variables.push((rocprofiler::SETS_SDK_PATH, "0".into()));
    }
    // Programs that link the old libroctx64, as PyTorch does, reach the SDK only this way.
    if fs::exists(driver::DEVICE).unwrap_or(false) || matches!(locate::sdk(), Ok(Some(_))) {
        let roctx = OsString::from_iter([tool.as_os_str(), ROCTX_SUFFIX.as_ref()]);
        variables.push(extended("LD_PRELOAD", &roctx));
    }
    variables
}

/// Hands a runtime's tables to the SDK of the program's ROCm. `None` if there is none to be used.
pub(crate) fn forward_tables(tables: &RuntimeTables) -> Option<i32> {
    static SDK: OnceCell<rocprofiler::Sdk> = OnceCell::new();
    let sdk = SDK.get_or_try_init(|| locate::sdk().ok().flatten().ok_or(()));
    sdk.ok()?.set_api_table(tables).ok()
}

/// A function of the ROCTx that belongs to the program's ROCm.
pub(crate) fn roctx_function(name: &CStr) -> Option<NonNull<c_void>> {
    let mut paths = locate::roctx_paths().into_iter();
    paths.find_map(|path| Library::load(&path)?.symbol(name))
}
