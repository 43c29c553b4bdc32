//! What recording asks of the allocator and of the kernel. It has an allocator of its own.

mod allocator;
#[path = "../host/application/every_marker.rs"]
mod every_marker;

use std::io::Write;
use std::{fs, thread};

use rocprof::{Builder, Clock, Gpu, Profiler, Scope, WhenFull, mark, scope};
use test_support::{Program, isolated};

use crate::allocator::{calls_during, live_bytes};
use crate::every_marker::mark_everything;

const CLOCKS: [Clock; 2] = [Clock::Auto, Clock::Boot];

fn builder() -> Builder {
    Profiler::builder().output("run.rocprof").gpu(Gpu::None)
}

/// Every kind of marker, enough times to go round the smallest buffer, and then past each limit.
fn mark_much() {
    #[rocprof::region]
    fn recurse(levels: u32, name: &str) {
        let _named = Scope::named(name);
        if levels > 0 {
            recurse(levels - 1, name);
        }
    }

    (0..3000).for_each(mark_everything);
    let too_long = str::from_utf8(&[b'x'; 2000]).unwrap();
    mark!("cut", text = too_long);
    recurse(600, too_long);
}

/// Starts a profile whose buffers overflow, and gives this thread its first event in it.
fn join_profile(clock: Clock) -> Profiler {
    let profiler = builder().clock(clock).buffer_size(0).start().unwrap();
    drop(scope!("first"));
    profiler
}

#[test]
fn after_a_threads_first_event_no_marker_allocates() {
    isolated(|| {
        assert_eq!(calls_during(|| drop(Box::new(1))), 2);
        assert_eq!(calls_during(mark_much), 0, "with no profile");
        for clock in CLOCKS {
            let profiler = join_profile(clock);
            assert_eq!(calls_during(mark_much), 0, "with {clock:?}");
            profiler.pause();
            assert_eq!(calls_during(mark_much), 0, "while paused");
            let totals = profiler.finish().unwrap().summary().unwrap();
            assert!(totals.region("marked kernel").is_some());
        }
    });
}

#[test]
#[ignore = "needs strace"]
fn outside_strace_sees_no_system_call_after_a_threads_first_event() {
    let program = Program::new(|| {
        for clock in CLOCKS {
            let _profiler = join_profile(clock);
            fs::metadata("markers-begin").unwrap_err();
            mark_much();
            fs::metadata("markers-end").unwrap_err();
        }
    });
    // One log for each thread.
    let run = program.under(["strace", "-ff", "-o", "calls"]).run();
    let run = run.success();
    let logs = fs::read_dir(run.dir()).unwrap();
    let mut logs = logs.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok());
    let log = logs.find(|log| log.contains("markers-begin")).unwrap();

    let calls: Vec<_> = log.lines().collect();
    let begins = |pair: &&[&str]| pair[0].contains("markers-begin");
    let next_calls: Vec<_> = calls.windows(2).filter(begins).map(|it| it[1]).collect();
    assert_eq!(next_calls.len(), CLOCKS.len());
    for call in next_calls {
        assert!(call.contains("markers-end"), "a marker made {call}");
    }
}

/// How much more the process holds after later rounds of `work` than it ever did after earlier.
/// The collector's own buffers can add a few hundred kilobytes, as a busy moment enlarges them.
fn growth(profiler: &Profiler, mut work: impl FnMut()) -> usize {
    let mut peak_over = |rounds| {
        let held_after_round = |_| {
            work();
            profiler.flush().unwrap();
            live_bytes()
        };
        (0..rounds).map(held_after_round).max().unwrap()
    };
    let early = peak_over(30);
    peak_over(70).saturating_sub(early)
}

#[test]
fn memory_is_flat_though_every_name_and_argument_is_new() {
    isolated(|| {
        for options in [builder(), builder().keep_size(500_000)] {
            let profiler = options.when_full(WhenFull::Wait).start().unwrap();
            let mut numbers = 0_u64..;
            let growth = growth(&profiler, || {
                for number in numbers.by_ref().take(1500) {
                    let mut name = [b' '; 20];
                    write!(&mut name[..], "{number}").unwrap();
                    let name = str::from_utf8(&name).unwrap();
                    let _named = Scope::named(name);
                    mark!("new", text = name);
                }
            });
            // Keeping only the text of the later 105,000 names would take 2.1 MB.
            assert!(growth < 1_000_000, "{growth} bytes");
        }
    });
}

#[test]
fn ten_thousand_short_threads_leak_nothing() {
    isolated(|| {
        let profiler = builder().start().unwrap();
        let growth = growth(&profiler, || {
            (0..100).for_each(|_| thread::spawn(|| mark_everything(1)).join().unwrap());
        });
        // 100 bytes for each of the later 7,000, which is less than any part of a thread's state.
        assert!(growth < 700_000, "{growth} bytes");
    });
}

#[test]
fn profiles_leak_nothing() {
    isolated(|| {
        let held_after = |profiles| {
            for _ in 0..profiles {
                let _profiler = builder().start().unwrap();
                mark_everything(1);
            }
            // A collector's thread frees the last of its memory after it has answered.
            while fs::read_dir("/proc/self/task").unwrap().any(is_collector) {
                thread::yield_now();
            }
            live_bytes()
        };
        let (early, late) = (held_after(3), held_after(100));
        assert!(late <= early + 1000, "{early} bytes, then {late}");
    });
}

fn is_collector(task: std::io::Result<fs::DirEntry>) -> bool {
    let name = task.and_then(|task| fs::read_to_string(task.path().join("comm")));
    name.is_ok_and(|name| name == "rocprof\n")
}
