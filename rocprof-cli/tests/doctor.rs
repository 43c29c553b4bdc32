//! `rocprof-rs doctor`, on simulated machines.

use std::process::Command;

use test_support::{Generation, Level};

/// Its exit status, and what it printed with each run of spaces as one.
fn doctor(level: Level, agents: &str, variables: &[(&str, &str)]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocprof-rs"));
    for mask in ["ROCR", "HIP", "CUDA"] {
        command.env_remove(format!("{mask}_VISIBLE_DEVICES"));
    }
    command
        .envs(level.environment(agents))
        .envs(variables.iter().copied());
    let output = command.arg("doctor").current_dir(&folder).output().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    let text = String::from_utf8(output.stdout).unwrap();
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    (output.status.code().unwrap(), words.join(" "))
}

#[track_caller]
fn assert_says((status, text): (i32, String), expected_status: i32, lines: &[&str]) {
    for line in lines {
        assert!(text.contains(line), "no {line:?} in:\n{text}");
    }
    assert_eq!(status, expected_status, "{text}");
}

fn names_the_sdk_and_the_agents(level: Level, preloaded: &str) {
    let variables = [
        ("LD_PRELOAD", preloaded),
        ("HIP_VISIBLE_DEVICES", "1"),
        ("ROCPROF_RS_OUTPUT", "never.rocprof"),
    ];
    let lines = [
        "AMD: ready to trace",
        "ok driver /dev/kfd can be opened",
        "ok SDK rocprofiler-sdk 1.",
        "/lib/librocprofiler-sdk.so.1",
        "HIP_RUNTIME_API",
        "GPU 0, node 1: Simulated GPU (gfx942), hidden from HIP",
        "GPU 1, node 2: Simulated GPU (gfx942), HIP device 0",
        "ok device /dev/dri/renderD129 can be opened",
    ];
    assert_says(doctor(level, "CGG", &variables), 0, &lines);
}

#[test]
fn stand_in_is_ready() {
    names_the_sdk_and_the_agents(Level::StandIn(Generation::Rocm7_1), "libdriver.so");
}

#[test]
#[ignore = "needs rocprofiler-sdk and its headers in ROCM_PATH"]
fn real_sdk_is_ready() {
    names_the_sdk_and_the_agents(Level::RealSdk, "libtopology.so:libdriver.so");
}

#[test]
fn stand_in_faults_each_come_with_a_fix() {
    let level = Level::StandIn(Generation::Rocm6_2);
    let driver = ("LD_PRELOAD", "libdriver.so");
    let rival = [driver, ("ROCP_TOOL_LIBRARIES", "libother.so")];
    let lines = ["FAULT other tools ROCP_TOOL_LIBRARIES loads libother.so\n fix run without"];
    assert_says(doctor(level, "CG", &rival), 1, &lines);

    let denied = [driver, ("SIM_DRIVER_DENIED", "1")];
    let lines = ["FAULT driver /dev/kfd: Permission denied (os error 13)\n fix join the groups"];
    assert_says(doctor(level, "CG", &denied), 1, &lines);

    let hidden = [driver, ("ROCR_VISIBLE_DEVICES", "4")];
    let lines = ["FAULT masks every GPU is hidden from HIP\n fix correct or unset"];
    assert_says(doctor(level, "CG", &hidden), 1, &lines);
}

#[test]
fn stand_in_of_a_later_major_version_is_a_fault() {
    let (_, text) = doctor(Level::StandIn(Generation::LaterMajor), "CG", &[]);
    assert!(
        text.contains("the ABI of version 2.0.0 is unknown\n fix update rocprof"),
        "{text}"
    );
}
