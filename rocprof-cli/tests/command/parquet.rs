//! Parquet tables, and the manual's queries on them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::job::{Job, Link};
use crate::sample::Sample;
use crate::support::{Folder, assert_says};

const MANUAL: &str = include_str!("../../../docs/parquet.md");

/// Each table's name and its own columns, as the manual lists them.
fn documented_tables() -> Vec<(&'static str, Vec<&'static str>)> {
    let (_, rest) = MANUAL.split_once("| Table |").unwrap();
    let lines = rest.lines().skip(2).take_while(|line| !line.is_empty());
    let quoted = |cell: &'static str| cell.split('`').skip(1).step_by(2);
    let table = |line: &'static str| {
        let cells: Vec<_> = line.split('|').collect();
        (quoted(cells[1]).next().unwrap(), quoted(cells[3]).collect())
    };
    lines.map(table).collect()
}

/// Two hosts convert their own ranks at once, into `tables`.
fn convert_on_each_host(folder: &Folder) {
    let start = |ranks| {
        let line = format!("convert job -o tables --to parquet --rank {ranks}");
        folder.command(&line).stderr(Stdio::null()).spawn().unwrap()
    };
    for mut child in ["0,1,2,3", "4,5,6"].map(start) {
        assert!(child.wait().unwrap().success());
    }
}

fn job(link: Link) -> Job {
    Job {
        ranks: 7,
        link,
        load: "it's \"größe\"/\n;",
        waves: Some(64.0),
        pace: |rank, what| {
            if (rank, what) == (5, "forward") {
                1.3
            } else {
                1.0
            }
        },
        ..Job::default()
    }
}

#[test]
fn hosts_write_their_own_files_into_one_folder() {
    let folder = Folder::new();
    job(Link::Nccl).write(&folder, "job");
    convert_on_each_host(&folder);
    // A second conversion replaces the files of the first.
    folder.succeed("convert job -o tables --to parquet");

    let mut tables: Vec<_> = documented_tables().into_iter().map(|it| it.0).collect();
    tables.sort_unstable();
    assert_eq!(folder.list("tables"), tables);
    for table in tables {
        assert_eq!(
            folder.list(&format!("tables/{table}")),
            ["host=node0", "host=node1"]
        );
        let files = folder.list(&format!("tables/{table}/host=node1"));
        assert_eq!(
            files,
            [4, 5, 6].map(|it| format!("100{it}-2000000000000.parquet"))
        );
    }
}

#[test]
fn a_failed_conversion_leaves_no_file_and_what_is_left_out_is_counted() {
    let folder = Folder::with(&Sample::default());
    let printed = folder.succeed("convert in.rocprof -o good --to parquet");
    assert_says(
        &printed.stderr,
        &["left out of parquet: memory operations: 2"],
    );

    folder.write("bad/nesting", "in the way");
    let message = folder.refuse("convert in.rocprof -o bad --to parquet");
    assert_says(&message, &["bad/nesting/host=node1"]);
    assert!(folder.list("bad/kernels/host=node1").is_empty());
}

/// The statements of the first block of SQL under a heading.
fn sql(heading: &str) -> Vec<String> {
    let (_, rest) = MANUAL.split_once(&format!("### {heading}\n")).unwrap();
    let (block, _) = rest
        .split_once("```sql")
        .unwrap()
        .1
        .split_once("```")
        .unwrap();
    let statements = block.split(';').map(str::trim);
    statements
        .filter(|it| !it.is_empty())
        .map(Into::into)
        .collect()
}

/// The rows of each statement.
fn run_in(engine: &str, folder: &Folder, statements: &[String]) -> Vec<Value> {
    folder.write("statements.json", json!(statements).to_string());
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/outside/sql_query.py");
    let output = Command::new("python3")
        .arg(script)
        .arg(engine.to_lowercase())
        .stdin(File::open(folder.path("statements.json")).unwrap())
        .current_dir(folder.path("tables"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn unordered<'a>(rows: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    rows.into_iter().map(Value::to_string).collect()
}

fn agrees_with_the_summary(engine: &str, link: Link) {
    let folder = Folder::new();
    job(link).write(&folder, "job");
    convert_on_each_host(&folder);
    // Another job's process, with every kind of event, and more rows than one row group has.
    let sample = Sample {
        steps: 22_000,
        hangs: true,
        step: "gemm".into(),
        ..Sample::default()
    };
    folder.write("other.rocprof", sample.capture());
    folder.succeed("convert other.rocprof -o tables --to parquet");
    let summary = folder.summary("job other.rocprof --whole-run");

    let file = |table: &str| match engine {
        "Spark" => format!("parquet.`{}`", folder.path("tables").join(table).display()),
        _ => format!("'{table}/*/*.parquet'"),
    };
    let mut statements = sql(&format!("In {engine}"));
    let views = statements.len();
    statements.extend(["The summary", "Each region's kernels"].map(sql).concat());
    statements.extend([
        format!(
            "SELECT count(*), sum(value) FROM {} WHERE rank = 5",
            file("counters")
        ),
        format!(
            "SELECT count(*), max(value), max(arguments) FROM {}",
            file("marks")
        ),
        format!(
            "SELECT count(DISTINCT process), max(host) FROM {}",
            file("processes")
        ),
        "SELECT count(*) FROM kernels k JOIN regions r ON k.process = r.process \
         AND k.region_id = r.id AND k.launch_ns >= r.start_ns"
            .into(),
    ]);
    let describe = |(table, _): &(&str, _)| format!("DESCRIBE SELECT * FROM {}", file(table));
    statements.extend(documented_tables().iter().map(describe));
    statements.extend(sql("The straggler"));
    let answers = run_in(engine, &folder, &statements);
    let [
        totals,
        regions,
        counters,
        marks,
        processes,
        joined,
        schemas @ ..,
        straggler,
    ] = &answers[views..]
    else {
        panic!("{answers:?}");
    };

    let rows = |table: &str| summary[table].as_array().unwrap().iter();
    let expected = ["regions", "kernels", "copies", "api"]
        .into_iter()
        .flat_map(|kind| {
            let finished = rows(kind).filter(|it| it["calls"] != 0);
            finished.map(move |it| {
                json!([
                    kind,
                    it["name"],
                    it["calls"],
                    it["total_ns"],
                    it["min_ns"],
                    it["max_ns"]
                ])
            })
        });
    assert_eq!(
        unordered(totals.as_array().unwrap()),
        unordered(&Vec::from_iter(expected))
    );
    let launching = rows("regions").filter(|it| it["kernels"] != 0);
    let expected = launching.map(|it| json!([it["name"], it["kernels"], it["gpu_ns"]]));
    assert_eq!(
        unordered(regions.as_array().unwrap()),
        unordered(&Vec::from_iter(expected))
    );

    let counted = if link == Link::Nccl { 200 } else { 100 };
    assert_eq!(*counters, json!([[counted, f64::from(counted) * 64.0]]));
    assert_eq!(*marks, json!([[44_000, 0.5, r#"{"batch":-1}"#]]));
    assert_eq!(*processes, json!([[8, "node1"]]));
    assert_eq!(joined[0][0], summary["totals"]["dispatches"]);
    for ((table, columns), schema) in documented_tables().into_iter().zip(schemas) {
        let found = Vec::from_iter(schema.as_array().unwrap().iter().map(|it| &it[0]));
        assert_eq!(
            found,
            [&["process", "rank"], &*columns, &["host"]].concat(),
            "{table}"
        );
    }

    let named = &summary["job"]["stragglers"][0];
    let nanos = |key: &str| named["cause"][key].as_f64().unwrap();
    assert_eq!(named["label"], "rank 5");
    let lag = named["lag_ns"].as_f64();
    let expected = json!([
        5,
        "node1",
        lag,
        "step/forward",
        "gpu",
        nanos("max_ns") - nanos("median_ns")
    ]);
    assert_eq!(straggler[0], expected);
}

#[test]
#[ignore = "needs Python's duckdb"]
fn outside_duckdb_agrees_with_the_summary() {
    agrees_with_the_summary("DuckDB", Link::Mpi);
}

#[test]
#[ignore = "needs Java, and Python's pyspark"]
fn outside_spark_agrees_with_the_summary() {
    agrees_with_the_summary("Spark", Link::Nccl);
}
