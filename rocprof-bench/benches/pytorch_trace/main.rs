//! How fast a trace of PyTorch's profiler is read and summarised, beside Holistic Trace Analysis.
//!
//! Times are CPU times, the kernel's included. The peer runs if `python3` has it, on a smaller
//! trace, since it holds all of it in memory. Only its loading is timed, without its start-up.

mod trace;

use std::fs;
use std::path::Path;
use std::process::Command;

use rocprof_bench::{Result, hold, measure, peak_megabytes, process_time, serve_case, show, skip};
use rocprof_profile::Profile;

const LARGE_MEGABYTES: u64 = 1000;
const SMALL_MEGABYTES: u64 = 50;

/// Prints its seconds, its megabytes and the kernels that it found.
const PEER: &str = r#"
import os, resource, sys
from hta.trace_analysis import TraceAnalysis
before = sum(os.times()[:4])
trace = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True).t
print(sum(os.times()[:4]) - before)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
print((trace.get_trace(0)["cat"] == trace.symbol_table.get_sym_id_map()["kernel"]).sum())
"#;

fn main() -> Result {
    if serve_case(summarise)? {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("rank0.pt.trace.json");

    let [seconds, megabytes, _] = read(&path, LARGE_MEGABYTES)?;
    let size = fs::metadata(&path)?.len() as f64 / 1e6;
    show(format!("a trace of {size:.0} MB"), size / seconds, "MB/s");
    hold("  time", seconds * 1000.0 / size, "s a GB", 5.0);
    hold("  memory", megabytes, "MB", 200.0);

    let [seconds, megabytes, kernels] = read(&path, SMALL_MEGABYTES)?;
    show(format!("a trace of {SMALL_MEGABYTES} MB"), seconds, "s");
    show("  memory", megabytes, "MB");
    let Some([peer_seconds, peer_megabytes, peer_kernels]) = peer(folder.path())? else {
        skip("Holistic Trace Analysis", "python3 does not have it");
        return Ok(());
    };
    if peer_kernels != kernels {
        return Err(format!("the peer found {peer_kernels} of {kernels} kernels").into());
    }
    show("Holistic Trace Analysis, the same trace", peer_seconds, "s");
    show("  memory", peer_megabytes, "MB");
    hold("  our share of its time", seconds / peer_seconds, "", 0.1);
    Ok(())
}

/// Writes a trace, and gives the figures of the faster of two readings.
fn read(path: &Path, megabytes: u64) -> Result<[f64; 3]> {
    let kernels = trace::write(path, megabytes * 1_000_000)? as f64;
    let case = path.to_string_lossy();
    let [first, second] = [measure(&case)?, measure(&case)?];
    if first[2] != kernels {
        return Err(format!("{} of {kernels} kernels were read", first[2]).into());
    }
    Ok([first[0].min(second[0]), first[1].max(second[1]), kernels])
}

fn summarise(path: &str) -> Result<Vec<f64>> {
    let mut summary = Ok(Default::default());
    let time = process_time(|| summary = Profile::open([path]).and_then(|it| it.summary()));
    let kernels = summary?.totals().dispatches as f64;
    Ok(vec![time.as_secs_f64(), peak_megabytes()?, kernels])
}

fn peer(folder: &Path) -> Result<Option<[f64; 3]>> {
    let probe = Command::new("python3").args(["-c", "import hta"]).output();
    if !probe.is_ok_and(|output| output.status.success()) {
        return Ok(None);
    }
    let output = Command::new("python3")
        .args(["-c", PEER])
        .arg(folder)
        .output()?;
    let figures = str::from_utf8(&output.stdout)?.lines();
    let figures = Vec::from_iter(figures.filter_map(|line| line.parse().ok()));
    let failed = |_| {
        format!(
            "the peer failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )
    };
    Ok(Some(figures.try_into().map_err(failed)?))
}
