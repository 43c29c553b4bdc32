//! What MPI and Kokkos cost under `rocprof-rs run`, and how long a large job's messages take to match.
//!
//! `MPIP` may name a folder with mpiP's library for each MPI, as `openmpi.so` and `mpich.so`.
//! `PROGRAMS` may hold a shell's command lines with `$RUN` in them, which are timed with and without it.

mod matching;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use rocprof_bench::{
    Result, build, hold, measure_with, median, root, serve_case, show, skip, succeed,
};
use tempfile::TempDir;

const ROUNDS: usize = 9;
const PROGRAM_ROUNDS: usize = 21;
const CALLS: [&str; 3] = ["a call of a message", "a collective", "a poll"];

fn main() -> Result {
    if serve_case(matching::summarise)? {
        return Ok(());
    }
    let filter = env::args().skip(1).find(|it| !it.starts_with('-'));
    let is_wanted = |name: &str| filter.as_ref().is_none_or(|it| it == name);
    if is_wanted("calls") {
        let shell = Shell::new()?;
        ["openmpi", "mpich"]
            .iter()
            .try_for_each(|mpi| calls(&shell, mpi))?;
        kernels(&shell)?;
    }
    if is_wanted("programs") {
        let lines = env::var("PROGRAMS").unwrap_or_default();
        lines
            .lines()
            .try_for_each(|line| program(&Shell::new()?, line))?;
    }
    if is_wanted("matching") {
        matching::run()?;
    }
    Ok(())
}

/// Runs command lines in a folder of its own.
struct Shell {
    folder: TempDir,
    run: String,
    sources: PathBuf,
}

impl Shell {
    fn new() -> Result<Self> {
        let command = build("rocprof-cli", env!("CARGO_TARGET_TMPDIR"))?.join("rocprof-rs");
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("%rank%.rocprof");
        Ok(Self {
            run: format!("{} run --quiet -o {}", command.display(), output.display()),
            sources: root().join("rocprof-bench/benches/hpc"),
            folder,
        })
    }

    /// `$RUN` in the line stands for `wrapper`.
    fn command(&self, line: &str, wrapper: &str) -> Command {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("({line}) 2>errors")])
            .current_dir(&self.folder);
        shell
            .envs(test_support::MPI_ON_LOOPBACK)
            .env("RUN", wrapper)
            .env("SOURCES", &self.sources);
        shell
    }

    /// For each wrapper, how much it adds to each figure of the line. Each is its best, as noise only adds.
    fn extra(&self, line: &str, wrappers: &[&str]) -> Result<Vec<Vec<f64>>> {
        let mut best = vec![Vec::new(); 1 + wrappers.len()];
        for _ in 0..ROUNDS {
            for (wrapper, best) in [""].iter().chain(wrappers).zip(&mut best) {
                let figures = measure_with(&mut self.command(line, wrapper), "")?;
                best.resize(figures.len(), f64::MAX);
                (best.iter_mut().zip(figures)).for_each(|(best, figure)| *best = figure.min(*best));
            }
        }
        let alone = best.remove(0);
        let extra = |with: Vec<f64>| {
            with.iter()
                .zip(&alone)
                .map(|(with, alone)| with - alone)
                .collect()
        };
        Ok(best.into_iter().map(extra).collect())
    }
}

fn calls(shell: &Shell, mpi: &str) -> Result {
    let compile = format!("mpicc.{mpi} -O2 -Wall -Wextra -Werror $SOURCES/calls.c -o calls");
    if succeed(&mut shell.command(&compile, "")).is_err() {
        skip(mpi, "its compiler is missing, or failed");
        return Ok(());
    }
    let library = env::var("MPIP").map(|folder| Path::new(&folder).join(format!("{mpi}.so")));
    let peer = library.map(|it| format!("env MPIP=-k0 LD_PRELOAD={}", it.display()));
    let wrappers = Vec::from_iter([&*shell.run].into_iter().chain(peer.as_deref()));
    let line = format!("mpirun.{mpi} --bind-to none -n 1 $RUN ./calls | grep '^[0-9]'");
    let extra = shell.extra(&line, &wrappers)?;
    for (index, call) in CALLS.iter().enumerate() {
        hold(format!("{mpi}: {call}"), extra[0][index], "ns more", 60.0);
        match extra.get(1) {
            Some(peer) => show("  under mpiP, without call sites", peer[index], "ns more"),
            None => skip("  under mpiP", "MPIP is not set"),
        }
    }
    Ok(())
}

fn kernels(shell: &Shell) -> Result {
    let compile = "c++ -O2 -Wall -Wextra -Werror -isystem /usr/include/trilinos $SOURCES/kernels.cpp -ltrilinos_kokkoscore -o kernels";
    if succeed(&mut shell.command(compile, "")).is_err() {
        skip(
            "a Kokkos kernel",
            "it needs Debian's libtrilinos-kokkos-dev",
        );
        return Ok(());
    }
    let extra = shell.extra(
        "$RUN ./kernels",
        &[&format!("env KOKKOS_PROFILE_LIBRARY= {}", shell.run)],
    )?;
    hold("a Kokkos kernel", extra[0][0], "ns more", 100.0);
    Ok(())
}

/// Each round is a pair of runs, in random order.
fn program(shell: &Shell, line: &str) -> Result {
    let seconds = |wrapper: &str| -> Result<f64> {
        let start = Instant::now();
        succeed(shell.command(line, wrapper).stdout(Stdio::null()))?;
        Ok(start.elapsed().as_secs_f64())
    };
    let (mut alone, mut percents) = (Vec::new(), Vec::new());
    for _ in 0..PROGRAM_ROUNDS {
        let (without, with) = match fastrand::bool() {
            true => (seconds("")?, seconds(&shell.run)?),
            false => seconds(&shell.run).and_then(|with| Ok((seconds("")?, with)))?,
        };
        alone.push(without);
        percents.push(100.0 * (with / without - 1.0));
    }
    percents.sort_by(f64::total_cmp);
    show(line, median(alone), "s");
    hold(
        "  under rocprof",
        percents[PROGRAM_ROUNDS / 2],
        "% more",
        1.0,
    );
    let quartiles = percents[3 * PROGRAM_ROUNDS / 4] - percents[PROGRAM_ROUNDS / 4];
    show(
        "  the range of the middle half of the rounds",
        quartiles,
        "%",
    );
    Ok(())
}
