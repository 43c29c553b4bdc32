//! Finds the profiles among the paths that a user gave.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hashbrown::HashSet;
use rocprof_core::text::{OneLine, plural};
use rocprof_core::{About, Error};

use super::Inputs;
use super::source::Source;

/// How far below a folder profiles are looked for.
const MAX_FOLDER_DEPTH: usize = 8;
/// How many skipped files are named.
const LISTED: usize = 10;

pub(crate) fn discover(paths: &[PathBuf]) -> Result<Inputs, Error> {
    let (mut found, mut skipped) = (Vec::new(), Skipped::default());
    for path in paths {
        if fs::metadata(path).about(path)?.is_dir() {
            let before = found.len();
            search(path, MAX_FOLDER_DEPTH, &mut found, &mut skipped).about(path)?;
            if found.len() == before {
                return Err(skipped.nothing_left().about(path));
            }
        } else {
            found.push(Source::recognise(path, false).about(path)?);
        }
    }
    let mut seen = HashSet::new();
    found.retain(|source| seen.insert(source.files()[0].identity()));
    #[cfg(feature = "import")]
    let found = super::runs::gather(found, &mut skipped);
    if found.is_empty() {
        return Err(skipped.nothing_left());
    }
    Ok(Inputs::in_batches(found, skipped.into_lines()))
}

/// Sorts by name, but puts a rotation's parts in numeric order, before the unnumbered file.
fn sort_key(name: OsString) -> impl Ord {
    let key = |piece: &str| match piece.parse::<u64>() {
        Ok(number) if piece.len() >= 4 => (String::new(), number),
        _ => (piece.to_owned(), u64::MAX),
    };
    let text = name.to_string_lossy();
    let keys: Vec<_> = text.split('.').chain([""]).map(key).collect();
    (keys, name)
}

/// Searches in name order. It skips hidden files, and does not follow links to folders.
fn search(
    folder: &Path,
    depth: usize,
    found: &mut Vec<Source>,
    skipped: &mut Skipped,
) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(|entry| sort_key(entry.file_name()));
    for entry in entries {
        let path = entry.path();
        let result = if depth > 0 && entry.file_type()?.is_dir() {
            search(&path, depth - 1, found, skipped).map_err(Error::from)
        } else {
            Source::recognise(&path, true).map(|source| found.push(source))
        };
        if let Err(error) = result {
            skipped.note(&path, error);
        }
    }
    Ok(())
}

/// The files that will not be read, and why.
#[derive(Default)]
pub(super) struct Skipped {
    lines: Vec<String>,
    unlisted: u64,
}

impl Skipped {
    pub(super) fn note(&mut self, path: &Path, reason: impl Display) {
        if self.lines.len() == LISTED {
            self.unlisted += 1;
        } else {
            let line = format!("skipped {}: {reason}", path.display());
            self.lines.push(OneLine::new(&line).to_string());
        }
    }

    fn nothing_left(&self) -> Error {
        let first = self.lines.first().map(|line| format!("; {line}"));
        Error::not_a_profile(format!(
            "no file there has events{}",
            first.unwrap_or_default()
        ))
    }

    fn into_lines(mut self) -> Vec<String> {
        if self.unlisted > 0 {
            let more = plural(self.unlisted, "more file");
            self.lines.push(format!("skipped {more}"));
        }
        self.lines
    }
}
