//! Thread trace and PC sampling.

use std::time::Duration;
use std::{fs, thread};

use rocprof::profile::trace::{Decoder, Trace};
use rocprof::profile::{SamplesBy, TraceReport};
use rocprof::{PcSampling, Profile, Scope, ThreadTrace};
use test_support::thread_trace::{Gfx9, LOOP, code_object};
use test_support::{Generation, Level, Program};

use crate::harness::*;

scenarios!([stand_in, real_sdk] {
    chosen_dispatches_are_traced_with_their_code,
    each_stretch_is_a_trace,
    measure_returns_the_traces_of_its_closure,
    an_input_file_asks_for_a_trace,
    a_trace_that_does_not_fit_the_gpu_is_refused,
    only_declared_traces_can_follow_the_first,
    samples_meet_their_instructions_and_regions,
    host_trap_samples_have_no_stall,
    an_interval_that_is_not_offered_is_refused,
    sampling_needs_consent,
    sampling_needs_a_recent_driver,
});
scenarios!([cuda, real_gpu] { sampling_finds_the_hot_loop });

/// The SDK's id for the code object of the program's kernels.
const CODE_OBJECT: u64 = 2;
const BETA: &str = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED";

/// Runs `body` where every trace is of five rounds of a loop, in a code object loaded from memory.
fn run(level: Level, body: fn()) {
    run_with(level, [(BETA, "1"), ("SIM_DRIVER", "17")], body);
}

fn run_with(level: Level, variables: [(&str, &str); 2], body: fn()) {
    let program = Program::new(move || {
        fs::write("trace", Gfx9::looping(CODE_OBJECT, 5).0).unwrap();
        fs::write("code", code_object(&LOOP)).unwrap();
        body();
    });
    let files = [("SIM_TRACE", "trace"), ("SIM_CODE", "code")];
    let variables = variables.into_iter().chain(files);
    let program = variables.fold(program.on(level), |it, (name, value)| it.env(name, value));
    program.run().success();
}

/// The dispatch, the stretch and the hits of each trace.
fn traces(profile: &Profile) -> Vec<(u64, u64, u64)> {
    let traces = profile.thread_traces(None).unwrap().into_iter();
    let each = traces.map(|trace| {
        let report = TraceReport::new(trace, &Decoder::new());
        assert!(
            report.decoded.problems.is_empty(),
            "{:?}",
            report.decoded.problems
        );
        (
            report.trace.dispatch,
            report.trace.stretch,
            report.total().hits,
        )
    });
    each.collect()
}

fn chosen_dispatches_are_traced_with_their_code(level: Level) {
    run(level, || {
        let builder = builder().thread_trace(ThreadTrace::new().shader_engines(0b101));
        let (profiler, stream) = start(
            builder
                .trace_kernels("^spin")
                .trace_regions(["hot"])
                .trace_iterations(2..=3),
        );
        stream.spin(1).unwrap();
        for _ in 0..3 {
            let _outer = Scope::named("hot");
            launch_in("inner", &stream);
            let _inner = Scope::named("inner");
            stream.spin(1).unwrap();
        }
        let profile = profiler.finish().unwrap();
        let kernels = kernels(&profile);
        assert_eq!(
            [name(&kernels[6]), path(&kernels[6])],
            ["spin", "hot/inner"]
        );
        assert_eq!(
            traces(&profile),
            [(kernels[4].id, 0, 24), (kernels[6].id, 0, 24)]
        );
    });
}

fn each_stretch_is_a_trace(level: Level) {
    run(level, || {
        let (profiler, stream) = start(builder().thread_trace(ThreadTrace::new().stretch()));
        launch_in("first", &stream);
        stream.synchronize().unwrap();
        profiler.pause();
        // It ends once the SDK has told of its kernel's end, which a synchronisation does not await.
        let has_ended = |_| {
            thread::sleep(Duration::from_millis(10));
            profiler.flush().unwrap();
            let so_far = Profile::open([CAPTURE]).unwrap();
            !so_far.thread_traces(None).unwrap().is_empty()
        };
        assert!((0..3000).any(has_ended));
        launch_in("unseen", &stream);
        stream.synchronize().unwrap();
        profiler.resume();
        launch_in("second", &stream);
        assert_eq!(
            traces(&profiler.finish().unwrap()),
            [(0, 1, 12), (0, 2, 12)]
        );
    });
}

fn measure_returns_the_traces_of_its_closure(level: Level) {
    run(level, || {
        let (profiler, stream) = start(builder().declare_traces([ThreadTrace::new()]));
        let request = rocprof::Request::new().thread_trace(ThreadTrace::new());
        // It is still running as the trace is to start.
        stream.spin(50_000_000).unwrap();
        for dispatch in [2, 3] {
            let measured = profiler
                .measure(&request, || stream.spin(1).unwrap())
                .unwrap();
            let [report] = &measured.traces[..] else {
                panic!("{measured:?}")
            };
            assert_eq!((report.trace.dispatch, report.total().hits), (dispatch, 12));
            assert_eq!(report.decoded.engines[0].waves[0].steps.len(), 12);
        }
        let refusal = profiler.measure(&request, || {}).unwrap_err();
        assert!(
            refusal.to_string().contains("launched no kernel"),
            "{refusal}"
        );
        launch_in("after", &stream);
        let profile = profiler.finish().unwrap();
        assert_eq!((kernels(&profile).len(), traces(&profile).len()), (4, 0));
    });
}

fn an_input_file_asks_for_a_trace(level: Level) {
    run(level, || {
        let legacy =
            r#"<trace name="SQTT" copy="true"><parameters SE_MASK="0x3" MASK="0x0f00"/></trace>"#;
        let job = r#"{"jobs": [{"kernel_include_regex": "spin", "advanced_thread_trace": true,
            "att_shader_engine_mask": "0x3", "att_buffer_size": "0x8000000"}]}"#;
        for (file, text, dispatches) in [("in.xml", legacy, &[1, 2][..]), ("in.json", job, &[4])] {
            fs::write(file, text).unwrap();
            let (profiler, stream) = start(builder().input(file));
            stream.empty().and_then(|()| stream.spin(1)).unwrap();
            let expected: Vec<_> = dispatches
                .iter()
                .map(|&dispatch| (dispatch, 0, 24))
                .collect();
            assert_eq!(traces(&profiler.finish().unwrap()), expected);
        }
        let copied = fs::read("trace_data.sqtt").unwrap();
        let quarters = copied.chunks(copied.len() / 4).map(|bytes| {
            let mut trace = Trace::default();
            trace.engines.insert(0, bytes.to_vec().into());
            Decoder::new().decode(&trace).unplaced.hits
        });
        assert_eq!(Vec::from_iter(quarters), [12; 4]);
    });
}

fn only_declared_traces_can_follow_the_first(level: Level) {
    run(level, || {
        let wide = ThreadTrace::new().shader_engines(0b111);
        let (profiler, stream) = start(builder().declare_traces([wide.clone()]));
        launch_in("untraced", &stream);
        assert!(traces(&profiler.finish().unwrap()).is_empty());

        let refusal = builder()
            .thread_trace(ThreadTrace::new())
            .start()
            .unwrap_err()
            .to_string();
        assert!(
            refusal.contains("ROCPROF_RS_DECLARE_TRACES=cu=1,"),
            "{refusal}"
        );
        let refusal = builder()
            .pc_sampling(PcSampling::Auto)
            .start()
            .unwrap_err()
            .to_string();
        assert!(refusal.contains("in the first profile"), "{refusal}");

        let profiler = builder().thread_trace(wide).start().unwrap();
        launch_in("traced", &stream);
        launch_in("a second run", &stream);
        assert_eq!(traces(&profiler.finish().unwrap()), [(2, 0, 36)]);
    });
}

fn samples_meet_their_instructions_and_regions(level: Level) {
    run(level, || {
        let (profiler, stream) = start(builder().pc_sampling(PcSampling::Auto));
        ["often", "once", "often"]
            .iter()
            .for_each(|region| launch_in(region, &stream));
        let samples = profiler.finish().unwrap().samples().unwrap();
        let top = |by| (&*samples.rows(by)[0].name, samples.rows(by)[0].samples);
        assert_eq!(
            [top(SamplesBy::Region), top(SamplesBy::Kernel)],
            [("often", 6), ("empty", 9)]
        );
        let hottest = &samples.rows(SamplesBy::Instruction)[0];
        assert_eq!(
            (&*hottest.address, hottest.main_stall()),
            ("2:0x108", Some(("waitcnt", 6)))
        );
        assert!(
            hottest.name.starts_with("s_waitcnt") || hottest.name == ".long 0xbf8c0000",
            "{hottest:?}"
        );
        let notes = samples.notes().join("\n");
        for said in [
            "sampled by stochastic every 1048576 cycles",
            "host_trap every 1 to 100000 µs",
            "left out: 3",
        ] {
            assert!(notes.contains(said), "{notes}");
        }
    });
}

fn host_trap_samples_have_no_stall(level: Level) {
    run(level, || {
        let (profiler, stream) = start(builder().pc_sampling(PcSampling::HostTrap).pc_interval(50));
        launch_in("step", &stream);
        let samples = profiler.finish().unwrap().samples().unwrap();
        let hottest = &samples.rows(SamplesBy::Instruction)[0];
        assert_eq!(
            (&*hottest.address, hottest.samples, hottest.main_stall()),
            ("2:0x108", 2, None)
        );
        assert_eq!(samples.rows(SamplesBy::Region)[0].name, "step");
    });
}

fn an_interval_that_is_not_offered_is_refused(level: Level) {
    run(level, || {
        let refusal = builder()
            .pc_sampling(PcSampling::Stochastic)
            .pc_interval(1000)
            .start();
        assert!(
            refusal
                .unwrap_err()
                .to_string()
                .contains("256 to 2147483648 cycles, a power of two")
        );
        builder().start().unwrap().finish().unwrap();
    });
}

tests!(rocm_6_has_no_thread_trace);

fn rocm_6_has_no_thread_trace() {
    run(Level::StandIn(Generation::Rocm6_4), || {
        let refusal = builder()
            .thread_trace(ThreadTrace::new())
            .start()
            .unwrap_err();
        assert!(refusal.to_string().contains("needs ROCm 7"), "{refusal}");
    });
}

fn assert_sampling_is_refused(remedy: &str) {
    let refusal = builder().pc_sampling(PcSampling::Auto).start().unwrap_err();
    assert!(refusal.to_string().contains(remedy), "{refusal}");
}

fn sampling_needs_consent(level: Level) {
    run_with(level, [(BETA, "0"), ("SIM_DRIVER", "17")], || {
        assert_sampling_is_refused(BETA)
    });
}

fn sampling_needs_a_recent_driver(level: Level) {
    run_with(level, [(BETA, "1"), ("SIM_DRIVER", "15")], || {
        assert_sampling_is_refused("too old")
    });
}

fn a_trace_that_does_not_fit_the_gpu_is_refused(level: Level) {
    run(level, || {
        let trace = ThreadTrace::new;
        let unfit = [
            (trace().shader_engines(0xff).buffer_size(1 << 20), "100 KiB"),
            (trace().buffer_size(32 << 30), "under 16384 MiB"),
            (
                trace().shader_engines(1 << 40),
                "none of the 32 shader engines",
            ),
            (trace().counters(["SQ_NO_SUCH"], 4), "no counter SQ_NO_SUCH"),
        ];
        let fit = trace().counters(["SQ_WAVES"], 4);
        let declared = unfit.iter().map(|it| it.0.clone()).chain([fit.clone()]);
        let (profiler, stream) = start(builder().declare_traces(declared).thread_trace(fit));
        launch_in("traced", &stream);
        assert_eq!(traces(&profiler.finish().unwrap()), [(1, 0, 12)]);
        for (trace, reason) in unfit {
            let refusal = builder().thread_trace(trace).start().unwrap_err();
            assert!(refusal.to_string().contains(reason), "{refusal}");
        }
    });
}

fn sampling_finds_the_hot_loop(level: Level) {
    skip_if_emulated(level, "nothing is sampled");
    skip_on_cuda_stand_in(level, "invents its samples");
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().pc_sampling(PcSampling::Auto).pc_interval(4096));
        let data = gpu().buffer(1 << 20).unwrap();
        for (region, rounds) in [("long", 40_000), ("short", 10_000)] {
            let _region = Scope::named(region);
            stream.iota(&data, 0).unwrap();
            stream.scramble(&data, rounds).unwrap();
            stream.synchronize().unwrap();
            profiler.pause();
            stream.scramble(&data, 100_000).unwrap();
            stream.synchronize().unwrap();
            profiler.resume();
        }
        let profile = profiler.finish().unwrap();
        let samples = profile.samples().unwrap();
        println!("{samples}\n{}", profile.summary().unwrap());
        let share = |by, row: usize| samples.rows(by)[row].samples as f64 / samples.total() as f64;
        assert_eq!(samples.rows(SamplesBy::Kernel)[0].name, "scramble");
        assert_eq!(samples.rows(SamplesBy::Region)[0].name, "long");
        assert!((0.75..0.85).contains(&share(SamplesBy::Region, 0)));

        // Most samples are in one short run of instructions, which is not the first.
        let rows = samples.rows(SamplesBy::Instruction).iter();
        let hot: Vec<_> = rows
            .take_while(|row| row.samples > samples.total() / 20)
            .collect();
        let offset =
            |address: &str| u64::from_str_radix(address.rsplit_once("0x").unwrap().1, 16).unwrap();
        let offsets: Vec<_> = hot.iter().map(|row| offset(&row.address)).collect();
        let (first, last) = (
            *offsets.iter().min().unwrap(),
            *offsets.iter().max().unwrap(),
        );
        let in_loop: u64 = hot.iter().map(|row| row.samples).sum();
        println!(
            "{in_loop} samples in {} instructions, {first:#x} to {last:#x}",
            hot.len()
        );
        assert!(in_loop > samples.total() / 100 * 70);
        assert!(first > 0 && last - first <= 0x100);
    });
    print!("{}", program.on(level).run().success().stdout);
}
