//! rocprofv3's YAML and JSON: a list of jobs, whose keys are its options.

use std::ops::RangeInclusive;

use rocprof_core::Error;
use serde_json::Value;

use super::tree::{items, text_of};
use super::{at, counters, malformed, words};
use crate::counters::{Filter, Group, Plan, Trace};

const KEYS: [&str; 6] = [
    "pmc",
    "pmc_groups",
    "pmc_group_interval",
    "kernel_include_regex",
    "kernel_exclude_regex",
    "kernel_iteration_range",
];

pub(super) fn plan(tree: &Value) -> Result<Plan, Error> {
    let jobs = items(&tree["jobs"]);
    if jobs.is_empty() {
        return Err(Error::invalid(match tree.get("rocprofiler-sdk") {
            Some(_) => "it defines counters, but does not request any",
            None => "it has no list of `jobs`",
        }));
    }
    let mut plan = Plan::default();
    for (number, job) in (1..).zip(jobs) {
        let name = format!("job {number}");
        read_job(job, &name, &mut plan).map_err(at(&name))?;
    }
    Ok(plan)
}

fn read_job(job: &Value, name: &str, plan: &mut Plan) -> Result<(), Error> {
    let keys = (job.as_object()).ok_or_else(|| malformed(&text_of(job), "keys such as `pmc`"))?;
    let (mut filter, mut lists, mut parameters) = (Filter::default(), Vec::new(), Vec::new());
    for (key, value) in keys {
        match &*key.trim().to_ascii_lowercase().replace('-', "_") {
            "pmc" if items(value).iter().any(Value::is_array) => lists.extend(items(value)),
            "pmc" => lists.push(value),
            "pmc_groups" => lists.extend(items(value)),
            "pmc_group_interval" => {
                let text = text_of(value);
                let interval = text.trim().parse().ok().filter(|&it| it > 0);
                plan.interval = Some(interval.ok_or_else(|| malformed(&text, "1 or more"))?);
            }
            "kernel_include_regex" => filter.include = text_of(value),
            "kernel_exclude_regex" => filter.exclude = text_of(value),
            "kernel_iteration_range" => filter.iterations = iterations(&text_of(value))?,
            // Ignoring a mistyped key would count the wrong kernels, or none.
            other => match KEYS.iter().find(|it| strsim::osa_distance(it, other) == 1) {
                Some(meant) => return Err(malformed(key, meant)),
                None => parameters.push((key.clone(), text_of(value))),
            },
        }
    }
    for list in lists {
        let mut names = Vec::new();
        for item in items(list) {
            names.extend(counters(&text_of(item))?);
        }
        plan.groups
            .extend((!names.is_empty()).then(|| Group::new(names, filter.clone())));
    }
    plan.traces.extend((!parameters.is_empty()).then(|| Trace {
        name: name.to_owned(),
        parameters,
        filter,
    }));
    Ok(())
}

/// Parses `[1, 3, [8-12]]`. The brackets are ignored.
fn iterations(text: &str) -> Result<Vec<RangeInclusive<u64>>, Error> {
    let bare = text.replace(['[', ']', '"'], " ");
    let bare: Vec<_> = bare.split('-').map(str::trim).collect();
    let range = |word: &str| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let range = first.parse().ok()?..=last.parse().ok()?;
        (!range.is_empty() && *range.end() > 0).then_some(range)
    };
    let ranges: Option<Vec<_>> = words(&bare.join("-")).map(range).collect();
    ranges.ok_or_else(|| malformed(text, "iterations from 1, such as [1,3,[8-12]]"))
}
