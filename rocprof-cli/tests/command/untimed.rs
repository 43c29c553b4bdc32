//! Records that have no time.

use serde_json::json;

use crate::program::profiled;
use crate::support::{Folder, assert_says, columns, rows};

const STATISTICS: &str = "calls untimed total_ns average_ns min_ns";

/// Two records of 10 ns, then one without a start, one without an end, and one with neither.
fn table(headings: &str, cells: &str) -> String {
    let times = ["9000,9010", "9020,9030", "0,9040", "9050,0", "0,0"];
    let rows = times.map(|times| format!("{cells},{times}\n")).concat();
    format!("{headings},Start_Timestamp,End_Timestamp\n{rows}")
}

fn tables() -> Folder {
    let folder = Folder::new();
    let copies = table("Direction,Destination_Agent_Id,Bytes", "COPY,1,100");
    let calls = |cells| table("Domain,Function,Thread_Id", cells);
    folder.write(
        "in/7_kernel_trace.csv",
        table("Kernel_Name,Thread_Id", "k,1"),
    );
    folder.write("in/7_memory_copy_trace.csv", copies);
    folder.write("in/7_hip_api_trace.csv", calls("HIP_RUNTIME_API,hipFree,1"));
    folder.write("in/7_marker_api_trace.csv", calls("MARKER_CORE_API,step,1"));
    folder
}

#[test]
fn they_are_counted_and_left_out_of_the_times_in_every_format() {
    let folder = tables();
    for output in ["out.rocprof", "out.db", "out.json", "out"] {
        folder.convert("in", output);
    }
    for input in ["in", "out.rocprof", "out.db", "out.json", "out"] {
        let summary = folder.summary(input);
        for table in ["kernels", "copies", "api"] {
            let found = columns(&summary[table], STATISTICS);
            assert_eq!(found, json!([[5, 3, 20, 10.0, 10]]), "{table} of {input}");
        }
        assert_eq!(summary["regions"][0]["total_ns"], 20, "{input}");
        assert_eq!(summary["copies"][0]["bytes_per_second"], 1e10);
        let notes = ["3 kernels without a time", "3 copies", "3 API calls"];
        assert_says(&summary["notes"].to_string(), &notes);
    }
    for table in ["kernel", "memory_copy", "hip_api"] {
        let exported = &rows(&folder.read(&format!("out/7_{table}_stats.csv")))[0];
        let found = ["Calls", "MinNs", "MaxNs"].map(|it| &exported[it]);
        assert_eq!(found, ["5", "10", "10"], "{table}");
    }
}

#[test]
fn a_timeline_does_not_reach_back_to_time_zero() {
    let printed = tables().convert("in", "out.trace.json");
    assert_says(&printed.stderr, &["records without a start time: 6"]);
}

#[test]
fn a_replayed_kernel_does_not_lower_the_mean() {
    let folder = profiled(|program| {
        program.region("step", |program| {
            for micros in [0, 30, 0, 50] {
                program.kernel(0, "gemm", micros);
            }
        });
    });
    let summary = folder.summary("in.rocprof");
    let expected = json!([[4, 2, 80_000, 40_000.0, 30_000]]);
    assert_eq!(columns(&summary["kernels"], STATISTICS), expected);
    assert_eq!(summary["regions"][0]["kernels"], 4);
    assert_eq!(summary["totals"]["untimed_dispatches"], 2);
    // The two timed kernels start 6 and 28 µs after their launches.
    let tree = folder.succeed("tree in.rocprof --format csv").stdout;
    assert_eq!(rows(tree.as_bytes())[0]["mean_wait_ns"], "17000");
}

#[test]
fn a_table_without_times_is_not_given_the_all_clear() {
    let folder = Folder::new();
    let table = "Kernel_Name,Thread_Id,Start_Timestamp,End_Timestamp\nk,1,0,0\n";
    folder.write("in/7_kernel_trace.csv", table);
    let text = folder.succeed("findings in").stdout;
    assert_says(
        &text,
        &["No findings, but the GPU's idle time could not be judged"],
    );
}
