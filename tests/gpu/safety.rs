//! Deaths, hangs, exits and forks, with kernels in flight.

use std::sync::RwLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};
use std::{mem, process, thread};

use rocprof::model::Ending;
use rocprof::profile::NameStyle;
use rocprof::{Profile, Profiler, Summary};
use test_support::{Level, Outcome, Program};

use crate::amd::libraries::HIP;
use crate::harness::*;
use crate::libraries::function;

scenarios!([stand_in, every_cuda, real_sdk, real_gpu] {
    sudden_death_keeps_finished_kernels_and_lists_the_others,
    a_profile_with_no_launch_is_finished_at_exit,
    a_kernel_that_outlasts_the_profile_costs_the_program_nothing,
    an_exit_handler_can_end_a_running_kernel,
    exiting_while_threads_launch_never_aborts,
    forks_with_kernels_in_flight_neither_hang_nor_write,
});

mod simulated {
    use super::*;
    scenarios!([stand_in, real_sdk] { a_copy_that_fails_is_not_waited_for });
}

mod after_a_minute {
    use super::*;
    scenarios!([one_stand_in] { a_forked_child_ends_though_its_forced_exit_blocks_too });
}

fn summary_of(outcome: &Outcome) -> Summary {
    let profile = Profile::open([outcome.path(CAPTURE)]).unwrap();
    profile.summary().unwrap()
}

#[track_caller]
fn assert_only_the_spin_is_unfinished(summary: &Summary) {
    let [stuck] = &summary.runs()[0].unfinished[..] else {
        panic!("{summary}");
    };
    assert_eq!(stuck.region.as_ref().unwrap().path.name(), "stuck");
    let kernel = stuck
        .kernel
        .as_ref()
        .expect("an unfinished kernel is named");
    assert_eq!(kernel.name(NameStyle::Demangled), "spin");
    assert!(
        summary.to_string().contains("not finished: spin"),
        "{summary}"
    );
}

fn sudden_death_keeps_finished_kernels_and_lists_the_others(level: Level) {
    let program = Program::new(|| {
        let (_profiler, stream) = start(builder());
        (0..1000).for_each(|_| launch_in("done", &stream));
        stream.synchronize().unwrap();
        let _stuck = rocprof::scope!("stuck");
        stream.spin(FOR_EVER).unwrap();
        println!("launched");
        thread::sleep(Duration::MAX);
    });
    let mut running = program.on(level).spawn();
    running.wait_for_stdout("launched");

    // Nothing asks for a flush. A loaded machine may be slow to give the collector its turn.
    let is_written = || {
        let summary = Profile::open([running.dir().join(CAPTURE)]).and_then(|it| it.summary());
        summary.is_ok_and(|it| (it.totals().launches, it.totals().dispatches) == (1001, 1000))
    };
    let began = Instant::now();
    while !is_written() && began.elapsed() < Duration::from_secs(10) {
        thread::sleep(Duration::from_millis(50));
    }
    let summary = summary_of(&running.kill().killed_by(libc::SIGKILL));
    assert_eq!(summary.runs()[0].conclusion.ending, Ending::CutShort);
    assert_eq!(summary.region("done").unwrap().kernels, 1000);
    assert_only_the_spin_is_unfinished(&summary);
}

fn a_profile_with_no_launch_is_finished_at_exit(level: Level) {
    let program = Program::new(|| {
        if std::env::var_os("STARTS_GPU").is_some() {
            gpu();
        }
        drop(rocprof::scope!("host"));
    });
    let program = program.on(level).env("ROCPROF_RS_OUTPUT", CAPTURE);
    for program in [program.clone(), program.env("STARTS_GPU", "1")] {
        let outcome = program.run().success();
        let profile = rocprof::Profile::open([outcome.path(CAPTURE)]).unwrap();
        let ending = profile.summary().unwrap().runs()[0].conclusion.ending;
        assert_eq!(ending, rocprof::model::Ending::Finished);
    }
}

/// Leaves text in one of C's buffers, and has an exit handler that comes after the GPU's add to it.
fn print_late() {
    extern "C" fn last_words() {
        // SAFETY: the text is a C string.
        unsafe { libc::printf(c", handled".as_ptr()) };
    }
    // SAFETY: the text is a C string, and the handler is a safe function.
    unsafe {
        libc::printf(c"buffered".as_ptr());
        libc::atexit(last_words);
    }
}

const LATE_TEXT: &str = "buffered, handled";

fn a_kernel_that_outlasts_the_profile_costs_the_program_nothing(level: Level) {
    const TIMEOUT: Duration = Duration::from_millis(300);
    let get_stuck = || {
        print_late();
        let (profiler, stream) = start(builder().finish_timeout(TIMEOUT));
        let _stuck = rocprof::scope!("stuck");
        stream.spin(3000 * MILLISECOND).unwrap();
        mem::forget(stream);
        profiler
    };
    let finishing = Program::new(|| {
        let (profiler, began) = (get_stuck(), Instant::now());
        profiler.finish().unwrap();
        assert!(began.elapsed() >= TIMEOUT);
        process::exit(7);
    });
    let exiting = Program::new(|| {
        let _profiler = get_stuck();
        process::exit(7);
    });
    for running in [finishing, exiting].map(|it| it.on(level).spawn()) {
        let outcome = running.wait().exited_with(7);
        assert_eq!(outcome.stdout, LATE_TEXT);
        assert_only_the_spin_is_unfinished(&summary_of(&outcome));
    }
}

/// The SDK would wait for the kernel before that handler has its turn.
fn an_exit_handler_can_end_a_running_kernel(level: Level) {
    skip_if_emulated(level, "HIP crashes if it ends while a kernel runs");
    extern "C" fn leave() {
        // SAFETY: it has no preconditions.
        unsafe { libc::_exit(8) }
    }
    let program = Program::new(|| {
        // SAFETY: the handler is a safe function.
        unsafe { libc::atexit(leave) };
        let (_profiler, stream) = start(builder().finish_timeout(Duration::ZERO));
        stream.spin(FOR_EVER).unwrap();
        process::exit(7);
    });
    let program = program.on(level).time_limit(Duration::from_secs(60));
    program.run().exited_with(8);
}

fn a_copy_that_fails_is_not_waited_for(level: Level) {
    let program = Program::new(|| {
        type Copy = unsafe extern "C" fn(*mut u8, *const u8, usize, usize) -> i32;
        print_late();
        let (profiler, stream) = start(builder());
        // SAFETY: this is its signature, and both ends have one byte.
        let status =
            unsafe { function::<Copy>(HIP, "hipMemcpyHtoDAsync")(&mut 0, &1, 1, stream.handle()) };
        assert_ne!(status, 0);
        assert_whole(&profiler.finish().unwrap());
    });
    let outcome = program
        .on(level)
        .env("SIM_FAILING_COPIES", "1")
        .run()
        .success();
    assert_eq!((&*outcome.stdout, &*outcome.stderr), (LATE_TEXT, ""));
}

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Read for each batch of launches.
static LAUNCHING: RwLock<()> = RwLock::new(());

/// Starts threads that launch until the process exits, and returns once each has launched.
///
/// They go on through the profiler's and the SDK's exit handlers, and stop before the runtime's
/// destructors. No program may call HIP after those, with a profiler or without.
fn launch_until_exit(threads: usize, nanoseconds: u64) {
    let (launched, all_launched) = std::sync::mpsc::channel();
    for _ in 0..threads {
        let (stream, mut launched) = (gpu().stream().unwrap(), Some(launched.clone()));
        thread::spawn(move || {
            loop {
                let batch = LAUNCHING.read().unwrap();
                if IS_EXITING.load(SeqCst) {
                    drop(batch);
                    thread::sleep(Duration::MAX);
                }
                let _batch = rocprof::scope!("batch");
                // CUDA's calls fail once it is shutting down.
                (0..8).for_each(|_| drop(stream.spin(nanoseconds)));
                let _ = stream.synchronize();
                launched.take().map(|launched| launched.send(()));
            }
        });
    }
    assert_eq!(all_launched.iter().take(threads).count(), threads);
}

/// Has the launching threads stop at exit, before the handlers that were registered so far.
fn stop_launching_at_exit() {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    extern "C" fn stop() {
        if OWNER.load(SeqCst) == process::id() {
            IS_EXITING.store(true, SeqCst);
            drop(LAUNCHING.write());
        }
    }
    OWNER.store(process::id(), SeqCst);
    // SAFETY: the handler is a safe function.
    unsafe { libc::atexit(stop) };
}

/// Starts a profile for threads that [launch until exit](launch_until_exit).
fn start_for_launchers(level: Level) -> Profiler {
    let is_real_amd = level == Level::RealGpu && !is_nvidia();
    // A real HIP registers destructors as it starts, and so ahead of the profiler's handlers.
    if !is_real_amd {
        stop_launching_at_exit();
    }
    let (profiler, _) = start(builder());
    if is_real_amd {
        stop_launching_at_exit();
    }
    profiler
}

fn exiting_while_threads_launch_never_aborts(level: Level) {
    let program = Program::new(|| {
        let _profiler = start_for_launchers(level);
        launch_until_exit(3, 0);
        thread::sleep(Duration::from_micros(fastrand::u64(0..3000)));
        process::exit(3);
    });
    let runs = match level {
        Level::RealSdk => 500,
        Level::StandIn(_) | Level::CudaStandIn(_) => 50,
        Level::RealGpu => 5,
    };
    let program = program.on(level);
    for _ in 0..runs {
        let outcome = program.run().exited_with(3);
        let summary = summary_of(&outcome);
        assert_eq!(summary.runs()[0].conclusion.ending, Ending::Finished);
        assert!(summary.totals().dispatches >= 3 * 8, "{summary}");
    }
}

/// With the real SDK, its destructors block on a lock of HSA's that a thread of the parent held.
fn a_forked_child_ends_though_its_forced_exit_blocks_too(level: Level) {
    let program = Program::new(|| {
        extern "C" fn leave() {
            // SAFETY: it has no preconditions.
            unsafe { libc::_exit(6) }
        }
        extern "C" fn block() {
            thread::sleep(Duration::MAX);
        }
        // SAFETY: the handlers are safe functions. They come after the SDK's, `block` first.
        unsafe { (libc::atexit(leave), libc::atexit(block)) };
        let (_profiler, stream) = start(builder());
        stream.spin(FOR_EVER).unwrap();
        let mut status = 0;
        // SAFETY: the child only exits, and the status is a local.
        unsafe {
            match libc::fork() {
                0 => libc::exit(5),
                child => libc::waitpid(child, &mut status, 0),
            };
            libc::_exit(i32::from(libc::WEXITSTATUS(status) != 6));
        }
    });
    program.on(level).run().success();
}

fn forks_with_kernels_in_flight_neither_hang_nor_write(level: Level) {
    let program = Program::new(|| {
        static IS_CHILD: AtomicBool = AtomicBool::new(false);
        extern "C" fn leave_if_child() {
            if IS_CHILD.load(SeqCst) {
                // SAFETY: it has no preconditions.
                unsafe { libc::_exit(6) }
            }
        }
        // SAFETY: the handler is a safe function. It comes after the profiler's and the SDK's.
        unsafe { libc::atexit(leave_if_child) };
        let profiler = start_for_launchers(level);
        launch_until_exit(2, MILLISECOND / 4);
        let fork = |_| {
            thread::sleep(Duration::from_millis(1));
            // SAFETY: the child only makes markers and exits.
            let child = unsafe { libc::fork() };
            if child == 0 {
                IS_CHILD.store(true, SeqCst);
                drop(rocprof::scope!("in the child"));
                // SAFETY: this is `exit` as C calls it, with every handler.
                unsafe { libc::exit(5) };
            }
            child
        };
        // All are forked before any is awaited, as the SDK may wait a while for its parent's kernels.
        for child in (0..50).map(fork).collect::<Vec<_>>() {
            let mut status = 0;
            // SAFETY: the status is a local.
            assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
            assert!(
                libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == 6,
                "{status:#x}"
            );
        }

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let summary = profile.summary().unwrap();
        assert!(summary.runs().len() == 1 && summary.region("in the child").is_none());
        assert!(summary.runs()[0].conclusion.damage.is_empty());
        let mut launches: Vec<_> = (kernels(&profile).iter())
            .map(|it| it.launch.as_ref().unwrap().id)
            .collect();
        launches.sort_unstable();
        assert!(
            launches.len() >= 16 && launches.is_sorted_by(|a, b| a < b),
            "a kernel is repeated"
        );
        assert_eq!(std::fs::read_dir(".").unwrap().count(), 1);
    });
    // A child can meet a lock of the real SDK's that its parent held, and then ends within 135 s.
    let program = program.time_limit(Duration::from_secs(200));
    program.on(level).run().success();
}
