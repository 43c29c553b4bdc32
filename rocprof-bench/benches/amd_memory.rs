//! The whole process's memory in a flight recorder, over the real SDK in `ROCM_PATH`.
//!
//! The SDK leaks for each dispatch unless a ROCTx range is held open. It leaks for each traced API
//! call whatever is done, which the last figure shows.

use std::env;
use std::process::{Command, ExitCode};

use example_gpu::Gpu;
use rocprof::{Domain, Profiler};
use rocprof_bench::{Result, hold, measure_with, peak_megabytes, serve_case, show};
use test_support::Level;

const FEW: u64 = 100_000;
const MANY: u64 = 10_000_000;
const MANY_WITH_CALLS: u64 = 1_000_000;
/// With more in flight, the SDK sleeps in each launch.
const BATCH: u64 = 10;
/// Small enough to be full at the first reading.
const KEPT_BYTES: u64 = 1 << 20;

fn main() -> Result<ExitCode> {
    if serve_case(run)? {
        return Ok(ExitCode::SUCCESS);
    }
    let peaks = |case| -> Result<[f64; 2]> {
        let mut command = Command::new(env::current_exe()?);
        command
            .envs(Level::RealSdk.environment("CG"))
            .env("SIM_LAZY", "1");
        let figures = measure_with(&mut command, case)?;
        Ok(figures
            .try_into()
            .map_err(|_| "two figures were expected")?)
    };
    let growth =
        |[few, many]: [f64; 2], launches: u64| (many - few) * 1e6 / (launches - FEW) as f64;

    let kernels = peaks("kernels")?;
    show("peak after 100,000 dispatches", kernels[0], "MB");
    show("peak after 10 million", kernels[1], "MB");
    let is_flat = hold("growth a dispatch", growth(kernels, MANY), "bytes", 1.0);
    let with_calls = growth(peaks("calls")?, MANY_WITH_CALLS);
    show(
        "growth a dispatch, with HIP calls traced",
        with_calls,
        "bytes",
    );
    Ok(ExitCode::from(u8::from(!is_flat)))
}

fn run(case: &str) -> Result<Vec<f64>> {
    let folder = tempfile::tempdir()?;
    let builder = Profiler::builder().output(folder.path().join("memory.rocprof"));
    let (builder, many) = match case {
        "calls" => (builder.domains([Domain::RuntimeApi]), MANY_WITH_CALLS),
        _ => (builder, MANY),
    };
    let profiler = builder.require_gpu().keep_size(KEPT_BYTES).start()?;
    let stream = Gpu::open()?.stream()?;
    let mut peaks = Vec::new();
    for launches in [FEW, many - FEW] {
        for _ in 0..launches / BATCH {
            let _step = rocprof::scope!("step");
            (0..BATCH).try_for_each(|_| stream.empty())?;
            stream.synchronize()?;
        }
        peaks.push(peak_megabytes()?);
    }
    let counted = profiler
        .statistics()?
        .region("step")
        .map(|step| step.kernels);
    assert!(
        counted >= Some(many - BATCH),
        "only {counted:?} kernels were traced"
    );
    Ok(peaks)
}
