//! Allocates tracks, and collects the details of each event.

use std::sync::Arc;

use hashbrown::HashSet;
use rocprof_core::NameStyle;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Argument, Attribution, Kernel, Outcome, Process, Reading, RegionPath, Site, Thread, Value,
};

use super::{Canvas, Detail, Flow, Name, Names, Shape, Track, TrackEvent, TrackKind, Word};
use crate::path_cache::PathCache;

/// Linux gives no process or thread a number this high.
pub(crate) const FIRST_SPARE_ID: u32 = 1 << 22;

#[derive(Debug)]
pub(super) struct Painter<C> {
    pub(super) canvas: C,
    pub(super) names: Names,
    /// The track of the process that is being drawn.
    pub(super) process: Track,
    /// The offset from its clock to the trace's.
    offset_nanos: i64,
    sites: AddressMap<Site, Name>,
    own_names: PathCache<Name>,
    paths: PathCache<Name>,
    kernels: AddressMap<Kernel, Name>,
    details: Vec<(Name, Detail)>,
    tracks: u32,
    pids: HashSet<u32>,
    tids: HashSet<u32>,
}

impl<C: Canvas> Painter<C> {
    pub(super) fn new(canvas: C) -> Self {
        Self {
            canvas,
            names: Names::default(),
            process: Track::default(),
            offset_nanos: 0,
            sites: AddressMap::default(),
            own_names: PathCache::default(),
            paths: PathCache::default(),
            kernels: AddressMap::default(),
            details: Vec::new(),
            tracks: 0,
            pids: HashSet::new(),
            tids: HashSet::new(),
        }
    }

    pub(super) fn begin_process(&mut self, process: &Process, offset_nanos: i64) {
        self.offset_nanos = offset_nanos;
        self.process = self.next_track();
        self.process.pid = claim(&mut self.pids, process.pid, self.process);
        self.canvas
            .describe(self.process, TrackKind::Process, &process.to_string());
    }

    pub(super) fn thread_track(&mut self, thread: &Thread) -> Track {
        let mut track = self.next_track();
        track.tid = claim(&mut self.tids, thread.tid, track);
        self.canvas
            .describe(track, TrackKind::Thread, &thread.name.get());
        track
    }

    pub(super) fn track(&mut self, track_kind: TrackKind, name: &str) -> Track {
        let track = self.next_track();
        self.canvas.describe(track, track_kind, name);
        track
    }

    fn next_track(&mut self) -> Track {
        self.tracks += 1;
        Track {
            id: self.tracks,
            pid: self.process.pid,
            tid: 0,
        }
    }

    /// The innermost name of `path`.
    #[inline]
    pub(super) fn own_name(&mut self, path: &Arc<RegionPath>) -> Name {
        *self.own_names.get(path, || self.names.get(path.name()))
    }

    pub(super) fn site_name(&mut self, site: &Arc<Site>) -> Name {
        *self
            .sites
            .get_or_insert_with(site, || self.names.get(&site.name))
    }

    pub(super) fn kernel_name(&mut self, kernel: &Arc<Kernel>, style: NameStyle) -> Name {
        *self
            .kernels
            .get_or_insert_with(kernel, || self.names.get(&kernel.name(style)))
    }

    /// Adds a detail to the next event.
    #[inline]
    pub(super) fn detail(&mut self, key: Word, detail: Detail) {
        self.details.push((key.into(), detail));
    }

    /// Adds a number, unless it is zero, which means unknown.
    pub(super) fn number(&mut self, key: Word, number: impl Into<u64>) {
        match number.into() {
            0 => {}
            number => self.detail(key, Detail::Value(Value::Unsigned(number))),
        }
    }

    pub(super) fn text(&mut self, key: Word, text: &str) {
        let name = self.names.get(text);
        self.detail(key, Detail::Name(name));
    }

    #[inline]
    pub(super) fn arguments(&mut self, arguments: &[Argument]) {
        for argument in arguments {
            let key = self.names.get(&argument.name);
            self.details
                .push((key, Detail::Value(argument.value.clone())));
        }
    }

    #[inline]
    pub(super) fn readings(&mut self, readings: &[Reading]) {
        for reading in super::counters::finite(readings) {
            let key = self.names.get(&reading.counter.name);
            let value = Detail::Value(Value::Float(reading.value));
            self.details.push((key, value));
        }
    }

    pub(super) fn path(&mut self, key: Word, path: &Arc<RegionPath>) {
        let name = *self.paths.get(path, || self.names.get(&path.to_string()));
        self.detail(key, Detail::Name(name));
    }

    pub(super) fn region(&mut self, region: Option<&Attribution>) {
        if let Some(region) = region {
            self.path(Word::Region, &region.path);
        }
    }

    #[inline]
    pub(super) fn outcome(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Finished => {}
            Outcome::Open => self.text(Word::Outcome, "still open at the end"),
            _ => self.text(Word::Outcome, "abandoned: its end is unknown"),
        }
    }

    /// Draws an event with the details that were added since the last.
    #[inline]
    pub(super) fn draw(&mut self, track: Track, shape: Shape, label: Label) {
        self.draw_linked(track, shape, label, Flow::None);
    }

    #[inline(never)]
    pub(super) fn draw_linked(&mut self, track: Track, shape: Shape, label: Label, flow: Flow) {
        let event = TrackEvent {
            track,
            shape: match self.offset_nanos {
                0 => shape,
                nanos => shape.shifted(nanos),
            },
            name: label.name,
            category: label.category,
            details: &self.details,
            flow,
        };
        self.canvas.draw(&event, &self.names);
        self.details.clear();
    }

    /// Draws an event without details, and keeps the pending ones for the next.
    pub(super) fn draw_bare(&mut self, track: Track, shape: Shape, label: Label) {
        let details = std::mem::take(&mut self.details);
        self.draw(track, shape, label);
        self.details = details;
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Label {
    pub(super) name: Name,
    pub(super) category: Option<Name>,
}

impl Label {
    pub(super) fn new(category: Word, name: Name) -> Self {
        let category = Some(category.into());
        Self { name, category }
    }
}

/// Keeps pids and tids unique. Viewers merge tracks that share one, as two hosts' processes can.
fn claim(taken: &mut HashSet<u32>, wanted: u32, track: Track) -> u32 {
    match wanted {
        1..FIRST_SPARE_ID if taken.insert(wanted) => wanted,
        _ => FIRST_SPARE_ID + track.id,
    }
}
