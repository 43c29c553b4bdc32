//! Reads sources, tolerating broken files in a folder so that a job's other ranks are still read.

use rocprof_core::capture::{self, Fault};
use rocprof_core::model::{Conclusion, Event};
use rocprof_core::{Catalog, Error, Sink};

use super::source::Source;
use crate::progress::Progress;

/// Reads sources in turn.
///
/// An unreadable file in a folder yields an empty profile with a notice. An unreadable file that
/// the user named is an error.
pub(crate) struct InputReader<'a> {
    catalog: Catalog,
    progress: &'a Progress<'a>,
    pub(crate) failures: Failures,
}

impl<'a> InputReader<'a> {
    pub(crate) fn new(progress: &'a Progress<'a>) -> Self {
        Self {
            catalog: Catalog::default(),
            progress,
            failures: Failures::default(),
        }
    }

    /// Reads some captures, or one source of another kind.
    pub(crate) fn read(&mut self, sources: &[Source], sink: &mut dyn Sink) -> Result<(), Error> {
        let errors = match &sources[0] {
            Source::Capture(_) => self.captures(sources, sink)?,
            #[cfg(feature = "import")]
            foreign => Vec::from_iter(self.import(foreign, sink)?),
        };
        self.failures.any_was_read |= errors.len() < sources.len();
        for error in errors {
            let mut conclusion = Conclusion::default();
            conclusion.notices = vec![format!("could not be read: {error}")];
            sink.event(Event::Process(&conclusion.process))?;
            sink.event(Event::Conclusion(&conclusion))?;
            self.failures.first.get_or_insert(error);
        }
        Ok(())
    }

    /// Uses one reader for all files, because a profile may continue in the next.
    fn captures(&mut self, captures: &[Source], sink: &mut dyn Sink) -> Result<Vec<Error>, Error> {
        let (mut reader, mut errors) = (capture::Reader::new(&mut self.catalog, sink), Vec::new());
        for part in captures.iter().flat_map(Source::files) {
            let bytes = part.contents(self.progress, 1.0);
            let bytes = bytes.map_err(|error| Fault::Input(error.into()));
            match bytes.and_then(|bytes| reader.read_with_fault(bytes)) {
                Ok(()) => {}
                Err(Fault::Input(error)) if part.was_found => errors.push(error.about(&part.path)),
                Err(Fault::Input(error) | Fault::Sink(error)) => {
                    return Err(error.about(&part.path));
                }
            }
        }
        reader.finish().map(|()| errors)
    }

    #[cfg(feature = "import")]
    fn import(&mut self, source: &Source, sink: &mut dyn Sink) -> Result<Option<Error>, Error> {
        use rocprof_core::About;

        use crate::import::{Target, csv, json, pytorch, sqlite};

        /// Passes events on, and remembers whether there was one.
        struct Watched<'a>(&'a mut dyn Sink, bool);

        impl Sink for Watched<'_> {
            fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
                self.1 = true;
                self.0.event(event)
            }
        }

        let mut watched = Watched(sink, false);
        let target = &mut Target {
            catalog: &mut self.catalog,
            progress: self.progress,
            sink: &mut watched,
        };
        let outcome = match source {
            Source::Database(file) => sqlite::read(file, target).about(&file.path),
            Source::Json(file) => json::read(file, target).about(&file.path),
            Source::PyTorch(file) => pytorch::read(file, target).about(&file.path),
            Source::Tables(tables) => csv::read(tables, target),
            Source::Capture(_) => Ok(()),
        };
        let Watched(_, has_begun) = watched;
        match outcome {
            Err(error) if !has_begun && source.files()[0].was_found => Ok(Some(error)),
            outcome => outcome.map(|()| None),
        }
    }
}

/// The read failures. They are an error only if no file could be read.
#[derive(Default)]
pub(crate) struct Failures {
    first: Option<Error>,
    any_was_read: bool,
}

impl Failures {
    pub(crate) fn add(&mut self, later: Self) {
        self.any_was_read |= later.any_was_read;
        self.first = self.first.take().or(later.first);
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        let fatal = self.first.filter(|_| !self.any_was_read);
        fatal.map_or(Ok(()), Err)
    }
}
