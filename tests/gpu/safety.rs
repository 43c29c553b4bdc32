//! Deaths, hangs, exits and forks, with kernels in flight.

use std::time::{Duration, Instant};
use std::{mem, process, thread};

use rocprof::model::Ending;
use rocprof::profile::NameStyle;
use rocprof::{Profile, Summary};
use test_support::{Level, Outcome, Program};

use crate::harness::*;

scenarios!([stand_in, real_sdk, real_gpu] {
    sudden_death_keeps_finished_kernels_and_lists_the_others,
    a_profile_with_no_launch_is_finished_at_exit,
    a_kernel_that_never_ends_holds_up_neither_finish_nor_exit,
    exiting_while_threads_launch_never_aborts,
    forks_with_kernels_in_flight_neither_hang_nor_write,
});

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

fn a_kernel_that_never_ends_holds_up_neither_finish_nor_exit(level: Level) {
    const TIMEOUT: Duration = Duration::from_millis(300);
    let get_stuck = || {
        let (profiler, stream) = start(builder().finish_timeout(TIMEOUT));
        let _stuck = rocprof::scope!("stuck");
        stream.spin(FOR_EVER).unwrap();
        mem::forget(stream);
        profiler
    };
    let finishing = Program::new(|| {
        let (profiler, began) = (get_stuck(), Instant::now());
        profiler.finish().unwrap();
        assert!(began.elapsed() >= TIMEOUT);
        // SAFETY: the text is a C string. It stays in C's buffer until the process ends.
        unsafe { libc::printf(c"buffered".as_ptr()) };
        process::exit(7);
    });
    let exiting = Program::new(|| {
        let _profiler = get_stuck();
        process::exit(9);
    });
    let limit = Duration::from_secs(60);
    let finished = finishing.on(level).time_limit(limit).run().exited_with(7);
    assert_eq!(finished.stdout, "buffered");
    assert_only_the_spin_is_unfinished(&summary_of(&finished));
    let exited = exiting.on(level).time_limit(limit).run().exited_with(9);
    assert_only_the_spin_is_unfinished(&summary_of(&exited));
}

/// Starts threads that launch until the process ends, and returns once each has.
fn launch_for_ever(threads: usize, nanoseconds: u64) {
    let (launched, all_launched) = std::sync::mpsc::channel();
    for _ in 0..threads {
        let (stream, mut launched) = (gpu().stream().unwrap(), Some(launched.clone()));
        // Calls may fail once the runtime is shutting down.
        thread::spawn(move || {
            loop {
                let _batch = rocprof::scope!("batch");
                (0..8).for_each(|_| drop(stream.spin(nanoseconds)));
                let _ = stream.synchronize();
                launched.take().map(|launched| launched.send(()));
            }
        });
    }
    assert_eq!(all_launched.iter().take(threads).count(), threads);
}

fn exiting_while_threads_launch_never_aborts(level: Level) {
    let launch_and_exit = || {
        launch_for_ever(3, 0);
        thread::sleep(Duration::from_micros(fastrand::u64(0..3000)));
        process::exit(3);
    };
    let unprofiled = Program::new(launch_and_exit);
    let program = Program::new(|| {
        let _profiler = builder().start().unwrap();
        launch_and_exit();
    });
    let runs = match level {
        Level::RealSdk => 500,
        Level::StandIn(_) => 50,
        Level::RealGpu => 5,
    };
    let program = program.on(level);
    for _ in 0..runs {
        let mut outcome = program.run();
        // A real runtime's own exit handlers may crash under such a program, profiled or not.
        let is_runtimes_fault = level == Level::RealGpu
            && outcome.status.code() != Some(3)
            && (0..20).any(|_| unprofiled.run().status == outcome.status);
        if !is_runtimes_fault {
            outcome = outcome.exited_with(3);
        }
        let summary = summary_of(&outcome);
        assert_eq!(summary.runs()[0].conclusion.ending, Ending::Finished);
        assert!(summary.totals().dispatches >= 3 * 8, "{summary}");
    }
}

fn forks_with_kernels_in_flight_neither_hang_nor_write(level: Level) {
    let program = Program::new(|| {
        let profiler = builder().start().unwrap();
        launch_for_ever(2, MILLISECOND / 4);
        for _ in 0..200 {
            // SAFETY: the child only makes markers and exits.
            let child = unsafe { libc::fork() };
            if child == 0 {
                drop(rocprof::scope!("in the child"));
                // SAFETY: this is `exit` as C calls it, with every handler.
                unsafe { libc::exit(5) };
            }
            let mut status = 0;
            // SAFETY: the status is a local.
            assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
            assert!(
                libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == 5,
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
    program.on(level).run().success();
}
