//! The stand-in for NVIDIA's driver and CUPTI, in each major version.

use std::fs;
use std::path::PathBuf;

use crate::libraries::{Builder, cached};

/// A version of CUDA whose CUPTI has records and buffers of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Toolkit {
    /// CUDA 12.9, whose threads share one activity buffer.
    Cuda12,
    /// CUDA 13.0, with a buffer for each thread and longer kernel records.
    Cuda13,
}

impl Toolkit {
    /// An installation of this version. Its `lib` folder also has the driver, a copy of NVTX, and
    /// `libdriver_files.so` to preload.
    pub fn install(self) -> PathBuf {
        cached("toolkit", (self, include_str!("toolkit.rs")), |root| {
            const DRIVER: &str = "libcuda.so.1";
            let folder = &root.join("lib");
            fs::create_dir(folder).expect("a new folder");
            let version = match self {
                Self::Cuda12 => 12090,
                Self::Cuda13 => 13000,
            };
            let flags = vec![format!("-DCUDA_VERSION={version}").into()];
            let builder = Builder { folder, flags };
            let driver = [
                "common/cpu_kernels.c",
                "common/host.c",
                "cuda/api.c",
                "cuda/device.c",
                "cuda/graph.c",
                "cuda/kernel.c",
                "cuda/memory.c",
                "cuda/stream.c",
            ];
            let cupti = [
                "common/host.c",
                "cupti/activity.c",
                "cupti/buffers.c",
                "cupti/callbacks.c",
                "cupti/library.c",
                "cupti/metrics.c",
                "cupti/nvtx_tool.c",
                "cupti/pc_sampling.c",
                "cupti/range_profiler.c",
            ];
            builder.library(DRIVER, &driver, &[]);
            let name = format!("libcupti.so.{}", version / 1000);
            builder.library(&name, &cupti, &[DRIVER]);
            builder.library("libnvToolsExt.so.1", &["cuda/nvtx.c"], &[]);
            builder.library("libdriver_files.so", &["cuda/driver_files.c"], &[]);
        })
    }
}

/// What `/proc/driver/nvidia` holds on a machine with a GPU for each G of `agents`.
pub(crate) fn driver_folder(agents: &str) -> PathBuf {
    cached("nvidia", (agents, include_str!("toolkit.rs")), |root| {
        for bus in (0xa0..).take(agents.matches('G').count()) {
            let gpu = root.join(format!("gpus/0000:{bus:02x}:00.0"));
            fs::create_dir_all(&gpu).expect("a new folder");
            fs::write(gpu.join("information"), "Model: \t\t Simulated GPU\n").expect("a new file");
        }
    })
}
