//! A long capture in several files.

use std::fs;

use rocprof::model::Ending;
use rocprof::scope;
use test_support::isolated;

use crate::recording::{CAPTURE, Recording, builder, files_in, write_kilobytes};

const SIZE: u64 = 500_000;

#[test]
fn the_parts_read_alone_and_as_one_profile() {
    isolated(|| {
        let profiler = builder().rotate_size(SIZE).start().unwrap();
        let epoch = scope!("epoch");
        write_kilobytes(0, 3000);
        drop(epoch);
        for whole in [Recording::finish(profiler), Recording::open(".")] {
            assert!(whole.mark_numbers().into_iter().eq(0..3000));
            assert_eq!(whole.paths(), ["epoch"]);
            assert_eq!(whole.conclusion.ending, Ending::Finished);
        }

        let mut parts = files_in(".");
        assert_eq!(parts.pop().unwrap(), CAPTURE);
        assert!(parts.len() >= 4, "{parts:?}");
        for (part, number) in parts.iter().zip(1..) {
            assert_eq!(*part, format!("run.{number:04}.rocprof"));
            assert!((SIZE..SIZE + 300_000).contains(&fs::metadata(part).unwrap().len()));
            let alone = Recording::open(part);
            assert_eq!(alone.mark_paths()[0], "epoch/kilobyte");
            assert_eq!(alone.conclusion.ending, Ending::Rotated);
        }
    });
}

#[test]
fn a_folder_is_read_in_the_order_written_past_9999_parts_and_with_no_extension() {
    isolated(|| {
        fs::write("run.9998", "").unwrap();
        let profiler = builder().output("run").rotate_size(SIZE).start().unwrap();
        write_kilobytes(0, 2000);
        drop(profiler);
        fs::remove_file("run.9998").unwrap();
        assert!(fs::exists("run.10000").unwrap());
        assert!(Recording::open(".").mark_numbers().into_iter().eq(0..2000));
    });
}

#[test]
fn only_the_newest_parts_are_kept_if_asked() {
    isolated(|| {
        let profiler = builder().rotate_size(SIZE).rotate_keep(2).start().unwrap();
        write_kilobytes(0, 3000);
        let recording = Recording::finish(profiler);
        assert_eq!(files_in(".").len(), 3);
        let numbers = recording.mark_numbers();
        assert!(numbers[0] > 0 && numbers.iter().copied().eq(numbers[0]..3000));
        assert!(recording.conclusion.starts_late);
    });
}

#[test]
fn a_part_never_replaces_another_file() {
    isolated(|| {
        let profiler = builder().rotate_size(SIZE).start().unwrap();
        write_kilobytes(0, 700);
        profiler.flush().unwrap();
        fs::write("run.0002.rocprof", "mine").unwrap();
        write_kilobytes(700, 700);
        let numbers = Recording::finish(profiler).mark_numbers();
        assert!(numbers.into_iter().eq(0..1400));
        assert_eq!(fs::read("run.0002.rocprof").unwrap(), b"mine");
    });
}

#[test]
fn files_that_someone_else_moved_or_put_there_are_left_alone() {
    isolated(|| {
        let profiler = builder().rotate_size(SIZE).rotate_keep(1).start().unwrap();
        write_kilobytes(0, 700);
        profiler.flush().unwrap();
        fs::remove_file("run.0001.rocprof").unwrap();
        fs::write("run.0001.rocprof", "mine").unwrap();
        fs::rename(CAPTURE, "moved").unwrap();
        write_kilobytes(700, 2000);
        let numbers = Recording::finish(profiler).mark_numbers();
        assert_eq!(numbers.last(), Some(&2699));
        assert_eq!(fs::read("run.0001.rocprof").unwrap(), b"mine");
        assert_eq!(Recording::open("moved").conclusion.ending, Ending::Rotated);
        assert_eq!(files_in(".").len(), 4);
    });
}
