//! Markers that come faster than the collector takes them.

use std::fs::File;
use std::io;
use std::thread::{self, JoinHandle};

use rocprof::model::Loss;
use rocprof::{Clock, Scope, WhenFull, mark, scope};
use test_support::isolated;

use crate::os;
use crate::recording::{CAPTURE, Recording, builder, tick, write_kilobytes};

/// Copies the pipe to the capture. Until then, a full pipe holds the collector up.
fn drain_pipe() -> JoinHandle<u64> {
    let mut pipe = File::open("pipe").unwrap();
    thread::spawn(move || io::copy(&mut pipe, &mut File::create(CAPTURE).unwrap()).unwrap())
}

#[test]
fn a_stuck_disk_drops_and_counts_markers_and_never_changes_a_path() {
    const COUNT: u64 = 100_000;
    isolated(|| {
        os::make_pipe(c"pipe");
        let options = builder().output("pipe").when_full(WhenFull::Drop);
        let profiler = options.buffer_size(0).start().unwrap();
        let outer = scope!("outer");
        tick(1);
        write_kilobytes(0, 2000);
        tick(COUNT - 1);
        let late = Scope::named("late");
        let copy = drain_pipe();
        profiler.flush().unwrap();
        mark!("with room again");
        drop((late, outer, profiler));
        copy.join().unwrap();

        let recording = Recording::open(CAPTURE);
        let losses = &recording.conclusion.losses;
        assert!(losses[Loss::Marks] > 0);
        assert_eq!(recording.finished("tick") + losses[Loss::Regions], COUNT);
        assert_eq!(recording.marks.len() as u64 + losses[Loss::Marks], 2001);
        let mut paths = recording.paths();
        paths.dedup();
        assert_eq!(paths, ["outer", "outer/tick", "outer/late"]);
        let last_mark = recording.mark_paths().pop().unwrap();
        assert_eq!(last_mark, "outer/late/with room again");
    });
}

#[test]
fn every_region_of_a_flood_is_kept_or_counted() {
    const COUNT: u64 = 200_000;
    isolated(|| {
        let options = builder().when_full(WhenFull::Drop).buffer_size(0);
        let profiler = options.start().unwrap();
        for _ in 0..COUNT {
            let _outer = scope!("outer");
            let _inner = scope!("inner");
        }
        let recording = Recording::finish(profiler);
        let dropped = recording.conclusion.losses[Loss::Regions];
        assert_eq!(recording.regions.len() as u64 + dropped, 2 * COUNT);
        let is_true = |path: &String| path == "outer" || path == "outer/inner";
        assert!(recording.paths().iter().all(is_true));
    });
}

#[test]
fn waiting_loses_nothing() {
    const COUNT: u64 = 40_000;
    isolated(|| {
        for clock in [Clock::Auto, Clock::Boot] {
            let profiler = builder().buffer_size(0).clock(clock).start().unwrap();
            thread::scope(|threads| {
                threads.spawn(|| tick(COUNT));
                threads.spawn(|| write_kilobytes(0, 1000));
                tick(COUNT);
            });
            let recording = Recording::finish(profiler);
            assert_eq!(recording.finished("tick"), 2 * COUNT);
            assert!(recording.mark_numbers().into_iter().eq(0..1000));
            assert_eq!(recording.losses(), []);
        }
    });
}
