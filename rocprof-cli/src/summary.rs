use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use rocprof_analysis::{Ranks, StepAccount, StepOptions};
use rocprof_profile::{By, Error, Profile, Summary};

use crate::inputs::Inputs;
use crate::output::OutputFormat;
use crate::steps::Steps;
use crate::{Outcome, output, progress, summary_json};

/// A step's account sorts every event, so a larger input gets none unless its step is named.
const MAX_ACCOUNTED_EVENTS: u64 = 2_000_000;

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// Print all of one table [default: the top of each; for CSV, kernel]
    #[arg(long, value_name = "TABLE")]
    by: Option<Table>,

    /// The output format
    #[arg(long, default_value = "table")]
    format: OutputFormat,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    steps: Steps,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Table {
    Kernel,
    Region,
    Api,
    Copy,
    Counter,
    Operator,
    Shape,
    Module,
    Mpi,
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let is_overview = arguments.by.is_none() && arguments.format != OutputFormat::Csv;
    let mut steps = arguments.steps.options();
    // Single tables cover the whole run, so they are spared the search for steps.
    steps.whole_run |= !is_overview;
    let (ranks, account) = progress::watch(arguments.inputs.open()?, |it| read(it, &steps))?;
    let summary = &ranks.summary;
    let by = match arguments.by {
        None => None,
        Some(Table::Counter) => return print_counters(summary, arguments.format),
        Some(Table::Mpi) => return print_mpi(&ranks, arguments.format),
        Some(Table::Kernel) => Some(By::Kernel),
        Some(Table::Region) => Some(By::Region),
        Some(Table::Api) => Some(By::Api),
        Some(Table::Copy) => Some(By::Copy),
        Some(Table::Operator) => Some(By::Operator),
        Some(Table::Shape) => Some(By::Shape),
        Some(Table::Module) => Some(By::Module),
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let mut notes = [summary.notes(), ranks.notes()].concat();
    match (arguments.format, by) {
        (OutputFormat::Table, None) => {
            if let Some(account) = &account {
                writeln!(out, "{account}\n\nThe whole run")?;
            }
            writeln!(out, "{summary}")?;
            notes = ranks.notes();
            if let Some(job) = &ranks.mpi {
                writeln!(out, "\n{job}")?;
            }
            if !ranks.all.is_empty() {
                writeln!(out, "\n{ranks}")?;
                notes.clear();
            }
        }
        (OutputFormat::Table, Some(by)) => writeln!(out, "{}", summary.table(by))?,
        (OutputFormat::Csv, _) => summary.write_csv(by.unwrap_or(By::Kernel), &mut out)?,
        (OutputFormat::Json, _) => writeln!(
            out,
            "{}",
            summary_json::render(&ranks, account.as_ref(), by)
        )?,
    }
    out.flush()?;
    if matches!((arguments.format, by), (OutputFormat::Csv, None))
        && summary.rows(By::Kernel).is_empty()
    {
        notes.push("there are no kernels: `--by` chooses another table".into());
    }
    if arguments.format != OutputFormat::Table {
        notes.extend(by.and_then(|by| summary.hint(by)).map(Into::into));
    }
    if !steps.whole_run && is_too_large(summary, &steps) {
        notes.push("the input is too large for a quick account of a step: `idle` prints it".into());
    }
    output::notes(&notes);
    Ok(ExitCode::SUCCESS)
}

fn read(profile: &Profile, steps: &StepOptions) -> Result<(Ranks, Option<StepAccount>), Error> {
    let ranks = Ranks::of(profile, steps)?;
    let is_wanted = ranks.summary.totals().dispatches > 0 || steps.step.is_some();
    let account = match is_wanted && !steps.whole_run && !is_too_large(&ranks.summary, steps) {
        true => StepAccount::of(profile, steps, &ranks)?,
        false => None,
    };
    Ok((ranks, account))
}

fn is_too_large(summary: &Summary, steps: &StepOptions) -> bool {
    let totals = summary.totals();
    let events = totals.regions + totals.dispatches + totals.transfers + totals.calls;
    totals.dispatches > 0 && events > MAX_ACCOUNTED_EVENTS && steps.step.is_none()
}

fn print_counters(summary: &Summary, layout: OutputFormat) -> Outcome {
    let mut out = BufWriter::new(io::stdout().lock());
    match layout {
        OutputFormat::Table => writeln!(out, "{}", summary.counter_table())?,
        OutputFormat::Csv => summary.write_counter_csv(&mut out)?,
        OutputFormat::Json => writeln!(out, "{}", summary_json::render_counters(summary))?,
    }
    out.flush()?;
    output::notes(summary.notes());
    Ok(ExitCode::SUCCESS)
}

fn print_mpi(ranks: &Ranks, layout: OutputFormat) -> Outcome {
    let absent = "no MPI call is in this profile: record the job with `rocprof-rs run`";
    let (job, mut out) = (ranks.mpi.as_ref().ok_or(absent)?, io::stdout().lock());
    match layout {
        OutputFormat::Table => writeln!(out, "{}", job.table())?,
        OutputFormat::Csv => out.write_all(&job.csv())?,
        OutputFormat::Json => writeln!(out, "{}", output::json(&job.json()))?,
    }
    output::notes([ranks.summary.notes(), ranks.notes()].concat());
    Ok(ExitCode::SUCCESS)
}
