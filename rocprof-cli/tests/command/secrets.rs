//! A secret on a command line reaches no file, and no file's name.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rocprof::{Format, Profiler};
use rocprof_core::capture::{Writer, trailer};
use rocprof_core::model::{Ending, Process};
use serde_json::json;
use test_support::Program;

use crate::support::Folder;

const SECRET: &str = "opensesame";

#[track_caller]
fn assert_is_nowhere_in(path: &Path) {
    assert!(!path.to_string_lossy().contains(SECRET), "{path:?}");
    match fs::read(path) {
        Ok(bytes) => assert!(
            !String::from_utf8_lossy(&bytes).contains(SECRET),
            "{path:?}"
        ),
        Err(_) => {
            (path.read_dir().unwrap()).for_each(|it| assert_is_nowhere_in(&it.unwrap().path()))
        }
    }
}

#[test]
fn a_recording_keeps_the_rest_of_its_command_line() {
    let program = Program::new(|| {
        let builder = Profiler::builder().output("%arg1%-%env{MY_TOKEN}%.rocprof");
        let builder = Format::ALL
            .iter()
            .fold(builder, |it, &format| it.export(format));
        let profile = builder.start().unwrap().finish().unwrap();
        let summary = profile.summary().unwrap();
        print!("{}", summary.runs()[0].process().command[1]);
    });
    // The test harness takes the added word for one more filter.
    let shell = ["sh", "-c", r#"exec "$0" "password=$MY_TOKEN" "$@""#];
    let outcome = program.under(shell).env("MY_TOKEN", SECRET).run().success();
    assert_eq!(outcome.stdout, "password=REDACTED");
    assert!(outcome.path("password=REDACTED-REDACTED.rocprof").exists());
    assert_is_nowhere_in(outcome.dir());
}

#[test]
fn what_is_read_loses_its_secrets() {
    let command = ["train", "--token", SECRET, "--lr=1"];
    let mut process = Process::default();
    process.command = command.map(String::from).into();
    let (start, mut capture) = (process.start, Vec::new());
    Writer::new(Arc::new(process)).flush(|block| capture.extend(block.bytes));
    capture.extend(trailer(Ending::Finished, start));

    let folder = Folder::new();
    folder.write("in.rocprof", capture);
    folder.convert("in.rocprof", "in.json");
    folder.write(
        "in.json",
        folder.text("in.json").replace("REDACTED", SECRET),
    );
    folder.convert("in.rocprof", "in.db");
    let database = rusqlite::Connection::open(folder.path("in.db")).unwrap();
    let sql = "SELECT name FROM sqlite_master WHERE name LIKE 'rocpd_info_process_%'";
    let table: String = database.query_row(sql, [], |row| row.get(0)).unwrap();
    let sql = format!("UPDATE `{table}` SET command = ?1, extdata = '{{}}'");
    assert_eq!(database.execute(&sql, [command.join(" ")]), Ok(1));

    for input in ["in.rocprof", "in.json", "in.db"] {
        let kept = &folder.summary(input)["runs"][0]["command"];
        assert_eq!(*kept, json!(["train", "--token", "REDACTED", "--lr=1"]));
        folder.convert(input, "out.rocprof");
        assert_is_nowhere_in(&folder.path("out.rocprof"));
    }
}
