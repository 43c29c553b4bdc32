//! `diff`: what changed between two runs, or two sets of runs.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use rocprof_analysis::{Change, Diff, Gate, Measure, Role, Scaling, Verdict};
use rocprof_profile::By;
use serde_json::{Value, json};

use crate::select::Select;
use crate::steps::Steps;
use crate::{Outcome, inputs, output, progress};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// The earlier run: a capture, a file of AMD's profilers, or a folder of runs or ranks
    #[arg(value_name = "A")]
    before: PathBuf,

    /// The later run, likewise
    #[arg(value_name = "B")]
    after: PathBuf,

    /// Compare only these, and print all of them [default: the top of both]
    #[arg(long, value_name = "TABLE")]
    by: Option<Table>,

    /// Exit with status 1 if a time rose by more than this (such as 5%) and its noise, or with 3 if
    /// that cannot be judged
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    fail_above: Option<f64>,

    /// For jobs of different sizes: whether the problem stays the same or grows [default: a guess]
    #[arg(long, value_name = "KIND")]
    scaling: Option<ScalingKind>,

    /// The output format
    #[arg(long, default_value = "table")]
    format: OutputFormat,

    #[command(flatten)]
    select: Select,

    #[command(flatten)]
    steps: Steps,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Table {
    Kernel,
    Region,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum ScalingKind {
    Strong,
    Weak,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum OutputFormat {
    Table,
    Markdown,
    Json,
}

/// Requires the `%` sign, since `0.05` would be ambiguous.
fn share(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().strip_suffix('%');
    let percent = number.and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
    Ok(percent.ok_or("give a percentage with its sign, such as 5% or 2.5%")? / 100.0)
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let open = |path| inputs::open(&[path], &arguments.select);
    let (before, after) = (open(&arguments.before)?, open(&arguments.after)?);
    let mut diff = progress::watch(before, |before| {
        progress::watch(after, |after| {
            Diff::new(before, after, &arguments.steps.options())
        })
    })?;
    diff = match arguments.by {
        None => diff,
        Some(Table::Kernel) => diff.only(By::Kernel),
        Some(Table::Region) => diff.only(By::Region),
    };
    diff = match arguments.scaling {
        None => diff,
        Some(ScalingKind::Strong) => diff.with_scaling(Scaling::Strong),
        Some(ScalingKind::Weak) => diff.with_scaling(Scaling::Weak),
    };
    if let Some(share) = arguments.fail_above {
        diff = diff.fail_above(share);
    }
    let text = match arguments.format {
        OutputFormat::Table => diff.to_string(),
        OutputFormat::Markdown => diff.markdown(),
        OutputFormat::Json => output::json(&document(&diff, arguments)),
    };
    let printed = writeln!(io::stdout(), "{}", text.trim_end());
    // Check the gate first: a closed pipe must not turn a failure into a pass.
    match diff.gate() {
        Some(Gate::Failed) => return Ok(ExitCode::from(1)),
        Some(Gate::Undecided(_)) => return Ok(ExitCode::from(3)),
        Some(Gate::Passed) | None => printed?,
    }
    Ok(ExitCode::SUCCESS)
}

fn document(diff: &Diff, arguments: &Arguments) -> Value {
    let gate = diff.gate().map(|gate| {
        let (outcome, reasons) = match gate {
            Gate::Passed => ("passed", Vec::new()),
            Gate::Failed => ("failed", Vec::new()),
            Gate::Undecided(reasons) => ("undecided", reasons),
        };
        json!({
            "limit": arguments.fail_above,
            "outcome": outcome,
            "reasons": reasons,
            "failures": diff.failures().map(change).collect::<Value>(),
            "undecided": diff.undecided().map(change).collect::<Value>(),
        })
    });
    json!({
        "runs": diff.runs(),
        "start_up_ns": diff.start_up_nanos(),
        "gate": gate,
        "changes": diff.changes().iter().map(change).collect::<Value>(),
        "scaling": diff.scaling_json(),
        "notes": diff.notes(),
    })
}

fn change(change: &Change) -> Value {
    let (measure, counter) = match &change.measure {
        Measure::Counter(name) => ("counter", Some(&**name)),
        Measure::HostTime => ("host_time", None),
        Measure::GpuTime => ("gpu_time", None),
    };
    let verdict = match change.verdict {
        Verdict::Higher => "higher",
        Verdict::Lower => "lower",
        Verdict::Same => "same",
        Verdict::TooFew => "too_few",
        Verdict::New => "new",
        Verdict::Vanished => "vanished",
    };
    let role = match change.role {
        Role::Cause => Some("cause"),
        Role::Ordinary => None,
        Role::Waiting => Some("waiting"),
        Role::StartUp => Some("start_up"),
    };
    json!({
        "scope": change.by.key(),
        "name": change.name,
        "symbol": change.symbol.as_deref(),
        "measure": measure,
        "counter": counter,
        "calls": change.calls,
        "before": change.before,
        "after": change.after,
        "change": change.relative(),
        "noise": change.noise,
        "verdict": verdict,
        "role": role,
        "gated": change.is_gated,
    })
}
