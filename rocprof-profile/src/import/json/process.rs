//! One process's object.

use std::io::Read;

use rocprof_core::Error;
use rocprof_core::model::{Ending, Timestamp};
use serde::{Deserialize, Serialize};

use super::counted::Counted;
use super::schema::{CodeObject, CounterInfo, Entry, Handle, KernelSymbol, Kind, Metadata, Record};
use crate::amd;
use crate::import::Target;
use crate::import::assembler::Assembler;
use crate::import::records::{AgentKey, HostEventKind, Name, Span, Work, WorkKind, named_kernel};
use crate::import::walker::{Walked, Walker};
use crate::sorter::{Key, Sorter};

/// The first word of a sort key: which table of texts the id refers to.
const MESSAGES: u64 = 0;
const RENAMES: u64 = 1;
const COUNTERS: u64 = 2;

#[derive(Default)]
pub(super) struct Importer {
    assembler: Assembler,
    kinds: Vec<Kind>,
    /// Sorted so that each record follows its text: a message, a rename or a counter's name.
    waiting: Sorter<Waiting>,
    has_dispatches: bool,
}

#[derive(Serialize, Deserialize)]
enum Waiting {
    Text(Name),
    Record(Section, Box<Record>),
    CounterValue { dispatch: u64, value: f64 },
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Section {
    Dispatches,
    CountedDispatches,
    Copies,
    Memory,
    Calls,
}

impl Importer {
    pub(super) fn read(&mut self, walker: &mut Walker<impl Read>) -> Walked {
        walker.object(|walker, key| match key {
            "metadata" => walker.value().map(|metadata| self.metadata(metadata)),
            "agents" => walker.records(|agent: serde_json::Value| {
                let handle = agent["id"]["handle"].as_u64().unwrap_or(0);
                let agent = amd::agent::from_json(&agent);
                self.assembler.definitions.agents.push((handle, agent));
                Ok(())
            }),
            "code_objects" => walker.records(|object: CodeObject| {
                let definition = (object.uri, object.agent_id.map(|agent| agent.handle));
                let code_objects = &mut self.assembler.definitions.code_objects;
                code_objects.insert(object.code_object_id, definition);
                Ok(())
            }),
            "kernel_symbols" => walker.records(|symbol| {
                self.kernel(symbol);
                Ok(())
            }),
            "counters" => walker.records(|CounterInfo { id, name }| {
                let name = Waiting::Text(self.assembler.definitions.name(&name));
                self.waiting.push([COUNTERS, id.handle, 0, 0], &name)
            }),
            "strings" => walker.object(|walker, key| self.strings(walker, key)),
            "buffer_records" | "callback_records" => {
                walker.object(|walker, key| self.section(walker, key))
            }
            // These follow from the records.
            "summary" | "host_functions" => walker.skip(),
            _ => self.skip_unknown(walker, key),
        })
    }

    /// Skips the member `key`. If it is a list of records, a notice counts them.
    fn skip_unknown(&mut self, walker: &mut Walker<impl Read>, key: &str) -> Walked {
        if !walker.is_at_array()? {
            return walker.skip();
        }
        let mut count = 0;
        walker.array(|walker| {
            count += 1;
            walker.skip()
        })?;
        (self.assembler).note_skipped(&format!("{key} records"), count);
        Ok(())
    }

    pub(super) fn finish(
        mut self,
        is_cut: bool,
        target: &mut Target<'_>,
        work: f64,
    ) -> Result<(), Error> {
        let mut waiting = std::mem::take(&mut self.waiting).into_sorted()?;
        let (mut latest, mut nameless) = (None, 0);
        while let (Some([series, id, ..]), Some(next)) = (waiting.next_key(), waiting.pop()?) {
            let text = latest.and_then(|(key, name)| (key == [series, id]).then_some(name));
            match next {
                Waiting::Text(name) => latest = Some(([series, id], name)),
                Waiting::Record(Section::CountedDispatches, _) if self.has_dispatches => {}
                Waiting::Record(Section::Calls, record) => self.host_event(*record, text)?,
                Waiting::Record(section, record) => self.work(section, *record, text)?,
                Waiting::CounterValue { dispatch, value } => match text {
                    Some(name) => self.assembler.add_counter_value(dispatch, name, value)?,
                    None => nameless += 1,
                },
            }
        }
        self.assembler
            .note_skipped("values of unlisted counters", nameless);
        if is_cut {
            self.assembler.ending = Ending::CutShort;
        }
        self.assembler.finish(target, work)
    }

    fn metadata(&mut self, metadata: Metadata) {
        let process = &mut self.assembler.process;
        (process.pid, process.host) = (metadata.pid, metadata.node.hostname);
        (process.command, process.gpu_backend) = (metadata.command, amd::PROFILER.into());
        process.start = Timestamp::from_nanos(metadata.init_time);
        self.assembler.end = metadata.fini_time;
        if let Some(extras) = metadata.rocprof {
            self.assembler.restore(extras);
        }
    }

    fn kernel(&mut self, symbol: KernelSymbol) {
        // The list is indexed by id, and padded with nameless entries.
        if symbol.kernel_name.is_empty() {
            return;
        }
        let given_name = Some(&*symbol.formatted_kernel_name).filter(|name| !name.is_empty());
        let mut kernel = named_kernel(symbol.kernel_id, &symbol.kernel_name, given_name);
        kernel.vector_registers = symbol.arch_vgpr_count;
        kernel.accumulation_registers = symbol.accum_vgpr_count;
        kernel.scalar_registers = symbol.sgpr_count;
        kernel.shared_bytes = symbol.group_segment_size;
        kernel.scratch_bytes = symbol.private_segment_size;
        let kernels = &mut self.assembler.definitions.kernels;
        kernels.insert(kernel.id, (kernel, symbol.code_object_id));
    }

    fn strings(&mut self, walker: &mut Walker<impl Read>, key: &str) -> Walked {
        let definitions = &mut self.assembler.definitions;
        match key {
            "buffer_records" => walker.value().map(|kinds| self.kinds = kinds),
            "marker_api" => walker.records(|Entry { key, value }| {
                let message = Waiting::Text(definitions.name(&value));
                self.waiting.push([MESSAGES, key, 0, 0], &message)
            }),
            "correlation_id" => walker.object(|walker, key| match key {
                "external" => {
                    walker.records(|Entry { key, value }| match definitions.rename(&value) {
                        Some(name) => self
                            .waiting
                            .push([RENAMES, key, 0, 0], &Waiting::Text(name)),
                        None => Ok(()),
                    })
                }
                _ => walker.skip(),
            }),
            _ => walker.skip(),
        }
    }

    fn section(&mut self, walker: &mut Walker<impl Read>, key: &str) -> Walked {
        let section = match key {
            "kernel_dispatch" => Section::Dispatches,
            "counter_collection" => Section::CountedDispatches,
            "memory_copy" => Section::Copies,
            "memory_allocation" | "scratch_memory" => Section::Memory,
            _ if key.ends_with("_api") => Section::Calls,
            _ => return self.skip_unknown(walker, key),
        };
        walker.array(|walker| {
            let record = match section {
                Section::CountedDispatches => self.counted(walker)?,
                _ => walker.value()?,
            };
            self.has_dispatches |= section == Section::Dispatches;
            let key: Key = match section {
                Section::Calls => [MESSAGES, record.correlation_id.internal, 1, 0],
                _ => [RENAMES, record.correlation_id.external, 1, 0],
            };
            Ok(self
                .waiting
                .push(key, &Waiting::Record(section, Box::new(record)))?)
        })
    }

    /// Queues a counter record's values, and returns its dispatch.
    fn counted(&mut self, walker: &mut Walker<impl Read>) -> Walked<Record> {
        let counted = Counted::read(walker)?;
        let info = counted.dispatch.dispatch_info.as_ref();
        let dispatch = info.map_or(0, |info| info.dispatch_id);
        for (counter, value) in counted.values {
            let value = Waiting::CounterValue { dispatch, value };
            self.waiting.push([COUNTERS, counter, 1, 0], &value)?;
        }
        Ok(counted.dispatch)
    }

    fn host_event(&mut self, record: Record, message: Option<Name>) -> Result<(), Error> {
        let (domain, operation) = names(&self.kinds, &record);
        let (span, definitions) = (span(&record), &mut self.assembler.definitions);
        let (kind, message) = match amd::is_marker(domain) {
            true => (HostEventKind::of_marker(operation, span), message),
            false => {
                let domain = definitions.name(domain);
                (HostEventKind::Call { domain }, None)
            }
        };
        let name = message.unwrap_or_else(|| definitions.name(operation));
        (self.assembler).add_host_event(span, name, kind, record.args, record.rocprof)
    }

    fn work(
        &mut self,
        section: Section,
        record: Record,
        rename: Option<Name>,
    ) -> Result<(), Error> {
        let (domain, operation) = names(&self.kinds, &record);
        let (span, definitions) = (span(&record), &mut self.assembler.definitions);
        // The handle 0 means no agent.
        let agent = |id: Option<Handle>| {
            id.filter(|id| id.handle != 0)
                .map(|id| AgentKey::Id(id.handle))
        };
        let address = record.address.map_or(0, |address| address.0);
        let mut queue = record.queue_id;
        let kind = match (section, record.dispatch_info) {
            (Section::Copies, _) => WorkKind::Transfer {
                name: definitions.name(operation),
                source: agent(record.src_agent_id),
                destination: agent(record.agent_id).unwrap_or(AgentKey::Id(0)),
                source_address: record.src_address.map_or(0, |address| address.0),
                destination_address: address,
                bytes: record.bytes,
            },
            (Section::Memory, _) => WorkKind::Allocation {
                domain: definitions.name(domain),
                name: definitions.name(operation),
                agent: agent(record.agent_id),
                address,
                bytes: record.bytes,
            },
            (_, Some(info)) => {
                queue = info.queue_id;
                WorkKind::Dispatch {
                    id: info.dispatch_id,
                    kernel: info.kernel_id,
                    agent: AgentKey::Id(info.agent_id.handle),
                    grid: info.grid_size.into(),
                    workgroup: info.workgroup_size.into(),
                    shared_bytes: info.group_segment_size,
                    scratch_bytes: info.private_segment_size,
                }
            }
            (_, None) => return Err(Error::invalid("a kernel_dispatch has no dispatch_info")),
        };
        let extras = record.rocprof.unwrap_or_default();
        self.assembler.add_work(Work {
            counters: Vec::new(),
            span,
            kind,
            stream: record
                .stream_id
                .map(|id| id.handle)
                .filter(|_| !extras.lacks_stream),
            queue: queue.map(|id| id.handle).filter(|_| !extras.lacks_queue),
            rename,
            extras,
        })
    }
}

/// The record's domain and operation.
fn names<'k>(kinds: &'k [Kind], record: &Record) -> (&'k str, &'k str) {
    let kind = kinds.get(record.kind);
    let operation =
        kind.and_then(|kind| kind.operations.get(usize::try_from(record.operation).ok()?));
    (
        kind.map_or("UNKNOWN", |kind| &kind.kind),
        operation.map_or("unknown operation", String::as_str),
    )
}

fn span(record: &Record) -> Span {
    Span {
        tid: record.thread_id,
        correlation: record.correlation_id.internal,
        start: record.start_timestamp,
        end: record.end_timestamp,
    }
}
