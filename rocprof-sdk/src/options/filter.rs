//! Which kernels are kept.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use regex_lite::Regex;

use super::declare::options;
use super::first_fault;
use super::syntax::{List, Number, Optional, Pattern, Runs};
use crate::common::{Error, invalid};

options! {
    struct KernelFilter in filter {}

    /// Keeps only the kernels whose demangled name has a match for this regular expression.
    pub fn include_kernels(pattern: impl Into<String>) { *include = Some(pattern.into()) }
    include: Option<String> as Optional<Pattern>;
    "Keep only the kernels that match";

    /// Leaves out the kernels whose demangled name has a match for this regular expression.
    pub fn exclude_kernels(pattern: impl Into<String>) { *exclude = Some(pattern.into()) }
    exclude: Option<String> as Optional<Pattern>;
    "Leave out the kernels that match";

    /// Keeps only these runs of each kernel, counted from 1. Call it once for each range.
    pub fn kernel_iterations(range: impl RangeBounds<u64>) { iterations.push(runs(range)) }
    iterations: Vec<RangeInclusive<u64>> as List<Runs>;
    "Keep only these runs of each kernel, such as 1,5-8,100-";

    /// Keeps only the kernels and copies of these devices, numbered as HIP or CUDA numbers them.
    pub fn devices(numbers: impl IntoIterator<Item = u32>) {
        devices.get_or_insert_default().extend(numbers)
    }
    devices: Option<Vec<u32>> as Optional<List<Number<u32>>>;
    "Keep only these devices' work";
}

impl KernelFilter {
    /// What to include, and what to exclude.
    pub(crate) fn patterns(&self) -> Result<(Option<Regex>, Option<Regex>), String> {
        let compile = |option, pattern: &Option<String>| {
            let malformed = |error| format!("{option} is not a regular expression: {error}");
            let compiled = pattern.as_deref().map(Regex::new).transpose();
            compiled.map_err(malformed)
        };
        Ok((
            compile("include_kernels", &self.include)?,
            compile("exclude_kernels", &self.exclude)?,
        ))
    }

    pub(super) fn fault(&self) -> Option<String> {
        let has_empty_range = self.iterations.iter().any(RangeInclusive::is_empty);
        self.patterns().err().or(first_fault(&[(
            has_empty_range,
            "kernel_iterations has a range with no run: they count from 1",
        )]))
    }
}

/// Compiles a pattern of an input file's filter, in which an empty one stands for none.
pub(crate) fn kernel_pattern(pattern: &str) -> Result<Option<Regex>, Error> {
    let malformed = |error| invalid(format!("{pattern:?} is not a regular expression: {error}"));
    let compiled = (!pattern.is_empty()).then(|| Regex::new(pattern));
    compiled.transpose().map_err(malformed)
}

/// The first and the last of a range of a kernel's runs, which count from 1.
pub(super) fn runs(range: impl RangeBounds<u64>) -> RangeInclusive<u64> {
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
    first.max(1)..=last
}
