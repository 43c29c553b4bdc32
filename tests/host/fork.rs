//! Children forked from a process that is being profiled.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io, process, thread};

use rocprof::model::Ending;
use rocprof::{ErrorKind, Scope, mark, scope};
use test_support::{Program, isolated};

use crate::os;
use crate::recording::{CAPTURE, Recording, builder, files_in, record, start, tick};

#[test]
fn two_hundred_children_add_nothing_to_their_parents_capture() {
    isolated(|| {
        static IS_DONE: AtomicBool = AtomicBool::new(false);
        let profiler = builder().buffer_size(0).start().unwrap();
        // A new thread takes the one lock that a marker can, so there is always one starting.
        let work = || {
            let mut ticks = 0;
            while !IS_DONE.load(Relaxed) {
                thread::spawn(|| tick(10)).join().unwrap();
                ticks += 10;
                thread::sleep(Duration::from_micros(500));
            }
            ticks
        };
        let workers = [thread::spawn(work), thread::spawn(work)];
        for _ in 0..200 {
            let mut forking = Some(scope!("forking"));
            let status = os::fork(|| {
                drop(forking.take());
                // More than the buffer holds, with no collector to wait for.
                (0..20_000).for_each(|_| drop(Scope::named("in a child")));
                mark!("in a child");
            });
            assert!(status.success(), "{status}");
        }
        IS_DONE.store(true, Relaxed);
        let ticks: u64 = workers.map(|worker| worker.join().unwrap()).iter().sum();

        let recording = Recording::finish(profiler);
        assert_eq!(recording.finished("forking"), 200);
        assert_eq!(recording.finished("tick"), ticks);
        assert_eq!(recording.regions.len() as u64, 200 + ticks);
        assert_eq!(recording.marks.len(), 0);
        assert_eq!(files_in("."), [CAPTURE]);
    });
}

#[test]
fn a_fork_as_the_collector_starts_or_ends_leaves_the_child_no_held_lock() {
    isolated(|| {
        for _ in 0..150 {
            let profiler = start();
            assert!(os::fork(|| process::exit(0)).success());
            drop(profiler);
            assert!(os::fork(|| process::exit(0)).success());
        }
    });
}

#[test]
fn a_childs_copy_of_the_profiler_does_nothing() {
    isolated(|| {
        let mut profiler = Some(start());
        let status = os::fork(|| {
            let profiler = profiler.take().unwrap();
            profiler.pause();
            profiler.resume();
            tick(1);
            assert_eq!(profiler.flush().unwrap_err().kind(), ErrorKind::NotRunning);
            assert_eq!(profiler.finish().unwrap_err().kind(), ErrorKind::NotRunning);
        });
        assert!(status.success(), "{status}");
        tick(2);
        assert_eq!(Recording::finish(profiler.unwrap()).finished("tick"), 2);
    });
}

#[test]
fn a_child_can_start_a_profile_of_its_own() {
    let program = Program::new(|| {
        let _parent = scope!("parent");
        // Held by a thread that the child lacks, it must not keep the child from its notice.
        let (is_held, wait) = std::sync::mpsc::channel();
        thread::spawn(move || {
            let _stderr = io::stderr().lock();
            is_held.send(()).unwrap();
            thread::sleep(Duration::MAX);
        });
        wait.recv().unwrap();
        let status = os::fork(|| assert_eq!(record(|| tick(1)).paths(), ["tick"]));
        fs::write("status", status.to_string()).unwrap();
    });
    let run = program.env("ROCPROF_RS_OUTPUT", CAPTURE).run().success();
    let status = fs::read_to_string(run.path("status")).unwrap();
    assert_eq!(status, "exit status: 0");
    assert!(run.stderr.contains("run.pid"), "{}", run.stderr);
    let recording = Recording::open(run.path(CAPTURE));
    assert_eq!(recording.paths(), ["parent"]);
    assert_eq!(recording.conclusion.ending, Ending::Finished);
}

#[test]
fn under_the_variable_only_a_child_that_marks_gets_a_capture() {
    let program = Program::new(|| {
        let mut inherited = Some(scope!("parent"));
        assert!(os::fork(|| drop(inherited.take())).success());
        let status = os::fork(|| {
            std::env::set_current_dir("/").unwrap();
            drop(inherited.take());
            // Several threads race to start the profile, and none loses a region to that.
            thread::scope(|threads| (0..4).for_each(|_| drop(threads.spawn(|| tick(25)))));
            assert!(os::fork(|| tick(7)).success());
        });
        assert!(status.success(), "{status}");
    });
    let run = program.env("ROCPROF_RS_OUTPUT", CAPTURE).run().success();
    assert_eq!(run.stderr, "");
    let captures = files_in(run.dir()).into_iter();
    let recordings = captures.map(|name| Recording::open(run.path(name)));
    let mut regions: Vec<_> = recordings.map(|it| it.regions.len()).collect();
    regions.sort_unstable();
    assert_eq!(regions, [1, 7, 100]);
}
