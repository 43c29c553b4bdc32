//! What is left of a program that dies suddenly.

use std::{env, mem, process, thread};

use rocprof::model::Ending;
use rocprof::{Profile, scope};
use test_support::{Outcome, Program, isolated};

use crate::os;
use crate::recording::{CAPTURE, HOUR, Recording, builder, start, tick};

/// Records, and waits for the collector's next write without asking for one.
fn die_in_a_region(die: impl FnOnce()) {
    let stuck = || {
        let _waiting = scope!("waiting");
        thread::sleep(HOUR);
    };
    let worker = thread::Builder::new().name("stuck".into());
    worker.spawn(stuck).unwrap();
    let _epoch = scope!("epoch");
    tick(10_000);
    let _step = scope!("step");
    Recording::wait_for(CAPTURE, |so_far| so_far.regions.len() == 10_003);
    die();
}

#[track_caller]
fn assert_cut_short(run: &Outcome, still_open: &[&str]) {
    let summary = Profile::open([run.path(CAPTURE)])
        .unwrap()
        .summary()
        .unwrap();
    assert_eq!(summary.region("tick").unwrap().calls(), 10_000);
    assert_eq!(summary.runs()[0].conclusion.ending, Ending::CutShort);
    let text = summary.to_string();
    for expected in ["cut short", "(stuck)"].iter().chain(still_open) {
        assert!(text.contains(expected), "no {expected:?} in\n{text}");
    }
}

#[test]
fn a_signal_or_a_bare_exit_loses_nothing_and_shows_what_was_open() {
    let program = Program::new(|| {
        let _profiler = start();
        die_in_a_region(|| match &*env::var("DEATH").unwrap() {
            "SIGKILL" => os::raise(libc::SIGKILL),
            "SIGTERM" => os::raise(libc::SIGTERM),
            "abort" => process::abort(),
            _ => os::exit_at_once(0),
        });
    });
    let die_by = |death| program.clone().env("DEATH", death).run();
    for run in [
        die_by("SIGKILL").killed_by(libc::SIGKILL),
        die_by("SIGTERM").killed_by(libc::SIGTERM),
        die_by("abort").killed_by(libc::SIGABRT),
        die_by("_exit").success(),
    ] {
        assert_cut_short(&run, &["still open: epoch/step", "still open: waiting"]);
    }
}

#[test]
fn a_panic_cuts_the_run_short() {
    let program = Program::new(|| {
        let _profiler = start();
        die_in_a_region(|| panic!("as planned"));
    });
    let with_no_profiler = Program::new(|| die_in_a_region(|| panic!("as planned")));
    for program in [program, with_no_profiler.env("ROCPROF_RS_OUTPUT", CAPTURE)] {
        let run = program.run().exited_with(101);
        assert_cut_short(&run, &["still open: waiting"]);
    }
}

#[test]
fn exit_while_other_threads_record_leaves_a_whole_capture() {
    let program = Program::new(|| {
        mem::forget(builder().buffer_size(0).start().unwrap());
        thread::spawn(|| tick(u64::MAX));
        thread::spawn(|| {
            loop {
                thread::spawn(|| tick(1)).join().unwrap();
            }
        });
        tick(1000);
    });
    for _ in 0..10 {
        let recording = Recording::open(program.run().success().path(CAPTURE));
        assert!(recording.finished("tick") >= 1000);
        assert_eq!(recording.conclusion.ending, Ending::Finished);
    }
}

#[test]
fn signals_are_left_alone() {
    isolated(|| {
        let handling = || ["SigCgt", "SigIgn"].map(os::status);
        let before = handling();
        let profiler = start();
        tick(1);
        profiler.flush().unwrap();
        assert_eq!(handling(), before);
    });
}
