//! Decides which kernels and transfers go into the capture.

use std::sync::Arc;

use hashbrown::HashMap;
use regex_lite::Regex;
use rocprof_core::NameStyle;
use rocprof_core::model::{Agent, Dispatch, Kernel, Transfer};

use super::runs::Runs;
use crate::options::KernelFilter;

#[derive(Debug)]
pub(super) struct Filter {
    asked: KernelFilter,
    include: Option<Regex>,
    exclude: Option<Regex>,
    /// By kernel id: whether its name passes.
    verdicts: HashMap<u64, bool>,
    runs: Runs,
}

impl Filter {
    /// `None` if everything passes. The patterns were checked with the other options.
    pub(super) fn new(asked: &KernelFilter) -> Option<Self> {
        let (include, exclude) = asked.patterns().ok()?;
        (*asked != KernelFilter::default()).then(|| Self {
            asked: asked.clone(),
            include,
            exclude,
            verdicts: HashMap::new(),
            runs: Runs::default(),
        })
    }

    /// The notice that says which kernels were kept.
    pub(super) fn notice(&self) -> String {
        let KernelFilter {
            include,
            exclude,
            iterations,
            devices,
        } = &self.asked;
        let conditions = [
            include
                .as_ref()
                .map(|text| format!("names that match {text:?}")),
            exclude
                .as_ref()
                .map(|text| format!("names that do not match {text:?}")),
            (!iterations.is_empty()).then(|| format!("iterations {iterations:?}")),
            devices
                .as_ref()
                .map(|devices| format!("devices {devices:?}")),
        ];
        let conditions: Vec<_> = conditions.into_iter().flatten().collect();
        format!(
            "kernels were filtered, to keep {}",
            conditions.join(" and ")
        )
    }

    /// Whether a device that is kept can lose some of its work, and so look idle.
    pub(super) fn leaves_gaps(&self) -> bool {
        self.include.is_some() || self.exclude.is_some() || !self.asked.iterations.is_empty()
    }

    pub(super) fn counts_runs(&self) -> bool {
        !self.asked.iterations.is_empty()
    }

    pub(super) fn keeps_kernel(&mut self, kernel: &Kernel) -> bool {
        *self.verdicts.entry(kernel.id).or_insert_with(|| {
            let name = kernel.name(NameStyle::Demangled);
            let matches = |pattern: &Regex| pattern.is_match(&name);
            self.include.as_ref().is_none_or(matches) && !self.exclude.as_ref().is_some_and(matches)
        })
    }

    /// Notes the launch of a kernel that is kept, under the id that its work will come with.
    pub(super) fn launched(&mut self, launch: u64, kernel: &Arc<Kernel>) {
        if !self.asked.iterations.is_empty() {
            self.runs.launched(launch, Arc::clone(kernel));
        }
    }

    pub(super) fn withdraw(&mut self, launch: u64) {
        self.runs.withdraw(launch);
    }

    /// Call it once for each dispatch, as it counts them.
    pub(super) fn keeps_dispatch(&mut self, launch: Option<u64>, dispatch: &Dispatch) -> bool {
        if !self.keeps_agent(&dispatch.agent) || !self.keeps_kernel(&dispatch.kernel) {
            launch.into_iter().for_each(|launch| self.withdraw(launch));
            return false;
        }
        let ranges = &self.asked.iterations;
        ranges.is_empty() || {
            let run = self.runs.finished(launch, &dispatch.kernel);
            ranges.iter().any(|range| range.contains(&run))
        }
    }

    pub(super) fn keeps_transfer(&self, transfer: &Transfer) -> bool {
        let mut ends = transfer.source.iter().chain([&transfer.destination]);
        ends.any(|agent| self.keeps_agent(agent))
    }

    fn keeps_agent(&self, agent: &Agent) -> bool {
        let is_among =
            |devices: &Vec<u32>| agent.runtime_index.is_some_and(|n| devices.contains(&n));
        self.asked.devices.as_ref().is_none_or(is_among)
    }
}
