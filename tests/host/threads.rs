//! Threads that come, go and are renamed.

use std::collections::HashSet;
use std::sync::mpsc;
use std::{mem, thread};

use rocprof::{mark, scope};
use test_support::isolated;

use crate::os;
use crate::recording::{HOUR, Recording, record, start, tick};

#[test]
fn ten_thousand_short_threads_lose_nothing_and_give_their_buffers_back() {
    isolated(|| {
        let profiler = start();
        let run_threads = |count| {
            (0..count).for_each(|_| thread::spawn(|| tick(2)).join().unwrap());
            profiler.flush().unwrap();
            os::mapped_kibibytes()
        };
        let (before, after) = (run_threads(100), run_threads(9900));
        // Room for the allocator's arenas. The buffers would be 80 GB.
        assert!(after < before + (256 << 10), "{before} to {after} KiB");

        let recording = Recording::finish(profiler);
        assert_eq!(recording.finished("tick"), 20_000);
        let threads = recording.regions.iter().map(|region| region.thread.number);
        assert_eq!(threads.collect::<HashSet<_>>().len(), 10_000);
        assert_eq!(recording.losses(), []);
    });
}

#[test]
fn markers_work_in_thread_local_destructors() {
    struct Cache;

    impl Drop for Cache {
        #[rocprof::region]
        fn drop(&mut self) {
            mark!("freed");
        }
    }

    thread_local!(static CACHE: Cache = const { Cache });

    isolated(|| {
        let recording = record(|| {
            // With the thread's first event in the destructor, and before it.
            for ticks in [0, 1] {
                let worker = thread::Builder::new().name("a name of over 15 bytes".into());
                let work = move || CACHE.with(|_| tick(ticks));
                worker.spawn(work).unwrap().join().unwrap();
            }
        });
        assert_eq!(recording.paths(), ["Cache::drop", "tick", "Cache::drop"]);
        assert_eq!(recording.mark_paths(), ["Cache::drop/freed"; 2]);
        let [_, tick, drop] = &recording.regions[..] else {
            unreachable!()
        };
        assert_eq!(tick.thread.number, drop.thread.number);
    });
}

#[test]
fn threads_keep_their_names() {
    const LONG: &str = "data-loader-größe-17";
    isolated(|| {
        let recording = record(|| {
            for name in ["short", LONG] {
                let worker = thread::Builder::new().name(name.into());
                worker.spawn(|| tick(1)).unwrap().join().unwrap();
            }
            let rename = |name| {
                tick(1);
                os::name_this_thread(name);
            };
            thread::spawn(move || rename(c"ended")).join().unwrap();
            let (is_renamed, wait) = mpsc::channel();
            thread::spawn(move || {
                rename(c"alive");
                is_renamed.send(()).unwrap();
                thread::sleep(HOUR);
            });
            wait.recv().unwrap();
        });
        let names = recording.regions.iter().map(|it| it.thread.name.get());
        let expected = ["short", LONG, "ended", "alive"].map(Into::into);
        assert_eq!(names.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn a_region_that_its_thread_never_closed_is_not_left_open() {
    isolated(|| {
        let recording = record(|| {
            let leak = || mem::forget(scope!("leaked"));
            thread::spawn(leak).join().unwrap();
            tick(1);
        });
        assert_eq!(recording.paths(), ["leaked (Abandoned)", "tick"]);
    });
}
