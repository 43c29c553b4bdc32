//! Traces that PyTorch's profiler wrote on real GPUs, in `../shared` beside the checkout.
//!
//! What is expected is computed from the files' own JSON, by links that the importer does not use.

use std::collections::BTreeMap;
use std::fs::File;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::shared_data::{shared, with_data};
use crate::support::columns;

const TRAINING: &str = "data/pytorch/mi250-training/trace.json.gz";
const BERT: &str = "data/pytorch/mi300-bert/trace.json.gz";
const GRAPH: &str = "data/pytorch/vllm-graph-decode/trace.json.gz";
const RANK: &str = "data/pytorch/two-ranks/rank-1.json.gz";

/// A count and nanoseconds, by name.
type Totals = BTreeMap<String, [u64; 2]>;

fn events(path: &str, category: &str) -> Vec<Value> {
    let text = std::io::read_to_string(GzDecoder::new(File::open(shared(path)).unwrap()));
    let trace: Value = serde_json::from_str(&text.unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    events.filter(|it| it["cat"] == category).cloned().collect()
}

fn kernel_totals(path: &str, name: impl Fn(&Value) -> Option<Value>) -> Totals {
    let mut totals = Totals::new();
    for kernel in events(path, "kernel") {
        if let Some(Value::String(name)) = name(&kernel) {
            let [count, nanos] = totals.entry(name).or_default();
            *count += 1;
            *nanos += (kernel["dur"].as_f64().unwrap() * 1e3).round() as u64;
        }
    }
    totals
}

fn row_totals(rows: &Value, keys: &str) -> Totals {
    let rows: Vec<(String, u64, u64)> = serde_json::from_value(columns(rows, keys)).unwrap();
    let rows = rows
        .into_iter()
        .filter(|row| row.1 > 0 && row.0 != "(no operator)");
    rows.map(|(name, count, nanos)| (name, [count, nanos]))
        .collect()
}

#[test]
#[ignore = "needs ../shared"]
fn every_kernel_and_copy_comes_through_with_its_launch() {
    let folder = with_data();
    for path in [TRAINING, BERT, GRAPH, RANK] {
        let summary = folder.summary(path);
        let expected = kernel_totals(path, |kernel| Some(kernel["name"].clone()));
        assert_eq!(
            row_totals(&summary["kernels"], "name calls total_ns"),
            expected
        );
        let copies = events(path, "gpu_memcpy").len() + events(path, "gpu_memset").len();
        assert_eq!(summary["totals"]["transfers"], copies);
        assert_eq!(summary["totals"]["unattributed_dispatches"], 0);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn operators_have_the_kernels_that_pytorch_links_to_them() {
    let folder = with_data();
    for path in [BERT, GRAPH] {
        let operators = events(path, "cpu_op");
        let id = |event: &Value| event["args"]["External id"].as_u64();
        let expected = kernel_totals(path, |kernel| {
            Some(operators.iter().find(|it| id(it) == id(kernel))?["name"].clone())
        });
        assert!(expected.len() > 3);
        let found = row_totals(&folder.summary(path)["operators"], "name kernels gpu_ns");
        assert_eq!(found, expected);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn backward_passes_have_the_operators_that_pytorchs_arrows_start_at() {
    let operators = events(TRAINING, "cpu_op");
    let starts = events(TRAINING, "fwdbwd")
        .into_iter()
        .filter(|it| it["ph"] == "s");
    let at = |start: Value| &operators.iter().find(|it| it["ts"] == start["ts"]).unwrap()["name"];
    let mut expected = Vec::from_iter(starts.map(|start| at(start).as_str().unwrap()));
    expected.push("torch::autograd::AccumulateGrad");
    expected.sort_unstable();

    let summary = with_data().summary(TRAINING);
    let rows = summary["operators"].as_array().unwrap().iter();
    let rows = rows.filter(|row| row["backward"]["host_ns"] != 0);
    let mut found = Vec::from_iter(rows.map(|row| row["name"].as_str().unwrap()));
    found.sort_unstable();
    assert_eq!(found, expected);
    assert_eq!(
        columns(&summary["regions"], "name kernels")[0],
        json!(["ProfilerStep", 14])
    );
    // The layer is 5 × 128 × 128, and its input needs no gradient.
    let product = &summary["operators"][0];
    let passes = json!([product["forward"], product["backward"]]);
    assert_eq!(columns(&passes, "flops"), json!([[163_840], [163_840]]));
}

#[test]
#[ignore = "needs ../shared"]
fn a_job_has_its_ranks_and_a_model_its_modules() {
    let folder = with_data();
    let job = folder.summary("data/pytorch/two-ranks");
    assert_eq!(columns(&job["runs"], "rank"), json!([[0], [1]]));
    let bert = folder.summary(BERT);
    assert_eq!(
        columns(&bert["modules"], "name kernels")[0],
        json!(["BertLMHeadModel_0", 60])
    );
    assert_eq!(bert["totals"]["allocations"], 234);
    assert!(bert["steady_state"].is_null(), "its layers are no steps");

    let path = shared("cases/files/kineto/rank0.pt.trace.json");
    let small = folder.summary(path.to_str().unwrap());
    assert_eq!(
        columns(&small["regions"], "name gpu_ns"),
        json!([["step", 10_000]])
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_peak_of_memory_is_the_highest_total_that_pytorch_wrote() {
    let reports = events(BERT, "cpu_instant_event").into_iter();
    let on_gpu = reports.filter(|it| it["args"]["Device Type"] != 0);
    let highest = on_gpu.filter_map(|it| it["args"]["Total Allocated"].as_u64());
    let answer = with_data().json(&format!("memory {BERT}"));
    let peaks = columns(&answer["devices"], "peak_bytes");
    assert_eq!(peaks, json!([[highest.max().unwrap()]]));
}
