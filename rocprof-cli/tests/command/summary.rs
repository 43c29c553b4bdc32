use serde_json::json;

use crate::program::{Program, profiled};
use crate::sample::Sample;
use crate::support::{Folder, assert_says, columns, rows};

#[test]
fn kernels_have_rocprofv3s_statistics() {
    let printed = Folder::with(&Sample::default()).succeed("summary --format csv in.rocprof");
    let expected = r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev"
"gemm",2,500000,250000.000000,75.76,200000,300000,70710.678119
"relu(float*)",4,160000,40000.000000,24.24,30000,50000,11547.005384
"#;
    assert_eq!((&*printed.stdout, &*printed.stderr), (expected, ""));
}

#[test]
fn a_region_counts_the_kernels_of_those_nested_in_it() {
    let summary = Folder::with(&Sample::default()).summary("in.rocprof");
    let regions = summary["regions"].as_array().unwrap().iter();
    let found =
        regions.map(|row| json!([row["name"], row["total_ns"], row["kernels"], row["gpu_ns"]]));
    let expected = [
        json!(["step", 1_600_000, 4, 600_000]),
        json!(["fetch", 1_300_000, 2, 60_000]),
        json!(["gemm", 100_000, 2, 500_000]),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    assert_eq!(summary["regions"][1]["busy_ns"], 80_000);
    assert_eq!(summary["regions"][2]["flops_per_second"], 8e9);
    assert_eq!(summary["copies"][0]["bytes"], 8192);
    assert_eq!(summary["api"][0]["calls"], 6);
}

#[test]
fn a_recursive_regions_time_counts_once() {
    fn descend(program: &mut Program, depth: u32) {
        program.region("solve", |program| match depth {
            0 => program.now += 100,
            _ => program.region("split", |program| descend(program, depth - 1)),
        });
    }
    let work = |program: &mut Program| {
        descend(program, 3);
        descend(program, 0);
    };
    let folder = profiled(work);
    let regions = |input| {
        columns(
            &folder.summary(input)["regions"],
            "name calls total_ns max_ns",
        )
    };
    let expected = json!([
        ["solve", 5, 200_000, 100_000],
        ["split", 3, 100_000, 100_000]
    ]);
    assert_eq!(regions("in.rocprof"), expected);
    let table = folder.succeed("summary in.rocprof --by region --format csv");
    assert_eq!(
        rows(table.stdout.as_bytes())[0]["TotalDurationNs"],
        "200000"
    );
    folder.write("other.rocprof", Program::run(8, work));
    assert_eq!(regions(".")[0], json!(["solve", 10, 400_000, 100_000]));
}

#[test]
fn views_rename_spell_and_group() {
    let folder = Folder::with(&Sample::default());
    let column = |options: &str, key: &str| {
        let summary = folder.summary(&format!("in.rocprof {options}"));
        let rows = summary["kernels"].as_array().unwrap().iter();
        let cells: Vec<_> = rows.map(|row| row[key].as_str().unwrap()).collect();
        cells.join("; ")
    };
    assert_eq!(column("--rename", "name"), "gemm; step; fetch");
    assert_eq!(column("--names mangled", "name"), "gemm; _Z4reluPf.kd");
    assert_eq!(column("--names truncated", "name"), "gemm; relu");
    assert_eq!(column("--group-by device", "group"), "GPU 0; GPU 0; GPU 1");
    assert_says(&column("--group-by queue", "group"), &["GPU 1 queue 4"]);
    let streams = column("--group-by stream", "group");
    assert_says(&streams, &["GPU 0 stream 1 (compute)", "GPU 1 stream 2"]);
}

#[test]
fn a_whole_run_reports_that_nothing_is_missing() {
    let printed = Folder::with(&Sample::default()).succeed("summary in.rocprof");
    let parts = [
        "train (pid 70, rank 0, on node1), 2.50 ms, traced by a test on 2 × gfx942",
        "6 regions, 2 visits, 2 marks, 2 plot points, 8 launches, 6 kernels, 2 copies",
        "Nothing was dropped, unfinished or unattributed.",
    ];
    assert_says(&printed.stdout, &parts);
}

#[test]
fn a_hang_names_the_open_regions_and_the_unfinished_kernel() {
    let folder = Folder::with(&Sample {
        hangs: true,
        ..Sample::default()
    });
    let notes = [
        "the run was cut short",
        "still open: step/wait in thread 70 (main), since 490 µs before the end",
        "still open: load in thread 71 (worker)",
        "not finished: relu(float*) on stream 1, launched by thread 70 (main) in step/wait",
    ];
    assert_says(&folder.succeed("summary in.rocprof").stdout, &notes);
    for other in ["summary --format csv", "convert -o out.pftrace"] {
        let printed = folder.succeed(&format!("{other} in.rocprof"));
        assert_says(&printed.stderr, &notes);
    }
    let summary = folder.summary("in.rocprof");
    assert_eq!(summary["runs"][0]["ending"], "cut_short");
    assert_eq!(summary["totals"]["open_regions"], 3);
    assert_eq!(summary["regions"][0]["calls"], 2, "open ones do not count");
}

#[test]
fn damage_is_reported_and_the_rest_is_read() {
    let sample = Sample {
        steps: 2000,
        ..Sample::default()
    };
    let mut capture = sample.capture();
    capture[1000] ^= 1;
    let folder = Folder::new();
    folder.write("in.rocprof", capture);
    let printed = folder.succeed("summary in.rocprof");
    assert_says(&printed.stdout, &["the input is damaged", "from byte 0"]);
    let marks = folder.summary("in.rocprof")["totals"]["marks"].as_u64();
    assert!((1000..2000).contains(&marks.unwrap()), "{marks:?}");
}

#[test]
fn a_folder_of_ranks_adds_up() {
    let folder = Folder::new();
    for pid in [70, 81] {
        let sample = Sample {
            pid,
            ..Sample::default()
        };
        folder.write(&format!("job/{pid}.rocprof"), sample.capture());
    }
    let summary = folder.summary("job");
    assert_eq!(summary["runs"][1]["rank"], 1);
    assert_eq!(summary["kernels"][0]["calls"], 4);
}

#[test]
fn bad_input_is_refused_by_name() {
    let folder = Folder::new();
    folder.write("empty.rocprof", "");
    let message = folder.refuse("summary empty.rocprof");
    assert_says(&message, &["empty.rocprof", "is empty"]);
    let message = folder.refuse("summary missing.rocprof");
    assert_says(&message, &["missing.rocprof", "No such file"]);
}

#[test]
fn long_kernel_names_are_told_apart_on_a_terminal() {
    let name = |operation| {
        format!(
            "void {}apply<std::{operation}<float> >(int)",
            "scope::".repeat(20)
        )
    };
    let folder = crate::program::profiled(|program| {
        program.kernel(0, &name("plus"), 20);
        program.kernel(0, &name("minus"), 10);
    });
    for command in ["summary in.rocprof", "diff in.rocprof in.rocprof"] {
        let table = folder.succeed(command).stdout;
        assert_says(
            &table,
            &["  apply<plus<float>>\n", "  apply<minus<float>>\n"],
        );
        let whole = folder.succeed(&format!("{command} --by kernel")).stdout;
        assert_says(&whole, &[&name("minus")]);
    }
}
