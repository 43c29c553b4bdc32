//! The text form: `pmc:` lines, and the legacy tool's filters and thread-trace settings.

use rocprof_core::Error;

use super::{at, counters, devices, dispatches, malformed, words};
use crate::counters::{Filter, Group, Plan, Trace};

pub(super) fn plan(text: &str) -> Result<Plan, Error> {
    let (mut plan, mut filter, mut is_blank) = (Plan::default(), Filter::default(), true);
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if !line.is_empty() {
            is_blank = false;
            read_line(line, &mut plan, &mut filter).map_err(at(format!("line {number}")))?;
        }
    }
    if is_blank {
        return Err(Error::invalid(
            "it requests no counters: write a line such as `pmc: SQ_WAVES`",
        ));
    }
    // Filters apply to the whole file, wherever they appear.
    (plan.groups.iter_mut()).for_each(|group| group.filter = filter.clone());
    (plan.traces.iter_mut()).for_each(|trace| trace.filter = filter.clone());
    Ok(plan)
}

fn read_line(line: &str, plan: &mut Plan, filter: &mut Filter) -> Result<(), Error> {
    let (key, value) = line.split_once(':').unwrap_or_default();
    match (&*key.trim().to_ascii_lowercase(), plan.traces.last_mut()) {
        ("pmc", _) => {
            let counters = counters(value)?;
            let group = Group::new(counters, Filter::default());
            plan.groups
                .extend((!group.counters.is_empty()).then_some(group));
        }
        ("range", _) => filter.dispatches.extend(dispatches(value)?),
        ("gpu", _) => filter.devices.extend(devices(value)?),
        ("kernel", _) => filter.substrings.extend(words(value).map(String::from)),
        (name @ ("att" | "sqtt"), _) => plan.traces.push(Trace {
            name: name.to_owned(),
            parameters: words(value).map(parameter).collect::<Result<_, _>>()?,
            filter: Filter::default(),
        }),
        (_, Some(trace)) if line.contains('=') => trace.parameters.push(parameter(line)?),
        _ => return Err(malformed(line, "pmc:, range:, gpu:, kernel: or att:")),
    }
    Ok(())
}

fn parameter(text: &str) -> Result<(String, String), Error> {
    let (name, value) = (text.split_once('=')).ok_or_else(|| malformed(text, "NAME=VALUE"))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}
