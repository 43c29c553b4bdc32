//! A flight recorder's saves, which are windows on one stream of blocks.

use std::ops::Range;
use std::sync::Arc;

use rocprof_core::capture::{SiteHandle, Writer, trailer};
use rocprof_core::model::*;
use serde_json::{Value, json};

use crate::program::at;
use crate::support::{Folder, assert_says, columns};

/// Twelve blocks, three to a segment. Each has ten regions `step`, inside one region `main`.
fn blocks(pid: u32) -> Vec<Vec<u8>> {
    let mut process = Process::default();
    (process.pid, process.start) = (pid, at(0));
    let process = Arc::new(process);
    let mut writer = Writer::new(process.clone());
    writer.add_thread(Thread::new(process, 0, pid, "main").into());
    let site = |name| SiteHandle::new(Site::new(name, SiteKind::Plain).into(), 0);
    let (main, step) = (site("main"), site("step"));
    writer.thread(0).unwrap().begin(&main, 1, at(0), &[]);
    let block = |number: u64| {
        if number > 0 && number.is_multiple_of(3) {
            writer.start_segment(at(100 * number), []);
        }
        let mut thread = writer.thread(0).unwrap();
        for start in (100 * number..).step_by(10).take(10) {
            thread.begin(&step, thread.last_serial() + 1, at(start), &[]);
            thread.end(at(start + 5));
        }
        if number == 11 {
            thread.end(at(1200));
        }
        writer.flush(|block| block.bytes.to_vec()).unwrap()
    };
    (0..12).map(block).collect()
}

fn window(pid: u32, range: Range<usize>, ending: Ending) -> Vec<u8> {
    let end = trailer(ending, at(100 * range.end as u64));
    [&blocks(pid)[range].concat()[..], &end].concat()
}

/// The calls of `step`, and the ending of each run.
fn outcome(folder: &Folder, inputs: &str) -> Value {
    let summary = folder.summary(inputs);
    let mut regions = summary["regions"].as_array().unwrap().iter();
    let step = regions.find(|row| row["name"] == "step").unwrap();
    json!([step["calls"], columns(&summary["runs"], "ending")])
}

#[test]
fn overlapping_saves_count_each_event_once_in_any_order() {
    let folder = Folder::new();
    folder.write("a.0001.rocprof", window(7, 0..2, Ending::Saved));
    folder.write("a.0002.rocprof", window(7, 0..7, Ending::Saved));
    folder.write("a.0003.rocprof", window(7, 3..7, Ending::Saved));
    folder.write("a.rocprof", window(7, 6..12, Ending::Finished));
    for inputs in [
        ".",
        "a.rocprof a.0003.rocprof a.0002.rocprof a.0001.rocprof",
    ] {
        assert_eq!(outcome(&folder, inputs), json!([120, [["finished"]]]));
        assert_eq!(folder.summary(inputs)["notes"], json!([]));
    }
    let saves = "a.0001.rocprof a.0002.rocprof";
    assert_eq!(outcome(&folder, saves), json!([70, [["saved"]]]));
    folder.convert(".", "out.db");
    assert_eq!(outcome(&folder, "out.db")[0], 120);
}

#[test]
fn a_childs_files_do_not_separate_its_parents() {
    let folder = Folder::new();
    folder.write("a.0001.rocprof", window(7, 0..4, Ending::Saved));
    folder.write("a.pid8.rocprof", window(8, 0..12, Ending::Finished));
    folder.write("a.rocprof", window(7, 0..12, Ending::Finished));
    let expected = json!([240, [["finished"], ["finished"]]]);
    assert_eq!(outcome(&folder, "."), expected);
}

#[test]
fn saves_with_a_gap_between_them_stay_apart() {
    let folder = Folder::new();
    folder.write("a.0001.rocprof", window(7, 0..2, Ending::Saved));
    folder.write("a.rocprof", window(7, 3..12, Ending::Finished));
    let expected = json!([110, [["saved"], ["finished"]]]);
    assert_eq!(outcome(&folder, "."), expected);
    let notes = folder.summary(".")["notes"].to_string();
    assert_says(&notes, &["the beginning of the run is not in this input"]);
}

#[test]
fn a_save_that_was_cut_anywhere_is_completed_by_the_next() {
    let folder = Folder::new();
    folder.write("a.rocprof", window(7, 0..12, Ending::Finished));
    let save = window(7, 0..5, Ending::Saved);
    for len in blocks(7)[0].len()..save.len() {
        folder.write("a.0001.rocprof", &save[..len]);
        let profile = rocprof_profile::Profile::open([folder.path(".")]).unwrap();
        let summary = profile.summary().unwrap();
        let found = (summary.region("step").unwrap().calls(), summary.notes());
        assert_eq!(found, (120, vec![]), "cut at {len}");
    }
}
