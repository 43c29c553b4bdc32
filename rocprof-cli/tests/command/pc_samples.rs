//! `rocprof-rs samples`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use rocprof_core::capture::Writer;
use rocprof_core::model::{Piece, Sample, Whole};
use rocprof_profile::Profile;
use serde_json::{Value, json};
use test_support::stdout_of;

use crate::support::{Folder, assert_says, gzip, rows};

pub(crate) const SAMPLES: &str = "\
Sample_Timestamp,Exec_Mask,Dispatch_Id,Instruction,Instruction_Comment,Correlation_Id,Wave_Issued_Instruction,Instruction_Type,Stall_Reason,Wave_Count
110,1,1,s_waitcnt vmcnt(0),/src/a.hip:7,5,0,X,ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_WAITCNT,4
111,1,1,s_waitcnt vmcnt(0),/src/a.hip:7,5,0,X,ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_WAITCNT,4
112,1,1,\"v_add_f32 v0, v0, v1\",/src/a.hip:7,5,1,X,ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_OTHER_WAIT,4
310,1,2,=1+1,,6,1,X,,4
";

pub(crate) const KERNELS: &str = "\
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

/// Two kernels, one with an inlined function, and the other with one that is called.
const PTX: &str = r#".version 8.0
.target sm_90
.address_size 64
.file 1 "/src/a.cu"
.file 2 "/src/b.h"
.func far(.param .u64 at) .noreturn {
    .reg .u64 %at;
    .loc 2 30 0
    ld.param.u64 %at, [at];
    st.u32 [%at], 3;
    .loc 2 31 0
    trap;
}
.visible .entry first(.param .u64 at) {
    .reg .u64 %at;
    .reg .f32 %x;
    .loc 1 4 0
    ld.param.u64 %at, [at];
    ld.global.f32 %x, [%at];
    .loc 1 5 0
    .loc 2 20 0, function_name $near, inlined_at 1 5 0
    cos.approx.f32 %x, %x;
    .loc 1 6 0
    st.global.f32 [%at], %x;
    ret;
}
.visible .entry second(.param .u64 at) {
    .reg .u64 %at;
    .loc 1 12 0
    ld.param.u64 %at, [at];
    call far, (%at);
    ret;
}
.section .debug_str { $near: .b8 110, 0 }
"#;

/// A capture with `cubin`, and one sample at each of `places`.
fn capture_of(cubin: &[u8], places: &[(&str, u64)]) -> Vec<u8> {
    const CHECKSUM: u64 = 0xfedc_ba98_7654_3210;
    let (mut writer, mut capture) = (Writer::new(Arc::default()), Vec::new());
    Piece::cut(&Whole::Code(CHECKSUM), cubin).for_each(|piece| writer.piece(&piece));
    for &(function, offset) in places {
        let mut sample = Sample::default();
        (sample.count, sample.instruction.code_object) = (1, CHECKSUM);
        sample.instruction.function = Some(function.into());
        sample.instruction.offset = Some(offset);
        writer.sample(&sample);
    }
    writer.flush(|block| capture.extend(block.bytes));
    capture
}

#[test]
fn a_cubin_without_lines_or_text_gives_addresses_and_advice() {
    let folder = Folder::new();
    folder.write("in.rocprof", capture_of(b"\x7fELF", &[("_Z1kv", 0x20)]));
    let printed = folder.succeed("samples in.rocprof");
    assert_says(&printed.stdout, &["k()+0x20"]);
    assert_says(&printed.stderr, &["nvdisasm", "-lineinfo"]);
}

#[test]
#[ignore = "needs ptxas and nvdisasm in the first of CUDA_TOOLKITS"]
fn outside_a_cubin_has_the_text_and_lines_that_nvdisasm_lists() {
    let toolkits = env::var_os("CUDA_TOOLKITS").unwrap();
    let toolkit = env::split_paths(&toolkits).next().unwrap();
    let folder = Folder::new();
    let run = |program: &str, line: &str| {
        let mut command = Command::new(toolkit.join("bin").join(program));
        stdout_of(command.args(line.split(' ')).current_dir(folder.path(".")))
    };
    folder.write("a.ptx", PTX);
    run("ptxas", "-arch=sm_90 -lineinfo a.ptx -o a.cubin");

    let listing = run("nvdisasm", "-c -g -ndf a.cubin");
    let (mut places, mut expected) = (Vec::new(), BTreeMap::new());
    let (mut function, mut source) = ("", String::new());
    for line in listing.lines().map(str::trim) {
        if let Some(name) = line.strip_prefix(".text.") {
            function = name.trim_end_matches(':');
        } else if let Some(place) = line.strip_prefix("//## File \"") {
            source = place.replace("\", line ", ":");
        } else if let Some((offset, text)) =
            line.strip_prefix("/*").and_then(|it| it.split_once("*/"))
        {
            let offset = u64::from_str_radix(offset, 16).unwrap();
            let text = text.trim_end_matches(';').trim();
            places.push((function, offset));
            expected.insert(
                format!("{function}+{offset:#x}"),
                [text.into(), source.clone()],
            );
        }
    }
    let cubin = fs::read(folder.path("a.cubin")).unwrap();
    folder.write("in.rocprof", capture_of(&cubin, &places));
    let mut command = folder.command("samples in.rocprof --format csv");
    let found = rows(stdout_of(command.env("CUDA_HOME", &toolkit)).as_bytes()).into_iter();
    let found: BTreeMap<_, _> = found
        .map(|row| {
            (
                row["Address"].clone(),
                ["Instruction", "Source"].map(|it| row[it].clone()),
            )
        })
        .collect();
    assert_eq!(found, expected);
    for source in ["/src/a.cu:6", "/src/a.cu:12", "/src/b.h:20", "/src/b.h:31"] {
        assert!(found.values().any(|it| it[1] == source), "{source}");
    }

    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut damaged = cubin.clone();
        (0..30).for_each(|_| damaged[rng.usize(..cubin.len())] = rng.u8(..));
        folder.write("in.rocprof", capture_of(&damaged, &places));
        let samples = Profile::open([folder.path("in.rocprof")])
            .unwrap()
            .samples();
        assert_eq!(samples.unwrap().total(), places.len() as u64);
    }
}
