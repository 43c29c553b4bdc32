//! How the report behaves in Chromium. The checks are in `tests/outside/report_page.py`.

use std::path::Path;
use std::process::Command;

use test_support::stdout_of;

use crate::job::Job;
use crate::pc_samples::{KERNELS, SAMPLES};
use crate::program::Program;
use crate::report::{ATTACK, two_runs};

/// A name in the style of PyTorch's, which differs from its relatives only after 900 characters.
fn template(function: &str, operation: &str) -> String {
    let scope = "at::native::(anonymous namespace)::";
    let lists = format!("{scope}TensorList<1>, ").repeat(18);
    format!("void {scope}{function}<{lists}{scope}{operation}<float> >(int, Last*)")
}

fn training(program: &mut Program) {
    program.traces_calls = true;
    program.steps(|program, number| {
        program.host("load", if number == 25 { 900 } else { 100 });
        program.region("forward", |program| {
            program.kernel(0, "cutlass_bf16_s1688gemm", 300);
            program.kernel(0, "cutlass_f32_sgemm", 200);
            program.region("layer_norm", |it| {
                it.kernel(0, &template("layer_norm", "Mean"), 5)
            });
        });
        program.region("optimizer", |program| {
            for operation in ["plus", "divides", "Sqrt"] {
                program.kernel(0, &template("multi_tensor_apply", operation), 10);
            }
            (0..40).for_each(|it| program.kernel(0, &format!("small_{it}"), 6 + it % 4));
        });
    });
    program.kernel(0, "stray", 10);
}

fn nest(program: &mut Program, depth: u32) {
    program.region(&format!("level{depth}"), |program| match depth {
        60 => program.kernel(0, "deepest", 10),
        _ => nest(program, depth + 1),
    });
}

/// The names do not end in their numbers, which would make them steps of one loop.
fn many_names(program: &mut Program) {
    for number in 0..1200 {
        program.region(&format!("region{number}_a"), |it| {
            it.kernel(0, &format!("k{number}"), 2000 - number)
        });
    }
}

#[test]
#[ignore = "needs Chromium, and Python's playwright"]
fn outside_the_pages_work_offline() {
    let folder = two_runs(ATTACK);
    folder.write("training", Program::run(1, training));
    folder.write("deep", Program::run(1, |it| nest(it, 1)));
    folder.write("cut", Program::run(1, many_names));
    folder.write("samples/9_pc_sampling_stochastic.csv", SAMPLES);
    folder.write("samples/9_kernel_trace.csv", KERNELS);
    Job {
        ranks: 64,
        steps: 12,
        ..Job::default()
    }
    .write(&folder, "ranks");
    for input in ["runs", "training", "deep", "cut", "samples", "ranks"] {
        folder.succeed(&format!("report {input} -o {input}.html"));
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/outside/report_page.py");
    let printed = stdout_of(
        Command::new("python3")
            .arg(script)
            .arg(folder.path("."))
            .arg(ATTACK),
    );
    assert_eq!(printed, "checked\n");
}
