//! A subset of a profile's runs.

use rocprof_core::model::Event;
use rocprof_core::{Error, Sink};
use rocprof_profile::{Profile, Summarizer, Summary};

#[derive(Clone, Debug)]
pub(crate) struct RunSet<'a> {
    pub(crate) profile: &'a Profile,
    /// The indices of the runs, in ascending order. `None` means all.
    runs: Option<Vec<usize>>,
}

impl<'a> RunSet<'a> {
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
        self.profile.read(&mut FanOut {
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

struct FanOut<'a, 'sinks> {
    runs: Option<&'a [usize]>,
    begun: usize,
    is_kept: bool,
    sinks: &'a mut [&'sinks mut dyn Sink],
}

impl Sink for FanOut<'_, '_> {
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
