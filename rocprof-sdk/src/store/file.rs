//! A capture that is open for writing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rocprof_core::capture;
use rocprof_core::model::{Ending, Timestamp};

use super::claim::{Naming, claim};
use crate::os::descriptor::{Descriptor, FileId};
use crate::{Error, ErrorKind, os};

const CLOSED: &str = "the program has closed its descriptor";

#[derive(Debug)]
pub(crate) struct CaptureFile {
    descriptor: Descriptor,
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

/// Whether a capture can still be added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Present,
    /// It was deleted or truncated, and its events are lost.
    Destroyed,
    /// Its descriptor was closed, and its path no longer leads to it.
    Unreachable,
}

impl CaptureFile {
    pub(super) fn new(descriptor: Descriptor, path: PathBuf, kind: Kind) -> Self {
        Self {
            descriptor,
            path,
            kind,
            len: 0,
        }
    }

    /// Makes a file that must not exist yet.
    pub(super) fn create(path: PathBuf) -> Result<Self, Error> {
        match Descriptor::open(|| File::create_new(&path)) {
            Ok(descriptor) => Ok(Self::new(descriptor, path, Kind::Regular)),
            Err(error) => Err(cannot_write(&path, error)),
        }
    }

    pub(super) fn anonymous() -> Result<Self, Error> {
        match Descriptor::open(os::anonymous_file) {
            Ok(descriptor) => Ok(Self::new(descriptor, PathBuf::new(), Kind::Anonymous)),
            Err(error) => Err(cannot_write("memory".as_ref(), error)),
        }
    }

    /// A new file to go on in, now that this one is no longer [`Presence::Present`].
    pub(super) fn successor(&mut self) -> Result<Self, Error> {
        if self.kind == Kind::Anonymous {
            return Self::anonymous();
        }
        self.unlock();
        claim(&self.path, Naming::Generated)
    }

    pub(super) fn id(&self) -> FileId {
        self.descriptor.id()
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

    /// False once someone else has moved or deleted it.
    pub(super) fn is_at_its_path(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|found| FileId::of(&found) == self.id())
    }

    pub(super) fn rename(&mut self, to: &Path) -> Result<(), Error> {
        fs::rename(&self.path, to).map_err(|error| cannot_write(to, error))?;
        self.path = to.to_owned();
        Ok(())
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

    /// Writes to a deleted or truncated file succeed, so that has to be looked for.
    pub(super) fn presence(&mut self) -> Presence {
        match self.file().and_then(File::metadata) {
            Ok(file) if self.is_regular() && (file.nlink() == 0 || file.len() < self.len) => {
                Presence::Destroyed
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Presence::Unreachable,
            _ => Presence::Present,
        }
    }

    pub(super) fn end(&mut self, ending: Ending, now: Timestamp) -> Result<(), Error> {
        self.append(&capture::trailer(ending, now))
    }

    /// Closing would not be enough: a forked child's copy of the descriptor keeps the lock.
    pub(super) fn unlock(&mut self) {
        let _ = self.descriptor.get().map(File::unlock);
    }

    /// Unlocks it, and hands it over to be read.
    pub(super) fn release(mut self) -> Result<(File, PathBuf), Error> {
        self.unlock();
        match self.descriptor.into_file() {
            Some(file) => Ok((file, self.path)),
            None => Err(cannot_write(&self.path, CLOSED)),
        }
    }

    fn file(&mut self) -> io::Result<&File> {
        if self.descriptor.get().is_none() {
            self.reopen()?;
        }
        let file = self.descriptor.get();
        file.ok_or_else(|| io::Error::other(CLOSED))
    }

    /// Daemons close descriptors that they did not open.
    fn reopen(&mut self) -> io::Result<()> {
        let gone = || io::Error::new(io::ErrorKind::NotFound, CLOSED);
        let open = || File::options().read(true).write(true).open(&self.path);
        let mut reopened = Descriptor::open(open)?;
        // Once we let go of a deleted file, a new one can get its inode.
        let is_same = reopened.id() == self.id();
        let file = reopened.get().filter(|_| is_same).ok_or_else(gone)?;
        if self.is_regular() {
            if file.metadata()?.len() != self.len {
                return Err(gone());
            }
            let _ = file.try_lock();
        }
        self.descriptor = reopened;
        Ok(())
    }
}

pub(super) fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Output,
        format!("cannot write {}: {cause}", path.display()),
    )
}
