//! CUPTI is let go of during a pause, but never where that could harm the program.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use example_gpu::Stream;
use rocprof::{Profiler, Schedule};
use test_support::{Level, Program};

use super::libraries::{CUPTI, subscribe, unsubscribe};
use crate::harness::*;
use crate::libraries::function;

scenarios!([cuda, real_gpu] {
    cupti_is_attached_only_while_work_is_wanted,
    a_schedule_lets_go_of_cupti_between_its_cycles,
    detaching_waits_for_no_kernel,
    a_graph_outlives_many_attachments,
    cupti_stays_once_a_graph_was_replayed_untraced,
    cupti_stays_if_asked_to,
    detaching_stops_before_its_leak_adds_up,
    cupti_stays_where_threads_launch_at_once,
});

fn is_attached() -> bool {
    if std::env::var_os("SIM_AGENTS").is_some() {
        // SAFETY: this is its signature.
        unsafe { function::<unsafe extern "C" fn() -> i32>(CUPTI, "sim_cupti_is_attached")() != 0 }
    } else {
        subscribe().map(unsubscribe).is_err()
    }
}

/// Pauses, and waits for the GPU as a program would. Returns whether CUPTI is still attached.
pub(super) fn stays_through_a_pause(profiler: &Profiler, stream: &Stream) -> bool {
    profiler.pause();
    // A wait passes up its chance while the collector is flushing.
    (0..20).all(|_| {
        stream.empty().unwrap();
        stream.synchronize().unwrap();
        thread::sleep(Duration::from_millis(1));
        is_attached()
    })
}

fn cupti_is_attached_only_while_work_is_wanted(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder().paused());
        launch_in("unwanted", &stream);
        assert!(!is_attached());
        for name in ["first", "second", "third"] {
            profiler.resume();
            assert!(is_attached());
            launch_in(name, &stream);
            assert!(!stays_through_a_pause(&profiler, &stream));
        }
        let kernels = kernels_of(profiler);
        assert_eq!(paths(&kernels), ["first", "second", "third"]);
        assert!(kernels.is_sorted_by(|a, b| a.correlation < b.correlation && a.end <= b.start));
        assert!(
            kernels
                .iter()
                .all(|it| stream_id(it) == stream_id(&kernels[0]))
        );
    });
    program.on(level).run().success();
}

fn a_schedule_lets_go_of_cupti_between_its_cycles(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder().schedule(Schedule::record(1).skip(20).repeat(2)));
        for step in 0..42 {
            launch_in(&step.to_string(), &stream);
            stream.synchronize().unwrap();
            thread::sleep(Duration::from_millis(1));
            if step % 21 >= 19 {
                assert_eq!(is_attached(), step % 21 == 20, "{step}");
            }
            profiler.step();
        }
        assert_eq!(paths(&kernels_of(profiler)), ["20", "41"]);
    });
    program.on(level).run().success();
}

/// The kernel stands for one that waits for the host, with which detaching would deadlock.
fn detaching_waits_for_no_kernel(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder().finish_timeout(Duration::ZERO));
        let other = gpu().stream().unwrap();
        launch_in("traced", &stream);
        profiler.pause();
        other.spin(FOR_EVER).unwrap();
        let began = Instant::now();
        assert!(stays_through_a_pause(&profiler, &stream));
        assert_eq!(paths(&kernels_of(profiler)), ["traced"]);
        assert!(began.elapsed().as_nanos() < u128::from(FOR_EVER / 2));
        // SAFETY: it only ends the process, whose exit handlers might wait for the kernel.
        unsafe { libc::_exit(0) };
    });
    program.on(level).run().success();
}

fn a_graph_outlives_many_attachments(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder());
        let [ones, total] = [1, 1].map(|len| gpu().buffer(len).unwrap());
        stream.fill(&ones, 1).unwrap();
        stream.fill(&total, 0).unwrap();
        let graph = stream.capture(|it| it.accumulate(&ones, &total)).unwrap();
        for _ in 0..10 {
            profiler.resume();
            stream.replay(&graph).unwrap();
            profiler.pause();
            stream.replay(&graph).unwrap();
            assert!(!stays_through_a_pause(&profiler, &stream));
            stream.replay(&graph).unwrap();
        }
        assert_eq!(stream.download(&total).unwrap(), [30]);
        assert_eq!(kernels_of(profiler).len(), 10);
    });
    program.on(level).run().success();
}

fn cupti_stays_once_a_graph_was_replayed_untraced(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder());
        let graph = stream.capture(Stream::empty).unwrap();
        stream.replay(&graph).unwrap();
        profiler.finish().unwrap();
        stream.replay(&graph).unwrap();

        let profiler = builder().start().unwrap();
        assert!(stays_through_a_pause(&profiler, &stream));
        stream.replay(&graph).unwrap();
        stream.synchronize().unwrap();
    });
    program.on(level).run().success();
}

fn cupti_stays_if_asked_to(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder().paused().stay_attached());
        assert!(is_attached());
        profiler.resume();
        assert!(stays_through_a_pause(&profiler, &stream));
    });
    program.on(level).run().success();
}

fn detaching_stops_before_its_leak_adds_up(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder());
        let detaches = |_: &u32| {
            profiler.resume();
            launch_in("traced", &stream);
            !stays_through_a_pause(&profiler, &stream)
        };
        let detachments = (0..100).take_while(detaches).count();
        assert!((17..50).contains(&detachments), "{detachments}");
        assert_eq!(kernels_of(profiler).len(), detachments + 1);
    });
    program.on(level).run().success();
}

fn cupti_stays_where_threads_launch_at_once(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder());
        let launches = if level == Level::RealGpu { 10_000 } else { 10 };
        let together = Barrier::new(4);
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| {
                    together.wait();
                    (0..launches).for_each(|_| stream.empty().unwrap());
                });
            }
        });
        assert!(stays_through_a_pause(&profiler, &stream));
    });
    let program = program.on(level).env("SIM_DOORBELL_DELAY_US", "20000");
    program.run().success();
}
