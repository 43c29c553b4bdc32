//! What a region costs its own thread, beside the physical floor and Tracy.
//!
//! With the argument `instructions` it only counts those, with callgrind, and fails past a limit.

mod c_library;
mod floor;
mod instructions;
mod loops;
#[cfg(feature = "tracy")]
mod tracy;

use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::sync::Barrier;
use std::time::Instant;
use std::{env, thread};

use rocprof::{Gpu, Profiler};
use rocprof_bench::{
    Result, build, hold, measure_with, median, median_figures, medians_of, serve_case, show,
    thread_time,
};

/// A batch fits in a thread's buffer, so that the time is the marker's and not the collector's.
const BATCH: u32 = 40_000;
const BATCHES: usize = 100;
const ROUNDS: usize = 5;

fn main() -> Result<ExitCode> {
    if serve_case(run)? {
        return Ok(ExitCode::SUCCESS);
    }
    if env::args().any(|argument| argument == "instructions") {
        return Ok(u8::from(!instructions::report()?).into());
    }

    let [floor, on] = median_figures("on", ROUNDS)?;
    show("The floor: two counter reads and two stores", floor, "ns");
    show("A region, recording", floor * on, "ns");
    hold("  against the floor", on, "times", 1.05);
    let [_, shared] = under_run()?;
    hold("  under `rocprof-rs run`", shared, "times", 1.05);
    let [tail] = median_figures("tail", ROUNDS)?;
    hold("  99.9% take less than", tail, "ns", 100.0);
    #[cfg(feature = "tracy")]
    {
        let [floor, tracy] = median_figures("tracy", ROUNDS)?;
        show("tracy-client, drained over loopback", floor * tracy, "ns");
        hold("  a region against that", on / tracy, "times", 1.0);
    }
    #[cfg(not(feature = "tracy"))]
    rocprof_bench::skip("tracy-client", "it needs `--features tracy`");

    let [_, pair] = median_figures("two threads", ROUNDS)?;
    hold("On each of two threads, against one", pair, "times", 1.1);
    let [plain, with] = median_figures("arguments", ROUNDS)?;
    hold("Two integer arguments add", plain * (with - 1.0), "ns", 5.0);
    let [plain, named] = median_figures("named", ROUNDS)?;
    show("A name made at run time adds", plain * (named - 1.0), "ns");
    for case in ["not recording", "paused"] {
        let [nanos] = median_figures(case, ROUNDS)?;
        hold(format_args!("A region, {case}"), nanos, "ns", 1.0);
    }
    c_library::report(on)?;
    instructions::report()?;
    Ok(ExitCode::SUCCESS)
}

/// The case "on", with its buffer in memory that the command can read.
fn under_run() -> Result<[f64; 2]> {
    let mut command =
        Command::new(build("rocprof-cli", env!("CARGO_TARGET_TMPDIR"))?.join("rocprof-rs"));
    // The case starts a profile of its own.
    command.args(["run", "--quiet", "env", "--unset=ROCPROF_RS_OUTPUT"]);
    command.arg(env::current_exe()?);
    medians_of(ROUNDS, || measure_with(&mut command, "on"))
}

fn run(case: &str) -> Result<Vec<f64>> {
    let idle = || {
        vec![median(
            (0..BATCHES).map(|_| time(loops::in_eights)).collect(),
        )]
    };
    match case {
        "not recording" => return Ok(idle()),
        #[cfg(feature = "tracy")]
        "tracy" => return tracy::measure(),
        _ => {}
    }
    let folder = tempfile::tempdir()?;
    let builder = Profiler::builder().output(folder.path().join("bench.rocprof"));
    let profiler = builder.gpu(Gpu::None).start()?;
    let drain = || profiler.flush().expect("the capture can be written");
    let figures = match case {
        "on" => compare(floor::regions(), loops::plain, drain),
        "arguments" => compare(loops::plain, loops::with_arguments, drain),
        "named" => compare(loops::plain, loops::named, drain),
        "two threads" => two_threads(drain),
        "tail" => vec![tail(drain)],
        "paused" => {
            profiler.pause();
            idle()
        }
        _ => instructions::run(case, drain)?,
    };
    // A dropped region would have been quicker.
    let losses = profiler.statistics()?.losses;
    assert!(losses.iter().all(|(_, count)| count == 0), "{losses:?}");
    Ok(figures)
}

/// Nanoseconds a region, over one batch.
fn time(regions: impl FnOnce(u32)) -> f64 {
    thread_time(|| regions(black_box(BATCH))).as_secs_f64() * 1e9 / f64::from(BATCH)
}

/// The nanoseconds of `base`, and how many times that `other` takes.
fn compare(mut base: impl FnMut(u32), mut other: impl FnMut(u32), drain: impl Fn()) -> Vec<f64> {
    in_pairs(|| {
        // The first batch after a wait finds the processor cold.
        base(BATCH);
        let times = (time(&mut base), time(&mut other));
        drain();
        times
    })
}

/// A processor's speed wanders by more than is measured here, but little within a pair of batches.
fn in_pairs(mut time_pair: impl FnMut() -> (f64, f64)) -> Vec<f64> {
    let pairs = (0..BATCHES).map(|_| time_pair());
    let (bases, ratios) = pairs.map(|(base, other)| (base, other / base)).unzip();
    vec![median(bases), median(ratios)]
}

/// Each thread compares a batch on its own with one beside the other's. The worse is given.
fn two_threads(drain: impl Fn() + Sync) -> Vec<f64> {
    let barrier = Barrier::new(2);
    let step = |is_active: bool| {
        barrier.wait();
        let nanos = if is_active { time(loops::plain) } else { 0.0 };
        barrier.wait();
        drain();
        nanos
    };
    let take_part = |is_first: bool| in_pairs(|| (step(is_first) + step(!is_first), step(true)));
    thread::scope(|threads| {
        let second = threads.spawn(|| take_part(false));
        let (first, second) = (take_part(true), second.join().expect("it does not panic"));
        if first[1] > second[1] { first } else { second }
    })
}

/// The 99.9th percentile, from the thread's first region on. Each time includes a counter read.
fn tail(drain: impl Fn()) -> f64 {
    // A list of all the times would add cache misses of its own.
    let mut by_ticks = [0_u32; 4096];
    let (start, start_ticks) = (Instant::now(), floor::counter());
    for _ in 0..BATCHES {
        let mut before = floor::counter();
        for _ in 0..BATCH {
            drop(rocprof::scope!("region"));
            let after = floor::counter();
            by_ticks[((after - before) as usize).min(by_ticks.len() - 1)] += 1;
            before = after;
        }
        drain();
    }
    let tick_nanos = start.elapsed().as_nanos() as f64 / (floor::counter() - start_ticks) as f64;
    let mut slower = BATCH * BATCHES as u32;
    let ticks = by_ticks.iter().take_while(|&&count| {
        slower -= count;
        slower > BATCH * BATCHES as u32 / 1000
    });
    ticks.count() as f64 * tick_nanos
}
