//! Gives each kernel's dispatches the profile's passes in turn.

use std::ops::RangeInclusive;
use std::sync::Arc;

use hashbrown::HashMap;
use regex_lite::Regex;
use rocprof_profile::counters::{Filter, Item, Plan};

use super::{Pass, Passes, Unit};
use crate::Error;
use crate::common::invalid;
use crate::options::{KernelFilter, kernel_pattern};

#[derive(Debug)]
pub(super) struct Rotation {
    /// What the profile keeps at all.
    kept: CompiledFilter,
    groups: Vec<(CompiledFilter, Passes)>,
    interval: u64,
    dispatches: u64,
    kernels: HashMap<u64, KernelState>,
}

#[derive(Debug)]
struct KernelState {
    name: Arc<str>,
    /// Whether each group's patterns let it through.
    matches_name: Vec<bool>,
    runs: u64,
    /// How many of those were counted.
    counted: u64,
}

impl Rotation {
    /// Also returns what the profile's readers should know.
    pub(super) fn new(
        units: &[Arc<dyn Unit>],
        plan: &Plan,
        kept: &KernelFilter,
    ) -> Result<(Self, Vec<String>), Error> {
        let all = plan.items().map_err(invalid)?;
        let (mut groups, mut notices, mut rest) = (Vec::new(), Vec::new(), &all[..]);
        for group in &plan.groups {
            let items: &[Item] = rest.split_off(..group.counters.len()).unwrap_or_default();
            let mut passes = Passes::split(units, items, &all)?;
            notices.append(&mut passes.refusals);
            groups.push((CompiledFilter::new(&group.filter)?, passes));
        }
        if let count @ 2.. = groups
            .iter()
            .map(|(_, passes)| passes.most())
            .sum::<usize>()
        {
            notices.push(format!(
                "the counters form {count} groups, which take turns over each kernel's dispatches: \
                 each counter covers only some of them"
            ));
        }
        let mut filter = Filter::default();
        filter.include = kept.include.clone().unwrap_or_default();
        filter.exclude = kept.exclude.clone().unwrap_or_default();
        filter.iterations = kept.iterations.clone();
        filter.devices = kept.devices.clone().unwrap_or_default();
        let rotation = Self {
            kept: CompiledFilter::new(&filter)?,
            groups,
            interval: plan.interval.unwrap_or(1).max(1),
            dispatches: 0,
            kernels: HashMap::new(),
        };
        Ok((rotation, notices))
    }

    pub(super) fn name(&mut self, kernel: u64, name: impl FnOnce() -> String) -> Arc<str> {
        Arc::clone(&state_of(&mut self.kernels, &self.kept, &self.groups, kernel, name).name)
    }

    /// Notes a dispatch, and returns its pass if it is `wanted` and any group is for it.
    pub(super) fn next(
        &mut self,
        device: u32,
        kernel: u64,
        is_wanted: bool,
        name: impl FnOnce() -> String,
    ) -> Option<Arc<Pass>> {
        let dispatch = self.dispatches;
        self.dispatches += 1;
        if !is_wanted || !self.kept.has_device(device) {
            return None;
        }
        let state = state_of(&mut self.kernels, &self.kept, &self.groups, kernel, name);
        state.runs += 1;
        let (run, groups) = (state.runs, self.groups.iter().zip(&state.matches_name));
        let is_for =
            |filter: &CompiledFilter| filter.has_device(device) && filter.has_run(run, dispatch);
        let groups = groups.filter(|&((filter, _), &matches_name)| matches_name && is_for(filter));
        let mut passes = groups.flat_map(|((_, passes), _)| passes.of(device));
        let count = passes.clone().count() as u64;
        if count == 0 || !is_for(&self.kept) {
            return None;
        }
        let pass = passes
            .nth((state.counted / self.interval % count) as usize)
            .cloned();
        state.counted += 1;
        pass
    }
}

fn state_of<'a>(
    kernels: &'a mut HashMap<u64, KernelState>,
    kept: &CompiledFilter,
    groups: &[(CompiledFilter, Passes)],
    kernel: u64,
    name: impl FnOnce() -> String,
) -> &'a mut KernelState {
    kernels.entry(kernel).or_insert_with(|| {
        let name = name();
        let matches_name = groups
            .iter()
            .map(|(it, _)| kept.has_name(&name) && it.has_name(&name));
        KernelState {
            matches_name: matches_name.collect(),
            name: name.into(),
            runs: 0,
            counted: 0,
        }
    })
}

/// A filter, with its patterns compiled.
#[derive(Debug)]
struct CompiledFilter {
    filter: Filter,
    include: Option<Regex>,
    exclude: Option<Regex>,
}

impl CompiledFilter {
    fn new(filter: &Filter) -> Result<Self, Error> {
        Ok(Self {
            include: kernel_pattern(&filter.include)?,
            exclude: kernel_pattern(&filter.exclude)?,
            filter: filter.clone(),
        })
    }

    fn has_name(&self, name: &str) -> bool {
        let (matches, parts) = (
            |pattern: &Regex| pattern.is_match(name),
            &self.filter.substrings,
        );
        self.include.as_ref().is_none_or(matches)
            && !self.exclude.as_ref().is_some_and(matches)
            && (parts.is_empty() || parts.iter().any(|part| name.contains(part)))
    }

    fn has_device(&self, device: u32) -> bool {
        self.filter.devices.is_empty() || self.filter.devices.contains(&device)
    }

    fn has_run(&self, run: u64, dispatch: u64) -> bool {
        let has = |ranges: &[RangeInclusive<u64>], number| {
            ranges.is_empty() || ranges.iter().any(|range| range.contains(&number))
        };
        has(&self.filter.iterations, run) && has(&self.filter.dispatches, dispatch)
    }
}
