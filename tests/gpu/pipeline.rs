//! The README's example.

#[path = "../../examples/pipeline.rs"]
mod example;

use rocprof::Profile;
use test_support::{Generation, Level, Program};

use crate::harness::*;

scenarios!([one_stand_in, cuda, real_sdk, real_gpu] { it_computes_on_the_gpu_and_says_so });

fn it_computes_on_the_gpu_and_says_so(level: Level) {
    let outcome = Program::new(|| example::main().unwrap())
        .on(level)
        .run()
        .success();
    assert!(
        outcome.stdout.starts_with("Computing on the GPU: "),
        "{}",
        outcome.stdout
    );
    assert!(outcome.path("pipeline.pftrace").exists());
    let profile = Profile::open([outcome.path("pipeline.rocprof")]).unwrap();
    assert_whole(&profile);
    let summary = profile.summary().unwrap();
    assert_eq!(summary.kernel("hash").unwrap().calls(), 64);
    assert_eq!(
        summary.region("pipeline").unwrap().kernels,
        summary.totals().dispatches
    );
}

tests!(without_a_gpu_it_computes_on_the_cpu_and_shows_no_gpu_work);

fn without_a_gpu_it_computes_on_the_cpu_and_shows_no_gpu_work() {
    let program = Program::new(|| example::main().unwrap());
    let program = program.on_machine(Level::StandIn(Generation::Rocm7_1), "C");
    let outcome = program.env("CUDA_VISIBLE_DEVICES", "").run().success();
    assert!(
        outcome.stdout.starts_with("Computing on the CPU: "),
        "{}",
        outcome.stdout
    );
    let summary = Profile::open([outcome.path("pipeline.rocprof")])
        .unwrap()
        .summary()
        .unwrap();
    assert_eq!(summary.region("hash").unwrap().calls(), 64);
    assert_eq!(
        (summary.totals().launches, summary.totals().dispatches),
        (0, 0)
    );
}
