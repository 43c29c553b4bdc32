//! What is particular to the range profiler. On the stand-in, a warp executes ten instructions.

use rocprof::model::Dispatch;
use rocprof::profile::By;
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([cuda] {
    tracing_adds_nothing_to_the_instructions_counted,
    a_replayed_kernel_is_described_as_a_traced_one_is,
    kernels_in_graphs_are_traced_but_not_counted,
    a_user_who_may_not_count_is_told_and_keeps_the_kernels,
});

const WARPS: u32 = 16;
const INSTRUCTIONS: &str = "sm__inst_executed.sum";
const NEEDS_REPLAY: &str = "sm__throughput.avg.pct_of_peak_sustained_elapsed";

fn tracing_adds_nothing_to_the_instructions_counted(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().counters([INSTRUCTIONS]));
        stream.iota(&gpu().buffer(32 * WARPS).unwrap(), 0).unwrap();
        let summary = profiler.finish().unwrap().summary().unwrap();
        let row = summary.counter(By::Kernel, "iota", INSTRUCTIONS).unwrap();
        assert_eq!(row.values.total(), Some(f64::from(10 * WARPS)));
        assert_eq!(summary.totals().dispatches, 1, "{summary}");
    });
    program.on(level).run().success();
}

fn a_replayed_kernel_is_described_as_a_traced_one_is(level: Level) {
    let program = Program::new(|| {
        let builder = builder().counters([NEEDS_REPLAY]);
        let (profiler, stream) = start(builder.counter_regions(["replayed"]));
        let data = gpu().buffer(32 * WARPS).unwrap();
        for region in ["replayed", "traced"] {
            let _region = rocprof::Scope::named(region);
            stream.iota(&data, 0).unwrap();
        }
        let kernels = kernels_of(profiler);
        assert_eq!(paths(&kernels), ["replayed", "traced"]);
        let describe = |it: &Dispatch| (it.kernel.clone(), stream_id(it), it.grid, it.workgroup);
        assert_eq!(describe(&kernels[0]), describe(&kernels[1]));
        let differences = kernels
            .iter()
            .map(|it| (it.counters.len(), it.queue.is_some()));
        assert_eq!(Vec::from_iter(differences), [(1, false), (0, true)]);
        assert!(kernels[0].duration().is_zero());
    });
    program.on(level).run().success();
}

fn kernels_in_graphs_are_traced_but_not_counted(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().counters([INSTRUCTIONS]));
        let graph = stream.capture(|stream| stream.empty()).unwrap();
        stream.replay(&graph).unwrap();
        stream.empty().unwrap();
        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let counted: Vec<_> = (kernels(&profile).iter().map(|it| it.counters.len())).collect();
        assert_eq!(counted, [0, 1]);
        let summary = profile.summary().unwrap().to_string();
        assert!(summary.contains("in graphs are not counted"), "{summary}");
    });
    program.on(level).run().success();
}

fn a_user_who_may_not_count_is_told_and_keeps_the_kernels(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().counters([INSTRUCTIONS]));
        launch_in("step", &stream);
        let profile = profiler.finish().unwrap();
        assert_eq!(paths(&kernels(&profile)), ["step"]);
        let summary = profile.summary().unwrap().to_string();
        assert!(summary.contains("NVreg_RestrictProfiling"), "{summary}");
    });
    let program = program.on(level).env("SIM_DRIVER_DENIED", "1");
    program.run().success();
}
