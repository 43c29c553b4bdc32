//! Writes a profile in other formats. Each writer is a sink, and streams.

mod capture;
#[cfg(feature = "json")]
mod chrome;
#[cfg(feature = "csv")]
mod csv;
#[cfg(any(feature = "json", feature = "rocpd"))]
mod ids;
#[cfg(feature = "instructions")]
mod instructions;
#[cfg(feature = "json")]
mod json;
mod output;
mod perfetto;
mod protobuf;
#[cfg(feature = "rocpd")]
mod rocpd;
#[cfg(any(feature = "csv", feature = "json"))]
mod sections;
#[cfg(any(feature = "csv", feature = "json"))]
mod tally;
mod timeline;

use std::fmt;
use std::path::{Path, PathBuf};

#[cfg(feature = "import")]
pub(crate) use self::csv::is_guarded_formula;
#[cfg(any(feature = "csv", feature = "json", feature = "rocpd"))]
pub(crate) use self::output::Append;
use self::output::Output;
use self::perfetto::Perfetto;
use self::timeline::Timeline;
use crate::error::About;
use crate::model::Event;
use crate::summary::RunRecorder;
use crate::{Error, Format, Profile, Run, Sink, text};

/// An export that was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The file or folder.
    pub path: PathBuf,
    /// What the profile holds and the format cannot.
    pub omissions: Vec<Omission>,
    /// What the profile itself lacks or has to say, as in [`Summary::notes`](crate::Summary::notes).
    pub notes: Vec<String>,
}

impl Export {
    /// For a process that is about to end: removes what its exports have written so far, and holds
    /// them up while `end` runs.
    pub fn abandon_all(end: impl FnOnce()) {
        output::discard_hidden_files(end);
    }
}

/// Things of one kind that an export left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Omission {
    /// What they are, such as `plot points`.
    pub what: &'static str,
    /// How many there are.
    pub count: u64,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, text::count(self.count))
    }
}

/// What an exporter has left out so far.
#[derive(Debug, Default)]
pub(crate) struct Omissions(Vec<Omission>);

impl Omissions {
    pub(crate) fn add(&mut self, what: &'static str, count: usize) {
        let count = count as u64;
        if count == 0 {
            return;
        }
        match self.0.iter_mut().find(|known| known.what == what) {
            Some(known) => known.count += count,
            None => self.0.push(Omission { what, count }),
        }
    }

    /// Counts an event of a kind that none of AMD's formats has a place for.
    #[cfg(any(feature = "csv", feature = "json", feature = "rocpd"))]
    fn add_foreign(&mut self, event: Event<'_>) {
        let what = match event {
            Event::Leave(_) => "polls and entered contexts",
            Event::Plot(_) => "plot points",
            Event::DeviceCounters(_) => "samples of device counters",
            Event::Sample(_) => "records of PC samples",
            Event::Piece(_) => "pieces of thread traces and their code",
            Event::Unfinished(_) => "launches that had not finished",
            Event::CodeObject(_) => "loads and unloads of code objects",
            _ => return,
        };
        self.add(what, 1);
    }
}

/// Writes one format.
trait Exporter {
    /// Takes any event but a conclusion.
    fn event(&mut self, event: Event<'_>) -> Result<(), Error>;

    /// Ends one process's profile.
    fn conclude(&mut self, run: &Run) -> Result<(), Error>;

    /// Puts the output in its place.
    fn finish(self) -> Result<Omissions, Error>;
}

/// Feeds an exporter, and keeps account of each run for it.
struct Feeder<E> {
    exporter: E,
    current: RunRecorder,
    runs: Vec<Run>,
}

impl<E: Exporter> Sink for Feeder<E> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.current.record(event);
        if !matches!(event, Event::Conclusion(_)) {
            return self.exporter.event(event);
        }
        let run = self.current.take();
        self.exporter.conclude(&run)?;
        self.runs.push(run);
        Ok(())
    }
}

pub(crate) fn write(profile: &Profile, format: Format, path: &Path) -> Result<Export, Error> {
    if profile.inputs.contains(path) {
        return Err(Error::OutputIsInput.about(path));
    }
    let view = profile.view;
    match format {
        Format::Perfetto => {
            let canvas = Perfetto::new(Output::create(path)?);
            feed(profile, Timeline::new(canvas, view), path)
        }
        Format::Capture => feed(profile, capture::Capture::new(Output::create(path)?), path),
        #[cfg(feature = "json")]
        Format::Chrome => {
            let canvas = chrome::Chrome::new(Output::create(path)?);
            feed(profile, Timeline::new(canvas, view), path)
        }
        #[cfg(feature = "json")]
        Format::Json => feed(profile, json::Json::new(Output::create(path)?, view), path),
        #[cfg(feature = "csv")]
        Format::Csv => feed(profile, csv::Folder::create(path, profile)?, path),
        #[cfg(feature = "rocpd")]
        Format::Rocpd => feed(profile, rocpd::Rocpd::create(path, view).about(path)?, path),
        #[allow(unreachable_patterns, reason = "only with every feature")]
        _ => {
            let feature = format.missing_feature().unwrap_or_default();
            Err(Error::MissingFeature { feature }.about(path))
        }
    }
}

fn feed(profile: &Profile, exporter: impl Exporter, path: &Path) -> Result<Export, Error> {
    let mut feeder = Feeder {
        exporter,
        current: RunRecorder::default(),
        runs: Vec::new(),
    };
    profile.read(&mut feeder)?;
    Ok(Export {
        path: path.to_owned(),
        omissions: feeder.exporter.finish().about(path)?.0,
        notes: Run::notes_of(&feeder.runs),
    })
}
