//! One reading of a profile, which the findings, the tree, idle time and the report are made from.

use rocprof_core::Error;
use rocprof_profile::{Profile, Run, Summarizer, Summary};

use crate::Ranks;
use crate::source::Source;
use crate::sweep::Tallies;
use crate::sweep::analyzer::Analyzer;
use crate::sweep::device::Device;
use crate::sweep::trust::is_serialised;

#[derive(Debug)]
pub(crate) struct Analysis<'a> {
    /// The runs that it is about, and their summary.
    pub(crate) source: Source<'a>,
    pub(crate) summary: Summary,
    /// With those that it is not about.
    pub(crate) all_runs: Vec<Run>,
    pub(crate) tallies: Tallies,
}

impl<'a> Analysis<'a> {
    /// Counters and thread trace distort a run's times, so runs with them are set apart if any other
    /// has kernels.
    pub(crate) fn of(profile: &'a Profile) -> Result<Self, Error> {
        let whole = Self::read(Source::all(profile))?;
        let runs = &whole.all_runs;
        let plain = Vec::from_iter((0..runs.len()).filter(|&it| !is_serialised(&runs[it])));
        if plain.len() == runs.len() || plain.iter().all(|&it| runs[it].totals.dispatches == 0) {
            return Ok(whole);
        }
        Ok(Self {
            all_runs: whole.all_runs,
            ..Self::read(Source::only(profile, plain))?
        })
    }

    fn read(source: Source<'a>) -> Result<Self, Error> {
        let profile = source.profile;
        let mut summarizer = Summarizer::new(profile.view());
        let mut analyzer = Analyzer::new(profile.view(), profile.selects_devices());
        source.read(&mut [&mut summarizer, &mut analyzer])?;
        let summary = summarizer.summary();
        Ok(Self {
            source,
            all_runs: summary.runs().to_vec(),
            summary,
            tallies: analyzer.finish(),
        })
    }

    pub(crate) fn profile(&self) -> &Profile {
        self.source.profile
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.tallies.devices
    }

    /// A time of each device whose gaps are real, added up.
    pub(crate) fn over_devices(&self, time: impl Fn(&Device) -> u64) -> u64 {
        let whole = self.devices().iter().filter(|device| device.is_whole);
        whole.map(time).fold(0, u64::saturating_add)
    }

    /// It takes a reading of its own, which a single run is spared.
    pub(crate) fn ranks(&self) -> Result<Ranks, Error> {
        match self.summary.runs() {
            [] | [_] => Ok(Ranks::default()),
            _ => Ranks::of(self.profile()),
        }
    }

    /// A line for each run that was set apart, and for each thing that any run lacks.
    pub(crate) fn notes_on_input(&self) -> Vec<String> {
        let sets_apart = self.all_runs.len() > self.summary.runs().len();
        let apart = (self.all_runs.iter()).filter(|run| sets_apart && is_serialised(run));
        let apart = apart.map(|run| {
            let title = run.title();
            format!("{title} is left out of the times: its counters or thread trace distort them")
        });
        apart.chain(Run::notes_of(&self.all_runs)).collect()
    }
}
