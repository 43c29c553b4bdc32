//! `findings`: each bad habit is found first, and the same work without it has no finding.

use serde_json::json;

use crate::job::Job;
use crate::program::{Program, profiled};
use crate::support::{Folder, assert_says, columns};

/// The kind and the subject of each finding, and all their text.
fn findings(traces_calls: bool, step: impl FnMut(&mut Program, u64)) -> (Vec<String>, String) {
    let folder = profiled(|program| {
        program.traces_calls = traces_calls;
        program.steps(step);
    });
    let found = &folder.json("findings in.rocprof")["findings"];
    let title = |it: &serde_json::Value| {
        let [kind, subject] = ["kind", "subject"].map(|key| it[key].as_str().unwrap());
        format!("{kind} {subject}")
    };
    let titles = found.as_array().unwrap().iter().map(title).collect();
    (titles, folder.succeed("findings in.rocprof").stdout)
}

#[track_caller]
fn assert_no_findings(text: &str) {
    assert!(text.starts_with("No findings.\n"), "{text}");
}

#[track_caller]
fn assert_found_until_fixed(expected: &str, evidence: &str, step: fn(&mut Program, bool)) {
    for traces_calls in [false, true] {
        let (found, text) = findings(traces_calls, |program, _| step(program, false));
        assert_eq!(found, [expected], "{text}");
        assert_says(&text, &[evidence]);
        let (_, text) = findings(traces_calls, |program, _| step(program, true));
        assert_no_findings(&text);
    }
}

#[test]
fn many_tiny_kernels_are_launch_bound() {
    // Without traced calls the 39 longer gaps between steps count too, which makes it 3.01 µs.
    let evidence = "The average gap was 3.0";
    assert_found_until_fixed("launch_bound step/update", evidence, |program, is_fixed| {
        let (launches, micros) = if is_fixed { (1, 500) } else { (500, 1) };
        program.region("update", |program| {
            (0..launches).for_each(|_| program.kernel(0, "axpy", micros));
        });
    });
}

#[test]
fn a_wait_after_each_kernel_is_needless() {
    let expected = "synchronisation step/compute";
    assert_found_until_fixed(expected, "times the host waited", |program, is_fixed| {
        for _ in 0..50 {
            program.host("prepare", 60);
            program.region("compute", |program| {
                program.kernel(0, "gemm", 100);
                (!is_fixed).then(|| program.wait());
            });
        }
    });
}

#[test]
fn a_wait_is_needless_only_if_nothing_is_read_back() {
    type Work = fn(&mut Program);
    let reads: [Work; 4] = [
        |it| it.copy(0, 4, 2),
        |it| it.copy(0, 1 << 20, 2),
        |it| {
            it.copy(0, 4, 2);
            it.kernel(0, "update", 50);
        },
        |it| it.kernel(0, "__amd_rocclr_copyBuffer", 2),
    ];
    for (traces_calls, how) in [(false, "inferred"), (true, "is hipDeviceSynchronize")] {
        let ending_with = |end: Work| {
            findings(traces_calls, |program, _| {
                program.host("prepare", 300);
                program.kernel(0, "gemm", 1000);
                end(program);
            })
        };
        for read in reads {
            let (found, text) = ending_with(read);
            assert_eq!(found, ["host_bound step/prepare"]);
            assert_says(&text, &["Launch the next work before reading the result"]);
        }
        let (found, text) = ending_with(|_| {});
        assert_eq!(found, ["synchronisation step"]);
        assert_says(&text, &[how, "cannot tell whether the host read a result"]);
    }
}

#[test]
fn a_wait_is_called_needless_where_copies_are_traced_and_none_is_near() {
    let (_, text) = findings(true, |program, number| {
        (number == 0).then(|| program.copy(0, 4, 2));
        program.host("prepare", 300);
        program.kernel(0, "gemm", 1000);
    });
    assert_says(
        &text,
        &["1. Needless synchronisation", "It copied nothing back."],
    );
}

#[test]
fn idle_time_that_fits_no_pattern_is_no_all_clear() {
    let folder = profiled(|program| {
        program.kernel(0, "first", 1000);
        program.host("load", 50_000);
        program.kernel(0, "second", 1000);
    });
    let text = folder.succeed("findings in.rocprof").stdout;
    assert_says(&text, &["No findings, but the GPU is idle for 49.0 ms"]);
}

#[test]
fn a_slow_loader_comes_before_the_wait_that_exposes_it() {
    let (found, _) = findings(true, |program, _| {
        program.host("load", 8000);
        program.kernel(0, "gemm", 1000);
    });
    assert_eq!(found, ["host_bound step/load", "synchronisation step"]);
}

#[test]
fn copies_on_the_kernels_stream_overlap_nothing() {
    let evidence = "They moved 1.28 GB at 5.24 GB/s.";
    assert_found_until_fixed("serial_copies step", evidence, |program, is_fixed| {
        for piece in 0..32 {
            let stream = if is_fixed { piece % 2 } else { 0 };
            program.kernel(stream, "filter", 200);
            program.copy(stream, 1 << 20, 200);
        }
    });
}

#[test]
fn a_small_grid_matters_only_when_it_runs_alone() {
    let evidence = "It has 76 workgroups, and the GPU has 304 compute units.";
    assert_found_until_fixed("small_grid scan", evidence, |program, is_fixed| {
        program.workgroups = 76;
        (0..4).for_each(|it| program.kernel(if is_fixed { it } else { 0 }, "scan", 1000));
    });
}

#[test]
fn scratch_memory_is_a_spill_unless_it_is_a_small_stack() {
    let evidence = "512 bytes of scratch memory, and 256 vector registers";
    assert_found_until_fixed("register_spills stencil", evidence, |program, is_fixed| {
        program.scratch_bytes = if is_fixed { 32 } else { 512 };
        program.kernel(0, "stencil", 1000);
    });
}

#[test]
fn a_collective_is_exposed_when_nothing_computes_beside_it() {
    let expected = "exposed_collectives ncclDevKernel_Generic";
    assert_found_until_fixed(expected, "RCCL takes 50.0%", |program, is_fixed| {
        program.kernel(0, "gemm", 1000);
        (program.workgroups, program.scratch_bytes) = (8, 512);
        program.kernel(is_fixed.into(), "ncclDevKernel_Generic", 1000);
        (program.workgroups, program.scratch_bytes) = (1024, 0);
    });
}

#[test]
fn a_slow_step_is_an_outlier_unless_it_is_the_first() {
    let slow_at = |slow| {
        findings(false, |program, number| {
            program.host("save", if number == slow { 30_000 } else { 1 });
            program.kernel(0, "gemm", 1000);
        })
    };
    let (found, text) = slow_at(25);
    assert_eq!(found, ["outliers step"]);
    assert_says(
        &text,
        &["1 of 39 calls", "with number=25", "+30.0 ms in save"],
    );
    assert_no_findings(&slow_at(0).1);
}

#[test]
fn a_host_that_runs_ahead_and_waits_now_and_then_is_healthy() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = profiled(|program| {
            program.traces_calls = seed % 2 == 0;
            program.copy(0, 1 << 20, 300);
            program.host("compile", 400_000);
            for number in 1..=200 {
                program.region("step", |program| {
                    program.host("load", random.u64(100..400));
                    program.copy(1, 1 << 20, 50);
                    (0..10).for_each(|_| program.kernel(0, "layer", random.u64(20..200)));
                    (number % 50 == 0).then(|| program.wait());
                });
            }
        });
        let text = folder.succeed("findings in.rocprof").stdout;
        assert_no_findings(&text);
    }
}

#[test]
fn an_outlier_is_weighed_against_the_gpus_time_where_the_host_is_far_ahead() {
    let folder = profiled(|program| {
        for number in 1..=60 {
            program.region("step", |program| {
                program.host("load", if number == 30 { 2500 } else { 300 });
                program.kernel(0, "gemm", if number == 30 { 38_000 } else { 35_000 });
            });
        }
        program.wait();
    });
    assert_no_findings(&folder.succeed("findings in.rocprof").stdout);
}

#[test]
fn a_straggler_is_a_finding() {
    let (folder, mut job) = (Folder::new(), Job::default());
    job.pace = |rank, part| {
        if (rank, part) == (5, "forward") {
            2.0
        } else {
            1.0
        }
    };
    job.write(&folder, "job");
    let found = columns(&folder.json("findings job")["findings"], "kind subject");
    let expected = json!(["straggler", "rank 5"]);
    assert!(found.as_array().unwrap().contains(&expected), "{found}");
}
