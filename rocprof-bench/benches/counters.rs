//! How fast metrics are derived from a table, and whether memory follows the counted dispatches.

use std::env;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::{Command, ExitCode};

use example_gpu::Gpu;
use rocprof::Profiler;
use rocprof_bench::{Result, hold, measure_with, peak_megabytes, serve_case, show, thread_time};
use rocprof_profile::Derivation;
use test_support::{Generation, Level};

const ROWS: u32 = 1_000_000;
/// After how many dispatches the peak is read. At the first, the collector's tables are still filling.
const READINGS: [u64; 3] = [10_000, 100_000, 1_000_000];
const BATCH: u64 = 10;
/// Dispatches between waits for the collector. No GPU counts kernels as fast as the stand-in does.
const PACE: u64 = 2000;

fn main() -> Result<ExitCode> {
    if serve_case(|case| count(case == "paced"))? {
        return Ok(ExitCode::SUCCESS);
    }
    let is_fast = hold("deriving two metrics, a row", derive()?, "ns", 1000.0);
    let mut command = Command::new(env::current_exe()?);
    command.envs(Level::StandIn(Generation::Rocm7_1).environment("CG"));
    let peaks = measure_with(&mut command, "paced")?;
    for (dispatches, &peak) in READINGS.iter().zip(&peaks) {
        show(
            format_args!("peak after {dispatches} counted dispatches"),
            peak,
            "MB",
        );
    }
    let is_flat = hold(
        "growth between the last two",
        peaks[2] - peaks[1],
        "MB",
        2.0,
    );
    let flat_out = measure_with(&mut command, "flat out")?;
    show(
        "peak after the last, if the collector is left to lag",
        flat_out[2],
        "MB",
    );
    Ok(ExitCode::from(u8::from(!(is_fast && is_flat))))
}

/// Nanoseconds a row, to read it, derive from it and format the values.
fn derive() -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("counters.csv");
    let mut table = BufWriter::new(File::create(&path)?);
    writeln!(table, "Dispatch_Id,Kernel_Name,HIT,MISS,REQUESTS,WIDE")?;
    for id in 0..ROWS {
        writeln!(
            table,
            "{id},gemm,{}.0,{},{},{}",
            id * 7,
            id % 977,
            id * 3,
            id / 5
        )?;
    }
    table.flush()?;
    let mut derivation = Derivation::default();
    for metric in [
        "rate=100*HIT/(HIT+MISS)",
        "size=((REQUESTS-WIDE)*32+WIDE*64)/1024",
    ] {
        derivation.metrics.push(metric.parse()?);
    }
    let (mut out, mut outcome) = (BufWriter::new(File::create("/dev/null")?), Ok(Vec::new()));
    let time = thread_time(|| {
        outcome = (derivation.open(&path))
            .and_then(|it| it.for_each(|id, it| writeln!(out, "{id},{},{}", it[0], it[1])));
    });
    outcome?;
    Ok(time.as_nanos() as f64 / f64::from(ROWS))
}

fn count(is_paced: bool) -> Result<Vec<f64>> {
    let folder = tempfile::tempdir()?;
    let builder = Profiler::builder().output(folder.path().join("counters.rocprof"));
    let profiler = builder
        .require_gpu()
        .counters(["SQ_WAVES", "MostWaves"])
        .start()?;
    let stream = Gpu::open()?.stream()?;
    let (mut peaks, mut launched) = (Vec::new(), 0);
    for reading in READINGS {
        while launched < reading {
            launched += BATCH;
            (0..BATCH).try_for_each(|_| stream.empty())?;
            stream.synchronize()?;
            if is_paced && launched % PACE == 0 {
                profiler.flush()?;
            }
        }
        peaks.push(peak_megabytes()?);
    }
    assert_eq!(
        profiler.finish()?.summary()?.totals().counted_dispatches,
        launched
    );
    Ok(peaks)
}
