//! Each kernel belongs to the region that launched it.

use std::thread;
use std::time::{Duration, Instant};

use example_gpu::Stream;
use rocprof::Scope;
use rocprof::model::{AgentKind, Loss, Timestamp};
use rocprof::profile::View;
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([every_generation, every_cuda, real_sdk, real_gpu] {
    a_slow_kernel_belongs_to_a_region_that_closed_at_once,
    each_launch_gets_the_innermost_region,
    a_rename_is_a_view_and_keeps_the_symbol,
    no_kernel_starts_before_its_launch,
    profiles_in_a_row_each_get_their_own_kernels,
});

mod under_load {
    use super::a_full_buffer_drops_regions_but_never_a_name;
    scenarios!([stand_in, cuda, real_sdk, real_gpu] { a_full_buffer_drops_regions_but_never_a_name });
}

mod after_a_minute {
    use super::the_clocks_still_agree;
    scenarios!([one_stand_in, real_sdk, real_gpu] { the_clocks_still_agree });
}

fn a_slow_kernel_belongs_to_a_region_that_closed_at_once(level: Level) {
    let program = Program::new(move || {
        let (profiler, stream) = start(builder());
        // The first launch of a kernel may have to load it.
        stream.spin(1).unwrap();
        stream.synchronize().unwrap();
        for _ in 0..3 {
            let _brief = rocprof::scope!("brief");
            stream.spin(50 * MILLISECOND).unwrap();
        }
        let _later = rocprof::scope!("later");

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let (kernels, regions) = (kernels(&profile), profile.regions().unwrap());
        assert_eq!(paths(&kernels), ["", "brief", "brief", "brief"]);
        let mut pairs = kernels[1..].iter().zip(&regions);
        for (slow, brief) in pairs.clone() {
            assert_eq!(
                (&*name(slow), slow.region().unwrap().id),
                ("spin", brief.id)
            );
            assert!(slow.duration() >= Duration::from_millis(49), "{slow:?}");
        }
        // A loaded machine may hold the thread up in one region, but hardly in all three.
        assert!(
            pairs.any(|(slow, brief)| brief.end < slow.end),
            "regions wait for their kernels"
        );
        let slow = &kernels[1];
        assert_eq!(slow.agent.kind, AgentKind::Gpu);
        assert_eq!(slow.agent.runtime_index, Some(0));
        // HIP makes up a name for a GPU that libdrm does not know, and the SDK does not.
        if is_real_amd(level) {
            assert!(slow.agent.architecture.starts_with("gfx"), "{slow:?}");
        } else {
            assert_eq!(slow.agent.name, gpu().name());
        }
        assert_eq!((slow.grid, slow.workgroup), ([1; 3], [1; 3]));
    });
    program.on(level).run().success();
}

const NESTED_PATHS: [&str; 5] = ["", "A", "A/B", "A", ""];

/// `before` runs ahead of each begin and launch.
fn launch_nested(stream: &Stream, before: impl Fn()) {
    let launch = || {
        before();
        stream.empty().unwrap();
    };
    launch();
    {
        before();
        let _a = rocprof::scope!("A");
        launch();
        {
            before();
            let _b = rocprof::scope!("B");
            launch();
        }
        launch();
    }
    launch();
}

fn each_launch_gets_the_innermost_region(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        launch_nested(&stream, || {});
        let kernels = kernels_of(profiler);
        assert_eq!(paths(&kernels), NESTED_PATHS);
        assert_eq!(
            kernels[1].region().unwrap().id,
            kernels[3].region().unwrap().id
        );
    });
    program.on(level).run().success();
}

fn a_full_buffer_drops_regions_but_never_a_name(level: Level) {
    const ROUNDS: usize = 20;
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().buffer_size(256 << 10));
        let long_name = "x".repeat(1000);
        let flood = || {
            (0..500).for_each(|_| drop(Scope::named(&long_name)));
            (0..100).for_each(|_| drop(rocprof::scope!("small")));
        };
        for _ in 0..ROUNDS {
            launch_nested(&stream, flood);
            profiler.flush().unwrap();
        }
        let profile = profiler.finish().unwrap();
        let summary = profile.summary().unwrap();
        assert!(summary.runs()[0].conclusion.losses[Loss::Regions] > 0);
        assert_eq!(paths(&kernels(&profile)), NESTED_PATHS.repeat(ROUNDS));
    });
    program.on(level).run().success();
}

fn a_rename_is_a_view_and_keeps_the_symbol(level: Level) {
    #[rocprof::profile_kernel(name = "gemm", flops = 1000)]
    fn gemm(stream: &Stream) {
        let _tile = rocprof::scope!("tile");
        stream.empty().unwrap();
    }

    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        gemm(&stream);
        stream.empty().unwrap();
        let _step = rocprof::scope!("step");
        stream.empty().unwrap();

        let kernels = kernels_of(profiler);
        let shown = |view: View| {
            kernels
                .iter()
                .map(move |it| view.name_of(it))
                .collect::<Vec<_>>()
        };
        assert_eq!(shown(View::default()), ["gemm", "empty", "empty"]);
        assert_eq!(
            shown(View::default().rename(true)),
            ["tile", "empty", "step"]
        );
        assert!(
            kernels
                .iter()
                .all(|it| it.kernel.symbol.starts_with("empty"))
        );
    });
    program.on(level).run().success();
}

/// Launches and waits, over and over, so that each kernel is held between two of the host's times.
fn check_clocks(level: Level, length: Duration, gap: Duration) {
    let (profiler, stream) = start(builder());
    // HSA extrapolates the GPU's clock. The SDK holds an end only to when it hears of it, which may
    // be after the program does.
    let slack = if is_real_amd(level) {
        MILLISECOND / 5
    } else {
        0
    };
    let (began, mut launches) = (Instant::now(), 0);
    while began.elapsed() < length || launches < 100 {
        let round_trip = rocprof::scope!("round trip");
        stream.empty().unwrap();
        stream.synchronize().unwrap();
        drop(round_trip);
        launches += 1;
        thread::sleep(gap);
    }
    let profile = profiler.finish().unwrap();
    assert_whole(&profile);
    let (kernels, regions) = (kernels(&profile), profile.regions().unwrap());
    assert_eq!((kernels.len(), regions.len()), (launches, launches));
    for (kernel, region) in kernels.iter().zip(&regions) {
        let launch = kernel.launch.as_ref().unwrap();
        let times = [
            region.start,
            launch.time,
            kernel.start,
            kernel.end,
            Timestamp::from_nanos(region.end.nanos() + slack),
        ];
        assert!(times.is_sorted(), "out of order: {times:?}");
    }
}

fn no_kernel_starts_before_its_launch(level: Level) {
    let (length, gap) = (Duration::from_secs(1), Duration::from_millis(1));
    let program = Program::new(|| check_clocks(level, length, gap));
    program.on(level).run().success();
}

fn the_clocks_still_agree(level: Level) {
    let (length, gap) = (Duration::from_secs(62), Duration::from_millis(50));
    let program = Program::new(|| check_clocks(level, length, gap));
    program.on(level).run().success();
}

fn profiles_in_a_row_each_get_their_own_kernels(level: Level) {
    let program = Program::new(|| {
        let (first, stream) = start(builder().finish_timeout(Duration::ZERO));
        stream.empty().unwrap();
        stream.synchronize().unwrap();
        stream.spin(300 * MILLISECOND).unwrap();
        let first = first.finish().unwrap();
        stream.spin(MILLISECOND).unwrap();

        // Both spins finish during this one.
        let second = builder().output("second.rocprof").start().unwrap();
        let _again = rocprof::scope!("again");
        stream.empty().unwrap();
        let second = kernels_of(second);
        assert_eq!(paths(&second), ["again"]);
        assert_eq!(name(&second[0]), "empty");
        assert_eq!(first.summary().unwrap().totals().launches, 2);
    });
    program.on(level).run().success();
}
