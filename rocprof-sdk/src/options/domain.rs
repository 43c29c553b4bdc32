use std::ffi::OsString;
use std::fmt;

use super::syntax::{Parsed, Syntax, displayed, one_of};

/// Something to trace besides kernels. See [`Builder::domains`](crate::Builder::domains).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// Copies and fills.
    Copies,
    /// Other libraries' ROCTx or NVTX ranges and marks, as regions and marks.
    Markers,
    /// Device memory being taken from the vendor's driver and given back. It implies `Tensors`.
    Allocations,
    /// Queues' scratch memory.
    Scratch,
    /// Calls to the HIP or CUDA runtime.
    RuntimeApi,
    /// The calls that hipcc generates.
    CompilerApi,
    /// Calls to HSA, or to the CUDA driver.
    DriverApi,
    /// Calls to RCCL.
    Collectives,
    /// The kernel driver's page migrations and queue evictions.
    DriverEvents,
    /// Any API that the installed rocprofiler-sdk lists, such as `ROCDECODE_API`.
    Named(String),
    /// What PyTorch's caching allocator hands out and takes back.
    Tensors,
    /// MPI calls, with their messages.
    Mpi,
    /// Kokkos's kernels, regions, copies, fences and views.
    Kokkos,
    /// OpenMP's parallel regions, waits and target regions.
    OpenMp,
}

impl Domain {
    pub(crate) const DEFAULT: [Self; 6] = [
        Self::Copies,
        Self::Markers,
        Self::Tensors,
        Self::Mpi,
        Self::Kokkos,
        Self::OpenMp,
    ];

    const NAMES: &[(&str, Self)] = &[
        ("copies", Self::Copies),
        ("markers", Self::Markers),
        ("tensors", Self::Tensors),
        ("mpi", Self::Mpi),
        ("kokkos", Self::Kokkos),
        ("openmp", Self::OpenMp),
        ("allocations", Self::Allocations),
        ("scratch", Self::Scratch),
        ("runtime_api", Self::RuntimeApi),
        ("compiler_api", Self::CompilerApi),
        ("driver_api", Self::DriverApi),
        ("collectives", Self::Collectives),
        ("driver_events", Self::DriverEvents),
    ];
}

/// As `ROCPROF_RS_DOMAINS` spells it.
impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Named(name) = self {
            return f.write_str(name);
        }
        let known = Self::NAMES.iter().find(|(_, domain)| domain == self);
        f.write_str(known.map_or("", |(name, _)| name))
    }
}

impl Syntax for Domain {
    type Value = Self;
    const CAN_BE_NONE: bool = true;

    fn read(text: &str) -> Parsed<Self> {
        let name = text.to_ascii_uppercase().replace(['-', ' '], "_");
        let mut known = Self::NAMES.iter();
        match known.find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
            Some((_, domain)) => Ok(domain.clone()),
            None if name.ends_with("_API") => Ok(Self::Named(name)),
            None => Err(format!(
                "none, or for each item {}, or a vendor's name such as ROCDECODE_API",
                one_of(Self::NAMES.iter().map(|&(name, _)| name))
            )),
        }
    }

    fn write(domain: &Self) -> Option<OsString> {
        displayed(domain)
    }
}
