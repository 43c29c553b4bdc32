//! A simulated program with one thread and one GPU, whose true times are known.
//!
//! Times are in microseconds. A launch takes the host 4, and its work can start 6 after it began. A
//! wait returns 3 after the work has ended. A launch that is not traced takes only 3.

use std::sync::Arc;

use rocprof_core::capture::{SiteHandle, Writer, trailer};
use rocprof_core::model::*;

use crate::sample::BOOT;
use crate::support::Folder;

pub(crate) struct Program {
    pub(crate) writer: Writer,
    pub(crate) now: u64,
    pub(crate) traces_calls: bool,
    /// Whether launches and their work are recorded.
    pub(crate) is_traced: bool,
    /// What the next kernels are like.
    pub(crate) workgroups: u64,
    pub(crate) scratch_bytes: u32,
    pub(crate) counters: Vec<(&'static str, f64)>,
    pub(crate) derived: Option<Reading>,
    pub(crate) dispatches: u64,
    /// When each piece of work began and ended.
    pub(crate) work: Vec<(u64, u64)>,
    bytes: Vec<u8>,
    agents: [Arc<Agent>; 2],
    /// Each with the time at which its work ends.
    streams: Vec<(Arc<Stream>, u64)>,
}

pub(crate) fn at(micros: u64) -> Timestamp {
    Timestamp::from_nanos(BOOT + 1000 * micros)
}

/// A folder that holds, as `in.rocprof`, the capture of a program that does `work`.
pub(crate) fn profiled(work: impl FnOnce(&mut Program)) -> Folder {
    let folder = Folder::new();
    folder.write("in.rocprof", Program::run(7, work));
    folder
}

impl Program {
    pub(crate) fn run(pid: u32, work: impl FnOnce(&mut Self)) -> Vec<u8> {
        Self::run_on("a test", pid, work)
    }

    pub(crate) fn run_on(backend: &str, pid: u32, work: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut process = Process::default();
        (process.pid, process.start) = (pid, at(0));
        process.gpu_backend = backend.into();
        let process = Arc::new(process);
        let agents = [AgentKind::Cpu, AgentKind::Gpu].map(|kind| {
            let mut agent = Agent::default();
            (agent.process, agent.kind) = (process.clone(), kind);
            (agent.name, agent.architecture) = match backend.starts_with("CUPTI") {
                true => ("NVIDIA H100".into(), "sm_90".into()),
                false => ("AMD Instinct MI300X".into(), "gfx942".into()),
            };
            let properties = [("cu_count", 304), ("max_engine_clk_fcompute", 2100)];
            let property = |(name, value)| Argument::new(name, Value::Unsigned(value));
            agent.properties = properties.map(property).into();
            Arc::new(agent)
        });
        let mut writer = Writer::new(process.clone());
        writer.add_thread(Thread::new(process.clone(), 0, pid, "main").into());
        let stream = |id| (Arc::new(Stream::new(process.clone(), id, "")), 0);
        let mut program = Self {
            writer,
            now: 0,
            traces_calls: false,
            is_traced: true,
            workgroups: 1024,
            scratch_bytes: 0,
            counters: Vec::new(),
            derived: None,
            dispatches: 0,
            work: Vec::new(),
            bytes: Vec::new(),
            agents,
            streams: (1..=4).map(stream).collect(),
        };
        work(&mut program);
        let (mut bytes, end) = (program.bytes, at(program.now));
        program.writer.flush(|block| bytes.extend(block.bytes));
        bytes.extend(trailer(Ending::Finished, end));
        bytes
    }

    pub(crate) fn gpu(&self) -> Arc<Agent> {
        Arc::clone(&self.agents[1])
    }

    pub(crate) fn region(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        self.region_with(name, &[], inside);
    }

    pub(crate) fn region_with(
        &mut self,
        name: &str,
        arguments: &[(&str, u64)],
        inside: impl FnOnce(&mut Self),
    ) {
        let argument = |&(name, value): &(&str, u64)| Argument::new(name, Value::Unsigned(value));
        let arguments: Vec<_> = arguments.iter().map(argument).collect();
        self.region_at(Site::new(name, SiteKind::Plain), &arguments, inside);
    }

    pub(crate) fn region_at(
        &mut self,
        site: Site,
        arguments: &[Argument],
        inside: impl FnOnce(&mut Self),
    ) {
        let site = SiteHandle::new(site.into(), 0);
        let mut thread = self.writer.thread(0).unwrap();
        thread.begin(&site, thread.last_serial() + 1, at(self.now), arguments);
        inside(self);
        self.writer.thread(0).unwrap().end(at(self.now));
        if self.writer.is_full() {
            self.writer.flush(|block| self.bytes.extend(block.bytes));
            self.writer.start_segment(at(self.now), []);
        }
    }

    /// Forty regions called `step`, each of which ends by waiting for the GPU.
    pub(crate) fn steps(&mut self, mut step: impl FnMut(&mut Self, u64)) {
        for number in 0..40 {
            self.region_with("step", &[("number", number)], |program| {
                step(program, number);
                program.wait();
            });
        }
    }

    /// A region in which only the host works.
    pub(crate) fn host(&mut self, name: &str, micros: u64) {
        self.region(name, |program| program.now += micros);
    }

    pub(crate) fn mark(&mut self, name: &str) {
        self.mark_of(Site::new(name, SiteKind::Plain));
    }

    /// What `Profiler::step` records.
    pub(crate) fn end_step(&mut self) {
        self.mark_of(Site::new("step", SiteKind::Step));
    }

    fn mark_of(&mut self, site: Site) {
        let site = SiteHandle::new(site.into(), 0);
        let mut thread = self.writer.thread(0).unwrap();
        thread.mark(&site, at(self.now), &[]);
    }

    pub(crate) fn kernel(&mut self, stream: usize, symbol: &str, micros: u64) {
        let (launch, start, end) = self.launch(LaunchKind::Kernel, stream, micros);
        let mut kernel = Kernel::default();
        (kernel.symbol, kernel.vector_registers) = (symbol.into(), 256);
        let mut dispatch = Dispatch::new(kernel.into(), self.agents[1].clone(), start, end);
        self.dispatches += 1;
        (dispatch.id, dispatch.scratch_bytes) = (self.dispatches, self.scratch_bytes);
        (dispatch.grid, dispatch.workgroup) = ([256 * self.workgroups, 1, 1], [256, 1, 1]);
        (dispatch.stream, dispatch.launch) = (launch.stream.clone(), Some(launch));
        let reading = |&(name, value)| {
            Reading::new(Counter::new(name as &str, Aggregation::Sum).into(), value)
        };
        dispatch.counters = self.counters.iter().map(reading).collect();
        dispatch.counters.extend(self.derived.clone());
        if self.is_traced {
            self.writer.dispatch(&dispatch);
        }
    }

    /// Replays graph 3. Unless it `is_whole`, each of its kernels delays it by 10.
    pub(crate) fn graph(&mut self, kernels: u64, micros_each: u64, is_whole: bool) {
        let (symbol, parts) = match is_whole {
            true => ("graph 3", 1),
            false => ("node", kernels),
        };
        let (_, free) = &mut self.streams[0];
        *free = (self.now + 10 * parts).max(*free);
        let (launch, ..) = self.launch(LaunchKind::Graph, 0, kernels * micros_each);
        let (start, micros) = (self.work.last().unwrap().0, kernels * micros_each / parts);
        let mut kernel = Kernel::default();
        (kernel.id, kernel.symbol) = (parts, symbol.into());
        let kernel = Arc::new(kernel);
        for part in 0..parts {
            let [start, end] = [part, part + 1].map(|it| at(start + it * micros));
            let mut dispatch = Dispatch::new(kernel.clone(), self.agents[1].clone(), start, end);
            let node = dispatch.graph.insert(GraphNode::default());
            (node.graph, node.node, node.is_whole_graph) = (3, part, is_whole);
            (dispatch.stream, dispatch.launch) = (launch.stream.clone(), Some(launch.clone()));
            self.writer.dispatch(&dispatch);
        }
    }

    /// A copy from the GPU to the host.
    pub(crate) fn copy(&mut self, stream: usize, bytes: u64, micros: u64) {
        let (launch, start, end) = self.launch(LaunchKind::Transfer, stream, micros);
        let operation = Operation::new("MEMORY_COPY", "MEMORY_COPY_DEVICE_TO_HOST");
        let mut transfer = Transfer::new(operation.into(), self.agents[0].clone(), start, end);
        (transfer.source, transfer.bytes) = (Some(self.agents[1].clone()), bytes);
        (transfer.stream, transfer.launch) = (launch.stream.clone(), Some(launch));
        if self.is_traced {
            self.writer.transfer(&transfer);
        }
    }

    /// Waits for all the GPU's work.
    pub(crate) fn wait(&mut self) {
        let done = self.streams.iter().map(|(_, end)| *end).max().unwrap();
        self.call("hipDeviceSynchronize", done.saturating_sub(self.now) + 3);
    }

    pub(crate) fn call(&mut self, name: &str, micros: u64) {
        let (start, end) = (at(self.now), at(self.now + micros));
        self.now += micros;
        if self.traces_calls {
            let mut thread = self.writer.thread(0).unwrap();
            let operation = Operation::new("HIP_RUNTIME_API", name).into();
            let mut call = Call::new(operation, thread.thread().clone(), start, end);
            call.region = thread.region();
            thread.call(&call);
        }
    }

    fn launch(
        &mut self,
        kind: LaunchKind,
        stream: usize,
        micros: u64,
    ) -> (Arc<Launch>, Timestamp, Timestamp) {
        let (stream, free) = &mut self.streams[stream];
        let start = (self.now + 6).max(*free);
        *free = start + micros;
        self.work.push((start, *free));
        let mut thread = self.writer.thread(0).unwrap();
        let id = self.work.len() as u64;
        let mut launch = Launch::new(id, kind, thread.thread().clone(), at(self.now));
        (launch.region, launch.stream) = (thread.region(), Some(stream.clone()));
        let launch = Arc::new(launch);
        if self.is_traced {
            thread.launch(&launch);
        }
        self.call("hipLaunchKernel", 3 + u64::from(self.is_traced));
        (launch, at(start), at(start + micros))
    }
}
