//! Writes launches, and what the GPU and its runtime do.

use std::sync::Arc;

use super::encoder::Encoder;
use super::{ThreadWriter, Writer};
use crate::capture::record::{Coded, Kind, Previous};
use crate::capture::wire::Put;
use crate::model::{Allocation, Attribution, Call, CodeObjectChange, Dispatch, Launch, Transfer};

/// What one dispatch usually shares with many others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    kernel: u64,
    agent: u64,
    stream: u64,
    queue: Option<u64>,
    grid: [u64; 3],
    workgroup: [u32; 3],
    shared_bytes: u32,
    scratch_bytes: u32,
}

impl ThreadWriter<'_> {
    /// As [`Writer::launch`].
    pub fn launch(&mut self, launch: &Arc<Launch>) {
        self.encoder().define_launch(Some(launch), false);
    }

    /// As [`Writer::withdraw`].
    pub fn withdraw(&mut self, launch_id: u64) {
        self.encoder().withdraw(launch_id);
    }

    /// As [`Writer::allocation`].
    pub fn allocation(&mut self, allocation: &Allocation) {
        self.encoder().allocation(allocation);
    }

    /// As [`Writer::call`].
    pub fn call(&mut self, call: &Call) {
        self.encoder().call(Kind::Call, call, |_| {});
    }
}

impl Writer {
    /// Writes a launch. It counts as unfinished until work refers to it, or it is withdrawn.
    pub fn launch(&mut self, launch: &Arc<Launch>) {
        self.encoder.define_launch(Some(launch), false);
    }

    /// States that no work will refer to a launch.
    pub fn withdraw(&mut self, launch_id: u64) {
        self.encoder.withdraw(launch_id);
    }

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
        encoder.events += 1;
        encoder.record_with_deltas(Kind::Dispatch, |out, previous| {
            out.number(shape);
            out.delta(&mut previous.launch_reference, launch);
            out.delta(&mut previous.dispatch_id, dispatch.id);
            out.delta(&mut previous.correlation, dispatch.correlation);
            out.delta(&mut previous.work_start, dispatch.start.nanos());
            out.number(dispatch.end.nanos_since(dispatch.start));
            out.number(dispatch.graph.is_some());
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
            out.delta(&mut previous.work_start, transfer.start.nanos());
            out.number(transfer.end.nanos_since(transfer.start));
            out.delta(&mut previous.launch_reference, launch);
            out.delta(&mut previous.correlation, transfer.correlation);
            out.number(source);
            out.number(stream);
            out.number(transfer.bytes);
            out.number(transfer.source_address);
            out.number(transfer.destination_address);
        });
    }

    /// Writes an API call.
    pub fn call(&mut self, call: &Call) {
        self.encoder.call(Kind::Call, call, |_| {});
    }

    /// Writes an allocation or a release.
    pub fn allocation(&mut self, allocation: &Allocation) {
        self.encoder.allocation(allocation);
    }

    /// Writes the load or unload of a code object.
    pub fn code_object(&mut self, change: &CodeObjectChange) {
        let code_object = self.encoder.code_object_id(Some(&change.code_object));
        self.encoder.record(Kind::CodeObjectChange, |out| {
            out.number(code_object);
            out.number(change.time.nanos());
            out.number(change.unloaded);
        });
    }
}

impl Encoder {
    /// The id of a launch that was written before, restated if that was in an earlier segment.
    pub(super) fn launch_reference(&mut self, launch: Option<&Arc<Launch>>) -> u64 {
        self.define_launch(launch, true)
    }

    fn define_launch(&mut self, launch: Option<&Arc<Launch>>, is_restated: bool) -> u64 {
        self.define(
            |defined| &mut defined.launches,
            launch,
            |encoder, launch| {
                let thread = encoder.thread_id(&launch.thread);
                let stream = encoder.stream_id(launch.stream.as_ref());
                let kernel = encoder.kernel_id(launch.kernel.as_ref());
                let region = encoder.region_field(launch.region.as_ref());
                encoder.record_with_deltas(Kind::Launch, |out, previous| {
                    out.number(launch.kind.code() << 1 | u64::from(is_restated));
                    out.delta(&mut previous.launch_id, launch.id);
                    out.number(thread);
                    out.delta(&mut previous.launch_time, launch.time.nanos());
                    region(out, previous);
                    out.number(stream);
                    out.number(kernel);
                });
            },
        )
    }

    fn withdraw(&mut self, launch_id: u64) {
        self.record_with_deltas(Kind::Withdraw, |out, previous| {
            out.delta(&mut previous.launch_id, launch_id);
        });
    }

    fn allocation(&mut self, allocation: &Allocation) {
        let agent = self.agent_id(allocation.agent.as_ref());
        self.call(Kind::Allocation, &allocation.call, |out| {
            out.number(agent);
            out.optional(allocation.queue);
            out.number(allocation.address);
            out.number(allocation.bytes);
        });
    }

    fn call(&mut self, kind: Kind, call: &Call, rest: impl FnOnce(&mut Vec<u8>)) {
        let operation = self.operation_id(&call.operation);
        let thread = self.thread_id(&call.thread);
        let region = self.region_field(call.region.as_ref());
        let arguments = self.arguments(&call.arguments);
        self.events += 1;
        self.record_with_deltas(kind, |out, previous| {
            out.number(operation);
            out.number(thread);
            out.delta(&mut previous.call_start, call.start.nanos());
            out.number(call.end.nanos_since(call.start));
            out.delta(&mut previous.correlation, call.correlation);
            region(out, previous);
            arguments.write(out);
            rest(out);
        });
    }

    /// Defines the region's path, and returns what writes the region inside a record.
    fn region_field(
        &mut self,
        region: Option<&Attribution>,
    ) -> impl FnOnce(&mut Vec<u8>, &mut Previous) + use<> {
        let path = self.path_id(region.map(|region| &region.path));
        let id = region.map(|region| region.id);
        move |out, previous| {
            out.number(path);
            if let Some(id) = id {
                out.number(id.thread);
                out.delta(&mut previous.region_serial, id.serial);
            }
        }
    }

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
