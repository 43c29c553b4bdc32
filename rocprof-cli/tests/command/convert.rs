use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use rocprof_core::model::Stream;
use rocprof_profile::Profile;
use serde_json::{Value, json};

use crate::events::{events, of_kinds};
use crate::program::profiled;
use crate::sample::Sample;
use crate::support::{Folder, assert_says, gzip, query, rows};

const READ_BACK: [&str; 4] = ["out.rocprof", "out.db", "out.json", "out"];

/// Two ranks on one host, the second of which hangs.
fn job(calls: bool) -> Folder {
    let folder = Folder::new();
    for (pid, hangs) in [(70, false), (81, true)] {
        let sample = Sample {
            pid,
            hangs,
            calls,
            steps: 100,
            ..Sample::default()
        };
        folder.write(&format!("job/{pid}.rocprof"), sample.capture());
    }
    folder
}

#[test]
fn a_capture_keeps_everything_across_segments() {
    let folder = Folder::with(&Sample {
        steps: 2000,
        hangs: true,
        ..Sample::default()
    });
    folder.convert("in.rocprof", "out.rocprof");
    assert!(events(&folder.path("in.rocprof")) == events(&folder.path("out.rocprof")));
    assert_eq!(folder.summary("in.rocprof"), folder.summary("out.rocprof"));
}

#[test]
fn a_capture_of_every_record_converts_to_every_format() {
    let folder = Folder::new();
    let kept = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../rocprof-core/tests/captures/0.1.rocprof"
    );
    folder.write("in.rocprof", std::fs::read(kept).unwrap());
    for format in rocprof_profile::Format::ALL {
        folder.succeed(&format!("convert in.rocprof --to {format} -o out-{format}"));
    }
    let kinds = "agent region visit mark plot launch unfinished dispatch transfer call allocation";
    // A copy gives a renamed thread its last name only at the end.
    let lines = |name| {
        of_kinds(&folder.path(name), kinds)
            .join("\n")
            .replace("loader", "")
    };
    assert_eq!(lines("in.rocprof"), lines("out-capture"));
}

#[test]
fn rocpd_and_json_keep_every_event_that_they_can_hold() {
    let kinds = "process agent region mark dispatch transfer call allocation";
    for calls in [true, false] {
        let folder = job(calls);
        for output in ["out.db", "out.json"] {
            let notes = folder.convert("job", output).stderr;
            let left_out = [
                "polls and entered contexts: 200",
                "plot points: 200",
                "launches that had not finished: 1",
            ];
            assert_says(&notes, &left_out);
            assert_eq!(
                of_kinds(&folder.path(output), kinds),
                of_kinds(&folder.path("job"), kinds)
            );
            assert_says(
                &folder.succeed(&format!("summary {output}")).stdout,
                &["cut short"],
            );
        }
    }
}

#[test]
fn every_format_gives_the_same_statistics() {
    for calls in [true, false] {
        let folder = Folder::with(&Sample {
            calls,
            ..Sample::default()
        });
        let expected = folder.summary("in.rocprof --rename");
        for output in READ_BACK {
            folder.convert("in.rocprof", output);
            let found = folder.summary(&format!("{output} --rename"));
            for table in ["kernels", "copies", "api", "regions"] {
                let columns = |summary: &Value| {
                    let rows = summary[table].as_array().unwrap().iter();
                    let row = |row: &Value| {
                        json!([row["name"], row["calls"], row["total_ns"], row["bytes"]])
                    };
                    rows.map(row).collect::<Vec<_>>()
                };
                assert_eq!(columns(&found), columns(&expected), "{output}");
            }
        }
    }
}

#[test]
fn the_csv_set_has_statistics_streams_and_regions() {
    let folder = Folder::with(&Sample::default());
    let notes = folder.convert("in.rocprof", "out").stderr;
    assert_says(&notes, &["left out of csv: arguments: 4"]);
    let subjects = [
        "hip_api",
        "kernel",
        "marker_api",
        "memory_allocation",
        "memory_copy",
    ];
    let tables = subjects.map(|name| {
        [
            format!("70_{name}_stats.csv"),
            format!("70_{name}_trace.csv"),
        ]
    });
    assert_eq!(
        folder.list("out")[..3],
        [
            ".rocprof-manifest",
            "70_agent_info.csv",
            "70_domain_stats.csv"
        ]
    );
    assert_eq!(folder.list("out")[3..], *tables.as_flattened());

    let statistics = folder.succeed("summary --format csv in.rocprof").stdout;
    assert_eq!(folder.text("out/70_kernel_stats.csv"), statistics);
    let dispatch = &rows(&folder.read("out/70_kernel_trace.csv"))[2];
    let cells = ["Agent_Id", "Stream_Id", "Kernel_Name", "Region"].map(|key| &*dispatch[key]);
    assert_eq!(cells, ["Agent 2", "2", "relu(float*)", "fetch"]);
    assert_eq!(
        rows(&folder.read("out/70_agent_info.csv"))[1]["Cu_Count"],
        "304"
    );

    folder.convert("in.rocprof --kernel gemm", "out");
    assert!(!folder.path("out/70_memory_copy_trace.csv").exists());
}

#[test]
fn the_databases_views_lose_no_row() {
    let folder = job(true);
    folder.convert("job", "out.db");
    let one = |sql: &str| query(&folder.path("out.db"), sql).join(",");
    let counts = [
        ("kernels", "600"),
        ("memory_copies", "200"),
        ("memory_allocations", "200"),
        ("samples", "200"),
        ("regions WHERE category LIKE 'MARKER%'", "603"),
        ("regions WHERE category LIKE 'HIP%'", "801"),
        ("threads", "4"),
        ("pragma_foreign_key_check", "0"),
    ];
    for (view, count) in counts {
        assert_eq!(
            one(&format!("SELECT count(*) FROM {view}")),
            count,
            "{view}"
        );
    }
    let first_step =
        "SELECT region || ' ' || stream FROM kernels WHERE pid = 81 ORDER BY id LIMIT 3";
    assert_eq!(one(first_step), "gemm compute,step compute,fetch Stream 2");
    assert_eq!(
        one("SELECT name || total_duration FROM top_kernels"),
        "matmul(float*)50000.0,relu(float*)16000.0"
    );
}

#[test]
fn any_name_stays_text_in_every_output() {
    let name = "=a \"b\",\n\x1b[2J'); --\\".to_owned();
    let symbol = format!("@{}", "k".repeat(100_000));
    let folder = Folder::with(&Sample {
        step: name.clone(),
        symbol: symbol.clone(),
        ..Sample::default()
    });
    for output in READ_BACK {
        folder.convert("in.rocprof", output);
        let summary = folder.summary(output);
        // A table can be printed on a terminal, so it spells the escape out.
        let spelled = name.replace('\x1b', if output == "out" { "\\u{1b}" } else { "\x1b" });
        assert_eq!(summary["regions"][0]["name"], spelled, "{output}");
        assert!(summary["kernels"][1]["name"] == symbol, "{output}");
    }
    for table in folder.list("out") {
        let text = folder.text(&format!("out/{table}"));
        let cells = rows(text.as_bytes())
            .into_iter()
            .flat_map(|row| row.into_values());
        assert!(
            !text.contains('\x1b') && cells.into_iter().all(|cell| !cell.starts_with(['=', '@']))
        );
    }
    folder.convert("in.rocprof", "out.trace.json");
    let trace: Value = serde_json::from_slice(&folder.read("out.trace.json")).unwrap();
    assert!(
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .any(|event| event["name"] == name)
    );
    for options in [
        "",
        "--by region",
        "--by region --format csv",
        "--format json",
    ] {
        let printed = folder
            .succeed(&format!("summary in.rocprof {options}"))
            .stdout;
        assert!(
            printed.contains("[2J") && !printed.contains('\x1b'),
            "{options}"
        );
    }
}

#[test]
fn any_format_may_be_gzipped_and_have_any_name() {
    let folder = Folder::with(&Sample::default());
    for output in READ_BACK {
        folder.convert("in.rocprof", output);
    }
    for file in [
        "out.rocprof",
        "out.db",
        "out.json",
        "out/70_kernel_trace.csv",
    ] {
        folder.write("plain", folder.read(file));
        folder.write("packed", gzip(&folder.read(file)));
        let expected = folder.summary("plain");
        assert_eq!(expected["totals"]["dispatches"], 6);
        assert_eq!(folder.summary("packed"), expected);
    }
}

#[test]
fn a_run_beside_its_exports_counts_once() {
    let folder = Folder::with(&Sample::default());
    for output in [
        "in.db",
        "in.json",
        "in_csv",
        "in.pftrace",
        "in.copy.rocprof",
    ] {
        folder.convert("in.rocprof", output);
    }
    assert_eq!(folder.summary(". in.rocprof"), folder.summary("in.rocprof"));
    let notes = [
        "skipped ./in.db: the same run is read from ./in.rocprof",
        "Perfetto",
    ];
    assert_says(&folder.succeed("summary .").stderr, &notes);
}

#[test]
fn an_output_is_written_whole_or_not_at_all() {
    let folder = Folder::with(&Sample::default());
    folder.write(
        "bad.csv",
        "Kernel_Name,Start_Timestamp,End_Timestamp\nk,1,x\n",
    );
    let files = [
        "out.db",
        "out.json",
        "out.pftrace",
        "out.rocprof",
        "out.trace.json",
    ];
    for output in files {
        folder.write(output, "earlier");
        folder.refuse(&format!("convert in.rocprof bad.csv -o {output}"));
        assert_eq!(folder.text(output), "earlier");
    }
    folder.refuse("convert in.rocprof bad.csv -o out --to csv");
    assert_eq!(folder.list(".")[..2], ["bad.csv", "in.rocprof"]);
    assert_eq!(folder.list(".")[2..], files);
}

#[test]
fn a_bad_output_is_refused_by_name() {
    let folder = Folder::with(&Sample::default());
    folder.convert("in.rocprof", "tables");
    for (arguments, reason) in [
        ("in.rocprof -o in.rocprof", "also an input"),
        ("tables -o tables --to csv", "also an input"),
        ("in.rocprof -o out.txt", "does not determine a format"),
        (
            "in.rocprof -o missing/out.db",
            "missing/out.db: No such file",
        ),
        ("in.rocprof -o in.rocprof/x --to csv", "Not a directory"),
    ] {
        assert_says(&folder.refuse(&format!("convert {arguments}")), &[reason]);
    }
}

#[test]
fn an_interrupted_conversion_leaves_nothing() {
    let folder = Folder::with(&Sample::default());
    // Gzip members can be joined, and so can profiles: this takes minutes to convert.
    folder.write(
        "in.rocprof",
        gzip(&folder.read("in.rocprof")).repeat(100_000),
    );
    let mut child = folder
        .command("convert in.rocprof -o out.json")
        .spawn()
        .unwrap();
    while folder.list(".").len() == 1 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    let kill = Command::new("sh")
        .args(["-c", &format!("kill {}", child.id())])
        .status();
    assert!(kill.unwrap().success());
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(folder.list("."), ["in.rocprof"]);
}

#[test]
fn a_capture_keeps_a_name_that_a_stream_got_after_its_last_work() {
    let folder = profiled(|program| {
        program.kernel(0, "gemm", 10);
        let process = program.writer.thread(0).unwrap().thread().process.clone();
        program
            .writer
            .stream(&Stream::new(process, 1, "late").into());
    });
    folder.convert("in.rocprof", "out.rocprof");
    let profile = Profile::open([folder.path("out.rocprof")]).unwrap();
    let stream = profile.dispatches().unwrap()[0].stream.clone().unwrap();
    assert_eq!(&*stream.name.get(), "late");
}
