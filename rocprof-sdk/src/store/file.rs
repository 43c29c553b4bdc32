//! A capture that is open for writing.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rocprof_profile::capture;
use rocprof_profile::model::{Ending, Timestamp};

use crate::{Error, ErrorKind, os};

#[derive(Debug)]
pub(crate) struct CaptureFile {
    file: File,
    /// Absolute, as the program may change its directory.
    path: PathBuf,
    kind: Kind,
    len: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Regular,
    Anonymous,
    /// A device or a pipe.
    Special,
}

impl CaptureFile {
    pub(super) fn new(file: File, path: PathBuf, kind: Kind) -> Self {
        Self {
            file,
            path,
            kind,
            len: 0,
        }
    }

    /// Makes a file that must not exist yet.
    pub(super) fn create(path: PathBuf) -> Result<Self, Error> {
        let file = File::create_new(&path).map_err(|error| cannot_write(&path, error))?;
        Ok(Self::new(file, path, Kind::Regular))
    }

    pub(super) fn anonymous() -> Result<Self, Error> {
        let file = os::anonymous_file().map_err(|error| cannot_write("memory".as_ref(), error))?;
        Ok(Self::new(file, PathBuf::new(), Kind::Anonymous))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn is_regular(&self) -> bool {
        self.kind == Kind::Regular
    }

    /// Appends all of `bytes`, or none of them.
    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let written = match self.kind {
            Kind::Special => self.file.write_all(bytes),
            _ => self.file.write_all_at(bytes, self.len).inspect_err(|_| {
                let _ = self.file.set_len(self.len);
            }),
        };
        written.map_err(|error| cannot_write(&self.path, error))?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// Writes to a deleted file succeed, so that has to be looked for.
    pub(super) fn check_exists(&self) -> Result<(), Error> {
        if self.is_regular() && self.file.metadata().is_ok_and(|file| file.nlink() == 0) {
            return Err(cannot_write(
                &self.path,
                "the file, or its folder, has been deleted",
            ));
        }
        Ok(())
    }

    pub(super) fn end(&mut self, ending: Ending, now: Timestamp) -> Result<(), Error> {
        self.append(&capture::trailer(ending, now))
    }

    /// Unlocks it at once: a forked child's copy of the descriptor would keep the lock.
    pub(super) fn release(self) -> (File, PathBuf) {
        let _: io::Result<()> = self.file.unlock();
        (self.file, self.path)
    }
}

pub(super) fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Output,
        format!("cannot write {}: {cause}", path.display()),
    )
}
