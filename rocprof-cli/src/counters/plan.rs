use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use rocprof_profile::counters::{Filter, Plan, Trace};
use serde_json::{Map, Value, json};

use super::DefinitionFiles;
use crate::Outcome;
use crate::output::{self, printable};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// An input file of rocprofv3's or the legacy rocprof's: text, YAML, JSON or XML
    #[arg(short, long, value_name = "FILE")]
    input: PathBuf,

    #[command(flatten)]
    files: DefinitionFiles,

    /// The output format
    #[arg(long, default_value = "table")]
    format: OutputFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum OutputFormat {
    Table,
    Json,
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let plan = Plan::read(&arguments.input)?;
    rocprof::__private::check_plan(&plan)?;
    if let Some(definitions) = arguments.files.read()? {
        plan.check(&definitions)?;
    }
    let text = match arguments.format {
        OutputFormat::Json => output::json(&document(&plan)),
        OutputFormat::Table => lines(&plan).join("\n"),
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

fn document(plan: &Plan) -> Value {
    let trace = |trace: &Trace| {
        let parameters = trace.parameters.iter().cloned().collect::<Value>();
        json!({ "name": trace.name, "parameters": parameters, "filter": filter(&trace.filter) })
    };
    json!({
        "groups": plan.groups.iter().map(|it| json!(it.counters)).collect::<Value>(),
        "filters": plan.groups.iter().map(|it| json!(filter(&it.filter))).collect::<Value>(),
        "group_interval": plan.interval.unwrap_or(1),
        "traces": plan.traces.iter().map(trace).collect::<Value>(),
    })
}

/// The fields that are set. A range is `[first, last]`, where `last` is null if it has no end.
fn filter(filter: &Filter) -> Map<String, Value> {
    let ranges = |ranges: &[RangeInclusive<u64>]| {
        let last = |range: &RangeInclusive<u64>| Some(*range.end()).filter(|&it| it != u64::MAX);
        (ranges.iter().map(|it| json!([it.start(), last(it)]))).collect::<Value>()
    };
    let parts = [
        ("kernel_include_regex", json!(filter.include)),
        ("kernel_exclude_regex", json!(filter.exclude)),
        ("kernel_substrings", json!(filter.substrings)),
        ("kernel_iterations", ranges(&filter.iterations)),
        ("dispatches", ranges(&filter.dispatches)),
        ("devices", json!(filter.devices)),
    ];
    let is_set = |(_, value): &(_, Value)| *value != "" && *value != json!([]);
    let set = parts.into_iter().filter(is_set);
    set.map(|(key, value)| (key.to_owned(), value)).collect()
}

fn lines(plan: &Plan) -> Vec<String> {
    let limits = |of: &Filter| {
        filter(of)
            .into_iter()
            .map(|(key, value)| format!("  {key}: {value}"))
    };
    let mut lines = Vec::new();
    for (number, group) in (1..).zip(&plan.groups) {
        lines.push(format!("Group {number}: {}", group.counters.join(" ")));
        lines.extend(limits(&group.filter));
    }
    if plan.groups.is_empty() {
        lines.push("No counters.".into());
    }
    if let Some(interval) = plan.interval {
        lines.push(format!("Dispatches in each group's turn: {interval}"));
    }
    for trace in &plan.traces {
        lines.push(format!("Settings of {}:", trace.name));
        for (name, value) in &trace.parameters {
            lines.push(format!("  {name}: {value}"));
        }
        lines.extend(limits(&trace.filter));
    }
    lines.iter().map(|line| printable(line)).collect()
}
