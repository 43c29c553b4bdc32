//! Decodes launches, and what the GPU and its runtime do.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Stop;
use super::definitions::{Table, Tables};
use super::profile::Shared;
use crate::capture::record::Coded;
use crate::capture::wire::{Cursor, Malformed};
use crate::model::{
    Allocation, Attribution, Call, CodeObjectChange, Dispatch, Event, GraphNode, Launch,
    LaunchKind, RegionId, Timestamp, Transfer,
};
use crate::{Error, Sink};

type Decoded = Result<(), Stop>;

#[derive(Debug, Default)]
pub(super) struct Work {
    /// The launches that the segment has defined.
    defined: Table<Arc<Launch>>,
    /// Whether each of the last of those still waits. Nearly all have their work in the same segment,
    /// and then never enter `waiting`.
    recent: Vec<bool>,
    /// The earlier launches that no work has referred to yet, by id.
    waiting: HashMap<u64, Arc<Launch>>,
    /// When the last gap ended. A launch restated from before then may be news.
    resumed: Timestamp,
    /// Which launches from before then are no news.
    known_before_gap: HashSet<u64>,
    latest: Timestamp,
}

impl Work {
    pub(super) fn latest(&self) -> Timestamp {
        self.latest
    }

    pub(super) fn start_segment(&mut self) {
        self.index_recent();
        self.defined.clear();
    }

    /// Call it before looking a launch up by its id.
    fn index_recent(&mut self) {
        let recent = self
            .defined
            .last(self.recent.len())
            .iter()
            .zip(self.recent.drain(..));
        let waiting = recent.filter_map(|(launch, waits)| waits.then_some(launch));
        self.waiting
            .extend(waiting.map(|launch| (launch.id, Arc::clone(launch))));
    }

    /// Those that were waiting may have finished in the gap. The segment restates any that have not.
    pub(super) fn resume_after_gap(&mut self, time: Timestamp) {
        self.resumed = time;
        self.known_before_gap
            .extend(self.waiting.drain().map(|(id, _)| id));
    }

    pub(super) fn launch(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let tables = &mut *shared.tables;
        let flags = fields.number()?;
        let mut launch = Arc::new(Launch {
            kind: LaunchKind::from_code(flags >> 1).unwrap_or(LaunchKind::Graph),
            id: fields.delta(&mut tables.previous.launch_id)?,
            thread: tables.threads.required(fields)?,
            time: Timestamp::from_nanos(fields.delta(&mut tables.previous.launch_time)?),
            region: region(fields, tables)?,
            stream: tables.streams.optional(fields)?,
            kernel: tables.kernels.optional(fields)?,
        });
        self.latest = self.latest.max(launch.time);
        if flags & 1 == 0 {
            shared.sink.event(Event::Launch(&launch))?;
            self.recent.push(true);
        } else {
            self.index_recent();
            if let Some(known) = self.waiting.get(&launch.id) {
                launch = Arc::clone(known);
            } else if launch.time < self.resumed {
                if self.known_before_gap.insert(launch.id) {
                    shared.sink.event(Event::Launch(&launch))?;
                }
                self.waiting.insert(launch.id, Arc::clone(&launch));
            }
        }
        self.defined.push(launch);
        Ok(())
    }

    pub(super) fn withdraw(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        self.index_recent();
        self.waiting
            .remove(&fields.delta(&mut shared.tables.previous.launch_id)?);
        Ok(())
    }

    pub(super) fn dispatch(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let tables = &mut *shared.tables;
        let shape = fields.number()?;
        let launch = self.cause(fields, tables)?;
        let id = fields.delta(&mut tables.previous.dispatch_id)?;
        let correlation = fields.delta(&mut tables.previous.correlation)?;
        let (start, end) = self.interval(fields, &mut tables.previous.work_start)?;
        let graph = fields
            .flag()?
            .then(|| graph_node(fields, tables))
            .transpose()?;
        let counters = match fields.is_empty() {
            true => Vec::new(),
            false => tables.readings(fields)?,
        };
        // Filled in where it stands, which spares a copy of all that the shape refers to.
        let dispatch: &mut Dispatch = tables.shapes.get(shape)?;
        (dispatch.id, dispatch.correlation, dispatch.launch) = (id, correlation, launch);
        (dispatch.start, dispatch.end, dispatch.graph) = (start, end, graph);
        dispatch.counters = counters;
        Ok(shared.sink.event(Event::Dispatch(dispatch))?)
    }

    pub(super) fn transfer(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let tables = &mut *shared.tables;
        let operation = tables.operations.required(fields)?;
        let destination = tables.agents.required(fields)?;
        let (start, end) = self.interval(fields, &mut tables.previous.work_start)?;
        let transfer = Transfer {
            operation,
            destination,
            start,
            end,
            launch: self.cause(fields, tables)?,
            correlation: fields.delta(&mut tables.previous.correlation)?,
            source: tables.agents.optional(fields)?,
            stream: tables.streams.optional(fields)?,
            bytes: fields.number()?,
            source_address: fields.number()?,
            destination_address: fields.number()?,
        };
        Ok(shared.sink.event(Event::Transfer(&transfer))?)
    }

    pub(super) fn call(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let call = self.parse_call(fields, shared.tables)?;
        Ok(shared.sink.event(Event::Call(&call))?)
    }

    pub(super) fn allocation(
        &mut self,
        fields: &mut Cursor<'_>,
        shared: &mut Shared<'_>,
    ) -> Decoded {
        let allocation = Allocation {
            call: self.parse_call(fields, shared.tables)?,
            agent: shared.tables.agents.optional(fields)?,
            queue: fields.optional()?,
            address: fields.number()?,
            bytes: fields.number()?,
        };
        Ok(shared.sink.event(Event::Allocation(&allocation))?)
    }

    pub(super) fn code_object(&self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let change = CodeObjectChange {
            code_object: shared.tables.code_objects.required(fields)?,
            time: fields.time()?,
            unloaded: fields.flag()?,
        };
        Ok(shared.sink.event(Event::CodeObject(&change))?)
    }

    pub(super) fn conclude(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        self.index_recent();
        let mut waiting: Vec<_> = self.waiting.values().collect();
        waiting.sort_unstable_by_key(|launch| (launch.time, launch.id));
        waiting
            .into_iter()
            .try_for_each(|launch| sink.event(Event::Unfinished(launch)))
    }

    /// The launch that some work refers to, which thereby stops waiting.
    fn cause(
        &mut self,
        fields: &mut Cursor<'_>,
        tables: &mut Tables,
    ) -> Result<Option<Arc<Launch>>, Malformed> {
        let reference = fields.delta(&mut tables.previous.launch_reference)?;
        let Some(launch) = self.defined.get_optional(reference)? else {
            return Ok(None);
        };
        let later_ones = self.defined.len() - reference as usize;
        match self.recent.iter_mut().nth_back(later_ones) {
            Some(waits) => *waits = false,
            None => _ = self.waiting.remove(&launch.id),
        }
        Ok(Some(launch))
    }

    fn interval(
        &mut self,
        fields: &mut Cursor<'_>,
        previous_start: &mut u64,
    ) -> Result<(Timestamp, Timestamp), Malformed> {
        let start = fields.delta(previous_start)?;
        let end = Timestamp::from_nanos(start.saturating_add(fields.number()?));
        self.latest = self.latest.max(end);
        Ok((Timestamp::from_nanos(start), end))
    }

    fn parse_call(
        &mut self,
        fields: &mut Cursor<'_>,
        tables: &mut Tables,
    ) -> Result<Call, Malformed> {
        let operation = tables.operations.required(fields)?;
        let thread = tables.threads.required(fields)?;
        let (start, end) = self.interval(fields, &mut tables.previous.call_start)?;
        Ok(Call {
            operation,
            thread,
            start,
            end,
            correlation: fields.delta(&mut tables.previous.correlation)?,
            region: region(fields, tables)?,
            arguments: tables.arguments(fields)?,
        })
    }
}

fn region(fields: &mut Cursor<'_>, tables: &mut Tables) -> Result<Option<Attribution>, Malformed> {
    let Some(path) = tables.paths.optional(fields)? else {
        return Ok(None);
    };
    let thread = fields.narrow()?;
    let serial = fields.delta(&mut tables.previous.region_serial)?;
    Ok(Some(Attribution {
        id: RegionId { thread, serial },
        path,
    }))
}

fn graph_node(fields: &mut Cursor<'_>, tables: &mut Tables) -> Result<GraphNode, Malformed> {
    Ok(GraphNode {
        graph: fields.number()?,
        node: fields.number()?,
        captured_in: tables.paths.optional(fields)?,
    })
}
