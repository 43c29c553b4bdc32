//! The tables of the legacy rocprof and of rocprof-compute, which have a column for each counter.

use serde_json::{Value, json};

use crate::support::{Folder, assert_says, columns};

fn means(folder: &Folder, input: &str) -> Value {
    columns(&folder.summary(input)["counters"], "counter mean counted")
}

#[test]
fn each_column_is_a_counter_and_instances_add_up() {
    let folder = Folder::new();
    let table = "Index,KernelName,gpu-id,wave_size,obj,TCC_HIT[0],MyRatio,wave_size_1,TCC_HIT[1],MyRatio,BeginNs,EndNs\n\
                 0,k,2,64,0x7f00,1,0.25,64,2,9,1000,1010\n\
                 1,k,2,64,0x7f00,3,None,64,4,9,9000,9010\n";
    folder.write("results.csv", table);
    let expected = json!([["MyRatio", 0.25, 1], ["TCC_HIT", 5.0, 2]]);
    assert_eq!(means(&folder, "results.csv"), expected);
    let notes = folder.summary("results.csv")["notes"].to_string();
    assert!(!notes.contains("not imported"), "{notes}");
    let printed = folder.succeed("findings results.csv");
    assert_says(&(printed.stdout + &printed.stderr), &["one at a time"]);
}

#[test]
fn a_table_of_counters_needs_neither_times_nor_ids() {
    let folder = Folder::new();
    folder.write("in.csv", "Kernel_Name,Agent_Id,SQ_WAVES\nk,1,2\nk,1,4\n");
    folder.convert("in.csv", "out");
    for input in ["in.csv", "out"] {
        assert_eq!(means(&folder, input), json!([["SQ_WAVES", 3.0, 2]]));
    }
}

#[test]
fn a_column_that_is_no_counter_is_named() {
    let folder = Folder::new();
    let headings = "Kernel_Name,Start_Timestamp,End_Timestamp";
    folder.write("plain.csv", format!("{headings},Batch\nk,10,20,3\n"));
    let summary = folder.summary("plain.csv");
    assert_eq!(summary["counters"], json!([]));
    assert_eq!(
        summary["notes"][0],
        "not imported: columns of plain.csv: Batch"
    );

    let table = format!("{headings},SQ_WAVES,Duration,Verdict\nk,10,20,3,10,slow\n");
    folder.write("wide.csv", table);
    assert_eq!(means(&folder, "wide.csv"), json!([["SQ_WAVES", 3.0, 1]]));
    let notes = ["columns of wide.csv: Duration", "cells of Verdict"];
    assert_says(&folder.succeed("summary wide.csv").stdout, &notes);
}

#[test]
fn padded_names_and_grouped_digits_read_like_plain_ones() {
    let folder = Folder::new();
    let table = "Kernel_Name;SQ_WAVES;Start_Timestamp;End_Timestamp\n\
                 k;1;7.000.000.000,5;7.000.000.100,5\n\
                 \u{a0}k ;3;7.000.000.000.200;7.000.000.000.300\n";
    folder.write("pmc_perf.csv", table);
    let kernels = &folder.summary("pmc_perf.csv")["kernels"];
    assert_eq!(
        columns(kernels, "name calls total_ns"),
        json!([["k", 2, 200]])
    );
}

#[test]
fn a_timestamp_may_have_a_fraction_of_a_nanosecond() {
    let folder = Folder::new();
    let headings = "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp";
    let rows = "0,0,k,7000000000.5,7000000100.5\n1,0,k,7000000200.333333,7000000300";
    folder.write("pmc_perf.csv", format!("{headings}\n{rows}"));
    let kernels = &folder.summary("pmc_perf.csv")["kernels"];
    assert_eq!(columns(kernels, "calls total_ns"), json!([[2, 200]]));

    folder.write("seconds.csv", format!("{headings}\n0,0,k,7.25,7.75\n"));
    assert_says(&folder.refuse("summary seconds.csv"), &["line 2", "7.25"]);
}

#[test]
fn a_workload_folder_counts_each_dispatch_once() {
    let folder = Folder::new();
    let pass =
        "GPU_ID,Dispatch_ID,Kernel_Name,SQ_WAVES,Start_Timestamp,End_Timestamp\n2,0,k,8,100,130\n";
    folder.write("work/results_pmc_perf_0.csv", pass);
    folder.write(
        "work/pmc_dispatch_info.csv",
        "Dispatch_ID,Kernel_Name,GPU_ID\n0,k,0\n",
    );
    let kernels = |input| columns(&folder.summary(input)["kernels"], "calls total_ns");
    assert_eq!(kernels("work"), json!([[1, 30]]));

    for name in ["pmc_perf", "timestamps", "SQ_LEVEL_WAVES", "out/pmc_1/raw"] {
        folder.write(&format!("work/{name}.csv"), pass);
    }
    assert_eq!(kernels("work"), json!([[1, 30]]));
    assert_eq!(
        kernels("work/pmc_perf.csv work/timestamps.csv"),
        json!([[1, 30]])
    );
    assert_eq!(kernels("work/timestamps.csv"), json!([[1, 30]]));
    let note = "work/timestamps.csv: the same dispatches are read from work/pmc_perf.csv";
    assert_says(&folder.succeed("summary work").stderr, &[note]);
    folder.write("work/another_run.csv", pass);
    assert_eq!(kernels("work"), json!([[2, 60]]));
}
