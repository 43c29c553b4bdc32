//! Starts another file when a capture has reached its size.

use std::path::PathBuf;

use rocprof_core::model::{Ending, Timestamp};

use super::claim::{Naming, claim};
use super::file::CaptureFile;
use super::numbering::Numbering;
use super::{is_taken, ledger};
use crate::Error;
use crate::os::warn;

#[derive(Debug)]
pub(super) struct Rotation {
    size: u64,
    /// The newest part always has this name, so a folder's names sort in the order written.
    path: PathBuf,
    parts: Numbering,
    is_failing: bool,
}

impl Rotation {
    pub(super) fn new(file: &CaptureFile, size: u64, max_kept: Option<usize>) -> Self {
        Self {
            size,
            path: file.path().to_owned(),
            parts: Numbering::new(file.path(), max_kept),
            is_failing: false,
        }
    }

    /// Puts a new file in the place of a full one, and says whether it did.
    ///
    /// A failure loses nothing: `file` grows on, and the next call tries again.
    pub(super) fn rotate_if_full(&mut self, file: &mut CaptureFile, now: Timestamp) -> bool {
        if file.len() == 0 || file.len() < self.size {
            return false;
        }
        let rotated = self.rotate(file, now);
        if let (Err(error), false) = (&rotated, self.is_failing) {
            warn(format_args!("rotation is postponed: {error}"));
        }
        self.is_failing = rotated.is_err();
        rotated.is_ok()
    }

    /// The earlier parts, oldest first.
    pub(super) fn into_parts(self) -> impl Iterator<Item = PathBuf> {
        self.parts.into_kept()
    }

    fn rotate(&mut self, file: &mut CaptureFile, now: Timestamp) -> Result<(), Error> {
        // A file that someone else has moved is theirs, to name and to delete.
        let is_ours = file.is_at_its_path();
        if is_ours {
            file.rename(&self.parts.next()?)?;
        }
        let next = claim(&self.path, Naming::Generated).inspect_err(|_| {
            if is_ours && !is_taken(&self.path) {
                let _ = file.rename(&self.path);
            }
        })?;
        let mut full = std::mem::replace(file, next);
        // No event is lost without the trailer: the next part says that it continues this one.
        let _ = full.end(Ending::Rotated, now);
        full.unlock();
        if is_ours {
            ledger::add(full.path());
            self.parts.keep(&full, true);
        }
        Ok(())
    }
}
