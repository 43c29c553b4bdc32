//! The command on the stand-in for CUPTI. This executable has no copy of the library, so its bodies
//! are unchanged programs.

#![allow(unsafe_code, reason = "these programs fork, and call NVTX")]

use std::ffi::{CStr, c_char, c_int};
use std::io::{self, Read, Write};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use example_gpu::{Gpu, Stream};
use libloading::Library;
use rocprof_profile::Profile;
use test_support::{Level, Outcome, Program, Toolkit, outline, stdout_of};

const STAND_IN: Level = Level::CudaStandIn(Toolkit::Cuda13);
const CAPTURE: &str = "run.rocprof";
const LAUNCHES: usize = 1000;

/// The `write_interval` outlasts any test, so a killed worker's events come only from recovery.
fn run(program: &Program, words: &[&str]) -> Program {
    let command = [env!("CARGO_BIN_EXE_rocprof-rs"), "run", "-o", CAPTURE];
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    let program = program.clone().on(STAND_IN).env("XDG_CACHE_HOME", cache);
    let program = program.env("ROCPROF_RS_WRITE_INTERVAL", "600s");
    program.under(command.iter().chain(words).chain(&["--"]))
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F: Copy>(library: &str, name: &str) -> F {
    // SAFETY: the stand-in's initialisers are sound to run, and the type is the caller's promise.
    unsafe {
        let library = Box::leak(Box::new(Library::new(library).unwrap()));
        *library.get(name.as_bytes()).unwrap()
    }
}

const NVTX: &str = "libnvToolsExt.so.1";

fn in_range<T>(name: &CStr, body: impl FnOnce() -> T) -> T {
    type Push = unsafe extern "C" fn(*const c_char) -> c_int;
    // SAFETY: this is its signature.
    unsafe { function::<Push>(NVTX, "nvtxRangePushA")(name.as_ptr()) };
    let result = body();
    // SAFETY: this is its signature.
    unsafe { function::<extern "C" fn() -> c_int>(NVTX, "nvtxRangePop")() };
    result
}

fn new_stream() -> Stream {
    Gpu::open().unwrap().stream().unwrap()
}

/// Launches in a range called `work`, and then waits as `wait` does.
fn work(stream: &Stream, wait: fn(&Stream)) {
    in_range(c"work", || {
        (0..LAUNCHES).for_each(|_| stream.empty().unwrap());
        wait(stream);
    });
}

fn synchronize(stream: &Stream) {
    stream.synchronize().unwrap();
}

/// Forks two workers that run `body`. As a pool does, it ends each by SIGTERM once it has answered.
fn pool(body: impl Fn()) {
    let fork = |_| {
        let (answers, mut answer) = io::pipe().unwrap();
        // SAFETY: the program has no other thread that holds a lock.
        let worker = unsafe { libc::fork() };
        if worker == 0 {
            body();
            answer.write_all(b"done").unwrap();
            thread::sleep(Duration::from_secs(120));
            std::process::exit(1);
        }
        (worker, answers)
    };
    for (worker, mut answers) in [0, 1].map(fork) {
        answers.read_exact(&mut [0; 4]).unwrap();
        // SAFETY: the process is a child that has not been awaited.
        assert_eq!(unsafe { libc::kill(worker, libc::SIGTERM) }, 0);
        assert_eq!(status_of(worker), libc::SIGTERM);
    }
}

fn status_of(child: libc::pid_t) -> c_int {
    let mut status = 0;
    // SAFETY: the status is a local.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    status
}

/// The outline of each capture, in sorted order, with each run of equal lines as one.
fn outlines(outcome: &Outcome) -> Vec<String> {
    let summarise = |lines: Vec<String>| {
        let runs = lines.chunk_by(|a, b| a == b);
        Vec::from_iter(runs.map(|run| format!("{} {}", run.len(), run[0]))).join(", ")
    };
    let files = fs::read_dir(outcome.dir()).unwrap().flatten();
    let mut outlines: Vec<_> = files.map(|it| summarise(outline(it.path()))).collect();
    outlines.sort();
    outlines
}

const SETUP: &str = "1 setup";
const WORK: &str = "1 work, 1000 kernel empty in work";

#[test]
fn an_unchanged_program_has_its_ranges_and_kernels() {
    let marks_first = Program::new(|| {
        in_range(c"work", || {
            let stream = new_stream();
            (0..LAUNCHES).for_each(|_| stream.empty().unwrap());
        });
    });
    let starts_cuda_first = Program::new(|| work(&new_stream(), |_| {}));
    for program in [marks_first, starts_cuda_first] {
        let outcome = run(&program, &[]).run().success();
        assert_eq!(outlines(&outcome), [WORK], "{}", outcome.stderr);
    }
}

#[test]
fn cupti_is_loaded_only_when_cuda_starts() {
    let program = Program::new(|| {
        let has_cupti = || {
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            maps.contains("libcupti")
        };
        in_range(c"setup", || assert!(!has_cupti()));
        new_stream();
        assert!(has_cupti());
    });
    assert_eq!(outlines(&run(&program, &[]).run().success()), [SETUP]);
}

#[test]
fn workers_forked_after_a_range_keep_their_kernels() {
    let program = Program::new(|| {
        in_range(c"setup", || {});
        let fork = |marks_first| {
            // SAFETY: the program has no other thread that holds a lock.
            let worker = unsafe { libc::fork() };
            if worker == 0 {
                if marks_first {
                    in_range(c"load", || {});
                }
                work(&new_stream(), |_| {});
                std::process::exit(0);
            }
            worker
        };
        assert_eq!([false, true].map(fork).map(status_of), [0, 0]);
    });
    let outcome = run(&program, &[]).run().success();
    let expected = [&format!("1 load, {WORK}"), SETUP, WORK];
    assert_eq!(outlines(&outcome), expected, "{}", outcome.stderr);
}

#[test]
fn workers_that_wait_and_are_terminated_keep_their_kernels() {
    fn copy_to_host(_: &Stream) {
        type Allocate = unsafe extern "C" fn(*mut usize, usize) -> c_int;
        type Copy = unsafe extern "C" fn(*mut u32, usize, usize) -> c_int;
        let (cuda, mut memory) = ("libcuda.so.1", 0);
        // SAFETY: these are their signatures, and both ends have four bytes.
        unsafe {
            assert_eq!(
                function::<Allocate>(cuda, "cuMemAlloc_v2")(&mut memory, 4),
                0
            );
            assert_eq!(
                function::<Copy>(cuda, "cuMemcpyDtoH_v2")(&mut 0, memory, 4),
                0
            );
        }
    }
    let program = Program::new(|| {
        let wait: fn(&Stream) = match &*env::var("WAIT").unwrap() {
            "stream" => synchronize,
            "device" => |_| Gpu::open().unwrap().synchronize().unwrap(),
            _ => copy_to_host,
        };
        in_range(c"setup", || {});
        pool(|| work(&Gpu::open().unwrap().default_stream(), wait));
    });
    for wait in ["stream", "device", "copy"] {
        let outcome = run(&program, &[]).env("WAIT", wait).run().success();
        assert_eq!(outlines(&outcome), [SETUP, WORK, WORK], "{wait}");
        let kernels = Profile::open([outcome.dir()])
            .unwrap()
            .dispatches()
            .unwrap();
        assert!(kernels.iter().all(|it| it.agent.name == "Simulated GPU"));
    }
}

#[test]
fn workers_of_a_parent_that_marks_nothing_keep_their_kernels() {
    let program = Program::new(|| pool(|| work(&new_stream(), synchronize)));
    let outcome = run(&program, &[]).run().success();
    assert_eq!(outlines(&outcome), [WORK, WORK], "{}", outcome.stderr);
}

#[test]
fn a_terminated_worker_keeps_the_stream_that_it_waited_for_while_another_runs() {
    let program = Program::new(|| {
        pool(|| {
            let (stream, busy) = (new_stream(), new_stream());
            busy.spin(u64::MAX / 2).unwrap();
            work(&stream, synchronize);
        });
    });
    let outcome = run(&program, &[]).run().success();
    assert_eq!(outlines(&outcome), [WORK, WORK], "{}", outcome.stderr);
    let summary = Profile::open([outcome.dir()]).unwrap().summary().unwrap();
    assert_eq!(summary.totals().unfinished_launches, 2);
}

#[test]
fn a_stream_has_its_name_whichever_of_nvtx_and_cuda_starts_first() {
    let program = Program::new(|| {
        type Name = unsafe extern "C" fn(usize, *const c_char);
        if env::var("FIRST").unwrap() == "nvtx" {
            in_range(c"setup", || {});
        }
        let stream = new_stream();
        // SAFETY: this is its signature.
        unsafe {
            function::<Name>(NVTX, "nvtxNameCuStreamA")(stream.handle(), c"compute".as_ptr())
        };
        stream.empty().unwrap();
    });
    for first in ["cuda", "nvtx"] {
        let outcome = run(&program, &[]).env("FIRST", first).run().success();
        let kernels = Profile::open([outcome.dir()])
            .unwrap()
            .dispatches()
            .unwrap();
        let name = kernels[0].stream.as_ref().unwrap().name.get();
        assert_eq!(&*name, "compute", "{first} first");
    }
}

#[test]
fn counters_are_checked_and_read_once_cuda_has_started() {
    const WARPS: &str = "sm__warps_launched.sum";
    let program = Program::new(|| in_range(c"work", || new_stream().empty().unwrap()));
    for (counter, counted) in [(WARPS, 1), ("sm__no_such.sum", 0)] {
        let outcome = run(&program, &["--counters", counter]).run().success();
        let summary = Profile::open([outcome.dir()]).unwrap().summary().unwrap();
        let totals = summary.totals();
        assert_eq!((totals.dispatches, totals.counted_dispatches), (1, counted));
        let is_refused = outcome.stderr.contains("runs on without counters");
        assert_eq!(is_refused, counted == 0, "{}", outcome.stderr);
    }
}

/// What the command prints on a machine with two GPUs.
fn printed_by(toolkit: Toolkit, words: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocprof-rs"));
    command.envs(Level::CudaStandIn(toolkit).environment("CGG"));
    stdout_of(command.env_remove("CUDA_VISIBLE_DEVICES").args(words))
}

#[test]
fn doctor_names_the_driver_cupti_and_the_gpus() {
    for (toolkit, driver, cupti) in [
        (Toolkit::Cuda12, "supports CUDA 12.9", "libcupti.so.12"),
        (Toolkit::Cuda13, "supports CUDA 13.0", "libcupti.so.13"),
    ] {
        let text = printed_by(toolkit, &["doctor"]);
        for part in ["NVIDIA: ready", driver, cupti, "GPU 1: Simulated GPU"] {
            assert!(text.contains(part), "no {part:?} in:\n{text}");
        }
    }
}

#[test]
fn the_chips_metrics_are_listed_once() {
    let text = printed_by(Toolkit::Cuda13, &["counters", "list"]);
    assert_eq!(text.matches("sm__warps_launched.sum").count(), 1, "{text}");
    assert!(text.contains("warps launched"), "{text}");
}
