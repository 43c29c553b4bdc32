//! What is traced besides kernels, and which kernels are kept.

use std::fmt;
use std::ops::{Bound, RangeBounds, RangeInclusive};

use regex_lite::Regex;

use super::Builder;

/// Something to trace besides kernels. See [`Builder::domains`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// Copies and fills.
    Copies,
    /// Other libraries' ROCTx or NVTX ranges and marks, as regions and marks.
    Markers,
    /// Device memory being taken and given back.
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
}

impl Domain {
    pub(super) const NAMES: &[(&str, Self)] = &[
        ("copies", Self::Copies),
        ("markers", Self::Markers),
        ("allocations", Self::Allocations),
        ("scratch", Self::Scratch),
        ("runtime_api", Self::RuntimeApi),
        ("compiler_api", Self::CompilerApi),
        ("driver_api", Self::DriverApi),
        ("collectives", Self::Collectives),
        ("driver_events", Self::DriverEvents),
    ];

    pub(super) fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_uppercase().replace(['-', ' '], "_");
        let mut known = Self::NAMES.iter();
        match known.find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
            Some((_, domain)) => Some(domain.clone()),
            None => name.ends_with("_API").then_some(Self::Named(name)),
        }
    }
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

/// A marker API that other profilers listen to. See [`Builder::forward`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Forward {
    /// AMD's, for rocprofv3.
    Roctx,
    /// NVIDIA's, for Nsight.
    Nvtx,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct KernelFilter {
    pub(crate) include: Option<String>,
    pub(crate) exclude: Option<String>,
    /// Empty for all.
    pub(crate) iterations: Vec<RangeInclusive<u64>>,
    pub(crate) devices: Option<Vec<u32>>,
}

impl KernelFilter {
    /// What to include, and what to exclude.
    pub(crate) fn patterns(&self) -> Result<(Option<Regex>, Option<Regex>), String> {
        let compile = |option, pattern: &Option<String>| {
            let malformed = |error| format!("{option} is no regular expression: {error}");
            let compiled = pattern.as_deref().map(Regex::new).transpose();
            compiled.map_err(malformed)
        };
        Ok((
            compile("include_kernels", &self.include)?,
            compile("exclude_kernels", &self.exclude)?,
        ))
    }
}

impl Builder {
    /// What to trace besides kernels, in place of the default: copies and markers.
    ///
    /// On AMD, a process can trace only the APIs that its first profile asked for.
    ///
    /// ```
    /// use rocprof::{Domain, Profiler};
    ///
    /// let builder = Profiler::builder().domains([Domain::Copies, Domain::RuntimeApi]);
    /// ```
    pub fn domains(mut self, domains: impl IntoIterator<Item = Domain>) -> Self {
        self.0.domains = domains.into_iter().collect();
        self
    }

    /// Keeps the arguments of the API calls that are traced.
    pub fn call_arguments(mut self) -> Self {
        self.0.call_arguments = true;
        self
    }

    /// Also sends each recorded region and mark to another profiler. Markers then cost more.
    pub fn forward(mut self, to: Forward) -> Self {
        self.0.forward = Some(to);
        self
    }

    /// Keeps only the kernels whose demangled name has a match for this regular expression.
    pub fn include_kernels(mut self, pattern: impl Into<String>) -> Self {
        self.0.filter.include = Some(pattern.into());
        self
    }

    /// Leaves out the kernels whose demangled name has a match for this regular expression.
    pub fn exclude_kernels(mut self, pattern: impl Into<String>) -> Self {
        self.0.filter.exclude = Some(pattern.into());
        self
    }

    /// Keeps only these runs of each kernel, counted from 1. Call it once for each range.
    pub fn kernel_iterations(mut self, range: impl RangeBounds<u64>) -> Self {
        let first = match range.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 1,
        };
        let last = match range.end_bound() {
            Bound::Included(&last) => last,
            Bound::Excluded(&after) => after.saturating_sub(1),
            Bound::Unbounded => u64::MAX,
        };
        self.0.filter.iterations.push(first..=last);
        self
    }

    /// Keeps only the kernels and copies of these devices, numbered as HIP or CUDA numbers them.
    pub fn devices(mut self, devices: impl IntoIterator<Item = u32>) -> Self {
        self.0.filter.devices = Some(devices.into_iter().collect());
        self
    }
}
