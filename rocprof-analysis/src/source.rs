//! Some of the runs of a profile.

use rocprof_core::model::Event;
use rocprof_core::{Error, Sink};
use rocprof_profile::{Profile, Summarizer, Summary};

#[derive(Clone, Debug)]
pub(crate) struct Source<'a> {
    pub(crate) profile: &'a Profile,
    /// The places of the runs that are kept, in ascending order. `None` keeps all.
    runs: Option<Vec<usize>>,
}

impl<'a> Source<'a> {
    pub(crate) fn all(profile: &'a Profile) -> Self {
        let runs = None;
        Self { profile, runs }
    }

    pub(crate) fn only(profile: &'a Profile, runs: Vec<usize>) -> Self {
        let runs = Some(runs);
        Self { profile, runs }
    }

    /// Pushes each event of those runs into each of `sinks`.
    pub(crate) fn read(&self, sinks: &mut [&mut dyn Sink]) -> Result<(), Error> {
        self.profile.read(&mut Distributor {
            runs: self.runs.as_deref(),
            begun: 0,
            is_kept: false,
            sinks,
        })
    }

    pub(crate) fn summary(&self) -> Result<Summary, Error> {
        let mut summarizer = Summarizer::new(self.profile.view());
        self.read(&mut [&mut summarizer])?;
        Ok(summarizer.summary())
    }
}

struct Distributor<'a, 'sinks> {
    runs: Option<&'a [usize]>,
    begun: usize,
    is_kept: bool,
    sinks: &'a mut [&'sinks mut dyn Sink],
}

impl Sink for Distributor<'_, '_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        if let Event::Process(_) = event {
            let is_listed = |runs: &[usize]| runs.binary_search(&self.begun).is_ok();
            self.is_kept = self.runs.is_none_or(is_listed);
            self.begun += 1;
        }
        match self.is_kept {
            true => self.sinks.iter_mut().try_for_each(|sink| sink.event(event)),
            false => Ok(()),
        }
    }
}
