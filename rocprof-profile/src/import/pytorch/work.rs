//! Joins kernels and copies to the calls that launched them.

use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::model::{Dispatch, Event, GraphNode, Launch, LaunchKind, Timestamp, Transfer};

use super::records::{Geometry, Kind, Launcher, Link, Record, Span, Work, WorkKind};
use super::stack::Stack;
use crate::import::assembler::Resolver;
use crate::import::records::AgentKey;
use crate::sorter::Sorter;

/// Adds each piece of work to `records`, just after its call.
pub(super) fn join(links: Sorter<Link>, records: &mut Sorter<Record>) -> Result<(), Error> {
    let mut links = links.into_sorted()?;
    while let Some([correlation, ..]) = links.next_key() {
        let mut call = None;
        while let Some((_, link)) = links.pop_in_group(correlation)? {
            match link {
                Link::Call(..) if correlation == 0 => {}
                // Of calls that share an id, the first is the outermost.
                Link::Call(span, launcher) => _ = call.get_or_insert((span, launcher)),
                Link::Work(work) => {
                    let (tid, start, end) = (0, work.start, work.end);
                    let (span, launcher) = call.unzip();
                    let record = Record {
                        span: span.unwrap_or(Span { tid, start, end }),
                        kind: Kind::Work(work, launcher),
                    };
                    records.push(record.key(0), &record)?;
                }
            }
        }
    }
    Ok(())
}

/// Emits work, and one launch for all the work of a call.
#[derive(Debug, Default)]
pub(super) struct Launches {
    /// With its correlation id.
    last: Option<(u64, Arc<Launch>)>,
}

impl Launches {
    /// `call` has the launching thread's stack, and the time.
    pub(super) fn emit(
        &mut self,
        work: &Work,
        call: Option<(Launcher, &Stack, Timestamp)>,
        resolver: &mut Resolver<'_>,
    ) -> Result<(), Error> {
        let launcher = call.map(|(launcher, ..)| launcher).unwrap_or_default();
        let gpu = resolver.agent(AgentKey::Gpu(work.device))?;
        let stream = work.stream.map(|id| resolver.stream(id));
        let is_new = (self.last.as_ref()).is_none_or(|(known, _)| *known != work.correlation);
        if let Some((_, stack, time)) = call.filter(|_| is_new) {
            let kind = match work.kind {
                _ if launcher.is_graph => LaunchKind::Graph,
                WorkKind::Kernel { .. } => LaunchKind::Kernel,
                WorkKind::Transfer { .. } => LaunchKind::Transfer,
            };
            let id = self.last.as_ref().map_or(1, |(_, last)| last.id + 1);
            let mut launch = Launch::new(id, kind, Arc::clone(&stack.thread), time);
            (launch.region, launch.stream) = (stack.attribution(), stream.clone());
            let (_, launch) = self.last.insert((work.correlation, Arc::new(launch)));
            resolver.sink.event(Event::Launch(launch))?;
        }
        let launch = call.and(self.last.as_ref()).map(|(_, it)| Arc::clone(it));
        let [start, end] = [work.start, work.end].map(Timestamp::from_nanos);
        match work.kind {
            WorkKind::Kernel {
                kernel,
                geometry,
                node,
            } => {
                let mut dispatch = Dispatch::new(resolver.kernel(kernel), gpu, start, end);
                (dispatch.correlation, dispatch.stream) = (work.correlation, stream);
                dispatch.launch = launch;
                if let Some(geometry) = geometry.or(launcher.geometry) {
                    geometry.apply(&mut dispatch, launcher.counts_items);
                }
                if launcher.is_graph {
                    let own = dispatch.graph.insert(GraphNode::default());
                    [own.graph, own.node] = node;
                }
                resolver.sink.event(Event::Dispatch(&dispatch))
            }
            WorkKind::Transfer {
                name,
                on_host,
                bytes,
            } => {
                let operation = resolver.operation(None, name);
                let mut agent = |is_host| match is_host {
                    true => resolver.agent(AgentKey::Cpu(0)),
                    false => Ok(Arc::clone(&gpu)),
                };
                let mut transfer = Transfer::new(operation, agent(on_host.1)?, start, end);
                transfer.source = on_host.0.map(agent).transpose()?;
                (transfer.correlation, transfer.stream) = (work.correlation, stream);
                (transfer.bytes, transfer.launch) = (bytes, launch);
                resolver.sink.event(Event::Transfer(&transfer))
            }
        }
    }
}

impl Geometry {
    fn apply(self, dispatch: &mut Dispatch, may_count_items: bool) {
        let sizes = self.grid.into_iter().zip(self.block);
        let counts_items = may_count_items && sizes.clone().all(|(all, it)| all.is_multiple_of(it));
        for (axis, (count, block)) in sizes.enumerate() {
            dispatch.grid[axis] = count.saturating_mul(if counts_items { 1 } else { block });
            dispatch.workgroup[axis] = block.try_into().unwrap_or(0);
        }
        dispatch.shared_bytes = self.shared_bytes;
    }
}
