//! Takes an output path without destroying anything that may still be wanted.
//!
//! A running profile holds a lock on its file, and a later one takes another name. A file that is
//! no capture is never touched. An earlier capture is moved aside, unless [`Naming`] lets it go.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rocprof_profile::Format;

use super::file::{CaptureFile, Kind, cannot_write};
use super::numbering::Numbering;
use super::{earlier, is_taken, with_infix};
use crate::Error;
use crate::os::descriptor::{Descriptor, FileId};
use crate::os::{process, warn};

/// A capture finished this shortly before the process began is taken for a sibling's.
const SIBLING_WINDOW: Duration = Duration::from_secs(2);
const MAX_ATTEMPTS: u32 = 100;

/// This process's last capture of a typed name: its inode, with the process's id on top to keep a
/// forked child from matching.
static PREVIOUS: AtomicU64 = AtomicU64::new(0);

/// Where a path came from, which decides what may be deleted to make room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Naming {
    /// We made the name up, or it was meant to differ from run to run. Nothing is deleted.
    Generated,
    /// The user gave it to a flight recorder or a rotation, whose restart must keep the last run's
    /// end. Only this process's previous profile is deleted.
    TypedForService,
    /// The user gave it. An earlier run that succeeded is deleted too.
    Typed,
}

enum Attempt {
    Claimed(Descriptor, Kind),
    InUse,
    Foreign(io::Error),
    /// The path has been cleared, or changed under us.
    Again,
}

pub(super) fn claim(wanted: &Path, mut naming: Naming) -> Result<CaptureFile, Error> {
    let wanted = fs::canonicalize(wanted)
        .or_else(|_| std::path::absolute(wanted))
        .map_err(|error| cannot_write(wanted, error))?;
    let mut path = wanted.clone();
    let (mut renames, mut obstacle) = (0, None);
    for _ in 0..MAX_ATTEMPTS {
        let found = match attempt(&path, naming).map_err(|error| cannot_write(&path, error))? {
            Attempt::Claimed(descriptor, kind) => {
                if let Some(obstacle) = obstacle {
                    let (wanted, path) = (wanted.display(), path.display());
                    warn(format_args!("{obstacle} {wanted}, so this goes to {path}"));
                }
                if naming != Naming::Generated {
                    PREVIOUS.store(claim_mark(descriptor.id()), Relaxed);
                }
                return Ok(CaptureFile::new(descriptor, path, kind));
            }
            Attempt::Again => continue,
            Attempt::InUse => "another profile is writing",
            Attempt::Foreign(_) if naming == Naming::Generated => "another file is at",
            Attempt::Foreign(error) => return Err(cannot_write(&path, error)),
        };
        obstacle.get_or_insert(found);
        renames += 1;
        (path, naming) = (process_name(&wanted, renames), Naming::Generated);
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

fn attempt(path: &Path, naming: Naming) -> io::Result<Attempt> {
    let open_existing = || File::options().read(true).write(true).open(path);
    let (mut descriptor, is_new) = match Descriptor::open(|| File::create_new(path)) {
        Ok(descriptor) => (descriptor, true),
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        Err(_) => match Descriptor::open(open_existing) {
            Ok(descriptor) => (descriptor, false),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Attempt::Again),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Ok(Attempt::Foreign(error));
            }
            Err(error) => return Err(error),
        },
    };
    let Some(file) = descriptor.get() else {
        return Ok(Attempt::Again);
    };
    if !file.metadata()?.is_file() {
        return Ok(Attempt::Claimed(descriptor, Kind::Special));
    }
    let is_locked = match file.try_lock() {
        Ok(()) => true,
        Err(TryLockError::WouldBlock) => return Ok(Attempt::InUse),
        // Some network file systems have no locks.
        Err(TryLockError::Error(_)) => false,
    };
    let found = file.metadata()?;
    if !fs::metadata(path).is_ok_and(|now| FileId::of(&now) == FileId::of(&found)) {
        return Ok(Attempt::Again);
    }
    if found.len() == 0 {
        return Ok(if is_locked || is_new {
            Attempt::Claimed(descriptor, Kind::Regular)
        } else {
            Attempt::InUse
        });
    }
    if !earlier::is_capture(file) {
        let cause = "a file that is not a capture is there, and is left alone";
        return Ok(Attempt::Foreign(io::Error::other(cause)));
    }
    if !is_locked && !earlier::is_closed(file) {
        return Ok(Attempt::InUse);
    }

    // The last part of a rotation joins its others, so that the folder still reads in order.
    if let Some(part) = Numbering::new(path, None).after_open_rotation() {
        move_aside(path, &part)?;
    } else if may_delete(file, &found, naming) {
        // Removed, not emptied: an earlier `Profile` may still be reading it.
        fs::remove_file(path)?;
    } else {
        let mut names = (1..u32::MAX).map(|number| with_infix(path, format_args!("prev{number}")));
        let aside = names.find(|name| !is_taken(name));
        move_aside(path, &aside.ok_or(ErrorKind::AlreadyExists)?)?;
    }
    Ok(Attempt::Again)
}

fn may_delete(file: &File, found: &Metadata, naming: Naming) -> bool {
    if naming == Naming::Generated || found.permissions().readonly() {
        return false;
    }
    if claim_mark(FileId::of(found)) == PREVIOUS.load(Relaxed) {
        return earlier::is_closed(file);
    }
    naming == Naming::Typed && predates_siblings(found) && earlier::is_whole_success(file)
}

fn predates_siblings(found: &Metadata) -> bool {
    let modified = found.modified().ok();
    let age = modified.and_then(|at| process::start_time().duration_since(at).ok());
    age.is_some_and(|age| age > SIBLING_WINDOW)
}

fn claim_mark(file: FileId) -> u64 {
    file.inode ^ u64::from(std::process::id()).rotate_right(24)
}

fn move_aside(path: &Path, aside: &Path) -> io::Result<()> {
    fs::rename(path, aside)?;
    // Its exports go with it, or this run's would replace them.
    for format in Format::ALL {
        let (export, export_aside) = (format.path_beside(path), format.path_beside(aside));
        if format.is_export_at(&export) && !is_taken(&export_aside) {
            let _ = fs::rename(export, export_aside);
        }
    }
    let (path, aside) = (path.display(), aside.display());
    warn(format_args!(
        "the capture that was at {path} is now {aside}"
    ));
    Ok(())
}
