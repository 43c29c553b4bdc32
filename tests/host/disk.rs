//! A capture that can no longer be written.

use std::fs::{self, File};
use std::os::fd::AsRawFd;

use rocprof::ErrorKind;
use rocprof::model::{Ending, Loss};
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
        let profiler = start();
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
fn a_file_that_takes_over_the_captures_descriptor_is_left_alone() {
    isolated(|| {
        let profiler = start();
        profiler.flush().unwrap();
        let link = |descriptor| format!("/proc/self/fd/{descriptor}");
        let is_capture = |&n: &i32| fs::read_link(link(n)).is_ok_and(|to| to == profiler.path());
        let descriptor = (0..100).find(is_capture).unwrap();
        let log = File::create("log").unwrap();
        os::redirect(log.as_raw_fd(), descriptor);

        tick(1);
        let message = profiler.finish().unwrap_err().to_string();
        assert!(message.contains("closed its descriptor"), "{message}");
        assert_eq!(fs::read(link(descriptor)).unwrap(), b"");
    });
}
