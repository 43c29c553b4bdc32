//! Agents, and their device numbers under masks.

use std::path::Path;
use std::process::Command;

use rocprof::model::{AgentKind, Argument};
use test_support::{Level, Program};

use super::shared_data;
use crate::harness::*;

scenarios!([every_generation, real_sdk] { masks_give_each_gpu_its_device_number });

/// Prints the node that a kernel on device 0 ran on, and then the nodes of all devices in order.
fn print_devices() {
    let (profiler, stream) = start(builder());
    stream.empty().unwrap();
    let profile = profiler.finish().unwrap();
    let mut agents = profile.summary().unwrap().runs()[0].agents.clone();
    let gpus = agents.iter().filter(|agent| agent.kind == AgentKind::Gpu);
    assert!(gpus.clone().zip(0..).all(|(gpu, index)| gpu.index == index));
    assert!(
        gpus.clone()
            .all(|gpu| Argument::find(&gpu.properties, "simd_count").is_some())
    );
    print!(
        "{} agents, ran on {}, devices",
        agents.len(),
        kernels(&profile)[0].agent.node
    );
    agents.retain(|agent| agent.runtime_index.is_some());
    agents.sort_by_key(|agent| agent.runtime_index);
    agents.iter().for_each(|agent| print!(" {}", agent.node));
}

fn with_masks(program: &Program, rocr: Option<&str>, hip: Option<&str>) -> String {
    let masks = [("ROCR_VISIBLE_DEVICES", rocr), ("HIP_VISIBLE_DEVICES", hip)];
    let set = masks
        .into_iter()
        .filter_map(|(name, mask)| Some((name, mask?)));
    let program = set.fold(program.clone(), |program, (name, mask)| {
        program.env(name, mask)
    });
    program.run().success().stdout
}

fn masks_give_each_gpu_its_device_number(level: Level) {
    let program = Program::new(print_devices).on_machine(level, "CCGGGG");
    for (rocr, hip, expected) in [
        (None, None, "ran on 2, devices 2 3 4 5"),
        (None, Some("2,1"), "ran on 4, devices 4 3"),
        (Some("3,0"), None, "ran on 5, devices 5 2"),
        (Some("3,0,1"), Some("2,0"), "ran on 3, devices 3 5"),
    ] {
        assert_eq!(
            with_masks(&program, rocr, hip),
            format!("6 agents, {expected}")
        );
    }
}

tests!(real_sdk_labels_the_real_machines_of_shared_data: "needs ../shared, and ROCm 7's rocprofiler-sdk and its headers in ROCM_PATH");

fn real_sdk_labels_the_real_machines_of_shared_data() {
    let program = Program::new(print_devices);
    let on = |agents: String, topology: &Path| {
        let program = program.clone().on_machine(Level::RealSdk, &agents);
        program.env("SIM_TOPOLOGY", topology)
    };
    let unpacked = |name: &str| {
        let folder = tempfile::tempdir().unwrap();
        let archive = shared_data(&format!("topology/{name}/topology.tar.gz"));
        let status = Command::new("tar")
            .arg("xf")
            .arg(archive)
            .current_dir(&folder)
            .status();
        assert!(status.unwrap().success());
        folder
    };

    let folder = unpacked("mi308-32-partitions");
    let partitions = on(format!("CC{}", "G".repeat(32)), folder.path());
    let found = with_masks(&partitions, Some("31,5,4"), Some("1,2,0"));
    assert_eq!(found, "34 agents, ran on 7, devices 7 6 33");

    let folder = unpacked("vega10");
    let old = on("CGG".into(), folder.path());
    assert_eq!(
        with_masks(&old, None, Some("1")),
        "3 agents, ran on 2, devices 2"
    );

    let lacking_files = on(
        format!("CC{}", "G".repeat(8)),
        &shared_data("topology/mi210-8gpu"),
    );
    assert_eq!(
        with_masks(&lacking_files, Some("6,7"), None),
        "10 agents, ran on 8, devices 8 9"
    );
}
