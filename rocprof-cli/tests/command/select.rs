use crate::sample::Sample;
use crate::support::{Folder, assert_says};

/// `[regions, marks, launches, dispatches, transfers]`, from a summary and from a conversion alike.
fn kept(folder: &Folder, options: &str) -> [u64; 5] {
    folder.convert(&format!("in {options}"), "out.rocprof");
    let totals = &folder.summary(&format!("in {options}"))["totals"];
    assert_eq!(
        *totals,
        folder.summary("out.rocprof")["totals"],
        "{options}"
    );
    ["regions", "marks", "launches", "dispatches", "transfers"]
        .map(|key| totals[key].as_u64().unwrap())
}

fn ranks(pids: &[u32]) -> Folder {
    let folder = Folder::new();
    for &pid in pids {
        let sample = Sample {
            pid,
            ..Sample::default()
        };
        folder.write(&format!("in/{pid}.rocprof"), sample.capture());
    }
    folder
}

#[test]
fn each_condition_keeps_its_part() {
    let folder = ranks(&[70]);
    for (options, expected) in [
        ("", [6, 2, 8, 6, 2]),
        ("--end 1ms", [3, 1, 4, 3, 1]),
        ("--start 1ms", [3, 1, 4, 3, 1]),
        ("--start 300us --end 600us", [0, 0, 2, 2, 0]),
        ("--region gemm", [2, 0, 2, 2, 0]),
        ("--region step", [6, 2, 6, 4, 2]),
        ("--region gemm --region fetch", [4, 0, 4, 4, 0]),
        ("--kernel ^relu", [6, 2, 4, 4, 0]),
        ("--kernel ^gemm$", [6, 2, 2, 2, 0]),
        ("--kernel _Z6matmul", [6, 2, 2, 2, 0]),
        ("--device 1", [6, 2, 2, 2, 0]),
        ("--device 0 --kernel relu --end 1ms", [3, 1, 1, 1, 0]),
    ] {
        assert_eq!(kept(&folder, options), expected, "{options}");
    }
}

#[test]
fn processes_are_chosen_by_pid_or_rank() {
    let folder = ranks(&[70, 81, 92]);
    assert_eq!(kept(&folder, "--pid 70,92")[3], 12);
    assert_eq!(folder.summary("in --rank 1")["runs"][0]["pid"], 81);
    assert_says(&folder.refuse("summary in --rank 5"), &["no process"]);
}

#[test]
fn a_selection_is_reported_in_the_notes() {
    let printed = ranks(&[70]).succeed("summary in --kernel nothing");
    assert_says(&printed.stdout, &["the selection leaves out 8 events"]);
}

#[test]
fn a_senseless_selection_is_refused() {
    let folder = ranks(&[70]);
    for (options, reason) in [
        ("--start 2s --end 1s", "later than"),
        ("--start 5", "unit"),
        ("--kernel (", "--kernel"),
    ] {
        assert_says(&folder.refuse(&format!("summary in {options}")), &[reason]);
    }
}
