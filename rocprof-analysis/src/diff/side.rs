//! One side of a comparison: its runs, each with its ranks added up.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::{Ending, Process};
use rocprof_core::{Error, Interner, id};
use rocprof_profile::coverage::Coverage;
use rocprof_profile::{Profile, Run};

use super::code::KernelKey;
use super::phases::{Measurements, Phase, ProcessRecorder};
use super::recorder::{Entry, OwnTime, Subject};
use super::series::Measured;
use super::steps::{StepSummary, step_entry};
use super::{Measure, faults};
use crate::ranks::job::{self, Member};
use crate::ranks::missing_note;
use crate::steps::{SteadyState, StepOptions};
use crate::{Ranks, Straggler};

/// The measurements of one region or kernel, in each run that has it.
#[derive(Debug)]
pub(super) struct Record {
    pub(super) subject: Subject,
    pub(super) name: String,
    pub(super) measures: BTreeMap<Measure, Vec<Measured>>,
    /// Where it occurs, over all processes.
    pub(super) phase: Phase,
    /// Its own time in all runs, by the names of the regions around it.
    own_times: BTreeMap<Arc<[Arc<str>]>, f64>,
}

impl Record {
    /// Its own times in an average run that has it.
    pub(super) fn own_times(&self) -> Vec<OwnTime> {
        let runs = self.measures.get(&self.subject.own_measure());
        let runs = runs.map_or(1, Vec::len) as f64;
        let times = self.own_times.iter().map(|(within, &nanos)| OwnTime {
            within: Arc::clone(within),
            nanos: nanos / runs,
        });
        times.collect()
    }
}

id! { pub(super) struct RecordId; }

#[derive(Debug, Default)]
pub(super) struct Side {
    pub(super) records: Interner<RecordId, Subject, Record>,
    /// How many processes each run has.
    pub(super) runs: Vec<usize>,
    /// `None` if no process has steps.
    pub(super) steps: Option<StepSummary>,
    pub(super) notes: Vec<String>,
    /// Whether every process that did anything has a rank.
    has_ranks: bool,
    pub(super) has_counters: bool,
    pub(super) is_sampled: bool,
    pub(super) has_whole_graphs: bool,
    /// Those of its largest job.
    pub(super) stragglers: Vec<Straggler>,
    /// The processes that failed or are missing.
    pub(super) faults: Vec<String>,
    /// For each name that was open at the end of a run, the longest that it had been open.
    pub(super) open_regions: BTreeMap<Arc<str>, u64>,
    /// The launches whose work was still awaited in vain when a program ended.
    pub(super) unfinished_launches: u64,
}

impl Side {
    pub(super) fn read(profile: &Profile, options: &StepOptions) -> Result<Self, Error> {
        let (mut runs, mut members, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        let steady = SteadyState::of(profile, options)?;
        let mut stepping = Vec::new();
        for mut process in measure(profile, &steady, options)? {
            if !process.entries.is_empty() {
                let communicates = (process.entries.iter()).any(|it| it.subject.is_communication());
                members.push(Member::new(&process.run, communicates));
                if let Some(steps) = steady.get(process.run.process()) {
                    stepping.push((steps, steps.start_up_nanos(process.run.process())));
                    // A step's length includes whatever a selection leaves out.
                    (process.entries).extend(
                        step_entry(steps, &process.run.coverage)
                            .filter(|_| !profile.has_selection()),
                    );
                }
                entries.push(process.entries);
            }
            runs.push(process.run);
        }
        let mut side = Self {
            steps: StepSummary::of(&stepping),
            notes: Run::notes_of(&runs),
            has_ranks: members.iter().all(|it| it.process.rank.is_some()),
            has_counters: runs.iter().any(|run| run.totals.counted_dispatches > 0),
            is_sampled: runs.iter().any(|run| run.coverage.is_sampled()),
            has_whole_graphs: runs.iter().any(|run| run.totals.whole_graphs > 0),
            faults: faults::of_runs(&runs),
            ..Self::default()
        };
        runs.iter().for_each(|run| side.add_unfinished(run));
        for job in job::jobs(&members) {
            let processes = job.iter().map(|&it| &*members[it].process);
            if job.len() > 1 && profile.keeps_every_process() {
                let missing = missing_note(&job::missing(processes));
                side.faults.extend(missing.clone());
                side.notes.extend(missing);
            }
            side.add_run(job.iter().map(|&it| std::mem::take(&mut entries[it])));
        }
        if side.runs.iter().any(|&processes| processes > 1) {
            side.stragglers = Ranks::with_steps(profile, &steady)?.stragglers;
        }
        Ok(side)
    }

    fn add_unfinished(&mut self, run: &Run) {
        for region in &run.open_regions {
            let name = Arc::clone(&region.path.site.name);
            let longest = self.open_regions.entry(name).or_default();
            *longest = run.conclusion.end.nanos_since(region.start).max(*longest);
        }
        if run.conclusion.ending == Ending::Finished {
            self.unfinished_launches += run.totals.unfinished_launches;
        }
    }

    /// Adds a run, from the entries of each of its processes.
    pub(super) fn add_run(&mut self, processes: impl ExactSizeIterator<Item = Vec<Entry>>) {
        self.runs.push(processes.len());
        let mut ranks = HashMap::<_, Vec<_>>::new();
        for entry in processes.flatten() {
            let id = self.records.intern(entry.subject.clone(), || Record {
                subject: entry.subject,
                name: entry.name,
                measures: BTreeMap::new(),
                own_times: BTreeMap::new(),
                phase: entry.phase,
            });
            self.records[id].phase = self.records[id].phase.max(entry.phase);
            for time in entry.own_times {
                *self.records[id].own_times.entry(time.within).or_default() += time.nanos;
            }
            for (measure, measured) in entry.measures {
                ranks.entry((id, measure)).or_default().push(measured);
            }
        }
        for ((id, measure), ranks) in ranks {
            let runs = self.records[id].measures.entry(measure).or_default();
            runs.push(Measured::pool(&ranks));
        }
    }

    /// How many ranks each of its runs has, if that is the same for all.
    pub(super) fn job_size(&self) -> Option<usize> {
        let size = *self.runs.first()?;
        (self.has_ranks && self.runs.iter().all(|&it| it == size)).then_some(size)
    }

    pub(super) fn get(&self, subject: &Subject) -> Option<&Record> {
        Some(&self.records[self.records.get(subject)?])
    }

    pub(super) fn kernels(&self) -> Vec<&KernelKey> {
        let codes = self.records.values().filter_map(|it| match &it.subject {
            Subject::Kernel(code) => Some(code),
            Subject::Region(_) => None,
        });
        codes.collect()
    }
}

/// Reads a sampled profile twice, because a call's place among the windows depends on later events.
fn measure(
    profile: &Profile,
    steady: &SteadyState,
    options: &StepOptions,
) -> Result<Vec<Measurements>, Error> {
    let read = |sampled: &HashMap<&Process, &Coverage>| {
        let mut all = Vec::new();
        let recorder = |it: &Process| {
            ProcessRecorder::new(
                profile.view(),
                steady.get(it),
                sampled.get(it).copied(),
                options,
            )
        };
        profile.per_process_with(recorder, ProcessRecorder::finish, |it| all.push(it))?;
        Ok(all)
    };
    let first: Vec<Measurements> = read(&HashMap::new())?;
    let sampled = first.iter().map(|it| (it.run.process(), &it.run.coverage));
    let sampled: HashMap<_, _> = sampled.filter(|(_, it)| it.is_sampled()).collect();
    if !sampled.is_empty() {
        return read(&sampled);
    }
    drop(sampled);
    Ok(first)
}
