//! Finds the files of a profile, and reads each with the reader of its format.

mod file;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

pub(crate) use file::Input;

use crate::error::About;
use crate::progress::{Observer, Progress};
use crate::{Catalog, Error, Sink, capture};

/// What a profile is read from, in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    captures: Vec<Input>,
    skipped: Vec<String>,
}

impl Inputs {
    pub(crate) fn capture(parts: Vec<Input>) -> Self {
        Self {
            captures: parts,
            skipped: Vec::new(),
        }
    }

    pub(crate) fn skipped(&self) -> &[String] {
        &self.skipped
    }

    pub(crate) fn contains(&self, path: &Path) -> bool {
        let wanted = Input::new(path.to_owned(), None).identity();
        wanted.is_some() && self.captures.iter().any(|file| file.identity() == wanted)
    }

    pub(crate) fn read(&self, observer: &Observer, sink: &mut dyn Sink) -> Result<(), Error> {
        let progress = Progress::new(observer, self.captures.iter().map(Input::size).sum());
        let mut catalog = Catalog::default();
        let mut reader = capture::Reader::new(&mut catalog);
        for part in &self.captures {
            let bytes = progress.watch(part.bytes().about(&part.path)?, 1.0);
            reader.read(bytes, sink).about(&part.path)?;
        }
        reader.finish(sink)
    }
}

pub(crate) fn discover(paths: &[PathBuf]) -> Result<Inputs, Error> {
    let mut captures = Vec::new();
    for path in paths {
        if fs::metadata(path).about(path)?.is_dir() {
            let entries = fs::read_dir(path)
                .about(path)?
                .map(|entry| Ok(entry?.path()));
            let mut files = entries.collect::<std::io::Result<Vec<_>>>().about(path)?;
            files.sort();
            let before = captures.len();
            captures.extend(files.iter().filter_map(|file| capture_at(file).ok()));
            if captures.len() == before {
                return Err(Error::not_a_profile("the folder holds none").about(path));
            }
        } else {
            captures.push(capture_at(path).about(path)?);
        }
    }
    Ok(Inputs::capture(captures))
}

fn capture_at(path: &Path) -> Result<Input, Error> {
    if !path.is_file() {
        return Err(Error::not_a_profile("it is not a regular file"));
    }
    let input = Input::new(path.to_owned(), None);
    let mut head = Vec::new();
    input.bytes()?.take(64).read_to_end(&mut head)?;
    match head.as_slice() {
        [] => Err(Error::Empty),
        head if capture::is_capture(head) => Ok(input),
        _ => Err(Error::NotACapture),
    }
}
