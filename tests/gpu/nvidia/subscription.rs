//! Who has CUPTI, and when.

use std::ffi::c_int;

use rocprof::ErrorKind;
use test_support::{Level, Program};

use super::libraries::{CUPTI, init};
use crate::harness::*;
use crate::libraries::function;

scenarios!([cuda] {
    a_profile_can_start_after_the_gpu,
    cupti_serves_one_tool_at_a_time,
    a_child_forked_from_a_profile_leaves_cupti_alone,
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

/// Subscribes as another tool would. The error is CUPTI's status.
fn subscribe() -> Result<usize, c_int> {
    type Callback = extern "C" fn(usize, u32, u32, usize);
    type Subscribe = unsafe extern "C" fn(*mut usize, Callback, usize) -> c_int;
    extern "C" fn ignore(_: usize, _: u32, _: u32, _: usize) {}
    let mut handle = 0;
    // SAFETY: this is its signature.
    match unsafe { function::<Subscribe>(CUPTI, "cuptiSubscribe")(&mut handle, ignore, 0) } {
        0 => Ok(handle),
        status => Err(status),
    }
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

/// The stand-in aborts a child that calls the CUPTI which it has inherited.
fn a_child_forked_from_a_profile_leaves_cupti_alone(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        launch_in("parent", &stream);
        // SAFETY: the child takes no lock that the GPU's threads may hold.
        let child = unsafe { libc::fork() };
        if child == 0 {
            assert_ne!(init(0), 0);
            let refusal = builder().output("child.rocprof").start().unwrap_err();
            assert!(refusal.to_string().contains("forked"), "{refusal}");
            std::process::exit(5);
        }
        let mut status = 0;
        // SAFETY: the status is a local.
        assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
        assert_eq!(status, 5 << 8);
        assert_eq!(paths(&kernels_of(profiler)), ["parent"]);
    });
    program.on(level).run().success();
}
