//! What a region costs its own thread, beside the physical floor and Tracy.
//!
//! With the argument `instructions` it only counts those, with callgrind, and fails past the limit.

mod c_library;
mod floor;
#[cfg(feature = "tracy")]
mod tracy;

use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::{env, fs, thread};

use rocprof::{Builder, Gpu, Profiler, Scope, WhenFull};
use rocprof_bench::{Result, hold, measure_with, median, medians, serve_case, show, thread_time};

/// A batch fits in a thread's buffer, so that the time is the marker's and not the collector's.
const BATCH: u32 = 40_000;
const BATCHES: usize = 100;
const ROUNDS: usize = 5;
const MAX_INSTRUCTIONS: f64 = 50.0;

fn main() -> Result<ExitCode> {
    if serve_case(|case| Ok(vec![run(case)?]))? {
        return Ok(ExitCode::SUCCESS);
    }
    if env::args().any(|argument| argument == "instructions") {
        let count = instructions()?;
        let is_met = hold(
            "A region, recording",
            count,
            "instructions",
            MAX_INSTRUCTIONS,
        );
        return Ok(u8::from(!is_met).into());
    }

    let [floor, on, off, paused] = medians(["floor", "on", "off", "paused"], ROUNDS)?;
    show("The floor: two counter reads and two stores", floor, "ns");
    show("A region, recording", on, "ns");
    hold("  against the floor", on / floor, "times", 1.15);
    #[cfg(feature = "tracy")]
    {
        let [tracy, on] = medians(["tracy", "on"], ROUNDS)?;
        show("tracy-client, drained over loopback", tracy, "ns");
        hold("  a region against that", on / tracy, "times", 1.0);
    }
    hold("A region, not recording", off, "ns", 1.0);
    hold("A region, paused", paused, "ns", 1.0);
    let [pair, arguments, named] = medians(["two threads", "arguments", "named"], ROUNDS)?;
    show("A region, on each of two threads at once", pair, "ns");
    show("A region with two integer arguments", arguments, "ns");
    show("A region named at run time", named, "ns");
    c_library::report()?;
    Ok(ExitCode::SUCCESS)
}

fn run(case: &str) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let builder: Builder = Profiler::builder()
        .output(folder.path().join("bench.rocprof"))
        .gpu(Gpu::None)
        .when_full(WhenFull::Wait);
    let profiler = match case {
        "floor" => return Ok(time_batches(floor::regions(), || {})),
        "off" => return Ok(time_batches(regions_in_eights, || {})),
        #[cfg(feature = "tracy")]
        "tracy" => return tracy::measure(),
        _ => builder.start()?,
    };
    let drain = || profiler.flush().expect("the capture can be written");
    Ok(match case {
        "on" => time_batches(plain_regions, drain),
        "arguments" => time_batches(regions_with_arguments, drain),
        "named" => time_batches(named_regions, drain),
        "paused" => {
            profiler.pause();
            time_batches(regions_in_eights, drain)
        }
        "two threads" => thread::scope(|threads| {
            threads.spawn(|| time_batches(plain_regions, drain));
            time_batches(plain_regions, drain)
        }),
        "counted" => {
            plain_regions(1);
            counted_regions();
            BATCH.into()
        }
        _ => return Err(format!("there is no case `{case}`").into()),
    })
}

/// The median nanoseconds a region.
fn time_batches(mut regions: impl FnMut(u32), between: impl Fn()) -> f64 {
    let time_batch = |_| {
        let time = thread_time(|| regions(black_box(BATCH)));
        between();
        time.as_secs_f64() * 1e9 / f64::from(BATCH)
    };
    median((0..BATCHES).map(time_batch).collect())
}

#[inline(never)]
fn plain_regions(count: u32) {
    for index in 0..count {
        let _region = rocprof::scope!("region");
        black_box(index);
    }
}

/// Where a region is a load and a branch, a loop around each would be most of what is measured.
#[inline(never)]
fn regions_in_eights(count: u32) {
    macro_rules! regions {
        ($($index:literal)*) => {$({
            let _region = rocprof::scope!("region");
            black_box($index);
        })*};
    }
    for _ in 0..count / 8 {
        regions!(0 1 2 3 4 5 6 7);
    }
}

#[inline(never)]
fn regions_with_arguments(count: u32) {
    for index in 0..count {
        let _region = rocprof::scope!("region", index = index, count = count);
        black_box(index);
    }
}

#[inline(never)]
fn named_regions(count: u32) {
    for index in 0..count {
        let _region = Scope::named(black_box("attention"));
        black_box(index);
    }
}

#[inline(never)]
fn counted_regions() {
    plain_regions(black_box(BATCH));
    black_box(());
}

/// Instructions a region, the loop around it included.
fn instructions() -> Result<f64> {
    let counts = tempfile::NamedTempFile::new()?;
    let mut callgrind = Command::new("valgrind");
    callgrind
        .args([
            "--quiet",
            "--tool=callgrind",
            "--toggle-collect=*counted_regions*",
        ])
        .arg(format!("--callgrind-out-file={}", counts.path().display()))
        .arg(env::current_exe()?);
    let regions = measure_with(&mut callgrind, "counted")?[0];
    let counts = fs::read_to_string(counts.path())?;
    let total = counts
        .lines()
        .find_map(|line| line.strip_prefix("totals: "));
    match total.ok_or("callgrind gave no total")?.parse::<f64>()? {
        0.0 => Err("callgrind did not find the function to count".into()),
        total => Ok(total / regions),
    }
}
