//! Writes a profile in other formats. Each writer is a sink, and streams.
//!
//! `format.rs` lists the formats. Each has an [`Exporter`], which its `export` function hands
//! to [`feed`].

#[cfg(feature = "capture")]
mod capture;
#[cfg(feature = "json")]
mod chrome;
#[cfg(feature = "csv")]
mod csv;
#[cfg(any(feature = "csv", feature = "json"))]
mod folder;
mod format;
#[cfg(any(feature = "json", feature = "rocpd"))]
mod ids;
#[cfg(feature = "instructions")]
mod instructions;
#[cfg(feature = "json")]
mod json;
mod messages;
mod omissions;
#[cfg(feature = "parquet")]
mod parquet;
mod perfetto;
mod protobuf;
#[cfg(feature = "json")]
mod pytorch;
#[cfg(feature = "rocpd")]
mod rocpd;
#[cfg(any(feature = "csv", feature = "json"))]
mod sections;
#[cfg(any(feature = "csv", feature = "json"))]
mod tally;
mod timeline;

use std::path::{Path, PathBuf};

use rocprof_core::model::Event;
use rocprof_core::{About, Error, Sink};

pub use self::format::Format;
use self::messages::MessageArguments;
pub use self::omissions::Omission;
use self::omissions::Omissions;
use crate::summary::RunRecorder;
use crate::{Profile, Run, output};

/// An export that was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The file or folder.
    pub path: PathBuf,
    /// What was left out because the format cannot hold it.
    pub omissions: Vec<Omission>,
    /// The profile's own notes, as in [`Summary::notes`](crate::Summary::notes).
    pub notes: Vec<String>,
}

impl Export {
    /// Removes all partial exports, and blocks new ones while `end` terminates the process.
    #[doc(hidden)]
    pub fn abandon_all(end: impl FnOnce()) {
        output::discard_hidden_files(end);
    }
}

impl Profile {
    /// Writes the profile to `path` in another format, atomically.
    ///
    /// It replaces an earlier export in that format, and fails if any other file is there.
    pub fn export(&self, format: Format, path: impl AsRef<Path>) -> Result<Export, Error> {
        if self.inputs.contains(path.as_ref()) {
            return Err(Error::OutputIsInput.about(path.as_ref()));
        }
        format.export(self, path.as_ref())
    }

    /// Exports next to the profile, under a name that does not replace a foreign file.
    #[doc(hidden)]
    pub fn export_beside(&self, format: Format) -> Result<Export, Error> {
        write_beside(self, format)
    }
}

/// Writes one format.
trait Exporter {
    /// Whether the format has a place for messages. If not, an MPI call gets arguments for them.
    const WRITES_MESSAGES: bool = false;

    /// Handles any event except a conclusion.
    fn event(&mut self, event: Event<'_>) -> Result<(), Error>;

    /// Ends one process's profile.
    fn conclude(&mut self, run: &Run) -> Result<(), Error>;

    /// Commits the output.
    fn finish(self) -> Result<Omissions, Error>;
}

/// Feeds an exporter, and builds the [`Run`] of each process for it.
struct Feeder<E> {
    exporter: E,
    current: RunRecorder,
    runs: Vec<Run>,
    messages: MessageArguments,
}

impl<E: Exporter> Sink for Feeder<E> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.current.record(event);
        match event {
            Event::End(call) if !E::WRITES_MESSAGES && !call.messages.is_empty() => {
                self.exporter.event(Event::End(&self.messages.add_to(call)))
            }
            Event::Conclusion(_) => {
                let run = self.current.take();
                self.exporter.conclude(&run)?;
                self.runs.push(run);
                Ok(())
            }
            _ => self.exporter.event(event),
        }
    }
}

/// Writes `train.json`, or `train.rocprof.json` if a foreign file has that name.
fn write_beside(profile: &Profile, format: Format) -> Result<Export, Error> {
    let write_unless_foreign = |path: PathBuf| {
        // The user did not type this name, so do not write to an empty file or a pipe either.
        let is_ours = match format.ending() {
            Some(_) => format.is_export_at(&path),
            None => path.is_dir(),
        };
        if path.symlink_metadata().is_ok() && !is_ours {
            return Err(Error::OutputIsForeign.about(&path));
        }
        profile.export(format, &path)
    };
    match write_unless_foreign(format.path_beside(profile.path())) {
        Err(error) if matches!(error.cause(), Error::OutputIsForeign) => {
            write_unless_foreign(format.path_with_infix(profile.path(), ".rocprof"))
        }
        outcome => outcome,
    }
}

/// Runs `exporter` over the whole profile.
fn feed(profile: &Profile, exporter: impl Exporter, path: &Path) -> Result<Export, Error> {
    let mut feeder = Feeder {
        exporter,
        current: RunRecorder::default(),
        runs: Vec::new(),
        messages: MessageArguments::default(),
    };
    profile.read(&mut feeder)?;
    Ok(Export {
        path: path.to_owned(),
        omissions: feeder.exporter.finish().about(path)?.into_list(),
        notes: Run::notes_of(&feeder.runs),
    })
}
