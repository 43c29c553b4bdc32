//! Encodes events into blocks, which the caller stores.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::block::HEADER_LEN;
use super::encoder::Encoder;
use super::records::{Kind, OpenTask, SiteHandle, ThreadWriter, Track};
use crate::model::{
    Launch, Losses, Membership, Outcome, Overhead, Process, RegionId, Thread, Timestamp,
};

/// Balances the data lost to one damaged byte against the space for restating definitions.
const SEGMENT_LEN: usize = 256 << 10;
/// How many of the oldest tasks, and of the oldest waiting launches, each segment restates.
const MAX_RESTATED: usize = 1024;

/// A sealed block, ready to append to a file.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Block<'a> {
    /// Its header and payload.
    pub bytes: &'a [u8],
    /// Whether a reader can start here.
    pub starts_segment: bool,
    /// How many regions, marks, plot points and GPU records it holds.
    pub events: u64,
}

/// Encodes one profile.
///
/// Take blocks with [`flush`](Self::flush) as often as wanted. Once the segment
/// [`is_full`](Self::is_full), flush and call [`start_segment`](Self::start_segment).
#[derive(Debug)]
pub struct Writer {
    pub(super) encoder: Encoder,
    process: Arc<Process>,
    pub(super) tracks: BTreeMap<u32, Track>,
    pub(super) tasks: BTreeMap<RegionId, OpenTask>,
    pub(super) losses: Losses,
    pub(super) notices: Vec<String>,
    pub(super) is_filtered: bool,
    pub(super) overhead: Option<Overhead>,
}

impl Writer {
    /// Begins the profile of `process`, and its first segment.
    pub fn new(process: Arc<Process>) -> Self {
        let membership = process.rank.zip(process.job_size);
        let mut writer = Self::after(process, 0);
        writer.encoder.membership = membership.map(|(rank, size)| Membership { rank, size });
        writer.start_segment(writer.process.start, []);
        writer
    }

    /// A writer whose next segment follows the one with this number.
    pub(super) fn after(process: Arc<Process>, segment: u64) -> Self {
        let mut encoder = Encoder::new();
        encoder.segment = segment;
        Self {
            encoder,
            process,
            tracks: BTreeMap::new(),
            tasks: BTreeMap::new(),
            losses: Losses::default(),
            notices: Vec::new(),
            is_filtered: false,
            overhead: None,
        }
    }

    /// The number of the current segment, from 1.
    pub fn segment(&self) -> u64 {
        self.encoder.segment
    }

    /// The records that have been written since the last flush.
    pub fn unflushed(&self) -> &[u8] {
        &self.encoder.out[HEADER_LEN..]
    }

    /// Whether the segment has grown to its intended size.
    pub fn is_full(&self) -> bool {
        self.encoder.is_full()
    }

    /// Whether anything was written since the last flush.
    pub fn has_unflushed(&self) -> bool {
        self.encoder.has_unflushed()
    }

    #[cfg(test)]
    pub(super) fn unflushed_len(&self) -> usize {
        self.encoder.out.len()
    }

    /// Hands over what was written since the last flush, if anything.
    pub fn flush<T>(&mut self, take: impl FnOnce(Block<'_>) -> T) -> Option<T> {
        self.encoder.flush(take)
    }

    /// Begins a segment, and restates in it all that is open. Flush first.
    ///
    /// `waiting` is the launches whose work has not finished, oldest first.
    pub fn start_segment<'a>(
        &mut self,
        time: Timestamp,
        waiting: impl IntoIterator<Item = &'a Arc<Launch>>,
    ) {
        self.encoder.start_segment(&self.process, time);
        self.restate_coverage();
        for track in self.tracks.values() {
            track.restate(&mut self.encoder);
        }
        for task in self.tasks.values_mut().take(MAX_RESTATED) {
            task.state(&mut self.encoder);
        }
        for launch in waiting.into_iter().take(MAX_RESTATED) {
            self.encoder.launch_reference(Some(launch));
        }
        self.restate_status();
        self.encoder.record(Kind::Restated, |_| {});
        self.encoder.allow(SEGMENT_LEN);
    }

    /// Adds a thread, or replaces the one with the same number.
    pub fn add_thread(&mut self, thread: Arc<Thread>) {
        self.encoder.thread_id(&thread);
        let track = self.tracks.entry(thread.number);
        let track = track.or_insert_with(|| Track::new(Arc::clone(&thread)));
        track.thread = thread;
    }

    /// Adds a thread to a [resumed](super::resume) profile, with its [`last_serial`](Self::last_serial).
    pub fn resume_thread(&mut self, thread: Arc<Thread>, serial: u64) {
        let track = self.tracks.entry(thread.number);
        track.or_insert_with(|| Track::new(thread)).serial = serial;
    }

    /// The serial of the last region that a thread began, not counting tasks.
    pub fn last_serial(&self, number: u32) -> u64 {
        self.tracks.get(&number).map_or(0, |track| track.serial)
    }

    /// How many tasks are open.
    pub fn open_tasks(&self) -> usize {
        self.tasks.len()
    }

    /// The writer for the thread with this number, if it was added.
    pub fn thread(&mut self, number: u32) -> Option<ThreadWriter<'_>> {
        let track = self.tracks.get_mut(&number)?;
        Some(ThreadWriter::new(&mut self.encoder, track, &mut self.tasks))
    }

    /// Forgets a thread that has ended, and abandons what it left open.
    pub fn remove_thread(&mut self, number: u32) {
        if let Some(mut thread) = self.thread(number) {
            while thread.depth() > 0 {
                thread.remove(0, Outcome::Abandoned, Timestamp::default());
            }
        }
        self.tracks.remove(&number);
    }

    /// Every open region, tasks included, with its start.
    pub fn open_regions(&self) -> impl Iterator<Item = (RegionId, &SiteHandle, Timestamp)> {
        let tasks = self
            .tasks
            .iter()
            .map(|(&id, task)| (id, &task.site, task.start));
        self.tracks
            .values()
            .flat_map(Track::open_regions)
            .chain(tasks)
    }
}
