//! Files that appear whole or not at all, and replace nothing but an earlier export.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rocprof_core::{About, Error};

/// How much of a file a [`Signature`] is shown.
const HEAD_LEN: u64 = 4096;

/// Whether a file that starts with these bytes is one that we wrote in some format. Other programs
/// write most of the formats too, and their files may be the only record of a run.
pub type Signature = fn(&[u8]) -> bool;

/// Whether `path` is a regular file that has `signature`, and is not write-protected.
pub(crate) fn is_earlier_export(path: &Path, signature: Signature) -> bool {
    let is_replaceable = |file: fs::Metadata| file.is_file() && !file.permissions().readonly();
    let mut head = Vec::new();
    path.symlink_metadata().is_ok_and(is_replaceable)
        && File::open(path)
            .and_then(|file| file.take(HEAD_LEN).read_to_end(&mut head))
            .is_ok_and(|_| signature(&head))
}

/// The hidden files of this process that are neither committed nor removed yet.
static HIDDEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn hidden_files() -> MutexGuard<'static, Vec<PathBuf>> {
    HIDDEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the hidden files of the exports under way. No export starts another until `then` returns.
pub(crate) fn discard_hidden_files(then: impl FnOnce()) {
    let hidden = hidden_files();
    hidden.iter().for_each(|path| drop(fs::remove_file(path)));
    then();
}

/// A hidden file beside the destination, which takes its place once it is complete.
#[derive(Debug)]
pub struct Staged {
    /// The path as the user gave it.
    named: PathBuf,
    /// The hidden file and what it replaces. A pipe or a device has neither, and is written to.
    swap: Option<(PathBuf, PathBuf)>,
}

impl Staged {
    pub(crate) fn create(path: &Path, signature: Signature) -> Result<(Self, File), Error> {
        let (file, swap) = match fs::metadata(path) {
            Ok(existing) if !existing.is_file() => (File::create(path).about(path)?, None),
            _ => {
                let destination = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
                // An empty file is how `mktemp` and a shell's `>` hand over a name.
                let is_taken = destination.symlink_metadata().is_ok_and(|it| it.len() > 0);
                if is_taken && !is_earlier_export(&destination, signature) {
                    return Err(Error::OutputIsForeign.about(path));
                }
                let (file, hidden) = create_beside(&destination).about(path)?;
                (file, Some((hidden, destination)))
            }
        };
        let named = path.to_owned();
        Ok((Self { named, swap }, file))
    }

    /// Where the file is until it is committed, for a writer that needs a regular file's path.
    #[cfg(feature = "rocpd")]
    pub(crate) fn hidden_path(&self) -> Option<&Path> {
        Some(&self.swap.as_ref()?.0)
    }

    /// Puts the file in its place.
    pub fn commit(mut self) -> Result<(), Error> {
        if let Some((hidden, destination)) = &self.swap {
            let mut files = hidden_files();
            fs::rename(hidden, destination).about(&self.named)?;
            files.retain(|file| file != hidden);
        }
        self.swap = None;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some((hidden, _)) = &self.swap {
            let _ = fs::remove_file(hidden);
            hidden_files().retain(|file| file != hidden);
        }
    }
}

fn create_beside(destination: &Path) -> io::Result<(File, PathBuf)> {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    let mut files = hidden_files();
    loop {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let name = OsString::from(format!(".rocprof-{}-{serial}.partial", process::id()));
        let hidden = destination.with_file_name(name);
        match File::create_new(&hidden) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => {
                let file = created?;
                files.push(hidden.clone());
                return Ok((file, hidden));
            }
        }
    }
}

/// A staged file with a buffer that encoders append to, which cannot fail.
#[derive(Debug)]
pub struct Output {
    /// What has yet to be written.
    pub buffer: Vec<u8>,
    file: File,
    staged: Staged,
}

impl Output {
    const BUFFER_LEN: usize = 64 << 10;

    /// Fails if a file is at `path` that does not have `signature`.
    pub fn create(path: &Path, signature: Signature) -> Result<Self, Error> {
        let (staged, file) = Staged::create(path, signature)?;
        let buffer = Vec::new();
        Ok(Self {
            buffer,
            file,
            staged,
        })
    }

    /// Writes the buffer out if it is full. Call it after each record.
    #[inline]
    pub(crate) fn drain(&mut self) -> Result<(), Error> {
        if self.buffer.len() >= Self::BUFFER_LEN {
            self.write_buffer()?;
        }
        Ok(())
    }

    /// Writes the rest. The file is complete, and still hidden.
    pub fn close(mut self) -> Result<Staged, Error> {
        self.write_buffer()?;
        Ok(self.staged)
    }

    #[cold]
    fn write_buffer(&mut self) -> Result<(), Error> {
        self.file
            .write_all(&self.buffer)
            .about(&self.staged.named)?;
        self.buffer.clear();
        Ok(())
    }
}
