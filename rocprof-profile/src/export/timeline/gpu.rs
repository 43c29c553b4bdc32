//! GPU work, and the arrows to it from its launches.

use hashbrown::HashMap;
use rocprof_core::model::{Dispatch, Launch, LaunchKind, Timestamp, Transfer, Value};

use super::lanes::Lanes;
use super::launches::{HeldLaunch, Launches};
use super::painter::{Label, Painter};
use super::thread::Threads;
use super::{Canvas, Detail, Flow, Name, Shape, Track, TrackKind, Word};
use crate::view::{Location, LocationKey};
use crate::{Grouping, View};

#[derive(Debug)]
struct LocationTracks {
    location: Location,
    described_as: String,
    lanes: Lanes,
}

impl LocationTracks {
    #[cold]
    fn new(location: Location) -> Self {
        Self {
            described_as: location.to_string(),
            location,
            lanes: Lanes::default(),
        }
    }

    fn allocate(
        &mut self,
        start: Timestamp,
        end: Timestamp,
        painter: &mut Painter<impl Canvas>,
    ) -> (Track, Shape) {
        let (end, parent) = (end.max(start), painter.process);
        let new_track = || painter.track(TrackKind::Lane { parent }, &self.described_as);
        let track = self.lanes.allocate(start, end, new_track);
        (track, Shape::Slice(start, end))
    }
}

#[derive(Debug, Default)]
pub(super) struct Gpu {
    view: View,
    locations: HashMap<LocationKey, LocationTracks>,
    launches: Launches,
}

impl Gpu {
    pub(super) fn new(view: View) -> Self {
        Self {
            view,
            ..Self::default()
        }
    }

    pub(super) fn launch(
        &mut self,
        launch: &Launch,
        threads: &mut Threads,
        painter: &mut Painter<impl Canvas>,
    ) {
        self.hold(launch, threads, painter);
        while self.launches.is_overfull() && self.draw_oldest_launch(painter) {}
    }

    pub(super) fn unfinished(
        &mut self,
        launch: &Launch,
        threads: &mut Threads,
        painter: &mut Painter<impl Canvas>,
    ) {
        if let Some((_, held)) = self.hold(launch, threads, painter) {
            held.title = Word::UnfinishedLaunch;
        }
    }

    pub(super) fn dispatch(
        &mut self,
        dispatch: &Dispatch,
        threads: &mut Threads,
        painter: &mut Painter<impl Canvas>,
    ) {
        let mut name = painter.kernel_name(&dispatch.kernel, self.view.names);
        if let Some(alias) = self.view.alias_of(dispatch) {
            painter.detail(Word::Kernel, Detail::Name(name));
            name = painter.names.get(alias);
        }
        origin(dispatch.launch.as_deref(), painter);
        if dispatch.grid != [0; 3] {
            painter.detail(Word::Grid, Detail::Size(dispatch.grid));
            let workgroup = dispatch.workgroup.map(u64::from);
            painter.detail(Word::Workgroup, Detail::Size(workgroup));
        }
        let stream = dispatch.stream.as_ref().map(|stream| stream.id);
        for (key, number) in [(Word::Stream, stream), (Word::Queue, dispatch.queue)] {
            if let Some(number) = number {
                painter.detail(key, Detail::Value(Value::Unsigned(number)));
            }
        }
        painter.number(Word::Dispatch, dispatch.id);
        painter.number(Word::Correlation, dispatch.correlation);
        painter.number(Word::SharedBytes, dispatch.shared_bytes);
        painter.number(Word::ScratchBytes, dispatch.scratch_bytes);
        painter.number(Word::VectorRegisters, dispatch.kernel.vector_registers);
        if let Some(node) = &dispatch.graph {
            painter.number(Word::Graph, node.graph);
            painter.number(Word::GraphNode, node.node);
            if let Some(path) = &node.captured_in {
                painter.path(Word::CapturedIn, path);
            }
        }
        painter.readings(&dispatch.counters);
        let grouping = self.grouping();
        let tracks = self
            .locations
            .entry(Location::key_of_dispatch(dispatch, grouping));
        let tracks = tracks
            .or_insert_with(|| LocationTracks::new(Location::of_dispatch(dispatch, grouping)));
        let (track, shape) = tracks.allocate(dispatch.start, dispatch.end, painter);
        let flow = self.flow_to(dispatch.launch.as_deref(), name, threads, painter);
        let label = match dispatch.is_whole_graph() {
            true => Label::new(Word::Graph, name),
            false => Label::new(Word::Kernel, name),
        };
        painter.draw_linked(track, shape, label, flow);
    }

    pub(super) fn transfer(
        &mut self,
        transfer: &Transfer,
        threads: &mut Threads,
        painter: &mut Painter<impl Canvas>,
    ) {
        origin(transfer.launch.as_deref(), painter);
        painter.number(Word::Bytes, transfer.bytes);
        painter.number(Word::Correlation, transfer.correlation);
        if let Some(source) = &transfer.source {
            painter.text(Word::Source, &source.to_string());
        }
        painter.text(Word::Destination, &transfer.destination.to_string());
        let name = painter.names.get(&transfer.operation.name);
        let location = Location::of_transfer(transfer, self.grouping());
        let tracks = self.locations.entry(location.key());
        let tracks = tracks.or_insert_with(|| LocationTracks::new(location));
        let (track, shape) = tracks.allocate(transfer.start, transfer.end, painter);
        let flow = self.flow_to(transfer.launch.as_deref(), name, threads, painter);
        let label = Label::new(Word::Copy, name);
        painter.draw_linked(track, shape, label, flow);
    }

    pub(super) fn conclude(&mut self, painter: &mut Painter<impl Canvas>) {
        while self.draw_oldest_launch(painter) {}
        let parent = painter.process;
        let mut renamed = Vec::new();
        for (_, tracks) in self.locations.drain() {
            let name = tracks.location.to_string();
            if name != tracks.described_as {
                renamed.extend(tracks.lanes.tracks().map(|track| (track, name.clone())));
            }
        }
        renamed.sort_unstable_by_key(|(track, _)| track.id);
        for (track, name) in renamed {
            painter
                .canvas
                .describe(track, TrackKind::Lane { parent }, &name);
        }
    }

    /// False if none is held.
    fn draw_oldest_launch(&mut self, painter: &mut Painter<impl Canvas>) -> bool {
        let Some((launch, held)) = self.launches.release() else {
            return false;
        };
        if let Some(work) = held.work {
            painter.detail(Word::Work, Detail::Name(work));
        }
        let (label, pieces) = (Label::new(Word::Launch, held.title.into()), held.pieces);
        let flow = Flow::From { launch, pieces };
        painter.draw_linked(held.track, Shape::Instant(held.time), label, flow);
        true
    }

    /// Queues the launch for drawing, and returns its number. `None` if it has no time.
    fn hold(
        &mut self,
        launch: &Launch,
        threads: &mut Threads,
        painter: &mut Painter<impl Canvas>,
    ) -> Option<(u64, &mut HeldLaunch)> {
        if launch.time == Timestamp::default() {
            return None;
        }
        let describe = || HeldLaunch {
            id: launch.id,
            track: threads.get(&launch.thread, painter).track,
            time: launch.time,
            title: match launch.kind {
                LaunchKind::Kernel => Word::KernelLaunch,

                LaunchKind::Transfer => Word::CopyLaunch,
                _ => Word::GraphLaunch,
            },
            pieces: 0,
            work: launch
                .kernel
                .as_ref()
                .map(|kernel| painter.kernel_name(kernel, self.view.names)),
        };
        Some(self.launches.hold(launch.id, describe))
    }

    fn flow_to(
        &mut self,
        launch: Option<&Launch>,
        name: Name,
        threads: &mut Threads,
        painter: &mut Painter<impl Canvas>,
    ) -> Flow {
        let held = launch.and_then(|launch| self.hold(launch, threads, painter));
        let Some((launch, held)) = held.filter(|(_, held)| held.pieces >> Flow::PIECE_BITS == 0)
        else {
            return Flow::None;
        };
        let piece = held.pieces;
        held.pieces += 1;
        if piece == 0 && !matches!(held.title, Word::GraphLaunch) {
            held.work = Some(name);
        }
        Flow::To { launch, piece }
    }

    fn grouping(&self) -> Grouping {
        self.view.grouping.unwrap_or(Grouping::Stream)
    }
}

fn origin(launch: Option<&Launch>, painter: &mut Painter<impl Canvas>) {
    match launch {
        Some(launch) => painter.region(launch.region.as_ref()),
        None => painter.detail(Word::Unattributed, Detail::Value(Value::Bool(true))),
    }
}
