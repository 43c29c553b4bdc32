//! Activity records, and the buffers that they come in.

use std::time::Duration;

use rocprof::model::Loss;
use test_support::{Level, Program};

use super::libraries::launch_empty;
use crate::harness::*;

scenarios!([every_cuda] {
    a_record_that_was_read_early_is_not_repeated,
    a_kernel_that_could_not_be_timed_is_a_counted_loss,
    a_launch_that_fails_is_not_waited_for,
    a_kernels_local_memory_comes_from_the_driver,
});

fn a_record_that_was_read_early_is_not_repeated(level: Level) {
    // More than two buffers hold.
    const LAUNCHES: u64 = 3000;
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().finish_timeout(Duration::ZERO));
        let stuck = gpu().stream().unwrap();
        // It keeps the first buffer from coming back, until it is forced to.
        stuck.spin(FOR_EVER).unwrap();
        (0..LAUNCHES).for_each(|_| launch_in("quick", &stream));
        wait_until(|| {
            let totals = profiler.statistics().unwrap();
            (totals.region("quick")).is_some_and(|it| it.kernels >= LAUNCHES)
        });
        let summary = profiler.finish().unwrap().summary().unwrap();
        let totals = summary.totals();
        assert_eq!(
            (totals.dispatches, totals.unfinished_launches),
            (LAUNCHES, 1)
        );
        assert!(summary.runs()[0].conclusion.losses.is_empty(), "{summary}");
    });
    program.on(level).run().success();
}

fn a_kernel_that_could_not_be_timed_is_a_counted_loss(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        stream.spin(1).unwrap();
        launch_in("timed", &stream);
        let profile = profiler.finish().unwrap();
        assert_eq!(paths(&kernels(&profile)), ["timed"]);
        let summary = profile.summary().unwrap();
        assert_eq!(summary.runs()[0].conclusion.losses[Loss::GpuRecords], 1);
    });
    program.on(level).env("SIM_UNTIMED", "spin").run().success();
}

fn a_launch_that_fails_is_not_waited_for(level: Level) {
    let program = Program::new(|| {
        let (profiler, _) = start(builder());
        assert_ne!(launch_empty(2048), 0);
        assert_eq!(launch_empty(1024), 0);
        let sizes: Vec<_> = (kernels_of(profiler).iter().map(|it| it.workgroup)).collect();
        assert_eq!(sizes, [[1024, 1, 1]]);
    });
    program.on(level).run().success();
}

fn a_kernels_local_memory_comes_from_the_driver(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let data = gpu().buffer(4).unwrap();
        stream.iota(&data, 0).unwrap();
        let graph = stream.capture(|it| it.scramble(&data, 1)).unwrap();
        stream.replay(&graph).unwrap();
        stream.scramble(&data, 1).unwrap();
        let bytes = kernels_of(profiler).into_iter().map(|it| it.scratch_bytes);
        assert_eq!(Vec::from_iter(bytes), [0, 16, 16]);
    });
    program.on(level).run().success();
}
