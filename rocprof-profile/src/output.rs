//! Output files that appear atomically, and replace nothing but an earlier export.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rocprof_core::{About, Error};
use tempfile::TempPath;

/// How many bytes of a file a [`Signature`] is given.
const HEAD_LEN: u64 = 4096;

/// Recognises one of our exports by its first bytes. Other programs write most of the formats too,
/// and their files may be the only record of a run.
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

/// Removes the hidden files of running exports, and blocks new ones until `then` returns.
pub(crate) fn discard_hidden_files(then: impl FnOnce()) {
    let hidden = hidden_files();
    hidden.iter().for_each(|path| drop(fs::remove_file(path)));
    then();
}

/// A hidden file next to the destination, which is renamed over it once complete.
#[derive(Debug)]
pub struct Staged {
    /// The path as the user gave it.
    named: PathBuf,
    /// The hidden file and its destination. `None` for a pipe or a device, written directly.
    swap: Option<(TempPath, PathBuf)>,
}

impl Staged {
    pub(crate) fn create(path: &Path, signature: Signature) -> Result<(Self, File), Error> {
        let (file, swap) = match fs::metadata(path) {
            Ok(existing) if !existing.is_file() => (File::create(path).about(path)?, None),
            _ => {
                let destination = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
                // An empty file may be replaced: `mktemp` and a shell's `>` create one.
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

    /// Renames the file to its destination.
    pub fn commit(mut self) -> Result<(), Error> {
        let Some((hidden, destination)) = self.swap.take() else {
            return Ok(());
        };
        let _lock = unlist(&hidden);
        let renamed = hidden.persist(destination);
        renamed.map_err(|failure| failure.error).about(&self.named)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some((hidden, _)) = self.swap.take() {
            let _lock = unlist(&hidden);
            drop(hidden);
        }
    }
}

/// Takes `hidden` off the list. Hold the lock until the file is gone, or a signal could miss it.
fn unlist(hidden: &Path) -> MutexGuard<'static, Vec<PathBuf>> {
    let mut files = hidden_files();
    files.retain(|file| file != hidden);
    files
}

fn create_beside(destination: &Path) -> io::Result<(File, TempPath)> {
    let (mut files, folder) = (hidden_files(), destination.parent().unwrap_or(destination));
    // `tempfile_in` would make the file private, whatever the umask.
    let staged = tempfile::Builder::new()
        .prefix(".rocprof-")
        .suffix(".partial")
        .make_in(folder, |path| File::create_new(path))?;
    files.push(staged.path().to_owned());
    Ok(staged.into_parts())
}

/// A staged file with a buffer, so that encoders can append without handling errors.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_appears_only_when_committed_and_with_the_usual_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let (path, usual) = (folder.path().join("out"), folder.path().join("usual"));
        let files = || fs::read_dir(folder.path()).unwrap().count();
        let staged = || Output::create(&path, |_| false).unwrap().close().unwrap();
        drop(staged());
        assert_eq!(files(), 0);

        let staged = staged();
        assert!(!path.exists());
        staged.commit().unwrap();
        assert_eq!(files(), 1);
        File::create(&usual).unwrap();
        let permissions = |path: &Path| path.metadata().unwrap().permissions();
        assert_eq!(permissions(&path), permissions(&usual));
    }
}
