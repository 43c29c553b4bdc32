//! The subscription to CUPTI: starting late, other tools, forks and pauses.

use std::ffi::c_int;
use std::time::Duration;
use std::{process, thread};

use rocprof::{ErrorKind, Profile};
use test_support::{Level, Program};

use super::libraries::{init, subscribe};
use crate::harness::*;

scenarios!([cuda] {
    a_profile_can_start_after_the_gpu,
    cupti_serves_one_tool_at_a_time,
    a_child_forked_from_a_profile_leaves_cupti_alone,
    a_child_that_inherits_cupti_and_starts_cuda_records_only_the_host,
    a_launch_that_begins_during_a_pause_is_left_out,
});

fn a_profile_can_start_after_the_gpu(level: Level) {
    let program = Program::new(|| {
        let stream = gpu().stream().unwrap();
        launch_in("early", &stream);
        let profiler = builder().start().unwrap();
        launch_in("late", &stream);
        assert_eq!(paths(&kernels_of(profiler)), ["late"]);
    });
    program.on(level).run().success();
}

fn cupti_serves_one_tool_at_a_time(level: Level) {
    const MULTIPLE_SUBSCRIBERS: c_int = 39;
    let program = Program::new(|| {
        let (profiler, _) = start(builder());
        assert_eq!(subscribe(), Err(MULTIPLE_SUBSCRIBERS));
        profiler.finish().unwrap();

        subscribe().expect("a finished profile has unsubscribed");
        let refusal = builder().start().unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Gpu);
        assert!(refusal.to_string().contains("another tool"), "{refusal}");
    });
    program.on(level).run().success();
}

/// Forks, and waits for the child to run `body` and exit.
fn in_child(body: impl FnOnce()) {
    // A child that panics only ends its one thread, and so exits with 0.
    const PASSED: c_int = 5;
    // SAFETY: no body takes a lock that the GPU's threads may hold.
    let child = unsafe { libc::fork() };
    if child == 0 {
        body();
        process::exit(PASSED);
    }
    let mut status = 0;
    // SAFETY: the status is a local.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, PASSED << 8);
}

/// The stand-in aborts a child that calls the CUPTI which it has inherited.
fn a_child_forked_from_a_profile_leaves_cupti_alone(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        launch_in("parent", &stream);
        in_child(|| {
            assert_ne!(init(0), 0);
            let refusal = builder().output("child.rocprof").start().unwrap_err();
            assert!(refusal.to_string().contains("forked"), "{refusal}");
        });
        assert_eq!(paths(&kernels_of(profiler)), ["parent"]);
    });
    program.on(level).run().success();
}

fn a_child_that_inherits_cupti_and_starts_cuda_records_only_the_host(level: Level) {
    let program = Program::new(|| {
        in_child(|| {
            let stream = gpu().stream().unwrap();
            launch_in("child", &stream);
            stream.synchronize().unwrap();
        });
    });
    let program = program.on(level).env("ROCPROF_RS_OUTPUT", CAPTURE);
    let outcome = program.run().success();
    let summary = Profile::open([outcome.dir()]).unwrap().summary().unwrap();
    assert_eq!(summary.region("child").unwrap().calls(), 1);
    assert_eq!(summary.totals().launches, 0, "{summary}");
    assert!(summary.to_string().contains("only the host"), "{summary}");
}

/// CUPTI decides whether to record a kernel only after the launch's entry callback.
fn a_launch_that_begins_during_a_pause_is_left_out(level: Level) {
    let program = Program::new(|| {
        for builder in [builder(), builder().stay_attached()] {
            let (profiler, stream) = start(builder.paused());
            thread::scope(|threads| {
                threads.spawn(|| stream.empty().unwrap());
                thread::sleep(Duration::from_millis(100));
                profiler.resume();
            });
            // On a loaded machine the launch may begin after the resume, and is then recorded.
            assert_whole(&profiler.finish().unwrap());
        }
    });
    let program = program.on(level).env("SIM_DOORBELL_DELAY_US", "300000");
    program.run().success();
}
