//! `ROCPROF_RS_*` variables, and the profile that runs from load to exit.

use std::{env, fs};

use rocprof::model::Ending;
use rocprof::{ErrorKind, Format, scope};
use test_support::Program;

use crate::os;
use crate::recording::{CAPTURE, Recording, builder, files_in, record, tick};

const OUTPUT: &str = "ROCPROF_RS_OUTPUT";

#[used]
#[allow(unsafe_code)]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = before_main;

extern "C" fn before_main() {
    if env::var_os("MARK_BEFORE_MAIN").is_some() {
        let _early = scope!("before main");
        os::at_exit(after_main);
    }
}

extern "C" fn after_main() {
    let _late = scope!("after main");
}

#[test]
fn a_variable_profiles_a_program_from_before_main_until_after() {
    let program = Program::new(|| tick(1))
        .env("MARK_BEFORE_MAIN", "1")
        .env("ROCPROF_RS_EXPORT", "perfetto");
    // As a shell sets it, and as a file of variables that was saved on Windows does.
    for value in [CAPTURE, "\"run.rocprof\"\r"] {
        let run = program.clone().env(OUTPUT, value).run().success();
        assert_eq!(files_in(run.dir()), ["run.pftrace", CAPTURE]);
        let recording = Recording::open(run.path(CAPTURE));
        assert_eq!(recording.paths(), ["before main", "tick", "after main"]);
        assert_eq!(recording.conclusion.ending, Ending::Finished);
    }
    let run = program.env(OUTPUT, "").run().success();
    assert_eq!(files_in(run.dir()).len(), 0);
}

#[test]
fn start_joins_the_profile_that_the_variable_began() {
    let program = Program::new(|| {
        tick(1);
        let profiler = builder().export(Format::Perfetto).start().unwrap();
        assert!(profiler.path().ends_with("whole.rocprof"));
        let error = builder().start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AlreadyRunning);
        tick(1);
        assert_eq!(Recording::finish(profiler).finished("tick"), 2);
        assert_eq!(record(|| tick(3)).finished("tick"), 3);
    });
    let run = program.env(OUTPUT, "whole.rocprof").run().success();
    assert!(run.stderr.contains("start() joined"), "{}", run.stderr);
    let files = [CAPTURE, "whole.pftrace", "whole.rocprof"];
    assert_eq!(files_in(run.dir()), files);
}

#[test]
fn a_variable_overrides_the_builder() {
    let program = Program::new(|| {
        let profiler = builder().paused().export(Format::Perfetto).start().unwrap();
        tick(1);
        assert_eq!(Recording::finish(profiler).paths(), ["tick"]);
        assert_eq!(files_in("."), [CAPTURE]);
    });
    let program = program.env("ROCPROF_RS_PAUSED", "no");
    program.env("ROCPROF_RS_EXPORT", "none").run().success();
}

#[test]
fn a_malformed_variable_is_an_error_of_start() {
    let program = Program::new(|| {
        let error = builder().start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOption);
        assert!(error.to_string().contains("ROCPROF_RS_DELAY"), "{error}");
        tick(1);
    });
    let run = program.env("ROCPROF_RS_DELAY", "soon").run().success();
    assert_eq!(files_in(run.dir()).len(), 0);
}

#[test]
fn a_profile_that_cannot_start_at_load_is_a_notice_and_the_program_runs() {
    let program = Program::new(|| tick(1)).env(OUTPUT, CAPTURE);
    for (variable, value) in [
        ("ROCPROF_RS_BUFFER_SIZE", "lots"),
        (OUTPUT, "missing/run.rocprof"),
        (OUTPUT, "%host%.rocprof"),
    ] {
        let run = program.clone().env(variable, value).run().success();
        assert!(run.stderr.contains(value), "{}", run.stderr);
        assert!(run.stderr.contains("runs on"), "{}", run.stderr);
        assert_eq!(files_in(run.dir()).len(), 0);
    }
}

#[test]
fn a_mistyped_variable_is_pointed_out_once() {
    let program = Program::new(|| drop((record(|| {}), record(|| {}))));
    let run = program.env("ROCPROF_RS_BUFER_SIZE", "1MB").run().success();
    assert_eq!(run.stderr.matches("ROCPROF_RS_BUFER_SIZE").count(), 1);
}

#[test]
fn a_capture_keeps_only_the_rank_and_device_variables() {
    let program = Program::new(|| drop(record(|| {})))
        .env("HIP_VISIBLE_DEVICES", "2,3")
        .env("ACCESS_TOKEN", "not for the capture");
    let run = program.run().success();
    let process = Recording::open(run.path(CAPTURE)).conclusion.process;
    let devices = ("HIP_VISIBLE_DEVICES".into(), "2,3".into());
    assert!(process.variables.contains(&devices));
    let bytes = fs::read(run.path(CAPTURE)).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("HIP_VISIBLE_DEVICES") && !text.contains("not for the capture"));
}
