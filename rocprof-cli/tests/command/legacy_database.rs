//! The legacy rocprof's `results.db`.

use rusqlite::Connection;
use serde_json::json;

use crate::import::attributions;
use crate::support::{Folder, assert_says, columns};

/// Two processes, as later releases write them.
const HIP_TRACE: &str = r#"
    CREATE TABLE rocTX (BeginNs, EndNs, pid, tid, Name, "Index", __section);
    INSERT INTO rocTX VALUES (100, 200, 7, 7, 'step', 1, 0), (150, 151, 7, 7, 'here', 2, 0);
    CREATE TABLE HIP (BeginNs, EndNs, pid, tid, Name, args, "Index", __section);
    INSERT INTO HIP VALUES (110, 120, 7, 7, 'hipLaunchKernel', '( a(1))', 1, 2),
        (130, 140, 7, 7, 'hipMemcpy', '', 2, 2), (110, 120, 8, 8, 'hipLaunchKernel', '', 1, 2);
    CREATE TABLE OPS (BeginNs, EndNs, "dev-id", Name, pid, tid, "Index", __section);
    INSERT INTO OPS VALUES (300, 340, 1, 'a', 7, 7, 1, 6), (400, 420, 1, 'b', 8, 8, 1, 6),
        (350, 360, 1, '"<barrier packet>"', 7, 7, 3, 518);
    CREATE TABLE COPY (BeginNs, EndNs, Name, pid, tid, "Index", __section);
    INSERT INTO COPY VALUES (500, 510, 'CopyHostToDevice', 7, 7, 2, 1);"#;

fn database(script: &str) -> Folder {
    let folder = Folder::new();
    let connection = Connection::open(folder.path("results.db")).unwrap();
    connection.execute_batch(script).unwrap();
    folder
}

#[test]
fn a_hip_trace_ties_kernels_to_ranges_in_each_process() {
    let folder = database(&format!("{HIP_TRACE} CREATE TABLE KERN (KernelName)"));
    folder.write("results.stats.csv", "Name,Calls,TotalDurationNs\na,1,40\n");
    assert_eq!(attributions(&folder.path(".")), ["a in step", "b in none"]);
    let summary = folder.summary(".");
    assert_eq!(columns(&summary["runs"], "pid"), json!([[7], [8]]));
    let totals = ["marks", "transfers", "calls"].map(|key| &summary["totals"][key]);
    assert_eq!(totals, [1, 1, 3]);
    assert_says(&summary["notes"].to_string(), &["barriers: 1"]);
}

#[test]
fn an_early_releases_pid_and_tid_are_not_taken_for_real_ones() {
    let folder = database(
        r#"CREATE TABLE KERN (KernelName);
           CREATE TABLE HIP (BeginNs, EndNs, pid, tid, Name, "Index");
           INSERT INTO HIP VALUES (110, 120, 2, 71, 'hipLaunchKernel', 5);
           CREATE TABLE OPS (BeginNs, EndNs, Name, pid, tid, "Index", "proc-id");
           INSERT INTO OPS VALUES (300, 340, 'a', 6, 1, 5, 70);"#,
    );
    let profile = rocprof_profile::Profile::open([folder.path(".")]).unwrap();
    let [dispatch] = profile.dispatches().unwrap().try_into().unwrap();
    let launch = dispatch.launch.unwrap();
    let found = (
        launch.thread.process.pid,
        launch.thread.tid,
        launch.time.nanos(),
    );
    assert_eq!(found, (70, 71, 110));
}

#[test]
fn kernels_that_are_in_two_tables_and_a_csv_count_once_with_their_counters() {
    let folder = database(&format!(
        r#"{HIP_TRACE} CREATE TABLE KERN ("Index", KernelName, pid, SQ_WAVES, BeginNs, EndNs);
           INSERT INTO KERN VALUES (0, '"a"', 7, 16, 300, 340), (0, '"b"', 8, 2.5, 400, 420);"#
    ));
    folder.write(
        "results.csv",
        "KernelName,gpu-id,BeginNs,EndNs\na,1,300,340\n",
    );
    let summary = folder.summary(".");
    assert_eq!(
        columns(&summary["kernels"], "name calls"),
        json!([["a", 1], ["b", 1]])
    );
    assert_eq!(
        columns(&summary["counters"], "mean"),
        json!([[16.0], [2.5]])
    );
    assert_says(&summary["notes"].to_string(), &["the table OPS"]);
}
