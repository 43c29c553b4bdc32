//! Writes blocks to a file as they come, and rotates the file if asked to.

use std::path::Path;
use std::time::Duration;

use rocprof_core::capture::Block;
use rocprof_core::model::{Ending, Timestamp};
use rocprof_profile::Profile;

use super::file::{CaptureFile, Presence, cannot_write};
use super::rotation::Rotation;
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

impl Stream {
    pub(super) fn new(file: CaptureFile, options: &Options) -> Self {
        let rotation = options
            .rotate_size
            .filter(|_| file.is_regular())
            .map(|size| Rotation::new(&file, size, options.rotate_keep));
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
        if block.starts_segment || self.failed_at.is_none() {
            let written = self.write(block, now);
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
        let parts = self.rotation.into_iter().flat_map(Rotation::into_parts);
        Ok(Profile::from_capture(file, path, parts))
    }

    /// A new file can only begin with a segment, so that is when one is taken.
    fn write(&mut self, block: Block<'_>, now: Timestamp) -> Result<(), Error> {
        match self.check_exists() {
            Err(error) if block.starts_segment => {
                self.remember(Err(error));
                self.file = self.file.successor()?;
                self.events_in_file = 0;
            }
            exists => exists?,
        }
        if let Some(rotation) = self.rotation.as_mut().filter(|_| block.starts_segment)
            && rotation.rotate_if_full(&mut self.file, now)
        {
            self.events_in_file = 0;
        }
        self.file.append(block.bytes)
    }

    fn check_exists(&mut self) -> Result<(), Error> {
        let cause = match self.file.presence() {
            Presence::Present => return Ok(()),
            Presence::Destroyed => {
                self.unwritten += std::mem::take(&mut self.events_in_file);
                "the file has been deleted or truncated"
            }
            Presence::Unreachable => "the program closed its descriptor, and the file has gone",
        };
        Err(cannot_write(self.file.path(), cause))
    }

    fn remember(&mut self, outcome: Result<(), Error>) {
        self.first_error = self.first_error.take().or(outcome.err());
    }
}
