//! Writes what one thread does, and mirrors its stack so that a new segment can restate it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Role;
use super::stack::{self, Stack};
use crate::capture::encoder::Encoder;
use crate::capture::records::{BEGIN_TAG, Kind, OpenTask, SiteHandle};
use crate::capture::wire::{Coded, Put, SHORT};
use crate::model::{Argument, Attribution, Outcome, RegionId, RegionPath, Thread, Timestamp};

#[derive(Debug)]
pub(crate) struct Track {
    pub(crate) thread: Arc<Thread>,
    stack: Vec<Frame>,
    /// The base time and region serial for the next record's deltas.
    time: Timestamp,
    pub(crate) serial: u64,
}

#[derive(Debug)]
struct Frame {
    role: Role,
    /// `None` for a barrier.
    site: Option<SiteHandle>,
    id: RegionId,
    start: Timestamp,
    /// `None` is quicker to drop than an empty list.
    arguments: Option<Box<[Argument]>>,
    /// Built on first use, since most regions never need it.
    path: Option<Arc<RegionPath>>,
}

impl Track {
    pub(crate) fn new(thread: Arc<Thread>) -> Self {
        Self {
            thread,
            stack: Vec::new(),
            time: Timestamp::default(),
            serial: 0,
        }
    }

    /// Copies the frames that a reader has open.
    pub(super) fn of(read: &Stack) -> Self {
        let frame = |frame: &stack::Frame| {
            let (role, path, arguments) = match frame {
                stack::Frame::Region(it) => (Role::Region, Some(&it.path), &it.arguments[..]),
                stack::Frame::Visit(it) => (Role::Visit, Some(&it.region.path), &[][..]),
                stack::Frame::Barrier => (Role::Barrier, None, &[][..]),
            };
            let (id, start) = frame.identity().unwrap_or_default();
            Frame {
                role,
                site: path.map(|path| SiteHandle::new(Arc::clone(&path.site), 0)),
                id,
                start,
                arguments: Some(arguments.into()),
                path: None,
            }
        };
        let stack: Vec<_> = read.open().iter().map(frame).collect();
        Self {
            thread: Arc::clone(&read.thread),
            time: stack.iter().map(|it| it.start).fold(read.time, Ord::max),
            serial: read.serial,
            stack,
        }
    }

    pub(crate) fn open_regions(&self) -> impl Iterator<Item = (RegionId, &SiteHandle, Timestamp)> {
        let regions = self.stack.iter().filter(|frame| frame.role == Role::Region);
        regions.filter_map(|frame| Some((frame.id, frame.site.as_ref()?, frame.start)))
    }

    pub(crate) fn restate(&self, encoder: &mut Encoder) {
        if self.stack.is_empty() {
            return;
        }
        let thread = encoder.thread_id(&self.thread);
        let mut frames = Vec::with_capacity(self.stack.len());
        for frame in &self.stack {
            let site = frame.site.as_ref().map_or(0, |site| encoder.site_id(site));
            let arguments = frame.arguments.as_deref().unwrap_or_default();
            frames.push((frame, site, encoder.arguments(arguments)));
        }
        encoder.record(Kind::Stack, |out| {
            out.number(thread);
            out.number(frames.len() as u64);
            for (frame, site, arguments) in frames {
                out.number(frame.role.code());
                out.number(site);
                out.region_id(frame.id);
                out.number(frame.start.nanos());
                arguments.write(out);
            }
        });
    }
}

/// Writes one thread's events in time order. A time that goes backwards is clamped.
///
/// Regions, visits and barriers are frames of one stack.
#[derive(Debug)]
pub struct ThreadWriter<'a> {
    pub(in crate::capture) encoder: &'a mut Encoder,
    track: &'a mut Track,
    pub(in crate::capture) tasks: &'a mut BTreeMap<RegionId, OpenTask>,
}

impl<'a> ThreadWriter<'a> {
    pub(crate) fn new(
        encoder: &'a mut Encoder,
        track: &'a mut Track,
        tasks: &'a mut BTreeMap<RegionId, OpenTask>,
    ) -> Self {
        if encoder.current_thread.replace(track.thread.number) != Some(track.thread.number) {
            let thread = encoder.thread_id(&track.thread);
            encoder.record(Kind::Switch, |out| {
                out.number(thread);
                out.number(track.time.nanos());
                out.number(track.serial);
            });
        }
        Self {
            encoder,
            track,
            tasks,
        }
    }

    /// The thread.
    pub fn thread(&self) -> &Arc<Thread> {
        &self.track.thread
    }

    /// How many frames are open.
    pub fn depth(&self) -> usize {
        self.track.stack.len()
    }

    /// The serial of the last region begun, not counting tasks.
    #[inline]
    pub fn last_serial(&self) -> u64 {
        self.track.serial
    }

    /// Whether the segment has grown to its intended size.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.encoder.is_full()
    }

    /// Opens a region.
    #[inline(always)]
    pub fn begin(
        &mut self,
        site: &SiteHandle,
        serial: u64,
        time: Timestamp,
        arguments: &[Argument],
    ) {
        let id = self.write_begin(site, serial, time, arguments);
        self.push(Role::Region, Some(site), id, arguments);
    }

    /// Opens the next region, which has no arguments.
    #[inline(always)]
    pub fn begin_plain(&mut self, site: &SiteHandle, time: Timestamp) {
        let tag = self.encoder.site_id(site) << 2 | BEGIN_TAG;
        let step = time.nanos().wrapping_sub(self.track.time.nanos());
        if tag | step < SHORT {
            self.count_region(time);
            self.encoder.out.short_numbers([tag, step]);
        } else {
            self.write_next_begin(site, time);
        }
        self.push(Role::Region, Some(site), self.last_region(), &[]);
    }

    /// Writes the next region, which has no arguments and nothing nested in it, without pushing a
    /// frame. Returns its duration in nanoseconds.
    #[inline(always)]
    pub fn whole_region(&mut self, site: &SiteHandle, start: Timestamp, end: Timestamp) -> u64 {
        let tag = self.encoder.site_id(site) << 2 | BEGIN_TAG;
        let step = start.nanos().wrapping_sub(self.track.time.nanos());
        let nanos = end.nanos().wrapping_sub(start.nanos());
        // Only short times can come at a high rate. One that goes backwards looks very long.
        if tag | step | nanos >= SHORT / 2 {
            return self.whole_region_with(site, start, end, &[]);
        }
        self.count_region(end);
        self.encoder.out.short_numbers([tag, step, nanos << 1]);
        nanos
    }

    /// The same, with any arguments.
    #[cold]
    #[inline(never)]
    pub fn whole_region_with(
        &mut self,
        site: &SiteHandle,
        start: Timestamp,
        end: Timestamp,
        arguments: &[Argument],
    ) -> u64 {
        self.write_begin(site, self.track.serial.wrapping_add(1), start, arguments);
        self.write_end(end)
    }

    /// The last region begun, not counting tasks.
    #[inline(always)]
    pub fn last_region(&self) -> RegionId {
        RegionId {
            thread: self.track.thread.number,
            serial: self.track.serial,
        }
    }

    /// Begins a visit to the region `id`.
    pub fn enter(&mut self, site: &SiteHandle, id: RegionId, time: Timestamp) {
        let site_id = self.encoder.site_id(site);
        let step = self.advance(time);
        self.encoder.record(Kind::Enter, |out| {
            out.number(site_id);
            out.number(step);
            out.region_id(id);
        });
        self.push(Role::Visit, Some(site), id, &[]);
    }

    /// Hides the open frames: until the barrier ends, new paths start at the root.
    pub fn barrier(&mut self) {
        self.encoder.record(Kind::Barrier, |_| {});
        self.push(Role::Barrier, None, RegionId::default(), &[]);
    }

    /// Ends the innermost frame. For a region, returns its id and start.
    #[inline(always)]
    pub fn end(&mut self, time: Timestamp) -> Option<(RegionId, Timestamp)> {
        let region = self.track.stack.pop()?.into_region();
        self.write_end(time);
        region
    }

    /// Ends the frame that has `frames_inside` others inside it. They stay open, one level up.
    pub fn remove(
        &mut self,
        frames_inside: usize,
        outcome: Outcome,
        time: Timestamp,
    ) -> Option<(RegionId, Timestamp)> {
        if frames_inside == 0 && outcome == Outcome::Finished {
            return self.end(time);
        }
        let index = self.depth().checked_sub(frames_inside.checked_add(1)?)?;
        let frame = self.track.stack.remove(index);
        self.track.stack[index..]
            .iter_mut()
            .for_each(|frame| frame.path = None);
        let step = self.advance(time);
        self.encoder.record(Kind::Remove, |out| {
            out.number(frames_inside as u64);
            out.number(outcome.code());
            out.number(step);
        });
        frame.into_region()
    }

    /// Makes a mark.
    pub fn mark(&mut self, site: &SiteHandle, time: Timestamp, arguments: &[Argument]) {
        if !arguments.is_empty() {
            self.write_arguments(arguments);
        }
        self.write_instant(Kind::Mark, site, time, |_| {});
    }

    /// Adds a point to a series.
    pub fn plot(&mut self, site: &SiteHandle, time: Timestamp, value: f64) {
        self.write_instant(Kind::Plot, site, time, |out| out.float(value));
    }

    /// The regions that the thread is in, the innermost first.
    pub fn regions(&self) -> impl Iterator<Item = RegionId> {
        let frames = self.track.stack.iter().rev();
        frames.map_while(|frame| frame.site.as_ref().map(|_| frame.id))
    }

    /// The innermost region that the thread is in.
    pub fn region(&mut self) -> Option<Attribution> {
        let stack = &mut self.track.stack;
        let settled = stack
            .iter()
            .rposition(|frame| frame.path.is_some() || frame.site.is_none());
        let mut path = settled.and_then(|index| stack[index].path.clone());
        for frame in &mut stack[settled.map_or(0, |index| index + 1)..] {
            let site = Arc::clone(frame.site.as_ref()?.site());
            path = Some(Arc::new(RegionPath::new(path, site)));
            frame.path.clone_from(&path);
        }
        Some(Attribution::new(stack.last()?.id, path?))
    }

    #[inline(always)]
    fn write_begin(
        &mut self,
        site: &SiteHandle,
        serial: u64,
        time: Timestamp,
        arguments: &[Argument],
    ) -> RegionId {
        let site_id = self.encoder.site_id(site);
        if serial != self.track.serial.wrapping_add(1) {
            self.encoder
                .record(Kind::Serial, |out| out.number(serial.wrapping_sub(1)));
        }
        self.track.serial = serial;
        if !arguments.is_empty() {
            self.write_arguments(arguments);
        }
        let step = self.advance(time);
        self.encoder.out.short_number(site_id << 2 | BEGIN_TAG);
        self.encoder.out.short_number(step);
        self.encoder.events += 1;
        self.last_region()
    }

    #[cold]
    #[inline(never)]
    fn write_next_begin(&mut self, site: &SiteHandle, time: Timestamp) {
        self.write_begin(site, self.track.serial.wrapping_add(1), time, &[]);
    }

    /// Accounts for the next region's records, the last of which is at `time`.
    #[inline(always)]
    fn count_region(&mut self, time: Timestamp) {
        self.track.serial = self.track.serial.wrapping_add(1);
        self.track.time = time;
        self.encoder.events += 1;
    }

    /// Returns the time step.
    #[inline(always)]
    fn write_end(&mut self, time: Timestamp) -> u64 {
        let step = self.advance(time);
        self.encoder.out.short_number(step << 1);
        step
    }

    fn write_instant(
        &mut self,
        kind: Kind,
        site: &SiteHandle,
        time: Timestamp,
        rest: impl FnOnce(&mut Vec<u8>),
    ) {
        let site = self.encoder.site_id(site);
        let step = self.advance(time);
        self.encoder.events += 1;
        self.encoder.record(kind, |out| {
            out.number(site);
            out.number(step);
            rest(out);
        });
    }

    #[inline(never)]
    fn write_arguments(&mut self, arguments: &[Argument]) {
        let arguments = self.encoder.arguments(arguments);
        self.encoder
            .record(Kind::Arguments, |out| arguments.write(out));
    }

    #[inline(always)]
    fn push(
        &mut self,
        role: Role,
        site: Option<&SiteHandle>,
        id: RegionId,
        arguments: &[Argument],
    ) {
        let start = self.track.time;
        self.track.stack.push(Frame {
            role,
            site: site.cloned(),
            id,
            start,
            arguments: (!arguments.is_empty()).then(|| arguments.into()),
            path: None,
        });
    }

    /// Advances the thread's clock to `time`, and returns the step.
    #[inline(always)]
    fn advance(&mut self, time: Timestamp) -> u64 {
        let step = time.nanos_since(self.track.time);
        self.track.time = self.track.time.max(time);
        step
    }
}

impl Frame {
    #[inline(always)]
    fn into_region(self) -> Option<(RegionId, Timestamp)> {
        // Dropping each field by itself spares a copy of the frame, and a call.
        let Self {
            role,
            id,
            start,
            site: _site,
            arguments: _arguments,
            path: _path,
        } = self;
        (role == Role::Region).then_some((id, start))
    }
}
