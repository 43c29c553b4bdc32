//! What a traced launch costs its thread on AMD: this library's share, and the SDK's.
//!
//! It runs over the simulated runtime: on the stand-in, and on the real SDK if `ROCM_PATH` is set.
//! This library's share is the difference from a tool whose dispatch callback does nothing.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use example_gpu::Gpu;
use rocprof::Profiler;
use rocprof_bench::{Result, hold, measure_with, median, serve_case, show};
use rocprof_sdk_sys::rocprofiler::Sdk;
use test_support::{Generation, Level};

/// With more in flight, the SDK sleeps in each launch.
const BATCH: u32 = 16;
const BATCHES: usize = 2000;
const ROUNDS: usize = 15;
const CASES: [&str; 3] = ["no tool", "empty callback", "rocprof"];

fn main() -> Result<ExitCode> {
    if serve_case(run)? {
        return Ok(ExitCode::SUCCESS);
    }
    let mut is_met = report("stand-in", Level::StandIn(Generation::Rocm7_1))?;
    if env::var_os("ROCM_PATH").is_some() {
        is_met &= report("real SDK", Level::RealSdk)?;
    }
    Ok(ExitCode::from(u8::from(!is_met)))
}

fn report(title: &str, level: Level) -> Result<bool> {
    let mut figures = CASES.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (case, figures) in CASES.iter().zip(&mut figures) {
            let mut command = Command::new(env::current_exe()?);
            command.envs(level.environment("CG")).env("SIM_LAZY", "1");
            figures.extend(measure_with(&mut command, case)?);
        }
    }
    // Other programs only ever add to a round.
    let [bare, floor, traced] = figures.map(|rounds| rounds.into_iter().fold(f64::MAX, f64::min));
    show(format_args!("{title}: the simulated runtime"), bare, "ns");
    show(format_args!("{title}: the SDK's share"), floor - bare, "ns");
    Ok(hold(
        format_args!("{title}: this library's share"),
        traced - floor,
        "ns",
        150.0,
    ))
}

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
    let mut nanos = Vec::with_capacity(BATCHES);
    for _ in 0..BATCHES {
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
            BATCHES as u64 * u64::from(BATCH)
        );
    }
    Ok(vec![median(nanos)])
}

fn register_empty_tool() -> Result {
    let sdk = Sdk::open(Path::new(Sdk::FILE_NAMES[0]))?;
    let kinds = sdk.kinds();
    let dispatches = kinds.iter().find(|kind| kind.name() == "KERNEL_DISPATCH");
    let dispatches = dispatches.ok_or("the SDK traces no kernels")?;
    Ok(sdk.register(c"floor", |setup| {
        let context = setup.context()?;
        setup.trace(context, dispatches, &[], |_| {})?;
        sdk.start(context)
    })?)
}
