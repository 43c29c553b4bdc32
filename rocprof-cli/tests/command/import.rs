//! Small files in the layouts of AMD's profilers. Real ones are in `shared_data`.

use rocprof_profile::Profile;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::sample::Sample;
use crate::support::{Folder, assert_says, columns, query};

const KERNELS: &str = "Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp";
const CALLS: &str = "Domain,Function,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";

/// `kernel in path`, for each dispatch in time order.
pub(crate) fn attributions(path: &std::path::Path) -> Vec<String> {
    let dispatches = Profile::open([path]).unwrap().dispatches().unwrap();
    let describe = |dispatch: &rocprof_profile::model::Dispatch| {
        let region = dispatch
            .region()
            .map_or("none".into(), |region| region.path.to_string());
        format!("{} in {region}", dispatch.kernel.name(Default::default()))
    };
    dispatches.iter().map(describe).collect()
}

#[test]
fn a_region_comes_from_the_launch_and_never_from_the_kernels_own_time() {
    let folder = Folder::new();
    let markers = "MARKER_CORE_API,late,1,4,500,900\nMARKER_CORE_API,inner,1,2,120,150\n\
                   MARKER_CORE_API,outer,1,1,100,200\nMARKER_CORE_API,other,2,3,100,900";
    let calls = "HIP_RUNTIME_API,launch,1,10,130,135\nHIP_RUNTIME_API,launch,1,11,300,305\n\
                 HIP_RUNTIME_API,graph,1,12,160,165";
    let kernels = "1,by_range,1,600,610\n1,by_call,10,620,630\n1,outside,11,640,650\n\
                   1,unlinked,99,660,670\n1,node,12,680,690\n1,node,12,700,710\n1,foreign,3,720,730";
    folder.write("7_marker_api_trace.csv", format!("{CALLS}\n{markers}\n"));
    folder.write("7_hip_api_trace.csv", format!("{CALLS}\n{calls}\n"));
    folder.write("7_kernel_trace.csv", format!("{KERNELS}\n{kernels}\n"));
    let expected = [
        "by_range in outer",
        "by_call in outer/inner",
        "outside in none",
        "unlinked in none",
        "node in outer",
        "node in outer",
        "foreign in none",
    ];
    assert_eq!(attributions(&folder.path(".")), expected);
    assert_eq!(folder.summary(".")["totals"]["launches"], 6);
}

#[test]
fn ranges_that_overlap_keep_their_lengths_and_unlinked_work_is_noted() {
    let folder = Folder::new();
    let markers = "MARKER_CORE_API,a,1,1,100,200\nMARKER_CORE_API,b,1,2,150,400";
    folder.write("marker_api_trace.csv", format!("{CALLS}\n{markers}\n"));
    folder.write("kernel_trace.csv", format!("{KERNELS}\n1,k,9,160,170\n"));
    folder.convert(".", "out.rocprof");
    let summary = folder.summary("out.rocprof");
    assert_eq!(
        [0, 1].map(|row| &summary["regions"][row]["total_ns"]),
        [250, 100]
    );
    assert_says(
        &summary["notes"].to_string(),
        &["nothing in the file links GPU work"],
    );
}

#[test]
fn ranges_nested_past_the_limit_all_reach_a_capture() {
    let folder = Folder::new();
    let range = |level| format!("MARKER_CORE_API,r,1,{level},{level},{}\n", 9000 - level);
    let ranges: String = (1..=2050).map(range).collect();
    folder.write("marker_api_trace.csv", format!("{CALLS}\n{ranges}"));
    folder.convert("marker_api_trace.csv", "out.rocprof");
    let summary = folder.summary("out.rocprof");
    assert_eq!(summary["regions"][0]["calls"], 2050, "{}", summary["notes"]);
}

#[test]
fn rocprofv3s_unescaped_quotes_and_invalid_bytes_are_read() {
    let folder = Folder::new();
    let names: [&[u8]; 5] = [
        b"say \"hi\"",
        b"{\"a\":1,\"b\":2}",
        b"5\" disk",
        b"\xff\xfe",
        b" a, b ",
    ];
    let mut table = format!("{KERNELS}\n").into_bytes();
    for (position, name) in names.iter().enumerate() {
        table.extend([b"1,\"", *name, format!("\",1,{position},9\n").as_bytes()].concat());
    }
    folder.write("in.csv", table);
    let expected = names.map(|name| format!("{} in none", String::from_utf8_lossy(name).trim()));
    assert_eq!(attributions(&folder.path("in.csv")), expected);
}

#[test]
fn the_legacy_table_has_a_run_for_each_process() {
    let folder = Folder::new();
    let table = "Index,KernelName,gpu-id,queue-id,pid,tid,grd,wgr,DispatchNs,BeginNs,EndNs,CompleteNs\n\
                 0,\"k(int) [clone .kd]\",2,0,7,7,64,64,90,100,130,140\n\
                 0,\"k(int) [clone .kd]\",3,0,8,8,64,64,90,100,150,160\n";
    folder.write("results.csv", table);
    let summary = folder.summary("results.csv");
    assert_eq!(summary["kernels"][0]["name"], "k(int) [clone .kd]");
    assert_eq!(summary["kernels"][0]["total_ns"], 80);
    assert_eq!(
        folder.summary("results.csv --pid 8 --device 3")["kernels"][0]["total_ns"],
        50
    );
}

#[test]
fn an_rpd_ties_kernels_to_markers() {
    let folder = Folder::new();
    let script = "
        CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string);
        INSERT INTO rocpd_string VALUES (1, ''), (2, 'UserMarker'), (3, 'step'),
            (4, 'hipLaunchKernel'), (5, 'KernelExecution'), (6, 'k'), (7, 'Barrier');
        CREATE TABLE rocpd_api (id INTEGER PRIMARY KEY, pid, tid, start, end, apiName_id, args_id);
        INSERT INTO rocpd_api VALUES (1, 7, 7, 110, 120, 4, 1), (2, 7, 7, 100, 200, 2, 3);
        CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId, queueId, start, end, description_id, opType_id);
        INSERT INTO rocpd_op VALUES (1, 0, 0, 300, 400, 6, 5), (2, 0, 0, 400, 410, 1, 7);
        CREATE TABLE rocpd_api_ops (api_id, op_id);
        INSERT INTO rocpd_api_ops VALUES (1, 1);
        CREATE TABLE rocpd_kernelapi (api_ptr_id, stream, gridX, gridY, gridZ, workgroupX,
            workgroupY, workgroupZ, groupSegmentSize, privateSegmentSize);
        INSERT INTO rocpd_kernelapi VALUES (1, '0x10', 4, 1, 1, 64, 1, 1, 0, 0);
        CREATE TABLE rocpd_copyapi (api_ptr_id, stream, size, src, dst);";
    let path = folder.path("trace.rpd");
    Connection::open(&path)
        .unwrap()
        .execute_batch(script)
        .unwrap();
    assert_eq!(attributions(&path), ["k in step"]);
    let dispatch = &Profile::open([&path]).unwrap().dispatches().unwrap()[0];
    assert_eq!(
        (dispatch.grid, dispatch.stream.as_ref().unwrap().id),
        ([256, 1, 1], 16)
    );
    assert_says(
        &folder.succeed("summary trace.rpd").stdout,
        &["other GPU operations: 1"],
    );
}

/// Our export of the sample after `script`, in which `@` stands for the tables' suffix.
fn altered_database(script: &str) -> Folder {
    let folder = Folder::with(&Sample::default());
    folder.convert("in.rocprof", "in.db");
    let suffix = query(
        &folder.path("in.db"),
        "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'",
    );
    let connection = Connection::open(folder.path("in.db")).unwrap();
    connection
        .execute_batch(&script.replace('@', &suffix[0]))
        .unwrap();
    folder
}

#[test]
fn a_later_major_schema_is_refused_by_name() {
    let folder = altered_database("UPDATE rocpd_metadata@ SET value = '4.1.0' WHERE id = 1");
    assert_says(&folder.refuse("summary in.db"), &["in.db", "schema 4.1.0"]);
}

#[test]
fn unknown_tables_and_columns_are_named_if_they_hold_anything() {
    let folder = altered_database(
        "CREATE TABLE rocpd_pc_sample@ (id); INSERT INTO rocpd_pc_sample@ VALUES (1), (2);
         CREATE TABLE rocpd_empty@ (id); CREATE TABLE mine (id); INSERT INTO mine VALUES (1);
         ALTER TABLE rocpd_kernel_dispatch@ ADD replay_pass DEFAULT 1;
         ALTER TABLE rocpd_kernel_dispatch@ ADD unset",
    );
    let notes = &folder.summary("in.db")["notes"];
    let named = [
        "rows of the table mine: 1",
        "rows of the table rocpd_pc_sample_",
        "values of the column rocpd_kernel_dispatch.replay_pass: 6",
    ];
    assert_says(&notes.to_string(), &named);
    assert_eq!(notes.as_array().unwrap().len(), named.len(), "{notes}");

    folder.convert("in.rocprof", "in.json");
    let mut json: Value = serde_json::from_slice(&folder.read("in.json")).unwrap();
    json["rocprofiler-sdk-tool"][0]["power"] = [1, 2].into();
    folder.write("in.json", json.to_string());
    let notes = &folder.summary("in.json")["notes"];
    assert_eq!(*notes, Value::from(["not imported: power records: 2"]));
}

#[test]
fn rocprof_syss_categories_are_told_apart() {
    let folder = altered_database(
        "DELETE FROM rocpd_region@; DELETE FROM rocpd_sample@; DELETE FROM rocpd_arg@;
         DELETE FROM rocpd_kernel_dispatch@ WHERE id > (SELECT min(id) FROM rocpd_kernel_dispatch@);
         INSERT INTO rocpd_string@ (id, string) VALUES (901, 'host'), (902, 'rocm_marker_api'),
             (903, 'rocm_hip_api'), (904, 'timer_sampling'), (905, 'amd_smi'),
             (906, 'rocm_kernel_dispatch'), (911, 'outer'), (912, 'inner'), (913, 'hipLaunch');
         INSERT INTO rocpd_event@ (id, category_id, stack_id) VALUES
             (901, 901, 0), (902, 902, 0), (903, 903, 77), (904, 904, 0), (905, 905, 0), (906, 906, 77);
         WITH events (start, end, name, event) AS (VALUES
             (10, 90, 911, 901), (20, 80, 912, 902), (30, 40, 913, 903), (25, 45, 911, 904))
         INSERT INTO rocpd_region@ (nid, pid, tid, start, end, name_id, event_id)
             SELECT nid, pid, tid, events.start, events.end, name, event FROM events, rocpd_kernel_dispatch@;
         INSERT INTO rocpd_sample@ (track_id, timestamp, event_id)
             SELECT min(id), 50, 905 FROM rocpd_track@;
         UPDATE rocpd_kernel_dispatch@ SET event_id = 906, region_name_id = 913, extdata = '{}'",
    );
    let [attribution] = attributions(&folder.path("in.db")).try_into().unwrap();
    assert!(attribution.ends_with(" in outer/inner"), "{attribution}");
    let summary = folder.summary("in.db");
    assert_eq!(
        columns(&summary["api"], "name calls"),
        json!([["hipLaunch", 1]])
    );
    assert_eq!(summary["runs"][0]["gpu_backend"], "rocprof-sys");
    let notes = ["timer_sampling records: 1", "amd_smi records: 1"];
    assert_says(&summary["notes"].to_string(), &notes);
}

#[test]
fn a_view_never_stands_in_for_a_table() {
    let folder = altered_database(
        "DROP TABLE rocpd_arg@; CREATE VIEW rocpd_arg@ AS
         WITH RECURSIVE forever (id) AS (SELECT 1 UNION ALL SELECT id FROM forever) SELECT * FROM forever",
    );
    assert_says(&folder.refuse("summary in.db"), &["no table rocpd_arg"]);
}

#[test]
fn an_imported_environment_reaches_no_output() {
    let folder = altered_database(
        r#"UPDATE rocpd_info_process@ SET environment = '{"TOKEN":"hunter2"}', extdata = '{"a":"hunter2"}'"#,
    );
    folder.convert("in.rocprof", "in.json");
    let mut json: Value = serde_json::from_slice(&folder.read("in.json")).unwrap();
    json["rocprofiler-sdk-tool"][0]["metadata"]["environment"] = ["TOKEN=hunter2"].into();
    folder.write("in.json", json.to_string());

    let has_secret = |bytes: &[u8]| bytes.windows(7).any(|window| window == b"hunter2");
    for input in ["in.db", "in.json"] {
        assert!(has_secret(&folder.read(input)));
        for output in ["o.db", "o.json", "o.trace.json", "o.pftrace", "o.rocprof"] {
            folder.convert(input, output);
            assert!(!has_secret(&folder.read(output)), "{input} to {output}");
        }
        folder.convert(input, "o");
        assert!(
            folder
                .list("o")
                .iter()
                .all(|name| !has_secret(&folder.read(&format!("o/{name}"))))
        );
        assert!(!has_secret(folder.summary(input).to_string().as_bytes()));
    }
}

#[test]
fn json_members_may_come_in_any_order() {
    let folder = Folder::with(&Sample::default());
    folder.convert("in.rocprof", "in.json");
    let mut json: Value = serde_json::from_slice(&folder.read("in.json")).unwrap();
    json.sort_all_objects();
    folder.write("sorted.json", format!("\u{feff}{json:#}"));
    assert_eq!(folder.summary("sorted.json"), folder.summary("in.json"));
}

#[test]
fn statistics_alone_are_refused_with_what_is_missing() {
    let folder = Folder::new();
    folder.write(
        "run/results.stats.csv",
        "Name,Calls,TotalDurationNs\nk,1,2\n",
    );
    for input in ["run", "run/results.stats.csv"] {
        let message = folder.refuse(&format!("summary {input}"));
        assert_says(
            &message,
            &["results.stats.csv", "only statistics", "database"],
        );
    }
}

#[test]
fn a_file_that_is_not_a_profile_is_refused_with_the_reason() {
    let folder = Folder::new();
    Connection::open(folder.path("other.db"))
        .unwrap()
        .execute_batch("CREATE TABLE t (a)")
        .unwrap();
    assert_says(
        &folder.refuse("summary other.db"),
        &["other.db", "not rocpd"],
    );
    for (contents, reason) in [
        ("Dear diary", "not a profile"),
        ("a,b\n1,2\n", "not a profile"),
        (r#"{"traceEvents":[]}"#, "Chrome"),
        (r#"{"rocprofiler-sdk-tool":[{"metadata":7}]}"#, "at byte 37"),
        ("Name,Calls,TotalDurationNs\nk,1,2\n", "statistics"),
        (
            "Kernel_Name,Start_Timestamp\nk,1\n",
            "no End_Timestamp column",
        ),
        ("PK\x03\x04", "workbook"),
    ] {
        folder.write("file", contents);
        assert_says(&folder.refuse("summary file"), &["file", reason]);
    }
}
