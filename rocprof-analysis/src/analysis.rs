//! One pass over a profile, which feeds the findings, the tree, idle time and the report.

use rocprof_core::Error;
use rocprof_core::model::Process;
use rocprof_profile::{Profile, Run, Summarizer, Summary, WithoutOperators};

use crate::Ranks;
use crate::run_set::RunSet;
use crate::steps::{Sample, SteadyState, StepOptions, Steps};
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
    /// Devices and costs cover only these steps, in the processes that have any.
    pub(crate) steady: SteadyState,
    /// One for each of the summary's runs, unless none is sampled.
    samples: Vec<Option<Sample>>,
    pub(crate) tallies: Tallies,
}

impl<'a> Analysis<'a> {
    /// Analyses the whole of each run.
    pub(crate) fn of(profile: &'a Profile) -> Result<Self, Error> {
        Self::new(profile, SteadyState::default())
    }

    pub(crate) fn of_steady_state(
        profile: &'a Profile,
        options: &StepOptions,
    ) -> Result<Self, Error> {
        Self::new(profile, SteadyState::of(profile, options)?)
    }

    /// Counters and thread trace distort times, so runs with them are excluded if another has
    /// kernels. That needs a second pass, and so does a sampled run, whose windows must be known.
    pub(crate) fn new(profile: &'a Profile, steady: SteadyState) -> Result<Self, Error> {
        let whole = Self::read(RunSet::all(profile), steady, Vec::new())?;
        let runs = &whole.all_runs;
        let plain = Vec::from_iter((0..runs.len()).filter(|&it| !is_serialised(&runs[it])));
        let kept = match plain.iter().all(|&it| runs[it].totals.dispatches == 0) {
            true => Vec::from_iter(0..runs.len()),
            false => plain,
        };
        if kept.len() == runs.len() && !runs.iter().any(|run| run.coverage.is_sampled()) {
            return Ok(whole);
        }
        let mut steady = whole.steady;
        let sample = |run: &Run| Sample::of(&run.coverage, steady.get_mut(run.process()));
        let samples = kept.iter().map(|&it| &runs[it]).map(sample).collect();
        Ok(Self {
            all_runs: whole.all_runs,
            ..Self::read(RunSet::only(profile, kept), steady, samples)?
        })
    }

    fn read(
        run_set: RunSet<'a>,
        steady: SteadyState,
        samples: Vec<Option<Sample>>,
    ) -> Result<Self, Error> {
        let profile = run_set.profile;
        let mut summarizer = Summarizer::new(profile.view());
        let analyzer = Analyzer::new(profile.view(), profile.selects_devices(), &steady, &samples);
        let mut analyzer = WithoutOperators(analyzer);
        run_set.read(&mut [&mut summarizer, &mut analyzer])?;
        let (summary, mut tallies) = (summarizer.summary(), analyzer.0.finish());
        tallies.add_estimates(&summarizer, profile.view());
        Ok(Self {
            run_set,
            all_runs: summary.runs().to_vec(),
            summary,
            tallies,
            samples,
            steady,
        })
    }

    pub(crate) fn profile(&self) -> &Profile {
        self.run_set.profile
    }

    /// What is judged of the summary's run at `index`, if it is sampled.
    pub(crate) fn sample(&self, index: usize) -> Option<&Sample> {
        self.samples.get(index)?.as_ref()
    }

    /// What is judged of each sampled run.
    pub(crate) fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().flatten()
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.samples().next().is_some()
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.tallies.devices
    }

    /// Sums `time` over the devices whose gaps are real idle time.
    pub(crate) fn over_devices(&self, time: impl Fn(&Device) -> u64) -> u64 {
        let whole = self.devices().iter().filter(|device| device.is_reliable);
        whole.map(time).fold(0, u64::saturating_add)
    }

    /// The processes that have steps. Only those that use a GPU count, if any does.
    pub(crate) fn stepping_processes(&self) -> Vec<(&Process, &Steps)> {
        let runs = self.summary.runs().iter();
        let runs = runs.filter(|run| self.devices().is_empty() || run.totals.dispatches > 0);
        let with_steps = runs.filter_map(|it| Some((it.process(), self.steady.get(it.process())?)));
        with_steps.collect()
    }

    /// One step's share of a time that is summed over the GPUs. `None` unless all have steps.
    pub(crate) fn per_gpu_step(&self, nanos: u64) -> Option<u64> {
        let steps: Option<u64> = self.devices().iter().map(|device| device.steps).sum();
        nanos.checked_div(steps?)
    }

    /// One step's share of a time that is summed over the processes.
    pub(crate) fn per_host_step(&self, nanos: u64) -> Option<u64> {
        let processes = self.stepping_processes();
        nanos.checked_div(processes.iter().map(|(_, steps)| steps.count()).sum())
    }

    /// Comparing ranks reads the input again, so skip it for one process without MPI.
    pub(crate) fn ranks(&self) -> Result<Ranks, Error> {
        match self.summary.runs() {
            [] => Ok(Ranks::default()),
            [only] if only.process().job_size.is_none() => Ok(Ranks::default()),
            _ => Ranks::with_steps(self.profile(), &self.steady),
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
        let excluded = excluded.chain(self.tallies.paths.note_on_merging());
        let notes = excluded.chain(Run::notes_of(&self.all_runs));
        let outside = self.summary.note_on_work_outside_regions();
        notes.chain(outside).collect()
    }
}
