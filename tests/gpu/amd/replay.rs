//! A real training run's dispatches, played back through the stand-in.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::fs::{self, File};
use std::io::Read;

use flate2::read::GzDecoder;
use serde_json::Value;
use test_support::{Generation, Level, Program};

use super::libraries::{SDK, function};
use super::shared_data;
use crate::harness::*;

const CASE: &str = "rocprofv3/json-gfx950-training";

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

pub(super) fn training_run() -> Value {
    let mut text = Vec::new();
    let file = File::open(shared_data(CASE).join("908_results.json.gz")).unwrap();
    GzDecoder::new(file).read_to_end(&mut text).unwrap();
    serde_json::from_slice::<Value>(&text).unwrap()["rocprofiler-sdk-tool"][0].take()
}

fn replay(run: &Value) {
    type Kernel = unsafe extern "C" fn(u64, *const c_char);
    type Dispatch = unsafe extern "C" fn(u64, u64, u32, u64, u64, u64);
    let nodes: BTreeMap<_, _> = items(&run["agents"])
        .map(|agent| {
            (
                number(&agent["id"]["handle"]),
                number(&agent["node_id"]) as u32,
            )
        })
        .collect();
    // SAFETY: these are the signatures in replay.c.
    unsafe {
        let load = function::<Kernel>(SDK, "stand_in_replay_kernel");
        for symbol in items(&run["kernel_symbols"]) {
            let name = CString::new(symbol["kernel_name"].as_str().unwrap()).unwrap();
            load(number(&symbol["kernel_id"]), name.as_ptr());
        }
        let dispatch = function::<Dispatch>(SDK, "stand_in_replay_dispatch");
        for record in items(&run["buffer_records"]["kernel_dispatch"]) {
            let info = &record["dispatch_info"];
            dispatch(
                number(&info["dispatch_id"]),
                number(&info["kernel_id"]),
                nodes[&number(&info["agent_id"]["handle"])],
                number(&info["queue_id"]["handle"]),
                number(&record["start_timestamp"]),
                number(&record["end_timestamp"]),
            );
        }
    }
}

tests!(shared_data_of_a_training_run_gives_its_totals_through_the_stand_in: "needs ../shared");

fn shared_data_of_a_training_run_gives_its_totals_through_the_stand_in() {
    let program = Program::new(|| {
        let run = &training_run();
        let (profiler, _stream) = start(builder());
        replay(run);

        // Demanglers differ, so each symbol goes by the name that the file gave it.
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let names: BTreeMap<_, _> = items(&run["kernel_symbols"])
            .map(|it| (text(&it["kernel_name"]), text(&it["formatted_kernel_name"])))
            .collect();
        let mut ours = BTreeMap::<String, (u64, u64)>::new();
        let dispatches = profiler.finish().unwrap().dispatches().unwrap();
        for dispatch in &dispatches {
            let (calls, nanos) = ours
                .entry(names[&*dispatch.kernel.symbol].clone())
                .or_default();
            *calls += 1;
            *nanos += dispatch.end.nanos_since(dispatch.start);
        }

        let totals = fs::read(shared_data(CASE).join("totals.json")).unwrap();
        let totals: Value = serde_json::from_slice(&totals).unwrap();
        let expected: BTreeMap<_, _> = items(&totals["kernels"])
            .map(|it| {
                (
                    text(&it["name"]),
                    (number(&it["calls"]), number(&it["total_ns"])),
                )
            })
            .collect();
        assert_eq!(dispatches.len(), 43_915);
        assert_eq!(ours, expected);
    });
    let level = Level::StandIn(Generation::Rocm7_1);
    program.on_machine(level, "CCGGGGGGGG").run().success();
}
