//! The summary of a simulated job, with every message and collective matched.

use std::time::Instant;

use rocprof_analysis::Ranks;
use rocprof_bench::{Result, hold, measure, peak_megabytes, show};
use rocprof_profile::Profile;
use test_support::mpi_job::MpiJob;

const RANKS: u32 = 1024;
const CALLS: u64 = 100_000;
const CALLS_A_STEP: u64 = 6;
const STRAGGLER: u32 = 617;

pub(super) fn run() -> Result {
    let (few, many) = (figures(CALLS / 10)?, figures(CALLS)?);
    hold(
        format!("{RANKS} ranks of {CALLS} calls"),
        many[0],
        "s",
        20.0,
    );
    hold("  memory", many[1], "MB", 500.0);
    hold(
        "  over a tenth of the calls",
        many[0] / few[0],
        "times",
        12.0,
    );
    show("  memory for that tenth", few[1], "MB");
    Ok(())
}

fn figures(calls: u64) -> Result<Vec<f64>> {
    let job = MpiJob {
        ranks: RANKS,
        steps: calls.div_ceil(CALLS_A_STEP),
        reduces: true,
        is_marked: false,
        ranks_a_host: 8,
        work: |rank, step| {
            let noise = fastrand::Rng::with_seed(step << 32 | u64::from(rank)).u64(..20_000);
            noise
                + if rank == STRAGGLER {
                    1_500_000
                } else {
                    1_000_000
                }
        },
    };
    let folder = tempfile::tempdir()?;
    job.write(folder.path())?;
    measure(&folder.path().to_string_lossy())
}

pub(super) fn summarise(folder: &str) -> Result<Vec<f64>> {
    let start = Instant::now();
    let ranks = Ranks::of(&Profile::open([folder])?, &Default::default())?;
    let seconds = start.elapsed().as_secs_f64();

    assert_eq!(ranks.mpi.as_ref().ok_or("no MPI")?.json()["unmatched"], 0);
    let named = Vec::from_iter(ranks.stragglers.iter().map(|it| it.rank.clone()));
    assert_eq!(named, [format!("rank {STRAGGLER}")]);
    Ok(vec![seconds, peak_megabytes()?])
}
