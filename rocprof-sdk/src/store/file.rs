//! A capture that is open for writing.

use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rocprof_profile::capture;
use rocprof_profile::model::{Ending, Timestamp};

use crate::{Error, ErrorKind, os};

const CLOSED: &str = "the program has closed its descriptor";

/// A file's device and inode.
type Identity = (u64, u64);

#[derive(Debug)]
pub(crate) struct CaptureFile {
    /// `None` once the program is found to have closed the descriptor.
    file: Option<File>,
    identity: Identity,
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
    pub(super) fn new(file: File, path: PathBuf, kind: Kind) -> Result<Self, Error> {
        Ok(Self {
            identity: identity(&file).map_err(|error| cannot_write(&path, error))?,
            file: Some(file),
            path,
            kind,
            len: 0,
        })
    }

    /// Makes a file that must not exist yet.
    pub(super) fn create(path: PathBuf) -> Result<Self, Error> {
        let file = File::create_new(&path).map_err(|error| cannot_write(&path, error))?;
        Self::new(file, path, Kind::Regular)
    }

    pub(super) fn anonymous() -> Result<Self, Error> {
        let file = os::anonymous_file().map_err(|error| cannot_write("memory".as_ref(), error))?;
        Self::new(file, PathBuf::new(), Kind::Anonymous)
    }

    pub(super) fn inode(&self) -> u64 {
        self.identity.1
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
        let (kind, len) = (self.kind, self.len);
        let written = self.file().and_then(|mut file| match kind {
            Kind::Special => file.write_all(bytes),
            _ => file.write_all_at(bytes, len).inspect_err(|_| {
                let _ = file.set_len(len);
            }),
        });
        written.map_err(|error| cannot_write(&self.path, error))?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// Writes to a deleted file succeed, so that has to be looked for.
    pub(super) fn check_exists(&mut self) -> Result<(), Error> {
        let found = self.file().and_then(File::metadata);
        if self.is_regular() && found.is_ok_and(|file| file.nlink() == 0) {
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
    pub(super) fn release(mut self) -> Result<(File, PathBuf), Error> {
        let _ = self.file().and_then(File::unlock);
        match self.file {
            Some(file) => Ok((file, self.path)),
            None => Err(cannot_write(&self.path, CLOSED)),
        }
    }

    /// Daemons and shells close descriptors that they did not open. The number may then be one of
    /// the program's own files, which must be neither written nor closed.
    fn file(&mut self) -> io::Result<&File> {
        let is_foreign = |file: &mut File| match identity(file) {
            Ok(found) => found != self.identity,
            Err(error) => error.raw_os_error() == Some(libc::EBADF),
        };
        mem::forget(self.file.take_if(is_foreign));
        self.file.as_ref().ok_or_else(|| io::Error::other(CLOSED))
    }
}

fn identity(file: &File) -> io::Result<Identity> {
    file.metadata().map(|found| (found.dev(), found.ino()))
}

pub(super) fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Output,
        format!("cannot write {}: {cause}", path.display()),
    )
}
