//! Gathers the events of a trace, which come in no order.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use rocprof_core::text::{OneLine, count};
use rocprof_core::{Accumulator, Error};

use super::autograd::Autograd;
use super::event::{Args, Raw, TraceEvent};
use super::inputs::InputsTable;
use super::records::{
    Geometry, Kind, Launcher, Link, Memory, Operator, Record, Span, Work, WorkKind,
};
use crate::import::assembler::Definitions;
use crate::pytorch::{BACKWARD_PREFIX, MODULE_PREFIX, STEP, TRANSFERS};
use crate::sorter::Sorter;

/// How many categories of skipped events are named.
const MAX_SKIPPED_KINDS: usize = 20;
/// The `Device Type` of the host's memory.
const CPU: u64 = 0;

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub(super) definitions: Definitions,
    pub(super) records: Sorter<Record>,
    /// By correlation id, each call before its work.
    pub(super) links: Sorter<Link>,
    pub(super) inputs: InputsTable,
    pub(super) autograd: Autograd,
    pub(super) devices: Devices,
    /// The starts and ends of the events.
    pub(super) times: Accumulator,
    pub(super) pid: u32,
    pub(super) process_names: HashMap<u32, String>,
    pub(super) is_amd: bool,
    skipped: BTreeMap<String, u64>,
}

/// The numbers of the GPUs that events refer to.
#[derive(Debug, Default)]
pub(super) struct Devices {
    pub(super) working: BTreeSet<u32>,
    allocating: BTreeSet<u32>,
}

impl Devices {
    /// On ROCm, the allocator's GPU 0 can be the GPU 2 that kernels ran on.
    pub(super) fn of_memory(&self, device: u32) -> u32 {
        let is_only = self.working.len() == 1 && self.allocating.len() == 1;
        *self.working.first().filter(|_| is_only).unwrap_or(&device)
    }
}

impl Trace {
    pub(super) fn add(&mut self, event: &TraceEvent<'_>) -> Result<(), Error> {
        let (fields, args) = (&event.fields, &event.args);
        let name = fields.name.bytes();
        // The categories with capitals are those of PyTorch 1.
        match (fields.phase.bytes(), fields.category.bytes()) {
            (b"X", b"python_function") if !name.starts_with(MODULE_PREFIX.as_bytes()) => Ok(()),
            (b"X", b"python_function") => {
                let name = fields.name.text();
                let name = name.strip_prefix(MODULE_PREFIX).unwrap_or(&name);
                let kind = Kind::Module(self.definitions.name(name));
                self.host_event(event, kind)
            }
            // Each holds one end of an annotation, so it does not nest with it.
            (b"X", _) if name.starts_with(b"profiler::_record_function") => Ok(()),
            (b"X", b"cpu_op" | b"Operator") if !name.starts_with(STEP.as_bytes()) => {
                self.operator(event)
            }
            (b"X", b"user_annotation" | b"cpu_op" | b"Operator") => self.annotation(event),
            (b"X", b"cuda_runtime" | b"Runtime") => self.call(event, "CUDA_RUNTIME_API"),
            (b"X", b"cuda_driver") => self.call(event, "CUDA_DRIVER_API"),
            (b"X", b"kernel" | b"Kernel") => self.kernel(event),
            (b"X", b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset") => self.transfer(event),
            (b"i", _) if name == b"[memory]" => self.memory(event, false),
            (b"i", _) if name == b"[OutOfMemory]" => self.memory(event, true),
            (b"i", b"cpu_instant_event") => {
                let kind = Kind::Mark(self.definitions.name(&fields.name.text()));
                self.host_event(event, kind)
            }
            (b"M", _) => {
                self.metadata(name, [fields.pid, fields.tid].map(id), &args.name.text());
                Ok(())
            }
            // They repeat what other events say.
            (b"s" | b"f", _) | (b"X", b"gpu_user_annotation" | b"Trace") | (b"i" | b"", b"") => {
                Ok(())
            }
            (_, _) => {
                let category = OneLine::cut(&fields.category.text(), 40).to_string();
                self.skip(&format!("events of the category \"{category}\""))
            }
        }
    }

    pub(super) fn notices(&self) -> Vec<String> {
        let notice = |(what, &number)| format!("not imported: {what}: {}", count(number));
        self.skipped.iter().map(notice).collect()
    }

    fn skip(&mut self, what: &str) -> Result<(), Error> {
        let has_room = self.skipped.len() < MAX_SKIPPED_KINDS || self.skipped.contains_key(what);
        let what = if has_room { what } else { "other events" };
        *self.skipped.entry(what.into()).or_default() += 1;
        Ok(())
    }

    fn metadata(&mut self, key: &[u8], [pid, tid]: [u32; 2], name: &str) {
        if key == b"process_name" {
            self.process_names.insert(pid, name.into());
        } else if key == b"thread_name" && name.starts_with("thread ") {
            let own = name
                .split_once('(')
                .and_then(|(_, it)| it.strip_suffix(')'));
            let names = &mut self.definitions.thread_names;
            names.extend(own.map(|name| (tid, name.into())));
        }
    }

    /// `None` if it has no start. A negative duration, as of an unfinished event, counts as 0.
    fn span(&mut self, event: &TraceEvent<'_>) -> Option<Span> {
        let (tid, start) = (id(event.fields.tid), event.fields.start.nanos()?);
        let end = start.checked_add(event.fields.duration.nanos().unwrap_or(0));
        let end = end.filter(|&end| end < u64::MAX)?;
        if start > 0 {
            self.times.add(start);
            self.times.add(end);
        }
        Some(Span { tid, start, end })
    }

    fn host_event(&mut self, event: &TraceEvent<'_>, kind: Kind) -> Result<(), Error> {
        match self.span(event) {
            Some(span) => self.push(event, &Record { span, kind }),
            None => self.skip("events without a time"),
        }
    }

    fn push(&mut self, event: &TraceEvent<'_>, record: &Record) -> Result<(), Error> {
        match (self.pid, id(event.fields.pid)) {
            (0, pid) => self.pid = pid,
            (known, pid) if pid == known || pid == 0 => {}
            // Their correlation ids would be confused.
            (known, pid) => {
                return Err(Error::invalid(format!(
                    "the trace merges the processes {known} and {pid}: give the file of each"
                )));
            }
        }
        let key = record.key(event.args.id.unsigned().unwrap_or(0));
        self.records.push(key, record)
    }

    /// Steps share one name, or each would have paths of its own.
    fn annotation(&mut self, event: &TraceEvent<'_>) -> Result<(), Error> {
        let name = event.fields.name.text();
        let number = name.strip_prefix(STEP).and_then(|it| it.strip_prefix('#'));
        let number = number.and_then(|number| number.parse().ok());
        let name = self.definitions.name(number.map_or(&name, |_| STEP));
        self.host_event(event, Kind::Annotation(name, number))
    }

    fn operator(&mut self, event: &TraceEvent<'_>) -> Result<(), Error> {
        let name = event.fields.name.text();
        let node = name.strip_prefix(BACKWARD_PREFIX);
        let operator = Operator {
            name: self.definitions.name(node.unwrap_or(&name)),
            inputs: self.inputs.add(&event.args),
            sequence: event.args.sequence.unsigned(),
            forward_thread: event.args.forward_thread.unsigned().unwrap_or(0),
        };
        if node.is_none() {
            return self.host_event(event, Kind::Operator(operator));
        }
        self.autograd.threads.insert(id(event.fields.tid));
        self.host_event(event, Kind::Backward(operator))
    }

    fn call(&mut self, event: &TraceEvent<'_>, cuda_domain: &str) -> Result<(), Error> {
        let Some(span) = self.span(event) else {
            return self.skip("events without a time");
        };
        let name = event.fields.name.text();
        let is_hip = name.starts_with("hip");
        self.is_amd |= is_hip;
        let correlation = event.args.correlation.unsigned().unwrap_or(0);
        let launcher = Launcher {
            is_graph: name.contains("GraphLaunch"),
            counts_items: name == "hipExtModuleLaunchKernel",
            geometry: geometry(&event.args),
        };
        let key = [correlation, 0, span.start, !span.end];
        self.links.push(key, &Link::Call(span, launcher))?;
        let domain = if is_hip {
            "HIP_RUNTIME_API"
        } else {
            cuda_domain
        };
        let kind = Kind::Call {
            domain: self.definitions.name(domain),
            name: self.definitions.name(&name),
            correlation,
        };
        self.push(event, &Record { span, kind })
    }

    fn kernel(&mut self, event: &TraceEvent<'_>) -> Result<(), Error> {
        let args = &event.args;
        let (kernel, new) = self.definitions.kernel(0, &event.fields.name.text());
        if let Some(new) = new {
            new.vector_registers = narrow(args.registers);
        }
        let kind = WorkKind::Kernel {
            kernel,
            geometry: geometry(args),
            node: [args.graph, args.graph_node].map(|id| id.unsigned().unwrap_or(0)),
        };
        self.work(event, kind)
    }

    fn transfer(&mut self, event: &TraceEvent<'_>) -> Result<(), Error> {
        let name = event.fields.name.text();
        let known = TRANSFERS.iter().find(|it| name.starts_with(it.prefix));
        let kind = WorkKind::Transfer {
            name: self.definitions.name(known.map_or(&name, |it| it.name)),
            on_host: known.map_or((None, false), |it| it.on_host),
            bytes: event.args.bytes.unsigned().unwrap_or(0),
        };
        self.work(event, kind)
    }

    fn work(&mut self, event: &TraceEvent<'_>, kind: WorkKind) -> Result<(), Error> {
        let span = self.span(event).filter(|span| span.start > 0);
        let (Span { start, end, .. }, args) = (span.unwrap_or_default(), &event.args);
        let device = args.device.unsigned();
        let work = Work {
            start,
            end,
            correlation: args.correlation.unsigned().unwrap_or(0),
            device: device.map_or_else(|| id(event.fields.pid), |it| it as u32),
            stream: args.stream.unsigned(),
            kind,
        };
        self.devices.working.insert(work.device);
        let key = [work.correlation, 1, start, 0];
        self.links.push(key, &Link::Work(work))
    }

    fn memory(&mut self, event: &TraceEvent<'_>, has_failed: bool) -> Result<(), Error> {
        let args = &event.args;
        if args.device_type.unsigned() == Some(CPU) {
            return self.skip("allocations and releases of the host's memory");
        }
        let memory = Memory {
            device: narrow(args.device),
            address: args.address.unsigned().unwrap_or(0),
            bytes: args.bytes.signed().unwrap_or(0),
            has_failed,
            allocated: args.allocated.unsigned(),
            reserved: args.reserved.unsigned(),
        };
        self.devices.allocating.insert(memory.device);
        self.host_event(event, Kind::Memory(memory))
    }
}

/// A process or a thread. Some versions write the low half of a `pthread_t`, with a sign.
fn id(number: Raw<'_>) -> u32 {
    number.signed().unwrap_or(0) as u32
}

fn narrow(number: Raw<'_>) -> u32 {
    (number.unsigned().and_then(|it| it.try_into().ok())).unwrap_or(0)
}

fn geometry(args: &Args<'_>) -> Option<Geometry> {
    Some(Geometry {
        grid: args.grid.size()?,
        block: args.block.size()?,
        shared_bytes: narrow(args.shared_bytes),
    })
}
