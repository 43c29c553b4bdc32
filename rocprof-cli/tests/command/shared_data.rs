//! Files from real AMD GPUs and tools, in `../shared` beside the checkout.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rocprof_profile::Profile;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::events::of_kinds;
use crate::import::attributions;
use crate::sample::Sample;
use crate::support::{Folder, assert_says, query, rows};

pub(crate) fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../shared")
        .join(path)
}

/// A folder in which `data` leads to the shared files.
pub(crate) fn with_data() -> Folder {
    let folder = Folder::new();
    std::os::unix::fs::symlink(shared("data").canonicalize().unwrap(), folder.path("data"))
        .unwrap();
    folder
}

/// Calls and nanoseconds by name, of kernels and copies.
fn totals(summary: &Value) -> BTreeMap<String, (u64, u64)> {
    let rows = ["kernels", "copies"]
        .into_iter()
        .flat_map(|table| summary[table].as_array().unwrap());
    rows.map(named_total).collect()
}

fn named_total(row: &Value) -> (String, (u64, u64)) {
    let number = |key: &str| row[key].as_u64().unwrap();
    (
        row["name"].as_str().unwrap().to_owned(),
        (number("calls"), number("total_ns")),
    )
}

#[test]
#[ignore = "needs ../shared"]
fn statistics_equal_amds_to_the_printed_digit() {
    let folder = with_data();
    let sorted = |table: String| {
        let mut lines: Vec<_> = table.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    for (run, tables) in [
        ("stats-gfx950-wave/3785403", &["kernel", "domain"][..]),
        (
            "stats-gfx950-pa-mqa-logits-fp4/discover",
            &["kernel", "domain"],
        ),
        ("simulated-streams/sim", &["kernel"]),
    ] {
        let amds =
            |table: &str| sorted(folder.text(&format!("data/rocprofv3/{run}_{table}_stats.csv")));
        let trace = format!("data/rocprofv3/{run}_kernel_trace.csv");
        let printed = folder.succeed(&format!("summary --format csv {trace}"));
        assert_eq!(sorted(printed.stdout), amds("kernel"), "{run}");
        folder.write("7_kernel_trace.csv", folder.read(&trace));
        folder.convert("7_kernel_trace.csv", "out");
        for table in tables {
            assert_eq!(
                sorted(folder.text(&format!("out/7_{table}_stats.csv"))),
                amds(table),
                "{run}"
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn json_totals_equal_the_sums_of_its_records() {
    let (folder, case) = (with_data(), "data/rocprofv3/json-gfx950-training");
    let expected: Value =
        serde_json::from_slice(&folder.read(&format!("{case}/totals.json"))).unwrap();
    let expected: BTreeMap<_, _> = expected["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .map(named_total)
        .collect();
    assert_eq!(
        totals(&folder.summary(&format!("{case}/908_results.json.gz"))),
        expected
    );
}

#[test]
#[ignore = "needs ../shared"]
fn database_totals_equal_their_own_views() {
    let folder = with_data();
    let found = totals(&folder.summary("data/rocpd/v3-gfx1250-kernels"));
    let expected = rows(&folder.read("data/rocpd/v3-gfx1250-kernels/top_kernels.csv"));
    assert_eq!(found.len(), expected.len());
    for row in expected {
        let (calls, nanos) = found[&row["name"]];
        assert_eq!(calls.to_string(), row["total_calls"]);
        assert_eq!((nanos as f64 / 1e3).to_string(), row["total_duration"]);
    }

    let found = totals(&folder.summary("data/rocpd/v2-rpd-matmul"));
    let expected = rows(&folder.read("data/rocpd/v2-rpd-matmul/top.csv"));
    assert_eq!(found.len(), expected.len());
    for row in expected {
        let (calls, nanos) = found[&row["Name"]];
        assert_eq!(calls.to_string(), row["TotalCalls"]);
        assert_eq!((nanos / 1000).to_string(), row["TotalDuration"]);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn one_run_reads_alike_from_rocpd_json_and_csv() {
    for case in ["simulated-streams", "simulated-rename"] {
        let case = shared(&format!("data/rocprofv3/{case}"));
        let (database, json) = (case.join("sim_results.db"), case.join("sim_results.json"));
        let kinds = "process agent region launch dispatch conclusion";
        assert_eq!(of_kinds(&database, kinds), of_kinds(&json, kinds));

        let tables = fs::read_dir(&case)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let tables = tables.filter(|path| path.extension().unwrap() == "csv");
        let dispatches = |paths: Vec<PathBuf>| {
            let dispatches = Profile::open(paths)
                .unwrap()
                .dispatches()
                .unwrap()
                .into_iter();
            let facts = dispatches.map(|d| {
                let place = (d.agent.to_string(), d.queue, d.stream.as_ref().unwrap().id);
                let region = d.region_name().unwrap_or("none").to_owned();
                (
                    region,
                    d.id,
                    d.kernel.id,
                    d.start,
                    d.end,
                    d.grid,
                    d.workgroup,
                    place,
                )
            });
            facts.collect::<Vec<_>>()
        };
        let found = dispatches(tables.collect());
        assert_eq!(found, dispatches(vec![database]));
        assert_eq!(found, dispatches(vec![case]), "the folder holds one run");
        let regions: Vec<_> = found.iter().map(|facts| &facts.0).collect();
        assert_eq!(regions, ["none", "step", "inner", "step", "none"]);
    }
    let expected = ["kernel(float*, unsigned long) in outer/launch"; 3];
    assert_eq!(attributions(&shared("data/rocprofv3/markers")), expected);
}

#[test]
#[ignore = "needs ../shared"]
fn every_layout_is_read_and_survives_every_format() {
    let folder = with_data();
    for (input, [dispatches, transfers, calls]) in [
        ("rocprofv3/systrace-gfx1035", [1, 3, 48 + 681]),
        ("rocpd/v2-rpd-matmul", [29, 56, 125]),
        ("rocpd/v3-gfx1250-kernels", [5, 0, 0]),
        ("rocpd/not-rocpd-legacy", [10, 0, 0]),
        (
            "counters/results/matmul-gfx90a/legacy_result.csv",
            [1, 0, 0],
        ),
        ("counters/results/matmul-gfx90a/pmc_1", [1, 0, 0]),
        ("counters/results/vcopy-mi200/pmc_perf.csv", [3, 0, 0]),
    ] {
        let input = format!("data/{input}");
        let summary = folder.summary(&input);
        let counts = ["dispatches", "transfers", "calls"].map(|key| &summary["totals"][key]);
        assert_eq!(counts, [dispatches, transfers, calls], "{input}");
        for output in ["out.db", "out.json", "out.rocprof"] {
            folder.convert(&input, output);
            let kinds = "dispatch transfer call allocation";
            assert_eq!(
                of_kinds(&folder.path(output), kinds),
                of_kinds(&folder.path(&input), kinds)
            );
        }
    }
    let legacy = "data/rocpd/not-rocpd-legacy/results.db";
    let nanos: u64 = totals(&folder.summary(legacy))
        .values()
        .map(|it| it.1)
        .sum();
    let sql = "SELECT sum(DurationNs) FROM KERN";
    assert_eq!(query(&folder.path(legacy), sql), [nanos.to_string()]);
}

#[test]
#[ignore = "needs ../shared"]
fn our_csv_starts_with_rocprofv3s_columns() {
    let folder = with_data();
    folder.write("in.rocprof", Sample::default().capture());
    folder.convert("in.rocprof", "out");
    for (ours, amds) in [
        ("kernel_trace", "simulated-streams/sim_"),
        ("agent_info", "simulated-streams/sim_"),
        ("hip_api_trace", "simulated-streams/sim_"),
        ("marker_api_trace", "simulated-streams/sim_"),
        ("memory_copy_trace", "sdk-doc-samples/"),
        ("memory_allocation_trace", "sdk-doc-samples/"),
    ] {
        let amds = folder.text(&format!("data/rocprofv3/{amds}{ours}.csv"));
        let table = folder.text(&format!("out/70_{ours}.csv"));
        assert!(table.starts_with(amds.lines().next().unwrap()), "{ours}");
    }
}

fn schemas() -> Value {
    serde_json::from_slice(&fs::read(shared("reference/rocpd-schema.json")).unwrap()).unwrap()
}

/// Our export of the sample, its guid, and its tables' suffix.
fn our_database() -> (Folder, String, String) {
    let folder = Folder::with(&Sample::default());
    folder.convert("in.rocprof", "out.db");
    let guid = query(
        &folder.path("out.db"),
        "SELECT value FROM rocpd_metadata WHERE tag = 'guid'",
    )
    .remove(0);
    let suffix = format!("_{}", guid.replace('-', "_"));
    (folder, guid, suffix)
}

#[test]
#[ignore = "needs ../shared"]
fn our_database_has_amds_schema_in_every_detail() {
    let ((folder, guid, suffix), reference) = (our_database(), schemas());
    let ask = |sql: String| query(&folder.path("out.db"), &sql);
    let schema = &reference["schemas"][1];
    let tables = schema["tables"].as_object().unwrap();
    for (name, table) in tables {
        let columns = table["columns"].as_array().unwrap();
        let expected = columns.iter().map(|column| {
            let default = column["default"]
                .as_str()
                .map(|text| text.replace("GUID", &guid));
            json!([
                column["name"],
                column["type"],
                u8::from(column["not_null"] == true),
                default
            ])
            .to_string()
        });
        let info = format!("pragma_table_info('{name}{suffix}')");
        let found = ask(format!(
            "SELECT json_array(name, type, \"notnull\", dflt_value) FROM {info}"
        ));
        assert_eq!(found, expected.collect::<Vec<_>>(), "{name}");

        let keys = table["foreign_keys"].as_array().unwrap().iter();
        let expected = keys
            .map(|key| Value::from_iter(key.as_object().unwrap().values().cloned()).to_string());
        let found = ask(format!(
            "SELECT json_array(\"from\", replace(\"table\", '{suffix}', ''), \"to\", on_update, on_delete)
             FROM pragma_foreign_key_list('{name}{suffix}') ORDER BY id DESC"
        ));
        assert_eq!(found, expected.collect::<Vec<_>>(), "{name}");

        let sql = ask(format!(
            "SELECT sql FROM sqlite_master WHERE name = '{name}{suffix}'"
        ))
        .remove(0);
        let unique = columns
            .iter()
            .filter(|column| column["unique"] == true)
            .count();
        assert_eq!(sql.matches("UNIQUE").count(), unique, "{name}");
        for column in columns.iter().filter(|column| column["one_of"].is_array()) {
            let values = column["one_of"]
                .to_string()
                .replace('"', "'")
                .replace(',', ", ");
            assert_says(
                &sql,
                &[&format!(
                    "CHECK ({} IN ({}))",
                    column["name"],
                    values.trim_matches(['[', ']'])
                )],
            );
        }
    }
    let count = ask(
        "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name GLOB 'rocpd*'".into(),
    );
    assert_eq!(count, [tables.len().to_string()]);
    for view in
        ask("SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT GLOB 'rocpd*'".into())
    {
        let columns = ask(format!("SELECT name FROM pragma_table_info('{view}')"));
        assert_eq!(json!(columns), schema["views"][&view]);
    }
    let agent: Value =
        serde_json::from_str(&ask("SELECT extdata FROM rocpd_info_agent".into())[0]).unwrap();
    let shape = reference["json_columns"]["rocpd_info_agent.extdata"]["shape"]
        .as_object()
        .unwrap();
    for (key, inner) in shape {
        let keys = |value: &Value| Some(value.as_object()?.keys().cloned().collect::<Vec<_>>());
        assert!(
            !agent[key].is_null() && keys(&agent[key]) == keys(inner),
            "{key}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn each_version_of_schema_3_is_read() {
    for schema in schemas()["schemas"].as_array().unwrap() {
        let (folder, _, suffix) = our_database();
        let mut script = format!("ATTACH '{}' AS ours;", folder.path("out.db").display());
        for (name, table) in schema["tables"].as_object().unwrap() {
            let columns = table["columns"].as_array().unwrap().iter();
            let columns: Vec<_> = columns.map(|column| column["name"].to_string()).collect();
            script += &format!("CREATE TABLE main.{name}_x ({});", columns.join(","));
            let sql =
                format!("SELECT '\"' || name || '\"' FROM pragma_table_info('{name}{suffix}')");
            let known = query(&folder.path("out.db"), &sql).join(",");
            if !known.is_empty() {
                script +=
                    &format!("INSERT INTO {name}_x ({known}) SELECT {known} FROM ours.{name};");
            }
        }
        let version = schema["schema_version"].as_str().unwrap();
        script += &format!("UPDATE rocpd_metadata_x SET value = '{version}' WHERE id = 1");
        Connection::open(folder.path("other.db"))
            .unwrap()
            .execute_batch(&script)
            .unwrap();
        assert_eq!(
            folder.summary("other.db"),
            folder.summary("out.db"),
            "{version}"
        );
    }
}
