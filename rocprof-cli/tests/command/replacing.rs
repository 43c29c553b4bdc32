//! An output replaces an earlier one of its kind, and nothing else.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rocprof::{Format, Profiler};

use crate::att::two_dispatches;
use crate::sample::Sample;
use crate::support::{Folder, assert_says};

const OUTPUTS: [&str; 6] = [
    "convert in.rocprof -o out.pftrace",
    "convert in.rocprof -o out.db",
    "convert in.rocprof -o out.json",
    "convert in.rocprof -o out.trace.json",
    "convert in.rocprof -o out.rocprof",
    "report in.rocprof -o out.html",
];

fn output_of(line: &str) -> &str {
    line.rsplit(' ').next().unwrap()
}

#[track_caller]
fn assert_is_left_alone(folder: &Folder, line: &str, name: &str) {
    let before = folder.read(name);
    assert_says(&folder.refuse(line), &[name, "left alone"]);
    assert_eq!(folder.read(name), before);
}

#[test]
fn a_file_is_replaced_only_if_it_is_empty_or_an_export_in_the_same_format() {
    let folder = Folder::with(&Sample::default());
    let mut other_kind = b"notes".to_vec();
    for line in OUTPUTS {
        let name = output_of(line);
        for foreign in [other_kind, folder.read("in.rocprof")] {
            folder.write(name, foreign);
            assert_is_left_alone(&folder, line, name);
        }
        folder.write(name, "");
        folder.succeed(line);
        folder.succeed(line);
        other_kind = folder.read(name);

        fs::set_permissions(folder.path(name), Permissions::from_mode(0o444)).unwrap();
        assert_is_left_alone(&folder, line, name);
    }
}

#[test]
fn the_files_of_amds_tools_are_not_taken_for_exports() {
    let folder = Folder::with(&Sample::default());
    folder.write("out.json", r#"{"rocprofiler-sdk-tool":[{"metadata":{}}]}"#);
    assert_is_left_alone(&folder, OUTPUTS[2], "out.json");
    let database = rusqlite::Connection::open(folder.path("out.db")).unwrap();
    database.execute("CREATE TABLE rocpd_op (id)", []).unwrap();
    assert_is_left_alone(&folder, OUTPUTS[1], "out.db");
}

#[test]
fn a_folder_keeps_the_tables_that_are_not_ours_or_were_edited() {
    let folder = Folder::with(&Sample::default());
    let line = "convert in.rocprof --to csv -o out";
    let (unrelated, rival) = ("out/70_hsa_api_trace.csv", "out/70_kernel_stats.csv");
    folder.write(unrelated, "mine");
    folder.write(rival, "mine");
    assert_is_left_alone(&folder, line, rival);
    assert_eq!(folder.list("out").len(), 2);

    fs::remove_file(folder.path(rival)).unwrap();
    folder.succeed(line);
    folder.succeed(line);
    assert_eq!(folder.text(unrelated), "mine");
    folder.write(rival, folder.text(rival) + "a remark\n");
    assert_is_left_alone(&folder, line, rival);
}

#[test]
fn a_thread_traces_outputs_replace_only_their_own() {
    let folder = two_dispatches();
    let line = "att . --viewer out --perfetto waves.pftrace";
    folder.succeed(line);
    folder.succeed(line);
    folder.write("waves.pftrace", "mine");
    assert_is_left_alone(&folder, "att . --perfetto waves.pftrace", "waves.pftrace");
    let code = format!("out/{}/code.json", folder.list("out")[0]);
    folder.write(&code, "{}");
    assert_is_left_alone(&folder, "att . --viewer out", &code);
}

#[test]
fn an_export_beside_a_capture_takes_another_name_where_its_own_is_taken() {
    let usual = |format: &Format| format.path_beside("run.rocprof");
    let outcome = test_support::isolated(|| {
        for (format, contents) in Format::ALL.iter().zip(["", "mine"].iter().cycle()) {
            fs::write(usual(format), contents).unwrap();
        }
        for _ in 0..2 {
            let builder = Profiler::builder().output("run.rocprof");
            let builder = Format::ALL
                .iter()
                .fold(builder, |it, &format| it.export(format));
            let profiler = builder.start().unwrap();
            drop(rocprof::scope!("step"));
            profiler.finish().unwrap();
        }
    });
    assert_says(&outcome.stderr, &["run.json, so this goes to"]);
    for (format, contents) in Format::ALL.iter().zip(["", "mine"].iter().cycle()) {
        let found = fs::read_to_string(outcome.path(usual(format))).unwrap();
        assert_eq!(found, *contents);
        let other = format.path_beside(outcome.path("run.rocprof.rocprof"));
        assert!(other.exists(), "{other:?}");
    }
    let entries = fs::read_dir(outcome.dir()).unwrap();
    assert_eq!(entries.count(), 1 + 2 * Format::ALL.len());
}
