//! Replays each thread's ranges, marks and calls in time order.

use std::sync::Arc;
use std::time::Duration;

use rocprof_core::Error;
use rocprof_core::model::{
    Attribution, Call, Event, Mark, Outcome, Region, RegionId, RegionPath, SiteKind, Thread,
    Timestamp,
};

use super::Cause;
use super::definitions::Resolver;
use crate::amd::extras::Unended;
use crate::import::records::{HostEvent, HostEventKind, RawArgument};
use crate::progress::Meter;
use crate::sorter::Sorter;

/// Emits the host events. If `wants_causes`, returns those that GPU work may refer to.
pub(super) fn replay(
    events: Sorter<HostEvent>,
    wants_causes: bool,
    resolver: &mut Resolver<'_>,
    meter: &mut Meter<'_>,
) -> Result<Sorter<Cause>, Error> {
    let (mut events, mut causes) = (events.into_sorted()?, Sorter::default());
    while let Some([tid, ..]) = events.next_key() {
        let mut replay = Replay {
            thread: resolver.thread(tid as u32),
            open: Vec::new(),
            serial: 0,
        };
        while let Some((_, event)) = events.pop_in_group(tid)? {
            let span = event.span;
            let (time, region) = replay.host_event(&event, resolver)?;
            if wants_causes && span.correlation != 0 && event.kind != HostEventKind::Mark {
                let cause = Cause {
                    tid: span.tid,
                    time,
                    region: region.map(|region| resolver.number(region.id, &region.path)),
                };
                causes.push([span.correlation, span.start, 0, 0], &cause)?;
            }
            meter.tick();
        }
        replay.close_until(u64::MAX, resolver)?;
    }
    Ok(causes)
}

struct Replay {
    thread: Arc<Thread>,
    /// The open ranges, outermost first. Each ends no later than the one before it.
    open: Vec<Region>,
    serial: u64,
}

impl Replay {
    /// Returns the launch time and region for any work with the same correlation id.
    fn host_event(
        &mut self,
        event: &HostEvent,
        resolver: &mut Resolver<'_>,
    ) -> Result<(u64, Option<Attribution>), Error> {
        self.close_until(event.span.start, resolver)?;
        let thread = Arc::clone(&self.thread);
        let [start, end] = [event.span.start, event.span.end].map(Timestamp::from_nanos);
        let arguments = event.arguments.iter().map(RawArgument::parse).collect();
        let region = self.open.last().map(attribution);
        match event.kind {
            HostEventKind::Mark => {
                let mut mark = Mark::new(resolver.site(event.name, SiteKind::Plain), thread, start);
                (mark.region, mark.arguments) = (region, arguments);
                resolver.sink.event(Event::Mark(&mark))?;
                Ok((0, None))
            }
            HostEventKind::Call { domain } => {
                let operation = resolver.operation(Some(domain), event.name);
                let mut call = Call::new(operation, thread, start, end);
                call.correlation = event.span.correlation;
                (call.region, call.arguments) = (region, arguments);
                resolver.sink.event(Event::Call(&call))?;
                Ok((event.span.start, call.region))
            }
            HostEventKind::Range | HostEventKind::FreeRange => {
                let kind = event.extras.site_kind();
                let parent = region.filter(|parent| parent.path.depth < RegionPath::MAX_DEPTH);
                self.serial += 1;
                let id = RegionId {
                    thread: thread.number,
                    serial: self.serial,
                };
                let path = resolver.path(parent.as_ref().map(|it| &it.path), event.name, kind);
                let mut range = Region::new(id, path, thread, start, end);
                range.parent = parent.map(|parent| parent.id);
                range.outcome = match event.extras.unended {
                    None => Outcome::Finished,
                    Some(Unended::Open) => Outcome::Open,
                    Some(Unended::Abandoned) => Outcome::Abandoned,
                };
                range.busy =
                    (!self.can_nest(event)).then(|| Duration::from_nanos(event.extras.busy));
                range.arguments = arguments;
                let own = attribution(&range);
                self.begin(range, resolver)?;
                Ok((0, Some(own)))
            }
        }
    }

    /// A range that cannot nest is a task. CSV does not mark tasks, but they outlive their parent.
    fn can_nest(&self, event: &HostEvent) -> bool {
        let fits = |outer: &Region| event.span.end <= outer.end.nanos();
        event.kind == HostEventKind::Range
            && self.open.len() < RegionPath::MAX_DEPTH
            && self.open.last().is_none_or(fits)
    }

    fn begin(&mut self, range: Region, resolver: &mut Resolver<'_>) -> Result<(), Error> {
        resolver.sink.event(Event::Begin(&range))?;
        match range.busy {
            Some(_) => resolver.sink.event(Event::End(&range))?,
            None => self.open.push(range),
        }
        Ok(())
    }

    fn close_until(&mut self, time: u64, resolver: &mut Resolver<'_>) -> Result<(), Error> {
        while let Some(range) = self.open.pop_if(|range| range.end.nanos() <= time) {
            resolver.sink.event(Event::End(&range))?;
        }
        Ok(())
    }
}

fn attribution(region: &Region) -> Attribution {
    Attribution::new(region.id, Arc::clone(&region.path))
}
