//! What the category of a rocpd event means.
//!
//! rocprofv3 uses the SDK's kinds, which are in capitals. rocprof-sys has its own, in lower case.

use crate::amd;

/// rocprof-sys's categories for the program's own functions and ranges.
const RANGES: [&str; 5] = ["host", "user", "python", "kokkos", "ompt"];
/// Its categories for the libraries that it wraps, other than those called `rocm_*_api`.
const LIBRARIES: [&str; 5] = ["mpi", "rccl", "pthread", "numa", "vaapi"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Category {
    /// Ranges and marks.
    Markers,
    /// API calls, with their domain.
    Calls(String),
    /// What has no place among our events, such as temperatures and sampled call stacks.
    Other,
}

impl Category {
    pub(super) fn of(name: &str) -> Self {
        if amd::is_marker(name) || name == "rocm_marker_api" || RANGES.contains(&name) {
            return Self::Markers;
        }
        if !is_of_rocprof_sys(name) {
            return Self::Calls(name.to_owned());
        }
        let api = name.strip_prefix("rocm_").filter(|it| it.ends_with("_api"));
        match api.or(LIBRARIES.contains(&name).then_some(name)) {
            Some(domain) => Self::Calls(domain.to_ascii_uppercase()),
            None => Self::Other,
        }
    }
}

pub(super) fn is_of_rocprof_sys(category: &str) -> bool {
    category.starts_with(|it: char| it.is_ascii_lowercase())
}
