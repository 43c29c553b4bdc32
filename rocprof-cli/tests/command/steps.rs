//! The steady state: finding the step and the warm-up, and a step's account.

use rocprof_core::model::{Dispatch, Kernel};
use serde_json::{Value, json};

use crate::program::{Program, at, profiled};
use crate::support::{Folder, assert_says, columns};

/// A step of 3,009 µs, in which the GPU waits 2 ms for `load` and then computes for 1 ms.
fn slow_loader(program: &mut Program) {
    program.host("load", 2000);
    program.kernel(0, "gemm", 999);
    program.copy(0, 4, 1);
}

/// Sets up for 2 s, and compiles in its first and third steps.
fn compiled() -> Folder {
    profiled(|program| {
        program.kernel(0, "init", 10);
        program.host("setup", 2_000_000);
        program.steps(|program, number| {
            [0, 2]
                .contains(&number)
                .then(|| program.host("compile", 5_000_000));
            slow_loader(program);
        });
    })
}

fn steady_state(folder: &Folder, options: &str) -> Value {
    let found = &folder.json(&format!("findings in.rocprof {options}"))["steady_state"];
    let keys = "found_from name warm_up_steps steps step_ns";
    columns(&json!([found]), keys)[0].take()
}

#[test]
fn start_up_is_shown_apart_and_hides_nothing() {
    let folder = compiled();
    let expected = json!(["region", "step", 3, 36, 3_009_000]);
    assert_eq!(steady_state(&folder, ""), expected);
    let found = folder.json("findings in.rocprof")["findings"].take();
    assert_eq!(
        columns(&found, "kind subject"),
        json!([["host_bound", "step/load"]])
    );
    let (nanos, percent) = (&found[0]["per_step_ns"], &found[0]["percent_of_step"]);
    assert!(
        (1_900_000..=2_009_000).contains(&nanos.as_u64().unwrap()),
        "{nanos}"
    );
    assert!(
        (63.0..67.0).contains(&percent.as_f64().unwrap()),
        "{percent}"
    );

    let text = folder.succeed("findings in.rocprof").stdout;
    let aside = "12.0 s of start-up (10.0 s of it in 3 warm-up steps)";
    assert_says(&text, &["ms at stake in each step (6", aside]);
    let cause = |options| {
        let causes = &folder.json(&format!("idle in.rocprof {options}"))["causes"];
        columns(causes, "region per_step_ns")[0].take()
    };
    assert_eq!(cause(""), json!(["step/load", 2_000_000]));
    assert_eq!(cause("--whole-run"), json!(["step/compile", null]));
}

#[test]
fn the_user_can_choose_the_step_and_the_warm_up() {
    let folder = compiled();
    for (options, expected) in [
        ("--warm-up 9", json!(["region", "step", 9, 30, 3_009_000])),
        (
            "--step load",
            json!(["region", "step/load", 2, 37, 3_009_000]),
        ),
        ("--step gem", json!(["kernel", "gemm", 2, 37, 3_009_000])),
    ] {
        assert_eq!(steady_state(&folder, options), expected);
    }
    assert_says(
        &folder.refuse("idle in.rocprof --step setup"),
        &["at least twice"],
    );
    assert_says(
        &folder.refuse("summary in.rocprof --warm-up 39"),
        &["after a warm-up of 39"],
    );
}

#[test]
fn the_step_is_the_outermost_region_that_repeats_even_with_a_number_in_its_name() {
    let folder = profiled(|program| {
        program.region("main", |program| {
            for number in 0..20 {
                program.region(&format!("batch {number}"), |program| {
                    for _ in 0..3 {
                        program.region("layer", slow_loader);
                        program.wait();
                    }
                });
            }
        });
    });
    let expected = json!(["region", "main/batch *", 1, 18, 3 * 3_009_000]);
    assert_eq!(steady_state(&folder, ""), expected);
    let first = &folder.json("findings in.rocprof")["findings"][0];
    assert_eq!(first["subject"], "main/batch */layer/load");
}

#[test]
fn marks_called_step_are_steps() {
    let folder = profiled(|program| {
        for _ in 0..10 {
            program.mark("step");
            for _ in 0..2 {
                program.region("half", slow_loader);
                program.wait();
            }
        }
    });
    assert_eq!(
        steady_state(&folder, ""),
        json!(["mark", "step", 1, 8, 2 * 3_009_000])
    );
}

#[test]
fn a_call_of_step_ends_a_step_and_outranks_every_other_source() {
    // More steps than a census keeps the starts of, and fewer than any other source needs.
    for steps in [5000, 3] {
        let folder = profiled(|program| {
            program.host("setup", 2_000_000);
            for _ in 0..steps {
                for _ in 0..2 {
                    program.mark("step");
                    program.region("half", slow_loader);
                    program.wait();
                }
                program.end_step();
            }
            program.host("load", 2000);
            program.kernel(0, "evaluate", 900_000_000);
        });
        let expected = json!(["step_call", "step", 1, steps - 1, 2 * 3_009_000]);
        assert_eq!(steady_state(&folder, ""), expected);
        if steps == 3 {
            assert_eq!(steady_state(&folder, "--warm-up 2")[3], 1);
            assert_eq!(steady_state(&folder, "--step half")[0], "region");
            let says = ["each ending with a call of step()", "2.01 s of start-up"];
            assert_says(&folder.succeed("summary in.rocprof").stdout, &says);
        }
    }
}

#[test]
fn without_markers_the_step_comes_from_the_order_of_the_kernels() {
    let folder = profiled(|program| {
        (0..12).for_each(|_| program.kernel(0, "init", 10));
        program.now += 1_000_000;
        for _ in 0..30 {
            program.now += 500;
            program.kernel(0, "embed", 100);
            for _ in 0..12 {
                program.kernel(0, "attention", 100);
                program.kernel(0, "mlp", 100);
            }
            // A library's own range is no step.
            program.host("cub::Sort", 1);
            program.wait();
        }
    });
    assert_eq!(
        steady_state(&folder, ""),
        json!(["kernel", "embed", 1, 28, 3_009_000])
    );
}

#[test]
fn no_step_is_invented() {
    let mut random = fastrand::Rng::with_seed(1);
    let shuffled = profiled(|program| {
        (0..2000).for_each(|_| program.kernel(0, &random.u8(..9).to_string(), 10));
    });
    let minor_loop = profiled(|program| {
        program.steps(|program, _| program.kernel(0, "probe", 10));
        program.kernel(0, "solve", 1_000_000);
    });
    for folder in [shuffled, minor_loop] {
        assert_eq!(folder.summary("in.rocprof").get("steady_state"), None);
    }
}

#[test]
fn a_summary_opens_with_an_account_that_adds_up() {
    let folder = profiled(|program| {
        program.steps(|program, _| {
            program.host("load", 300);
            program.kernel(0, "gemm", 1000);
            program.copy(1, 1 << 20, 100);
            program.kernel(0, "ncclDevKernel_Generic", 200);
            program.copy(0, 1 << 20, 50);
        });
    });
    let steady = &folder.summary("in.rocprof")["steady_state"];
    let expected = json!([
        ["compute", 1_000_000, null],
        ["copies", 50_000, null],
        ["collectives", 200_000, null],
        ["idle_host_code", 303_000, "step/load"],
        ["idle_launch_latency", 6000, "step"],
    ]);
    assert_eq!(
        columns(&steady["account"], "part per_step_ns region"),
        expected
    );
    assert_eq!(steady["step_ns"], 1_559_000);
    let text = folder.succeed("summary in.rocprof").stdout;
    assert!(
        text.starts_with("Steady state: 38 steps of 1.56 ms"),
        "{text}"
    );
}

#[test]
fn a_step_takes_the_gpus_time_however_far_the_host_runs_ahead() {
    let folder = profiled(|program| {
        for number in 0..30 {
            program.region("step", |program| {
                program.kernel(0, "gemm", 1000);
                (number == 29).then(|| program.wait());
            });
        }
    });
    assert_eq!(
        steady_state(&folder, ""),
        json!(["region", "step", 1, 28, 1_000_000])
    );
    assert_eq!(folder.json("findings in.rocprof")["findings"], json!([]));
}

#[test]
fn a_habit_is_found_in_the_fewest_steps() {
    let folder = profiled(|program| {
        for _ in 0..5 {
            program.region("step", slow_loader);
            program.wait();
        }
    });
    let first = &folder.json("findings in.rocprof")["findings"][0];
    assert_eq!(first["subject"], "step/load");
}

#[test]
fn work_outside_regions_is_counted_with_its_thread() {
    let folder = profiled(|program| {
        program.region("forward", |program| program.kernel(0, "gemm", 100));
        (0..3).for_each(|_| program.kernel(0, "gradient", 100));
    });
    let note = "3 kernels launched outside any region, with 75.0% of kernel time: 300 µs by thread 7 (main)";
    let text = folder.succeed("summary in.rocprof").stdout;
    assert_says(&text, &[note]);
    assert!(!text.contains("Nothing was"), "{text}");
    assert_says(&folder.succeed("findings in.rocprof").stderr, &[note]);
    let threads = &folder.summary("in.rocprof")["runs"][0]["outside_regions"];
    assert_eq!(columns(threads, "kernels gpu_ns"), json!([[3, 300_000]]));
}

#[test]
fn the_delay_that_tracing_adds_to_a_graph_is_not_at_stake() {
    let at_stake = |backend| {
        let capture = Program::run_on(backend, 1, |program| {
            program.steps(|program, _| {
                program.host("detokenize", 500);
                program.graph(100, 10, false);
                program.copy(0, 4, 1);
                program.wait();
            });
        });
        let folder = Folder::new();
        folder.write("in.rocprof", capture);
        folder.json("findings in.rocprof")["findings"][0]["per_step_ns"]
            .as_u64()
            .unwrap()
            / 100_000
    };
    assert_eq!(["CUPTI 130001", "a test"].map(at_stake), [5, 15]);
}

#[test]
fn work_that_was_queued_before_the_trace_is_in_no_step() {
    let folder = profiled(|program| {
        let queued = Kernel::default().into();
        (program.writer).dispatch(&Dispatch::new(queued, program.gpu(), at(1000), at(50_000)));
        program.is_traced = false;
        program.kernel(0, "earlier", 50_000);
        program.is_traced = true;
        for _ in 0..40 {
            program.region("step", |program| {
                program.kernel(0, "gemm", 2000);
                program.host("work", 100);
            });
        }
        program.wait();
    });
    let step = folder.json("findings in.rocprof")["steady_state"]["step_ns"].take();
    assert_eq!(step, 2_000_000);
}
