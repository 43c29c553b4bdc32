//! `rocprof-rs samples`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Folder, assert_says, gzip, rows};

const SAMPLES: &str = "\
Sample_Timestamp,Exec_Mask,Dispatch_Id,Instruction,Instruction_Comment,Correlation_Id,Wave_Issued_Instruction,Instruction_Type,Stall_Reason,Wave_Count
110,1,1,s_waitcnt vmcnt(0),/src/a.hip:7,5,0,X,ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_WAITCNT,4
111,1,1,s_waitcnt vmcnt(0),/src/a.hip:7,5,0,X,ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_WAITCNT,4
112,1,1,\"v_add_f32 v0, v0, v1\",/src/a.hip:7,5,1,X,ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_OTHER_WAIT,4
310,1,2,=1+1,,6,1,X,,4
";

const KERNELS: &str = "\
Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,Region
KERNEL_DISPATCH,Agent 1,1,9,1,scale,5,100,200,step
KERNEL_DISPATCH,Agent 1,1,9,2,fill,6,300,400,
";

fn tables(folder: &Folder, input: &str) -> Value {
    serde_json::from_str(
        &folder
            .succeed(&format!("samples --format json {input}"))
            .stdout,
    )
    .unwrap()
}

#[test]
fn samples_meet_their_lines_kernels_and_regions() {
    let folder = Folder::new();
    folder.write("run/9_pc_sampling_stochastic.csv", SAMPLES);
    folder.write("run/9_kernel_trace.csv", KERNELS);
    let found = tables(&folder, "run");
    let top = |name: &str| json!({"name": name, "samples": 3, "stalls": {"waitcnt": 2}});
    assert_eq!(found["lines"][0], top("/src/a.hip:7"));
    assert_eq!(found["kernels"][0], top("scale"));
    assert_eq!(
        found["regions"],
        json!([top("step"), {"name": "", "samples": 1, "stalls": {}}])
    );
    assert_says(
        &folder.succeed("samples run").stdout,
        &["4 PC samples", "50.0%  waitcnt 100.0%  s_waitcnt vmcnt(0)"],
    );
    let table = rows(folder.succeed("samples run --format csv").stdout.as_bytes());
    assert_eq!(
        [&table[0]["Samples"], &table[1]["Instruction"]],
        ["2", "'=1+1"]
    );

    folder.convert("run", "run.rocprof");
    assert_eq!(
        tables(&folder, "run.rocprof")["instructions"],
        found["instructions"]
    );
    assert_says(
        &folder.convert("run", "run.pftrace").stderr,
        &["PC samples: 4"],
    );
    assert_says(
        &folder.refuse("samples run/9_kernel_trace.csv"),
        &["no PC samples"],
    );
}

#[test]
fn a_table_that_was_saved_again_reads_the_same() {
    let folder = Folder::new();
    folder.write("plain.csv", SAMPLES);
    folder.write(
        "windows.csv",
        format!("\u{feff}{}\r\n", SAMPLES.replace('\n', "\r\n")),
    );
    folder.write(
        "semicolons.csv",
        SAMPLES.replace(',', ";").replace("v0; v0;", "v0, v0,"),
    );
    folder.write("packed.csv.gz", gzip(SAMPLES.as_bytes()));
    for name in ["windows.csv", "semicolons.csv", "packed.csv.gz"] {
        assert_eq!(
            tables(&folder, name),
            tables(&folder, "plain.csv"),
            "{name}"
        );
    }
    assert_says(
        &folder.succeed("samples plain.csv").stderr,
        &["give its kernel trace too"],
    );
    folder.write("bad.csv", SAMPLES.replace("111,1,1", "111,1,one"));
    assert_says(
        &folder.refuse("samples bad.csv"),
        &["bad.csv", "line 3", "Dispatch_Id"],
    );
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_every_row_of_rocprofv3s_tables_is_a_sample() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/rocprofv3");
    for name in [
        "pc-sampling-gfx1201/r_pc_sampling_host_trap.csv",
        "sdk-doc-samples/pc_sampling_host_trap.csv",
        "sdk-doc-samples/pc_sampling_host_trap_debug.csv",
        "sdk-doc-samples/pc_sampling_stochastic_debug.csv",
    ] {
        let (folder, table) = (Folder::new(), std::fs::read(root.join(name)).unwrap());
        folder.write("in.csv", &table);
        let (found, theirs) = (tables(&folder, "in.csv"), rows(&table));
        assert_eq!(found["samples"], theirs.len());
        for row in found["instructions"].as_array().unwrap() {
            let same = theirs.iter().filter(|it| {
                row["name"] == it["Instruction"] && row["source"] == it["Instruction_Comment"]
            });
            assert_eq!(row["samples"], same.count(), "{name}: {row}");
        }
    }
}
