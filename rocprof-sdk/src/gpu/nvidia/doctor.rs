//! Why tracing does or does not work on this machine.

use std::env;
use std::fs::{self, OpenOptions};
use std::path::Path;

use rocprof_sdk_sys::cuda::Driver;

use super::{TOOL_VARIABLES, agents, boot_nanos, locate};
use crate::gpu::Diagnosis;

const INSTALL_DRIVER: &str = "install NVIDIA's driver; in a container, run it with `--gpus all`";

pub(super) fn diagnose() -> Diagnosis {
    let mut diagnosis = Diagnosis {
        vendor: "NVIDIA",
        has_gpu: locate::has_device_file(),
        findings: Vec::new(),
    };
    let mut files = locate::DEVICE_FILES.into_iter();
    let Some(file) = files.find(|file| Path::new(file).exists()) else {
        diagnosis.fault(
            "driver",
            format!("there is no {}", locate::DEVICE_FILES[0]),
            INSTALL_DRIVER,
        );
        return diagnosis;
    };
    if let Err(error) = OpenOptions::new().read(true).write(true).open(file) {
        let fix = format!("have this user given access to {file}");
        diagnosis.fault("driver", format!("{file} cannot be opened: {error}"), fix);
    }
    match Driver::open() {
        Ok(driver) => check_libraries(&mut diagnosis, &driver),
        Err(error) => diagnosis.fault("driver", error.to_string(), INSTALL_DRIVER),
    }
    list_gpus(&mut diagnosis);
    for name in TOOL_VARIABLES {
        if let Some(tool) = env::var_os(name).filter(|tool| !tool.is_empty()) {
            let text = format!("{name} loads {}", tool.display());
            diagnosis.fault("other tools", text, format!("unset {name}"));
        }
    }
    diagnosis
}

fn check_libraries(diagnosis: &mut Diagnosis, driver: &Driver) {
    if let Some((major, minor)) = driver.version() {
        diagnosis.note("driver", format!("supports CUDA {major}.{minor}"));
    }
    let cupti = match locate::cupti(driver) {
        Ok(cupti) => cupti,
        Err(reason) => return diagnosis.fault("CUPTI", reason, locate::INSTALL),
    };
    let found = format!("version {} at {}", cupti.version(), cupti.path().display());
    match cupti.subscribe(boot_nanos) {
        Ok(_) => diagnosis.note("CUPTI", found),
        Err(error) => diagnosis.fault("CUPTI", format!("{found}, but {error}"), locate::INSTALL),
    }
}

/// Reads the kernel driver's files, because asking CUDA would start it.
fn list_gpus(diagnosis: &mut Diagnosis) {
    let folders = fs::read_dir(agents::GPUS).into_iter().flatten().flatten();
    let mut folders: Vec<_> = folders.map(|folder| folder.path()).collect();
    folders.sort();
    for (index, folder) in folders.iter().enumerate() {
        let information = fs::read_to_string(folder.join("information")).unwrap_or_default();
        let model = information
            .lines()
            .find_map(|line| line.strip_prefix("Model:"));
        diagnosis.note(
            "agent",
            format!("GPU {index}: {}", model.unwrap_or("unknown").trim()),
        );
    }
    if let Some(mask) = env::var_os("CUDA_VISIBLE_DEVICES") {
        diagnosis.note("agent", format!("CUDA_VISIBLE_DEVICES is {mask:?}"));
    }
}
