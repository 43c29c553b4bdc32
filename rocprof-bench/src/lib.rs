//! What the benchmarks share: clocks, memory readings, cases in processes of their own, and a report.

use std::fmt::Display;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use cpu_time::{ProcessTime, ThreadTime};

const CASE_VARIABLE: &str = "BENCH_CASE";

/// Any failure of a benchmark.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The CPU time that this thread spends in `work`, which other programs do not add to.
pub fn thread_time(work: impl FnOnce()) -> Duration {
    let start = ThreadTime::now();
    work();
    start.elapsed()
}

/// The CPU time that all this process's threads spend during `work`.
pub fn process_time(work: impl FnOnce()) -> Duration {
    let start = ProcessTime::now();
    work();
    start.elapsed()
}

/// The most memory that this process has had resident, in megabytes.
///
/// # Errors
/// If the kernel does not say.
pub fn peak_megabytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes: f64 = line
        .ok_or("no VmHWM")?
        .trim_end_matches("kB")
        .trim()
        .parse()?;
    Ok(kibibytes * 1024.0 / 1e6)
}

/// The middle value.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// In a process that [`measure`] started, runs its case, prints the figures and returns true.
///
/// # Errors
/// If the case fails.
pub fn serve_case(run: impl FnOnce(&str) -> Result<Vec<f64>>) -> Result<bool> {
    let Ok(case) = env::var(CASE_VARIABLE) else {
        return Ok(false);
    };
    run(&case)?.iter().for_each(|figure| println!("{figure}"));
    Ok(true)
}

/// Runs a case in a new process of this program, and returns its figures.
///
/// # Errors
/// If it fails.
pub fn measure(case: &str) -> Result<Vec<f64>> {
    measure_with(&mut Command::new(env::current_exe()?), case)
}

/// As [`measure`], with a command that ends in starting this program.
///
/// # Errors
/// If it fails.
pub fn measure_with(command: &mut Command, case: &str) -> Result<Vec<f64>> {
    let output = command
        .env(CASE_VARIABLE, case)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err(format!("the case `{case}` ended with {}", output.status).into());
    }
    let figures = str::from_utf8(&output.stdout)?.lines().map(str::parse);
    Ok(figures.collect::<std::result::Result<_, _>>()?)
}

/// The median of each case's first figure. The cases take turns, so that noise falls on all alike.
///
/// # Errors
/// If one fails.
pub fn medians<const N: usize>(cases: [&str; N], rounds: usize) -> Result<[f64; N]> {
    let mut figures = cases.map(|_| Vec::new());
    for _ in 0..rounds {
        for (case, figures) in cases.iter().zip(&mut figures) {
            figures.extend(measure(case)?.first());
        }
    }
    Ok(figures.map(median))
}

/// Prints a figure that has no target.
pub fn show(what: impl Display, figure: f64, unit: &str) {
    println!("{:<58}{figure:>10.2} {unit}", what.to_string());
}

/// Prints a figure beside the most that it should be, and returns whether it is within that.
pub fn hold(what: impl Display, figure: f64, unit: &str, most: f64) -> bool {
    let verdict = if figure <= most { "met" } else { "MISSED" };
    show(
        what,
        figure,
        &format!("{unit:<14}at most {most}: {verdict}"),
    );
    figure <= most
}
