//! Writes blocks to a file as they come, and rotates the file if asked to.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rocprof_profile::Profile;
use rocprof_profile::capture::Block;
use rocprof_profile::model::{Ending, Timestamp};

use super::claim;
use super::file::{CaptureFile, cannot_write};
use super::numbering::Numbering;
use crate::Error;
use crate::options::Options;

/// How soon a failed file is tried again: a full disk may have been cleared.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Stream {
    file: CaptureFile,
    rotation: Option<Rotation>,
    /// When a write last failed. The rest of that segment would be unreadable, so it is not written.
    failed_at: Option<Timestamp>,
    first_error: Option<Error>,
    events_in_file: u64,
    unwritten: u64,
}

#[derive(Debug)]
struct Rotation {
    size: u64,
    parts: Numbering,
}

impl Stream {
    pub(super) fn new(file: CaptureFile, options: &Options) -> Self {
        let rotation = options
            .rotate_size
            .filter(|_| file.is_regular())
            .map(|size| Rotation {
                size,
                parts: Numbering::new(file.path(), options.rotate_keep),
            });
        Self {
            file,
            rotation,
            failed_at: None,
            first_error: None,
            events_in_file: 0,
            unwritten: 0,
        }
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    pub(super) fn unwritten(&self) -> u64 {
        self.unwritten
    }

    pub(super) fn wants_segment(&self, now: Timestamp) -> bool {
        self.failed_at
            .is_some_and(|failed_at| now.since(failed_at) >= RETRY_INTERVAL)
    }

    pub(super) fn append(&mut self, block: Block<'_>, now: Timestamp) {
        if block.starts_segment {
            self.failed_at = None;
            let rotated = self.rotate_if_full(now);
            self.remember(rotated);
        }
        if self.failed_at.is_none() {
            let written = self
                .check_exists()
                .and_then(|()| self.file.append(block.bytes));
            self.failed_at = written.is_err().then_some(now);
            self.remember(written);
        }
        match self.failed_at {
            None => self.events_in_file += block.events,
            Some(_) => self.unwritten += block.events,
        }
    }

    pub(super) fn check(&mut self) -> Result<(), Error> {
        let exists = self.check_exists();
        self.remember(exists);
        self.first_error.as_ref().map_or(Ok(()), |error| {
            Err(Error::new(
                error.kind(),
                format!("{error}; {} events were lost", self.unwritten),
            ))
        })
    }

    pub(super) fn close(mut self, ending: Ending, now: Timestamp) -> Result<Profile, Error> {
        // Without a trailer, a file that lacks its last segment reads as cut short, which it is.
        if self.failed_at.is_none() {
            let ended = self.file.end(ending, now);
            self.remember(ended);
        }
        let checked = self.check();
        let released = self.file.release();
        let (file, path) = checked.and(released)?;
        let parts = self
            .rotation
            .into_iter()
            .flat_map(|rotation| rotation.parts.into_kept());
        Ok(Profile::from_capture(file, path, parts))
    }

    fn check_exists(&mut self) -> Result<(), Error> {
        let exists = self.file.check_exists();
        exists.inspect_err(|_| self.unwritten += std::mem::take(&mut self.events_in_file))
    }

    /// The newest part always has the plain name, so a folder's names sort in the order written.
    fn rotate_if_full(&mut self, now: Timestamp) -> Result<(), Error> {
        let len = self.file.len();
        let is_full = |rotation: &&mut Rotation| len > 0 && len >= rotation.size;
        let Some(rotation) = self.rotation.as_mut().filter(is_full) else {
            return Ok(());
        };
        let part = rotation.parts.next();
        fs::rename(self.file.path(), &part).map_err(|error| cannot_write(&part, error))?;
        rotation.parts.keep(part);

        let next = claim::claim(self.file.path())?;
        let mut full = std::mem::replace(&mut self.file, next);
        self.events_in_file = 0;
        let ended = full.end(Ending::Rotated, now);
        ended.and(full.release().map(drop))
    }

    fn remember(&mut self, outcome: Result<(), Error>) {
        self.first_error = self.first_error.take().or(outcome.err());
    }
}
