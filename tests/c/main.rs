//! C, C++ and Fortran programs that use the library.

mod installed;

use std::path::PathBuf;
use std::process::Command;

use rocprof::Profile;
use tempfile::{TempDir, tempdir};
use test_support::{
    Level, Toolkit, c_libraries, outline, rocm_path, root, shared_library, static_library,
    stdout_of, strict,
};

const CAPTURE: &str = "run.rocprof";
const MARKERS: [&str; 14] = [
    "request size=18446744073709551615",
    "step batch=-7 file=café",
    "step/embed",
    "step/embed/gemm",
    "step/attend",
    "step/attend/gemm",
    "step/early",
    "step/axpy alpha=0.5 fused=true",
    "step/axpy/worker",
    "outer",
    "outer/not \u{fffd} text size=18446744073709551615",
    "mark here",
    "mark there size=18446744073709551615",
    "plot loss 0.25",
];

fn source(name: &str) -> PathBuf {
    root().join("tests/c").join(name)
}

/// Finishes the compiler's command, and runs the program in a folder of its own.
fn build_and_run(compiler: &mut Command, variables: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    stdout_of(compiler.args(["-o", "program"]).current_dir(&folder));
    let mut program = Command::new(folder.path().join("program"));
    program
        .env("ROCPROF_RS_GPU", "none")
        .envs(variables.iter().copied());
    stdout_of(program.current_dir(&folder));
    folder
}

/// Runs the program that was built in `folder` again, and records it on the stand-in for CUDA.
fn outline_on_cuda(folder: &TempDir, toolkit: Toolkit) -> Vec<String> {
    let mut program = Command::new(folder.path().join("program"));
    program.envs(Level::CudaStandIn(toolkit).environment("G"));
    program.env("ROCPROF_RS_OUTPUT", CAPTURE);
    stdout_of(program.current_dir(folder));
    outline(folder.path().join(CAPTURE))
}

fn marks_everything(compiler: &str, language: &[&str], library: [String; 4]) {
    let mut compiler = strict(compiler);
    compiler
        .args(language)
        .arg(source("markers.c"))
        .args(["-x", "none"]);
    let folder = build_and_run(compiler.args(library), &[("ROCPROF_RS_OUTPUT", CAPTURE)]);
    let capture = folder.path().join(CAPTURE);
    assert_eq!(outline(&capture), MARKERS);

    let regions = Profile::open([capture]).unwrap().regions().unwrap();
    let mut kernels: Vec<_> = regions
        .iter()
        .filter_map(|it| it.path.given_name())
        .collect();
    kernels.sort_unstable();
    kernels.dedup();
    assert_eq!(kernels, ["axpy", "gemm"]);
}

#[test]
fn every_marker_works_through_the_shared_library() {
    marks_everything("cc", &["-std=c99"], shared_library());
}

#[test]
fn every_marker_works_through_the_static_library() {
    marks_everything(
        "cc",
        &["-std=c99", "-O2", "-Wl,--gc-sections"],
        static_library(),
    );
}

#[test]
fn a_program_that_never_uses_its_nvidia_gpu_ends_cleanly() {
    let libraries = Toolkit::Cuda13.install().join("lib");
    let linked = format!(
        "-Wl,--no-as-needed,-rpath,{0},{0}/libcupti.so.13,{0}/libcuda.so.1",
        libraries.display()
    );
    // Libraries are unloaded in the order in which they were linked.
    for cupti in [None, Some(linked)] {
        let mut compiler = strict("cc");
        compiler.arg(source("markers.c")).args(cupti);
        let folder = build_and_run(compiler.args(shared_library()), &[]);
        assert_eq!(outline_on_cuda(&folder, Toolkit::Cuda13), MARKERS);
    }
}

#[test]
fn disabled_markers_need_no_library() {
    let mut compiler = strict("cc");
    compiler
        .args(["-std=c99", "-DROCPROF_DISABLE", "-pthread"])
        .arg(source("markers.c"));
    let folder = build_and_run(&mut compiler, &[("ROCPROF_RS_OUTPUT", CAPTURE)]);
    assert!(!folder.path().join(CAPTURE).exists());
}

#[test]
fn profiles_are_steered_and_misuse_is_counted() {
    let folder = build_and_run(
        strict("cc").arg(source("control.c")).args(shared_library()),
        &[],
    );
    let outline = |name: &str| outline(folder.path().join(name));
    assert_eq!(
        outline("pauses.rocprof"),
        ["outer", "outer/first", "outer/second", "third"]
    );
    assert!(folder.path().join("pauses.pftrace").exists());
    assert_eq!(outline("flight.rocprof"), ["mark kept"]);
    assert_eq!(
        outline("steps.rocprof"),
        ["mark step", "plot step 1", "mark step"]
    );
    assert_eq!(
        outline("misuses.rocprof"),
        ["outer", "outer/inner", "mark mark n=2", "10 Misuses"]
    );
}

#[test]
#[ignore = "needs readelf and nm"]
fn outside_the_shared_library_has_a_soname_and_only_its_own_names() {
    let library = c_libraries().join("librocprof.so");
    assert!(
        stdout_of(Command::new("readelf").arg("-d").arg(&library)).contains("[librocprof.so.0]")
    );
    let symbols = stdout_of(
        Command::new("nm")
            .args(["-D", "--defined-only", "-j"])
            .arg(library),
    );
    let header = std::fs::read_to_string(root().join("rocprof-capi/include/rocprof.h")).unwrap();
    assert!(symbols.lines().any(|symbol| symbol == "rocprof_push"));
    for symbol in symbols.lines() {
        assert!(
            symbol.starts_with("rocprof_") && header.contains(&format!("{symbol}(")),
            "{symbol}"
        );
    }
}

#[test]
#[ignore = "needs gcc, clang and hipcc"]
fn outside_compilers_take_the_header_without_a_warning() {
    let c = ["-xc", "-Wshadow", "-Wconversion", "-Wstrict-prototypes"];
    let cpp = ["-xc++", "-Wshadow", "-Wconversion", "-Wcast-qual"];
    let dialects = [
        ("gcc", "-std=c99", c),
        ("gcc", "-std=c2x", c),
        ("clang", "-std=c99", c),
        ("g++", "-std=c++11", cpp),
        ("g++", "-std=c++20", cpp),
        ("clang++", "-std=c++11", cpp),
    ];
    for (compiler, standard, flags) in dialects {
        marks_everything(
            compiler,
            &[&[standard][..], &flags].concat(),
            shared_library(),
        );
        let mut disabled = strict(compiler);
        disabled
            .arg(standard)
            .args(flags)
            .args(["-DROCPROF_DISABLE", "-fsyntax-only"]);
        stdout_of(disabled.arg(source("markers.c")));
    }
    for mode in ["-UROCPROF_DISABLE", "-DROCPROF_DISABLE"] {
        let mut hipcc = strict("hipcc");
        hipcc.env_remove("ROCM_PATH");
        hipcc.args([
            "--offload-arch=gfx90a",
            "-Wno-pedantic",
            mode,
            "-c",
            "-o",
            "saxpy.o",
        ]);
        let folder = tempdir().unwrap();
        stdout_of(
            hipcc
                .arg(root().join("examples/hip/saxpy.cpp"))
                .current_dir(&folder),
        );
    }
}

#[test]
#[ignore = "needs rocprofiler-sdk's headers in ROCM_PATH"]
fn real_sdk_headers_go_beside_ours() {
    let mut compiler = strict("c++");
    compiler.args([
        "-xc++",
        "-std=c++17",
        "-fsyntax-only",
        "-D__HIP_PLATFORM_AMD__",
        "-isystem",
    ]);
    compiler
        .arg(rocm_path().join("include"))
        .arg(source("markers.c"));
    let folder = tempdir().unwrap();
    let theirs = "#pragma GCC system_header\n#include <rocprofiler-sdk/rocprofiler.h>\n\
        #include <rocprofiler-sdk/registration.h>\n#include <rocprofiler-sdk-roctx/roctx.h>\n";
    std::fs::write(folder.path().join("theirs.h"), theirs).unwrap();
    stdout_of(compiler.args(["-include", "theirs.h"]).current_dir(&folder));
}

#[test]
#[ignore = "needs NVTX's header and library in CUDA_TOOLKITS"]
fn outside_regions_are_forwarded_to_an_nvtx_tool() {
    let toolkits = std::env::var_os("CUDA_TOOLKITS").expect("CUDA_TOOLKITS lists no folder");
    let toolkit = std::env::split_paths(&toolkits).next().unwrap();
    let folder = build_and_run(
        strict("cc").arg(source("markers.c")).args(shared_library()),
        &[],
    );
    let mut compiler = strict("cc");
    compiler
        .args(["-shared", "-fPIC", "-o", "tool.so", "-isystem"])
        .arg(toolkit.join("include"));
    stdout_of(compiler.arg(source("nvtx_tool.c")).current_dir(&folder));

    let mut program = Command::new(folder.path().join("program"));
    program
        .current_dir(&folder)
        .env("LD_LIBRARY_PATH", toolkit.join("lib"));
    program
        .env("NVTX_INJECTION64_PATH", "./tool.so")
        .env("ROCPROF_RS_FORWARD", "nvtx");
    let heard = stdout_of(
        program
            .env("ROCPROF_RS_GPU", "none")
            .env("ROCPROF_RS_OUTPUT", CAPTURE),
    );
    let expected = "(step(embed(gemm))(attend(gemm))(early)(axpy))(step(axpy(worker)))\
        (outer(not \u{fffd} text[here])[there])";
    assert_eq!(heard, expected);
    assert_eq!(outline(folder.path().join(CAPTURE)), MARKERS);
}

#[test]
#[ignore = "needs NVTX's header in CUDA_TOOLKITS"]
fn outside_an_nvtx_range_that_is_popped_with_a_payload_does_not_stay_open() {
    let toolkits = std::env::var_os("CUDA_TOOLKITS").expect("CUDA_TOOLKITS lists no folder");
    let headers = std::env::split_paths(&toolkits)
        .next()
        .unwrap()
        .join("include");
    let mut compiler = strict("cc");
    compiler
        .arg("-isystem")
        .arg(headers)
        .arg(source("nvtx_payload.c"));
    let folder = build_and_run(compiler.args(shared_library()), &[]);
    for (toolkit, first) in [
        (Toolkit::Cuda13, "ncclCommInitRank"),
        (Toolkit::Cuda12, "mark ncclCommInitRank"),
    ] {
        let found = outline_on_cuda(&folder, toolkit);
        assert_eq!(found, [first, "step", "step/ncclAllReduce"]);
    }
}

#[test]
#[ignore = "needs gfortran"]
fn outside_fortran_marks_regions() {
    let mut compiler = strict("gfortran");
    compiler
        .args(["-std=f2008", "-fcheck=all"])
        .arg(root().join("rocprof-capi/include/rocprof.f90"));
    let folder = build_and_run(
        compiler.arg(source("module.f90")).args(shared_library()),
        &[],
    );
    let lines = [
        "solve",
        "solve/halo",
        "mark sent",
        "plot residual 0.5",
        "mark step",
    ];
    assert_eq!(outline(folder.path().join(CAPTURE)), lines);
    assert!(folder.path().join("run.pftrace").exists());
}
