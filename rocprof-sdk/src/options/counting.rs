//! Which hardware counters to collect.

use std::path::PathBuf;
use std::time::Duration;

use rocprof_profile::counters::{Filter, Group, Item, Plan};

use super::declare::options;
use super::syntax::{Counters, Flag, List, Name, Optional, Path, Time};
use super::{first_fault, kernel_pattern};
use crate::Error;
use crate::common::invalid;

const MIN_SAMPLE_INTERVAL: Duration = Duration::from_micros(100);

options! {
    struct CounterOptions in counting {
        /// What `input` held when the options were checked. It may be a pipe, which reads only once.
        input_plan: Plan,
        /// As the legacy tool does. Only `ROCP_INPUT` sets it.
        prints_dispatches: bool,
        /// Whether the profile starts as a library loads, where no runtime may be started.
        is_at_load: bool,
    }

    /// Gives each dispatch these hardware counters. Kernels then run one at a time.
    ///
    /// Each is a vendor's counter or derived metric, a preset (`memory`, `cache`, `occupancy` or
    /// `roofline`), or `NAME=EXPRESSION`. If they do not fit the hardware together, they are split
    /// into groups, which take turns over each kernel's dispatches.
    ///
    /// ```
    /// let builder = rocprof::Profiler::builder().counters(["memory", "hits=TCC_HIT/TCC_REQ"]);
    /// ```
    pub fn counters(names: impl IntoIterator<Item: AsRef<str>>) { counters.extend(items(names)) }
    counters: Vec<String> as Counters;
    "Give each kernel these counters, such as memory,SQ_WAVES";

    /// Counts what an input file of rocprofv3's or the legacy rocprof's asks for, with its filters.
    ///
    /// It needs the cargo feature `counter-files`.
    pub fn input(path: impl Into<PathBuf>) { *input = Some(path.into()) }
    input: Option<PathBuf> as Optional<Path>;
    "Count what an input file of rocprofv3's or the legacy rocprof's asks for";

    /// Counts only the kernels launched in regions of these names, or in regions nested in them.
    pub fn counter_regions(names: impl IntoIterator<Item: Into<String>>) {
        regions.extend(names.into_iter().map(Into::into))
    }
    regions: Vec<String> as List<Name>;
    "Count only the kernels launched in these regions";

    /// Allows [`Profiler::measure`](crate::Profiler::measure).
    ///
    /// AMD's GPUs need it, or counters, in the process's first profile.
    pub fn measurable() { *is_measurable = true }
    is_measurable: bool as Flag;
    "Let the program call measure()";

    /// Samples these counters of each whole GPU, without serialising kernels. AMD only.
    pub fn device_counters(names: impl IntoIterator<Item: AsRef<str>>) {
        device_counters.extend(items(names))
    }
    device_counters: Vec<String> as Counters;
    "Sample these counters of each whole GPU (AMD)";

    /// How often device counters are sampled. The default is 10 ms.
    pub fn sample_interval(interval: Duration) { *sample_interval = interval }
    sample_interval: Duration as Time = Duration::from_millis(10);
    "How often to sample them";
}

impl CounterOptions {
    pub(super) fn read_input(&mut self) -> Result<(), Error> {
        let read = self.input.as_ref().map(Plan::read).transpose();
        self.input_plan = read.map_err(invalid)?.unwrap_or_default();
        Ok(())
    }

    /// Whether any dispatch may come to be counted.
    pub(crate) fn counts_dispatches(&self) -> bool {
        // An input file may ask only for a thread trace.
        self.is_measurable || !self.plan().is_ok_and(|plan| plan.groups.is_empty())
    }

    /// The input file's groups, and one more of the counters that were named.
    pub(crate) fn plan(&self) -> Result<Plan, Error> {
        let mut plan = self.input_plan.clone();
        if !self.counters.is_empty() {
            (plan.groups).push(Group::new(self.counters.clone(), Filter::default()));
        }
        check_plan(&plan).map(|()| plan)
    }

    pub(crate) fn device_items(&self) -> Result<Vec<Item>, Error> {
        let items = self.device_counters.iter().map(|it| it.parse());
        items.collect::<Result<_, _>>().map_err(invalid)
    }

    pub(super) fn fault(&self) -> Option<String> {
        if let Err(error) = self.plan().and(self.device_items()) {
            return Some(error.to_string());
        }
        first_fault(&[
            (
                !self.device_counters.is_empty() && self.counts_dispatches(),
                "device_counters and dispatches' counters need the same hardware: choose one",
            ),
            (
                !self.regions.is_empty() && self.counters.is_empty() && self.input.is_none(),
                "counter_regions needs counters, or an input file",
            ),
            (
                self.sample_interval < MIN_SAMPLE_INTERVAL,
                "sample_interval is under its limit of 100 µs",
            ),
        ])
    }
}

/// Refuses a plan that no GPU could count: one with a malformed item or pattern.
///
/// # Errors
/// It names the first such.
pub fn check_plan(plan: &Plan) -> Result<(), Error> {
    plan.items().map_err(invalid)?;
    let filters = plan.groups.iter().map(|group| &group.filter);
    let mut patterns = filters.flat_map(|filter| [&filter.include, &filter.exclude]);
    patterns.try_for_each(|pattern| kernel_pattern(pattern).map(drop))
}

/// Each text may hold several counters.
pub(super) fn items(names: impl IntoIterator<Item: AsRef<str>>) -> impl Iterator<Item = String> {
    names.into_iter().flat_map(|it| Item::split(it.as_ref()))
}
