//! The variables that steer the SDK and the runtimes as they start. Each is put back afterwards.

use std::env;
use std::ffi::{OsStr, OsString};
use std::sync::Mutex;

use crate::lock;

/// Has a starting runtime load the SDK. The SDK sets it when a tool registers.
pub(super) const FORCE_LOAD: &str = "ROCPROFILER_REGISTER_FORCE_LOAD";
/// Where that runtime finds it. Without this it tries the unversioned name, and aborts if that fails.
pub const SDK_PATH: &str = "ROCPROFILER_REGISTER_LIBRARY";
/// At 0, the SDK neither sets [`SDK_PATH`] nor warns that it has another value.
pub const SETS_SDK_PATH: &str = "ROCPROFILER_SET_ROCPROFILER_REGISTER_LIBRARY";

/// Each changed variable, with the value that the program had for it.
static ORIGINALS: Mutex<Vec<(&str, Option<OsString>)>> = Mutex::new(Vec::new());

/// Has [`restore_environment`] undo whatever becomes of `name` from now on.
pub(super) fn preserve(name: &'static str) {
    let mut originals = lock(&ORIGINALS);
    if originals.iter().all(|&(known, _)| known != name) {
        originals.push((name, env::var_os(name)));
    }
}

/// Sets a variable until [`restore_environment`]. Call it only while the SDK is starting.
pub fn set_until_hsa_starts(name: &'static str, value: impl AsRef<OsStr>) {
    preserve(name);
    // SAFETY: the SDK calls `setenv` as it starts, so this adds no race that was not there.
    unsafe { env::set_var(name, value) };
}

/// Undoes what registering did to the environment. Call it when HSA hands over its table: every
/// variable has been read by then.
pub fn restore_environment() {
    for (name, original) in lock(&ORIGINALS).drain(..) {
        // SAFETY: the SDK calls `setenv` at this same point, and glibc frees no old value.
        unsafe {
            match original {
                Some(value) => env::set_var(name, value),
                None => env::remove_var(name),
            }
        }
    }
}
