//! Which hardware counters to collect.

use std::path::PathBuf;
use std::time::Duration;

use rocprof_profile::counters::{Filter, Group, Item, Plan};

use super::Builder;
use crate::Error;
use crate::counting::{check_plan, invalid};

const MIN_SAMPLE_INTERVAL: Duration = Duration::from_micros(100);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CounterOptions {
    pub(crate) counters: Vec<String>,
    pub(crate) input: Option<PathBuf>,
    /// Empty for all.
    pub(crate) regions: Vec<String>,
    pub(crate) is_measurable: bool,
    pub(crate) device_counters: Vec<String>,
    pub(crate) sample_interval: Duration,
    /// As the legacy tool does. Only `ROCP_INPUT` sets it.
    pub(crate) prints_dispatches: bool,
    /// Whether the profile starts as a library loads, where no runtime may be started.
    pub(crate) is_at_load: bool,
}

impl Default for CounterOptions {
    fn default() -> Self {
        Self {
            counters: Vec::new(),
            input: None,
            regions: Vec::new(),
            is_measurable: false,
            device_counters: Vec::new(),
            sample_interval: Duration::from_millis(10),
            prints_dispatches: false,
            is_at_load: false,
        }
    }
}

impl CounterOptions {
    /// Whether any dispatch may come to be counted.
    pub(crate) fn counts_dispatches(&self) -> bool {
        // An input file may ask only for a thread trace.
        self.is_measurable || !self.plan().is_ok_and(|plan| plan.groups.is_empty())
    }

    /// The input file's groups, and one more of the counters that were named.
    pub(crate) fn plan(&self) -> Result<Plan, Error> {
        let read = self.input.as_ref().map(Plan::read).transpose();
        let mut plan = read.map_err(invalid)?.unwrap_or_default();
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
        let faults = [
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
        ];
        let fault = faults.into_iter().find(|&(is_fault, _)| is_fault);
        fault.map(|(_, fault)| fault.to_owned())
    }
}

fn items(names: impl IntoIterator<Item: AsRef<str>>) -> impl Iterator<Item = String> {
    names.into_iter().flat_map(|it| Item::split(it.as_ref()))
}

impl Builder {
    /// Gives each dispatch these hardware counters. Kernels then run one at a time.
    ///
    /// Each is a vendor's counter or derived metric, a preset (`memory`, `cache`, `occupancy` or
    /// `roofline`), or `NAME=EXPRESSION`. If they do not fit the hardware together, they are split
    /// into groups, which take turns over each kernel's dispatches.
    ///
    /// ```
    /// let builder = rocprof::Profiler::builder().counters(["memory", "hits=TCC_HIT/TCC_REQ"]);
    /// ```
    pub fn counters(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.0.counting.counters.extend(items(names));
        self
    }

    /// Counts what an input file of rocprofv3's or the legacy rocprof's asks for, with its filters.
    ///
    /// It needs the cargo feature `counter-files`.
    pub fn input(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.counting.input = Some(path.into());
        self
    }

    /// Counts only the kernels launched in regions of these names, or in regions nested in them.
    pub fn counter_regions(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        (self.0.counting.regions).extend(names.into_iter().map(Into::into));
        self
    }

    /// Provides for [`Profiler::measure`](crate::Profiler::measure).
    ///
    /// AMD's GPUs need it, or counters, in the process's first profile.
    pub fn measurable(mut self) -> Self {
        self.0.counting.is_measurable = true;
        self
    }

    /// Samples these counters of each whole GPU, without serialising kernels. AMD only.
    pub fn device_counters(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.0.counting.device_counters.extend(items(names));
        self
    }

    /// How often device counters are sampled. The default is 10 ms.
    pub fn sample_interval(mut self, interval: Duration) -> Self {
        self.0.counting.sample_interval = interval;
        self
    }
}
