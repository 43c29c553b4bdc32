//! Streams stay apart, however they are made, named and shared.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use rocprof::Scope;
use rocprof::model::Dispatch;
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([every_generation, every_cuda, real_sdk, real_gpu] {
    eight_streams_on_four_queues_stay_eight,
    special_old_and_reused_handles_are_told_apart,
});

mod simulated {
    use super::*;
    scenarios!([stand_in, real_sdk] { a_packet_that_another_thread_processes_keeps_its_region });
}

const STREAMS: usize = 8;
const LAUNCHES: usize = 100;

/// Each thread feeds two streams, in a region named after each, with a grid that tells which.
fn launch_on_eight_streams() {
    let lanes: Vec<_> = (1..=STREAMS as u32)
        .map(|len| {
            (
                gpu().stream().unwrap(),
                gpu().buffer(len).unwrap(),
                len.to_string(),
            )
        })
        .collect();
    thread::scope(|threads| {
        for pair in lanes.chunks(2) {
            threads.spawn(move || {
                for (stream, data, name) in pair.iter().cycle().take(2 * LAUNCHES) {
                    let _lane = Scope::named(name);
                    stream.iota(data, 0).unwrap();
                }
            });
        }
    });
}

fn assert_eight_streams(kernels: &[Dispatch]) {
    let mut streams = BTreeMap::<_, BTreeSet<_>>::new();
    for kernel in kernels {
        assert_eq!(path(kernel), kernel.grid[0].to_string());
        streams
            .entry(stream_id(kernel))
            .or_default()
            .insert(kernel.grid[0]);
    }
    assert_eq!(streams.len(), STREAMS);
    assert!(
        streams.values().all(|lanes| lanes.len() == 1),
        "{streams:?}"
    );
}

fn eight_streams_on_four_queues_stay_eight(level: Level) {
    let program = Program::new(move || {
        let profiler = builder().start().unwrap();
        launch_on_eight_streams();
        let kernels = kernels_of(profiler);
        assert_eq!(kernels.len(), STREAMS * LAUNCHES);
        assert_eight_streams(&kernels);
        if level.is_simulated_amd() {
            let queues: BTreeSet<_> = kernels.iter().map(|it| it.queue.unwrap()).collect();
            assert_eq!(queues.len(), 4);
        }
    });
    program.on(level).run().success();
}

fn a_packet_that_another_thread_processes_keeps_its_region(level: Level) {
    let program = Program::new(|| {
        let profiler = builder().start().unwrap();
        launch_on_eight_streams();
        let kernels = kernels_of(profiler);
        assert_eq!(kernels.len(), STREAMS * LAUNCHES);
        assert_eight_streams(&kernels);
    });
    program
        .on(level)
        .env("SIM_DOORBELL_DELAY_US", "200")
        .run()
        .success();
}

fn special_old_and_reused_handles_are_told_apart(level: Level) {
    let program = Program::new(move || {
        let (first, old) = start(builder());
        drop(first);
        let between = gpu().stream().unwrap();

        let profiler = builder().start().unwrap();
        let launch = |name, stream: &example_gpu::Stream| {
            let _region = Scope::named(name);
            stream.empty().unwrap();
            stream.synchronize().unwrap();
        };
        // The HIP of ROCm 6.2 has no such handle.
        let legacy = match gpu().legacy_stream() {
            legacy if is_real_amd(level) && legacy.synchronize().is_err() => gpu().default_stream(),
            legacy => legacy,
        };
        for _ in 0..2 {
            launch("old", &old);
            launch("between", &between);
            launch("null", &gpu().default_stream());
            launch("null", &legacy);
            launch("own", &gpu().per_thread_stream());
        }
        thread::scope(|threads| {
            threads.spawn(|| launch("another's", &gpu().per_thread_stream()));
        });
        launch("destroyed", &gpu().stream().unwrap());
        launch("reused", &gpu().stream().unwrap());

        let kernels = kernels_of(profiler);
        let pairs: BTreeSet<_> = kernels.iter().map(|it| (path(it), stream_id(it))).collect();
        let ids: BTreeSet<_> = pairs.iter().map(|(_, id)| id).collect();
        assert_eq!(
            (kernels.len(), pairs.len(), ids.len()),
            (13, 7, 7),
            "{pairs:?}"
        );
    });
    program.on(level).run().success();
}
