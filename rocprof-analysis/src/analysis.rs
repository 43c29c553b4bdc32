//! One pass over a profile, which feeds the findings, the tree, idle time and the report.

use rocprof_core::Error;
use rocprof_profile::{Profile, Run, Summarizer, Summary};

use crate::Ranks;
use crate::run_set::RunSet;
use crate::sweep::Tallies;
use crate::sweep::analyzer::Analyzer;
use crate::sweep::device::Device;
use crate::sweep::reliability::is_serialised;

#[derive(Debug)]
pub(crate) struct Analysis<'a> {
    /// The runs that are analysed.
    pub(crate) run_set: RunSet<'a>,
    pub(crate) summary: Summary,
    /// Includes the runs that were excluded.
    pub(crate) all_runs: Vec<Run>,
    pub(crate) tallies: Tallies,
}

impl<'a> Analysis<'a> {
    /// Counters and thread trace distort times, so runs with them are excluded if another has
    /// kernels.
    pub(crate) fn of(profile: &'a Profile) -> Result<Self, Error> {
        let whole = Self::read(RunSet::all(profile))?;
        let runs = &whole.all_runs;
        let plain = Vec::from_iter((0..runs.len()).filter(|&it| !is_serialised(&runs[it])));
        if plain.len() == runs.len() || plain.iter().all(|&it| runs[it].totals.dispatches == 0) {
            return Ok(whole);
        }
        Ok(Self {
            all_runs: whole.all_runs,
            ..Self::read(RunSet::only(profile, plain))?
        })
    }

    fn read(run_set: RunSet<'a>) -> Result<Self, Error> {
        let profile = run_set.profile;
        let mut summarizer = Summarizer::new(profile.view());
        let mut analyzer = Analyzer::new(profile.view(), profile.selects_devices());
        run_set.read(&mut [&mut summarizer, &mut analyzer])?;
        let summary = summarizer.summary();
        Ok(Self {
            run_set,
            all_runs: summary.runs().to_vec(),
            summary,
            tallies: analyzer.finish(),
        })
    }

    pub(crate) fn profile(&self) -> &Profile {
        self.run_set.profile
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.tallies.devices
    }

    /// Sums `time` over the devices whose gaps are real idle time.
    pub(crate) fn over_devices(&self, time: impl Fn(&Device) -> u64) -> u64 {
        let whole = self.devices().iter().filter(|device| device.is_reliable);
        whole.map(time).fold(0, u64::saturating_add)
    }

    /// Comparing ranks reads the input again, so skip it for one process.
    pub(crate) fn ranks(&self) -> Result<Ranks, Error> {
        match self.summary.runs() {
            [] | [_] => Ok(Ranks::default()),
            _ => Ranks::of(self.profile()),
        }
    }

    /// Notes on excluded runs and on missing data.
    pub(crate) fn notes_on_input(&self) -> Vec<String> {
        let excludes_runs = self.all_runs.len() > self.summary.runs().len();
        let excluded = (self.all_runs.iter()).filter(|run| excludes_runs && is_serialised(run));
        let excluded = excluded.map(|run| {
            let title = run.title();
            format!("{title} is left out of the times: its counters or thread trace distort them")
        });
        excluded.chain(Run::notes_of(&self.all_runs)).collect()
    }
}
