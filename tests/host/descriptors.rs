//! The program's descriptors are its own, and it may do as it likes with ours.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;

use rocprof::model::Ending;
use test_support::isolated;

use crate::os;
use crate::recording::{CAPTURE, HOUR, Recording, builder, files_in, start, tick, write_kilobytes};

fn link(descriptor: RawFd) -> String {
    format!("/proc/self/fd/{descriptor}")
}

fn descriptor_of(path: &Path) -> RawFd {
    let leads_there = |&n: &RawFd| fs::read_link(link(n)).is_ok_and(|to| to == path);
    (0..1024).find(leads_there).unwrap()
}

fn close(descriptor: RawFd) {
    // SAFETY: taking a descriptor from under its owner is what is being tested.
    assert_eq!(unsafe { libc::close(descriptor) }, 0);
}

/// Opens files until no descriptor is left.
fn exhaust_descriptors() -> Vec<File> {
    let limit = libc::rlimit {
        rlim_cur: 1024,
        rlim_max: 1024,
    };
    // SAFETY: `limit` is valid to read.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

#[test]
fn closed_standard_streams_stay_closed() {
    isolated(|| {
        (0..2).for_each(close);
        let profiler = builder().keep_time(HOUR).start().unwrap();
        tick(1);
        profiler.save().unwrap();
        assert!((0..2).all(|stream| fs::read_link(link(stream)).is_err()));
        assert_eq!(Recording::finish(profiler).paths(), ["tick"]);
    });
}

#[test]
fn the_program_is_given_the_numbers_that_it_would_get_without_a_profile() {
    isolated(|| {
        let next_number = || File::open("/dev/null").unwrap().as_raw_fd();
        let before = next_number();
        let profiler = start();
        profiler.flush().unwrap();
        assert_eq!(next_number(), before);
    });
}

#[test]
fn nothing_is_lost_when_the_captures_descriptor_is_closed() {
    isolated(|| {
        for options in [builder(), builder().keep_time(HOUR)] {
            let profiler = options.start().unwrap();
            tick(1);
            profiler.flush().unwrap();
            close(descriptor_of(profiler.path()));
            tick(1);
            let recording = Recording::finish(profiler);
            assert_eq!(
                (recording.finished("tick"), recording.losses()),
                (2, vec![])
            );
        }
    });
}

#[test]
fn a_file_that_takes_over_the_captures_descriptor_is_left_alone() {
    isolated(|| {
        let profiler = builder().write_interval(HOUR).start().unwrap();
        profiler.flush().unwrap();
        let descriptor = descriptor_of(profiler.path());
        let log = File::create("log").unwrap();
        os::redirect(log.as_raw_fd(), descriptor);

        tick(1);
        assert_eq!(Recording::finish(profiler).paths(), ["tick"]);
        assert_eq!(fs::read(link(descriptor)).unwrap(), b"");
    });
}

#[test]
fn rotation_resumes_after_descriptors_ran_out() {
    const SIZE: u64 = 300_000;
    isolated(|| {
        let profiler = builder().rotate_size(SIZE).start().unwrap();
        write_kilobytes(0, 1000);
        profiler.flush().unwrap();
        let hoard = exhaust_descriptors();
        write_kilobytes(1000, 1000);
        profiler.flush().unwrap();
        drop(hoard);
        let before = files_in(".").len();
        write_kilobytes(2000, 2000);

        let recording = Recording::finish(profiler);
        assert!(recording.mark_numbers().into_iter().eq(0..4000));
        assert_eq!(recording.conclusion.ending, Ending::Finished);
        assert!(files_in(".").len() >= before + 3);
        assert!(fs::metadata(CAPTURE).unwrap().len() < 2 * SIZE + 300_000);
    });
}

#[test]
fn a_save_that_finds_no_descriptor_spoils_no_other() {
    isolated(|| {
        let options = builder().keep_time(HOUR).save_interval(Default::default());
        let profiler = options.start().unwrap();
        profiler.flush().unwrap();
        let hoard = exhaust_descriptors();
        profiler.save().unwrap_err();
        drop(hoard);
        profiler.save().unwrap();
        profiler.finish().unwrap();
        assert_eq!(files_in("."), ["run.0001.rocprof", CAPTURE]);
    });
}
