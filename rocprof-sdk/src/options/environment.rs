//! The `ROCPROF_RS_*` variables. Each overrides the builder option of its name.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Options, PREFIX, Setting};
use crate::Error;
use crate::os::{self, warn};

/// Where the profile that runs from load to exit is to go, if one is asked for.
pub(crate) fn requested_output() -> Option<PathBuf> {
    let (_, value) = variables().find(|(name, _)| name == "OUTPUT")?;
    Some(unwrapped(&value).into()).filter(|path| path != Path::new(""))
}

/// The value of one of the library's own variables.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|_| !os::is_privileged())
        .map(PathBuf::from)
}

pub(super) fn apply(options: &mut Options) -> Result<(), Error> {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let mut unknown = Vec::new();
    for (name, value) in variables() {
        // The output starts a profile of its own, and is not for those that the program starts later.
        if name == "OUTPUT" || name.starts_with('_') || value.is_empty() {
            continue;
        }
        let variable = format!("{PREFIX}{name}");
        match Setting::all().find(|setting| setting.variable() == variable) {
            Some(setting) => setting.set(options, unwrapped(&value), &variable)?,
            None => unknown.push(variable),
        }
    }
    if !unknown.is_empty() && !HAS_WARNED.swap(true, Relaxed) {
        let unknown = unknown.join(", ");
        warn(format_args!("ignoring {unknown}: there is no such option"));
    }
    Ok(())
}

/// Each name, without the prefix, and its value. A privileged program has none, or they would let
/// its user write files with its rights.
fn variables() -> impl Iterator<Item = (String, OsString)> {
    let trusted = env::vars_os().filter(|_| !os::is_privileged());
    trusted.filter_map(|(name, value)| Some((name.to_str()?.strip_prefix(PREFIX)?.into(), value)))
}

/// Takes off the quotes and the carriage return that `docker --env-file` and its like pass on.
pub fn unwrapped(value: &OsStr) -> &OsStr {
    OsStr::from_bytes(match value.as_bytes().trim_ascii() {
        [b'"', inside @ .., b'"'] | [b'\'', inside @ .., b'\''] => inside,
        bare => bare,
    })
}
