//! `rocprof-rs run`. This executable has no copy of the library, so its bodies are unchanged programs.

#![allow(unsafe_code, reason = "a program calls ROCTx")]

use std::ffi::c_char;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use example_gpu::Gpu;
use test_support::{
    Generation, Level, Outcome, Program, outline, rocm_path, root, stdout_of, strict,
};

const STAND_IN: Level = Level::StandIn(Generation::Rocm7_1);
const CAPTURE: &str = "run.rocprof";

/// `rocprof-rs run`, then `words`, then the program.
fn run(program: Program, words: &[&str]) -> Program {
    let command = [env!("CARGO_BIN_EXE_rocprof-rs"), "run"];
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    program
        .env("XDG_CACHE_HOME", cache)
        .under(command.iter().chain(words))
}

/// What is recorded of another executable.
fn outline_of(program: &[&Path], level: Level) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocprof-rs"));
    command
        .args(["run", "-o", CAPTURE])
        .args(program)
        .current_dir(&folder);
    stdout_of(
        command
            .envs(level.environment("CG"))
            .env("XDG_CACHE_HOME", folder.path()),
    );
    outline(folder.path().join(CAPTURE))
}

fn launch() {
    let stream = Gpu::open().unwrap().stream().unwrap();
    stream.empty().unwrap();
    stream.spin(20_000_000).unwrap();
    println!("launched");
}

fn captures(outcome: &Outcome) -> Vec<&str> {
    outcome
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("capture: "))
        .collect()
}

fn profiles_an_unchanged_program(level: Level) {
    let program = Program::new(|| {
        env::set_current_dir("/").unwrap();
        launch();
        std::process::exit(7);
    });
    let words = [
        "-o",
        CAPTURE,
        "--export",
        "rocpd",
        "--exclude-kernels",
        "empty",
        "--",
    ];
    let program = program.on(level).env("ROCPROF_RS_EXCLUDE_KERNELS", "spin");
    let outcome = run(program, &words).run().exited_with(7);
    assert_eq!(outcome.stdout, "launched\n");
    assert_eq!(outline(outcome.path(CAPTURE)), ["kernel spin in none"]);
    assert!(
        outcome.stderr.contains("spin") && outcome.path("run.db").exists(),
        "{}",
        outcome.stderr
    );
}

#[test]
fn stand_in_profiles_an_unchanged_program() {
    profiles_an_unchanged_program(STAND_IN);
}

#[test]
#[ignore = "needs rocprofiler-sdk and its headers in ROCM_PATH"]
fn real_sdk_profiles_an_unchanged_program() {
    profiles_an_unchanged_program(Level::RealSdk);
}

fn follows_children(level: Level) {
    let twice_at_once_then_again = r#""$@" & "$@"; wait; "$@""#;
    let words = [
        "--quiet",
        "-o",
        CAPTURE,
        "sh",
        "-c",
        twice_at_once_then_again,
        "sh",
    ];
    let outcome = run(Program::new(launch).on(level), &words).run().success();
    assert_eq!(outcome.stderr.matches("spin").count(), 0);
    assert_eq!(captures(&outcome).len(), 3, "{}", outcome.stderr);
    assert_eq!(fs::read_dir(outcome.dir()).unwrap().count(), 3);
    for capture in captures(&outcome) {
        assert_eq!(
            outline(capture),
            ["kernel empty in none", "kernel spin in none"]
        );
    }
}

#[test]
fn stand_in_follows_children() {
    follows_children(STAND_IN);
}

#[test]
#[ignore = "needs rocprofiler-sdk and its headers in ROCM_PATH"]
fn real_sdk_follows_children() {
    follows_children(Level::RealSdk);
}

#[test]
#[ignore = "needs rocprofiler-sdk, its headers and rocprofv3 in ROCM_PATH"]
fn real_sdk_records_beside_rocprofv3() {
    let program = Program::new(launch).on(Level::RealSdk);
    let rocprofv3 = rocm_path().join("bin/rocprofv3");
    let theirs = [
        rocprofv3.to_str().unwrap(),
        "--kernel-trace",
        "-f",
        "csv",
        "-d",
        ".",
        "-o",
        "v3",
        "--",
    ];
    let outcome = run(program, &[&["-o", CAPTURE, "--"][..], &theirs].concat())
        .run()
        .success();
    assert_eq!(
        outline(outcome.path(CAPTURE)),
        ["kernel empty in none", "kernel spin in none"]
    );
    let rows = fs::read_to_string(outcome.path("v3_kernel_trace.csv")).unwrap();
    assert_eq!(rows.matches("KERNEL_DISPATCH").count(), 2);
}

#[test]
fn a_tool_that_was_listed_already_is_loaded_too() {
    let folder = tempfile::tempdir().unwrap();
    let other = folder.path().join("libother.so");
    let source = root().join("rocprof-cli/tests/other_tool.c");
    let program = Program::new(launch).on(STAND_IN);
    let mut compiler = strict("cc");
    stdout_of(compiler.args(["-shared", "-o"]).arg(&other).arg(source));
    let program = program.env("ROCP_TOOL_LIBRARIES", &other);
    let outcome = run(program, &["-o", CAPTURE, "--"]).run().success();
    assert_eq!(outcome.stdout, "launched\nthe other tool was asked\n");
    assert_eq!(
        outline(outcome.path(CAPTURE)),
        ["kernel empty in none", "kernel spin in none"]
    );
}

/// As with PyTorch's wheels, only the program knows where its ROCm is.
#[test]
fn a_program_that_brings_its_own_rocm_gets_that_sdk_and_roctx() {
    let program = Program::new(|| {
        let stream = Gpu::open().unwrap().stream().unwrap();
        let process = libloading::os::unix::Library::this();
        // SAFETY: these are ROCTx's signatures.
        unsafe {
            let push = process.get::<unsafe extern "C" fn(*const c_char)>(b"roctxRangePushA");
            push.unwrap()(c"step".as_ptr());
            stream.empty().unwrap();
            process.get::<extern "C" fn()>(b"roctxRangePop").unwrap()();
        }
        let system = env::var("ROCM_PATH").unwrap();
        let loaded = fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!loaded.contains(&system), "{loaded}");
    });
    let program = program.on(Level::StandIn(Generation::Rocm10));
    let bundle = Generation::Rocm6_4.install().join("lib");
    let own_path = format!("LD_LIBRARY_PATH={}", bundle.display());
    let outcome = run(program, &["-o", CAPTURE, "env", &own_path]).run();
    let outcome = outcome.success();
    assert_eq!(
        outline(outcome.path(CAPTURE)),
        ["step", "kernel empty in step"]
    );
    let sdk = "rocprofiler-sdk 0.6.0";
    assert!(outcome.stderr.contains(sdk), "{}", outcome.stderr);
}

#[test]
fn a_signal_reaches_the_program_and_its_end_is_the_commands() {
    let program = Program::new(|| {
        launch();
        thread::sleep(Duration::from_secs(600));
    });
    let mut running = run(program.on(STAND_IN), &["-o", CAPTURE]).spawn();
    running.wait_for_stdout("launched");
    stdout_of(Command::new("sh").args(["-c", &format!("kill -TERM {}", running.id())]));
    let outcome = running.wait().killed_by(libc::SIGTERM);
    assert!(outcome.stderr.contains("cut short"), "{}", outcome.stderr);
}

#[test]
fn a_signal_that_was_ignored_stays_so() {
    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        r#"trap '' HUP; exec "$0" run sh -c 'kill -HUP $$; echo alive'"#,
    ]);
    shell
        .arg(env!("CARGO_BIN_EXE_rocprof-rs"))
        .env("XDG_CACHE_HOME", folder.path());
    assert_eq!(stdout_of(shell.current_dir(&folder)), "alive\n");
}

#[test]
fn paths_mean_the_same_wherever_the_program_goes() {
    let program = Program::new(|| {
        let variable = |name| env::var(name).unwrap();
        assert_eq!(variable("ROCPROF_RS_OUTPUT"), "{cwd}/run.rocprof");
        let trigger = env::current_dir().unwrap().join("save now");
        assert_eq!(Path::new(&variable("ROCPROF_RS_SAVE_TRIGGER")), trigger);
    });
    let program = program.env("ROCPROF_RS_SAVE_TRIGGER", "'save now'\r");
    let words = ["-o", "{cwd}/run.rocprof", "--keep-time", "1s"];
    run(program, &words).run().success();
}

#[test]
fn an_export_says_what_it_left_out() {
    let words = "--domains runtime_api --call-arguments --export csv --";
    let program = Program::new(launch).on(STAND_IN);
    let outcome = run(program, &Vec::from_iter(words.split(' ')))
        .run()
        .success();
    let is_note = |line: &str| line.contains("left out of csv") && line.contains("arguments");
    assert!(outcome.stderr.lines().any(is_note), "{}", outcome.stderr);
}

#[test]
fn a_program_that_uses_no_gpu_is_left_alone() {
    let outcome = run(Program::new(|| println!("plain")), &[]).run().success();
    assert_eq!(outcome.stdout, "plain\n");
    assert!(outcome.stderr.contains("nothing was recorded"));
    assert_eq!(fs::read_dir(outcome.dir()).unwrap().count(), 0);
}

#[test]
fn bad_usage_is_refused_before_the_program_runs() {
    let program = Program::new(|| fs::write("ran", "").unwrap());
    for (words, complaint) in [
        (&["--delay", "5"][..], "--delay=\"5\" is malformed"),
        (&["--rotate-keep", "2"], "needs rotate_size"),
        (&["-o", "no/folder/run.rocprof"], "there is no folder"),
        (&["-o", "missing/"], "there is no folder"),
        (&["-i", "/dev/null"], "--input must be a regular file"),
        (&["-o", "run.pftrace"], "end it in .rocprof"),
        (&["no such program"], "cannot run \"no such program\""),
    ] {
        let outcome = run(program.clone(), words).run().exited_with(2);
        assert!(outcome.stderr.contains(complaint), "{}", outcome.stderr);
        assert!(!outcome.path("ran").exists());
    }
}

#[test]
fn a_cache_that_others_can_write_is_not_used() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"mkdir -m 777 rocprof-rs; "$0" run sh -c 'echo "$CUDA_INJECTION64_PATH"'"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script, env!("CARGO_BIN_EXE_rocprof-rs")])
        .current_dir(&folder);
    let tool = stdout_of(
        shell
            .env("XDG_CACHE_HOME", folder.path())
            .env("HOME", folder.path()),
    );
    assert!(
        Path::new(&tool).starts_with(folder.path().join(".cache/rocprof-rs")),
        "{tool}"
    );
}

#[test]
#[ignore = "needs NVTX's header in CUDA_TOOLKITS"]
fn outside_nvtx_ranges_become_regions() {
    let toolkits = env::var_os("CUDA_TOOLKITS").expect("CUDA_TOOLKITS lists no folder");
    for toolkit in env::split_paths(&toolkits) {
        let folder = tempfile::tempdir().unwrap();
        let built = folder.path().join("nvtx");
        let mut compiler = strict("cc");
        compiler
            .arg("-isystem")
            .arg(toolkit.join("include"))
            .arg(root().join("rocprof-cli/tests/nvtx.c"));
        stdout_of(compiler.args(["-ldl", "-o"]).arg(&built));
        let lines = [
            "range",
            "outer",
            "outer/wide é",
            "outer/registered",
            "outer/overlapping",
            "outer/overlapping/inside",
            "mark moment",
        ];
        assert_eq!(outline_of(&[&built], Level::RealGpu), lines);
    }
}

fn the_python_example_marks_regions(level: Level) {
    let script = root().join("examples/python/regions.py");
    let lines = ["epoch", "epoch/load", "epoch/compute"].repeat(3);
    assert_eq!(outline_of(&["python3".as_ref(), &script], level), lines);
}

#[test]
#[ignore = "needs python3"]
fn outside_the_python_example_marks_regions() {
    the_python_example_marks_regions(STAND_IN);
}

#[test]
#[ignore = "needs python3, and rocprofiler-sdk and its headers in ROCM_PATH"]
fn real_sdk_the_python_example_marks_regions() {
    the_python_example_marks_regions(Level::RealSdk);
}
