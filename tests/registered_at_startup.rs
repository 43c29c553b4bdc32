//! A program that registers as it loads can start a profile long after HIP has started.

use example_gpu::Gpu;
use rocprof::{Domain, Profiler};
use test_support::{Generation, Level, Program};

rocprof::register_at_startup!();

fn a_late_profile_has_earlier_streams_and_kernels(level: Level) {
    let program = Program::new(|| {
        let streams = [(); 2].map(|()| Gpu::open().unwrap().stream().unwrap());
        streams[0].empty().unwrap();
        assert_eq!(std::fs::read_dir(".").unwrap().count(), 0);

        let refusal = Profiler::builder()
            .domains([Domain::RuntimeApi])
            .start()
            .unwrap_err();
        assert!(
            refusal
                .to_string()
                .contains("ROCPROF_RS_DOMAINS=runtime_api"),
            "{refusal}"
        );

        let profiler = Profiler::builder().start().unwrap();
        let _late = rocprof::scope!("late");
        streams[1].spin(1).unwrap();
        let [kernel] = &profiler.finish().unwrap().dispatches().unwrap()[..] else {
            panic!("one kernel was launched in the profile");
        };
        assert_eq!(
            (&*kernel.kernel.symbol, kernel.region_name()),
            ("spin.kd", Some("late"))
        );
        assert_eq!(kernel.stream.as_ref().unwrap().id, 2);
    });
    program.on(level).run().success();
}

#[test]
fn stand_in() {
    for generation in [Generation::Rocm6_2, Generation::Rocm7_1, Generation::Rocm10] {
        a_late_profile_has_earlier_streams_and_kernels(Level::StandIn(generation));
    }
}

#[test]
#[ignore = "needs rocprofiler-sdk and its headers in ROCM_PATH"]
fn real_sdk() {
    a_late_profile_has_earlier_streams_and_kernels(Level::RealSdk);
}
