//! Many profiles, and many launches.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, process, thread};

use rocprof::Scope;
use test_support::{Generation, Level, Program};

use super::libraries::{pop, push};
use crate::harness::*;

scenarios!([stand_in, real_sdk] {
    a_thousand_profiles_leak_nothing_and_keep_to_their_own_kernels,
    a_launch_allocates_nothing_of_ours,
    a_busy_thread_keeps_its_ranges_and_ends_quietly,
    a_busy_thread_can_outlive_main,
});

/// Counts what Rust allocates, which leaves out the vendor's libraries.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: it only counts, and leaves the rest to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size().cast_signed(), Relaxed);
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size().cast_signed(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Heap bytes, open files and threads.
fn holdings() -> [isize; 3] {
    // The last collector's thread ends just after its profile does.
    thread::sleep(Duration::from_millis(200));
    let count = |folder| fs::read_dir(folder).unwrap().count().cast_signed();
    [
        LIVE_BYTES.load(Relaxed),
        count("/proc/self/fd"),
        count("/proc/self/task"),
    ]
}

fn a_thousand_profiles_leak_nothing_and_keep_to_their_own_kernels(level: Level) {
    let program = Program::new(|| {
        let (first, stream) = start(builder());
        drop(first);
        let cycle = |number: u32| {
            let data = gpu().buffer(number).unwrap();
            let profiler = builder().finish_timeout(Duration::ZERO).start().unwrap();
            let _cycle = Scope::named(&number.to_string());
            stream.iota(&data, 0).unwrap();
            while profiler.statistics().unwrap().kernel("iota").is_none() {}
            // This one is often still in flight when the next profile begins.
            stream.spin(MILLISECOND).unwrap();
            let profile = profiler.finish().unwrap();
            fs::remove_file(CAPTURE).unwrap();
            let kernels = kernels(&profile);
            assert_eq!(
                kernels[0].grid[0],
                u64::from(number.div_ceil(256) * number.min(256))
            );
            assert!(
                kernels.len() <= 2 && paths(&kernels).iter().all(|it| *it == number.to_string())
            );
            data
        };
        // Freeing a buffer would wait for the GPU.
        (1..=20).map(cycle).for_each(std::mem::forget);
        let before = holdings();
        (21..=1020).map(cycle).for_each(std::mem::forget);
        let after = holdings();
        assert!(
            after[0] - before[0] < 1000 && after[1..] == before[1..],
            "{before:?} {after:?}"
        );
    });
    program.on(level).run().success();
}

fn a_launch_allocates_nothing_of_ours(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let graph = stream.capture(|stream| stream.empty()).unwrap();
        let step = || {
            launch_in("step", &stream);
            stream.replay(&graph).unwrap();
            stream.synchronize().unwrap();
        };
        (0..2).for_each(|_| step());
        let before = ALLOCATIONS.get();
        (0..1000).for_each(|_| step());
        assert_eq!(ALLOCATIONS.get(), before);
        assert_eq!(kernels_of(profiler).len(), 2004);
    });
    program.on(level).run().success();
}

/// Past 10,000 launches, the thread holds a ROCTx range that keeps the SDK from leaking.
fn a_busy_thread_keeps_its_ranges_and_ends_quietly(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let work = || {
            push(c"busy");
            (0..10_100).for_each(|_| stream.empty().unwrap());
            assert_eq!(pop(), 0);
            stream.empty().unwrap();
        };
        thread::scope(|threads| threads.spawn(work).join().unwrap());
        work();
        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let summary = profile.summary().unwrap();
        assert_eq!(
            (summary.totals().regions, summary.totals().dispatches),
            (2, 20_202)
        );
        assert_eq!(summary.region("busy").unwrap().kernels, 20_200);
    });
    assert_eq!(program.on(level).run().success().stderr, "");
}

fn a_busy_thread_can_outlive_main(level: Level) {
    let program = Program::new(|| {
        let (_profiler, stream) = start(builder());
        let (anchored, is_anchored) = mpsc::channel();
        thread::spawn(move || {
            (0..10_100).for_each(|_| stream.empty().unwrap());
            anchored.send(()).unwrap();
            while stream.empty().and_then(|()| stream.synchronize()).is_ok() {}
        });
        is_anchored.recv().unwrap();
        process::exit(3);
    });
    let outcome = program.on(level).run().exited_with(3);
    // The SDK's warning shows that the range was held.
    let has_anchor = level == Level::RealSdk && !level.is_before(Generation::Rocm7_0);
    assert_eq!(
        outcome.stderr.contains("dangling correlation ID"),
        has_anchor,
        "{}",
        outcome.stderr
    );
}
