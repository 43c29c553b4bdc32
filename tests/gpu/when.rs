//! Choosing when kernels are recorded, and reading them while the program runs.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;
use std::{fs, thread};

use rocprof::model::{Event, SiteKind};
use rocprof::{Profile, Profiler, Schedule, Scope};
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([stand_in, cuda, real_sdk, real_gpu] {
    a_pause_goes_by_when_a_kernel_was_launched,
    a_schedule_keeps_only_its_recorded_steps,
    many_pauses_under_launching_threads_give_no_kernel_a_wrong_region,
    a_save_includes_kernels_that_finish_just_after,
    live_totals_count_finished_kernels,
    live_gpu_times_are_those_of_whole_calls,
});

fn a_pause_goes_by_when_a_kernel_was_launched(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().paused());
        stream.spin(1).unwrap();
        profiler.resume();
        let before = rocprof::scope!("before");
        stream.spin(20 * MILLISECOND).unwrap();
        drop(before);
        profiler.pause();
        stream.spin(20 * MILLISECOND).unwrap();
        profiler.resume();
        launch_in("after", &stream);
        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let kernels = kernels(&profile);
        assert_eq!(paths(&kernels), ["before", "after"]);

        let pauses = collect(&profile, |event| match event {
            Event::Pause(pause) => Some(pause.clone()),
            _ => None,
        });
        let [before, after] = [0, 1].map(|it| kernels[it].launch.as_ref().unwrap().time);
        assert!(
            matches!(&pauses[..], [first, pause]
                if first.end < pause.start && before < pause.end && pause.start < after),
            "{pauses:?}"
        );
    });
    program.on(level).run().success();
}

fn a_schedule_keeps_only_its_recorded_steps(level: Level) {
    let program = Program::new(|| {
        let schedule = Schedule::record(2).skip(1).warm_up(1).repeat(2);
        let (profiler, stream) = start(builder().schedule(schedule));
        for step in 0..10 {
            launch_in(&step.to_string(), &stream);
            profiler.step();
        }
        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        assert_eq!(paths(&kernels(&profile)), ["2", "3", "6", "7"]);
        let boundaries = collect(&profile, |event| match event {
            Event::Mark(mark) => Some(mark.site.kind),
            _ => None,
        });
        assert_eq!(boundaries, [SiteKind::Step; 6]);
    });
    program.on(level).run().success();
}

fn resident_megabytes() -> u64 {
    let figures = fs::read_to_string("/proc/self/statm").unwrap();
    figures.split(' ').nth(1).unwrap().parse::<u64>().unwrap() >> 8
}

fn many_pauses_under_launching_threads_give_no_kernel_a_wrong_region(level: Level) {
    let program = Program::new(move || {
        let (profiler, _) = start(builder().paused());
        let (rounds, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
        let launch_until_over = |thread: usize| {
            let stream = gpu().stream().unwrap();
            let graph = stream.capture(|it| it.spin(1).and(it.spin(1))).unwrap();
            while !is_over.load(Relaxed) {
                launch_in(&format!("empty {thread}"), &stream);
                let replay = Scope::named(&format!("spin {thread}"));
                stream.replay(&graph).unwrap();
                drop(replay);
                stream.synchronize().unwrap();
                rounds.fetch_add(1, Relaxed);
                // A GPU outruns an unoptimised collector, whose backlog would look like a leak.
                if level == Level::RealGpu {
                    thread::sleep(Duration::from_millis(1));
                }
            }
        };
        let pause_and_resume = |cycles: u64| {
            for cycle in 0..cycles {
                for switch in [Profiler::resume, Profiler::pause] {
                    switch(&profiler);
                    let before = rounds.load(Relaxed);
                    while cycle % 20 == 0 && rounds.load(Relaxed) < before + 8 {
                        thread::sleep(Duration::from_micros(50));
                    }
                }
            }
            profiler.flush().unwrap();
            resident_megabytes()
        };
        let [early, late] = thread::scope(|threads| {
            (0..8).for_each(|thread| _ = threads.spawn(move || launch_until_over(thread)));
            let megabytes = [2_500, 7_500].map(pause_and_resume);
            is_over.store(true, Relaxed);
            megabytes
        });
        assert!(late < early + 48, "from {early} MB to {late} MB");

        let mut owners = BTreeMap::new();
        for kernel in kernels_of(profiler) {
            // A region that was opened during a pause is unknown.
            if let Some((launched, thread)) = path(&kernel).split_once(' ') {
                assert_eq!(name(&kernel), launched);
                let owner = owners
                    .entry(stream_id(&kernel))
                    .or_insert(thread.to_owned());
                assert_eq!(owner, thread);
            }
        }
        assert!(owners.len() > 1);
    });
    program.on(level).run().success();
}

fn a_save_includes_kernels_that_finish_just_after(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().keep_time(Duration::from_secs(60)));
        launch_in("earlier", &stream);
        let running = rocprof::scope!("running");
        stream.spin(100 * MILLISECOND).unwrap();
        drop(running);

        let saved = Profile::open([profiler.save().unwrap().unwrap()]).unwrap();
        assert_whole(&saved);
        assert_eq!(paths(&kernels(&saved)), ["earlier", "running"]);
    });
    program.on(level).run().success();
}

fn live_totals_count_finished_kernels(level: Level) {
    #[rocprof::profile_kernel(name = "wait")]
    fn wait(stream: &example_gpu::Stream) {
        stream.spin(2 * MILLISECOND).unwrap();
    }

    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let _step = rocprof::scope!("step");
        for round in 1..=3 {
            (0..5).for_each(|_| wait(&stream));
            stream.empty().unwrap();
            stream.synchronize().unwrap();
            // The vendor may report a kernel a moment after the stream is seen to be idle.
            let is_complete = |totals: &rocprof::LiveStatistics| {
                totals
                    .region("step")
                    .is_some_and(|step| step.kernels >= 6 * round)
            };
            let mut readings = (0..10_000).map(|_| profiler.statistics().unwrap());
            let totals = readings.find(is_complete).expect("every kernel is counted");

            let waits = totals.kernel("wait").unwrap();
            assert_eq!(waits.calls, 5 * round);
            assert!(waits.time >= Duration::from_millis(9 * round), "{waits:?}");
            assert_eq!(totals.kernel("empty").unwrap().calls, round);
            assert_eq!(totals.region("step").unwrap().kernels, 6 * round);
            assert!(totals.losses.is_empty());
        }
    });
    program.on(level).run().success();
}

fn live_gpu_times_are_those_of_whole_calls(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let graph = stream.capture(|it| it.spin(MILLISECOND).and(it.empty()));
        let graph = graph.unwrap();
        for kernels in [1, 0, 3] {
            let _step = rocprof::scope!("step");
            let context = rocprof::Context::current();
            let launch = || {
                let (_entered, _inner) = (context.enter(), rocprof::scope!("inner"));
                (0..kernels).for_each(|_| stream.spin(5 * MILLISECOND).unwrap());
            };
            std::thread::scope(|threads| drop(threads.spawn(launch)));
        }
        let replay = rocprof::scope!("replay");
        stream.replay(&graph).unwrap();
        drop(replay);
        let interrupted = rocprof::scope!("step");
        launch_in("last", &stream);
        profiler.pause();
        drop(interrupted);

        let read = |path| profiler.statistics().unwrap().path(path).cloned();
        let counts = |path| read(path).map(|it| (it.host.count(), it.gpu.count(), it.kernels));
        wait_until(|| counts("step/last") == Some((1, 1, 1)));
        wait_until(|| counts("replay") == Some((1, 1, 2)));
        assert_eq!(counts("step"), Some((4, 3, 5)));
        let [step, inner, replay] = ["step", "step/inner", "replay"].map(|it| read(it).unwrap());
        assert_eq!(replay.gpu.total(), replay.gpu_time);
        assert_eq!(step.gpu.total(), inner.gpu_time);
        assert_eq!(step.gpu.percentile(0.0), Some(Duration::ZERO));

        let kernels = kernels_of(profiler);
        let third: Duration = kernels[1..4].iter().map(|it| it.duration()).sum();
        assert_eq!((step.gpu.longest(), inner.gpu.longest()), (third, third));
    });
    program.on(level).run().success();
}
