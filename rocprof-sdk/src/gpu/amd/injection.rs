//! Gets the tool library into a program that was not changed.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use super::locate;

/// There are none without an SDK: a runtime that is told of a tool and finds no SDK aborts.
pub(super) fn variables(tool: &Path) -> Vec<(&'static str, OsString)> {
    let Ok(Some(sdk)) = locate::sdk() else {
        return Vec::new();
    };
    let mut variables = vec![
        extended("ROCP_TOOL_LIBRARIES", tool),
        ("ROCPROFILER_REGISTER_LIBRARY", sdk.path().into()),
    ];
    // Programs that link the old libroctx64, as PyTorch does, reach the SDK only this way.
    let name = format!("librocprofiler-sdk-roctx.so.{}", sdk.version().major);
    let roctx = sdk.path().with_file_name(name);
    variables.extend(roctx.exists().then(|| extended("LD_PRELOAD", &roctx)));
    variables
}

fn extended(name: &'static str, library: &Path) -> (&'static str, OsString) {
    let mut list = env::var_os(name).unwrap_or_default();
    if !list.is_empty() {
        list.push(":");
    }
    list.push(library);
    (name, list)
}
