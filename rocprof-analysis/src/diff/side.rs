//! One side of a comparison: its runs, each with its ranks added up.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use rocprof_core::{Error, Interner, id};
use rocprof_profile::{Profile, Run};

use super::Measure;
use super::code::KernelKey;
use super::recorder::{Entry, Recorder, Subject};
use super::series::Measured;
use crate::ranks::job::{self, Member};
use crate::ranks::missing_note;

/// The measurements of one region or kernel, in each run that has it.
#[derive(Debug)]
pub(super) struct Record {
    pub(super) subject: Subject,
    pub(super) name: String,
    pub(super) measures: BTreeMap<Measure, Vec<Measured>>,
}

id! { pub(super) struct RecordId; }

#[derive(Debug, Default)]
pub(super) struct Side {
    pub(super) records: Interner<RecordId, Subject, Record>,
    /// How many processes each run has.
    pub(super) runs: Vec<usize>,
    pub(super) notes: Vec<String>,
    pub(super) has_counters: bool,
}

impl Side {
    pub(super) fn read(profile: &Profile) -> Result<Self, Error> {
        let (mut runs, mut members, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        profile.per_process::<Recorder>(|process| {
            if !process.entries.is_empty() {
                members.push(Member::new(&process.run, process.communicates));
                entries.push(process.entries);
            }
            runs.push(process.run);
        })?;
        let mut side = Self {
            notes: Run::notes_of(&runs),
            has_counters: runs.iter().any(|run| run.totals.counted_dispatches > 0),
            ..Self::default()
        };
        for job in job::jobs(&members) {
            let processes = job.iter().map(|&it| &*members[it].process);
            if job.len() > 1 && profile.keeps_every_process() {
                side.notes.extend(missing_note(&job::missing(processes)));
            }
            side.add_run(job.iter().map(|&it| std::mem::take(&mut entries[it])));
        }
        Ok(side)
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
            });
            for (measure, measured) in entry.measures {
                ranks.entry((id, measure)).or_default().push(measured);
            }
        }
        for ((id, measure), ranks) in ranks {
            let runs = self.records[id].measures.entry(measure).or_default();
            runs.push(Measured::pool(&ranks));
        }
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
