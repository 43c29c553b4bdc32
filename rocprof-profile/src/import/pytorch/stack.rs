//! The regions that are open on one thread.

use std::sync::Arc;
use std::time::Duration;

use rocprof_core::model::{
    Argument, Attribution, Event, Mark, Outcome, Region, RegionId, RegionPath, Site, SiteKind,
    Thread, Timestamp, Visit,
};
use rocprof_core::{Error, Sink};

use super::records::Span;
use crate::import::assembler::Resolver;
use crate::pytorch::STEP;

/// Older traces round starts and durations to microseconds.
const ROUNDING_NANOS: u64 = 1000;

#[derive(Debug)]
pub(super) struct Stack {
    pub(super) thread: Arc<Thread>,
    /// Regions of the thread that waits for this one's backward pass, outermost first.
    visits: Vec<Visit>,
    /// Inside the visits, outermost first. Each ends no later than the one before it.
    regions: Vec<Region>,
    serial: u64,
    /// The latest end of anything that has happened on the thread.
    latest: Timestamp,
}

impl Stack {
    pub(super) fn new(thread: Arc<Thread>) -> Self {
        Self {
            thread,
            visits: Vec::new(),
            regions: Vec::new(),
            serial: 0,
            latest: Timestamp::default(),
        }
    }

    fn innermost(&self) -> Option<(RegionId, &Arc<RegionPath>, Timestamp)> {
        let own = self.regions.last().map(|it| (it.id, &it.path, it.end));
        own.or_else(|| (self.visits.last()).map(|it| (it.region.id, &it.region.path, it.end)))
    }

    pub(super) fn attribution(&self) -> Option<Attribution> {
        (self.innermost()).map(|(id, path, _)| Attribution::new(id, Arc::clone(path)))
    }

    pub(super) fn path(&self) -> Option<&RegionPath> {
        self.regions.last().map(|region| &*region.path)
    }

    /// Notes that the thread is active until `end`.
    pub(super) fn touch(&mut self, end: u64) {
        self.latest = self.latest.max(Timestamp::from_nanos(end));
    }

    /// Ends what is over when `span` begins. A span of no length is inside what ends with it.
    pub(super) fn advance(&mut self, span: Span, resolver: &mut Resolver<'_>) -> Result<(), Error> {
        let is_over = |end: Timestamp| end.nanos() <= span.start && end.nanos() < span.end;
        while let Some(region) = self.regions.pop_if(|region| is_over(region.end)) {
            resolver.sink.event(Event::End(&region))?;
            // A profiler that stops just after a step leaves an empty one.
            if region.name() == STEP && region.id.serial < self.serial {
                self.end_step(region.end, resolver)?;
            }
        }
        let kept = self.visits.partition_point(|visit| !is_over(visit.end));
        self.leave(kept, resolver.sink)
    }

    pub(super) fn finish(&mut self, resolver: &mut Resolver<'_>) -> Result<(), Error> {
        while let Some((.., end)) = self.innermost() {
            let (tid, start) = (0, end.nanos());
            self.advance(
                Span {
                    tid,
                    start,
                    end: u64::MAX,
                },
                resolver,
            )?;
        }
        Ok(())
    }

    fn end_step(&mut self, time: Timestamp, resolver: &mut Resolver<'_>) -> Result<(), Error> {
        let site = (resolver.catalog).site("step", SiteKind::Step, &Arc::default(), 0);
        let mut mark = Mark::new(site, Arc::clone(&self.thread), time);
        mark.region = self.attribution();
        resolver.sink.event(Event::Mark(&mark))
    }

    /// Opens a region. An annotation that outlives the region around it becomes a task.
    pub(super) fn begin(
        &mut self,
        site: &Arc<Site>,
        span: Span,
        arguments: Vec<Argument>,
        resolver: &mut Resolver<'_>,
    ) -> Result<(), Error> {
        self.serial += 1;
        let (thread, serial) = (self.thread.number, self.serial);
        let outer = self.innermost();
        let parent = outer.filter(|(_, path, _)| path.depth < RegionPath::MAX_DEPTH);
        let path = resolver.catalog.path(parent.map(|it| it.1), site);
        let [start, end] = [span.start, span.end].map(Timestamp::from_nanos);
        let id = RegionId { thread, serial };
        let mut region = Region::new(id, path, Arc::clone(&self.thread), start, end);
        (region.parent, region.arguments) = (parent.map(|it| it.0), arguments);
        let limit = outer.map_or(end, |(.., outer_end)| outer_end.min(end));
        let fits = site.kind.is_framework() || end.nanos_since(limit) <= ROUNDING_NANOS;
        if !fits || parent.is_some() != outer.is_some() {
            region.busy = Some(Duration::ZERO);
            resolver.sink.event(Event::Begin(&region))?;
            return resolver.sink.event(Event::End(&region));
        }
        region.end = limit;
        resolver.sink.event(Event::Begin(&region))?;
        self.regions.push(region);
        Ok(())
    }

    /// The program's own regions that are open, each with its end.
    pub(super) fn context(&self) -> Vec<(Attribution, Timestamp)> {
        let own = self.regions.iter();
        let own = own.filter(|region| !region.path.site.kind.is_framework());
        own.filter_map(|region| {
            let path = Arc::clone(region.path.without_operators()?);
            Some((Attribution::new(region.id, path), region.end))
        })
        .collect()
    }

    /// Enters another thread's `context`. This thread must have no open region.
    pub(super) fn visit(
        &mut self,
        context: Vec<(Attribution, Timestamp)>,
        start: u64,
        sink: &mut dyn Sink,
    ) -> Result<(), Error> {
        let pairs = self.visits.iter().zip(&context);
        let shared = (pairs.take_while(|(visit, (it, _))| visit.region.id == it.id)).count();
        self.leave(shared, sink)?;
        for (region, end) in context.into_iter().skip(shared) {
            let (thread, start) = (Arc::clone(&self.thread), Timestamp::from_nanos(start));
            let visit = Visit::new(region, thread, start, end);
            sink.event(Event::Enter(&visit))?;
            self.visits.push(visit);
        }
        Ok(())
    }

    /// Ends all but the first `kept` visits, where the thread's activity ended.
    fn leave(&mut self, kept: usize, sink: &mut dyn Sink) -> Result<(), Error> {
        for mut visit in self.visits.drain(kept..).rev() {
            (visit.end, visit.outcome) = (visit.end.min(self.latest), Outcome::Finished);
            sink.event(Event::Leave(&visit))?;
        }
        Ok(())
    }
}
