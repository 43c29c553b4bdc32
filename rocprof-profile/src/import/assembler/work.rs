//! Joins GPU work to its launches, and emits it in launch order.

use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::model::{
    Allocation, Call, Dispatch, Event, GraphNode, Launch, LaunchKind, RegionId, Sample, SiteKind,
    Timestamp, Transfer,
};

use super::definitions::Resolver;
use super::{Cause, readings};
use crate::import::records::{RawSample, Work, WorkKind};
use crate::progress::Meter;
use crate::sorter::Sorter;

/// The correlation id of the range or call that caused `work`, or 0.
pub(super) fn cause_id(work: &Work) -> u64 {
    match work.extras.has_launch_info() {
        true => work.extras.region_id,
        false => work.span.correlation,
    }
}

/// Pairs work with its cause. Also returns whether the file links any work to host events.
pub(super) fn join(
    work: Sorter<Work>,
    causes: Sorter<Cause>,
    resolver: &mut Resolver<'_>,
) -> Result<(Sorter<(Work, Cause)>, bool), Error> {
    let (mut work, mut causes) = (work.into_sorted()?, causes.into_sorted()?);
    let (mut joined, mut any_linked) = (Sorter::default(), false);
    let mut latest: Option<(u64, Cause)> = None;
    while let Some(piece) = work.pop()? {
        let id = cause_id(&piece);
        while let Some([next, ..]) = causes.next_key().filter(|&[next, ..]| next <= id) {
            let cause = causes.pop()?;
            // Of calls that share an id, the first is the outermost.
            if latest.is_none_or(|(known, _)| known != next) {
                latest = cause.map(|cause| (next, cause));
            }
        }
        let found = latest.and_then(|(known, cause)| (known == id).then_some(cause));
        let cause = resolve_cause(&piece, found, resolver);
        any_linked |= cause.time != 0 || cause.region.is_some();
        let time = match cause.time {
            0 => piece.span.start,
            launched => launched,
        };
        let key = [time, cause.tid.into(), piece.span.start, 0];
        joined.push(key, &(piece, cause))?;
    }
    Ok((joined, any_linked))
}

/// The work's own launch fields take precedence over what was `found` by correlation id.
fn resolve_cause(work: &Work, found: Option<Cause>, resolver: &mut Resolver<'_>) -> Cause {
    let mut cause = Cause {
        tid: work.span.tid,
        time: work.extras.launch_time,
        region: None,
    };
    if work.extras.has_launch_info() {
        cause.region = found.and_then(|found| found.region);
    } else if let Some(found) = found.filter(|found| [0, found.tid].contains(&cause.tid)) {
        cause = found;
    }
    if let Some(name) = work.rename {
        let known = cause.region.map(|region| resolver.attribution(region));
        if known.is_none_or(|known| known.path.site.name != *resolver.text(name)) {
            // No range has the serial 0.
            let thread = resolver.thread(cause.tid).number;
            let path = resolver.path(None, name, SiteKind::Plain);
            cause.region = Some(resolver.number(RegionId { thread, serial: 0 }, &path));
        }
    }
    cause
}

pub(super) fn replay(
    joined: Sorter<(Work, Cause)>,
    resolver: &mut Resolver<'_>,
    meter: &mut Meter<'_>,
) -> Result<(), Error> {
    let mut joined = joined.into_sorted()?;
    let mut replay = Replay {
        resolver,
        last_launch: None,
    };
    while let Some((work, cause)) = joined.pop()? {
        replay.work(&work, cause)?;
        meter.tick();
    }
    Ok(())
}

pub(super) fn replay_samples(
    samples: Sorter<RawSample>,
    resolver: &mut Resolver<'_>,
) -> Result<(), Error> {
    let mut samples = samples.into_sorted()?;
    while let Some(raw) = samples.pop()? {
        let [text, source, stall] =
            [raw.text, raw.source, raw.stall].map(|name| Some(Arc::clone(resolver.text(name?))));
        let mut sample = Sample::default();
        (sample.time, sample.count) = (Timestamp::from_nanos(raw.time), 1);
        (sample.dispatch, sample.correlation) = (raw.dispatch, raw.correlation);
        (sample.instruction.text, sample.instruction.source) = (text, source);
        sample.stall = stall;
        resolver.sink.event(Event::Sample(&sample))?;
    }
    Ok(())
}

struct Replay<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    last_launch: Option<Arc<Launch>>,
}

impl Replay<'_, '_> {
    fn work(&mut self, work: &Work, cause: Cause) -> Result<(), Error> {
        let [start, end] = [work.span.start, work.span.end].map(Timestamp::from_nanos);
        let (correlation, queue) = (work.span.correlation, work.queue);
        let stream = work.stream.map(|id| self.resolver.stream(id));
        match work.kind {
            WorkKind::Dispatch {
                id,
                kernel,
                agent,
                grid,
                workgroup,
                shared_bytes,
                scratch_bytes,
            } => {
                let (kernel, agent) = (self.resolver.kernel(kernel), self.resolver.agent(agent)?);
                let mut dispatch = Dispatch::new(kernel, agent, start, end);
                (dispatch.id, dispatch.correlation) = (id, correlation);
                (dispatch.queue, dispatch.stream) = (queue, stream);
                (dispatch.grid, dispatch.workgroup) = (grid, workgroup);
                (dispatch.shared_bytes, dispatch.scratch_bytes) = (shared_bytes, scratch_bytes);
                let mut kind = LaunchKind::Kernel;
                if let Some(ids) = work.extras.graph {
                    let node = dispatch.graph.insert(GraphNode::default());
                    [node.graph, node.node] = ids;
                    node.is_whole_graph = work.extras.is_whole_graph;
                    kind = LaunchKind::Graph;
                }
                dispatch.launch = self.launch(kind, work, cause)?;
                dispatch.counters = readings::resolve(&work.counters, self.resolver);
                self.resolver.sink.event(Event::Dispatch(&dispatch))
            }
            WorkKind::Transfer {
                name,
                source,
                destination,
                source_address,
                destination_address,
                bytes,
            } => {
                let operation = self.resolver.operation(None, name);
                let source = source.map(|key| self.resolver.agent(key)).transpose()?;
                let destination = self.resolver.agent(destination)?;
                let mut transfer = Transfer::new(operation, destination, start, end);
                (transfer.correlation, transfer.stream) = (correlation, stream);
                (transfer.source, transfer.source_address) = (source, source_address);
                (transfer.destination_address, transfer.bytes) = (destination_address, bytes);
                transfer.launch = self.launch(LaunchKind::Transfer, work, cause)?;
                self.resolver.sink.event(Event::Transfer(&transfer))
            }
            WorkKind::Allocation {
                domain,
                name,
                agent,
                address,
                bytes,
            } => {
                let operation = self.resolver.operation(Some(domain), name);
                let mut call = Call::new(operation, self.resolver.thread(cause.tid), start, end);
                call.correlation = correlation;
                call.region = cause.region.map(|region| self.resolver.attribution(region));
                let mut allocation = Allocation::new(call);
                allocation.agent = agent.map(|key| self.resolver.agent(key)).transpose()?;
                (allocation.queue, allocation.address, allocation.bytes) = (queue, address, bytes);
                self.resolver.sink.event(Event::Allocation(&allocation))
            }
        }
    }

    /// The launch of `work`, or `None` if it is unknown. All work of one call shares a launch.
    fn launch(
        &mut self,
        kind: LaunchKind,
        work: &Work,
        cause: Cause,
    ) -> Result<Option<Arc<Launch>>, Error> {
        if cause.tid == 0 && cause.time == 0 && cause.region.is_none() {
            return Ok(None);
        }
        let last = self.last_launch.as_deref();
        let is_same =
            |last: &Launch| (last.thread.tid, last.time.nanos()) == (cause.tid, cause.time);
        if cause.time == 0 || !last.is_some_and(is_same) {
            let id = last.map_or(1, |last| last.id + 1);
            let (thread, time) = (self.resolver.thread(cause.tid), cause.time);
            let mut launch = Launch::new(id, kind, thread, Timestamp::from_nanos(time));
            launch.region = cause.region.map(|region| self.resolver.attribution(region));
            launch.stream = work.stream.map(|id| self.resolver.stream(id));
            let launch = Arc::new(launch);
            self.resolver.sink.event(Event::Launch(&launch))?;
            self.last_launch = Some(launch);
        }
        Ok(self.last_launch.clone())
    }
}
