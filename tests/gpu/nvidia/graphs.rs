//! Graphs that are traced as wholes.

use std::thread;

use example_gpu::Stream;
use rocprof::model::Dispatch;
use rocprof::{ErrorKind, Graphs, Scope};
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([cuda, real_gpu] {
    a_whole_replay_gives_its_region_the_graphs_time,
    an_occasional_replay_has_its_kernels,
    graphs_from_before_the_profile_are_traced_by_kernel_beside_whole_ones,
});

scenarios!([one_stand_in] { whole_graphs_are_refused_on_amd });

fn two_spins(stream: &Stream) -> example_gpu::Result {
    stream.spin(MILLISECOND)?;
    stream.spin(MILLISECOND)
}

fn a_whole_replay_gives_its_region_the_graphs_time(level: Level) {
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder().graphs(Graphs::Whole).paused());
        let graph = stream.capture(two_spins).unwrap();
        let replay_in = |name| {
            let _region = Scope::named(name);
            stream.replay(&graph).unwrap();
        };
        replay_in("paused");
        profiler.resume();
        replay_in("first");
        launch_in("single", &stream);
        replay_in("second");
        profiler.pause();
        replay_in("paused");

        let work = kernels_of(profiler);
        assert_eq!(paths(&work), ["first", "single", "second"]);
        assert!(!work[1].is_whole_graph());
        for replay in [&work[0], &work[2]] {
            assert!(replay.is_whole_graph() && replay.duration().as_millis() >= 2);
            assert_eq!(
                name(replay),
                format!("graph {}", replay.graph.as_ref().unwrap().graph)
            );
            assert_eq!(stream_id(replay), stream_id(&work[1]));
        }
        stream.replay(&graph).unwrap();
        stream.synchronize().unwrap();
    });
    program.on(level).run().success();
}

fn an_occasional_replay_has_its_kernels(level: Level) {
    const REPLAYS: usize = 500;
    let program = Program::new(|| {
        skip_unless_nvidia();
        let (profiler, stream) = start(builder().graphs(Graphs::Sampled));
        let graph = stream.capture(|it| it.empty().and(it.empty())).unwrap();
        (0..REPLAYS).for_each(|_| stream.replay(&graph).unwrap());

        let work = kernels_of(profiler);
        let whole = work.iter().filter(|it| it.is_whole_graph()).count();
        assert_eq!(work.len() - whole, 2 * (REPLAYS - whole));
        assert!((7..=20).contains(&(REPLAYS - whole)), "{whole}");
    });
    program.on(level).run().success();
}

/// CUPTI crashes if it is set to trace whole graphs as an older one is replayed.
fn graphs_from_before_the_profile_are_traced_by_kernel_beside_whole_ones(level: Level) {
    const REPLAYS: usize = 300;
    let program = Program::new(|| {
        skip_unless_nvidia();
        let streams = [(); 4].map(|()| gpu().stream().unwrap());
        let capture = |index: usize| streams[index].capture(Stream::empty).unwrap();
        let old = [0, 1].map(capture);
        let profiler = builder().graphs(Graphs::Sampled).start().unwrap();
        let new = [2, 3].map(capture);
        thread::scope(|threads| {
            for (index, graph) in old.iter().chain(&new).enumerate() {
                let stream = &streams[index];
                threads.spawn(move || {
                    let _region = Scope::named(["old", "new"][index / 2]);
                    (0..REPLAYS).for_each(|_| stream.replay(graph).unwrap());
                });
            }
        });

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let (old, new): (Vec<_>, Vec<_>) =
            (kernels(&profile).into_iter()).partition(|it| path(it) == "old");
        assert_eq!([old.len(), new.len()], [2 * REPLAYS; 2]);
        assert!(!old.iter().any(Dispatch::is_whole_graph));
        let summary = profile.summary().unwrap().to_string();
        assert!(
            summary.contains("some graphs were traced by kernel"),
            "{summary}"
        );
    });
    program.on(level).run().success();
}

fn whole_graphs_are_refused_on_amd(level: Level) {
    let program = Program::new(|| {
        let refusal = builder().graphs(Graphs::Whole).start().unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::InvalidOption);
        assert!(refusal.to_string().contains("option graphs"), "{refusal}");
    });
    program.on(level).run().success();
}
