//! The numbered files beside a capture: a rotation's parts, or a flight recorder's saves.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::file::{CaptureFile, cannot_write};
use super::{earlier, is_taken, with_infix};
use crate::Error;
use crate::os::descriptor::{Descriptor, FileId};

/// Gives out `train.0001.rocprof` and so on, after any that an earlier run left.
#[derive(Debug)]
pub(super) struct Numbering {
    base: PathBuf,
    /// The highest number in use, once the folder has been looked at.
    highest: Option<u64>,
    /// Oldest first.
    kept: Vec<Kept>,
    max_kept: usize,
    /// Surplus files that could not be deleted yet.
    undeleted: Vec<Kept>,
}

#[derive(Debug)]
struct Kept {
    path: PathBuf,
    id: FileId,
    len: u64,
    is_whole: bool,
}

impl Numbering {
    pub(super) fn new(base: &Path, max_kept: Option<usize>) -> Self {
        Self {
            base: base.to_owned(),
            highest: None,
            kept: Vec::new(),
            max_kept: max_kept.unwrap_or(usize::MAX),
            undeleted: Vec::new(),
        }
    }

    /// The next name that no file has. It is given again until a file takes it.
    pub(super) fn next(&mut self) -> Result<PathBuf, Error> {
        let mut highest = match self.highest {
            Some(highest) => highest,
            None => (self.highest_on_disk()).map_err(|error| cannot_write(&self.base, error))?,
        };
        while is_taken(&self.path(highest + 1)) {
            highest += 1;
        }
        self.highest = Some(highest);
        Ok(self.path(highest + 1))
    }

    /// The next name, if the last numbered file is a part that another must follow.
    pub(super) fn after_open_rotation(mut self) -> Option<PathBuf> {
        let next = self.next().ok()?;
        let last = self.path(self.highest?);
        let mut last = Descriptor::open(|| File::open(last)).ok()?;
        earlier::is_continued(last.get()?).then_some(next)
    }

    /// Counts `file`, which has the name that [`next`](Self::next) gave, as this profile's. If that
    /// makes too many, it deletes the oldest that is incomplete, or else the oldest.
    pub(super) fn keep(&mut self, file: &CaptureFile, is_whole: bool) {
        self.highest = self.highest.map(|highest| highest + 1);
        self.kept.push(Kept {
            path: file.path().to_owned(),
            id: file.id(),
            len: file.len(),
            is_whole,
        });
        if self.kept.len() > self.max_kept {
            let incomplete = self.kept.iter().position(|file| !file.is_whole);
            let surplus = self.kept.remove(incomplete.unwrap_or(0));
            self.undeleted.push(surplus);
        }
        self.undeleted.retain(|file| file.delete().is_err());
    }

    /// The files that are still there, oldest first.
    pub(super) fn into_kept(self) -> impl Iterator<Item = PathBuf> {
        let paths = self.kept.into_iter().map(|file| file.path);
        paths.filter(|path| path.exists())
    }

    fn path(&self, number: u64) -> PathBuf {
        with_infix(&self.base, format_args!("{number:04}"))
    }

    fn highest_on_disk(&self) -> io::Result<u64> {
        let entries = match self.base.with_file_name("").read_dir() {
            // A drop box can be written to, and not listed.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(0),
            entries => entries?,
        };
        let numbers = entries.flatten().filter_map(|entry| {
            let (path, name) = (entry.path(), entry.file_name());
            let parts = name.to_str()?.split('.');
            let mut numbers = parts.filter_map(|part| part.parse::<u32>().ok().map(u64::from));
            numbers.find(|&number| self.path(number) == path)
        });
        Ok(numbers.max().unwrap_or(0))
    }
}

impl Kept {
    /// Leaves alone any other file that has taken its name since.
    fn delete(&self) -> io::Result<()> {
        match fs::symlink_metadata(&self.path) {
            Ok(found) if FileId::of(&found) == self.id && found.len() == self.len => {
                fs::remove_file(&self.path)
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}
