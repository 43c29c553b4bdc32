//! Writes a small capture with every kind of record and every code.
//!
//! Neighbouring fields get different values, so a reader that swaps them is caught.

use std::sync::Arc;
use std::time::Duration;

use super::at;
use crate::capture::{SiteHandle, ThreadWriter, Writer, trailer};
use crate::model::*;

const MAIN: u32 = 0;
const WORKER: u32 = 1;
const FINISHED_TASK: RegionId = RegionId {
    thread: MAIN,
    serial: 100,
};

pub(super) fn every_record() -> Vec<u8> {
    let mut run = Run::new(4242);
    run.regions();
    run.tasks();
    let [graph, hung] = run.kernels();
    run.flush();
    run.runtime();
    run.model();
    run.mpi();
    run.budget(false, 4000);
    run.next_segment(5000, [&graph, &hung]);

    run.graph_and_counters(&graph);
    run.instructions();
    run.account();
    run.budget(true, 6950);
    run.close(Ending::Rotated, 7000);
    run.writer.start_segment(at(7000), [&hung]);
    run.last_regions();
    run.close(Ending::Finished, 9000);

    let mut saved = Run::new(4243);
    saved.regions();
    let [_, hung] = saved.kernels();
    saved.budget(false, 4000);
    saved.next_segment(5000, [&hung]);
    saved.bytes.clear();
    saved.close(Ending::Saved, 6000);

    let mut cut = Run::new(4244);
    cut.close(Ending::CutShort, 10);
    [run.bytes, saved.bytes, cut.bytes].concat()
}

struct Run {
    bytes: Vec<u8>,
    writer: Writer,
    process: Arc<Process>,
    gpu: Arc<Agent>,
    stream: Arc<Stream>,
    kernel: Arc<Kernel>,
}

impl Run {
    fn new(pid: u32) -> Self {
        let process = Arc::new(Process {
            pid,
            parent_pid: 4000,
            host: "node3".into(),
            command: vec!["train".into(), "--fast".into()],
            rank: (pid == 4242).then_some(7),
            job_size: None,
            variables: vec![("RANK".into(), "7".into())],
            gpu_backend: "rocprofiler-sdk 1.0.0".into(),
            start: at(1),
            start_unix_nanos: 1_800_000_000_000_000_000,
        });
        let gpu = Arc::new(Agent {
            process: process.clone(),
            kind: AgentKind::Gpu,
            node: 5,
            logical_node: 4,
            index: 3,
            runtime_index: Some(2),
            name: "MI300X".into(),
            architecture: "gfx942".into(),
            properties: vec![Argument::new("cu_count", Value::Unsigned(304))],
        });
        let code_object = CodeObject {
            id: 11,
            uri: "file:///train".into(),
            agent: Some(gpu.clone()),
            properties: vec![Argument::new("load_delta", Value::Signed(-4096))],
        };
        let kernel = Arc::new(Kernel {
            id: 12,
            symbol: "_Z4gemmv.kd".into(),
            given_name: Some("gemm()".into()),
            code_object: Some(code_object.into()),
            vector_registers: 64,
            accumulation_registers: 32,
            scalar_registers: 16,
            shared_bytes: 1024,
            scratch_bytes: 8,
            properties: vec![Argument::new("kernarg_size", Value::Unsigned(24))],
        });
        let mut writer = Writer::new(process.clone());
        writer.add_thread(Thread::new(process.clone(), MAIN, pid, "main").into());
        writer.add_thread(Thread::new(process.clone(), WORKER, pid + 10, "").into());
        let stream = Arc::new(Stream::new(process.clone(), 9, "compute"));
        Self {
            bytes: Vec::new(),
            writer,
            process,
            gpu,
            stream,
            kernel,
        }
    }

    fn thread(&mut self, number: u32) -> ThreadWriter<'_> {
        self.writer.thread(number).unwrap()
    }

    fn flush(&mut self) {
        self.writer.flush(|block| self.bytes.extend(block.bytes));
    }

    fn next_segment<const N: usize>(&mut self, time: u64, waiting: [&Arc<Launch>; N]) {
        self.flush();
        self.writer.start_segment(at(time), waiting);
    }

    fn close(&mut self, ending: Ending, time: u64) {
        self.flush();
        self.bytes.extend(trailer(ending, at(time)));
    }

    /// Leaves a frame of each role open.
    fn regions(&mut self) {
        let arguments = [
            Argument::new("bool", Value::Bool(true)),
            Argument::new("signed", Value::Signed(i64::MIN)),
            Argument::new("unsigned", Value::Unsigned(u64::MAX)),
            Argument::new("float", Value::Float(-0.25)),
            Argument::new("text", Value::Text("naïve \"x\"\n".into())),
        ];
        let step = site("step", SiteKind::Plain);
        let mut main = self.thread(MAIN);
        main.begin(&step, 1, at(100), &arguments);
        main.begin(&site("early", SiteKind::Plain), 2, at(110), &[]);
        main.begin(&site("late", SiteKind::Plain), 5, at(300), &[]);
        main.remove(1, Outcome::Finished, at(310));
        main.mark(&site("loaded", SiteKind::Plain), at(320), &arguments[..1]);
        main.plot(&site("loss", SiteKind::Plain), at(330), 0.5);
        main.end(at(340));

        let mut worker = self.thread(WORKER);
        worker.begin(&site("pool", SiteKind::Plain), 1, at(200), &[]);
        worker.barrier();
        worker.enter(
            &step,
            RegionId {
                thread: MAIN,
                serial: 1,
            },
            at(210),
        );
    }

    fn tasks(&mut self) {
        let (fetch, shard) = (site("fetch", SiteKind::Plain), Value::Unsigned(3));
        let arguments = [Argument::new("shard", shard)];
        self.thread(MAIN)
            .begin_task(&fetch, FINISHED_TASK.serial, at(400), &arguments);
        let mut worker = self.thread(WORKER);
        worker.barrier();
        worker.begin_task(&site("serve", SiteKind::Plain), 101, at(410), &[]);
        worker.enter(&fetch, FINISHED_TASK, at(420));
        worker.end(at(430));
        worker.end(at(430));
    }

    fn launch(&mut self, id: u64, kind: LaunchKind, time: u64) -> Arc<Launch> {
        let (stream, kernel) = (self.stream.clone(), self.kernel.clone());
        let mut main = self.thread(MAIN);
        let launch = Arc::new(Launch {
            region: main.region(),
            stream: Some(stream),
            kernel: (kind == LaunchKind::Kernel).then_some(kernel),
            ..Launch::new(id, kind, main.thread().clone(), at(time))
        });
        main.launch(&launch);
        launch
    }

    fn dispatch(&self, id: u64, start: u64, launch: &Arc<Launch>) -> Dispatch {
        Dispatch {
            id,
            correlation: 70 + id,
            queue: Some(6),
            stream: Some(self.stream.clone()),
            grid: [1 << 40, 20, 30],
            workgroup: [256, 4, 2],
            shared_bytes: 2048,
            scratch_bytes: 48,
            launch: Some(launch.clone()),
            ..Dispatch::new(
                self.kernel.clone(),
                self.gpu.clone(),
                at(start),
                at(start + 25),
            )
        }
    }

    /// Returns the launches that it leaves waiting.
    fn kernels(&mut self) -> [Arc<Launch>; 2] {
        self.thread(MAIN)
            .begin(&site("gemm", SiteKind::Kernel), 6, at(1000), &[]);
        let launch = self.launch(21, LaunchKind::Kernel, 1010);
        self.thread(MAIN).end(at(1020));
        self.writer.dispatch(&self.dispatch(1, 1100, &launch));
        let unattributed = Dispatch::new(Arc::default(), self.gpu.clone(), at(900), at(950));
        self.writer.dispatch(&unattributed);
        self.launch(22, LaunchKind::Kernel, 1030);
        self.writer.withdraw(22);
        [
            self.launch(23, LaunchKind::Graph, 1040),
            self.launch(24, LaunchKind::Kernel, 1050),
        ]
    }

    fn runtime(&mut self) {
        let agent = |kind, node| Agent {
            process: self.process.clone(),
            kind,
            node,
            ..Agent::default()
        };
        let (cpu, other) = (agent(AgentKind::Cpu, 0), agent(AgentKind::Other, 8));
        self.writer.agent(&other.into());
        let launch = self.launch(25, LaunchKind::Transfer, 2000);
        let copy = Operation::new("MEMORY_COPY", "HOST_TO_DEVICE");
        self.writer.transfer(&Transfer {
            correlation: 80,
            source: Some(cpu.into()),
            source_address: 0x7f00_0000_1000,
            destination_address: 0x7f00_0000_2000,
            bytes: 4096,
            stream: Some(self.stream.clone()),
            launch: Some(launch.clone()),
            ..Transfer::new(copy.into(), self.gpu.clone(), at(2100), at(2150))
        });
        let call = |name: &str, start| {
            let operation = Operation::new("HIP_RUNTIME_API", name).into();
            Call::new(operation, launch.thread.clone(), at(start), at(start + 15))
        };
        self.writer.call(&Call {
            correlation: 80,
            region: launch.region.clone(),
            arguments: vec![Argument::new("sizeBytes", Value::Text("4096".into()))],
            ..call("hipMemcpy", 1990)
        });
        self.writer.allocation(&Allocation {
            call: call("hipMalloc", 1900),
            agent: Some(self.gpu.clone()),
            queue: Some(6),
            address: 0x7f00_0000_2000,
            bytes: 8192,
        });
        for (time, unloaded) in [(50, false), (2500, true)] {
            self.writer.code_object(&CodeObjectChange {
                code_object: self.kernel.code_object.clone().unwrap(),
                time: at(time),
                unloaded,
            });
        }
    }

    fn graph_and_counters(&mut self, graph: &Arc<Launch>) {
        let operators = [
            Operator::Add,
            Operator::Subtract,
            Operator::Multiply,
            Operator::Divide,
        ];
        let operations = operators.map(|it| [Step::Number(2_f64.to_bits()), Step::Apply(it)]);
        let formula = Formula::new([&[Step::Input(1)], operations.as_flattened()].concat());
        let reading =
            |name, aggregation, value| Reading::new(Counter::new(name, aggregation).into(), value);
        let waves = Counter {
            dimensions: vec![Dimension::new("XCC", 1), Dimension::new("SHADER_ENGINE", 2)],
            ..Counter::new("SQ_WAVES", Aggregation::Sum)
        };
        let readings = vec![
            Reading {
                instances: vec![40.0, 24.0],
                ..Reading::new(waves.into(), 64.0)
            },
            Reading {
                inputs: vec![-1.0, 7.5],
                ..reading("derived", Aggregation::Formula(formula.unwrap()), 7.5)
            },
            reading("ratio", Aggregation::Unknown, 0.125),
        ];
        let captured_in = graph.region.as_ref().map(|region| region.path.clone());
        for (id, captured_in, counters) in [(2, captured_in, &readings[..]), (3, None, &[])] {
            self.writer.dispatch(&Dispatch {
                graph: Some(GraphNode {
                    is_whole_graph: false,
                    graph: 31,
                    node: 32 + id,
                    captured_in,
                }),
                counters: counters.into(),
                ..self.dispatch(id, 5000 + 100 * id, graph)
            });
        }
        self.writer.dispatch(&Dispatch {
            graph: Some(GraphNode {
                graph: 31,
                node: 0,
                is_whole_graph: true,
                captured_in: None,
            }),
            ..self.dispatch(4, 5400, graph)
        });
        let counted = DeviceCounters::new(self.gpu.clone(), at(5000), at(5900), readings);
        self.writer.device_counters(&counted);
    }

    /// Writes the sites of a framework's step.
    fn model(&mut self) {
        let mut main = self.thread(MAIN);
        main.begin(&site("h.0.attn", SiteKind::Module), 7, at(3000), &[]);
        main.begin(&site("aten::mm", SiteKind::Backward), 8, at(3010), &[]);
        main.begin(&site("aten::t", SiteKind::Operator), 9, at(3020), &[]);
        for time in [3030, 3040, 3050] {
            main.end(at(time));
        }
        main.mark(&site("step", SiteKind::Step), at(3060), &[]);
    }

    /// Writes an MPI call with every kind of message, and the view that Kokkos allocates after it.
    fn mpi(&mut self) {
        let mut main = self.thread(MAIN);
        main.begin(&site("MPI_Waitall", SiteKind::Mpi), 10, at(3100), &[]);
        for (nth, kind) in (0..).zip(MessageKind::ALL) {
            main.message(&Message {
                stage: Stage::ALL[nth as usize % 3],
                peer: (nth != 3).then_some(nth),
                tag: (nth < 3).then_some(300 * nth),
                ranks: if nth == 3 { 16 } else { 0 },
                sequence: (nth % 5).into(),
                ..Message::new(kind, (nth / 2).wrapping_mul(0x9e37_79b9), 1 << (5 * nth))
            });
        }
        main.end(at(3110));
        let operation = Operation::new(MemoryAction::KOKKOS, MemoryAction::Allocate.name());
        let mut call = Call::new(operation.into(), main.thread().clone(), at(3120), at(3120));
        let names = MemoryAction::VIEW.into_iter().zip(["density", "Cuda"]);
        call.arguments = names
            .map(|(name, text)| Argument::new(name, Value::Text(text.into())))
            .collect();
        main.allocation(&Allocation {
            address: 0x7000,
            bytes: 512,
            ..Allocation::new(call)
        });
        self.writer.set_membership(Membership { rank: 5, size: 16 });
    }

    fn budget(&mut self, is_on: bool, time: u64) {
        self.writer.tracing(TracingSwitch::new(at(time), is_on));
        self.writer.overhead(Overhead {
            budget: 0.02,
            cost: Duration::from_nanos(time / 100),
            span: Duration::from_nanos(time - 1),
            is_measured: is_on,
        });
    }

    fn instructions(&mut self) {
        self.writer.sample(&Sample {
            time: at(5210),
            dispatch: 2,
            correlation: 72,
            count: 3,
            instruction: SampledInstruction {
                code_object: 11,
                function: Some("_Z4gemmv".into()),
                offset: Some(0x40),
                text: Some("s_waitcnt vmcnt(0)".into()),
                source: Some("gemm.hip:17".into()),
            },
            stall: Some("WAITCNT".into()),
        });
        self.writer.sample(&Sample::default());
        let trace = Whole::ThreadTrace {
            dispatch: 2,
            stretch: 1,
            node: 5,
            engine: 3,
            counters: vec!["SQ_INSTS".into()],
        };
        for (whole, offset) in [(Whole::Code(11), 0), (trace, 6)] {
            let bytes = b"\x7fELF".into();
            self.writer.piece(&Piece {
                whole,
                length: 10,
                offset,
                bytes,
            });
        }
    }

    fn account(&mut self) {
        let mut losses = Losses::default();
        Loss::ALL
            .iter()
            .for_each(|&loss| losses[loss] = 100 + loss as u64);
        self.writer.losses(&losses);
        self.writer.notice("counters ran the kernels one at a time");
        self.writer.filtered();
        self.writer.pause(&Pause::new(at(6000), at(6500)));
        self.writer.alive(at(6900));
    }

    /// Ends regions in every way, and leaves one region and one task open.
    fn last_regions(&mut self) {
        let busy = Duration::from_nanos(10);
        self.writer
            .end_task(FINISHED_TASK, at(7100), busy, Outcome::Finished);
        let renamed = Thread::new(
            self.process.clone(),
            WORKER,
            self.process.pid + 10,
            "loader",
        );
        self.writer.add_thread(renamed.into());
        self.writer
            .stream(&Stream::new(self.process.clone(), 9, "renamed").into());
        let mut worker = self.thread(WORKER);
        worker.remove(0, Outcome::Abandoned, at(7200));
        worker.end(at(7200));
        worker.remove(0, Outcome::Open, at(7300));
    }
}

fn site(name: &str, kind: SiteKind) -> SiteHandle {
    let site = Site {
        file: "train.rs".into(),
        line: 10 + name.len() as u32,
        ..Site::new(name, kind)
    };
    SiteHandle::new(site.into(), 0)
}
