//! Starting, flushing and finishing a profile.

use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, process, thread};

use rocprof::model::Ending;
use rocprof::{Builder, Context, ErrorKind, Format, Gpu, Profiler, Scope, mark, scope};
use test_support::{Program, isolated};

use crate::os;
use crate::recording::{
    CAPTURE, HOUR, Recording, builder, files_in, record, start, tick, wait_until,
};

#[test]
fn the_first_example_runs_as_written() {
    #[rocprof::region]
    fn step(batch: u32) {
        let _load = rocprof::scope!("load", batch = batch);
        gemm(4096, 4096, 4096);
        rocprof::mark!("step done");
        rocprof::plot!("loss", 0.31);
    }

    #[rocprof::profile_kernel(name = "gemm", flops = 2 * m * n * k)]
    fn gemm(m: u64, n: u64, k: u64) { /* launches kernels */
    }

    fn main() -> Result<(), rocprof::Error> {
        let profiler = Profiler::builder()
            .output("train.rocprof")
            .export(Format::Perfetto)
            .start()?;
        step(0);
        println!("{}", profiler.finish()?.summary()?);
        Ok(())
    }

    let run = isolated(|| main().unwrap());
    assert_eq!(files_in(run.dir()), ["train.pftrace", "train.rocprof"]);
    assert!(run.stdout.contains("gemm"), "{}", run.stdout);
    let paths = Recording::open(run.path("train.rocprof")).paths();
    assert_eq!(paths, ["step", "step/load", "step/load/gemm"]);
}

#[test]
fn off_is_off() {
    let run = isolated(|| {
        let state = || (os::thread_count(), os::open_file_count(), files_in("."));
        let before = state();
        let _scope = (scope!("scope", n = 1), Scope::named("named"));
        let _entered = Context::current().enter();
        mark!("mark");
        let _unstarted = Profiler::builder();
        assert_eq!(state(), before);
        let libraries = fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!libraries.contains("librocprofiler") && !libraries.contains("libcupti"));
    });
    assert_eq!((files_in(run.dir()).len(), &*run.stderr), (0, ""));
}

#[test]
fn a_finished_profile_can_be_queried() {
    isolated(|| {
        let profiler = start();
        tick(3);
        let profile = profiler.finish().unwrap();
        assert_eq!(profile.regions().unwrap().len(), 3);
        assert_eq!(profile.dispatches().unwrap().len(), 0);
        let summary = profile.summary().unwrap();
        assert_eq!(summary.region("tick").unwrap().calls(), 3);
        assert_eq!(summary.runs()[0].process().pid, process::id());
        let notes = summary.notes().join("\n");
        assert!(notes.contains("only the host was recorded"), "{notes}");
    });
}

#[test]
fn flush_writes_what_every_thread_has_recorded() {
    isolated(|| {
        let profiler = builder().write_interval(HOUR).start().unwrap();
        for round in 1..=20 {
            thread::spawn(|| tick(10)).join().unwrap();
            tick(5);
            profiler.flush().unwrap();
            assert_eq!(Recording::open(CAPTURE).finished("tick"), 15 * round);
        }
    });
}

#[test]
fn dropping_a_profiler_finishes_it_and_so_does_exit() {
    let dropped = Program::new(|| {
        let profiler = builder().export(Format::Perfetto).start().unwrap();
        tick(1);
        drop(profiler);
        os::exit_at_once(3);
    });
    let exited = Program::new(|| {
        let _profiler = builder().export(Format::Perfetto).start().unwrap();
        tick(1);
        process::exit(3);
    });
    for program in [dropped, exited] {
        let run = program.run().exited_with(3);
        assert_eq!(files_in(run.dir()), ["run.pftrace", CAPTURE]);
        let recording = Recording::open(run.path(CAPTURE));
        assert_eq!(recording.paths(), ["tick"]);
        assert_eq!(recording.conclusion.ending, Ending::Finished);
    }
}

#[test]
fn a_failing_status_is_noted() {
    let program = Program::new(|| process::exit(3)).env("ROCPROF_RS_OUTPUT", CAPTURE);
    let run = program.run().exited_with(3);
    let notices = Recording::open(run.path(CAPTURE)).conclusion.notices;
    assert!(notices.concat().contains("status 3"), "{notices:?}");
}

#[test]
fn profiles_follow_one_another_and_leave_nothing_behind() {
    isolated(|| {
        let state = || (os::thread_count(), os::open_file_count());
        let before = state();
        let profiles = (0..50).map(|count| {
            tick(1);
            let profiler = start();
            tick(count);
            profiler.finish().unwrap()
        });
        // Each can still be read after the next has taken its path.
        for (count, profile) in profiles.collect::<Vec<_>>().into_iter().enumerate() {
            assert_eq!(Recording::of(&profile).regions.len(), count);
        }
        assert_eq!(files_in("."), [CAPTURE]);
        wait_until(|| state() == before);
    });
}

#[test]
fn profiles_start_and_finish_while_other_threads_record() {
    isolated(|| {
        static IS_DONE: AtomicBool = AtomicBool::new(false);
        let work = || {
            while !IS_DONE.load(Relaxed) {
                let _outer = scope!("outer");
                let _inner = Scope::named("inner");
                thread::yield_now();
            }
        };
        let workers = [thread::spawn(work), thread::spawn(work)];
        for _ in 0..30 {
            let recording = record(thread::yield_now);
            for region in recording.regions {
                let path = region.path.to_string();
                assert!(
                    ["outer", "inner", "outer/inner"].contains(&&*path),
                    "{path}"
                );
            }
        }
        IS_DONE.store(true, Relaxed);
        workers.into_iter().for_each(|it| it.join().unwrap());
    });
}

#[test]
fn a_second_start_is_refused_and_the_first_goes_on() {
    isolated(|| {
        let recording = record(|| {
            let error = builder().output("second.rocprof").start().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::AlreadyRunning);
            assert!(error.to_string().contains(CAPTURE), "{error}");
            tick(1);
        });
        assert_eq!(recording.paths(), ["tick"]);
        assert_eq!(files_in("."), [CAPTURE]);
    });
}

#[test]
fn of_threads_that_start_at_once_one_succeeds() {
    isolated(|| {
        static ALL: Barrier = Barrier::new(8);
        let contend = || {
            ALL.wait();
            builder().start().ok()
        };
        let threads = [contend; 8].map(thread::spawn);
        let outcomes = threads.map(|thread| thread.join().unwrap());
        assert_eq!(outcomes.iter().flatten().count(), 1);
    });
}

#[test]
fn options_that_make_no_sense_are_refused_by_name() {
    isolated(|| {
        let never = rocprof::Schedule::record(0);
        let cases: [(Builder, &str); _] = [
            (builder().output(""), "empty"),
            (builder().output("run.pftrace"), "export"),
            (builder().buffer_size(u64::MAX), "buffer_size"),
            (builder().gpu(Gpu::None).require_gpu(), "require_gpu"),
            (builder().schedule(never), "schedule"),
            (builder().save_when_slower("step", HOUR), "keep_time"),
            (builder().keep_time(HOUR).rotate_size(1 << 20), "rotate"),
            (builder().rotate_keep(2), "rotate_size"),
            (builder().keep_size(0), "keep_size"),
            (builder().rotate_size(0), "rotate_size"),
            (builder().ranks([]), "ranks"),
        ];
        for (builder, named) in cases {
            let error = builder.start().expect_err(named);
            assert_eq!(error.kind(), ErrorKind::InvalidOption);
            assert!(error.to_string().contains(named), "{error}");
        }
        assert_eq!(files_in(".").len(), 0);
    });
}

#[test]
fn a_failed_export_is_an_error_and_leaves_the_capture() {
    isolated(|| {
        // Both of the names that it may take.
        fs::create_dir("run.pftrace").unwrap();
        fs::create_dir("run.rocprof.pftrace").unwrap();
        let profiler = builder().export(Format::Perfetto).start().unwrap();
        tick(1);
        let error = profiler.finish().unwrap_err();
        assert!(error.to_string().contains(".pftrace"), "{error}");
        assert_eq!(Recording::open(CAPTURE).paths(), ["tick"]);
    });
}

#[test]
fn an_error_from_main_reads_as_its_message() {
    isolated(|| {
        let error = builder().output("").start().unwrap_err();
        assert_eq!(format!("{error:?}"), error.to_string());
    });
}
