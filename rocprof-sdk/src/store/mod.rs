//! Where a profile's blocks go: to a file as they come, or into a flight recorder.

mod claim;
mod file;
mod flight;
mod placeholders;
mod stream;
mod trigger;

use std::path::{Path, PathBuf};

use rocprof_profile::Profile;
use rocprof_profile::capture::Block;
use rocprof_profile::model::{Ending, Timestamp};

use self::file::CaptureFile;
pub(crate) use self::flight::FlightRecorder;
use self::stream::Stream;
pub(crate) use self::trigger::Trigger;
use crate::Error;
use crate::options::Options;

#[derive(Debug)]
pub(crate) enum Store {
    Stream(Stream),
    Flight(FlightRecorder),
}

impl Store {
    /// Takes the output path, so that a bad one is an error at the start.
    pub(crate) fn open(options: &Options) -> Result<Self, Error> {
        let file = claim::claim(&placeholders::prepare_output(&options.output)?)?;
        Ok(if options.is_flight_recorder() {
            Self::Flight(FlightRecorder::new(file, options))
        } else {
            Self::Stream(Stream::new(file, options))
        })
    }

    /// A store that leaves no file.
    pub(crate) fn in_memory() -> Result<Self, Error> {
        Ok(Self::Stream(Stream::new(
            CaptureFile::anonymous()?,
            &Options::default(),
        )))
    }

    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Stream(stream) => stream.path(),
            Self::Flight(recorder) => recorder.path(),
        }
    }

    pub(crate) fn append(&mut self, block: Block<'_>, now: Timestamp) {
        match self {
            Self::Stream(stream) => stream.append(block, now),
            Self::Flight(recorder) => recorder.append(block, now),
        }
    }

    /// Whether the next block should start a segment, though the last is not full.
    pub(crate) fn wants_segment(&self, now: Timestamp) -> bool {
        match self {
            Self::Stream(stream) => stream.wants_segment(now),
            Self::Flight(recorder) => recorder.wants_segment(now),
        }
    }

    /// How many events could not be written.
    pub(crate) fn unwritten(&self) -> u64 {
        match self {
            Self::Stream(stream) => stream.unwritten(),
            Self::Flight(_) => 0,
        }
    }

    /// The first thing that went wrong, if anything has.
    pub(crate) fn check(&mut self) -> Result<(), Error> {
        match self {
            Self::Stream(stream) => stream.check(),
            Self::Flight(recorder) => recorder.check(),
        }
    }

    pub(crate) fn close(self, ending: Ending, now: Timestamp) -> Result<Profile, Error> {
        match self {
            Self::Stream(stream) => stream.close(ending, now),
            Self::Flight(recorder) => recorder.close(ending, now),
        }
    }
}

/// `train.7.rocprof`, from `train.rocprof` and `7`.
fn with_infix(path: &Path, infix: impl std::fmt::Display) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{infix}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

/// Gives out `train.0001.rocprof` and so on, after any that an earlier run left.
#[derive(Debug)]
struct Numbering {
    base: PathBuf,
    last: Option<u64>,
}

impl Numbering {
    fn new(base: &Path) -> Self {
        Self {
            base: base.to_owned(),
            last: None,
        }
    }

    fn next(&mut self) -> PathBuf {
        let number = self.last.unwrap_or_else(|| self.highest_on_disk()) + 1;
        self.last = Some(number);
        self.path(number)
    }

    fn path(&self, number: u64) -> PathBuf {
        with_infix(&self.base, format_args!("{number:04}"))
    }

    fn highest_on_disk(&self) -> u64 {
        let entries = self.base.parent().and_then(|folder| folder.read_dir().ok());
        let numbers = entries.into_iter().flatten().flatten().filter_map(|entry| {
            let (path, name) = (entry.path(), entry.file_name());
            let mut numbers = name
                .to_str()?
                .split('.')
                .filter_map(|part| part.parse().ok());
            numbers.find(|&number| self.path(number) == path)
        });
        numbers.max().unwrap_or(0)
    }
}
