//! `counters`, and counters in summaries and exports.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocprof_core::capture::{Writer, trailer};
use rocprof_core::model::*;
use serde_json::{Value, json};

use crate::support::{Folder, assert_says, columns, query, rows};

const DEFINITIONS: &str = "\
<gfx942>
  <metric name=HIT block=TCC event=1 descr='Hits'></metric>
  <metric name=MISS block=TCC event=2></metric>
  <metric name=HIT_sum expr=reduce(HIT,sum)></metric>
  <metric name=Most expr=reduce(HIT,max)></metric>
  <metric name=Rate expr=100*HIT_sum/(HIT_sum+reduce(MISS,sum))></metric>
  <metric name=PerSimd expr=HIT_sum/simd_count></metric>
</gfx942>";
const KNOWN: &str = "--definitions d.xml --arch gfx942";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("d.xml", DEFINITIONS);
    folder
}

/// Three dispatches, of which the first two have counters, and a sample of the device.
fn capture() -> Vec<u8> {
    let (time, mut agent) = (Timestamp::from_nanos, Agent::default());
    agent.properties = vec![Argument::new(
        "simd_count",
        rocprof_profile::model::Value::Unsigned(4),
    )];
    let (agent, mut kernel) = (Arc::new(agent), Kernel::default());
    kernel.symbol = "gemm".into();
    let mut hit = Counter::new("HIT", Aggregation::Sum);
    hit.dimensions = vec![Dimension::new("XCC", 2)];
    let (hit, kernel) = (Arc::new(hit), Arc::new(kernel));
    let reading = |instances: [f64; 2]| {
        let mut reading = Reading::new(Arc::clone(&hit), instances.iter().sum());
        reading.instances = instances.into();
        reading
    };
    let (mut writer, mut bytes) = (Writer::new(Arc::default()), Vec::new());
    for (id, instances) in (1..).zip([Some([1.0, 3.0]), Some([0.5, 7.5]), None]) {
        let mut dispatch = Dispatch::new(
            kernel.clone(),
            agent.clone(),
            time(id * 10),
            time(id * 10 + 5),
        );
        (dispatch.id, dispatch.counters) = (id, instances.map(reading).into_iter().collect());
        writer.dispatch(&dispatch);
    }
    let readings = vec![reading([2.0, 4.0])];
    writer.device_counters(&DeviceCounters::new(agent, time(40), time(50), readings));
    writer.flush(|block| bytes.extend(block.bytes));
    bytes.extend(trailer(Ending::Finished, time(50)));
    bytes
}

fn derive(folder: &Folder, arguments: &str) -> String {
    folder
        .succeed(&format!("counters derive {KNOWN} --format csv {arguments}"))
        .stdout
}

fn plan(folder: &Folder, file: &str) -> Value {
    let printed = folder.succeed(&format!("counters plan --format json -i {file}"));
    serde_json::from_str(&printed.stdout).unwrap()
}

#[test]
fn counters_reach_the_summary_and_every_export() {
    let folder = folder();
    folder.write("in.rocprof", capture());
    let table = folder.succeed("summary in.rocprof --by counter").stdout;
    assert_says(
        &table,
        &["Kernel gemm", "12", "2 of 3", "HIT", "only the dispatches"],
    );

    folder.convert("in.rocprof", "copy.rocprof");
    let row = &folder.summary("copy.rocprof --by counter")["counters"][0];
    assert_eq!([&row["total"], &row["mean"], &row["max"]], [12.0, 6.0, 8.0]);

    folder.convert("in.rocprof", "out.db");
    let sql = "SELECT counter_name || '=' || value FROM counters_collection ORDER BY dispatch_id";
    assert_eq!(query(&folder.path("out.db"), sql), ["HIT=4.0", "HIT=8.0"]);

    folder.convert("in.rocprof", "out.pftrace");
    let trace = String::from_utf8_lossy(&folder.read("out.pftrace")).into_owned();
    assert_says(&trace, &["GPU 0 HIT", "GPU 0 HIT (sampled)"]);

    folder.convert("in.rocprof", "out");
    assert_eq!(
        rows(&folder.read("out/0_device_counters.csv"))[0]["Counter_Value"],
        "6.000000"
    );
    let expected = "Dispatch_Id,HIT_sum\n1,4\n2,8\n";
    assert_eq!(
        derive(&folder, "out/0_counter_collection.csv --metric hit_sum"),
        expected
    );
    let expected = "Dispatch_Id,Most,PerSimd\n1,3,1\n2,7.5,2\n";
    assert_eq!(
        derive(&folder, "in.rocprof --metric Most --metric PerSimd"),
        expected
    );
}

fn means(folder: &Folder, input: &str) -> Value {
    let summary = folder.summary(&format!("{input} --by counter"));
    columns(&summary["counters"], "counter mean max")
}

#[test]
fn a_databases_counters_are_imported_and_its_samples_are_counted() {
    let folder = folder();
    folder.write("in.rocprof", capture());
    folder.convert("in.rocprof", "out.db");
    assert_eq!(means(&folder, "out.db"), json!([["HIT", 6.0, 8.0]]));

    // Schema 3.0.3 ties streamed samples to the dispatch too.
    let sql =
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'rocpd_pmc_event%'";
    let table = &query(&folder.path("out.db"), sql)[0];
    let script = format!(
        "ALTER TABLE {table} ADD sample_id INTEGER; UPDATE {table} SET sample_id = 1 WHERE value = 3"
    );
    let database = rusqlite::Connection::open(folder.path("out.db")).unwrap();
    database.execute_batch(&script).unwrap();
    assert_eq!(means(&folder, "out.db"), json!([["HIT", 4.5, 8.0]]));
    let printed = folder.succeed("summary out.db").stdout;
    assert_says(&printed, &["not imported: sampled counter values: 1"]);
}

#[test]
fn our_json_keeps_counters_in_rocprofv3s_layout() {
    let folder = folder();
    folder.write("in.rocprof", capture());
    let printed = folder.convert("in.rocprof", "out.json");
    assert!(!printed.stderr.contains("counter values"), "{printed:?}");
    assert_eq!(means(&folder, "out.json"), json!([["HIT", 6.0, 8.0]]));
    assert_eq!(folder.summary("out.json")["totals"]["dispatches"], 3);

    let document: Value = serde_json::from_slice(&folder.read("out.json")).unwrap();
    let process = &document["rocprofiler-sdk-tool"][0];
    let (id, counted) = (&process["counters"][0]["id"], &process["callback_records"]);
    let second = &counted["counter_collection"][1];
    assert_eq!(second["dispatch_data"]["dispatch_info"]["dispatch_id"], 2);
    let instances = columns(&second["records"], "counter_id value");
    assert_eq!(instances, json!([[id, 0.5], [id, 7.5]]));
}

#[test]
fn a_jsons_counters_are_imported_past_bare_nans_and_in_any_order() {
    let folder = folder();
    folder.write("in.rocprof", capture());
    folder.convert("in.rocprof", "out.json");
    let mut document: Value = serde_json::from_slice(&folder.read("out.json")).unwrap();
    let process = document["rocprofiler-sdk-tool"][0].as_object_mut().unwrap();
    let value = |(id, value): &(u64, Value)| json!({"counter_id": {"handle": id}, "value": value});
    let values = [
        vec![(7, json!(1.0)), (7, json!(3)), (8, json!("NaN"))],
        vec![(7, json!(8.0)), (8, json!(-2.5)), (9, json!(1.0))],
        vec![(8, json!("-Infinity"))],
    ];
    let dispatches = process["buffer_records"]["kernel_dispatch"].take();
    let counted = dispatches.as_array().unwrap().iter().zip(&values).map(|(dispatch, values)| {
        json!({"records": Vec::from_iter(values.iter().map(value)), "dispatch_data": dispatch})
    });
    process["callback_records"]["counter_collection"] = counted.collect();
    process.shift_remove("counters");
    let names = [(7, "HIT"), (8, "Lead")];
    let names = names.map(|(id, name)| json!({"id": {"handle": id}, "name": name}));
    process.insert("counters".into(), names.into_iter().collect());

    for traced in [dispatches, json!([])] {
        document["rocprofiler-sdk-tool"][0]["buffer_records"]["kernel_dispatch"] = traced;
        let text = document.to_string().replace(r#""NaN""#, "NaN");
        folder.write("out.json", text.replace(r#""-Infinity""#, "-Infinity"));
        let expected = json!([["HIT", 6.0, 8.0], ["Lead", -2.5, -2.5]]);
        assert_eq!(means(&folder, "out.json"), expected);
        let printed = folder.succeed("summary out.json").stdout;
        assert_says(&printed, &["not imported: values of unlisted counters: 1"]);
    }
}

#[test]
fn derive_recomputes_what_is_asked_from_the_columns_that_exist() {
    let folder = folder();
    folder.write(
        "a.csv",
        "Dispatch_Id,HIT_sum,MISS,Rate\n7,3,1,0\n2,1,,0\n7,1,3,0\n",
    );
    assert_eq!(
        derive(&folder, "a.csv --metric Rate"),
        "Dispatch_Id,Rate\n7,75\n2,\n7,25\n"
    );
    folder.write("b.csv", "HIT[1];HIT[0]\r\n1,5;2\r\n");
    let arguments = "b.csv --metric Most --metric x=2*PerSimd --property simd_count=7";
    assert_eq!(derive(&folder, arguments), "Dispatch_Id,Most,x\n0,2,1\n");

    folder.write("c.csv", "Dispatch_Id,HIT\n1,8\n");
    for (metric, expected) in [
        ("Most", "the maximum of HIT"),
        ("Rate", "needs MISS"),
        ("PerSimd", "needs simd_count"),
        ("Rtae", "did you mean Rate"),
    ] {
        let line = format!("counters derive c.csv {KNOWN} --metric {metric}");
        assert_says(&folder.refuse(&line), &[expected]);
    }
}

#[test]
fn each_form_of_input_file_plans() {
    let folder = folder();
    for (contents, filter) in [
        (
            "\u{feff}# two\r\nPMC : HIT, MISS\r\npmc: TCC:1\r\nrange: 1 : 4\r\ngpu: 0 2\r\n",
            json!({ "dispatches": [[1, 3]], "devices": [0, 2] }),
        ),
        (
            "jobs:\n- pmc: [HIT, MISS]\n  kernel_iteration_range: [1, [3-4]]\n- pmc: TCC:1\n",
            json!({ "kernel_iterations": [[1, 1], [3, 4]] }),
        ),
        (
            r#"{"jobs": [{"pmc_groups": [["HIT", "MISS"], ["TCC:1"]], "kernel_include_regex": "a"}]}"#,
            json!({ "kernel_include_regex": "a" }),
        ),
    ] {
        folder.write("in", contents);
        let plan = plan(&folder, &format!("in {KNOWN}"));
        assert_eq!(plan["groups"], json!([["HIT", "MISS"], ["TCC:1"]]));
        assert_eq!(plan["filters"][0], filter);
    }
    folder.write(
        "in",
        "<trace name=\"SQTT\">\n<parameters MASK=0x0f00></parameters></trace>",
    );
    let traced = plan(&folder, "in");
    assert_eq!(traced["groups"], json!([]));
    assert_eq!(
        traced["traces"][0]["parameters"],
        json!({ "MASK": "0x0f00" })
    );

    let bomb: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    for (contents, expected) in [
        ("pmc: HIT\npcm: MISS", "line 2"),
        ("pmc: HTI", "did you mean HIT"),
        ("jobs:\n- pmcs: [HIT]", "expected pmc"),
        (
            "jobs:\n- pmc: HIT\n  kernel_include_regex: (",
            "not a regular expression",
        ),
        (&format!("jobs:\na0: &a0 [x]\n{bomb}"), "limit"),
    ] {
        folder.write("in", contents);
        assert_says(
            &folder.refuse(&format!("counters plan -i in {KNOWN}")),
            &[expected],
        );
    }
}

#[test]
fn list_shows_definitions_and_suggests_names() {
    let folder = folder();
    let listed = folder.succeed(&format!("counters list hit {KNOWN}")).stdout;
    assert_eq!(
        listed,
        "Counters of gfx942\nHIT  TCC\n    Hits\nHIT_sum  = reduce(HIT,sum)\n"
    );
    assert_says(
        &folder.refuse(&format!("counters list Msot {KNOWN}")),
        &["did you mean Most"],
    );
    let unknown = folder.refuse("counters list --definitions d.xml --arch gfx90a");
    assert_says(&unknown, &["only for gfx942"]);
}

fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../shared/data/counters")
        .join(path)
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let folders = fs::read_dir(shared(folder)).unwrap();
    let files = folders.flat_map(|it| fs::read_dir(it.unwrap().path()).unwrap());
    files.map(|file| file.unwrap().path())
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_sizes_agree_with_amds() {
    let table = shared("results/moe-gfx942/counters.csv");
    let (folder, definitions) = (
        Folder::new(),
        shared("definitions/rocprofiler-sdk/counter_defs.yaml"),
    );
    let line = format!(
        "counters derive {} --definitions {} --arch gfx942",
        table.display(),
        definitions.display()
    );
    let ours = folder.succeed(&format!(
        "{line} --metric WRITE_SIZE,FETCH_SIZE --format csv"
    ));
    let (ours, amds) = (
        rows(ours.stdout.as_bytes()),
        rows(&fs::read(table).unwrap()),
    );
    let agreeing = ["WRITE_SIZE", "FETCH_SIZE"].map(|name| {
        let pairs = ours
            .iter()
            .zip(&amds)
            .map(|(a, b)| [a, b].map(|it| it[name].parse::<f64>().unwrap()));
        pairs
            .filter(|[ours, amds]| (ours - amds).abs() <= 0.01 * amds)
            .count()
    });
    assert_eq!(agreeing, [579, 576]);
    let refusal = folder.refuse(&format!(
        "{line} --metric MfmaUtil --property simd_count=1216"
    ));
    assert_says(&refusal, &["the maximum of GRBM_GUI_ACTIVE"]);
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_expressions_all_parse() {
    let mut parsed = 0;
    for file in files_in("definitions") {
        let text = fs::read_to_string(&file).unwrap();
        let expressions: Vec<String> = if file.extension().unwrap() == "xml" {
            let rests = text.split("expr=").skip(1);
            let value = |rest: &str| match rest.strip_prefix('"') {
                Some(quoted) => quoted.split('"').next().unwrap().to_owned(),
                None => rest.split([' ', '\n', '>']).next().unwrap().to_owned(),
            };
            rests.map(value).collect()
        } else {
            let rests = text.split("expression:").skip(1);
            let value = |rest: &str| {
                let more = rest
                    .lines()
                    .skip(1)
                    .take_while(|it| it.starts_with("        "));
                rest.lines().take(1).chain(more).collect()
            };
            rests.map(value).collect()
        };
        for expression in &expressions {
            expression
                .parse::<rocprof_profile::counters::Expression>()
                .unwrap();
        }
        parsed += expressions.len();
        Folder::new().succeed(&format!(
            "counters list --definitions {} --arch gfx942",
            file.display()
        ));
    }
    assert!(parsed > 800, "{parsed}");
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_inputs_all_plan() {
    let refused = [
        (
            "counter-collection__extra_counters__extra_counters.yaml",
            "defines counters",
        ),
        ("rocprofv3_input_schema.json", "no list of `jobs`"),
    ];
    let (folder, files) = (Folder::new(), files_in("inputs").collect::<Vec<_>>());
    assert_eq!(files.len(), 43);
    for file in files {
        let line = format!("counters plan -i {}", file.display());
        match refused.iter().find(|(name, _)| file.ends_with(name)) {
            Some((_, reason)) => assert_says(&folder.refuse(&line), &[reason]),
            None => drop(folder.succeed(&line)),
        }
    }
}
