//! Hardware counters, in a profile and through `measure`.
//!
//! On a simulated GPU, every counter is in proportion to the kernel's work-items.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use example_gpu::{Buffer, Stream};
use rocprof::profile::By;
use rocprof::{ErrorKind, Scope};
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([stand_in, cuda, real_sdk, real_gpu] {
    two_kernels_in_two_regions_get_their_own_values,
    counters_that_do_not_fit_take_turns,
    counting_keeps_to_its_regions_and_kernels,
    measure_returns_its_own_launches_while_another_thread_launches,
    measure_runs_the_closure_once_for_each_group,
    measure_counts_a_graph,
    a_bad_request_fails_at_the_start,
});

mod presets {
    use super::every_preset_gives_values;
    scenarios!([cuda, real_sdk, real_gpu] { every_preset_gives_values });
}

const SMALL: u32 = 1 << 12;

const NO_VALUES: &str = "every counter reads 0";

/// A counter that grows in proportion to a kernel's grid.
fn waves() -> &'static str {
    if is_nvidia() {
        "sm__warps_launched.sum"
    } else {
        "SQ_WAVES"
    }
}

fn instructions() -> &'static str {
    if is_nvidia() {
        "sm__inst_executed.sum"
    } else {
        "SQ_INSTS_VALU"
    }
}

/// More than the hardware holds at once.
fn many() -> Vec<String> {
    let is_rdna_4 = || {
        rocprof::__private::diagnose()
            .to_string()
            .contains("(gfx120")
    };
    let (before, names, after) = if is_nvidia() {
        let names = "op_read op_write op_red op_atom srcunit_tex lookup_hit";
        ("lts__t_sectors_", names, ".sum")
    } else if is_rdna_4() {
        // It holds 16 of SQ's, which is about all that it has.
        (
            "GL2C_",
            "HIT MISS EA_RDREQ_32B EA_RDREQ_64B EA_RDREQ_128B",
            "",
        )
    } else {
        let names = "INSTS_VALU INSTS_SALU INSTS_SMEM INSTS_LDS INSTS_FLAT WAIT_ANY WAIT_INST_ANY \
            WAVE_CYCLES BUSY_CYCLES";
        ("SQ_", names, "")
    };
    let names = names.split(' ');
    names.map(|name| format!("{before}{name}{after}")).collect()
}

fn buffers() -> [Buffer; 2] {
    [SMALL, 4 * SMALL].map(|len| gpu().buffer(len).unwrap())
}

fn iota_in(region: &str, stream: &Stream, buffer: &Buffer) {
    let _region = Scope::named(region);
    stream.iota(buffer, 0).unwrap();
}

fn two_kernels_in_two_regions_get_their_own_values(level: Level) {
    skip_if_emulated(level, NO_VALUES);
    let program = Program::new(|| {
        let (waves, share) = (waves(), format!("share = {0} / ({0} + {0})", waves()));
        let (profiler, stream) = start(builder().counters([&waves.to_lowercase(), &share]));
        let [small, large] = buffers();
        let outer = rocprof::scope!("outer");
        iota_in("small", &stream, &small);
        iota_in("large", &stream, &large);
        drop(outer);

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let summary = profile.summary().unwrap();
        let total = |region, name| summary.counter(By::Region, region, name)?.values.total();
        let one = total("small", waves).expect("it is counted");
        assert!(one > 0.0, "{summary}");
        assert_eq!(total("large", waves), Some(4.0 * one), "{summary}");
        assert_eq!(total("outer", waves), Some(5.0 * one));
        assert_eq!(total("outer", "share"), Some(0.5));
        assert!(summary.to_string().contains("serialised"));

        let [first, second] = &kernels(&profile)[..] else {
            panic!("{summary}");
        };
        assert!(
            first.id < second.id && !first.duration().is_zero(),
            "{summary}"
        );
        let reading = &first.counters[0];
        if !is_nvidia() {
            assert!(!reading.counter.dimensions.is_empty());
            assert_eq!(reading.instances.iter().sum::<f64>(), one);
        }
    });
    program.on(level).run().success();
}

fn counters_that_do_not_fit_take_turns(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().counters(many()));
        let [small, _] = buffers();
        (0..12).for_each(|_| iota_in("step", &stream, &small));

        let summary = profiler.finish().unwrap().summary().unwrap();
        for name in many() {
            let row = summary.counter(By::Kernel, "iota", &name);
            let row = row.unwrap_or_else(|| panic!("{name}: {summary}"));
            assert_eq!(row.dispatches, 12);
            assert!((2..=6).contains(&row.values.readings()), "{summary}");
        }
        assert_eq!(summary.totals().counted_dispatches, 12);
        assert!(summary.to_string().contains("take turns"));
    });
    program.on(level).run().success();
}

fn counting_keeps_to_its_regions_and_kernels(level: Level) {
    let program = Program::new(|| {
        let builder = builder().counters([waves()]).counter_regions(["hot"]);
        let (profiler, stream) = start(builder.exclude_kernels("empty"));
        let [small, _] = buffers();
        iota_in("cold", &stream, &small);
        let hot = rocprof::scope!("hot");
        iota_in("inner", &stream, &small);
        stream.empty().unwrap();
        profiler.pause();
        iota_in("unseen", &stream, &small);
        profiler.resume();
        iota_in("resumed", &stream, &small);
        drop(hot);
        iota_in("cold", &stream, &small);

        let kernels = kernels_of(profiler);
        let counted: Vec<_> = kernels.iter().map(|it| it.counters.len()).collect();
        assert_eq!(
            paths(&kernels),
            ["cold", "hot/inner", "hot/resumed", "cold"]
        );
        assert_eq!(counted, [0, 1, 1, 0]);
    });
    program.on(level).run().success();
}

fn measure_returns_its_own_launches_while_another_thread_launches(level: Level) {
    skip_if_emulated(level, NO_VALUES);
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().measurable());
        let ([small, large], is_done) = (buffers(), AtomicBool::new(false));
        let (mut values, calls) = (Vec::new(), if is_nvidia() { 40 } else { 300 });
        thread::scope(|scope| {
            scope.spawn(|| {
                let other = gpu().stream().unwrap();
                while !is_done.load(Relaxed) {
                    (0..8).for_each(|_| other.spin(20_000).unwrap());
                    other.synchronize().unwrap();
                }
            });
            let launch = || {
                [&small, &large]
                    .into_iter()
                    .for_each(|it| stream.iota(it, 0).unwrap())
            };
            values.extend((0..calls).map(|_| profiler.measure([waves()], launch)));
            is_done.store(true, Relaxed);
        });
        for measured in values.into_iter().map(Result::unwrap) {
            let each = measured
                .kernels
                .iter()
                .map(|it| (&*it.name, it.counter(waves()).unwrap()));
            let one = measured.counter(waves()).unwrap() / 5.0;
            assert!(one > 0.0);
            assert_eq!(
                each.collect::<Vec<_>>(),
                [("iota", one), ("iota", 4.0 * one)]
            );
        }
        let kernels = kernels_of(profiler);
        let counted = kernels.iter().filter(|it| !it.counters.is_empty());
        assert_eq!(counted.count(), 2 * calls);
        assert!(kernels.len() > 2 * calls);
    });
    program.on(level).run().success();
}

fn measure_runs_the_closure_once_for_each_group(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().measurable().paused());
        let ([small, _], mut runs) = (buffers(), 0);
        let request = rocprof::Request::new().counters(many());
        let measured = profiler.measure(&request, || {
            runs += 1;
            stream.iota(&small, 0).unwrap();
        });
        let measured = measured.unwrap();
        assert!(runs > 1 && measured.runs == runs && measured.kernels.len() == 1);
        assert!(
            many()
                .iter()
                .all(|it| measured.counter(it).is_some_and(f64::is_finite))
        );

        let fickle = || (runs += 1, (0..runs).for_each(|_| stream.empty().unwrap())).1;
        let error = profiler.measure(&request, fickle).unwrap_err();
        assert!(error.to_string().contains("other kernels"), "{error}");
        let error = profiler.measure([waves()], || {}).unwrap_err();
        assert!(error.to_string().contains("no kernel"), "{error}");
    });
    program.on(level).run().success();
}

fn measure_counts_a_graph(level: Level) {
    skip_if_emulated(level, NO_VALUES);
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().measurable());
        let ([small, large], other) = (buffers(), gpu().stream().unwrap());
        let both = |stream: &Stream| stream.iota(&small, 0).and(stream.iota(&large, 0));
        let graph = stream.capture(both).unwrap();
        for counter in [waves(), instructions()] {
            let apart = profiler.measure([counter], || both(&stream).unwrap());
            // This is not the closure's, and must not be counted.
            other.spin(20 * MILLISECOND).unwrap();
            other.iota(&large, 0).unwrap();
            let replayed = profiler.measure([counter], || stream.replay(&graph).unwrap());
            let (apart, replayed) = (apart.unwrap(), replayed.unwrap());
            assert!(apart.counter(counter) > Some(0.0));
            assert_eq!(
                replayed.counter(counter),
                apart.counter(counter),
                "{counter}"
            );
            let names: Vec<_> = replayed.kernels.iter().map(|it| &*it.name).collect();
            assert_eq!(
                names,
                if is_nvidia() {
                    &["(graph)"][..]
                } else {
                    &["iota"; 2]
                }
            );
        }
        let mut names: Vec<_> = kernels_of(profiler).iter().map(name).collect();
        names.sort();
        assert_eq!(names, [&["iota"; 10][..], &["spin"; 2]].concat());
    });
    program.on(level).run().success();
}

fn a_bad_request_fails_at_the_start(level: Level) {
    let program = Program::new(|| {
        let mistyped = waves().replacen('_', "_x", 1);
        for (counters, expected) in [
            (&*mistyped, &*format!("did you mean {}", waves())),
            ("a=b+1, b=2*a", "circular definition: b → a → b"),
            ("a=(", "column 2"),
        ] {
            let error = builder().counters([counters]).start().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidOption);
            assert!(error.to_string().contains(expected), "{error}");
        }
        assert!(!fs::exists(CAPTURE).unwrap());
    });
    program.on(level).run().success();
}

fn every_preset_gives_values(level: Level) {
    skip_on_cuda_stand_in(level, "has only a few of the chip's metrics");
    skip_if_emulated(level, NO_VALUES);
    let program = Program::new(move || {
        let (profiler, stream) = start(builder().measurable());
        let data = gpu().buffer(1 << 20).unwrap();
        let mut runs = 0;
        for (preset, metrics) in rocprof_profile::counters::PRESETS {
            let measured = profiler.measure([*preset], || {
                runs += 1;
                stream.scramble(&data, 1).unwrap();
            });
            // AMD's definitions lack some of the counters for gfx908 and for Radeon cards.
            let may_lack = is_real_amd(level) && *preset != "cache";
            let measured = match measured {
                Err(error) if may_lack && error.to_string().contains("are not in gfx") => continue,
                measured => measured.unwrap(),
            };
            for metric in *metrics {
                let value = measured.counter(metric);
                println!("{metric}: {value:?} in {} runs", measured.runs);
                assert!(value.map_or(may_lack, f64::is_finite), "{metric}");
            }
        }
        let kernels = kernels_of(profiler);
        assert_eq!(kernels.len(), runs);
        assert!(
            kernels
                .iter()
                .all(|it| name(it) == "scramble" && !it.counters.is_empty())
        );
    });
    print!("{}", program.on(level).run().success().stdout);
}
