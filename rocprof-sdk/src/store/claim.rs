//! Takes an output path without destroying anything that may still be wanted.
//!
//! A running profile holds a lock on its file, and a later one takes another name. A file that is
//! no capture is refused. An earlier capture is replaced if it is complete and stale, or this
//! process's own. Otherwise it is a crashed run's or a sibling process's, and is moved aside.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rocprof_profile::capture;

use super::file::{CaptureFile, Kind, cannot_write};
use super::with_infix;
use crate::error::tell;
use crate::{Error, process};

/// A capture finished this shortly before the process began is taken for a sibling's.
const SIBLING_WINDOW: Duration = Duration::from_secs(2);
const MAX_ATTEMPTS: u32 = 100;

/// An inode, with this process's id on top to keep a forked child from matching.
static REPLACEABLE: AtomicU64 = AtomicU64::new(0);

enum Attempt {
    Claimed(File, Kind),
    InUse,
    /// The path has been cleared, or changed under us.
    Again,
}

pub(super) fn claim(wanted: &Path) -> Result<CaptureFile, Error> {
    let wanted = fs::canonicalize(wanted)
        .or_else(|_| std::path::absolute(wanted))
        .map_err(|error| cannot_write(wanted, error))?;
    let mut path = wanted.clone();
    let mut renames = 0;
    for _ in 0..MAX_ATTEMPTS {
        match attempt(&path).map_err(|error| cannot_write(&path, error))? {
            Attempt::Claimed(file, kind) => {
                if path != wanted {
                    let (wanted, path) = (wanted.display(), path.display());
                    tell(format_args!(
                        "another profile is writing {wanted}, so this goes to {path}"
                    ));
                }
                return CaptureFile::new(file, path, kind);
            }
            Attempt::InUse => {
                renames += 1;
                path = process_name(&wanted, renames);
            }
            Attempt::Again => {}
        }
    }
    Err(cannot_write(
        &wanted,
        "it is a broken link, or too many processes are contending for it",
    ))
}

/// `wanted` with this process's id. Processes on several machines can have one id, so there is a
/// name for each attempt, counted from 1.
pub(super) fn process_name(wanted: &Path, attempt: u32) -> PathBuf {
    let pid = std::process::id();
    match attempt {
        1 => with_infix(wanted, format_args!("pid{pid}")),
        _ => with_infix(wanted, format_args!("pid{pid}-{attempt}")),
    }
}

/// Lets this process's next profile delete `file`, if it is given the same path.
pub(super) fn let_next_profile_replace(file: &CaptureFile) {
    REPLACEABLE.store(claim_mark(file.inode()), Relaxed);
}

fn attempt(path: &Path) -> io::Result<Attempt> {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    let (file, is_new) = match options.clone().create_new(true).open(path) {
        Ok(file) => (file, true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => match options.open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Attempt::Again),
            file => (file?, false),
        },
        Err(error) => return Err(error),
    };
    if !file.metadata()?.is_file() {
        return Ok(Attempt::Claimed(file, Kind::Special));
    }
    let is_locked = match file.try_lock() {
        Ok(()) => true,
        Err(TryLockError::WouldBlock) => return Ok(Attempt::InUse),
        // Some network file systems have no locks.
        Err(TryLockError::Error(_)) => false,
    };
    let found = file.metadata()?;
    if !fs::metadata(path).is_ok_and(|now| now.ino() == found.ino()) {
        return Ok(Attempt::Again);
    }
    if found.len() == 0 {
        return Ok(if is_locked || is_new {
            Attempt::Claimed(file, Kind::Regular)
        } else {
            Attempt::InUse
        });
    }

    let mut start = [0; 8];
    let start_len = file.read_at(&mut start, 0)?;
    if !capture::is_capture(&start[..start_len]) {
        return Err(io::Error::other(
            "a file that is not a capture is there, and is left alone",
        ));
    }
    match (is_complete(&file, &found), is_locked) {
        (false, false) => return Ok(Attempt::InUse),
        // Removed, not emptied: an earlier `Profile` may still be reading it.
        (true, _) if is_ours_or_stale(&found) => fs::remove_file(path)?,
        _ => move_aside(path)?,
    }
    Ok(Attempt::Again)
}

fn is_complete(file: &File, found: &Metadata) -> bool {
    let mut tail = [0; capture::TRAILER_LEN];
    let offset = found.len().saturating_sub(tail.len() as u64);
    file.read_exact_at(&mut tail, offset).is_ok() && capture::ends_in_trailer(&tail)
}

fn is_ours_or_stale(found: &Metadata) -> bool {
    let age = found
        .modified()
        .ok()
        .and_then(|at| process::start_time().duration_since(at).ok());
    claim_mark(found.ino()) == REPLACEABLE.load(Relaxed)
        || age.is_some_and(|age| age > SIBLING_WINDOW)
}

fn claim_mark(inode: u64) -> u64 {
    inode ^ u64::from(std::process::id()).rotate_right(24)
}

fn move_aside(path: &Path) -> io::Result<()> {
    let mut names = (1..u32::MAX).map(|number| with_infix(path, format_args!("prev{number}")));
    let aside = names
        .find(|name| !name.exists())
        .ok_or(io::ErrorKind::AlreadyExists)?;
    fs::rename(path, &aside)?;
    tell(format_args!(
        "the capture that was at {} is now {}",
        path.display(),
        aside.display()
    ));
    Ok(())
}
