//! Profiles under an overhead budget, against full traces of the same programs.

use rocprof_core::model::{Pause, Site, SiteKind};
use serde_json::{Value, json};

use crate::budget::{Budget, full_and_sampled, switch};
use crate::job::{Job, Link};
use crate::program::{Program, at, profiled};
use crate::support::{Folder, assert_says, columns, rows};

/// A long start-up, and 1,200 steps in three epochs. Every fifth step also evaluates.
fn training(program: &mut Program, budget: &Budget) {
    program.region("setup", |it| it.kernel(0, "fill", 50_000));
    program.wait();
    let mut random = fastrand::Rng::with_seed(1);
    for epoch in 0..3 {
        program.region("epoch", |program| {
            for number in 400 * epoch..400 * (epoch + 1) {
                budget.step(program, number, |it| {
                    it.host("load", 100);
                    // The first step tunes its kernels.
                    let slowness = if number == 0 { 300 } else { 1 };
                    it.region("forward", |it| {
                        (0..6).for_each(|_| it.kernel(0, "gemm", slowness * random.u64(38..43)));
                    });
                    if number % 5 == 4 {
                        it.region("evaluate", |it| it.kernel(0, "score", 200));
                    }
                    it.region("save", |it| it.copy(0, 4096, 10));
                    it.wait();
                });
                program.kernel(0, "tidy", 5);
            }
        });
    }
}

/// Each step makes ten short launches that the GPU waits for, outside any inner region.
fn launching(program: &mut Program, budget: &Budget) {
    for number in 0..2000 {
        budget.step(program, number, |it| {
            it.kernel(0, "first", 2);
            (0..9).for_each(|_| it.kernel(0, "add", 2));
        });
    }
}

fn find<'a>(rows: &'a Value, key: &str, name: &str) -> &'a Value {
    let mut rows = rows.as_array().unwrap().iter();
    rows.find(|row| row[key] == name).unwrap()
}

#[track_caller]
fn assert_near(found: &Value, truth: &Value, what: &str) {
    let [found, truth] = [found, truth].map(|it| it.as_f64().unwrap());
    assert!(
        (found - truth).abs() <= 0.03 * truth,
        "{what}: {found}, not {truth}"
    );
}

/// Compares the `keys` of every row of `truth`'s table.
#[track_caller]
fn assert_rows_near(found: &Value, truth: &Value, name_key: &str, keys: &str) {
    for row in truth.as_array().unwrap() {
        let name = row[name_key].as_str().unwrap();
        for key in keys.split(' ').filter(|&key| !row[key].is_null()) {
            let found = &find(found, name_key, name)[key];
            assert_near(found, &row[key], &format!("{name} {key}"));
        }
    }
}

fn both(folder: &Folder, command: &str) -> [Value; 2] {
    ["in", "full"].map(|name| folder.json(&format!("{command} {name}.rocprof")))
}

#[test]
fn estimated_totals_are_within_three_percent_of_a_full_trace() {
    for (seed, lengths) in [(1, 1..2), (2, 1..6), (3, 10..30)] {
        let folder = full_and_sampled(&Budget::random(seed, lengths), training);
        let [found, truth] = both(&folder, "summary");
        assert_rows_near(
            &found["regions"],
            &truth["regions"],
            "name",
            "calls kernels gpu_ns",
        );
        assert_rows_near(
            &found["kernels"],
            &truth["kernels"],
            "name",
            "calls total_ns average_ns",
        );
        assert_rows_near(
            &found["copies"],
            &truth["copies"],
            "name",
            "calls total_ns bytes",
        );
        let [found, truth] = both(&folder, "tree");
        let keys = "calls launches kernels gpu_ns gpu_busy_ns";
        assert_rows_near(&found["tree"], &truth["tree"], "path", keys);
    }
}

#[test]
fn api_calls_are_estimated_too() {
    let folder = full_and_sampled(&Budget::random(2, 1..6), |program, budget| {
        for number in 0..1200 {
            budget.step(program, number, |it| {
                it.traces_calls = it.is_traced;
                it.kernel(0, "gemm", 40);
                it.wait();
            });
        }
    });
    let [found, truth] = both(&folder, "summary");
    assert_eq!(truth["api"].as_array().unwrap().len(), 2);
    assert_rows_near(&found["api"], &truth["api"], "name", "calls total_ns");
    assert_eq!(found["api"][0]["accuracy"], "estimate");
    let text = folder.succeed("summary in.rocprof --by api").stdout;
    assert_says(&text, &["~1,200", "Traced"]);
}

#[test]
fn estimates_say_so_in_every_format_and_exact_totals_do_not() {
    let budget = Budget::random(2, 1..6);
    let folder = full_and_sampled(&budget, training);
    let traced = (0..1200).filter(|&step| budget.traces(step)).count();
    let summary = folder.summary("in.rocprof");
    let region = |name| find(&summary["regions"], "name", name);
    assert_eq!(region("step")["accuracy"], "estimate");
    assert_eq!(region("step")["traced_calls"], traced);
    assert_eq!(region("setup")["accuracy"], Value::Null);
    assert_eq!(region("setup")["gpu_ns"], 50_000_000);

    let csv = folder.succeed("summary in.rocprof --format csv").stdout;
    let gemm = &rows(csv.as_bytes())[0];
    assert_eq!([&gemm["Name"], &gemm["Accuracy"]], ["gemm", "estimate"]);
    assert_eq!(gemm["TracedCalls"], (6 * traced).to_string());
    let tree = folder.succeed("tree in.rocprof --format csv").stdout;
    let step = rows(tree.as_bytes())
        .into_iter()
        .find(|it| it["path"] == "epoch/step");
    assert_eq!(step.unwrap()["accuracy"], "estimate");
    for command in ["summary", "summary --by kernel", "tree"] {
        let [sampled, full] =
            ["in", "full"].map(|it| folder.succeed(&format!("{command} {it}.rocprof")));
        assert_says(&(sampled.stdout + &sampled.stderr), &["~ marks"]);
        assert!(!(full.stdout + &full.stderr).contains('~'), "{command}");
    }
    let text = folder.succeed("summary in.rocprof").stdout;
    assert_says(
        &text,
        &["~7,200", "(+2.0%), measured", "under a budget of 2%"],
    );
}

#[test]
fn start_up_is_never_multiplied_up_even_if_nothing_else_was_traced() {
    let folder = full_and_sampled(&Budget::only_first(20), training);
    let summary = folder.summary("in.rocprof");
    let gemm = find(&summary["kernels"], "name", "gemm");
    assert_eq!(
        [&gemm["calls"], &gemm["accuracy"]],
        [&json!(120), &json!("partial")]
    );
    assert_says(&folder.succeed("summary in.rocprof").stdout, &[">120"]);
    assert_eq!(summary["steady_state"]["sampled"], true);
}

#[test]
fn work_outside_regions_is_scaled_by_steps_and_only_without_them_by_time() {
    let budget = Budget::random(4, 3..9);
    let folder = full_and_sampled(&budget, |program, budget| {
        for number in 0..600 {
            budget.step(program, number, |it| {
                it.now += if it.is_traced { 140 } else { 100 }
            });
            program.kernel(0, "outside", 20);
        }
    });
    let [found, truth] = both(&folder, "summary");
    assert_rows_near(
        &found["kernels"],
        &truth["kernels"],
        "name",
        "calls total_ns",
    );

    let folder = profiled(|program| {
        for number in 0..1000 {
            if number % 100 < 2 {
                switch(program, number % 100 == 0);
            }
            program.kernel(0, "tick", 20);
            program.now = 100 * (number + 1);
        }
    });
    assert_eq!(folder.summary("in.rocprof")["kernels"][0]["calls"], 1000);
}

#[test]
fn every_command_and_export_says_what_share_was_traced() {
    let folder = full_and_sampled(&Budget::random(2, 1..6), training);
    let summary = folder.summary("in.rocprof");
    let percent = summary["runs"][0]["traced_percent"].as_f64().unwrap();
    let said = format!("traced the GPU for {percent:.1}% of");
    assert!((2.0..20.0).contains(&percent), "{percent}");
    for command in [
        "summary --format csv",
        "tree",
        "tree --folded gpu",
        "tail step",
        "idle",
        "findings",
        "report -o page.html",
        "diff full.rocprof",
        "convert -o trace.pftrace",
        "convert -o tables --to parquet",
    ] {
        let printed = folder.succeed(&format!("{command} in.rocprof"));
        assert_says(&(printed.stdout + &printed.stderr), &[&said]);
    }
    assert_says(
        &folder.text("page.html"),
        &[&said, "GPU traced", "not traced"],
    );
    let trace = String::from_utf8_lossy(&folder.read("trace.pftrace")).into_owned();
    assert_says(&trace, &[&said, "GPU not traced"]);

    for export in ["out.rocprof", "out.json", "out.db", "out"] {
        assert_says(&folder.convert("in.rocprof", export).stderr, &[&said]);
        let again = folder.summary(export);
        assert_says(&again["notes"].to_string(), &[&said]);
        assert_rows_near(
            &again["regions"],
            &summary["regions"],
            "name",
            "gpu_ns traced_calls",
        );
    }
}

#[test]
fn the_account_of_a_step_is_that_of_a_full_trace() {
    for (seed, lengths) in [(1, 1..2), (3, 10..30)] {
        let folder = full_and_sampled(&Budget::random(seed, lengths), |program, budget| {
            for number in 0..1200 {
                budget.step(program, number, |it| {
                    it.host("load", 300);
                    it.region("forward", |it| {
                        (0..4).for_each(|_| it.kernel(0, "gemm", 100))
                    });
                    it.copy(0, 4, 5);
                    it.wait();
                    it.host("log", 100);
                });
            }
        });
        let [found, truth] = both(&folder, "idle");
        let [found_step, true_step] = [&found, &truth].map(|it| &it["steady_state"]);
        assert_near(&found_step["step_ns"], &true_step["step_ns"], "a step");
        assert_rows_near(
            &found_step["account"],
            &true_step["account"],
            "part",
            "per_step_ns",
        );
        let idle = |it: &Value| it["devices"][0]["idle_percent"].clone();
        assert_near(&idle(&found), &idle(&truth), "idle");
        let [found, truth] = both(&folder, "findings");
        assert_eq!(
            columns(&found["findings"], "kind"),
            columns(&truth["findings"], "kind")
        );
        assert_rows_near(
            &found["findings"],
            &truth["findings"],
            "subject",
            "per_step_ns",
        );
    }
}

#[test]
fn a_gpu_that_runs_behind_its_host_is_not_idle_at_the_edges_of_windows() {
    let folder = full_and_sampled(&Budget::random(5, 1..4), |program, budget| {
        for number in 0..400 {
            budget.step(program, number, |it| {
                (0..4).for_each(|_| it.kernel(0, "gemm", 10_000));
                it.now += 20_000;
            });
        }
    });
    for options in ["", "--whole-run"] {
        let idle = folder.json(&format!("idle in.rocprof {options}"));
        assert_eq!(idle["devices"][0]["idle_ns"], 0, "{idle}");
    }
    assert_eq!(
        folder.json("idle in.rocprof")["steady_state"]["step_ns"],
        40_000_000
    );
    assert_eq!(folder.json("findings in.rocprof")["findings"], json!([]));
}

#[test]
fn steps_are_found_from_the_order_of_kernels_in_windows_that_fall_anywhere() {
    let folder = profiled(|program| {
        let mut random = fastrand::Rng::with_seed(6);
        (0..300).for_each(|_| program.kernel(0, "fill", 2));
        let mut until_switch = 20;
        for kernel in ["embed", "gemm", "gemm", "gemm", "loss"]
            .iter()
            .cycle()
            .take(5000)
        {
            if until_switch == 0 {
                switch(program, !program.is_traced);
                until_switch = random.u32(18..30) * if program.is_traced { 1 } else { 12 };
            }
            until_switch -= 1;
            program.kernel(0, kernel, 60);
            program.now += 96;
        }
    });
    let step = &folder.json("idle in.rocprof")["steady_state"];
    assert_eq!(
        [&step["found_from"], &step["step_ns"]],
        [&json!("kernel"), &json!(500_000)]
    );
    assert_eq!(step["account"][0]["per_step_ns"], 300_000);
}

#[test]
fn a_region_that_no_window_holds_is_not_the_step() {
    let folder = full_and_sampled(&Budget::random(2, 1..6), |program, budget| {
        for epoch in 0..10 {
            program.region("epoch", |program| {
                for number in 60 * epoch..60 * (epoch + 1) {
                    budget.step(program, number, |it| it.kernel(0, "gemm", 100));
                    program.wait();
                }
            });
        }
    });
    assert_eq!(
        folder.json("idle in.rocprof")["steady_state"]["name"],
        "epoch/step"
    );
}

#[test]
fn a_step_that_pays_for_a_switch_is_no_outlier_and_one_that_stalls_is() {
    let budget = Budget::random(3, 10..30);
    for stall in [0, 5000] {
        let folder = full_and_sampled(&budget, |program, budget| {
            for number in 0..1200 {
                budget.step(program, number, |it| {
                    it.host("load", 10 + stall * u64::from(number % 40 == 39));
                    it.kernel(0, "gemm", 1000);
                    it.wait();
                });
            }
        });
        let findings = folder.json("findings in.rocprof")["findings"].to_string();
        assert_eq!(findings.contains("outliers"), stall > 0, "{findings}");
        let slowest = &folder.json("tail step in.rocprof")["instances"][0];
        assert!(slowest["duration_ns"].as_u64().unwrap() < 1000 * (stall + 1100));
        assert!(
            !slowest["differences"].to_string().contains("gemm"),
            "{slowest}"
        );
    }
}

#[test]
fn a_selection_by_time_keeps_the_state_at_its_start_and_has_its_own_share() {
    let folder = profiled(|program| {
        for number in 0..100 {
            if let Some(index) = [10, 50, 60].iter().position(|&it| it == number) {
                switch(program, index == 1);
            }
            program.region("step", |it| {
                it.kernel(0, "gemm", 500);
                it.now = 1000 * (number + 1);
            });
        }
    });
    folder.succeed("convert in.rocprof --start 30ms --end 70ms -o part.rocprof");
    for input in ["in.rocprof --start 30ms --end 70ms", "part.rocprof"] {
        let summary = folder.summary(input);
        let step = columns(&summary["regions"], "calls traced_calls gpu_ns");
        assert_eq!(step, json!([[40, 10, 20_000_000]]));
        assert_says(&summary["notes"].to_string(), &["traced the GPU for 25.0%"]);
    }
}

#[test]
fn a_paused_profile_states_its_share_and_estimates_nothing() {
    let folder = profiled(|program| {
        program.region("step", |it| it.kernel(0, "gemm", 500));
        program.writer.pause(&Pause::new(at(1000), at(4000)));
        program.now = 4000;
    });
    let summary = folder.summary("in.rocprof");
    assert_eq!(summary["runs"][0]["traced_percent"], 25.0);
    assert_eq!(
        columns(&summary["kernels"], "calls accuracy"),
        json!([[1, null]])
    );
    assert_says(
        &summary["notes"].to_string(),
        &["only 25.0% of the run was recorded"],
    );
}

#[test]
fn a_finding_that_tracing_could_have_caused_says_so_with_the_measured_figure() {
    let folder = full_and_sampled(&Budget::random(3, 10..30), launching);
    let findings = folder.json("findings in.rocprof");
    assert_eq!(findings["findings"][0]["kind"], "launch_bound");
    let evidence = findings["findings"][0]["evidence"].to_string();
    assert_says(
        &evidence,
        &["Tracing could explain", "10.0 µs a step", "(measured)"],
    );
    assert_eq!(findings["steady_state"]["untraced_step_ns"], 30_000);
}

#[test]
fn traced_steps_that_happen_to_be_faster_do_not_measure_tracing_as_free() {
    let folder = full_and_sampled(&Budget::random(3, 10..30), |program, budget| {
        for number in 0..2000 {
            budget.step(program, number, |it| {
                it.host("load", if budget.traces(number) { 100 } else { 150 });
                it.kernel(0, "gemm", 2);
            });
        }
    });
    let summary = folder.succeed("summary in.rocprof").stdout;
    assert_says(&summary, &["in such a step (estimated)"]);
}

#[test]
fn ranks_that_trace_different_steps_are_no_stragglers_and_a_slow_one_still_is() {
    let stragglers = |job: &Job| {
        let folder = Folder::new();
        job.write(&folder, "job");
        let job = folder.summary("job")["job"].take();
        columns(&job["stragglers"], "label")
    };
    for link in [Link::Nccl, Link::Mpi, Link::Unnamed] {
        let job = Job {
            link,
            ranks: 2,
            steps: 1000,
            budgets: vec![Budget::random(1, 5..10), Budget::random(2, 10..20)],
            ..Job::default()
        };
        assert_eq!(stragglers(&job), json!([]));
        let slow_host = Job {
            delay: |rank, _| 500_000 * u64::from(rank == 1),
            ..job.clone()
        };
        let slow_gpu = Job {
            pace: |rank, part| {
                if (rank, part) == (1, "forward") {
                    1.5
                } else {
                    1.0
                }
            },
            ..job
        };
        for job in [slow_host, slow_gpu] {
            assert_eq!(stragglers(&job), json!([["rank 1"]]));
        }
    }
}

#[test]
fn the_gate_judges_gpu_time_by_traced_calls_however_many_they_are() {
    let folder = Folder::new();
    for (name, budget, micros) in [
        ("full", Budget::none(), 1000),
        ("few", Budget::random(1, 1..2), 1000),
        ("many", Budget::random(3, 10..30), 1000),
        ("slower", Budget::random(2, 1..6), 1200),
        ("short", Budget::only_first(30), 1000),
    ] {
        let capture = Program::run(7, |program| {
            for number in 0..1200 {
                budget.step(program, number, |it| {
                    it.region("forward", |it| it.kernel(0, "gemm", micros));
                    it.now += 2000;
                });
            }
        });
        folder.write(&format!("{name}.rocprof"), capture);
    }
    let gate = |before, after| {
        folder.run(&format!(
            "diff {before}.rocprof {after}.rocprof --fail-above 5%"
        ))
    };
    for (before, after, status) in [
        ("few", "many", 0),
        ("many", "few", 0),
        ("full", "few", 0),
        ("many", "slower", 1),
        ("many", "short", 3),
    ] {
        let printed = gate(before, after);
        assert_eq!(
            printed.status,
            Some(status),
            "{before} {after}: {}",
            printed.stdout
        );
    }
    let diff = folder.json("diff full.rocprof slower.rocprof");
    let regions = diff["changes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["scope"] == "region");
    let on_gpu = Value::from_iter(regions.filter(|it| it["measure"] == "gpu_time").cloned());
    for name in ["step", "forward"] {
        assert_near(
            &find(&on_gpu, "name", name)["after"],
            &json!(1_200_000),
            name,
        );
    }
}

#[test]
fn calls_of_step_scale_the_operators_in_a_region_around_the_whole_loop() {
    let folder = full_and_sampled(&Budget::random(2, 1..6), |program, budget| {
        program.region("train", |it| {
            for number in 0..600 {
                if budget.traces(number) != it.is_traced {
                    switch(it, !it.is_traced);
                }
                it.now += if it.is_traced { 400 } else { 300 };
                let operator = Site::new("aten::mm", SiteKind::Operator);
                it.region_at(operator, &[], |it| it.kernel(0, "gemm", 50));
                it.wait();
                it.end_step();
            }
        });
    });
    let [found, truth] = both(&folder, "summary");
    for table in ["regions", "operators"] {
        assert_rows_near(&found[table], &truth[table], "name", "kernels gpu_ns");
        assert_eq!(found[table][0]["accuracy"], "estimate");
    }
    let [found, truth] = [&found, &truth].map(|it| &it["steady_state"]["account"]);
    assert_rows_near(found, truth, "part", "per_step_ns");
}
