//! One thread's open frames. Opening and closing them emits events.

use std::mem;
use std::sync::Arc;

use crate::capture::decoder::Decoded;
use crate::capture::wire::Malformed;
use crate::model::{
    Argument, Attribution, Event, Message, Outcome, Region, RegionId, RegionPath, Site, Thread,
    Timestamp, Visit,
};
use crate::{Catalog, Error, Sink};

#[derive(Debug)]
pub(super) enum Frame {
    Region(Region),
    Visit(Visit),
    Barrier,
}

impl Frame {
    /// The region that a thread is in while this is its innermost frame.
    #[inline]
    fn region(&self) -> Option<(RegionId, &Arc<RegionPath>)> {
        match self {
            Self::Region(region) => Some((region.id, &region.path)),
            Self::Visit(visit) => Some((visit.region.id, &visit.region.path)),
            Self::Barrier => None,
        }
    }

    /// Identifies this frame within its thread.
    pub(super) fn identity(&self) -> Option<(RegionId, Timestamp)> {
        match self {
            Self::Region(region) => Some((region.id, region.start)),
            Self::Visit(visit) => Some((visit.region.id, visit.start)),
            Self::Barrier => None,
        }
    }

    #[inline(always)]
    fn close(
        &mut self,
        outcome: Outcome,
        time: Timestamp,
        sink: &mut dyn Sink,
    ) -> Result<(), Error> {
        match self {
            Self::Region(region) => {
                (region.end, region.outcome) = (time.max(region.start), outcome);
                sink.event(Event::End(region))
            }
            Self::Visit(visit) => {
                (visit.end, visit.outcome) = (time.max(visit.start), outcome);
                sink.event(Event::Leave(visit))
            }
            Self::Barrier => Ok(()),
        }
    }
}

#[derive(Debug)]
pub(super) struct Stack {
    pub(super) thread: Arc<Thread>,
    /// The open frames, then ended ones, which are reused because that is cheaper.
    frames: Vec<Frame>,
    depth: usize,
    /// The base time and region serial for the next record's deltas.
    pub(super) time: Timestamp,
    pub(super) serial: u64,
    /// The current segment has yet to confirm these frames.
    pub(super) is_unconfirmed: bool,
}

impl Stack {
    pub(super) fn new(thread: Arc<Thread>) -> Self {
        let time = Timestamp::default();
        Self {
            thread,
            frames: Vec::new(),
            depth: 0,
            time,
            serial: 0,
            is_unconfirmed: false,
        }
    }

    /// The open frames, outermost first.
    #[inline]
    pub(super) fn open(&self) -> &[Frame] {
        &self.frames[..self.depth]
    }

    #[inline]
    pub(super) fn advance(&mut self, step: u64) -> Timestamp {
        self.time = self.time.saturating_add_nanos(step);
        self.time
    }

    pub(super) fn attribution(&self) -> Option<Attribution> {
        let (id, path) = self.open().last()?.region()?;
        Some(Attribution::new(id, Arc::clone(path)))
    }

    /// Opens a region inside the innermost frame. Takes the `arguments`, and leaves none.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        (site, id, start): (&Arc<Site>, RegionId, Timestamp),
        arguments: &mut Vec<Argument>,
        catalog: &mut Catalog,
        sink: &mut dyn Sink,
    ) -> Decoded {
        let (parent, parent_path) = self.open().last().and_then(Frame::region).unzip();
        let path = catalog.take_spare_path(parent_path, site);
        let region = loop {
            match self.frames.get_mut(self.depth) {
                Some(Frame::Region(region)) => break region,
                _ => self.make_room_for_region(Arc::clone(&path))?,
            }
        };
        self.depth += 1;
        catalog.return_spare_path(mem::replace(&mut region.path, path));
        (region.id, region.parent) = (id, parent);
        (region.start, region.end, region.outcome) = (start, start, Outcome::Open);
        region.messages.clear();
        if !(arguments.is_empty() && region.arguments.is_empty()) {
            region.arguments = mem::take(arguments);
        }
        Ok(sink.event(Event::Begin(region))?)
    }

    #[cold]
    fn make_room_for_region(&mut self, path: Arc<RegionPath>) -> Result<(), Malformed> {
        let (id, thread) = (RegionId::default(), Arc::clone(&self.thread));
        let region = Region::new(id, path, thread, self.time, self.time);
        self.set_next(Frame::Region(region))
    }

    /// It is ignored unless the innermost frame is a region.
    #[inline(always)]
    pub(super) fn add_message(&mut self, message: Message) {
        if let Some(Frame::Region(region)) = self.frames.get_mut(self.depth.wrapping_sub(1)) {
            region.messages.push(message);
        }
    }

    /// Begins a visit inside the innermost frame.
    pub(super) fn enter(
        &mut self,
        (site, id, start): (&Arc<Site>, RegionId, Timestamp),
        catalog: &mut Catalog,
        sink: &mut dyn Sink,
    ) -> Decoded {
        let parent = self.open().last().and_then(Frame::region);
        let path = catalog.path(parent.map(|(_, path)| path), site);
        self.set_next(Frame::Visit(Visit {
            region: Attribution { id, path },
            thread: Arc::clone(&self.thread),
            start,
            end: start,
            outcome: Outcome::Open,
        }))?;
        self.depth += 1;
        if let Some(Frame::Visit(visit)) = self.open().last() {
            sink.event(Event::Enter(visit))?;
        }
        Ok(())
    }

    pub(super) fn barrier(&mut self) -> Decoded {
        self.set_next(Frame::Barrier)?;
        self.depth += 1;
        Ok(())
    }

    /// Puts a frame just inside the open ones.
    fn set_next(&mut self, frame: Frame) -> Result<(), Malformed> {
        match self.frames.get_mut(self.depth) {
            Some(ended) => *ended = frame,
            None if self.depth < RegionPath::MAX_DEPTH => self.frames.push(frame),
            None => return Err(Malformed),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn end(&mut self, time: Timestamp, sink: &mut dyn Sink) -> Decoded {
        let index = self.depth.wrapping_sub(1);
        let frame = self.frames.get_mut(index).ok_or(Malformed)?;
        self.depth = index;
        Ok(frame.close(Outcome::Finished, time, sink)?)
    }

    /// Ends the frame that has `frames_inside` others inside it, and moves those up a level.
    pub(super) fn remove(
        &mut self,
        frames_inside: usize,
        outcome: Outcome,
        catalog: &mut Catalog,
        sink: &mut dyn Sink,
    ) -> Decoded {
        let outside = self.depth.checked_sub(frames_inside);
        let index = outside.and_then(|it| it.checked_sub(1)).ok_or(Malformed)?;
        self.depth -= 1;
        self.frames.remove(index).close(outcome, self.time, sink)?;
        for index in index..self.depth {
            let (outer, inner) = self.frames.split_at_mut(index);
            let (parent, parent_path) = outer.last().and_then(Frame::region).unzip();
            let path = match &mut inner[0] {
                Frame::Region(region) => {
                    region.parent = parent;
                    &mut region.path
                }
                Frame::Visit(visit) => &mut visit.region.path,
                Frame::Barrier => break,
            };
            *path = catalog.path(parent_path, &path.site);
        }
        Ok(())
    }

    /// Ends every frame but the outermost `kept`.
    pub(super) fn unwind(
        &mut self,
        kept: usize,
        outcome: Outcome,
        time: Timestamp,
        sink: &mut dyn Sink,
    ) -> Result<(), Error> {
        let depth = mem::replace(&mut self.depth, kept);
        let mut ended = self.frames[kept..depth].iter_mut().rev();
        ended.try_for_each(|frame| frame.close(outcome, time, sink))
    }
}
