//! One thread's tracks.
//!
//! A region is drawn when it ends, so one that ends out of order can move to a side track and keep
//! its length. Its begin is written earlier only if a nested event starts at the same time, because
//! Perfetto's own format nests simultaneous events in the order written.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::{RegionId, Thread, Timestamp};
use rocprof_core::{Interner, id};

use super::lanes::Lanes;
use super::painter::{Label, Painter};
use super::{Canvas, Name, Shape, Track, TrackKind};

#[derive(Debug)]
struct Frame {
    region: RegionId,
    /// Distinguishes two visits to one region.
    start: Timestamp,
    label: Label,
    is_begun: bool,
}

#[derive(Debug)]
pub(super) struct ThreadTracks {
    pub(super) track: Track,
    thread: Arc<Thread>,
    described_as: Arc<str>,
    frames: Vec<Frame>,
    side_lanes: HashMap<Name, Lanes>,
}

impl ThreadTracks {
    pub(super) fn new(thread: &Arc<Thread>, painter: &mut Painter<impl Canvas>) -> Self {
        Self {
            track: painter.thread_track(thread),
            thread: Arc::clone(thread),
            described_as: thread.name.get(),
            frames: Vec::new(),
            side_lanes: HashMap::new(),
        }
    }

    #[inline]
    pub(super) fn open(&mut self, region: RegionId, start: Timestamp, label: Label) {
        self.frames.push(Frame {
            region,
            start,
            label,
            is_begun: false,
        });
    }

    /// Draws a frame that has ended, with the painter's details.
    #[inline]
    pub(super) fn close(
        &mut self,
        region: RegionId,
        [start, end]: [Timestamp; 2],
        painter: &mut Painter<impl Canvas>,
    ) {
        let is_wanted = |frame: &Frame| (frame.region, frame.start) == (region, start);
        let Some(index) = self.frames.iter().rposition(is_wanted) else {
            return;
        };
        if index + 1 < self.frames.len() {
            return self.close_out_of_order(index, end, painter);
        }
        let (label, is_begun) = (self.frames[index].label, self.frames[index].is_begun);
        self.frames.truncate(index);
        let shape = if is_begun {
            Shape::End(end)
        } else {
            self.begin_frames_at(start, painter);
            Shape::Slice(start, end)
        };
        painter.draw(self.track, shape, label);
    }

    #[cold]
    fn close_out_of_order(
        &mut self,
        index: usize,
        end: Timestamp,
        painter: &mut Painter<impl Canvas>,
    ) {
        let ended = self.frames.remove(index);
        let (start, label) = (ended.start, ended.label);
        if !ended.is_begun {
            let title = painter.names.get("ended out of order");
            let track = self.side_lane(title, start, end, painter);
            return painter.draw(track, Shape::Slice(start, end), label);
        }
        // Its begin is already written, so the frames that outlive it are split in two.
        let inner = &mut self.frames[index..];
        for frame in inner.iter().filter(|frame| !frame.is_begun) {
            painter.draw_bare(self.track, Shape::Begin(frame.start), frame.label);
        }
        for frame in inner.iter().rev() {
            painter.draw_bare(self.track, Shape::End(end), frame.label);
        }
        painter.draw(self.track, Shape::End(end), label);
        for frame in inner {
            painter.draw_bare(self.track, Shape::Begin(end), frame.label);
            frame.is_begun = true;
        }
    }

    /// Call before drawing anything at `time` that belongs inside the open frames.
    #[inline]
    pub(super) fn begin_frames_at<C: Canvas>(&mut self, time: Timestamp, painter: &mut Painter<C>) {
        if C::NESTS_BY_LENGTH {
            return;
        }
        let frames = self.frames.iter().rev();
        let tied = frames.take_while(|frame| frame.start == time && !frame.is_begun);
        let first = self.frames.len() - tied.count();
        for frame in &mut self.frames[first..] {
            painter.draw_bare(self.track, Shape::Begin(time), frame.label);
            frame.is_begun = true;
        }
    }

    /// A track called `title` beside the thread's own, with room from `start` to `end`.
    pub(super) fn side_lane(
        &mut self,
        title: Name,
        start: Timestamp,
        end: Timestamp,
        painter: &mut Painter<impl Canvas>,
    ) -> Track {
        self.side_lanes
            .entry(title)
            .or_default()
            .allocate(start, end, || {
                let title = painter.names.text(title).to_owned();
                painter.track(TrackKind::Lane { parent: self.track }, &title)
            })
    }

    /// Gives the track the thread's last name.
    pub(super) fn conclude(&self, painter: &mut Painter<impl Canvas>) {
        let name = self.thread.name.get();
        if name != self.described_as {
            painter
                .canvas
                .describe(self.track, TrackKind::Thread, &name);
        }
    }
}

id! { struct ThreadId; }

/// The tracks of each thread of one process.
#[derive(Debug, Default)]
pub(super) struct Threads {
    tracks: Interner<ThreadId, u32, ThreadTracks>,
    latest: Option<ThreadId>,
}

impl Threads {
    #[inline]
    pub(super) fn get(
        &mut self,
        thread: &Arc<Thread>,
        painter: &mut Painter<impl Canvas>,
    ) -> &mut ThreadTracks {
        let id = match self.latest {
            Some(id) if Arc::ptr_eq(&self.tracks[id].thread, thread) => id,
            _ => (self.tracks).intern(thread.number, || ThreadTracks::new(thread, painter)),
        };
        self.latest = Some(id);
        &mut self.tracks[id]
    }

    pub(super) fn conclude(self, painter: &mut Painter<impl Canvas>) {
        self.tracks
            .values()
            .for_each(|tracks| tracks.conclude(painter));
    }
}
