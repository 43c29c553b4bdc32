//! The definitions of agents, streams, kernels and code objects, and the loads of code objects.

use std::sync::Arc;

use super::Kind;
use crate::capture::Writer;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Coded, Cursor, Put, codes};
use crate::model::{Agent, AgentKind, CodeObject, CodeObjectChange, Event, Kernel, Stream};

codes!(AgentKind { Other = 0, Cpu = 1, Gpu = 2 });

impl Writer {
    /// Lists an agent, whether or not any work runs on it.
    pub fn agent(&mut self, agent: &Arc<Agent>) {
        self.encoder.agent_id(Some(agent));
    }

    /// Writes a stream's name, even if no more work runs on it.
    pub fn stream(&mut self, stream: &Arc<Stream>) {
        self.encoder.stream_id(Some(stream));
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
    pub(super) fn stream_id(&mut self, stream: Option<&Arc<Stream>>) -> u64 {
        self.define(stream, |encoder, stream| {
            encoder.record(Kind::Stream, |out| {
                out.number(stream.id);
                out.text(&stream.name.get());
            });
        })
    }

    pub(crate) fn kernel_id(&mut self, kernel: Option<&Arc<Kernel>>) -> u64 {
        self.define(kernel, |encoder, kernel| {
            let symbol = encoder.text_id(&kernel.symbol);
            let given_name = kernel
                .given_name
                .as_ref()
                .map_or(0, |name| encoder.text_id(name));
            let code_object = encoder.code_object_id(kernel.code_object.as_ref());
            let properties = encoder.arguments(&kernel.properties);
            encoder.record(Kind::Kernel, |out| {
                out.number(kernel.id);
                out.number(symbol);
                out.number(given_name);
                out.number(code_object);
                out.number(kernel.vector_registers);
                out.number(kernel.accumulation_registers);
                out.number(kernel.scalar_registers);
                out.number(kernel.shared_bytes);
                out.number(kernel.scratch_bytes);
                properties.write(out);
            });
        })
    }

    pub(crate) fn agent_id(&mut self, agent: Option<&Arc<Agent>>) -> u64 {
        self.define(agent, |encoder, agent| {
            let properties = encoder.arguments(&agent.properties);
            encoder.record(Kind::Agent, |out| {
                out.number(agent.kind.code());
                out.number(agent.node);
                out.number(agent.logical_node);
                out.number(agent.index);
                out.optional(agent.runtime_index);
                out.text(&agent.name);
                out.text(&agent.architecture);
                properties.write(out);
            });
        })
    }

    fn code_object_id(&mut self, code_object: Option<&Arc<CodeObject>>) -> u64 {
        self.define(code_object, |encoder, code_object| {
            let agent = encoder.agent_id(code_object.agent.as_ref());
            let properties = encoder.arguments(&code_object.properties);
            encoder.record(Kind::CodeObject, |out| {
                out.number(code_object.id);
                out.text(&code_object.uri);
                out.number(agent);
                properties.write(out);
            });
        })
    }
}

impl Decoder<'_> {
    pub(super) fn define_stream(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let stream = Stream::new(self.process(), fields.number()?, fields.text()?);
        self.tables.streams.push(self.catalog.stream(stream));
        Ok(())
    }

    pub(super) fn define_kernel(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let kernel = Kernel {
            id: fields.number()?,
            symbol: self.tables.texts.required(fields)?,
            given_name: self.tables.texts.optional(fields)?,
            code_object: self.tables.code_objects.optional(fields)?,
            vector_registers: fields.narrow()?,
            accumulation_registers: fields.narrow()?,
            scalar_registers: fields.narrow()?,
            shared_bytes: fields.narrow()?,
            scratch_bytes: fields.narrow()?,
            properties: self.arguments(fields)?,
        };
        self.tables
            .kernels
            .push(self.catalog.kernels.intern(kernel));
        Ok(())
    }

    pub(super) fn define_agent(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let agent = Agent {
            process: self.process(),
            kind: self
                .unknown
                .decode(fields.number()?)
                .unwrap_or(AgentKind::Other),
            node: fields.narrow()?,
            logical_node: fields.narrow()?,
            index: fields.narrow()?,
            runtime_index: fields.optional()?,
            name: fields.text()?.to_owned(),
            architecture: fields.text()?.to_owned(),
            properties: self.arguments(fields)?,
        };
        let agent = self.catalog.agents.intern(agent);
        if self.announced_agents.get(&agent).is_none() {
            self.announced_agents.insert(&agent, ());
            self.sink.event(Event::Agent(&agent))?;
        }
        self.tables.agents.push(agent);
        Ok(())
    }

    pub(super) fn define_code_object(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let code_object = CodeObject {
            id: fields.number()?,
            uri: fields.text()?.to_owned(),
            agent: self.tables.agents.optional(fields)?,
            properties: self.arguments(fields)?,
        };
        let code_object = self.catalog.code_objects.intern(code_object);
        self.tables.code_objects.push(code_object);
        Ok(())
    }

    pub(super) fn code_object_change(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let change = CodeObjectChange {
            code_object: self.tables.code_objects.required(fields)?,
            time: fields.time()?,
            unloaded: fields.flag()?,
        };
        Ok(self.sink.event(Event::CodeObject(&change))?)
    }
}
