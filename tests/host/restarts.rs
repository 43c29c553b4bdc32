//! What becomes of the files that an earlier run left.

use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;
use std::{env, process};

use rocprof::model::Event;
use rocprof::{Gpu, Profile, Profiler};
use test_support::{Program, isolated};

use crate::recording::{CAPTURE, HOUR, Recording, builder, files_in, tick, write_kilobytes};

/// Keeps the captures in `folder` from passing for those of a sibling process.
fn age(folder: &Path) {
    for name in files_in(folder) {
        let file = File::open(folder.join(name)).unwrap();
        file.set_modified(SystemTime::now() - HOUR).unwrap();
    }
}

/// Runs `first` and then `second` on one output, and returns its folder.
fn restart(first: Program, second: Program) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for program in [first, second] {
        age(folder.path());
        let program = program.env("ROCPROF_RS_WHEN_FULL", "wait");
        let output = folder.path().join(CAPTURE);
        program.env("ROCPROF_RS_OUTPUT", output).run();
    }
    folder
}

fn program() -> Program {
    Program::new(|| {
        let number = |name| env::var(name).map_or(0, |value| value.parse().unwrap());
        write_kilobytes(0, number("KILOBYTES"));
        process::exit(number("STATUS") as i32);
    })
}

#[test]
fn a_failed_run_and_a_last_window_are_moved_aside() {
    let plain = program();
    let large = plain.clone().env("KILOBYTES", "2000");
    let recorder = plain.clone().env("ROCPROF_RS_KEEP_TIME", "1h");
    let window = large.clone().env("ROCPROF_RS_KEEP_SIZE", "300KB");
    for (first, second) in [
        (large.clone().env("STATUS", "1"), &plain),
        (recorder.clone(), &recorder),
        (window, &plain),
    ] {
        let folder = restart(first, second.clone());
        assert_eq!(files_in(&folder), ["run.prev1.rocprof", CAPTURE]);
    }
    assert_eq!(files_in(restart(large, plain).path()), [CAPTURE]);
}

#[test]
fn the_last_part_of_a_rotation_joins_its_others() {
    let rotating = program().env("ROCPROF_RS_ROTATE_SIZE", "500KB");
    let rotating = rotating.env("KILOBYTES", "1500");
    let folder = restart(rotating.clone(), rotating);
    let mut marks_of_each_run = Vec::new();
    let mut count = |event: Event<'_>| match event {
        Event::Process(_) => marks_of_each_run.push(0),
        Event::Mark(_) => *marks_of_each_run.last_mut().unwrap() += 1,
        _ => {}
    };
    Profile::open([&folder]).unwrap().read(&mut count).unwrap();
    assert_eq!(marks_of_each_run, [1500, 1500]);
}

#[test]
fn a_process_id_that_comes_round_again_replaces_nothing() {
    isolated(|| {
        for (folder, output) in [("a", "a/"), ("b", "b/%pid%.rocprof"), ("c", "c/%p/")] {
            fs::create_dir(folder).unwrap();
            for ticks in [1, 2] {
                let profiler = builder().output(output).start().unwrap();
                tick(ticks);
                age(profiler.finish().unwrap().path().parent().unwrap());
            }
            let regions = Profile::open([folder]).unwrap().regions().unwrap();
            assert_eq!(regions.len(), 3, "{output}");
        }
    });
}

#[test]
fn a_name_that_we_made_up_gives_way_to_a_file_of_another_kind() {
    isolated(|| {
        let start = || Profiler::builder().gpu(Gpu::None).start().unwrap();
        let default = start().path().to_owned();
        fs::write(&default, "mine").unwrap();
        let profiler = start();
        tick(1);
        assert_eq!(Recording::finish(profiler).paths(), ["tick"]);
        assert_eq!(fs::read(default).unwrap(), b"mine");
    });
}

#[test]
fn a_capture_that_is_moved_aside_takes_its_exports_along() {
    let failing = program().env("STATUS", "1");
    let failing = failing.env("ROCPROF_RS_EXPORT", "perfetto");
    let folder = restart(failing.clone(), failing);
    let names = [
        "run.pftrace",
        "run.prev1.pftrace",
        "run.prev1.rocprof",
        CAPTURE,
    ];
    assert_eq!(files_in(&folder), names);
}
