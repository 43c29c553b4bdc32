//! The traces of PyTorch's profiler, read and written.

use rocprof_core::model::Event;
use rocprof_profile::Profile;
use serde_json::{Value, json};

use crate::operators::trained;
use crate::support::{Folder, assert_says, columns, gzip};

const MAIN: u32 = 7;
const AUTOGRAD: u32 = 8;
/// In microseconds since 1970, which a float cannot hold with its fraction.
const EPOCH: u64 = 1_682_725_899_000_000;

/// The events of a trace. Times are in microseconds from `origin`.
#[derive(Default)]
struct Trace {
    events: Vec<Value>,
    origin: u64,
}

impl Trace {
    fn slice(&mut self, category: &str, name: &str, tid: u32, [at, len]: [u64; 2], args: Value) {
        self.events.push(json!({
            "ph": "X", "cat": category, "name": name, "pid": MAIN, "tid": tid,
            "ts": EPOCH + self.origin + at, "dur": len, "args": args,
        }));
    }

    /// A call at `at`, and its kernel, which runs long after the regions around the call.
    fn kernel(&mut self, name: &str, tid: u32, at: u64, micros: u64) {
        let id = self.events.len();
        let call = json!({ "correlation": id });
        self.slice("cuda_runtime", "cudaLaunchKernel", tid, [at, 0], call);
        let args = json!({
            "correlation": id, "device": 1, "stream": 7, "grid": [4, 1, 1], "block": [64, 1, 1],
        });
        self.slice("kernel", name, 7, [500 + at, micros], args);
    }

    fn step(&mut self, number: u64) {
        let link = |sequence: u64, thread: u64| {
            json!({
                "Sequence number": 2 * number + sequence, "Fwd thread id": thread,
                "Input Dims": [[100, 100], [100, 100]], "Input type": ["c10::Half", "c10::Half"],
            })
        };
        let (step, none) = (format!("ProfilerStep#{number}"), || json!({}));
        self.slice("user_annotation", &step, MAIN, [0, 1000], none());
        self.slice(
            "python_function",
            "nn.Module: Net_0",
            MAIN,
            [10, 90],
            none(),
        );
        self.slice(
            "python_function",
            "net.py(3): forward",
            MAIN,
            [11, 80],
            none(),
        );
        self.slice(
            "python_function",
            "nn.Module: Linear_0",
            MAIN,
            [20, 50],
            none(),
        );
        self.slice("cpu_op", "aten::linear", MAIN, [20, 50], link(0, 0));
        self.slice("cpu_op", "aten::mm", MAIN, [30, 20], link(0, 0));
        self.kernel("gemm", MAIN, 50, 10);
        // It has the number of a node that another operator, which is not in the trace, makes.
        self.slice("cpu_op", "aten::view", MAIN, [80, 5], link(1, 0));
        self.slice("user_annotation", "backward", MAIN, [200, 200], none());
        let node = |name| format!("autograd::engine::evaluate_function: {name}");
        self.slice(
            "cpu_op",
            &node("FusedBackward"),
            AUTOGRAD,
            [210, 20],
            link(1, 1),
        );
        self.kernel("fused", AUTOGRAD, 220, 3);
        self.slice(
            "cpu_op",
            &node("MmBackward0"),
            AUTOGRAD,
            [250, 50],
            link(0, 1),
        );
        self.slice("cpu_op", "aten::mm", AUTOGRAD, [260, 20], link(0, 1));
        self.kernel("gemm", AUTOGRAD, 270, 40);
    }

    /// The last events come first, since a real trace is in no order either.
    fn text(mut self, rank: u32) -> String {
        self.events.reverse();
        let trace = json!({
            "metadata": { "env": { "TOKEN": "hunter2" } },
            "schemaVersion": 1,
            "distributedInfo": { "rank": rank, "world_size": 2 },
            "traceEvents": self.events,
            "deviceProperties": [{ "id": 1, "name": "H100", "computeMajor": 9, "numSms": 132 }],
        });
        serde_json::to_string_pretty(&trace).unwrap()
    }
}

fn training() -> Trace {
    let mut trace = Trace::default();
    for number in 0..8 {
        trace.origin = 1000 * number;
        trace.step(number);
    }
    trace
}

fn with(text: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("in.json", text);
    folder
}

/// The tables that every conversion must keep.
fn tables(summary: &Value) -> [Value; 4] {
    [
        columns(&summary["kernels"], "name calls total_ns"),
        columns(&summary["operators"], "name calls forward backward"),
        columns(&summary["modules"], "name calls forward backward"),
        columns(&summary["regions"], "name calls kernels gpu_ns"),
    ]
}

#[test]
fn a_backward_kernel_has_its_forward_operator_its_module_and_its_caller() {
    let summary = with(training().text(0)).summary("in.json");
    let regions = json!([
        ["ProfilerStep", 8, 24, 424_000],
        ["backward", 8, 16, 344_000]
    ]);
    assert_eq!(tables(&summary)[3], regions);
    let operators = columns(&summary["operators"], "name gpu_ns");
    assert_eq!(operators[0], json!(["aten::mm", 400_000]));
    assert_eq!(operators[1], json!(["FusedBackward", 24_000]));
    assert_eq!(summary["operators"][0]["forward"]["flops_per_second"], 2e11);
    assert_eq!(summary["operators"][0]["backward"]["gpu_ns"], 320_000);
    let modules = json!([
        ["Net_0", 400_000],
        ["Net_0.Linear_0", 400_000],
        ["(no module)", 24_000]
    ]);
    assert_eq!(columns(&summary["modules"], "name gpu_ns"), modules);
    let shapes = "[[100, 100], [100, 100]] float16, float16";
    assert_eq!(summary["shapes"][0]["shapes"], shapes);
    assert_eq!(summary["runs"][0]["start_ns"], 1000 * EPOCH);
    assert_eq!(summary["runs"][0]["agents"][0]["architecture"], "sm_90");
}

#[test]
fn profiler_steps_are_the_steps() {
    let summary = with(training().text(0)).succeed("summary in.json").stdout;
    assert_says(&summary, &["Steady state", "a call of step()"]);
}

#[test]
fn a_folder_is_a_job_and_no_environment_comes_through() {
    let folder = Folder::new();
    folder.write("job/a.pt.trace.json", training().text(1));
    folder.write(
        "job/b.pt.trace.json.gz",
        gzip(training().text(0).as_bytes()),
    );
    let summary = folder.summary("job");
    assert_eq!(columns(&summary["runs"], "rank"), json!([[1], [0]]));
    assert_eq!(summary["job"]["ranks"].as_array().unwrap().len(), 2);
    folder.convert("job", "out.rocprof");
    assert_eq!(tables(&folder.summary("out.rocprof")), tables(&summary));
    assert!(!String::from_utf8_lossy(&folder.read("out.rocprof")).contains("hunter2"));
}

#[test]
fn a_trace_that_is_cut_off_gives_what_it_has_and_says_so() {
    let text = training().text(0);
    let zipped = gzip(text.as_bytes());
    for cut in [
        &text.as_bytes()[..text.len() / 2],
        &zipped[..zipped.len() * 3 / 4],
    ] {
        let summary = with(cut).summary("in.json");
        assert_eq!(summary["runs"][0]["ending"], "cut_short");
        assert!((6..24).contains(&summary["totals"]["dispatches"].as_u64().unwrap()));
    }
}

#[test]
fn a_trace_that_is_corrupt_or_merges_processes_is_refused() {
    let text = training().text(0);
    let corrupt = with(text.replacen("\"dur\":", "\"dur\"", 1)).refuse("summary in.json");
    assert_says(&corrupt, &["in.json", "not a trace of PyTorch at byte"]);
    let mut merged = training();
    merged.events[0]["pid"] = json!(9);
    let message = with(merged.text(0)).refuse("summary in.json");
    assert_says(&message, &["merges the processes 7 and 9"]);
}

#[test]
fn a_kernel_without_its_call_is_unattributed_and_other_events_are_counted() {
    let mut trace = training();
    trace.slice("kernel", "early", 7, [1, 5], json!({ "correlation": 9999 }));
    trace.slice("overhead", "Buffer Flush", 0, [1, 5], json!({}));
    let notes = with(trace.text(0)).summary("in.json")["notes"].to_string();
    assert_says(
        &notes,
        &["1 kernel unattributed", r#"category \"overhead\": 1"#],
    );
}

#[test]
fn memory_events_are_allocations_in_their_regions() {
    let mut trace = training();
    for (at, bytes) in [(35, 512), (240, -512)] {
        trace.events.push(json!({
            "ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "pid": MAIN, "tid": MAIN,
            "ts": EPOCH + at,
            "args": { "Device Type": 1, "Device Id": 1, "Addr": 4096, "Bytes": bytes },
        }));
    }
    let folder = with(trace.text(0));
    folder.succeed("convert in.json --to pytorch -o out");
    for input in ["in.json", "out"] {
        let mut found = Vec::new();
        let mut record = |event: Event<'_>| {
            if let Event::Allocation(it) = event {
                let (operation, agent) = (&it.call.operation, it.agent.as_ref().unwrap());
                let region = it.call.region.as_ref().unwrap().path.name();
                let what = format!("{} {}", operation.domain, operation.name);
                found.push(format!(
                    "{what} {} at {} on {agent} in {region}",
                    it.bytes, it.address
                ));
            }
        };
        let profile = Profile::open([folder.path(input)]).unwrap();
        profile.read(&mut record).unwrap();
        let expected = [
            "PYTORCH_ALLOCATOR ALLOCATE 512 at 4096 on GPU 1 in aten::mm",
            "PYTORCH_ALLOCATOR FREE 512 at 4096 on GPU 1 in backward",
        ];
        assert_eq!(found, expected);
    }
}

#[test]
fn an_export_is_json_and_reads_back_the_same() {
    let imported = with(training().text(3));
    for (folder, input, name) in [
        (imported, "in.json", "rank3"),
        (trained(true), "in.rocprof", "pid7"),
    ] {
        folder.succeed(&format!("convert {input} --to pytorch -o out"));
        let text = folder.text(&format!("out/{name}.pt.trace.json"));
        assert!(serde_json::from_str::<Value>(&text).unwrap()["traceEvents"].is_array());
        assert_eq!(
            tables(&folder.summary("out")),
            tables(&folder.summary(input))
        );
    }
}
