//! Gives each kernel's dispatches the profile's passes in turn.

use std::ops::RangeInclusive;
use std::sync::Arc;

use hashbrown::HashMap;
use regex_lite::Regex;
use rocprof_profile::counters::{Filter, Item, Plan};

use super::{Pass, Passes, Unit, invalid};
use crate::Error;
use crate::options::KernelFilter;

#[derive(Debug)]
pub(super) struct Rotation {
    /// What the profile keeps at all.
    kept: Test,
    groups: Vec<(Test, Passes)>,
    interval: u64,
    dispatches: u64,
    kernels: HashMap<u64, Seen>,
}

#[derive(Debug)]
struct Seen {
    name: Arc<str>,
    /// Whether each group's patterns let it through.
    is_named: Vec<bool>,
    runs: u64,
    /// How many of those were counted.
    turns: u64,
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
            groups.push((Test::new(&group.filter)?, passes));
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
            kept: Test::new(&filter)?,
            groups,
            interval: plan.interval.unwrap_or(1).max(1),
            dispatches: 0,
            kernels: HashMap::new(),
        };
        Ok((rotation, notices))
    }

    pub(super) fn name(&mut self, kernel: u64, name: impl FnOnce() -> String) -> Arc<str> {
        Arc::clone(&seen(&mut self.kernels, &self.kept, &self.groups, kernel, name).name)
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
        let seen = seen(&mut self.kernels, &self.kept, &self.groups, kernel, name);
        seen.runs += 1;
        let (run, groups) = (seen.runs, self.groups.iter().zip(&seen.is_named));
        let is_for = |test: &Test| test.has_device(device) && test.has_turn(run, dispatch);
        let groups = groups.filter(|&((test, _), &is_named)| is_named && is_for(test));
        let mut passes = groups.flat_map(|((_, passes), _)| passes.of(device));
        let count = passes.clone().count() as u64;
        if count == 0 || !is_for(&self.kept) {
            return None;
        }
        let pass = passes
            .nth((seen.turns / self.interval % count) as usize)
            .cloned();
        seen.turns += 1;
        pass
    }
}

fn seen<'a>(
    kernels: &'a mut HashMap<u64, Seen>,
    kept: &Test,
    groups: &[(Test, Passes)],
    kernel: u64,
    name: impl FnOnce() -> String,
) -> &'a mut Seen {
    kernels.entry(kernel).or_insert_with(|| {
        let name = name();
        let is_named = groups
            .iter()
            .map(|(it, _)| kept.has_name(&name) && it.has_name(&name));
        Seen {
            is_named: is_named.collect(),
            name: name.into(),
            runs: 0,
            turns: 0,
        }
    })
}

/// Refuses a plan that no GPU could count: one with a malformed item or pattern.
pub fn check_plan(plan: &Plan) -> Result<(), Error> {
    plan.items().map_err(invalid)?;
    (plan.groups.iter()).try_for_each(|group| Test::new(&group.filter).map(drop))
}

/// A filter, with its patterns compiled.
#[derive(Debug)]
struct Test {
    filter: Filter,
    include: Option<Regex>,
    exclude: Option<Regex>,
}

impl Test {
    fn new(filter: &Filter) -> Result<Self, Error> {
        let compile = |pattern: &str| {
            let compiled = (!pattern.is_empty())
                .then(|| Regex::new(pattern))
                .transpose();
            compiled
                .map_err(|error| invalid(format!("{pattern:?} is no regular expression: {error}")))
        };
        Ok(Self {
            include: compile(&filter.include)?,
            exclude: compile(&filter.exclude)?,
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

    fn has_turn(&self, run: u64, dispatch: u64) -> bool {
        let has = |ranges: &[RangeInclusive<u64>], number| {
            ranges.is_empty() || ranges.iter().any(|range| range.contains(&number))
        };
        has(&self.filter.iterations, run) && has(&self.filter.dispatches, dispatch)
    }
}
