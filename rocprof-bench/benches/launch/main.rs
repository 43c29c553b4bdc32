//! What launching a kernel and replaying a graph cost on an NVIDIA GPU, beside bare CUPTI.

mod bare_cupti;

use std::time::{Duration, Instant};

use example_gpu::{Gpu, Stream, Vendor};
use rocprof::{Graphs, Profiler};
use rocprof_bench::{Result, hold, measure, median, medians_of, serve_case, show, skip};

const LAUNCHES: u32 = 20_000;
const NODES: u32 = 140;
const REPLAYS: u32 = 100;
const BATCHES: usize = 5;
const ROUNDS: usize = 5;
const CASES: [&str; 5] = ["alone", "bare", "heard", "profiled", "whole"];

/// Microseconds for a launch, for a replay with the wait for it, and for the replay's call alone.
type Times = [f64; 3];

fn main() -> Result {
    if serve_case(|case| Ok(run(case)?.to_vec()))? {
        return Ok(());
    }
    if !Gpu::open().is_ok_and(|gpu| gpu.vendor() == Vendor::Nvidia) {
        skip("A launch, beside bare CUPTI", "there is no NVIDIA GPU");
        return Ok(());
    }
    let round = || {
        Ok(CASES
            .map(measure)
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .concat())
    };
    let figures: [f64; 15] = medians_of(ROUNDS, round)?;
    let column = |time: usize| std::array::from_fn::<_, 5, _>(|case| figures[3 * case + time]);

    let [alone, bare, heard, profiled, _] = column(0);
    show("A launch, with no profiler", alone, "µs");
    show("  under bare CUPTI kernel tracing", bare, "µs");
    show("  and a launch callback that does nothing", heard, "µs");
    show("  in a region, under rocprof", profiled, "µs");
    hold("  against bare CUPTI", profiled / bare, "times", 1.03);

    let [alone, bare, _, profiled, whole] = column(1);
    show("A replay of 140 kernels, with no profiler", alone, "µs");
    show("  under bare CUPTI kernel tracing", bare, "µs");
    show("  under rocprof, as a whole", whole, "µs");
    show("  under rocprof, by kernel", profiled, "µs");
    hold("  against bare CUPTI", profiled / bare, "times", 1.03);
    let [_, bare, _, profiled, _] = column(2);
    hold("  rocprof's share of the call", profiled - bare, "µs", 5.0);
    Ok(())
}

fn run(case: &str) -> Result<Times> {
    let folder = tempfile::tempdir()?;
    let stream = Gpu::open()?.stream()?;
    let (times, traced) = match case {
        "bare" | "heard" => bare_cupti::tracing(case == "heard", || time(&stream))?,
        "profiled" | "whole" => {
            let graphs = if case == "whole" {
                Graphs::Whole
            } else {
                Graphs::Kernels
            };
            let builder = Profiler::builder().output(folder.path().join("bench.rocprof"));
            let profiler = builder.graphs(graphs).require_gpu().start()?;
            let times = time(&stream)?;
            let summary = profiler.finish()?.summary()?;
            (times, summary.totals().dispatches)
        }
        _ => return time(&stream),
    };
    let per_replay = if case == "whole" { 1 } else { NODES };
    if traced != u64::from(LAUNCHES + REPLAYS * per_replay) * BATCHES as u64 {
        return Err(format!("{traced} kernels were traced").into());
    }
    Ok(times)
}

/// Each is the median of some batches.
fn time(stream: &Stream) -> Result<Times> {
    let graph = stream.capture(|it| (0..NODES).try_for_each(|_| it.spin(1000)))?;
    let micros = |time: Duration, count: u32| time.as_secs_f64() * 1e6 / f64::from(count);
    let batch = |_| {
        let start = Instant::now();
        for _ in 0..LAUNCHES {
            let _region = rocprof::scope!("launch");
            stream.empty()?;
        }
        stream.synchronize()?;
        let launch = micros(start.elapsed(), LAUNCHES);

        let (start, mut in_calls) = (Instant::now(), Duration::ZERO);
        for _ in 0..REPLAYS {
            let (_region, call) = (rocprof::scope!("replay"), Instant::now());
            stream.replay(&graph)?;
            in_calls += call.elapsed();
            stream.synchronize()?;
        }
        Ok([
            launch,
            micros(start.elapsed(), REPLAYS),
            micros(in_calls, REPLAYS),
        ])
    };
    let batches: Vec<Times> = (0..BATCHES).map(batch).collect::<Result<_>>()?;
    Ok([0, 1, 2].map(|time| median(batches.iter().map(|it| it[time]).collect())))
}
