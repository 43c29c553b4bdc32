//! Decodes the records of one profile after another, segment by segment.

use std::mem;
use std::sync::Arc;

use super::records::{BEGIN_TAG, Launches, SegmentHeader, Tasks, Threads};
use super::tables::{Previous, Tables};
use super::unknown::Unknown;
use super::wire::{HotCursor, Malformed};
use crate::by_address::AddressMap;
use crate::model::{
    Agent, Conclusion, Damage, Ending, Event, Membership, Process, Timestamp, TracingSwitch,
};
use crate::{Catalog, Error, Sink};

pub(super) type Decoded = Result<(), DecodeError>;

pub(super) enum DecodeError {
    Malformed,
    Sink(Error),
}

impl From<Malformed> for DecodeError {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

impl From<Error> for DecodeError {
    fn from(error: Error) -> Self {
        Self::Sink(error)
    }
}

/// The state of the record readers, which are its methods in [`records`](super::records).
pub(super) struct Decoder<'a> {
    pub(super) catalog: &'a mut Catalog,
    pub(super) sink: &'a mut dyn Sink,
    // Reset for each segment.
    pub(super) tables: Tables,
    pub(super) previous: Previous,
    // Reset for each profile.
    pub(super) threads: Threads,
    pub(super) tasks: Tasks,
    pub(super) launches: Launches,
    pub(super) announced_agents: AddressMap<Agent, ()>,
    pub(super) last_switch: Option<TracingSwitch>,
    pub(super) unknown: Unknown,
    pub(super) conclusion: Conclusion,
    /// The process as its segments describe it, which tells them from another profile's.
    pub(super) identity: Arc<Process>,
    /// That of the latest segment.
    pub(super) membership: Option<Membership>,
    writer: String,
    /// The number of its latest segment, or 0.
    pub(super) segment: u64,
    /// Whether records may be missing before the next segment.
    has_gap: bool,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(catalog: &'a mut Catalog, sink: &'a mut dyn Sink) -> Self {
        Self {
            catalog,
            sink,
            tables: Tables::default(),
            previous: Previous::default(),
            threads: Threads::default(),
            tasks: Tasks::default(),
            launches: Launches::default(),
            announced_agents: AddressMap::default(),
            last_switch: None,
            unknown: Unknown::default(),
            conclusion: Conclusion::default(),
            identity: Arc::default(),
            membership: None,
            writer: String::new(),
            segment: 0,
            has_gap: false,
        }
    }

    /// MPI's word on the rank overrules the launcher's.
    pub(super) fn begin_profile(
        &mut self,
        identity: &Arc<Process>,
        membership: Option<Membership>,
    ) -> Result<(), Error> {
        self.identity = Arc::clone(identity);
        let process = match membership {
            Some(Membership { rank, size }) => self.catalog.processes.intern(Process {
                rank: Some(rank),
                job_size: Some(size),
                ..Process::clone(identity)
            }),
            None => Arc::clone(identity),
        };
        self.conclusion = Conclusion {
            process,
            ending: Ending::CutShort,
            ..Conclusion::default()
        };
        (self.segment, self.has_gap, self.last_switch) = (0, false, None);
        self.announced_agents.clear();
        self.sink.event(Event::Process(&self.conclusion.process))
    }

    pub(super) fn has_process_of(&self, header: &SegmentHeader<'_>) -> bool {
        Arc::ptr_eq(&self.identity, &header.process)
    }

    pub(super) fn is_continued_by(&self, header: &SegmentHeader<'_>) -> bool {
        self.has_process_of(header) && header.number > self.segment
    }

    pub(super) fn note_gap(&mut self) {
        self.has_gap = true;
    }

    pub(super) fn start_segment(&mut self, header: &SegmentHeader<'_>) {
        let skips_segments = header.number.wrapping_sub(self.segment) != 1;
        if self.segment == 0 {
            self.conclusion.starts_late = skips_segments;
        } else if skips_segments && !self.has_gap {
            self.add_notice("part of the capture is missing: a file was left out, or not written");
        }
        self.membership = header.membership;
        if let Some(Membership { rank, .. }) = header.membership
            && self.conclusion.process.rank != Some(rank)
        {
            self.add_notice(&format!(
                "MPI made this process rank {rank}, too far into its profile for it to go by that number"
            ));
        }
        self.threads.start_segment();
        self.launches.start_segment();
        if mem::take(&mut self.has_gap) || skips_segments {
            self.tasks.resume_after_gap();
            self.launches.resume_after_gap(header.time);
        }
        self.tables.clear();
        self.previous = Previous::default();
        self.segment = header.number;
        header.writer.clone_into(&mut self.writer);
        self.unknown.longer_records += u64::from(header.has_unknown_fields);
        self.conclusion.ending = Ending::CutShort;
        self.extend_to(header.time);
    }

    pub(super) fn decode(&mut self, records: &[u8]) -> Decoded {
        let mut records = HotCursor::new(records);
        while !records.is_empty() {
            let head = records.number()?;
            if head & 1 == 0 {
                self.end(head >> 1)?;
            } else if head & 3 == BEGIN_TAG {
                self.begin(head >> 2, records.number()?)?;
            } else {
                self.record(head >> 2, records.bytes()?)?;
            }
        }
        Ok(())
    }

    pub(super) fn end_file(&mut self, ending: Ending, time: Timestamp) {
        self.conclusion.ending = ending;
        self.extend_to(time);
    }

    pub(super) fn conclude(&mut self, damage: Vec<Damage>) -> Result<(), Error> {
        self.extend_to(self.threads.latest());
        // After a gap, what looks open may have ended in the lost part.
        let end = (!self.has_gap).then_some(self.conclusion.end);
        mem::take(&mut self.threads).conclude(end, self.sink)?;
        mem::take(&mut self.tasks).conclude(end, self.sink)?;
        let launches = mem::take(&mut self.launches);
        if !self.has_gap {
            launches.conclude(self.sink)?;
        }
        let (unknown, writer) = (mem::take(&mut self.unknown), mem::take(&mut self.writer));
        if !unknown.is_empty() {
            self.add_notice(&unknown.notice(&writer));
        }
        self.conclusion.damage = damage;
        self.sink.event(Event::Conclusion(&self.conclusion))
    }

    pub(super) fn process(&self) -> Arc<Process> {
        Arc::clone(&self.conclusion.process)
    }

    pub(super) fn add_notice(&mut self, notice: &str) {
        if !self.conclusion.notices.iter().any(|known| known == notice) {
            self.conclusion.notices.push(notice.to_owned());
        }
    }

    /// Extends the profile's end to at least `time`.
    #[inline(always)]
    pub(super) fn extend_to(&mut self, time: Timestamp) {
        self.conclusion.end = self.conclusion.end.max(time);
    }
}
