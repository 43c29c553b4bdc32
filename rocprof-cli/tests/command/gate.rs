//! `diff --fail-above` passes only if most of the time was compared, and did not get worse.

use std::process::Stdio;

use rocprof_core::capture::SiteHandle;
use rocprof_core::model::{Site, SiteKind};

use crate::job::Job;
use crate::program::{Program, at};
use crate::sample::Sample;
use crate::support::{Folder, assert_says};

fn repeat(program: &mut Program, name: &str, calls: u64, micros: u64) {
    (0..calls).for_each(|_| program.host(name, micros));
}

fn usual(program: &mut Program) {
    repeat(program, "load", 50, 100);
    repeat(program, "step", 50, 200);
}

/// A folder with `a.rocprof` and `b.rocprof`.
fn pair(before: impl FnOnce(&mut Program), after: impl FnOnce(&mut Program)) -> Folder {
    let folder = Folder::new();
    folder.write("a.rocprof", Program::run(1, before));
    folder.write("b.rocprof", Program::run(2, after));
    folder
}

#[track_caller]
fn assert_gate(folder: &Folder, options: &str, status: i32, says: &str) {
    let printed = folder.run(&format!(
        "diff a.rocprof b.rocprof --fail-above 5% {options}"
    ));
    assert_eq!(printed.status, Some(status), "{printed:?}");
    assert_says(&printed.stdout, &[says]);
}

#[test]
fn a_program_that_failed_is_not_judged_on_either_side() {
    let fails = |program: &mut Program| {
        usual(program);
        program.writer.notice("the program exited with status 1");
    };
    assert_gate(&pair(usual, usual), "", 0, "Passed");
    assert_gate(
        &pair(usual, fails),
        "",
        3,
        "after: process (pid 2): the program exited",
    );
    assert_gate(
        &pair(fails, usual),
        "",
        3,
        "before: process (pid 1): the program exited",
    );
    assert_gate(
        &pair(usual, fails),
        "--format json",
        3,
        r#""outcome": "undecided""#,
    );
}

#[test]
fn a_run_that_was_killed_is_not_judged_even_with_a_closed_pipe() {
    let folder = Folder::new();
    for (name, hangs) in [("a.rocprof", false), ("b.rocprof", true)] {
        let sample = Sample {
            hangs,
            steps: 50,
            ..Sample::default()
        };
        folder.write(name, sample.capture());
    }
    assert_gate(&folder, "", 3, "the run was cut short");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command("diff a.rocprof b.rocprof --fail-above 5%");
    assert_eq!(
        command.stdout(Stdio::from(writer)).status().unwrap().code(),
        Some(3)
    );
}

#[test]
fn a_hang_that_a_watchdog_ends_cleanly_is_not_judged() {
    let hangs = |program: &mut Program| {
        usual(program);
        let site = SiteHandle::new(Site::new("step", SiteKind::Plain).into(), 0);
        let mut thread = program.writer.thread(0).unwrap();
        thread.begin(&site, thread.last_serial() + 1, at(program.now), &[]);
        program.now += 2_000_000;
    };
    assert_gate(
        &pair(usual, hangs),
        "",
        3,
        "region step had not finished after 2.00 s",
    );
    assert_gate(&pair(hangs, hangs), "", 0, "Passed");
}

#[test]
fn a_job_that_lacks_a_rank_is_not_judged() {
    let folder = Folder::new();
    Job::default().write(&folder, "a.rocprof");
    Job::default().write(&folder, "b.rocprof");
    assert_gate(&folder, "", 0, "Passed");
    std::fs::remove_file(folder.path("b.rocprof/rank2.rocprof")).unwrap();
    assert_gate(&folder, "", 3, "- after: no profile was found for rank 2");
}

#[test]
fn a_run_that_skips_most_of_its_work_is_not_judged() {
    let folder = pair(usual, |it| repeat(it, "load", 50, 100));
    let reason = "only 33% of the host time could be compared: region step has vanished";
    assert_gate(&folder, "", 3, reason);
    assert_gate(&folder, "--format markdown", 3, &format!("- `{reason}`"));
}

#[test]
fn a_comparison_of_nothing_is_not_judged() {
    assert_gate(&pair(usual, usual), "--by kernel", 3, "no time in common");
    let once = |it: &mut Program| it.host("main", 1000);
    assert_gate(&pair(usual, once), "", 3, "no time in common");
    assert_gate(&pair(once, once), "", 3, "too few samples");
}

#[test]
fn a_few_calls_that_are_far_slower_do_not_pass() {
    let few = pair(usual, |program| {
        repeat(program, "load", 50, 100);
        repeat(program, "step", 5, 200_000);
    });
    assert_gate(&few, "", 1, "FAILS  host  step");
    let among_many = pair(usual, |program| {
        repeat(program, "step", 1000, 200);
        usual(program);
        repeat(program, "step", 1, 200_000);
    });
    assert_gate(
        &among_many,
        "",
        3,
        "region step has a few calls that are far slower",
    );
}

#[test]
fn time_with_too_few_samples_may_stay_but_not_grow() {
    let with = |name, calls, micros| {
        move |program: &mut Program| {
            repeat(program, name, calls, micros);
            program.region("main", usual);
        }
    };
    let set_up = |micros| pair(with("set up", 1, 900_000), with("set up", 1, micros));
    assert_gate(&set_up(910_000), "", 0, "could not be judged");
    assert_gate(&set_up(1_200_000), "", 3, "grew by 300 ms: region set up");
    let save = |micros| pair(with("save", 3, 500), with("save", 3, micros));
    assert_gate(&save(600), "", 0, "Passed");
    assert_gate(
        &save(1500),
        "",
        3,
        "grew by 3.00 ms: region save has too few samples",
    );
}

#[test]
fn a_replaced_kernel_is_judged_by_the_region_around_it() {
    let with = |symbol| move |it: &mut Program| it.steps(|it, _| it.kernel(0, symbol, 500));
    let folder = pair(with("gemm"), with("fused"));
    assert_gate(&folder, "", 0, "Passed");
    assert_gate(&folder, "--by kernel", 3, "Undecided");
}

#[test]
fn a_slow_first_call_does_not_outweigh_the_steady_state() {
    let compiles = |program: &mut Program| {
        repeat(program, "compile", 1, 900_000);
        repeat(program, "compile", 5, 10);
        usual(program);
    };
    assert_gate(&pair(compiles, compiles), "", 0, "Passed");
}
