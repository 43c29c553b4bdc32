//! What the GPU's runtime does on the host: API calls, and allocations.

use std::sync::Arc;

use super::Kind;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Cursor, Malformed, Put};
use crate::capture::{ThreadWriter, Writer};
use crate::model::{Allocation, Attribution, Call, Event, Operation};

impl Writer {
    /// Writes an API call.
    pub fn call(&mut self, call: &Call) {
        self.encoder.call(Kind::Call, call, |_| {});
    }

    /// Writes an allocation or a release.
    pub fn allocation(&mut self, allocation: &Allocation) {
        self.encoder.allocation(allocation);
    }
}

impl ThreadWriter<'_> {
    /// As [`Writer::allocation`].
    pub fn allocation(&mut self, allocation: &Allocation) {
        self.encoder.allocation(allocation);
    }

    /// As [`Writer::call`].
    pub fn call(&mut self, call: &Call) {
        self.encoder.call(Kind::Call, call, |_| {});
    }
}

impl Encoder {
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
            out.interval(&mut previous.call_start, call.start, call.end);
            out.delta(&mut previous.correlation, call.correlation);
            region(out, previous);
            arguments.write(out);
            rest(out);
        });
    }

    pub(crate) fn operation_id(&mut self, operation: &Arc<Operation>) -> u64 {
        self.define(Some(operation), |encoder, operation| {
            let domain = encoder.text_id(&operation.domain);
            encoder.record(Kind::Operation, |out| {
                out.number(domain);
                out.text(&operation.name);
            });
        })
    }
}

impl Decoder<'_> {
    pub(super) fn call(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let call = self.call_fields(fields)?;
        Ok(self.sink.event(Event::Call(&call))?)
    }

    pub(super) fn allocation(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let allocation = Allocation {
            call: self.call_fields(fields)?,
            agent: self.tables.agents.optional(fields)?,
            queue: fields.optional()?,
            address: fields.number()?,
            bytes: fields.number()?,
        };
        Ok(self.sink.event(Event::Allocation(&allocation))?)
    }

    fn call_fields(&mut self, fields: &mut Cursor<'_>) -> Result<Call, Malformed> {
        let operation = self.tables.operations.required(fields)?;
        let thread = self.tables.threads.required(fields)?;
        let [start, end] = fields.interval(&mut self.previous.call_start)?;
        self.extend_to(end);
        let correlation = fields.delta(&mut self.previous.correlation)?;
        let region = self.tables.region(fields, &mut self.previous)?;
        Ok(Call {
            operation,
            thread,
            start,
            end,
            correlation,
            region: region.map(|(id, path)| Attribution::new(id, Arc::clone(path))),
            arguments: self.arguments(fields)?,
        })
    }

    pub(super) fn define_operation(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let operation = Operation::new(self.tables.texts.required(fields)?, fields.text()?);
        let operation = self.catalog.operations.intern(operation);
        self.tables.operations.push(operation);
        Ok(())
    }
}
