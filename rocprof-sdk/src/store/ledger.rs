//! The list of the captures that the processes under one `rocprof-rs run` have begun.
//!
//! It is a file, so that processes on other machines can reach it too. Each entry ends in a NUL. It
//! is a capture's path, or a reservation: a mark of the profile that made it, `:`, and a path.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use hashbrown::HashSet;

use super::claim::process_name;
use crate::options;
use crate::os::clock;
use crate::os::descriptor::avoiding_standard_streams;

/// It names the list's file, which the command has made. It is not part of the API.
pub const VARIABLE: &str = "ROCPROF_RS__LEDGER";

/// The captures that a list holds, in the order in which they were begun or rotated.
pub fn read(ledger: &Path) -> Vec<PathBuf> {
    let (bytes, mut seen) = (fs::read(ledger).unwrap_or_default(), HashSet::new());
    let paths = entries(&bytes).filter(|entry| entry.starts_with(b"/") && seen.insert(*entry));
    paths.map(|path| OsStr::from_bytes(path).into()).collect()
}

/// A name for this process's capture that no other in the run has had, even one that has finished.
pub(super) fn unlisted(wanted: PathBuf) -> PathBuf {
    let Some(ledger) = options::path_variable(VARIABLE) else {
        return wanted;
    };
    // A device, such as /dev/null, serves every process.
    if fs::metadata(&wanted).is_ok_and(|found| !found.is_file()) {
        return wanted;
    }
    let others = (1..).map(|attempt| process_name(&wanted, attempt));
    let mut names = [wanted.clone()].into_iter().chain(others);
    let free = names.find(|name| reserve(&ledger, name).unwrap_or(true));
    free.unwrap_or(wanted)
}

pub(super) fn add(capture: &Path) {
    if let Some(ledger) = options::path_variable(VARIABLE)
        && let Ok(capture) = fs::canonicalize(capture)
    {
        // The capture is whole without it.
        append(&ledger, capture.as_os_str().as_bytes());
    }
}

/// Whether this was the first to ask for `name`. It needs no lock, which a stopped process could
/// hold for ever. `None` if the list is gone.
fn reserve(ledger: &Path, name: &Path) -> Option<bool> {
    let name = path::absolute(name).ok()?;
    let name = fs::canonicalize(name.parent()?)
        .ok()?
        .join(name.file_name()?);
    let name = name.as_os_str().as_bytes();
    let mark = format!("{}.{}:", std::process::id(), clock::boot_time().nanos());
    let reservation = [mark.as_bytes(), name].concat();
    append(ledger, &reservation)?;
    let is_for_name = |entry: &&[u8]| {
        let before = entry.strip_suffix(name);
        before.is_some_and(|mark| !mark.contains(&b'/'))
    };
    let bytes = fs::read(ledger).ok()?;
    Some(entries(&bytes).find(is_for_name)? == reservation)
}

/// One write, so that two processes' entries cannot mix.
fn append(ledger: &Path, entry: &[u8]) -> Option<()> {
    avoiding_standard_streams(|| {
        let mut ledger = OpenOptions::new().append(true).open(ledger).ok()?;
        ledger.write_all(&[entry, b"\0"].concat()).ok()
    })
}

fn entries(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == 0)
}
