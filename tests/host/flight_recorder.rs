//! Keeping only the newest events, and saving them.

use std::fs::{self, File};
use std::future::pending;
use std::path::Path;
use std::pin::pin;
use std::thread;
use std::time::{Duration, SystemTime};

use rocprof::model::Ending;
use rocprof::{Builder, ErrorKind, FutureExt, mark, scope};
use test_support::{Program, isolated};

use crate::os;
use crate::recording::{
    CAPTURE, HOUR, Recording, builder, files_in, poll, start, tick, wait_until, write_kilobytes,
};

const SAVES: [&str; 3] = ["run.0001.rocprof", "run.0002.rocprof", "run.0003.rocprof"];

fn recorder() -> Builder {
    builder().keep_time(HOUR).save_interval(Duration::ZERO)
}

#[track_caller]
fn wait_for_save(path: impl AsRef<Path>) -> Recording {
    Recording::wait_for(&path, |save| save.conclusion.ending == Ending::Saved);
    Recording::open(path)
}

#[test]
fn only_the_last_bytes_are_kept_with_the_regions_around_them() {
    const SIZE: u64 = 1 << 20;
    isolated(|| {
        let profiler = builder().keep_size(SIZE).start().unwrap();
        let _epoch = scope!("epoch", number = 3);
        write_kilobytes(0, 5000);
        profiler.flush().unwrap();
        assert_eq!(fs::metadata(CAPTURE).unwrap().len(), 0);

        let save = profiler.save().unwrap().unwrap();
        drop(profiler);
        for path in [&*save, CAPTURE.as_ref()] {
            let size = fs::metadata(path).unwrap().len();
            assert!((SIZE / 2..SIZE + 4096).contains(&size), "{size}");
            let recording = Recording::open(path);
            let numbers = recording.mark_numbers();
            assert!(numbers.iter().copied().eq(numbers[0]..5000));
            assert_eq!(recording.paths(), ["epoch (Open)"]);
            assert_eq!(recording.mark_paths()[0], "epoch/kilobyte");
            assert!(recording.conclusion.starts_late);
        }
    });
}

#[test]
fn old_events_are_forgotten() {
    isolated(|| {
        let options = recorder().keep_time(Duration::from_millis(80));
        let profiler = options.start().unwrap();
        mark!("old");
        wait_until(|| {
            mark!("new");
            let marks = Recording::open(profiler.save().unwrap().unwrap()).mark_paths();
            marks.first().is_some_and(|oldest| oldest == "new")
        });
    });
}

#[test]
fn saves_are_numbered_after_those_of_earlier_profiles() {
    isolated(|| {
        for saves in [&SAVES[..2], &SAVES[2..]] {
            let profiler = recorder().start().unwrap();
            for (name, ticks) in saves.iter().zip(1..) {
                tick(1);
                assert!(profiler.save().unwrap().unwrap().ends_with(name));
                let save = Recording::open(name);
                assert_eq!(save.finished("tick"), ticks);
                assert_eq!(save.conclusion.ending, Ending::Saved);
            }
        }
    });
}

#[test]
fn saves_are_rate_limited() {
    isolated(|| {
        let options = recorder().save_when_slower("tick", Duration::ZERO);
        let profiler = options.save_interval(HOUR).start().unwrap();
        assert!(profiler.save().unwrap().is_some());
        assert_eq!(profiler.save().unwrap(), None);
        tick(10);
        drop(profiler);
        assert_eq!(files_in("."), [SAVES[0], CAPTURE]);
    });
}

#[test]
fn only_the_newest_saves_are_kept_if_asked() {
    isolated(|| {
        let profiler = recorder().rotate_keep(2).start().unwrap();
        SAVES.iter().for_each(|_| drop(profiler.save().unwrap()));
        assert_eq!(files_in("."), [SAVES[1], SAVES[2], CAPTURE]);
    });
}

#[test]
fn saves_that_fail_neither_pile_up_nor_displace_whole_ones() {
    isolated(|| {
        let profiler = recorder().rotate_keep(2).start().unwrap();
        profiler.save().unwrap();
        write_kilobytes(0, 1000);
        os::limit_file_size(Some(600_000));
        (0..5).for_each(|_| drop(profiler.save().unwrap_err()));
        assert_eq!(files_in("."), [SAVES[0], "run.0006.rocprof", CAPTURE]);
        os::limit_file_size(None);
        assert_eq!(Recording::finish(profiler).marks.len(), 1000);
    });
}

#[test]
fn the_last_window_is_written_though_its_empty_file_was_deleted() {
    isolated(|| {
        let profiler = recorder().start().unwrap();
        tick(1);
        fs::remove_file(CAPTURE).unwrap();
        profiler.finish().unwrap();
        assert_eq!(Recording::open(CAPTURE).paths(), ["tick"]);
    });
}

#[test]
fn another_process_saves_by_touching_a_file() {
    let program = Program::new(|| {
        tick(1);
        println!("running");
        thread::sleep(HOUR);
    })
    .env("ROCPROF_RS_OUTPUT", CAPTURE)
    .env("ROCPROF_RS_KEEP_SIZE", "10MB")
    .env("ROCPROF_RS_SAVE_INTERVAL", "0s");
    let with_own_trigger = program.clone().env("ROCPROF_RS_SAVE_TRIGGER", "now");
    for (program, trigger) in [(program, "run.rocprof.trigger"), (with_own_trigger, "now")] {
        let mut running = program.spawn();
        running.wait_for_stdout("running");
        let trigger = File::create(running.dir().join(trigger)).unwrap();
        assert_eq!(
            wait_for_save(running.dir().join(SAVES[0])).paths(),
            ["tick"]
        );
        trigger.set_modified(SystemTime::now() + HOUR).unwrap();
        wait_for_save(running.dir().join(SAVES[1]));
        let run = running.kill();
        assert!(run.stderr.contains("was touched"), "{}", run.stderr);
        assert!(!run.path(SAVES[2]).exists());
    }
}

#[test]
fn a_slow_region_is_saved_once_and_while_it_is_still_open() {
    isolated(|| {
        let options = recorder().save_when_slower("step", Duration::from_millis(20));
        let profiler = options.save_when_slower("epoch", HOUR).start().unwrap();
        let (epoch, step) = (scope!("epoch"), scope!("step"));
        let paths = ["epoch (Open)", "epoch/step (Open)"];
        assert_eq!(wait_for_save(SAVES[0]).paths(), paths);
        profiler.flush().unwrap();
        drop((step, epoch, profiler));
        assert_eq!(files_in("."), [SAVES[0], CAPTURE]);
    });
}

#[test]
fn a_future_that_is_never_woken_is_a_slow_region_too() {
    isolated(|| {
        let options = recorder().save_when_slower("request", Duration::from_millis(20));
        let _profiler = options.start().unwrap();
        let mut stuck = pin!(pending::<()>().in_region("request"));
        assert!(!poll(stuck.as_mut()));
        assert_eq!(wait_for_save(SAVES[0]).paths(), ["request (Open)"]);
    });
}

#[test]
fn a_slow_region_that_ends_just_before_the_profile_is_saved() {
    let program = Program::new(|| {
        let _profiler = recorder().start().unwrap();
        let _step = scope!("step");
        thread::sleep(Duration::from_micros(200));
    });
    let program = program.env("ROCPROF_RS_SAVE_WHEN_SLOWER", "step=100us");
    let run = program.run().success();
    assert_eq!(Recording::open(run.path(SAVES[0])).regions.len(), 1);
    assert!(run.stderr.contains("\"step\""), "{}", run.stderr);
}

#[test]
fn a_save_that_cannot_be_made_is_an_error() {
    isolated(|| {
        assert_eq!(start().save().unwrap_err().kind(), ErrorKind::InvalidOption);
        fs::create_dir("out").unwrap();
        let profiler = recorder().output("out/run.rocprof").start().unwrap();
        fs::remove_dir_all("out").unwrap();
        assert_eq!(profiler.save().unwrap_err().kind(), ErrorKind::Output);
        assert_eq!(profiler.finish().unwrap_err().kind(), ErrorKind::Output);
    });
}
