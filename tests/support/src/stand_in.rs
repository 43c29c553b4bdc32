//! The stand-in for AMD's libraries, in each generation of their ABI.

use std::path::PathBuf;

use crate::libraries::{Builder, cached, sources};

/// A version of rocprofiler-sdk with an ABI of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// SDK 0.4.0.
    Rocm6_2,
    /// SDK 0.5.0.
    Rocm6_3,
    /// SDK 0.6.0.
    Rocm6_4,
    /// SDK 1.0.0, with its first headers.
    Rocm7_0,
    /// SDK 1.0.0, with its second.
    Rocm7_1,
    /// SDK 1.3.2.
    Rocm7_14,
    /// SDK 1.3.5.
    Rocm10,
    /// An invented 1.9.0, with other numbers for its kinds and longer records.
    LaterMinor,
    /// An invented 2.0.0.
    LaterMajor,
}

impl Generation {
    pub(crate) fn version(self) -> u32 {
        match self {
            Self::Rocm6_2 => 400,
            Self::Rocm6_3 => 500,
            Self::Rocm6_4 => 600,
            Self::Rocm7_0 | Self::Rocm7_1 => 10000,
            Self::Rocm7_14 => 10302,
            Self::Rocm10 => 10305,
            Self::LaterMinor => 10900,
            Self::LaterMajor => 20000,
        }
    }

    /// A ROCm installation of this generation. Like a runtime-only one, its `lib` folder has no
    /// unversioned name for the SDK.
    pub fn install(self) -> PathBuf {
        cached("stand-in", (self, include_str!("stand_in.rs")), |root| {
            let folder = &root.join("lib");
            std::fs::create_dir(folder).expect("a new folder");
            let definitions = root.join("share/rocprofiler-sdk");
            std::fs::create_dir_all(&definitions).expect("a new folder");
            std::fs::write(definitions.join("counter_defs.yaml"), "").expect("a new file");
            let mut flags = vec![
                format!("-DGENERATION={}", self.version()).into(),
                "-I".into(),
                sources().join("stand_in").into(),
            ];
            flags.extend((self == Self::Rocm7_0).then(|| "-DSHORT_UUID".into()));
            let builder = Builder { folder, flags };
            let major = self.version() / 10000;
            let register = "librocprofiler-register.so.0";
            builder.library(register, &["stand_in/register.c"], &[]);
            builder.library(
                &format!("librocprofiler-sdk-roctx.so.{major}"),
                &["stand_in/roctx.c"],
                &[register],
            );
            let sdk = [
                "stand_in/contexts.c",
                "stand_in/counters.c",
                "stand_in/driver_events.c",
                "stand_in/lean.c",
                "stand_in/inside.c",
                "stand_in/interposition.c",
                "stand_in/names.c",
                "stand_in/registration.c",
                "stand_in/replay.c",
                "stand_in/trace_hip.c",
                "stand_in/trace_hsa.c",
            ];
            builder.library(&format!("librocprofiler-sdk.so.{major}"), &sdk, &[]);
            builder.runtime(&[]);
        })
    }
}
