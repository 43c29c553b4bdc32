//! Definitions shared by the importers and exporters of AMD's formats.

// Each format is a cargo feature, and uses only part of this module.
#![cfg_attr(not(feature = "import"), allow(dead_code))]

pub(crate) mod agent;
pub(crate) mod extras;
pub(crate) mod memory;
#[cfg(feature = "rocpd")]
pub(crate) mod sqlite;
#[cfg(feature = "rocpd")]
pub(crate) mod tables;

use rocprof_core::model::RegionId;

pub(crate) const PROFILER: &str = "rocprofv3";
pub(crate) const JSON_ROOT: &str = "rocprofiler-sdk-tool";

pub(crate) const DISPATCH: &str = "KERNEL_DISPATCH";
pub(crate) const COPY: &str = "MEMORY_COPY";
pub(crate) const MARKER: &str = "MARKER_CORE_RANGE_API";

pub(crate) const MARK: &str = "roctxMarkA";
pub(crate) const THREAD_RANGE: &str = "roctxThreadRangeA";
pub(crate) const PROCESS_RANGE: &str = "roctxProcessRangeA";

/// Whether a domain's records are ranges and marks. Before ROCm 7 it was `MARKER_CORE_API`.
pub(crate) fn is_marker(domain: &str) -> bool {
    domain.starts_with("MARKER_CORE")
}

/// rocprofv3's table for a domain's calls, such as `hip_api` for `HIP_RUNTIME_API`.
pub(crate) fn family(domain: &str) -> String {
    let word = domain.split('_').next().unwrap_or_default();
    let is_plain =
        (1..=16).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_alphanumeric());
    format!("{}_api", if is_plain { word } else { "other" }).to_ascii_lowercase()
}

/// The vendor's correlation ids stay below this bit. Ours, for marks and ranges, lie above.
const OWN_ID_BIT: u32 = 36;

/// The correlation id of a process's `number`th mark.
pub(crate) fn mark_id(number: u64) -> u64 {
    own_id(1, number)
}

/// The correlation id of a region's range.
pub(crate) fn range_id(region: RegionId) -> u64 {
    own_id(u64::from(region.thread) + 2, region.serial)
}

fn own_id(series: u64, number: u64) -> u64 {
    series << OWN_ID_BIT | number & ((1 << OWN_ID_BIT) - 1)
}
