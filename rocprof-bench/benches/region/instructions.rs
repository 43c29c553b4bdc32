//! Counts a region's instructions with callgrind. Reading the counter hides them from a clock.

use std::hint::black_box;
use std::process::Command;
use std::{env, fs};

use rocprof_bench::{Result, hold, measure_with, skip};

use crate::{BATCH, loops};

/// The functions that callgrind counts inside.
const MARKER: &str = "*instructions::counted*";
const COLLECTOR: &str = "*ThreadReader*drain*";

struct Count {
    title: &'static str,
    regions: fn(u32),
    inside: &'static str,
    /// Just above what it is on x86-64. The collector's has more room, as it depends on the times.
    most: f64,
}

const fn count(title: &'static str, regions: fn(u32), inside: &'static str, most: f64) -> Count {
    Count {
        title,
        regions,
        inside,
        most,
    }
}

const COUNTS: [Count; 5] = [
    count("A region, recording", loops::plain, MARKER, 50.0),
    count(
        "  with two integer arguments",
        loops::with_arguments,
        MARKER,
        70.0,
    ),
    count("  named at run time", loops::named, MARKER, 125.0),
    count(
        "The collector, for a region",
        loops::plain,
        COLLECTOR,
        185.0,
    ),
    count(
        "  where half have another inside",
        loops::nested,
        COLLECTOR,
        235.0,
    ),
];

/// Prints the counts, and returns whether all were taken and are within their limits.
pub(crate) fn report() -> Result<bool> {
    if Command::new("valgrind").arg("--version").output().is_err() {
        skip("A region's instructions", "valgrind is not installed");
        return Ok(false);
    }
    let mut is_met = true;
    for count in &COUNTS {
        is_met &= hold(count.title, take(count)?, "instructions", count.most);
    }
    Ok(is_met)
}

/// Makes the regions of the count with this title.
pub(crate) fn run(title: &str, drain: impl Fn()) -> Result<Vec<f64>> {
    let count = COUNTS.iter().find(|count| count.title == title);
    let regions = count
        .ok_or_else(|| format!("there is no case `{title}`"))?
        .regions;
    regions(2);
    counted(regions);
    drain();
    Ok(Vec::new())
}

#[inline(never)]
fn counted(regions: fn(u32)) {
    regions(black_box(BATCH));
    black_box(());
}

fn take(count: &Count) -> Result<f64> {
    let counts = tempfile::NamedTempFile::new()?;
    let mut callgrind = Command::new("valgrind");
    callgrind
        .args(["--quiet", "--tool=callgrind"])
        .arg(format!("--toggle-collect={}", count.inside))
        .arg(format!("--callgrind-out-file={}", counts.path().display()))
        .arg(env::current_exe()?);
    measure_with(&mut callgrind, count.title)?;
    let counts = fs::read_to_string(counts.path())?;
    let total = counts
        .lines()
        .find_map(|line| line.strip_prefix("totals: "));
    match total.ok_or("callgrind gave no total")?.parse::<f64>()? {
        0.0 => Err(format!("callgrind found no function like {}", count.inside).into()),
        total => Ok(total / f64::from(BATCH)),
    }
}
