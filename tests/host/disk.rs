//! A capture that can no longer be written.

use std::fs::{self, File};

use rocprof::model::{Ending, Loss};
use rocprof::{ErrorKind, Format};
use test_support::isolated;

use crate::os;
use crate::recording::{CAPTURE, Recording, builder, start, tick, wait_until, write_kilobytes};

#[test]
fn a_full_disk_is_counted_and_is_finishs_error() {
    isolated(|| {
        let profiler = start();
        os::limit_file_size(Some(600_000));
        write_kilobytes(0, 2000);
        assert_eq!(profiler.flush().unwrap_err().kind(), ErrorKind::Output);
        let lost = profiler.statistics().unwrap().losses[Loss::Unwritten];

        let message = profiler.finish().unwrap_err().to_string();
        for part in [CAPTURE, "File too large", &format!("{lost} events")] {
            assert!(message.contains(part), "{message}");
        }
        let recording = Recording::open(CAPTURE);
        let kept = recording.mark_numbers();
        assert!(!kept.is_empty());
        assert_eq!(kept.len() as u64 + lost, 2000);
        assert_eq!(recording.conclusion.ending, Ending::CutShort);
    });
}

#[test]
fn writing_goes_on_once_the_disk_is_cleared() {
    isolated(|| {
        let profiler = builder().export(Format::Perfetto).start().unwrap();
        let epoch = rocprof::scope!("epoch");
        profiler.flush().unwrap();
        os::limit_file_size(Some(50_000));
        write_kilobytes(0, 1000);
        profiler.flush().unwrap_err();
        os::limit_file_size(None);
        wait_until(|| {
            tick(1);
            profiler.flush().unwrap_err();
            Recording::open(CAPTURE).finished("tick") > 0
        });
        drop(epoch);
        profiler.finish().unwrap_err();
        assert!(fs::exists("run.pftrace").unwrap());

        let recording = Recording::open(CAPTURE);
        assert_eq!(recording.paths()[..2], ["epoch", "epoch/tick"]);
        let lost = recording.conclusion.losses[Loss::Unwritten];
        assert!(recording.marks.len() as u64 + lost >= 1000);
        assert_eq!(recording.conclusion.ending, Ending::Finished);
    });
}

#[test]
fn a_vanished_folder_is_counted_and_is_finishs_error() {
    isolated(|| {
        fs::create_dir("out").unwrap();
        let profiler = builder().output("out/run.rocprof").start().unwrap();
        tick(100);
        profiler.flush().unwrap();
        fs::remove_dir_all("out").unwrap();
        tick(50);
        let message = profiler.finish().unwrap_err().to_string();
        for part in ["out/run.rocprof", "deleted", "150 events"] {
            assert!(message.contains(part), "{message}");
        }
    });
}

#[test]
fn writing_goes_on_in_a_new_file_once_the_capture_is_deleted_or_truncated() {
    isolated(|| {
        let delete = || fs::remove_file(CAPTURE).unwrap();
        let truncate = || drop(File::create(CAPTURE).unwrap());
        for destroy in [delete, truncate] {
            let profiler = start();
            tick(100);
            profiler.flush().unwrap();
            destroy();
            let mut ticks = 100;
            wait_until(|| {
                tick(1);
                ticks += 1;
                profiler.flush().unwrap_err();
                fs::metadata(CAPTURE).is_ok_and(|file| file.len() > 0)
            });
            profiler.finish().unwrap_err();
            let recording = Recording::open(CAPTURE);
            let lost = recording.conclusion.losses[Loss::Unwritten];
            assert_eq!(recording.finished("tick") + lost, ticks);
            assert_eq!(recording.conclusion.ending, Ending::Finished);
        }
    });
}
