//! A small capture with every kind of event, at times that are easy to add up.
//!
//! Each step takes 1,000 µs. On the main thread it holds a copy, the `#[profile_kernel]` region
//! `gemm` with one kernel, a second kernel, a mark and a plot point. A task is polled on a worker,
//! and launches a third kernel there on another GPU.

use std::sync::Arc;
use std::time::Duration;

use rocprof_core::capture::{SiteHandle, Writer, trailer};
use rocprof_core::model::*;

pub(crate) const BOOT: u64 = 5_000_000_000_000;

#[derive(Clone)]
pub(crate) struct Sample {
    pub(crate) pid: u32,
    pub(crate) steps: u64,
    /// The name of the outer region.
    pub(crate) step: String,
    /// The symbol of the kernel that `gemm` does not rename.
    pub(crate) symbol: String,
    /// Whether the runtime's calls are traced.
    pub(crate) calls: bool,
    /// Whether the process dies waiting for a kernel.
    pub(crate) hangs: bool,
}

impl Default for Sample {
    fn default() -> Self {
        Self {
            pid: 70,
            steps: 2,
            step: "step".into(),
            symbol: "_Z4reluPf.kd".into(),
            calls: true,
            hangs: false,
        }
    }
}

impl Sample {
    pub(crate) fn capture(&self) -> Vec<u8> {
        let mut run = Run::new(self);
        (0..self.steps).for_each(|step| run.step(step));
        let end = at(self.steps, 500);
        if self.hangs {
            run.begin(MAIN, &self.step, at(self.steps, 0));
            run.begin(MAIN, "wait", at(self.steps, 10));
            run.begin(WORKER, "load", at(self.steps, 20));
            run.launch(MAIN, LaunchKind::Kernel, at(self.steps, 100));
            run.writer.alive(end);
        }
        run.writer.flush(|block| run.bytes.extend(block.bytes));
        if !self.hangs {
            run.bytes.extend(trailer(Ending::Finished, end));
        }
        run.bytes
    }
}

const MAIN: u32 = 0;
const WORKER: u32 = 1;

fn at(step: u64, micros: u64) -> Timestamp {
    Timestamp::from_nanos(BOOT + (step * 1000 + micros) * 1000)
}

fn site(name: &str, kind: SiteKind) -> SiteHandle {
    SiteHandle::new(Arc::new(Site::new(name, kind)), 0)
}

struct Run<'a> {
    sample: &'a Sample,
    writer: Writer,
    bytes: Vec<u8>,
    agents: [Arc<Agent>; 3],
    streams: [Arc<Stream>; 2],
    kernels: [Arc<Kernel>; 2],
    /// Numbers regions, launches and dispatches alike.
    serial: u64,
}

impl<'a> Run<'a> {
    fn new(sample: &'a Sample) -> Self {
        let mut process = Process::default();
        process.pid = sample.pid;
        process.rank = Some(sample.pid % 10);
        process.host = "node1".into();
        process.command = vec!["./train".into()];
        process.gpu_backend = "a test".into();
        process.start = at(0, 0);
        let process = Arc::new(process);

        let agents = [0, 1, 2].map(|node| {
            let mut agent = Agent::default();
            agent.process = process.clone();
            (agent.node, agent.logical_node) = (node, node);
            (agent.kind, agent.index, agent.architecture) = match node {
                0 => (AgentKind::Cpu, 0, String::new()),
                _ => (AgentKind::Gpu, node - 1, "gfx942".into()),
            };
            agent.properties = vec![Argument::new("cu_count", Value::Unsigned(304))];
            Arc::new(agent)
        });
        let kernels = [(1, "_Z6matmulPf.kd"), (2, &sample.symbol)].map(|(id, symbol)| {
            let mut kernel = Kernel::default();
            (kernel.id, kernel.symbol, kernel.vector_registers) = (id, symbol.into(), 32);
            Arc::new(kernel)
        });
        let streams = [(1, "compute"), (2, "")]
            .map(|(id, name)| Arc::new(Stream::new(process.clone(), id, name)));

        let mut writer = Writer::new(process.clone());
        agents.iter().for_each(|agent| writer.agent(agent));
        for (number, name) in [(MAIN, "main"), (WORKER, "worker")] {
            let thread = Thread::new(process.clone(), number, sample.pid + number, name);
            writer.add_thread(Arc::new(thread));
        }
        Self {
            sample,
            writer,
            bytes: Vec::new(),
            agents,
            streams,
            kernels,
            serial: 0,
        }
    }

    fn step(&mut self, step: u64) {
        let at = |micros| at(step, micros);
        self.begin(MAIN, &self.sample.step, at(0));
        self.copy(at(10), at(20), at(70));

        let flops = [Argument::new("flops", Value::Unsigned(2_000_000))];
        let (gemm, serial) = (site("gemm", SiteKind::Kernel), self.next());
        let mut main = self.writer.thread(MAIN).unwrap();
        main.begin(&gemm, serial, at(100), &flops);
        self.kernel(MAIN, 0, at(110), at(300), at(500 + 100 * (step % 2)));
        self.writer.thread(MAIN).unwrap().end(at(150));
        self.kernel(MAIN, 1, at(200), at(600), at(650));

        let (fetch, serial) = (site("fetch", SiteKind::Plain), self.next());
        let task = RegionId {
            thread: MAIN,
            serial,
        };
        let mut main = self.writer.thread(MAIN).unwrap();
        main.begin_task(&fetch, serial, at(250), &[]);
        let batch = [Argument::new("batch", Value::Signed(-1))];
        main.mark(&site("done", SiteKind::Plain), at(700), &batch);
        main.plot(&site("loss", SiteKind::Plain), at(710), 0.5);
        main.end(at(800));

        let mut worker = self.writer.thread(WORKER).unwrap();
        worker.enter(&fetch, task, at(400));
        self.kernel(WORKER, 1, at(410), at(420), at(450));
        self.writer.thread(WORKER).unwrap().end(at(440));
        let busy = Duration::from_micros(40);
        self.writer.end_task(task, at(900), busy, Outcome::Finished);

        if self.writer.is_full() {
            self.writer.flush(|block| self.bytes.extend(block.bytes));
            self.writer.start_segment(at(900), []);
        }
    }

    fn next(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn begin(&mut self, thread: u32, name: &str, time: Timestamp) {
        let (site, serial) = (site(name, SiteKind::Plain), self.next());
        let mut thread = self.writer.thread(thread).unwrap();
        thread.begin(&site, serial, time, &[]);
    }

    fn launch(&mut self, number: u32, kind: LaunchKind, time: Timestamp) -> Arc<Launch> {
        let id = self.next();
        let mut thread = self.writer.thread(number).unwrap();
        let mut launch = Launch::new(id, kind, thread.thread().clone(), time);
        launch.region = thread.region();
        launch.stream = Some(self.streams[number as usize].clone());
        launch.kernel = Some(self.kernels[1].clone()).filter(|_| self.sample.hangs);
        let launch = Arc::new(launch);
        thread.launch(&launch);
        if self.sample.calls {
            let name = match kind {
                LaunchKind::Transfer => "hipMemcpyAsync",
                _ => "hipLaunchKernel",
            };
            thread.call(&call("HIP_RUNTIME_API", name, &launch));
        }
        launch
    }

    fn kernel(
        &mut self,
        thread: u32,
        kernel: usize,
        asked: Timestamp,
        start: Timestamp,
        end: Timestamp,
    ) {
        let launch = self.launch(thread, LaunchKind::Kernel, asked);
        let agent = self.agents[1 + thread as usize].clone();
        let mut dispatch = Dispatch::new(self.kernels[kernel].clone(), agent, start, end);
        (dispatch.id, dispatch.correlation) = (launch.id, launch.id);
        (dispatch.grid, dispatch.workgroup) = ([1024, 2, 1], [64, 1, 1]);
        (dispatch.queue, dispatch.stream) = (Some(4), launch.stream.clone());
        dispatch.launch = Some(launch);
        self.writer.dispatch(&dispatch);
    }

    fn copy(&mut self, asked: Timestamp, start: Timestamp, end: Timestamp) {
        let launch = self.launch(MAIN, LaunchKind::Transfer, asked);
        let taking = call("MEMORY_ALLOCATION", "MEMORY_ALLOCATION_ALLOCATE", &launch);
        let mut allocation = Allocation::new(taking);
        allocation.agent = Some(self.agents[1].clone());
        (allocation.address, allocation.bytes) = (0x7f00_0000_1000, 4096);
        self.writer.allocation(&allocation);

        let operation = Operation::new("MEMORY_COPY", "MEMORY_COPY_HOST_TO_DEVICE");
        let mut transfer = Transfer::new(operation.into(), self.agents[1].clone(), start, end);
        (transfer.source, transfer.bytes) = (Some(self.agents[0].clone()), 4096);
        (transfer.correlation, transfer.stream) = (launch.id, launch.stream.clone());
        transfer.launch = Some(launch);
        self.writer.transfer(&transfer);
    }
}

/// The 5 µs call that made `launch`.
fn call(domain: &str, name: &str, launch: &Launch) -> Call {
    let end = Timestamp::from_nanos(launch.time.nanos() + 5000);
    let operation = Arc::new(Operation::new(domain, name));
    let mut call = Call::new(operation, launch.thread.clone(), launch.time, end);
    (call.correlation, call.region) = (launch.id, launch.region.clone());
    call
}
