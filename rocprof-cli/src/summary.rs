use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use rocprof_analysis::Ranks;
use rocprof_profile::{By, Summary};

use crate::inputs::Inputs;
use crate::output::OutputFormat;
use crate::{Outcome, output, progress, summary_json};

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
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Table {
    Kernel,
    Region,
    Api,
    Copy,
    Counter,
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let ranks = progress::watch(arguments.inputs.open()?, Ranks::of)?;
    let summary = &ranks.summary;
    let by = match arguments.by {
        None => None,
        Some(Table::Counter) => return print_counters(summary, arguments.format),
        Some(Table::Kernel) => Some(By::Kernel),
        Some(Table::Region) => Some(By::Region),
        Some(Table::Api) => Some(By::Api),
        Some(Table::Copy) => Some(By::Copy),
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let mut notes = [summary.notes(), ranks.notes()].concat();
    match (arguments.format, by) {
        (OutputFormat::Table, None) => {
            writeln!(out, "{summary}")?;
            notes = ranks.notes();
            if !ranks.all.is_empty() {
                writeln!(out, "\n{ranks}")?;
                notes.clear();
            }
        }
        (OutputFormat::Table, Some(by)) => writeln!(out, "{}", summary.table(by))?,
        (OutputFormat::Csv, _) => summary.write_csv(by.unwrap_or(By::Kernel), &mut out)?,
        (OutputFormat::Json, _) => writeln!(out, "{}", summary_json::render(&ranks, by))?,
    }
    out.flush()?;
    if matches!((arguments.format, by), (OutputFormat::Csv, None))
        && summary.rows(By::Kernel).is_empty()
    {
        notes.push("there are no kernels: `--by` chooses another table".into());
    }
    output::notes(&notes);
    Ok(ExitCode::SUCCESS)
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
