//! The list of the captures that the processes under one `rocprof-rs run` have begun.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::claim::process_name;
use crate::options;

/// It names the list's file, which the command has made. It is no part of the API.
pub const VARIABLE: &str = "ROCPROF_RS__LEDGER";

/// The captures that a list holds, in the order in which they were begun.
pub fn read(ledger: &Path) -> Vec<PathBuf> {
    let bytes = fs::read(ledger).unwrap_or_default();
    let paths = bytes
        .split(|&byte| byte == 0)
        .filter(|path| !path.is_empty());
    paths.map(|path| OsStr::from_bytes(path).into()).collect()
}

/// A name for this process's capture that no other in the run has had, even one that has finished.
pub(super) fn unlisted(wanted: PathBuf) -> PathBuf {
    let listed = options::path_variable(VARIABLE)
        .map(|ledger| read(&ledger))
        .unwrap_or_default();
    let is_listed =
        |path: &PathBuf| fs::canonicalize(path).is_ok_and(|path| listed.contains(&path));
    let others = (1..).map(|attempt| process_name(&wanted, attempt));
    let free = [wanted.clone()]
        .into_iter()
        .chain(others)
        .find(|name| !is_listed(name));
    free.unwrap_or(wanted)
}

pub(super) fn add(capture: &Path) {
    if let Some(ledger) = options::path_variable(VARIABLE)
        && let Ok(mut ledger) = OpenOptions::new().append(true).open(ledger)
        && let Ok(capture) = fs::canonicalize(capture)
    {
        // One write, so that two processes' entries cannot mix. The capture is whole without it.
        let _ = ledger.write_all(&[capture.as_os_str().as_bytes(), b"\0"].concat());
    }
}
