//! `diff --fail-above` passes only if most of the time was compared, and did not get worse.

use std::process::Stdio;

use rocprof_core::capture::SiteHandle;
use rocprof_core::model::{Site, SiteKind};
use serde_json::json;

use crate::job::Job;
use crate::program::{Program, at};
use crate::sample::Sample;
use crate::support::{Folder, assert_says, columns};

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
    let reason = "only 34% of the host time could be compared: region step has vanished";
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
    let all = "--whole-run";
    let set_up = |micros| pair(with("set up", 1, 900_000), with("set up", 1, micros));
    assert_gate(&set_up(910_000), all, 0, "could not be judged");
    assert_gate(&set_up(1_200_000), all, 3, "grew by 300 ms: region set up");
    let save = |micros| pair(with("save", 3, 500), with("save", 3, micros));
    assert_gate(&save(600), all, 0, "Passed");
    let reason = "grew by 3.00 ms: region save has too few samples";
    assert_gate(&save(1500), all, 3, reason);
}

/// Sets up for `setup` µs, and then takes 40 steps, of which the first `slow` take five times as long.
fn training(setup: u64, slow: u64, gemm: u64) -> impl FnOnce(&mut Program) {
    move |program| {
        program.region("main", |program| {
            program.host("setup", setup);
            program.steps(|program, number| {
                (number == 0).then(|| repeat(program, "autotune", 20, setup / 100));
                program.kernel(0, "gemm", if number < slow { 5 * gemm } else { gemm });
            });
        });
    }
}

#[test]
fn the_steady_state_is_judged_and_start_up_is_shown_apart() {
    let folder = pair(training(100_000, 0, 1000), training(300_000, 18, 1000));
    assert_gate(&folder, "", 0, "Passed");
    let text = folder.succeed("diff a.rocprof b.rocprof").stdout;
    let (steady, outside) = text.split_once("Outside the steady state").unwrap();
    let steps = "after: 21 steps, each starting with region main/step, after 450 ms of start-up";
    assert_says(steady, &[steps, "1.00 ms  1.00 ms"]);
    assert!(!steady.contains("setup") && !steady.contains("autotune"));
    assert_says(outside, &["setup", "autotune"]);
    assert_gate(&folder, "--warm-up 2", 1, "FAILS  GPU  gemm");
    assert_gate(&folder, "--whole-run", 1, "FAILS  host  autotune");

    let slower = pair(training(300_000, 18, 1000), training(100_000, 0, 1100));
    assert_gate(&slower, "", 1, "FAILS  GPU  gemm");
    let settles_sooner = pair(training(100_000, 18, 1000), training(100_000, 0, 1000));
    assert_gate(&settles_sooner, "", 0, "Passed");
}

#[test]
fn a_start_up_that_is_far_slower_passes_only_on_request() {
    let folder = pair(training(100_000, 0, 1000), training(9_000_000, 0, 1000));
    let reason = "region setup, outside the steady state, rose from 100 ms to 9.00 s";
    assert_gate(&folder, "", 3, reason);
    assert_gate(&folder, "--step step", 0, "Passed");
    let in_steps = pair(usual, |program| {
        repeat(program, "load", 50, 100);
        repeat(program, "step", 10, 200_000);
        repeat(program, "step", 40, 200);
    });
    assert_gate(&in_steps, "", 3, "start-up rose from 5.20 ms to 2.0");
}

#[test]
fn a_second_loop_is_judged_too() {
    let folder = pair(usual, |program| {
        repeat(program, "load", 50, 150);
        repeat(program, "step", 50, 200);
    });
    assert_gate(&folder, "", 1, "FAILS  host  load");
    assert_gate(&folder, "--step step", 0, "Passed");
}

#[test]
fn a_declared_step_is_judged_though_no_region_covers_it() {
    let with = |micros| {
        move |program: &mut Program| {
            for _ in 0..20 {
                program.kernel(0, "gemm", 100);
                program.now += micros;
                program.end_step();
            }
        }
    };
    assert_gate(&pair(with(500), with(500)), "", 0, "Passed");
    assert_gate(&pair(with(500), with(600)), "", 1, "host  (whole step)");
}

#[test]
fn a_kernel_without_a_time_is_no_faster() {
    let with = |replayed| {
        move |it: &mut Program| {
            it.steps(|it, _| {
                [500, replayed]
                    .into_iter()
                    .for_each(|micros| it.kernel(0, "gemm", micros))
            });
        }
    };
    let changes = pair(with(500), with(0)).json("diff a.rocprof b.rocprof")["changes"].take();
    let rows = columns(&changes, "name measure calls verdict");
    for (name, calls) in [("gemm", 78.0), ("step", 39.0)] {
        let row = json!([name, "gpu_time", [calls, calls], "same"]);
        assert!(rows.as_array().unwrap().contains(&row), "{rows}");
    }
}

#[test]
fn a_recursion_is_one_call_however_deep() {
    fn descend(program: &mut Program, levels: u32) {
        program.region("solve", |program| match levels {
            1 => program.now += 1000,
            _ => descend(program, levels - 1),
        });
    }
    let with = |levels| move |it: &mut Program| (0..20).for_each(|_| descend(it, levels));
    let changes = pair(with(2), with(9)).json("diff a.rocprof b.rocprof")["changes"].take();
    let expected = json!([["solve", [19.0, 19.0], "same"]]);
    assert_eq!(columns(&changes, "name calls verdict"), expected);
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
