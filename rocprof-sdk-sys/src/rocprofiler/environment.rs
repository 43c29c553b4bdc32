//! The variables that configure the SDK and the runtimes at start-up, and are then restored.

use std::env;
use std::ffi::{OsStr, OsString};
use std::sync::Mutex;

use crate::lock;

/// Makes a starting runtime load the SDK. The SDK sets it when a tool registers.
pub(super) const FORCE_LOAD: &str = "ROCPROFILER_REGISTER_FORCE_LOAD";
/// Where that runtime finds the SDK. Without it, it tries the unversioned name and may abort.
pub const SDK_PATH: &str = "ROCPROFILER_REGISTER_LIBRARY";
/// At 0, the SDK neither sets [`SDK_PATH`] nor warns that it has another value.
pub const SETS_SDK_PATH: &str = "ROCPROFILER_SET_ROCPROFILER_REGISTER_LIBRARY";

/// Each changed variable, with the value that the program had for it.
static ORIGINALS: Mutex<Vec<(&str, Option<OsString>)>> = Mutex::new(Vec::new());

/// Saves the value of `name` for [`restore_environment`].
pub(super) fn preserve(name: &'static str) {
    let mut originals = lock(&ORIGINALS);
    if originals.iter().all(|&(known, _)| known != name) {
        originals.push((name, env::var_os(name)));
    }
}

/// Sets a variable until [`restore_environment`].
///
/// # Safety
/// As for [`env::set_var`]: no other thread may use the environment through the C library.
pub unsafe fn set_until_hsa_starts(name: &'static str, value: impl AsRef<OsStr>) {
    preserve(name);
    // SAFETY: the caller's promise.
    unsafe { env::set_var(name, value) };
}

/// Restores the variables that registering changed. All have been read once HSA passes its table.
///
/// # Safety
/// As for [`set_until_hsa_starts`].
pub unsafe fn restore_environment() {
    for (name, original) in lock(&ORIGINALS).drain(..) {
        // SAFETY: the caller's promise.
        unsafe {
            match original {
                Some(value) => env::set_var(name, value),
                None => env::remove_var(name),
            }
        }
    }
}
