//! What a traced launch costs its thread on AMD: this library's share, and the SDK's.
//!
//! This library's share is the difference from a tool whose dispatch callback does nothing, on a
//! stand-in that does nothing but call it. The SDK's share needs the real one in `ROCM_PATH`.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use example_gpu::Gpu;
use rocprof::Profiler;
use rocprof_bench::{Result, has_amd_sdk, hold, measure_with, median, serve_case, show};
use rocprof_sdk_sys::rocprofiler::Sdk;
use test_support::{Generation, Level};

/// With more in flight, the SDK sleeps in each launch.
const BATCH: u32 = 16;
const BATCHES: usize = 2000;
/// Enough to go once round the thread's buffer, whose pages are mapped as they are first written.
const FIRST_BATCHES: usize = 5000;
const ROUNDS: usize = 9;

fn main() -> Result<ExitCode> {
    if serve_case(run)? {
        return Ok(ExitCode::SUCCESS);
    }
    let level = Level::StandIn(Generation::Rocm7_1);
    let [[floor, _], [traced, at_first]] = best(level, ["empty callback", "rocprof"])?;
    show("a launch with an empty callback", floor, "ns");
    let is_met = hold("this library's share", traced - floor, "ns", 150.0);
    show(
        "  in a thread's first 32,000 launches",
        at_first - floor,
        "ns",
    );
    if has_amd_sdk("the real SDK's share") {
        let [[bare, _], [floor, _]] = best(Level::RealSdk, ["no tool", "empty callback"])?;
        show("the real SDK's share", floor - bare, "ns");
    }
    Ok(ExitCode::from(u8::from(!is_met)))
}

/// Each case's figures, from their best rounds: other programs only ever add to one.
fn best(level: Level, cases: [&str; 2]) -> Result<[[f64; 2]; 2]> {
    let mut best = [[f64::MAX; 2]; 2];
    for _ in 0..ROUNDS {
        for (case, best) in cases.iter().zip(&mut best) {
            let mut command = Command::new(env::current_exe()?);
            command.envs(level.environment("CG"));
            command.envs([("SIM_LAZY", "1"), ("SIM_LEAN", "1")]);
            for (best, figure) in best.iter_mut().zip(measure_with(&mut command, case)?) {
                *best = best.min(figure);
            }
        }
    }
    Ok(best)
}

/// The time of a launch in the long run, and at first.
fn run(case: &str) -> Result<Vec<f64>> {
    let folder = tempfile::tempdir()?;
    let builder = Profiler::builder().output(folder.path().join("launch.rocprof"));
    let profiler = (case == "rocprof")
        .then(|| builder.require_gpu().start())
        .transpose()?;
    if case == "empty callback" {
        register_empty_tool()?;
    }
    let stream = Gpu::open()?.stream()?;
    let _region = rocprof::scope!("launches");
    let mut nanos = Vec::with_capacity(FIRST_BATCHES + BATCHES);
    for batch in 0..FIRST_BATCHES + BATCHES {
        // No real runtime launches this fast, and the collector would fall behind.
        if let Some(profiler) = profiler.as_ref().filter(|_| batch % 500 == 0) {
            profiler.flush()?;
        }
        // The first launch after a wait finds the caches cold.
        stream.empty()?;
        let start = Instant::now();
        (1..BATCH).try_for_each(|_| stream.empty())?;
        nanos.push(start.elapsed().as_nanos() as f64 / f64::from(BATCH - 1));
        stream.synchronize()?;
    }
    if let Some(profiler) = profiler {
        let totals = profiler.finish()?.summary()?.totals().clone();
        assert_eq!(
            totals.dispatches - totals.unattributed_dispatches,
            nanos.len() as u64 * u64::from(BATCH)
        );
    }
    let steady = nanos.split_off(FIRST_BATCHES);
    Ok(vec![median(steady), median(nanos[..BATCHES].to_vec())])
}

#[allow(unsafe_code)]
fn register_empty_tool() -> Result {
    let sdk = Sdk::open(Path::new(Sdk::FILE_NAMES[0]))?;
    let kinds = sdk.kinds();
    let dispatches = kinds.iter().find(|kind| kind.name() == "KERNEL_DISPATCH");
    let dispatches = dispatches.ok_or("the SDK traces no kernels")?;
    // SAFETY: the process has no other thread yet.
    Ok(unsafe {
        sdk.register(c"floor", |setup| {
            let context = setup.context()?;
            setup.trace(context, dispatches, &[], |_| {})?;
            sdk.start(context)
        })
    }?)
}
