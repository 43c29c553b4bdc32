//! Finds the files of a profile, and reads each with the reader of its format.

mod batches;
#[cfg(feature = "import")]
mod by_products;
mod discovery;
mod reader;
#[cfg(feature = "import")]
mod runs;
mod source;

use std::path::Path;

use rocprof_core::{Error, Sink};

pub(crate) use self::discovery::discover;
pub(crate) use self::reader::{Failures, InputReader};
pub(crate) use self::source::Source;
use crate::file::Input;
use crate::progress::{Observer, Progress};

/// The files of a profile, in reading order.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    sources: Vec<Source>,
    /// How many of `sources` each process has, in order.
    batch_lens: Vec<usize>,
    skipped: Vec<String>,
}

impl Inputs {
    pub(crate) fn capture(parts: Vec<Input>) -> Self {
        Self::in_one_batch(parts.into_iter().map(Source::Capture).collect(), Vec::new())
    }

    pub(crate) fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// Whether the file at `path` is one of them, under any name.
    pub fn contains(&self, path: &Path) -> bool {
        let wanted = Input::new(path.to_owned(), None).identity();
        wanted.is_some() && self.files().any(|file| file.identity() == wanted)
    }

    /// Whether any file was found by searching a folder.
    pub fn has_folder(&self) -> bool {
        self.files().any(|file| file.was_found)
    }

    /// Whether there is just one capture, which the user named.
    pub fn is_one_named_capture(&self) -> bool {
        matches!(*self.sources, [Source::Capture(_)]) && !self.has_folder()
    }

    pub(crate) fn read(&self, observer: &Observer, sink: &mut dyn Sink) -> Result<(), Error> {
        let progress = self.progress(observer);
        let mut reader = InputReader::new(&progress);
        let are_captures =
            |a: &_, b: &_| matches!((a, b), (Source::Capture(_), Source::Capture(_)));
        for sources in self.sources.chunk_by(are_captures) {
            reader.read(sources, sink)?;
        }
        reader.failures.finish()
    }

    pub(crate) fn progress<'a>(&self, observer: &'a Observer) -> Progress<'a> {
        Progress::new(observer, self.files().map(Input::size).sum())
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Input> {
        self.sources.iter().flat_map(Source::files)
    }
}
