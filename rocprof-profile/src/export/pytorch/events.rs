//! Writes the events of one process's trace.

use hashbrown::HashSet;
use rocprof_core::NameStyle;
use rocprof_core::model::{
    Agent, Allocation, Allocator, Argument, Attribution, Call, Dispatch, Event, Launch, LaunchKind,
    Mark, MemoryAction, Outcome, Process, Region, RegionId, SiteKind, Stream, Thread, Timestamp,
    Transfer,
};

use crate::append::Append;
use crate::operator_inputs::{OperatorInputs, items};
use crate::pytorch::{BACKWARD_PREFIX, MODULE_PREFIX, STEP, STEP_NUMBER, TRANSFERS, dtype};
use crate::recent::Recent;

/// The correlation ids of launches without a traced call start here, above the vendor's.
const FIRST_OWN_CORRELATION: u64 = 1 << 36;
const REMEMBERED_LAUNCHES: usize = 1 << 16;

/// A process and a thread, or a GPU and a stream.
type Track = (u32, u64);

pub(super) struct Events {
    pid: u32,
    threads: HashSet<u32>,
    /// Whether the runtime's calls were traced. If not, each launch is written as one.
    has_calls: bool,
    /// The correlation ids whose launch has been written.
    launches: Recent<u64, (), REMEMBERED_LAUNCHES>,
    /// The number and the start of the next step. `None` if the steps are regions already.
    step: Option<(u64, Timestamp)>,
}

/// What kernels and copies have in common.
struct Work<'a> {
    category: &'static str,
    name: &'a str,
    gpu: &'a Agent,
    stream: Option<&'a Stream>,
    times: [Timestamp; 2],
    correlation: u64,
    launch: Option<&'a Launch>,
}

impl Events {
    pub(super) fn new(process: &Process, out: &mut Vec<u8>) -> Self {
        let program = process.command.first().and_then(|it| it.rsplit('/').next());
        out.raw("\n{\"ph\":\"M\",\"name\":\"process_name\",\"tid\":0,\"pid\":");
        (out.integer(process.pid).raw(r#","ts":"#)).micros(process.start.nanos());
        (out.raw(r#","args":{"name":"#)
            .json_text(program.unwrap_or("process")))
        .raw("}}");
        Self {
            pid: process.pid,
            threads: HashSet::new(),
            has_calls: false,
            launches: Recent::default(),
            step: Some((0, process.start)),
        }
    }

    /// False if the format cannot hold the event.
    pub(super) fn write(&mut self, event: Event<'_>, out: &mut Vec<u8>) -> bool {
        match event {
            Event::End(it) if it.outcome == Outcome::Finished => self.region(it, out),
            Event::Mark(mark) if mark.site.kind == SiteKind::Step => self.step(mark, out),
            Event::Call(call) if is_runtime(call) => self.call(call, out),
            Event::Dispatch(it) if it.start.nanos() > 0 => self.dispatch(it, out),
            Event::Transfer(it) if it.start.nanos() > 0 => self.transfer(it, out),
            Event::Allocation(it) if it.allocator() == Allocator::PyTorch => {
                return self.allocation(it, out);
            }
            _ => return false,
        }
        true
    }

    fn track(&mut self, thread: &Thread, out: &mut Vec<u8>) -> Track {
        let track = (self.pid, thread.tid.into());
        if self.threads.insert(thread.tid) {
            let name = format!("thread {} ({})", thread.tid, thread.name.get());
            let out = begin(out, "M", "", "thread_name", track, thread.process.start);
            out.raw(r#","args":{"name":"#).json_text(&name).raw("}}");
        }
        track
    }

    fn region(&mut self, region: &Region, out: &mut Vec<u8>) {
        let (own, kind) = (region.name(), region.path.site.kind);
        let step = Argument::find(&region.arguments, STEP_NUMBER).filter(|_| own == STEP);
        let (category, name) = match (kind, step) {
            (SiteKind::Operator, _) => ("cpu_op", own.into()),
            (SiteKind::Backward, _) => ("cpu_op", format!("{BACKWARD_PREFIX}{own}")),
            (SiteKind::Module, _) => ("python_function", format!("{MODULE_PREFIX}{own}")),
            (_, Some(number)) => ("user_annotation", format!("{STEP}#{number}")),
            (_, None) => ("user_annotation", own.into()),
        };
        self.step.take_if(|_| step.is_some());
        let track = self.track(&region.thread, out);
        slice(out, category, &name, track, [region.start, region.end]);
        out.raw(r#""External id":"#).integer(external_id(region.id));
        let inputs = OperatorInputs::of(&region.arguments);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(inputs.shapes).is_ok();
        if kind.is_framework() && is_json {
            out.raw(r#","Input Dims":"#).raw(inputs.shapes);
            let types = Vec::from_iter(items(inputs.types).map(dtype::to_cpp));
            let mut values = Vec::from_iter(inputs.values());
            values.resize(values.len().max(types.len()), "");
            list(out.raw(r#","Input type":"#), &types);
            list(out.raw(r#","Concrete Inputs":"#), &values);
        }
        out.raw("}}");
    }

    fn step(&mut self, mark: &Mark, out: &mut Vec<u8>) {
        let Some((number, start)) = self.step else {
            return;
        };
        let (track, name) = (self.track(&mark.thread, out), format!("{STEP}#{number}"));
        slice(out, "user_annotation", &name, track, [start, mark.time]).raw("}}");
        self.step = Some((number + 1, mark.time));
    }

    fn call(&mut self, call: &Call, out: &mut Vec<u8>) {
        self.has_calls = true;
        let category = match &*call.operation.domain {
            "CUDA_DRIVER_API" => "cuda_driver",
            _ => "cuda_runtime",
        };
        let track = self.track(&call.thread, out);
        slice(
            out,
            category,
            &call.operation.name,
            track,
            [call.start, call.end],
        );
        ids(out, call.correlation, call.region.as_ref()).raw("}}");
    }

    /// Writes the start of the arrow to the work, and the call if none was traced.
    fn launch(&mut self, work: &Work<'_>, launch: &Launch, out: &mut Vec<u8>) -> u64 {
        let has_call = self.has_calls && work.correlation != 0;
        let correlation = match has_call {
            true => work.correlation,
            false => FIRST_OWN_CORRELATION.saturating_add(launch.id),
        };
        if self.launches.get_mut(correlation).is_some() {
            return correlation;
        }
        self.launches.insert(correlation, ());
        let track = self.track(&launch.thread, out);
        if !has_call {
            let is_amd = work.gpu.architecture.starts_with("gfx");
            let function = match (launch.kind, work.category) {
                (LaunchKind::Graph, _) => "GraphLaunch",
                (_, "gpu_memcpy") => "MemcpyAsync",
                (_, "gpu_memset") => "MemsetAsync",
                _ => "LaunchKernel",
            };
            let name = format!("{}{function}", if is_amd { "hip" } else { "cuda" });
            let times = [
                launch.time,
                Timestamp::from_nanos(launch.time.nanos().saturating_add(1)),
            ];
            slice(out, "cuda_runtime", &name, track, times);
            ids(out, correlation, launch.region.as_ref()).raw("}}");
        }
        arrow(out, "s", correlation, track, launch.time);
        correlation
    }

    /// Leaves its `args` open.
    fn work(&mut self, work: &Work<'_>, out: &mut Vec<u8>) {
        let track = (work.gpu.index, work.stream.map_or(0, |stream| stream.id));
        let mut correlation = work.correlation;
        if let Some(launch) = work.launch.filter(|launch| launch.time.nanos() > 0) {
            correlation = self.launch(work, launch, out);
            arrow(out, "f", correlation, track, work.times[0]);
        }
        slice(out, work.category, work.name, track, work.times);
        ids(
            out,
            correlation,
            work.launch.and_then(|it| it.region.as_ref()),
        );
        out.raw(r#","device":"#).integer(track.0);
        out.raw(r#","stream":"#).integer(track.1);
    }

    fn dispatch(&mut self, dispatch: &Dispatch, out: &mut Vec<u8>) {
        let work = Work {
            category: "kernel",
            name: &dispatch.kernel.name(NameStyle::Demangled),
            gpu: &dispatch.agent,
            stream: dispatch.stream.as_deref(),
            times: [dispatch.start, dispatch.end],
            correlation: dispatch.correlation,
            launch: dispatch.launch.as_deref(),
        };
        self.work(&work, out);
        let block = dispatch.workgroup.map(u64::from);
        if !block.contains(&0) {
            let grid = [0, 1, 2].map(|axis| dispatch.grid[axis].div_ceil(block[axis]));
            out.raw(&format!(r#","grid":{grid:?},"block":{block:?}"#));
        }
        out.raw(r#","shared memory":"#)
            .integer(dispatch.shared_bytes);
        let registers = dispatch.kernel.vector_registers;
        (out.raw(r#","registers per thread":"#).integer(registers)).raw("}}");
    }

    fn transfer(&mut self, transfer: &Transfer, out: &mut Vec<u8>) {
        let own = &*transfer.operation.name;
        let name = (TRANSFERS.iter().find(|it| it.name == own)).map_or(own, |it| it.prefix);
        let work = Work {
            category: if name == "Memset" {
                "gpu_memset"
            } else {
                "gpu_memcpy"
            },
            name,
            gpu: transfer.device(),
            stream: transfer.stream.as_deref(),
            times: [transfer.start, transfer.end],
            correlation: transfer.correlation,
            launch: transfer.launch.as_deref(),
        };
        self.work(&work, out);
        let rate = transfer.bytes as f64 / transfer.measured_nanos().unwrap_or(u64::MAX) as f64;
        out.raw(r#","bytes":"#).integer(transfer.bytes);
        out.raw(&format!(r#","memory bandwidth (GB/s)":{rate:.6}}}}}"#));
    }

    fn allocation(&mut self, allocation: &Allocation, out: &mut Vec<u8>) -> bool {
        let call = &allocation.call;
        let (name, sign, gpu) = match (allocation.action(), &allocation.agent) {
            (MemoryAction::Allocate, Some(gpu)) => ("[memory]", "", gpu),
            (MemoryAction::Free, Some(gpu)) => ("[memory]", "-", gpu),
            (MemoryAction::OutOfMemory, Some(gpu)) => ("[OutOfMemory]", "", gpu),
            _ => return false,
        };
        let track = self.track(&call.thread, out);
        begin(out, "i", "cpu_instant_event", name, track, call.start);
        (out.raw(r#","s":"t","args":{"Device Type":1,"Device Id":"#)).integer(gpu.index);
        for (key, name) in [
            ("Total Allocated", "allocated"),
            ("Total Reserved", "reserved"),
        ] {
            if let Some(bytes) = Argument::find(&call.arguments, name).and_then(|it| it.as_u64()) {
                out.raw(",").json_text(key).raw(":").integer(bytes);
            }
        }
        out.raw(r#","Addr":"#).integer(allocation.address);
        (out.raw(r#","Bytes":"#).raw(sign).integer(allocation.bytes)).raw("}}");
        true
    }
}

fn is_runtime(call: &Call) -> bool {
    ["HIP_RUNTIME_API", "CUDA_"]
        .iter()
        .any(|it| call.operation.domain.starts_with(it))
}

fn external_id(region: RegionId) -> u64 {
    u64::from(region.thread) << 40 | region.serial
}

fn ids<'o>(
    out: &'o mut Vec<u8>,
    correlation: u64,
    region: Option<&Attribution>,
) -> &'o mut Vec<u8> {
    if let Some(region) = region {
        (out.raw(r#""External id":"#).integer(external_id(region.id))).raw(",");
    }
    out.raw(r#""correlation":"#).integer(correlation)
}

/// Leaves the event's object open.
fn begin<'o>(
    out: &'o mut Vec<u8>,
    phase: &str,
    category: &str,
    name: &str,
    (pid, tid): Track,
    time: Timestamp,
) -> &'o mut Vec<u8> {
    out.raw(",\n{\"ph\":\"").raw(phase).raw("\"");
    if !category.is_empty() {
        out.raw(r#","cat":""#).raw(category).raw("\"");
    }
    out.raw(r#","name":"#).json_text(name);
    out.raw(r#","pid":"#)
        .integer(pid)
        .raw(r#","tid":"#)
        .integer(tid);
    out.raw(r#","ts":"#).micros(time.nanos())
}

/// Leaves its `args` open.
fn slice<'o>(
    out: &'o mut Vec<u8>,
    category: &str,
    name: &str,
    track: Track,
    [start, end]: [Timestamp; 2],
) -> &'o mut Vec<u8> {
    begin(out, "X", category, name, track, start).raw(r#","dur":"#);
    out.micros(end.nanos_since(start)).raw(r#","args":{"#)
}

fn arrow(out: &mut Vec<u8>, phase: &str, id: u64, track: Track, time: Timestamp) {
    let out = begin(out, phase, "ac2g", "ac2g", track, time);
    out.raw(r#","id":"#).integer(id);
    out.raw(if phase == "f" { r#","bp":"e"}"# } else { "}" });
}

fn list(out: &mut Vec<u8>, texts: &[&str]) {
    // Serialising strings into a vector cannot fail.
    let _ = serde_json::to_writer(out, texts);
}
