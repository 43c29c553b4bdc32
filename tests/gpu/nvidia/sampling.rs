//! PC sampling. On the stand-in, a warp is sampled once as it issues and three times as it waits.

use rocprof::profile::SamplesBy;
use rocprof::{PcSampling, Scope};
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([cuda] {
    samples_have_their_kernel_region_and_stall,
    a_user_who_may_not_sample_is_told_and_keeps_the_kernels,
});

fn samples_have_their_kernel_region_and_stall(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().pc_sampling(PcSampling::Auto).pc_interval(4096));
        let eight_warps = gpu().buffer(256).unwrap();
        launch_in("narrow", &stream);
        profiler.pause();
        launch_in("unseen", &stream);
        profiler.resume();
        let _wide = Scope::named("wide");
        stream.iota(&eight_warps, 0).unwrap();
        stream.iota(&eight_warps, 0).unwrap();

        let samples = profiler.finish().unwrap().samples().unwrap();
        let rows = |by| Vec::from_iter(samples.rows(by).iter().map(|it| (&*it.name, it.samples)));
        assert_eq!(rows(SamplesBy::Region), [("wide", 64), ("narrow", 4)]);
        assert_eq!(rows(SamplesBy::Kernel), [("iota", 64), ("empty", 4)]);
        let hottest = &samples.rows(SamplesBy::Instruction)[0];
        assert!(hottest.address.ends_with("0x40"), "{hottest:?}");
        assert_eq!(hottest.main_stall(), Some(("long_scoreboard", 48)));
    });
    program.on(level).run().success();
}

fn a_user_who_may_not_sample_is_told_and_keeps_the_kernels(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().pc_sampling(PcSampling::Auto));
        launch_in("step", &stream);
        let profile = profiler.finish().unwrap();
        assert_eq!(paths(&kernels(&profile)), ["step"]);
        let summary = profile.summary().unwrap().to_string();
        assert!(summary.contains("sampling needs the right"), "{summary}");
    });
    let program = program.on(level).env("SIM_DRIVER_DENIED", "1");
    program.run().success();
}
