//! GPU work, and the arrows to it from its launches.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashMap;

use super::lanes::Lanes;
use super::painter::Painter;
use super::thread::Threads;
use super::{Canvas, Detail, Flow, Name, Owner, Shape, Track};
use crate::by_address::AddressMap;
use crate::model::{Dispatch, Kernel, Launch, LaunchKind, Timestamp, Transfer, Value};
use crate::view::{Place, PlaceKey};
use crate::{Grouping, View};

/// A launch is drawn with all its arrows, so it is held back until this many have followed it.
/// Work that comes even later has the launch drawn again.
const HELD_LAUNCHES: usize = 1 << 16;

#[derive(Debug)]
struct HeldLaunch {
    launch: Arc<Launch>,
    pieces: u32,
    first_piece: Option<Name>,
    is_unfinished: bool,
}

#[derive(Debug)]
struct PlaceTracks {
    place: Place,
    described_as: String,
    lanes: Lanes,
}

#[derive(Debug, Default)]
pub(super) struct Gpu {
    view: View,
    kernel_names: AddressMap<Kernel, Name>,
    places: HashMap<PlaceKey, PlaceTracks>,
    held: VecDeque<HeldLaunch>,
    /// How many launches have been drawn. Those held are numbered on from there.
    drawn: u64,
    numbers_by_id: HashMap<u64, u64>,
}

impl Gpu {
    pub(super) fn new(view: View) -> Self {
        Self {
            view,
            ..Self::default()
        }
    }

    pub(super) fn launch(&mut self, launch: &Arc<Launch>) {
        self.hold(launch);
    }

    pub(super) fn unfinished(&mut self, launch: &Arc<Launch>) {
        if let Some((_, held)) = self.hold(launch) {
            held.is_unfinished = true;
        }
    }

    pub(super) fn dispatch(&mut self, dispatch: &Dispatch, painter: &mut Painter<impl Canvas>) {
        let mut name = self.kernel_name(&dispatch.kernel, painter);
        if let Some(alias) = self.view.alias_of(dispatch) {
            painter.detail("kernel", Detail::Name(name));
            name = painter.names.get(alias);
        }
        origin(dispatch.launch.as_deref(), painter);
        if dispatch.grid != [0; 3] {
            painter.detail("grid", Detail::Size(dispatch.grid));
            painter.detail("workgroup", Detail::Size(dispatch.workgroup.map(u64::from)));
        }
        let stream = dispatch.stream.as_ref().map(|stream| stream.id);
        for (key, number) in [("stream", stream), ("queue", dispatch.queue)] {
            if let Some(number) = number {
                painter.detail(key, Detail::Value(Value::Unsigned(number)));
            }
        }
        painter.number("dispatch", dispatch.id);
        painter.number("correlation", dispatch.correlation);
        painter.number("shared_bytes", dispatch.shared_bytes);
        painter.number("scratch_bytes", dispatch.scratch_bytes);
        painter.number("vector_registers", dispatch.kernel.vector_registers);
        if let Some(node) = &dispatch.graph {
            painter.number("graph", node.graph);
            painter.number("graph_node", node.node);
            if let Some(path) = &node.captured_in {
                painter.path("captured_in", path);
            }
        }
        let place = Place::of_dispatch(dispatch, self.grouping());
        let (track, shape) = self.place(place, dispatch.start, dispatch.end, painter);
        let flow = self.flow_to(dispatch.launch.as_ref(), name);
        let label = painter.label("kernel", name);
        painter.draw(track, shape, label, flow);
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer, painter: &mut Painter<impl Canvas>) {
        origin(transfer.launch.as_deref(), painter);
        painter.number("bytes", transfer.bytes);
        painter.number("correlation", transfer.correlation);
        if let Some(source) = &transfer.source {
            painter.text("source", &source.to_string());
        }
        painter.text("destination", &transfer.destination.to_string());
        let name = painter.names.get(&transfer.operation.name);
        let place = Place::of_transfer(transfer, self.grouping());
        let (track, shape) = self.place(place, transfer.start, transfer.end, painter);
        let flow = self.flow_to(transfer.launch.as_ref(), name);
        let label = painter.label("copy", name);
        painter.draw(track, shape, label, flow);
    }

    pub(super) fn draw_old_launches(
        &mut self,
        threads: &mut Threads,
        painter: &mut Painter<impl Canvas>,
    ) {
        self.draw_launches(HELD_LAUNCHES, threads, painter);
    }

    pub(super) fn conclude(&mut self, threads: &mut Threads, painter: &mut Painter<impl Canvas>) {
        self.draw_launches(0, threads, painter);
        let parent = painter.process;
        let mut renamed = Vec::new();
        for (_, tracks) in self.places.drain() {
            let name = tracks.place.to_string();
            if name != tracks.described_as {
                renamed.extend(tracks.lanes.tracks().map(|track| (track, name.clone())));
            }
        }
        renamed.sort_by_key(|(track, _)| track.id);
        for (track, name) in renamed {
            painter
                .canvas
                .describe(track, Owner::Lane { parent }, &name);
        }
    }

    fn draw_launches(
        &mut self,
        kept: usize,
        threads: &mut Threads,
        painter: &mut Painter<impl Canvas>,
    ) {
        while self.held.len() > kept {
            let Some(held) = self.held.pop_front() else {
                break;
            };
            let launch = &held.launch;
            self.numbers_by_id.remove(&launch.id);
            self.drawn += 1;

            let kernel = launch.kernel.as_ref();
            let work = held
                .first_piece
                .filter(|_| launch.kind != LaunchKind::Graph);
            if let Some(work) = work.or_else(|| Some(self.kernel_name(kernel?, painter))) {
                painter.detail("work", Detail::Name(work));
            }
            let name = painter.names.get(match (launch.kind, held.is_unfinished) {
                (_, true) => "unfinished launch",
                (LaunchKind::Kernel, _) => "kernel launch",
                (LaunchKind::Graph, _) => "graph launch",
                (LaunchKind::Transfer, _) => "copy launch",
            });
            let flow = Flow::From {
                launch: self.drawn,
                pieces: held.pieces,
            };
            let track = threads.get(&launch.thread, painter).track;
            let label = painter.label("launch", name);
            painter.draw(track, Shape::Instant(launch.time), label, flow);
        }
    }

    /// The launch's number in the trace, from 1, unless it has no time to be drawn at.
    fn hold(&mut self, launch: &Arc<Launch>) -> Option<(u64, &mut HeldLaunch)> {
        if launch.time == Timestamp::default() {
            return None;
        }
        let number = *self.numbers_by_id.entry(launch.id).or_insert_with(|| {
            self.held.push_back(HeldLaunch {
                launch: Arc::clone(launch),
                pieces: 0,
                first_piece: None,
                is_unfinished: false,
            });
            self.drawn + self.held.len() as u64
        });
        Some((number, &mut self.held[(number - self.drawn - 1) as usize]))
    }

    fn flow_to(&mut self, launch: Option<&Arc<Launch>>, name: Name) -> Flow {
        let held = launch.and_then(|launch| self.hold(launch));
        let Some((launch, held)) = held.filter(|(_, held)| held.pieces >> Flow::PIECE_BITS == 0)
        else {
            return Flow::None;
        };
        let piece = held.pieces;
        held.pieces += 1;
        held.first_piece.get_or_insert(name);
        Flow::To { launch, piece }
    }

    fn place(
        &mut self,
        place: Place,
        start: Timestamp,
        end: Timestamp,
        painter: &mut Painter<impl Canvas>,
    ) -> (Track, Shape) {
        let tracks = self
            .places
            .entry(place.key())
            .or_insert_with(|| PlaceTracks {
                described_as: place.to_string(),
                place,
                lanes: Lanes::default(),
            });
        let (end, parent) = (end.max(start), painter.process);
        let new_track = || painter.track(Owner::Lane { parent }, &tracks.described_as);
        (
            tracks.lanes.place(start, end, new_track),
            Shape::Slice(start, end),
        )
    }

    fn kernel_name(&mut self, kernel: &Arc<Kernel>, painter: &mut Painter<impl Canvas>) -> Name {
        let spell = || painter.names.get(&kernel.name(self.view.names));
        *self.kernel_names.get_or_insert_with(kernel, spell)
    }

    fn grouping(&self) -> Grouping {
        self.view.grouping.unwrap_or(Grouping::Stream)
    }
}

fn origin(launch: Option<&Launch>, painter: &mut Painter<impl Canvas>) {
    match launch {
        Some(launch) => painter.region(launch.region.as_ref()),
        None => painter.detail("unattributed", Detail::Value(Value::Bool(true))),
    }
}
