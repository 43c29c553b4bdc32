//! `ctl`. Each test's program runs the command on itself, and so on no other test's profile.

use std::io::Write;
use std::os::unix::process::parent_id;
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rocprof::{Builder, Format, Gpu, Profile, Profiler, Schedule, Scope, scope};
use rocprof_core::text::is_terminal_control;
use test_support::{Generation, Level, Program, isolated};

use crate::support::Folder;

pub(crate) const HOUR: Duration = Duration::from_secs(3600);
const HOSTILE: &str = "a \"b\" \\ {c=\"d\"} 1\n# e\x1b[2J\u{202e}\0é";

pub(crate) fn builder() -> Builder {
    Profiler::builder().output("run.rocprof").gpu(Gpu::None)
}

#[track_caller]
pub(crate) fn ctl(verb: &str) -> String {
    let line = format!("ctl {} {verb}", process::id());
    Folder::new().succeed(&line).stdout
}

#[track_caller]
pub(crate) fn refused(pid: u32, verb: &str) -> String {
    Folder::new().refuse(&format!("ctl {pid} {verb}"))
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

pub(crate) fn names(profile: &Profile) -> Vec<String> {
    let regions = profile.regions().unwrap();
    regions.iter().map(|it| it.name().to_owned()).collect()
}

#[test]
fn a_paused_service_is_resumed_paused_and_finished_and_runs_on() {
    isolated(|| {
        let profiler = builder().paused().export(Format::Perfetto).start().unwrap();
        let (pid, capture) = (process::id(), profiler.path().display().to_string());
        let status = format!("state:   paused\noutput:  {capture}\nlosses:  none\n");
        assert_has(&ctl(""), &status);
        drop(scope!("before"));
        assert_eq!(ctl("resume"), format!("{pid}: recording\n"));
        drop(scope!("during", text = "x".repeat(2000)));
        assert_has(&ctl("status"), "losses:  1 names and texts cut");
        assert_eq!(ctl("pause"), format!("{pid}: paused\n"));
        drop(scope!("after"));

        let export = profiler.path().with_extension("pftrace");
        assert_eq!(ctl("finish"), format!("{capture}\n{}\n", export.display()));
        assert!(export.is_file());
        assert_eq!(names(&Profile::open([&capture]).unwrap()), ["during"]);
        assert_has(&refused(pid, "status"), "has no profile");

        // The program's own calls do not fail for it.
        profiler.resume();
        drop(scope!("too late"));
        profiler.flush().unwrap();
        let statistics = profiler.statistics().unwrap();
        assert!(statistics.path("during").is_some() && !statistics.is_recording);
        assert_eq!(names(&profiler.finish().unwrap()), ["during"]);

        let dropped = builder().output("second.rocprof").start().unwrap();
        assert_has(&ctl("finish"), "second.rocprof");
        drop(dropped);
        builder().start().unwrap().finish().unwrap();
    });
}

#[test]
fn status_says_why_nothing_is_recorded() {
    isolated(|| {
        for (options, state) in [
            (builder().delay(HOUR), "delayed (3"),
            (builder().duration(Duration::from_nanos(1)), "stopped (its"),
            (builder().schedule(Schedule::record(1).skip(5)), "step 0"),
        ] {
            let _profiler = options.start().unwrap();
            assert_has(&ctl("resume"), state);
        }
    });
}

#[test]
fn save_prints_the_file_or_why_there_is_none() {
    isolated(|| {
        let options = builder().keep_time(HOUR).save_interval(HOUR);
        let profiler = options.start().unwrap();
        drop(scope!("kept"));
        assert_has(&ctl("status"), "flight recorder");
        let saved = ctl("save");
        assert!(saved.ends_with("/run.0001.rocprof\n"), "{saved}");
        assert_eq!(names(&Profile::open([saved.trim()]).unwrap()), ["kept"]);
        assert_has(&refused(process::id(), "save"), "save_interval");
        drop(profiler);

        let _profiler = builder().output("plain.rocprof").start().unwrap();
        assert_has(&refused(process::id(), "save"), "keep_time");
    });
}

#[test]
fn a_pid_with_no_profile_is_told_how_to_start_one() {
    isolated(|| {
        assert_has(&refused(u32::MAX, "pause"), "there is no process");
        assert_has(&refused(process::id(), "pause"), "ROCPROF_RS_OUTPUT");
        let _profiler = builder().no_ctl().start().unwrap();
        assert_has(&refused(process::id(), "pause"), "no_ctl");
    });
}

/// With awkward names, and more of them than fit.
fn record_many_paths() {
    drop(Scope::named(HOSTILE));
    drop(Scope::named("step/load"));
    (0..2000).for_each(|number| drop(Scope::named(&format!("request {number}"))));
    let _step = scope!("step");
    drop(scope!("load"));
}

#[test]
fn metrics_are_the_programs_own_text_with_bounded_and_harmless_labels() {
    isolated(|| {
        let profiler = builder().output("\x1b[2J.rocprof").start().unwrap();
        record_many_paths();
        let metrics = ctl("metrics");
        assert!(metrics == profiler.statistics().unwrap().to_prometheus());
        assert_has(&metrics, "\nrocprof_recording 1\n");
        assert_has(&metrics, "_count{path=\"step/load\"} 2\n");
        assert_has(&metrics, "_count{path=\"(others)\"} 1252\n");
        assert_eq!(metrics.matches("_count{").count(), 752);
        for printed in [metrics, ctl("status"), ctl("finish")] {
            assert!(!printed.replace('\n', "").contains(is_terminal_control));
        }
    });
}

#[test]
#[ignore = "needs Prometheus's promtool"]
fn outside_promtool_accepts_the_metrics() {
    let program = Program::new(|| {
        let _profiler = Profiler::builder().require_gpu().start().unwrap();
        let stream = example_gpu::Gpu::open().unwrap().stream().unwrap();
        let launch = scope!("launch");
        stream.spin(1000).unwrap();
        drop(launch);
        record_many_paths();
        let on_gpu = "rocprof_region_gpu_seconds_count{path=\"launch\"} 1\n";
        let mut readings = (0..100).map(|_| ctl("metrics"));
        let metrics = readings.find(|text| text.contains(on_gpu)).unwrap();
        let is_accepted = |text: &str| {
            let mut promtool = Command::new("promtool");
            promtool.args(["check", "metrics"]).stdin(Stdio::piped());
            let mut promtool = promtool.spawn().unwrap();
            let _ = promtool.stdin.take().unwrap().write_all(text.as_bytes());
            promtool.wait().unwrap().success()
        };
        assert!(is_accepted(&metrics));
        assert!(!is_accepted(&metrics.replace("\\\"", "\"")));
    });
    let level = Level::StandIn(Generation::Rocm7_1);
    program.on(level).run().success();
}

#[test]
fn the_pid_of_run_steers_its_program_whose_end_is_then_reported() {
    let program = Program::new(|| {
        let steer = |verb| Folder::new().succeed(&format!("ctl {} {verb}", parent_id()));
        assert_eq!(
            steer("resume").stdout,
            format!("{}: recording\n", process::id())
        );
        drop(scope!("steered"));
        let files = steer("finish").stdout;
        let files: Vec<_> = files.lines().collect();
        assert!(matches!(files[..], [_, export] if export.ends_with("/run.pftrace")));
        assert!(fs::metadata(files[1]).unwrap().len() > 0);
        assert_has(&refused(parent_id(), "status"), "has finished");
        drop(scope!("unrecorded"));
        thread::sleep(Duration::from_millis(200));
        process::exit(7);
    });
    let flags = "run --paused --gpu none --export perfetto -o run.rocprof --".split(' ');
    let run = [env!("CARGO_BIN_EXE_rocprof-rs")].into_iter().chain(flags);
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    let outcome = (program.env("XDG_CACHE_HOME", cache).under(run).run()).exited_with(7);
    assert_has(&outcome.stderr, "steered");
    for wrong in ["unrecorded", "cut short", "still running", "error"] {
        assert!(!outcome.stderr.contains(wrong), "{}", outcome.stderr);
    }
    assert_eq!(fs::read_dir(outcome.dir()).unwrap().count(), 2);
}

#[test]
#[ignore = "needs unshare, and the right to make namespaces"]
fn outside_ctl_alone_lists_the_profiles() {
    let program = Program::new(|| {
        let nothing = Folder::new().succeed("ctl");
        assert_has(&nothing.stderr, "no running profile");
        let profiler = builder().paused().start().unwrap();
        let listing = Folder::new().succeed("ctl").stdout;
        let rows: Vec<Vec<_>> =
            (listing.lines().map(|it| it.split_whitespace().collect())).collect();
        assert_eq!(rows.len(), 2, "{listing}");
        assert_eq!(rows[1][0], process::id().to_string());
        assert_eq!(rows[1][2..], ["paused", profiler.path().to_str().unwrap()]);
    });
    // A network namespace has sockets of its own, so no other test's profile is listed.
    let unshare = ["unshare", "--map-root-user", "--net"];
    program.under(unshare).run().success();
}
