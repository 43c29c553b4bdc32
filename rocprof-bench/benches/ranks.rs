//! How long a large job's summary takes, with its ranks compared, and in how much memory.
//!
//! An event is a region, a launch or a kernel. The floor is reading the same files' bytes.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rocprof_analysis::Ranks;
use rocprof_bench::{Result, hold, measure, peak_megabytes, process_time, serve_case, show};
use rocprof_core::capture::{SiteHandle, Writer, trailer};
use rocprof_core::model::*;
use rocprof_profile::Profile;

const RANKS: u32 = 1024;
const EVENTS: u64 = 100_000;
const LAYERS: usize = 100;
const STRAGGLER: u32 = 617;
const SLOW_LAYER: usize = 42;

fn main() -> Result {
    if serve_case(summarise)? {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let path = |rank| folder.path().join(format!("rank{rank}.rocprof"));
    (0..RANKS).try_for_each(|rank| write_capture(&path(rank), rank))?;

    let start = Instant::now();
    (0..RANKS).try_for_each(|rank| fs::read(path(rank)).map(drop))?;
    show("reading the bytes", start.elapsed().as_secs_f64(), "s");

    let figures = measure(&folder.path().to_string_lossy())?;
    let title = format!("{RANKS} ranks of {EVENTS} events");
    hold(title, figures[0], "s", 10.0);
    show("  CPU time of all threads", figures[1], "s");
    hold("  memory", figures[2], "MB", 500.0);
    Ok(())
}

fn summarise(folder: &str) -> Result<Vec<f64>> {
    let (start, mut outcome) = (Instant::now(), Ok(Default::default()));
    let cpu = process_time(|| {
        outcome = Profile::open([folder]).and_then(|it| Ranks::of(&it, &Default::default()))
    });
    let (ranks, wall) = (outcome?, start.elapsed());

    let totals = ranks.summary.totals();
    assert!(totals.regions + totals.launches + totals.dispatches >= u64::from(RANKS) * EVENTS);
    let [straggler] = &ranks.stragglers[..] else {
        return Err(format!("one straggler was expected:\n{ranks}").into());
    };
    let cause = straggler
        .cause
        .as_ref()
        .ok_or("the straggler has no cause")?;
    assert_eq!(straggler.rank, format!("rank {STRAGGLER}"));
    assert_eq!(cause.name, format!("step/layer_{SLOW_LAYER}"));
    Ok(vec![
        wall.as_secs_f64(),
        cpu.as_secs_f64(),
        peak_megabytes()?,
    ])
}

/// Each step is a millisecond: a region and a kernel for each layer, and then for an all-reduce.
fn write_capture(path: &Path, rank: u32) -> Result {
    const BOOT: u64 = 600_000_000_000_000;
    let mut random = fastrand::Rng::with_seed(rank.into());
    let at = |nanos| Timestamp::from_nanos(BOOT + u64::from(rank / 8) * 7_000_000_000 + nanos);
    let mut process = Process::default();
    (process.pid, process.rank) = (1000 + rank, Some(rank));
    (process.host, process.start) = (format!("node{}", rank / 8), at(0));
    process.start_unix_nanos = 1_700_000_000_000_000_000;
    let process = Arc::new(process);
    let mut agent = Agent::default();
    agent.process = process.clone();
    let agent = Arc::new(agent);
    let stream = Arc::new(Stream::new(process.clone(), 1, ""));

    let site = |name: String| SiteHandle::new(Site::new(name, SiteKind::Plain).into(), 0);
    let layer = |number| {
        let mut kernel = Kernel::default();
        kernel.symbol = match number {
            LAYERS => "ncclDevKernel_AllReduce_Sum_f32_RING_LL".into(),
            _ => format!("_ZN5model10kernel_{number:03}IfLi4EEEvPT_PKS1_i.kd").into(),
        };
        (site(format!("layer_{number}")), Arc::new(kernel))
    };
    let (step, layers) = (site("step".into()), Vec::from_iter((0..=LAYERS).map(layer)));
    let mut writer = Writer::new(process.clone());
    writer.add_thread(Thread::new(process.clone(), 0, process.pid, "").into());

    let mut file = File::create(path)?;
    let steps = EVENTS.div_ceil(1 + 3 * layers.len() as u64);
    for begin in (0..steps).map(|number| number * 1_000_000) {
        let mut thread = writer.thread(0).ok_or("no such thread")?;
        thread.begin(&step, thread.last_serial() + 1, at(begin), &[]);
        let (mut host, mut gpu, mut dispatches) = (begin, begin + 5000, Vec::new());
        for (number, (site, kernel)) in layers.iter().enumerate() {
            let id = thread.last_serial() + 1;
            thread.begin(site, id, at(host), &[]);
            let mut launch = Launch::new(id, LaunchKind::Kernel, thread.thread().clone(), at(host));
            (launch.region, launch.stream) = (thread.region(), Some(stream.clone()));
            let launch = Arc::new(launch);
            thread.launch(&launch);
            host += random.u64(3000..4000);
            thread.end(at(host));

            let end = match (number, rank) {
                (LAYERS, _) => begin + 990_000 + random.u64(..2000),
                (SLOW_LAYER, STRAGGLER) => gpu + 200_000,
                _ => gpu + random.u64(6000..8000),
            };
            let mut dispatch = Dispatch::new(kernel.clone(), agent.clone(), at(gpu), at(end));
            (dispatch.id, dispatch.correlation, dispatch.queue) = (id, id, Some(1));
            (dispatch.grid, dispatch.workgroup) = ([1 << 20, 1, 1], [256, 1, 1]);
            (dispatch.stream, dispatch.launch) = (Some(stream.clone()), Some(launch));
            dispatches.push(dispatch);
            gpu = end;
        }
        thread.end(at(gpu));
        dispatches.iter().for_each(|it| writer.dispatch(it));
        (writer.flush(|block| file.write_all(block.bytes))).transpose()?;
        if writer.is_full() {
            writer.start_segment(at(gpu), []);
        }
    }
    Ok(file.write_all(&trailer(Ending::Finished, at(steps * 1_000_000)))?)
}
