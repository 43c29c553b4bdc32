//! Uses the Rust API from an instance of the library that does not own the profile. A failure aborts.

#![allow(unsafe_code, reason = "it exports functions")]

mod markers;

use rocprof::{self as api, ErrorKind, Format, Profiler};

/// Runs a profile, in which `inside` must record one region called `host`.
#[unsafe(no_mangle)]
pub extern "C" fn run_a_profile(inside: extern "C" fn()) {
    let never = || -> u8 { panic!("an argument was evaluated while nothing records") };
    drop(rocprof::scope!("off", value = never()));
    let refusal = Profiler::builder()
        .output("no/folder.rocprof")
        .start()
        .unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Output);

    let builder = Profiler::builder()
        .output("guest.rocprof")
        .export(Format::Perfetto);
    let profiler = builder.clone().paused().start().unwrap();
    assert!(profiler.path().ends_with("guest.rocprof"));
    assert_eq!(
        builder.clone().start().unwrap_err().kind(),
        ErrorKind::AlreadyRunning
    );
    drop(rocprof::scope!("paused", value = never()));
    profiler.resume();
    inside();
    profiler.flush().unwrap();
    let statistics = profiler.statistics().unwrap();
    let (total, path) = (statistics.region("host").unwrap(), statistics.path("host"));
    assert_eq!(total.calls, 1);
    assert_eq!(path.unwrap().host.percentile(50.0), Some(total.time));
    let metrics = statistics.to_prometheus();
    assert!(metrics.contains("_count{path=\"host\"} 1\n") && statistics.is_recording);
    assert_eq!(
        profiler.save().unwrap_err().kind(),
        ErrorKind::InvalidOption
    );
    let measured = profiler.measure(["memory"], || panic!("the closure ran"));
    assert_eq!(measured.unwrap_err().kind(), ErrorKind::Unsupported);
    let regions = profiler.finish().unwrap().regions().unwrap();
    assert_eq!(regions.len(), 1);

    // Dropping it makes way for the next.
    for _ in 0..2 {
        drop(builder.clone().output("dropped.rocprof").start().unwrap());
    }
}

/// Records whatever `inside` marks.
#[unsafe(no_mangle)]
pub extern "C" fn record(inside: extern "C" fn()) {
    let _profiler = Profiler::builder()
        .output("plugin.rocprof")
        .start()
        .unwrap();
    inside();
}
