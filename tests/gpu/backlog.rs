//! A program that runs ahead of its GPU, as every real one does.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use example_gpu::Stream;
use rocprof::{Profile, Scope};
use test_support::{Generation, Level, Program};

use crate::harness::*;

scenarios!([stand_in, cuda, real_sdk, real_gpu] {
    iterations_go_by_the_order_of_the_launches,
    kernels_before_a_hung_one_are_finished,
    graphs_that_share_a_queue_keep_their_regions,
    pausing_under_eight_threads_loses_no_region,
    parked_kernels_keep_their_region_however_much_else_is_launched,
    parked_kernels_outlast_a_pause_and_a_finish,
    parked_kernels_that_never_run_are_unfinished,
    parked_kernels_are_counted_and_measured,
});

fn iterations_go_by_the_order_of_the_launches(level: Level) {
    let program = Program::new(|| {
        let (profiler, slow) = start(builder().kernel_iterations(2..=3));
        let fast = gpu().stream().unwrap();
        let buffers = [1, 2, 3, 4].map(|len| gpu().buffer(len).unwrap());
        // CUDA loads a kernel at its first launch, and waits for the GPU then.
        slow.iota(&buffers[0], 0).unwrap();
        slow.spin(200 * MILLISECOND).unwrap();
        for (stream, data) in [&slow, &fast, &fast].into_iter().zip(&buffers[1..]) {
            stream.iota(data, 0).unwrap();
        }
        let grids: Vec<_> = kernels_of(profiler).iter().map(|it| it.grid[0]).collect();
        assert_eq!(grids, [2, 3]);
    });
    program.on(level).run().success();
}

/// Ends the process without waiting for the GPU, and without the test failing.
fn leave() -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(0) }
}

fn kernels_before_a_hung_one_are_finished(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().finish_timeout(Duration::ZERO));
        stream.empty().unwrap();
        stream.spin(100 * MILLISECOND).unwrap();
        (0..100).for_each(|_| launch_in("quick", &stream));
        stream.spin(FOR_EVER).unwrap();
        (0..20).for_each(|_| launch_in("behind", &stream));
        wait_until(|| {
            let totals = profiler.statistics().unwrap();
            totals.region("quick").is_some_and(|it| it.kernels == 100)
        });
        let summary = profiler.finish().unwrap().summary().unwrap();
        assert_eq!(summary.totals().unfinished_launches, 21, "{summary}");
        leave();
    });
    program.on(level).run().success();
}

fn graphs_that_share_a_queue_keep_their_regions(level: Level) {
    const NODES: usize = 300;
    const REPLAYS: usize = 10;
    let program = Program::new(|| {
        let profiler = builder().start().unwrap();
        // Streams share four queues, so the first and the fifth have the same.
        let streams = [(); 5].map(|()| gpu().stream().unwrap());
        let (buffers, together) = (
            [1, 2].map(|len| gpu().buffer(len).unwrap()),
            Barrier::new(2),
        );
        thread::scope(|threads| {
            for (len, stream) in [(1, &streams[0]), (2, &streams[4])] {
                let (data, together) = (&buffers[len - 1], &together);
                threads.spawn(move || {
                    let _own = Scope::named(&len.to_string());
                    let graph = stream.capture(|stream| {
                        (0..NODES).try_for_each(|node| {
                            let _node = Scope::named(&node.to_string());
                            stream.iota(data, 0)
                        })
                    });
                    let graph = graph.unwrap();
                    together.wait();
                    (0..REPLAYS).for_each(|_| stream.replay(&graph).unwrap());
                    stream.synchronize().unwrap();
                });
            }
        });
        let mut kernels = kernels_of(profiler);
        kernels.retain(|it| !is_hips_own(it));
        kernels.sort_by_key(|it| (it.grid[0], it.start));
        assert_eq!(kernels.len(), 2 * NODES * REPLAYS);
        for (index, kernel) in kernels.iter().enumerate() {
            let captured_in = kernel.graph.as_ref().unwrap().captured_in.as_ref();
            let len = kernel.grid[0];
            assert_eq!(
                (path(kernel), captured_in.unwrap().to_string()),
                (len.to_string(), format!("{len}/{}", index % NODES))
            );
        }
    });
    let program = program.on(level).env("SIM_DOORBELL_DELAY_US", "200");
    program.run().success();
    if level.is_simulated_amd() && !level.is_before(Generation::Rocm7_14) {
        program.env("SIM_VENDOR_KERNELS", "1").run().success();
    }
}

fn pausing_under_eight_threads_loses_no_region(level: Level) {
    let program = Program::new(|| {
        let (profiler, entered) = (builder().start().unwrap(), Barrier::new(9));
        let buffers: Vec<_> = (1..=8).map(|len| gpu().buffer(len).unwrap()).collect();
        thread::scope(|threads| {
            let work = |(data, len): (_, u32)| {
                let (stream, entered) = (gpu().stream().unwrap(), &entered);
                threads.spawn(move || {
                    let _own = Scope::named(&len.to_string());
                    stream.iota(data, 0).unwrap();
                    entered.wait();
                    for _ in 0..10 {
                        (0..50).for_each(|_| stream.iota(data, 0).unwrap());
                        stream.synchronize().unwrap();
                    }
                })
            };
            let workers: Vec<_> = buffers.iter().zip(1..).map(work).collect();
            entered.wait();
            while !workers.iter().all(|it| it.is_finished()) {
                profiler.pause();
                thread::sleep(Duration::from_millis(2));
                profiler.resume();
                thread::sleep(Duration::from_millis(2));
            }
        });
        let kernels = kernels_of(profiler);
        assert!(kernels.len() >= 8);
        assert!(kernels.iter().all(|it| path(it) == it.grid[0].to_string()));
    });
    let program = program.on(level).env("SIM_DOORBELL_DELAY_US", "50");
    program.run().success();
}

/// The real HIP's queues hold 16,384 packets otherwise, which an emulator takes minutes to run.
fn with_short_queues(program: Program, level: Level) -> Program {
    program.on(level).env("ROC_AQL_QUEUE_SIZE", "1024")
}

/// Launches more kernels than AMD's queue holds, in a region called `parked`, behind one that runs
/// for `nanoseconds`. Returns how many that was, the first included.
fn overfill(level: Level, stream: &Stream, nanoseconds: u64) -> u64 {
    skip_unless_amd();
    let count = if level == Level::RealGpu { 1900 } else { 2900 };
    let _parked = Scope::named("parked");
    stream.spin(nanoseconds).unwrap();
    (1..count).for_each(|_| stream.empty().unwrap());
    count
}

fn parked_kernels(profile: &Profile) -> u64 {
    assert_whole(profile);
    let summary = profile.summary().unwrap();
    assert_eq!(summary.totals().launches, summary.totals().dispatches);
    summary.region("parked").unwrap().kernels
}

/// Long enough for a loaded machine to fill the queue meanwhile.
const HEAD_START: u64 = 1500 * MILLISECOND;

fn parked_kernels_keep_their_region_however_much_else_is_launched(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let other = gpu().stream().unwrap();
        let count = overfill(level, &stream, HEAD_START);
        for _ in 0..10 {
            (0..1000).for_each(|_| other.empty().unwrap());
            profiler.flush().unwrap();
        }
        gpu().synchronize().unwrap();
        assert_eq!(parked_kernels(&profiler.finish().unwrap()), count);
    });
    with_short_queues(program, level).run().success();
}

fn parked_kernels_outlast_a_pause_and_a_finish(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().finish_timeout(Duration::from_secs(100)));
        let before_pause = overfill(level, &stream, HEAD_START / 2);
        profiler.pause();
        launch_in("unseen", &stream);
        stream.synchronize().unwrap();
        profiler.resume();
        let before_finish = overfill(level, &stream, HEAD_START / 2);
        let profile = profiler.finish().unwrap();
        assert_eq!(parked_kernels(&profile), before_pause + before_finish);
        assert_eq!(kernels(&profile).len() as u64, before_pause + before_finish);
    });
    with_short_queues(program, level).run().success();
}

fn parked_kernels_that_never_run_are_unfinished(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().finish_timeout(Duration::ZERO));
        let count = overfill(level, &stream, FOR_EVER);
        let profile = profiler.finish().unwrap();
        let unfinished = collect(&profile, |event| match event {
            rocprof::model::Event::Unfinished(launch) => {
                let region = launch.region.as_ref().unwrap().path.to_string();
                Some((region, launch.kernel.as_ref().unwrap().symbol.to_string()))
            }
            _ => None,
        });
        assert_eq!(unfinished.len() as u64, count);
        let parked = ("parked".into(), "empty.kd".into());
        assert!(unfinished[1..].iter().all(|it| *it == parked));
        leave();
    });
    with_short_queues(program, level).run().success();
}

fn parked_kernels_are_counted_and_measured(level: Level) {
    let program = Program::new(|| {
        skip_unless_amd();
        let builder = builder().counters(["SQ_WAVES"]).counter_regions(["parked"]);
        let (profiler, stream) = start(builder.finish_timeout(Duration::from_secs(100)));
        // Counting puts several packets around each kernel, so the queue fills sooner.
        let count = if matches!(level, Level::StandIn(_)) {
            2900
        } else {
            1000
        };
        let launch = || {
            stream.spin(HEAD_START / 3).unwrap();
            (1..count).for_each(|_| stream.empty().unwrap());
        };
        let parked = Scope::named("parked");
        launch();
        drop(parked);
        // This waits for the GPU, whose completion thread has yet to pass the parked kernels on.
        profiler.pause();
        let measured = profiler.measure(["SQ_WAVES"], launch).unwrap();
        assert_eq!(measured.kernels.len(), count);

        let summary = profiler.finish().unwrap().summary().unwrap();
        assert_eq!(summary.totals().counted_dispatches, count as u64);
        assert!(
            !summary.to_string().contains("kept counting on"),
            "{summary}"
        );
    });
    with_short_queues(program, level).run().success();
}
