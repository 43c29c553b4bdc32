//! A program, its plug-ins and the tool library, each with an instance of the library, share one profile.

#![allow(unsafe_code, reason = "it loads plug-ins")]

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use example_gpu::{Gpu, Stream};
use libloading::Library;
use rocprof::{Profile, Profiler};
use test_support::{
    Generation, Level, Program, c_libraries, outline, rocm_path, root, shared_library,
    static_library, stdout_of, strict,
};

const CAPTURE: &str = "run.rocprof";
const RUN: [&str; 5] = [env!("CARGO_BIN_EXE_rocprof-rs"), "run", "-o", CAPTURE, "--"];

/// Loads a plug-in, calls one of its functions, and unloads it before its markers have been read.
fn call(plugin: impl AsRef<OsStr>, function: &str, inside: extern "C" fn()) {
    // SAFETY: each plug-in's functions have this type.
    unsafe {
        let library = Library::new(plugin).unwrap();
        library
            .get::<extern "C" fn(extern "C" fn())>(function.as_bytes())
            .unwrap()(inside);
    }
}

extern "C" fn launch() {
    static STREAM: OnceLock<Stream> = OnceLock::new();
    let _host = rocprof::scope!("host");
    STREAM
        .get_or_init(|| Gpu::open().unwrap().stream().unwrap())
        .empty()
        .unwrap();
}

fn all_record_into_one_capture(level: Level, compiler: [&str; 2], rival: &[&str]) {
    let program = Program::new(|| {
        let _profiler = Profiler::builder().start().unwrap();
        let _main = rocprof::scope!("main");
        call(env::var_os("SHARED").unwrap(), "plug_in", launch);
        call(env::var_os("STATIC").unwrap(), "plug_in", launch);
        call(env::var_os("RUST").unwrap(), "mark_everything", launch);
        call(env::var_os("MARKED").unwrap(), "mark_everything", launch);
    });
    let folder = tempfile::tempdir().unwrap();
    let plugin = |name: &str, library| {
        let path = folder.path().join(name);
        let mut command = strict(compiler[0]);
        command
            .args([compiler[1], "-shared", "-fPIC"])
            .arg(root().join("rocprof-cli/tests/plugin.c"));
        stdout_of(
            command
                .args(["-x", "none"])
                .args(library)
                .arg("-o")
                .arg(&path),
        );
        path
    };
    let outcome = (program.on(level).env("XDG_CACHE_HOME", folder.path()))
        .env("SHARED", plugin("shared.so", shared_library()))
        .env("STATIC", plugin("static.so", static_library()))
        .env("RUST", c_libraries().join("libtest_plugin.so"))
        .env("MARKED", c_libraries().join("libtest_marked.so"))
        .under(RUN.iter().chain(rival))
        .run()
        .success();

    let c = [
        "main/c plugin from=c",
        "main/c plugin/c range",
        "main/c plugin/c push",
        "main/c plugin/c push/host",
        "kernel empty in main/c plugin/c push/host",
    ];
    let rust = [
        "main/rust plugin flops=6",
        "mark plugin mark text=é sign=-1 half=0.5 yes=true",
        "plot plugin plot 2",
        "main/rust plugin/plugin name",
        "main/rust plugin/plugin name/plugin_task",
        "main/rust plugin/plugin name/plugin_task/host",
        "kernel rust plugin in main/rust plugin/plugin name/plugin_task/host",
        "main/rust plugin/plugin name/host",
        "kernel rust plugin in main/rust plugin/plugin name/host",
    ];
    let expected = [&["main"][..], &c, &c, &rust, &rust, &["2 Misuses"]].concat();
    assert_eq!(outline(outcome.path(CAPTURE)), expected);
    assert_eq!(outcome.stderr.matches("capture: ").count(), 1);
}

#[test]
fn stand_in_all_record_into_one_capture() {
    all_record_into_one_capture(Level::StandIn(Generation::Rocm7_1), ["cc", "-xc"], &[]);
}

#[test]
#[ignore = "needs a C++ compiler, and rocprofiler-sdk and its headers in ROCM_PATH"]
fn real_sdk_all_record_into_one_capture() {
    all_record_into_one_capture(Level::RealSdk, ["c++", "-xc++"], &[]);
}

#[test]
#[ignore = "needs rocprofiler-sdk, its headers and rocprofv3 in ROCM_PATH"]
fn real_sdk_all_record_under_rocprofv3() {
    let rocprofv3 = rocm_path().join("bin/rocprofv3");
    let rival = [
        rocprofv3.to_str().unwrap(),
        "--kernel-trace",
        "-f",
        "csv",
        "-d",
        ".",
        "--",
    ];
    all_record_into_one_capture(Level::RealSdk, ["cc", "-xc"], &rival);
}

#[test]
fn a_plugin_can_run_the_profile() {
    extern "C" fn region() {
        let _host = rocprof::scope!("host");
    }
    let program = Program::new(|| {
        call(env::var_os("RUST").unwrap(), "run_a_profile", region);
        assert!(Path::new("guest.pftrace").exists());
    });
    let program = program.env("RUST", c_libraries().join("libtest_plugin.so"));
    let outcome = program.env("ROCPROF_RS_GPU", "none").run().success();
    assert_eq!(outline(outcome.path("guest.rocprof")), ["host"]);
}

#[test]
fn a_marked_library_that_was_loaded_before_the_recorder_is_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("late_recorder");
    let source = root().join("rocprof-cli/tests/late_recorder.c");
    stdout_of(strict("cc").arg(source).args(["-ldl", "-o"]).arg(&program));
    let plugins = ["libtest_marked.so", "libtest_plugin.so"].map(|it| c_libraries().join(it));
    let mut command = Command::new(program);
    command.args(plugins).env("ROCPROF_RS_GPU", "none");
    stdout_of(command.current_dir(&folder));
    assert_eq!(outline(folder.path().join("plugin.rocprof")), ["host"]);
}

#[test]
fn stand_in_run_records_a_program_that_has_only_markers() {
    let program = Program::new(|| {
        let marked = env::var_os("MARKED").unwrap();
        assert!(Command::new(marked).status().unwrap().success());
    });
    let folder = tempfile::tempdir().unwrap();
    let program = (program.on(Level::StandIn(Generation::Rocm7_1)))
        .env("XDG_CACHE_HOME", folder.path())
        .env("MARKED", c_libraries().join("marked"));
    let alone = program.clone().run().success();
    assert!(Profile::open([alone.dir()]).is_err());

    let outcome = program.under(RUN).run().success();
    let captures = fs::read_dir(outcome.dir()).unwrap().flatten();
    let captures = captures.filter(|it| it.path().extension().is_some_and(|it| it == "rocprof"));
    let recorded: Vec<_> = captures.flat_map(|it| outline(it.path())).collect();
    let expected = ["main", "main/step batch=3", "kernel empty in main/step"];
    assert_eq!(recorded, expected);
}
