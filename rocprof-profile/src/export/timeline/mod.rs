//! Lays events out on tracks, for the formats that a trace viewer opens.

mod canvas;
mod counters;
mod gpu;
mod lanes;
mod launches;
mod memory;
mod messages;
mod painter;
mod thread;

use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::model::saturating_nanos;
use rocprof_core::model::{
    Allocation, Allocator, Call, Dispatch, Event, Mark, MemoryAction, Plot, Region, Site,
    Timestamp, Transfer, Value, Visit,
};

use self::canvas::Word;
pub(super) use self::canvas::{
    Canvas, Detail, Flow, Name, Names, Shape, Track, TrackEvent, TrackKind,
};
use self::counters::Counters;
use self::gpu::Gpu;
use self::lanes::Lanes;
use self::memory::Memory;
#[cfg(feature = "json")]
pub(super) use self::painter::FIRST_SPARE_ID;
use self::painter::{Label, Painter};
use self::thread::Threads;
use super::{Export, Exporter, Omissions, feed};
use crate::{Clocks, Profile, Run};

pub(super) fn export(profile: &Profile, canvas: impl Canvas, path: &Path) -> Result<Export, Error> {
    let timeline = Timeline::new(canvas, profile);
    let mut export = feed(profile, timeline, path)?;
    export.notes.extend_from_slice(&profile.clocks.notes);
    Ok(export)
}

#[derive(Debug)]
struct Timeline<C> {
    painter: Painter<C>,
    threads: Threads,
    gpu: Gpu,
    counters: Counters,
    memory: Memory,
    /// A sum of the vendor's allocations is wrong if a selection has left some out.
    sums_allocations: bool,
    tasks: HashMap<Name, Lanes>,
    series: HashMap<Name, Track>,
    omissions: Omissions,
    clocks: Clocks,
}

impl<C: Canvas> Timeline<C> {
    fn new(canvas: C, profile: &Profile) -> Self {
        Self {
            painter: Painter::new(canvas),
            threads: Threads::default(),
            gpu: Gpu::new(profile.view),
            counters: Counters::default(),
            memory: Memory::default(),
            sums_allocations: !profile.has_selection(),
            tasks: HashMap::new(),
            series: HashMap::new(),
            omissions: Omissions::default(),
            clocks: profile.clocks.clone(),
        }
    }

    #[inline]
    fn begin(&mut self, region: &Region) {
        let label = Label {
            name: self.painter.own_name(&region.path),
            category: None,
        };
        let thread = self.threads.get(&region.thread, &mut self.painter);
        thread.open(region.id, region.start, label);
    }

    #[inline]
    fn end(&mut self, region: &Region) {
        let painter = &mut self.painter;
        if !region.messages.is_empty() {
            messages::draw(region, self.threads.get(&region.thread, painter), painter);
        }
        painter.arguments(&region.arguments);
        painter.outcome(region.outcome);
        let Some(busy) = region.busy else {
            let thread = self.threads.get(&region.thread, painter);
            return thread.close(region.id, [region.start, region.end], painter);
        };
        painter.number(Word::Busy, saturating_nanos(busy));
        let (name, parent) = (painter.own_name(&region.path), painter.process);
        let title = || format!("task {}", region.name());
        let new_track = || painter.track(TrackKind::Lane { parent }, &title());
        let lanes = self.tasks.entry(name).or_default();
        let track = lanes.allocate(region.start, region.end, new_track);
        let label = Label::new(Word::Task, name);
        painter.draw(track, Shape::Slice(region.start, region.end), label);
    }

    fn enter(&mut self, visit: &Visit) {
        let label = self.site_label(Word::Visit, &visit.region.path.site);
        let thread = self.threads.get(&visit.thread, &mut self.painter);
        thread.open(visit.region.id, visit.start, label);
    }

    fn leave(&mut self, visit: &Visit) {
        self.painter.outcome(visit.outcome);
        let thread = self.threads.get(&visit.thread, &mut self.painter);
        thread.close(visit.region.id, [visit.start, visit.end], &mut self.painter);
    }

    fn mark(&mut self, mark: &Mark) {
        let label = self.site_label(Word::Mark, &mark.site);
        let painter = &mut self.painter;
        let thread = self.threads.get(&mark.thread, painter);
        thread.begin_frames_at(mark.time, painter);
        painter.arguments(&mark.arguments);
        painter.draw(thread.track, Shape::Instant(mark.time), label);
    }

    fn plot(&mut self, plot: &Plot) {
        if !plot.value.is_finite() {
            return self.omissions.add("plot points that are not finite", 1);
        }
        let label = self.site_label(Word::Plot, &plot.site);
        let (parent, painter) = (self.painter.process, &mut self.painter);
        let new_track = || painter.track(TrackKind::Series { parent }, &plot.site.name);
        let track = *self.series.entry(label.name).or_insert_with(new_track);
        painter.draw(track, Shape::Point(plot.time, plot.value), label);
    }

    /// Calls get separate tracks: they use the vendor's clock, and may not nest among regions.
    fn call(&mut self, call: &Call, category: Word) {
        let painter = &mut self.painter;
        painter.number(Word::Correlation, call.correlation);
        painter.arguments(&call.arguments);
        let end = call.end.max(call.start);
        let domain = painter.names.get(&call.operation.domain);
        let thread = self.threads.get(&call.thread, painter);
        let track = thread.side_lane(domain, call.start, end, painter);
        let name = painter.names.get(&call.operation.name);
        let label = Label::new(category, name);
        painter.draw(track, Shape::Slice(call.start, end), label);
    }

    fn allocation(&mut self, allocation: &Allocation) {
        if allocation.allocator() == Allocator::PyTorch {
            self.memory.pytorchs(allocation, &mut self.painter);
            // A step has a thousand of these, and they take no time.
            if allocation.action() != MemoryAction::OutOfMemory {
                return;
            }
        } else if self.sums_allocations && allocation.allocator() == Allocator::Vendor {
            self.memory.vendors(allocation, &mut self.painter);
        }
        self.painter.number(Word::Bytes, allocation.bytes);
        if allocation.address != 0 {
            let address = Value::Text(format!("{:#x}", allocation.address).into());
            self.painter.detail(Word::Address, Detail::Value(address));
        }
        if let Some(agent) = &allocation.agent {
            self.painter.text(Word::Agent, &agent.to_string());
        }
        self.call(&allocation.call, Word::Memory);
    }

    fn site_label(&mut self, category: Word, site: &Arc<Site>) -> Label {
        let name = self.painter.site_name(site);
        Label::new(category, name)
    }

    /// Shows where the GPU's tracks are empty because nothing was traced.
    fn untraced(&mut self, run: &Run) -> Result<(), Error> {
        let (coverage, painter) = (&run.coverage, &mut self.painter);
        if coverage.is_complete() {
            return Ok(());
        }
        let parent = painter.process;
        let track = painter.track(TrackKind::Lane { parent }, "GPU tracing");
        let untraced = coverage.untraced().map(|it| (it, "GPU not traced"));
        let mut all =
            Vec::from_iter(untraced.chain(coverage.pauses().map(|it| (it, "not recorded"))));
        all.sort_unstable_by_key(|(stretch, _)| stretch.start);
        for (stretch, title) in all {
            let [start, end] = [stretch.start, stretch.end].map(Timestamp::from_nanos);
            let label = Label::new(Word::Note, painter.names.get(title));
            painter.draw(track, Shape::Slice(start, end), label);
            painter.canvas.drain()?;
        }
        Ok(())
    }

    fn notes(&mut self, run: &Run) {
        let (mut notes, painter) = (run.notes(), &mut self.painter);
        notes.append(&mut self.clocks.notes);
        if notes.is_empty() {
            return;
        }
        let parent = painter.process;
        let track = painter.track(TrackKind::Lane { parent }, "rocprof notes");
        let (start, end) = (run.process().start, run.conclusion.end);
        let begin = if start.nanos() > 0 { start } else { end }.min(end);
        // Stacked slices as wide as the run are readable without a click.
        let names = notes.iter().map(|note| painter.names.get(note));
        let labels = Vec::from_iter(names.map(|name| Label::new(Word::Note, name)));
        for &label in &labels {
            painter.draw(track, Shape::Begin(begin), label);
        }
        for &label in labels.iter().rev() {
            painter.draw(track, Shape::End(end), label);
        }
    }
}

impl<C: Canvas> Exporter for Timeline<C> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        let (gpu, threads, painter) = (&mut self.gpu, &mut self.threads, &mut self.painter);
        match event {
            Event::Process(process) => {
                let offset = self.clocks.offsets.get(process);
                painter.begin_process(process, offset.copied().unwrap_or(0));
            }
            Event::Begin(region) if region.busy.is_none() => self.begin(region),
            Event::End(region) => self.end(region),
            Event::Enter(visit) => self.enter(visit),
            Event::Leave(visit) => self.leave(visit),
            Event::Mark(mark) => self.mark(mark),
            Event::Plot(plot) => self.plot(plot),
            Event::Launch(launch) => gpu.launch(launch, threads, painter),
            Event::Unfinished(launch) => gpu.unfinished(launch, threads, painter),
            // Drawn at 0, these would stretch the time axis back to the machine's boot.
            Event::Dispatch(Dispatch { start, .. })
            | Event::Transfer(Transfer { start, .. })
            | Event::Call(Call { start, .. })
            | Event::Allocation(Allocation {
                call: Call { start, .. },
                ..
            }) if start.nanos() == 0 => {
                self.omissions.add("records without a start time", 1);
            }
            Event::Dispatch(dispatch) => {
                gpu.dispatch(dispatch, threads, painter);
                self.counters.dispatch(dispatch, painter);
            }
            Event::DeviceCounters(sample) => self.counters.sample(sample, painter),
            Event::Transfer(transfer) => gpu.transfer(transfer, threads, painter),
            Event::Call(call) => self.call(call, Word::Api),
            Event::Allocation(allocation) => self.allocation(allocation),
            // The gaps themselves are drawn at the end.
            Event::Pause(pause) => self.memory.gap(pause.start, painter),
            Event::Tracing(switch) if !switch.is_on => self.memory.gap(switch.time, painter),
            Event::Tracing(_) => {}
            _ => self.omissions.add_event(event),
        }
        self.painter.canvas.drain()
    }

    fn conclude(&mut self, run: &Run) -> Result<(), Error> {
        self.gpu.conclude(&mut self.painter);
        std::mem::take(&mut self.threads).conclude(&mut self.painter);
        std::mem::take(&mut self.memory).conclude(&mut self.painter);
        self.untraced(run)?;
        self.notes(run);
        self.counters = Counters::default();
        self.tasks.clear();
        self.series.clear();
        self.painter.canvas.drain()
    }

    fn finish(self) -> Result<Omissions, Error> {
        self.painter.canvas.finish()?;
        Ok(self.omissions)
    }
}
