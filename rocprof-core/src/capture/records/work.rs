//! What the GPU does: dispatches, with the shapes that they share, and transfers.

use std::mem;

use super::Kind;
use crate::capture::Writer;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Cursor, HotCursor, Malformed, Put};
use crate::model::{Dispatch, Event, GraphNode, Timestamp, Transfer};

// The bits that say which optional parts a dispatch has.
const HAS_GRAPH_NODE: u64 = 1;
const HAS_READINGS: u64 = 2;
const IS_WHOLE_GRAPH: u64 = 4;

/// The fields that many dispatches have in common, which are written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    kernel: u64,
    agent: u64,
    stream: u64,
    queue: Option<u64>,
    grid: [u64; 3],
    workgroup: [u32; 3],
    shared_bytes: u32,
    scratch_bytes: u32,
}

impl Writer {
    /// Writes a dispatch.
    pub fn dispatch(&mut self, dispatch: &Dispatch) {
        let encoder = &mut self.encoder;
        let shape = encoder.shape_id(dispatch);
        let launch = encoder.launch_reference(dispatch.launch.as_ref());
        let captured_in = dispatch
            .graph
            .as_ref()
            .and_then(|node| node.captured_in.as_ref());
        let captured_in = encoder.path_id(captured_in);
        let is_counted = !dispatch.counters.is_empty();
        let readings = is_counted.then(|| encoder.readings(&dispatch.counters));
        let parts = (u64::from(dispatch.graph.is_some()) * HAS_GRAPH_NODE)
            | (u64::from(is_counted) * HAS_READINGS)
            | (u64::from(dispatch.is_whole_graph()) * IS_WHOLE_GRAPH);
        encoder.events += 1;
        encoder.record_with_deltas(Kind::Dispatch, |out, previous| {
            out.number(shape);
            out.delta(&mut previous.launch_reference, launch);
            out.delta(&mut previous.dispatch_id, dispatch.id);
            out.delta(&mut previous.correlation, dispatch.correlation);
            out.interval(&mut previous.work_start, dispatch.start, dispatch.end);
            out.number(parts);
            if let Some(node) = &dispatch.graph {
                out.number(node.graph);
                out.number(node.node);
                out.number(captured_in);
            }
            if let Some(readings) = readings {
                readings(out);
            }
        });
    }

    /// Writes a copy or a fill.
    pub fn transfer(&mut self, transfer: &Transfer) {
        let encoder = &mut self.encoder;
        let operation = encoder.operation_id(&transfer.operation);
        let source = encoder.agent_id(transfer.source.as_ref());
        let destination = encoder.agent_id(Some(&transfer.destination));
        let stream = encoder.stream_id(transfer.stream.as_ref());
        let launch = encoder.launch_reference(transfer.launch.as_ref());
        encoder.events += 1;
        encoder.record_with_deltas(Kind::Transfer, |out, previous| {
            out.number(operation);
            out.number(destination);
            out.interval(&mut previous.work_start, transfer.start, transfer.end);
            out.delta(&mut previous.launch_reference, launch);
            out.delta(&mut previous.correlation, transfer.correlation);
            out.number(source);
            out.number(stream);
            out.number(transfer.bytes);
            out.number(transfer.source_address);
            out.number(transfer.destination_address);
        });
    }
}

impl Encoder {
    fn shape_id(&mut self, dispatch: &Dispatch) -> u64 {
        let shape = Shape {
            kernel: self.kernel_id(Some(&dispatch.kernel)),
            agent: self.agent_id(Some(&dispatch.agent)),
            stream: self.stream_id(dispatch.stream.as_ref()),
            queue: dispatch.queue,
            grid: dispatch.grid,
            workgroup: dispatch.workgroup,
            shared_bytes: dispatch.shared_bytes,
            scratch_bytes: dispatch.scratch_bytes,
        };
        let next = self.defined.shapes.len() as u64 + 1;
        let id = *self.defined.shapes.entry(shape).or_insert(next);
        if id == next {
            self.record(Kind::Shape, |out| {
                out.number(shape.kernel);
                out.number(shape.agent);
                out.number(shape.stream);
                out.optional(shape.queue);
                shape.grid.into_iter().for_each(|size| out.number(size));
                shape
                    .workgroup
                    .into_iter()
                    .for_each(|size| out.number(size));
                out.number(shape.shared_bytes);
                out.number(shape.scratch_bytes);
            });
        }
        id
    }
}

impl Decoder<'_> {
    #[inline(always)]
    pub(super) fn dispatch(&mut self, fields: &mut HotCursor<'_>) -> Decoded {
        let previous = &mut self.previous;
        let shape = fields.number()?;
        let launch = fields.delta(&mut previous.launch_reference)?;
        let id = fields.delta(&mut previous.dispatch_id)?;
        let correlation = fields.delta(&mut previous.correlation)?;
        let [start, end] = fields.interval(&mut previous.work_start)?;
        let parts = fields.number()?;
        if parts != 0 {
            let rest = self.fill_in_parts(shape, parts, Cursor::new(fields.rest()))?;
            *fields = Cursor::new(rest.rest());
        }
        self.extend_to(end);

        // Reuse the shape's dispatch and swap the launch in, so that no reference count changes.
        let dispatch = self.tables.shapes.get_mut(shape)?;
        (dispatch.id, dispatch.correlation) = (id, correlation);
        (dispatch.start, dispatch.end) = (start, end);
        let mut unattributed = None;
        let launch = self.launches.claim(launch)?.unwrap_or(&mut unattributed);
        mem::swap(launch, &mut dispatch.launch);
        self.sink.event(Event::Dispatch(dispatch))?;
        mem::swap(launch, &mut dispatch.launch);
        if parts != 0 {
            (dispatch.graph, dispatch.counters) = (None, Vec::new());
        }
        Ok(())
    }

    /// Reads a dispatch's optional parts into its shape, and returns the remaining fields.
    #[inline(never)]
    fn fill_in_parts<'f>(
        &mut self,
        shape: u64,
        parts: u64,
        mut fields: Cursor<'f>,
    ) -> Result<Cursor<'f>, Malformed> {
        self.unknown.codes += u64::from(parts > HAS_GRAPH_NODE | HAS_READINGS | IS_WHOLE_GRAPH);
        if parts & HAS_GRAPH_NODE != 0 {
            self.tables.shapes.get_mut(shape)?.graph = Some(GraphNode {
                graph: fields.number()?,
                node: fields.number()?,
                is_whole_graph: parts & IS_WHOLE_GRAPH != 0,
                captured_in: self.tables.paths.optional(&mut fields)?,
            });
        }
        if parts & HAS_READINGS != 0 {
            self.tables.shapes.get_mut(shape)?.counters = self.readings(&mut fields)?;
        }
        Ok(fields)
    }

    pub(super) fn transfer(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let (tables, previous) = (&self.tables, &mut self.previous);
        let operation = tables.operations.required(fields)?;
        let destination = tables.agents.required(fields)?;
        let [start, end] = fields.interval(&mut previous.work_start)?;
        let launch = fields.delta(&mut previous.launch_reference)?;
        let transfer = Transfer {
            operation,
            destination,
            start,
            end,
            correlation: fields.delta(&mut previous.correlation)?,
            source: tables.agents.optional(fields)?,
            stream: tables.streams.optional(fields)?,
            bytes: fields.number()?,
            source_address: fields.number()?,
            destination_address: fields.number()?,
            launch: self
                .launches
                .claim(launch)?
                .and_then(|launch| launch.clone()),
        };
        self.extend_to(end);
        Ok(self.sink.event(Event::Transfer(&transfer))?)
    }

    pub(super) fn define_shape(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let tables = &mut self.tables;
        let kernel = tables.kernels.required(fields)?;
        let agent = tables.agents.required(fields)?;
        tables.shapes.push(Dispatch {
            stream: tables.streams.optional(fields)?,
            queue: fields.optional()?,
            grid: [fields.number()?, fields.number()?, fields.number()?],
            workgroup: [fields.narrow()?, fields.narrow()?, fields.narrow()?],
            shared_bytes: fields.narrow()?,
            scratch_bytes: fields.narrow()?,
            ..Dispatch::new(kernel, agent, Timestamp::default(), Timestamp::default())
        });
        Ok(())
    }
}
