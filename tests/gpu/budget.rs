//! An overhead budget traces some steps wholly, and the others not at all.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use example_gpu::Stream;
use rocprof::model::Event;
use rocprof::{Profile, Profiler};
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([one_stand_in, cuda, real_sdk, real_gpu] {
    a_budget_traces_whole_steps_and_keeps_every_region,
    a_budget_needs_no_marks,
});

const KERNELS: usize = 100;
const PERCENT: f64 = 2.0;

fn switches(profile: &Profile) -> Vec<bool> {
    collect(profile, |event| match event {
        Event::Tracing(switch) => Some(switch.is_on),
        _ => None,
    })
}

/// Runs steps until tracing has come back on, and gone off again. Returns how many that took.
///
/// While tracing is off, each step is given time to sleep, which earns credit without using the CPU.
fn run_past_a_second_window(profiler: &Profiler, step: impl Fn(Duration)) -> u64 {
    let (began, mut switched) = (Instant::now(), 0);
    let batches = (1..).find(|_| {
        assert!(began.elapsed().as_secs() < 100, "after {switched} switches");
        let sleep = Duration::from_millis(if switched == 1 { 10 } else { 0 });
        (0..20).for_each(|_| step(sleep));
        profiler.flush().unwrap();
        switched = switches(&Profile::open([CAPTURE]).unwrap()).len();
        switched >= 3
    });
    20 * batches.unwrap()
}

fn launch_all(stream: &Stream, sleep: Duration) {
    (0..KERNELS).for_each(|_| stream.empty().unwrap());
    stream.synchronize().unwrap();
    thread::sleep(sleep);
}

fn a_budget_traces_whole_steps_and_keeps_every_region(level: Level) {
    skip_if_emulated(level, "a launch takes so long that tracing fits any budget");
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().overhead(PERCENT));
        let steps = run_past_a_second_window(&profiler, |sleep| {
            let _step = rocprof::scope!("step");
            let _work = rocprof::scope!("work");
            launch_all(&stream, sleep);
        });
        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        assert_eq!(switches(&profile)[..3], [false, true, false]);
        let summary = profile.summary().unwrap();
        assert_eq!(summary.region("work").unwrap().calls(), steps);
        let overhead = summary.runs()[0].conclusion.overhead.unwrap();
        assert!(overhead.budget == PERCENT / 100.0 && !overhead.cost.is_zero());

        let mut per_step = BTreeMap::<_, usize>::new();
        for kernel in kernels(&profile) {
            *per_step.entry(kernel.region().unwrap().id).or_default() += 1;
        }
        assert!((per_step.len() as u64) < steps);
        // An edge does not wait for the end of a step that a loaded machine holds up.
        let partial = per_step.values().filter(|&&count| count != KERNELS).count();
        let boundaries = collect(&profile, |event| match event {
            Event::Begin(region) if region.name() == "step" => Some(region.start),
            _ => None,
        });
        let elsewhere = collect(&profile, |event| match event {
            Event::Tracing(switch) => boundaries.binary_search(&switch.time).err(),
            _ => None,
        });
        assert!(partial <= elsewhere.len() && elsewhere.len() < switches(&profile).len());
    });
    program.on(level).run().success();
}

fn a_budget_needs_no_marks(level: Level) {
    skip_if_emulated(level, "a launch takes so long that tracing fits any budget");
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().overhead(PERCENT));
        let steps = run_past_a_second_window(&profiler, |sleep| launch_all(&stream, sleep));
        let traced = kernels_of(profiler).len();
        assert!(
            0 < traced && traced < steps as usize * KERNELS,
            "{traced} in {steps} steps"
        );
    });
    program.on(level).run().success();
}
