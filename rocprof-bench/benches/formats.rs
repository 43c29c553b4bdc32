//! How fast profiles are summarised, exported and imported, and in how much memory.
//!
//! Times are CPU times, the kernel's included, and each is the best of a few runs. An event is a
//! region, a launch or a kernel, as the summary counts them. An argument runs only the jobs whose
//! title has it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use rocprof_bench::{Result, hold, measure, peak_megabytes, process_time, serve_case, show};
use rocprof_profile::capture::{SiteHandle, Writer, trailer};
use rocprof_profile::model::*;
use rocprof_profile::{Format, Profile};

/// A job is run again until it has had this many seconds, and at least twice.
const SECONDS_A_JOB: f64 = 2.0;
const SITES: usize = 500;
const MOST_MEGABYTES: f64 = 150.0;

/// Each job, and the most nanoseconds that it should take an event.
const JOBS: [(&str, Option<f64>); 7] = [
    ("summary", Some(33.3)),
    ("perfetto", Some(200.0)),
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
    Ok(())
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
            format => profile.export(format.parse()?, output).map(drop),
        });
    });
    outcome?;
    Ok(vec![time.as_secs_f64(), peak_megabytes()?])
}

/// Four threads run regions of random sites, two deep. With `launches`, each inner one has a kernel.
fn write_capture(path: &Path, events: usize, launches: bool) -> Result {
    let mut random = fastrand::Rng::with_seed(1);
    let mut process = Process::default();
    process.pid = 123_456;
    let process = Arc::new(process);
    let (agent, stream) = (
        Arc::new(Agent::default()),
        Arc::new(Stream::new(process.clone(), 1, "")),
    );
    let site = |number| Site::new(format!("model::layer_{number}::forward"), SiteKind::Plain);
    let sites: Vec<_> = (0..SITES)
        .map(|number| SiteHandle::new(site(number).into(), 0))
        .collect();
    let kernel = |id| {
        let mut kernel = Kernel::default();
        (kernel.id, kernel.symbol) = (id, format!("_Z10kernel_{id:03}IfEvPT_PKS0_i.kd").into());
        Arc::new(kernel)
    };
    let kernels: Vec<_> = (1..=100).map(kernel).collect();
    let mut writer = Writer::new(process.clone());
    for number in 0..4 {
        writer.add_thread(Thread::new(process.clone(), number, 123_456 + number, "").into());
    }

    let mut file = File::create(path)?;
    // A machine that has been up for a week.
    let mut nanos = 600_000_000_000_000;
    let mut now = |random: &mut fastrand::Rng| {
        nanos += random.u64(50..3000);
        Timestamp::from_nanos(nanos)
    };
    let (mut written, mut regions) = (0, 0);
    for number in (0..4).cycle() {
        let mut dispatches = Vec::new();
        let mut thread = writer.thread(number).ok_or("no such thread")?;
        thread.begin(
            &sites[number as usize],
            thread.last_serial() + 1,
            now(&mut random),
            &[],
        );
        written += 1;
        let end_of_turn = events.min(written + 999);
        while written < end_of_turn {
            let site = random.usize(4..SITES);
            thread.begin(
                &sites[site],
                thread.last_serial() + 1,
                now(&mut random),
                &[],
            );
            (written, regions) = (written + 1, regions + 1);
            if launches {
                let (id, time) = (regions as u64, now(&mut random));
                let mut launch = Launch::new(id, LaunchKind::Kernel, thread.thread().clone(), time);
                (launch.region, launch.stream) = (thread.region(), Some(stream.clone()));
                let launch = Arc::new(launch);
                thread.launch(&launch);
                let (kernel, start) = (kernels[site % kernels.len()].clone(), now(&mut random));
                let mut dispatch = Dispatch::new(kernel, agent.clone(), start, now(&mut random));
                (dispatch.id, dispatch.correlation, dispatch.queue) = (id, id, Some(1));
                (dispatch.grid, dispatch.workgroup) = ([1 << 20, 1, 1], [256, 1, 1]);
                (dispatch.stream, dispatch.launch) = (Some(stream.clone()), Some(launch));
                dispatches.push(dispatch);
                written += 2;
            }
            thread.end(now(&mut random));
        }
        thread.end(now(&mut random));
        dispatches
            .iter()
            .for_each(|dispatch| writer.dispatch(dispatch));
        writer
            .flush(|block| file.write_all(block.bytes))
            .transpose()?;
        if written >= events {
            break;
        }
        if writer.is_full() {
            writer.start_segment(now(&mut random), []);
        }
    }
    Ok(file.write_all(&trailer(Ending::Finished, now(&mut random)))?)
}
