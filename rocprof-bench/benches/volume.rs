//! What many regions cost in memory, in the capture's size, and in the time to finish.

use std::fmt::Write;
use std::fs;
use std::hint::{black_box, spin_loop};
use std::time::{Duration, Instant};

use rocprof::{Gpu, Profiler, Scope, WhenFull};
use rocprof_bench::{
    Result, hold, measure, peak_megabytes, process_time, serve_case, show, thread_time,
};

const MILLION: u64 = 1_000_000;

fn main() -> Result {
    if serve_case(run)? {
        return Ok(());
    }
    let figures = |kind: &str, count: u64| -> Result<Figures> {
        Ok(Figures::from_list(&measure(&format!("{kind} {count}"))?))
    };

    let long = figures("plain", 100 * MILLION)?;
    hold(
        "100 million regions, waiting when full: lost",
        long.lost,
        "regions",
        0.0,
    );
    hold("  the process's peak memory", long.megabytes, "MB", 100.0);
    hold(
        "  the collector's CPU time a region",
        long.nanos,
        "ns",
        10.0,
    );
    let finish = figures("plain", 10 * MILLION)?.finish_millis;
    hold("finish() after 10 million regions", finish, "ms", 50.0);
    let size = figures("varied", MILLION)?.bytes;
    hold(
        "Capture, 500 sites, regions of 0.1 to 10 µs",
        size,
        "B a region",
        7.0,
    );
    for kind in ["plain", "names", "arguments"] {
        let [short, long] = [MILLION, 20 * MILLION].map(|count| figures(kind, count));
        show(
            format!("Peak memory, {kind}: 1 million regions"),
            short?.megabytes,
            "MB",
        );
        show("  20 million", long?.megabytes, "MB");
    }
    Ok(())
}

struct Figures {
    lost: f64,
    megabytes: f64,
    nanos: f64,
    finish_millis: f64,
    bytes: f64,
}

impl Figures {
    fn from_list(list: &[f64]) -> Self {
        Self {
            lost: list[0],
            megabytes: list[1],
            nanos: list[2],
            finish_millis: list[3],
            bytes: list[4],
        }
    }
}

fn run(case: &str) -> Result<Vec<f64>> {
    let (kind, count) = case.split_once(' ').ok_or("a case is a kind and a count")?;
    let count: u64 = count.parse()?;
    let folder = tempfile::tempdir()?;
    let builder = Profiler::builder()
        .output(folder.path().join("bench.rocprof"))
        .gpu(Gpu::None)
        .when_full(WhenFull::Wait);
    let record = match kind {
        "names" => new_names,
        "arguments" => new_arguments,
        "varied" => varied,
        _ => plain,
    };
    // A new text for every region takes gigabytes, of which only the last are worth the disk.
    let is_kept = matches!(kind, "plain" | "varied");
    let profiler = if is_kept {
        builder
    } else {
        builder.rotate_size(64 << 20).rotate_keep(2)
    }
    .start()?;

    let mut own_time = Duration::ZERO;
    let time = process_time(|| own_time = thread_time(|| record(count))) - own_time;
    let start = Instant::now();
    let profile = profiler.finish()?;
    let finish = start.elapsed();
    let megabytes = peak_megabytes()?;
    let lost = if is_kept {
        (count - profile.summary()?.totals().regions) as f64
    } else {
        f64::NAN
    };
    Ok(vec![
        lost,
        megabytes,
        time.as_secs_f64() * 1e9 / count as f64,
        finish.as_secs_f64() * 1e3,
        fs::metadata(profile.path())?.len() as f64 / count as f64,
    ])
}

fn plain(count: u64) {
    for index in 0..count {
        let _region = rocprof::scope!("region");
        black_box(index);
    }
}

fn new_names(count: u64) {
    with_new_texts(count, |name| drop(Scope::named(name)));
}

fn new_arguments(count: u64) {
    with_new_texts(count, |text| drop(rocprof::scope!("request", id = text)));
}

fn with_new_texts(count: u64, mut record: impl FnMut(&str)) {
    let mut text = String::new();
    for index in 0..count {
        text.clear();
        let _ = write!(text, "request {index}");
        record(&text);
    }
}

/// A function for each pair of a stem and a suffix, which opens a region at a site of its own.
macro_rules! sites {
    ([$($stem:literal)*] $suffixes:tt) => { [$(sites!($stem $suffixes)),*].concat() };
    ($stem:literal [$($suffix:literal)*]) => {
        [$((|| rocprof::scope!(concat!($stem, $suffix))) as fn() -> Scope),*]
    };
}

/// Regions at random sites, whose lengths are spread evenly from 0.1 to 10 µs.
fn varied(count: u64) {
    let sites = sites!(
        ["add" "mul" "norm" "gemm" "embed" "attend" "softmax" "dropout" "reshape" "backward"
         "optimizer" "all_reduce" "load_batch" "Layer::forward" "Tokenizer::encode" "checkpoint_write"
         "Scheduler::next_batch" "Cache::evict_oldest_block" "rotary_position_embedding"
         "FusedMultiHeadAttention::backward_pass"]
        [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24]
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..count {
        let length = Duration::from_nanos(random.u64(100..=10_000));
        let _region = sites[random.usize(..sites.len())]();
        let start = Instant::now();
        while start.elapsed() < length {
            spin_loop();
        }
    }
}
