//! How fast profiles are summarised, exported, imported and reported, and in how much memory.
//!
//! Times are CPU times, the kernel's included, and each is the best of a few runs. An event is a
//! region, a launch or a kernel, as the summary counts them. An argument runs only the jobs whose
//! title has it.

mod browser;
mod workload;

use std::fs;
use std::path::Path;

use rocprof_analysis::write_report;
use rocprof_bench::{Result, hold, measure, peak_megabytes, process_time, serve_case, show};
use rocprof_profile::{Format, Profile};

use self::workload::write_capture;

/// A job is run again until it has had this many seconds, and at least twice.
const SECONDS_A_JOB: f64 = 2.0;
const MOST_MEGABYTES: f64 = 150.0;

/// Each job, and the most nanoseconds that it should take an event.
const JOBS: [(&str, Option<f64>); 7] = [
    ("summary", Some(33.3)),
    ("perfetto", Some(166.6)),
    ("csv", Some(200.0)),
    ("rocpd", Some(1666.0)),
    ("json", None),
    ("chrome", None),
    ("capture", None),
];

fn main() -> Result {
    if serve_case(run_job)? {
        return Ok(());
    }
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let is_wanted = |title: &str| filter.as_ref().is_none_or(|word| title.contains(word));
    let folder = tempfile::tempdir()?;
    let (capture, output) = (folder.path().join("in.rocprof"), folder.path().join("out"));

    for (workload, launches) in [("regions", false), ("kernels", true)] {
        for millions in [1, 10] {
            let events = millions * 1_000_000;
            write_capture(&capture, events, launches)?;
            for (job, most) in JOBS {
                let title = format!("{job}, {millions} million, {workload}");
                if !is_wanted(&title) || (most.is_none() && millions > 1) {
                    continue;
                }
                let (seconds, megabytes) = best(job, &capture, &output)?;
                let nanos = seconds * 1e9 / events as f64;
                match most {
                    Some(most) => _ = hold(&title, nanos, "ns an event", most),
                    None => show(&title, nanos, "ns an event"),
                }
                hold("  memory", megabytes, "MB", MOST_MEGABYTES);
                if (job, workload) == ("perfetto", "regions") {
                    let bytes = fs::metadata(&output)?.len() as f64 / events as f64;
                    hold("  size", bytes, "B a region", 45.0);
                }
                remove(&output);
            }
        }
    }
    for format in [Format::Json, Format::Csv, Format::Rocpd] {
        if is_wanted(&format!("import {format}")) {
            imports(format, &capture, &output)?;
        }
    }
    if is_wanted("report") {
        report(&capture, &output.with_extension("html"))?;
    }
    Ok(())
}

fn report(capture: &Path, page: &Path) -> Result {
    write_capture(capture, 10_000_000, true)?;
    let (seconds, megabytes) = best("report", capture, page)?;
    show("report, 10 million, kernels", seconds, "s");
    show("  memory", megabytes, "MB");
    hold("  size", fs::metadata(page)?.len() as f64 / 1e6, "MB", 5.0);
    browser::time_opening(page)
}

/// Summarises an export, and one ten times as large. The smaller is 40 MB as JSON.
fn imports(format: Format, capture: &Path, export: &Path) -> Result {
    for events in [165_000, 1_650_000] {
        write_capture(capture, events, true)?;
        Profile::open([capture])?.export(format, export)?;
        let size = fs::metadata(export)?.len() as f64 / 1e6;
        let (seconds, megabytes) = best("summary", export, Path::new(""))?;
        let title = format!("import {format}, {events} events");
        match format {
            Format::Json => {
                let title = format!("{title}, {size:.0} MB");
                hold(title, seconds * 40.0 / size, "s for 40 MB", 0.5);
            }
            _ => show(title, seconds, "s"),
        }
        show("  memory", megabytes, "MB");
        remove(export);
    }
    Ok(())
}

/// The least time, and the most memory.
fn best(job: &str, input: &Path, output: &Path) -> Result<(f64, f64)> {
    let (mut times, mut megabytes) = (Vec::new(), 0.0_f64);
    while times.len() < 2 || times.iter().sum::<f64>() < SECONDS_A_JOB {
        remove(output);
        let figures = measure(&format!("{job}\n{}\n{}", input.display(), output.display()))?;
        times.push(figures[0]);
        megabytes = megabytes.max(figures[1]);
    }
    Ok((times.into_iter().fold(f64::MAX, f64::min), megabytes))
}

fn remove(output: &Path) {
    let _ = fs::remove_file(output).or_else(|_| fs::remove_dir_all(output));
}

fn run_job(case: &str) -> Result<Vec<f64>> {
    let [job, input, output] = case.split('\n').collect::<Vec<_>>()[..] else {
        return Err("a case has three lines".into());
    };
    let mut outcome = Ok(());
    let time = process_time(|| {
        outcome = Profile::open([input]).and_then(|profile| match job {
            "summary" => profile.summary().map(drop),
            "report" => write_report(&profile, &Default::default(), output.as_ref()).map(drop),
            format => profile.export(format.parse()?, output).map(drop),
        });
    });
    outcome?;
    Ok(vec![time.as_secs_f64(), peak_megabytes()?])
}
