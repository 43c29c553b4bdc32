//! Why tracing does or does not work on this machine.

use std::env;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rocprof_core::model::{Agent, AgentKind, Argument};
use rocprof_sdk_sys::rocprofiler::Sdk;

use super::domains::Kinds;
use super::{agents, driver, locate};
use crate::gpu::Diagnosis;

const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";
const INSTALL: &str =
    "install rocprofiler-sdk from ROCm 6.2 or later, and set ROCM_PATH to that ROCm";
/// Variables through which other profilers get into a process.
const TOOL_VARIABLES: [&str; 3] = ["ROCP_TOOL_LIBRARIES", "HSA_TOOLS_LIB", "ROCP_TOOL_LIB"];

/// Whether the kernel's driver has a GPU that this process could open.
pub(super) fn driver_has_gpu() -> bool {
    let is_gpu = |node: PathBuf| {
        let properties = fs::read_to_string(node.join("properties")).unwrap_or_default();
        let mut counts = properties
            .lines()
            .filter_map(|line| line.strip_prefix("simd_count "));
        counts.any(|count| count.trim() != "0")
    };
    let mut nodes = fs::read_dir(TOPOLOGY).into_iter().flatten().flatten();
    Path::new(driver::DEVICE).exists() && nodes.any(|node| is_gpu(node.path()))
}

pub(super) fn diagnose() -> Diagnosis {
    let mut diagnosis = Diagnosis {
        vendor: "AMD",
        has_gpu: driver_has_gpu(),
        findings: Vec::new(),
    };
    check_device(&mut diagnosis, "driver", driver::DEVICE);
    match locate::sdk() {
        Ok(Some(sdk)) => check_sdk(&mut diagnosis, &sdk),
        Ok(None) => diagnosis.fault("SDK", format!("not in {}", locate::PLACES), INSTALL),
        Err((path, error)) => {
            let fix = match error {
                rocprof_sdk_sys::Error::UnknownVersion(_) => {
                    "update rocprof, or set ROCM_PATH to an earlier ROCm"
                }
                _ => INSTALL,
            };
            diagnosis.fault(
                "SDK",
                format!("{} cannot be used: {error}", path.display()),
                fix,
            );
        }
    }
    check_other_tools(&mut diagnosis);
    diagnosis
}

fn check_sdk(diagnosis: &mut Diagnosis, sdk: &Sdk) {
    let (version, path) = (sdk.version(), sdk.path().display());
    diagnosis.note("SDK", format!("rocprofiler-sdk {version} at {path}"));
    diagnosis.note("APIs", Kinds::of(sdk).apis().join(", "));
    let machine = match agents::query(sdk) {
        Ok(machine) => machine,
        Err(error) => return diagnosis.fault("agents", error.to_string(), INSTALL),
    };
    diagnosis.has_gpu |= machine.has_gpu();
    let agents = machine.numbered();
    for (_, agent) in &agents {
        diagnosis.note("agent", describe(agent));
        let minor = Argument::find(&agent.properties, "drm_render_minor");
        if let Some(minor) = minor.filter(|_| agent.runtime_index.is_some()) {
            check_device(diagnosis, "device", &format!("/dev/dri/renderD{minor}"));
        }
    }
    if !machine.has_gpu() {
        let fix = "load the amdgpu driver; in a container, pass it /dev/kfd and /dev/dri";
        diagnosis.fault("agents", "the SDK lists no GPU", fix);
    } else if agents
        .iter()
        .all(|(_, agent)| agent.runtime_index.is_none())
    {
        let fix =
            "correct or unset ROCR_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES";
        diagnosis.fault("masks", "every GPU is hidden from HIP", fix);
    }
}

fn describe(agent: &Agent) -> String {
    let Agent {
        name,
        node,
        architecture,
        ..
    } = agent;
    match (agent.kind, agent.runtime_index) {
        (AgentKind::Gpu, Some(device)) => {
            format!("{agent}, node {node}: {name} ({architecture}), HIP device {device}")
        }
        (AgentKind::Gpu, None) => {
            format!("{agent}, node {node}: {name} ({architecture}), hidden from HIP")
        }
        _ => format!("{agent}, node {node}: {name}"),
    }
}

fn check_device(diagnosis: &mut Diagnosis, subject: &'static str, path: &str) {
    match driver::open(path) {
        Ok(_) => diagnosis.note(subject, format!("{path} can be opened")),
        Err(error) => diagnosis.fault(subject, format!("{path}: {error}"), device_fix(&error)),
    }
}

fn device_fix(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::PermissionDenied => {
            "join the groups render and video (`sudo usermod -aG render,video $USER`), and log in again"
        }
        _ => "load the amdgpu driver; in a container, pass it /dev/kfd and /dev/dri",
    }
}

fn check_other_tools(diagnosis: &mut Diagnosis) {
    const FIX: &str = "run without that tool; or give it the regions, with ROCPROF_RS_GPU=none and \
        ROCPROF_RS_FORWARD=roctx";
    let set = TOOL_VARIABLES.iter().filter_map(|name| {
        let value = env::var_os(name).filter(|value| !value.is_empty())?;
        Some(format!("{name} loads {}", value.display()))
    });
    let exported = rocprof_sdk_sys::has_global_symbol(c"rocprofiler_configure")
        .then(|| "a preloaded library exports rocprofiler_configure".to_owned());
    let tools: Vec<_> = set.chain(exported).collect();
    if tools.is_empty() {
        diagnosis.note("other tools", "none");
    }
    for tool in tools {
        diagnosis.fault("other tools", tool, FIX);
    }
}
