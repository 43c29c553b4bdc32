//! Where a profile's blocks go: to a file as they come, or into a flight recorder.

mod claim;
mod earlier;
mod file;
mod flight;
pub(crate) mod ledger;
mod numbering;
mod placeholders;
mod rotation;
mod stream;
mod trigger;

use std::path::{Path, PathBuf};

use rocprof_core::capture::Block;
use rocprof_core::model::{Ending, Timestamp};
use rocprof_profile::Profile;

use self::claim::Naming;
use self::file::CaptureFile;
pub(crate) use self::flight::FlightRecorder;
use self::stream::Stream;
pub(crate) use self::trigger::Trigger;
use crate::Error;
use crate::options::{DEFAULT_OUTPUT, Options};

#[derive(Debug)]
pub(crate) enum Store {
    Stream(Stream),
    Flight(FlightRecorder),
}

impl Store {
    /// Takes the output path, so that a bad one is an error at the start.
    pub(crate) fn open(options: &Options) -> Result<Self, Error> {
        let mut path = placeholders::prepare_output(&options.output)?;
        let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if is_folder {
            path.push(placeholders::expand(DEFAULT_OUTPUT.as_ref())?);
        }
        let unlisted = ledger::unlisted(path.clone());
        let naming = if is_folder || unlisted != path || placeholders::is_per_run(&options.output) {
            Naming::Generated
        } else if options.is_flight_recorder() || options.rotate_size.is_some() {
            Naming::TypedForService
        } else {
            Naming::Typed
        };
        let file = claim::claim(&unlisted, naming)?;
        ledger::add(file.path());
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

    /// How many of the latest segments the file may lack, one that is yet to come here included.
    pub(crate) fn segments_in_memory(&self) -> usize {
        match self {
            Self::Stream(_) => 1,
            Self::Flight(recorder) => recorder.segments() + 1,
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

/// Whether anything has this name, even a broken link.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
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
