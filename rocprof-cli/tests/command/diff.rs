//! `diff`, and its gate. The gate's error rates are tested beside its statistics, in the library.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::job::{Job, Link};
use crate::sample::Sample;
use crate::support::{Folder, assert_says};

fn single() -> Job {
    Job {
        ranks: 1,
        link: Link::None,
        ..Job::default()
    }
}

/// A folder with `before` in `a` and `after` in `b`, whose noise differs.
fn pair(before: &Job, after: Job) -> Folder {
    let folder = Folder::new();
    before.write(&folder, "a");
    Job { number: 9, ..after }.write(&folder, "b");
    folder
}

fn diff(folder: &Folder, arguments: &str) -> Value {
    let printed = folder.run(&format!("diff --format json {arguments}"));
    serde_json::from_str(&printed.stdout).expect(&printed.stderr)
}

/// The name, measure and verdict of all that changed, in the order of the names.
fn changed(diff: &Value) -> Vec<String> {
    let changes = diff["changes"].as_array().unwrap().iter();
    let words = |it: &Value| ["name", "measure", "verdict"].map(|key| it[key].to_string());
    let changes = changes.filter(|it| it["verdict"] != "same");
    let mut lines: Vec<_> = changes
        .map(|it| words(it).join(" ").replace('"', ""))
        .collect();
    lines.sort();
    lines
}

fn slower_kernel() -> Job {
    Job {
        pace: |_, what| if what == "forward" { 1.1 } else { 1.0 },
        ..single()
    }
}

#[test]
fn an_unchanged_program_passes() {
    let printed = pair(&single(), single()).succeed("diff a b --fail-above 5%");
    assert_says(
        &printed.stdout,
        &["Before: 1 run. After: 1 run.", "Passed: no time rose"],
    );
}

#[test]
fn a_slower_kernel_fails_with_the_regions_that_it_is_in() {
    let folder = pair(&single(), slower_kernel());
    let expected = [
        "forward gpu_time higher",
        "gemm(float*) gpu_time higher",
        "step gpu_time higher",
        "step host_time higher",
        "sync host_time higher",
    ];
    assert_eq!(changed(&diff(&folder, "a b")), expected);
    let failure = &diff(&folder, "a b --by kernel --fail-above 5%")["gate"]["failures"][0];
    assert!(
        (failure["change"].as_f64().unwrap() - 0.1).abs() < 0.01,
        "{failure}"
    );

    let printed = folder.run("diff a b --fail-above 5%");
    assert_eq!(printed.status, Some(1));
    assert_says(
        &printed.stdout,
        &["FAILS  GPU  gemm(float*)", "Failed: 5 of"],
    );
    folder.succeed("diff a b");
    folder.succeed("diff a b --fail-above 15%");
    folder.succeed("diff a b --fail-above 5% --region load");
    let printed = folder.succeed("diff b a --fail-above 5%");
    assert_says(&printed.stdout, &["faster  GPU  gemm(float*)"]);
}

#[test]
fn a_closed_pipe_does_not_pass_a_failed_gate() {
    let folder = pair(&single(), slower_kernel());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command("diff a b --fail-above 5%");
    let status = command.stdout(Stdio::from(writer)).status().unwrap();
    assert_eq!(status.code(), Some(1));
}

#[test]
fn too_few_samples_are_said_to_be() {
    let short = |job| Job { steps: 3, ..job };
    let folder = pair(&short(single()), short(slower_kernel()));
    let printed = folder.run("diff a b --fail-above 5%");
    assert_eq!(printed.status, Some(3));
    assert_says(&printed.stdout, &["Undecided", "too few samples"]);
}

#[test]
fn new_and_vanished_names_are_listed_and_rebuilt_kernels_are_not() {
    let before = Job {
        symbol: "__omp_offloading_34_8975356_saxpy_l8.kd",
        ..single()
    };
    let rebuilt = Job {
        load: "fetch",
        symbol: "__omp_offloading_fd02_c15_saxpy_l11.kd",
        ..single()
    };
    let found = changed(&diff(&pair(&before, rebuilt), "a b"));
    assert_eq!(found, ["fetch host_time new", "load host_time vanished"]);
    let found = changed(&diff(&pair(&before, single()), "a b"));
    let expected = [
        "__omp_offloading_34_8975356_saxpy_l8 gpu_time vanished",
        "gemm(float*) gpu_time new",
    ];
    assert_eq!(found, expected);
}

#[test]
fn kernels_that_are_shown_under_one_name_are_compared_separately() {
    let folder = Folder::with(&Sample {
        symbol: "gemm".into(),
        ..Sample::default()
    });
    let expected = [
        "gemm [32 registers] gpu_time too_few",
        "gemm [_Z6matmulPf.kd] gpu_time too_few",
    ];
    let found = diff(&folder, "in.rocprof in.rocprof --by kernel");
    assert_eq!(changed(&found), expected);
}

#[test]
fn a_capture_compares_with_rocprofv3s_tables() {
    let folder = pair(&single(), slower_kernel());
    folder.convert("b", "tables");
    let found = diff(&folder, "a tables --by kernel");
    assert_eq!(changed(&found), ["gemm(float*) gpu_time higher"]);
}

#[test]
fn counters_are_compared_and_fail_no_gate() {
    let counting = |waves| Job {
        waves: Some(waves),
        ..single()
    };
    for (before, after, change) in [(64.0, 96.0, json!(0.5)), (0.0, 5.0, json!(null))] {
        let folder = pair(&counting(before), counting(after));
        let found = diff(&folder, "a b --by kernel");
        assert_eq!(changed(&found), ["gemm(float*) counter higher"]);
        let rounded = found["changes"][0]["change"]
            .as_f64()
            .map(|it| (it * 1e6).round() / 1e6);
        assert_eq!(json!(rounded), change);
        let printed = folder.succeed("diff a b --fail-above 5%");
        assert_says(&printed.stdout, &["higher  region  SQ_WAVES of forward"]);
    }
}

#[test]
fn repeated_runs_are_not_mistaken_for_ranks() {
    for is_numbered in [true, false] {
        let folder = Folder::new();
        for number in 0..4 {
            let job = Job {
                number,
                is_numbered,
                steps: 10,
                ..Job::default()
            };
            job.write(
                &folder,
                &format!("{}/{number}", if number < 3 { "a" } else { "b" }),
            );
            Job {
                number,
                is_numbered,
                ..single()
            }
            .write(&folder, &format!("c/{number}"));
        }
        let headline = "Before: 3 runs of 8 processes. After: 1 run of 8 processes.";
        assert_says(&folder.succeed("diff a b").stdout, &[headline]);
        assert_eq!(diff(&folder, "b c")["runs"], json!([1, 4]));
    }
}

#[test]
fn markdown_keeps_names_as_text() {
    for (load, cell) in [
        ("<img src=x> @all *#1*", "| `<img src=x> @all *#1*` |"),
        (
            "a|`b`\n<i>",
            "| <code>a&#124;&#96;b&#96;&#92;n&#60;i&#62;</code> |",
        ),
    ] {
        let folder = pair(
            &single(),
            Job {
                load,
                ..slower_kernel()
            },
        );
        let printed = folder.run("diff a b --format markdown --fail-above 5%");
        assert_says(&printed.stdout, &["**Failed: ", "| **FAILS** |", cell]);
        let mut rows = printed.stdout.lines().filter(|line| line.starts_with('|'));
        assert!(rows.all(|row| row.matches('|').count() == 9));
    }
}

#[test]
fn bad_usage_and_empty_input_are_refused() {
    let folder = pair(
        &single(),
        Job {
            steps: 0,
            ..single()
        },
    );
    for limit in ["5", "0.05", "x%", "nan%", "=-1%"] {
        let separator = if limit.starts_with('=') { "" } else { " " };
        let message = folder.refuse(&format!("diff a a --fail-above{separator}{limit}"));
        assert_says(&message, &["such as 5%"]);
    }
    assert_says(
        &folder.refuse("diff a b"),
        &["b: it has no finished region"],
    );
    assert_says(&folder.refuse("diff a missing"), &["missing"]);
}
