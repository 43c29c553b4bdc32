//! What a GPU test can run on.

use std::env;
use std::ffi::OsString;

use crate::{Generation, Program, Toolkit, real_sdk, toolkit};

/// What plays the GPU's part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// A stand-in for AMD's SDK, over the simulated runtime. It needs only a C compiler.
    StandIn(Generation),
    /// A stand-in for NVIDIA's CUPTI, over a simulated driver. It too needs only a C compiler.
    CudaStandIn(Toolkit),
    /// The real SDK in `ROCM_PATH`, over the simulated runtime.
    RealSdk,
    /// Whatever GPU the machine has. Nothing is built, and no source is needed.
    RealGpu,
}

impl Level {
    /// Whether this is a simulated AMD GPU with an SDK older than `generation`'s.
    pub fn is_before(self, generation: Generation) -> bool {
        match self {
            Self::StandIn(own) => own < generation,
            Self::RealSdk => real_sdk::version() < generation.version(),
            Self::CudaStandIn(_) | Self::RealGpu => false,
        }
    }

    /// Whether the runtime is the simulated HIP.
    pub fn is_simulated_amd(self) -> bool {
        matches!(self, Self::StandIn(_) | Self::RealSdk)
    }

    /// Whether the GPU is AMD's emulator, under AMD's real libraries.
    pub fn is_emulated(self) -> bool {
        self == Self::RealGpu && env::var("LD_PRELOAD").is_ok_and(|it| it.contains("librocjitsu"))
    }

    /// The variables that put a process on this level. A simulated machine has a node for each
    /// letter of `agents`: C for a CPU, G for a GPU.
    pub fn environment(self, agents: &str) -> Vec<(&'static str, OsString)> {
        let agents_variable = ("SIM_AGENTS", agents.into());
        match self {
            Self::StandIn(generation) => {
                let root = generation.install();
                vec![
                    agents_variable,
                    ("LD_LIBRARY_PATH", root.join("lib").into()),
                    ("ROCM_PATH", root.into()),
                ]
            }
            Self::CudaStandIn(toolkit) => {
                let root = toolkit.install();
                vec![
                    agents_variable,
                    ("SIM_NVIDIA_PROC", toolkit::driver_folder(agents).into()),
                    ("LD_PRELOAD", root.join("lib/libdriver_files.so").into()),
                    ("LD_LIBRARY_PATH", root.join("lib").into()),
                    ("CUDA_HOME", root.into()),
                ]
            }
            Self::RealSdk => {
                let runtime = real_sdk::runtime();
                let path = env::join_paths([&runtime, &real_sdk::rocm_path().join("lib")]);
                vec![
                    agents_variable,
                    ("SIM_TOPOLOGY", real_sdk::topology(agents).into()),
                    ("LD_PRELOAD", runtime.join("libtopology.so").into()),
                    ("LD_LIBRARY_PATH", path.expect("paths without a colon")),
                ]
            }
            Self::RealGpu => Vec::new(),
        }
    }
}

impl Program {
    /// Runs the child on `level`. A simulated machine has one CPU and one GPU.
    pub fn on(self, level: Level) -> Self {
        self.on_machine(level, "CG")
    }

    /// As [`on`](Self::on) a simulated AMD GPU, with a `/dev/kfd` that opens and sends events.
    pub fn with_driver_on(self, level: Level) -> Self {
        let preloaded = match level {
            Level::RealSdk => "libtopology.so:libdriver.so",
            _ => "libdriver.so",
        };
        self.on(level).env("LD_PRELOAD", preloaded)
    }

    /// Runs the child on `level`, with the given [agents](Level::environment).
    pub fn on_machine(mut self, level: Level, agents: &str) -> Self {
        if level != Level::RealGpu {
            for mask in ["ROCR", "HIP", "CUDA"] {
                self = self.env_remove(format!("{mask}_VISIBLE_DEVICES"));
            }
        }
        let variables = level.environment(agents).into_iter();
        variables.fold(self, |program, (name, value)| program.env(name, value))
    }
}
