//! The numbered files beside a capture: a rotation's parts, or a flight recorder's saves.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::with_infix;

/// Gives out `train.0001.rocprof` and so on, after any that an earlier run left.
#[derive(Debug)]
pub(super) struct Numbering {
    base: PathBuf,
    last: Option<u64>,
    /// Oldest first.
    kept: VecDeque<PathBuf>,
    max_kept: usize,
}

impl Numbering {
    pub(super) fn new(base: &Path, max_kept: Option<usize>) -> Self {
        Self {
            base: base.to_owned(),
            last: None,
            kept: VecDeque::new(),
            max_kept: max_kept.unwrap_or(usize::MAX),
        }
    }

    /// The next name that no file has.
    pub(super) fn next(&mut self) -> PathBuf {
        let mut number = self.last.unwrap_or_else(|| self.highest_on_disk()) + 1;
        while self.path(number).exists() {
            number += 1;
        }
        self.last = Some(number);
        self.path(number)
    }

    /// Counts a file as this profile's, and deletes the oldest of those if there are too many.
    pub(super) fn keep(&mut self, path: PathBuf) {
        self.kept.push_back(path);
        let surplus = self.kept.len().saturating_sub(self.max_kept);
        for old in self.kept.drain(..surplus) {
            let _ = fs::remove_file(old);
        }
    }

    pub(super) fn into_kept(self) -> VecDeque<PathBuf> {
        self.kept
    }

    fn path(&self, number: u64) -> PathBuf {
        with_infix(&self.base, format_args!("{number:04}"))
    }

    fn highest_on_disk(&self) -> u64 {
        let entries = self.base.parent().and_then(|folder| folder.read_dir().ok());
        let numbers = entries.into_iter().flatten().flatten().filter_map(|entry| {
            let (path, name) = (entry.path(), entry.file_name());
            let parts = name.to_str()?.split('.');
            let mut numbers = parts.filter_map(|part| part.parse::<u32>().ok().map(u64::from));
            numbers.find(|&number| self.path(number) == path)
        });
        numbers.max().unwrap_or(0)
    }
}
