use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use rocprof_profile::{Profile, Samples, SamplesBy};
use serde_json::{Value, json};

use crate::output::{self, OutputFormat};
use crate::{Outcome, progress};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// A capture, rocprofv3's tables of PC samples and kernels, or a folder of them
    #[arg(required = true, value_name = "INPUT")]
    paths: Vec<PathBuf>,

    /// Print all of one table [default: the top of each; for CSV, instruction]
    #[arg(long, value_name = "TABLE")]
    by: Option<Table>,

    /// The output format
    #[arg(long, default_value = "table")]
    format: OutputFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Table {
    Instruction,
    Line,
    Kernel,
    Region,
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let profile = Profile::open(&arguments.paths)?;
    output::notes(profile.skipped());
    let samples = progress::watch(profile, Profile::samples)?;
    output::notes(samples.notes());
    if samples.total() == 0 {
        return Err("there are no PC samples".into());
    }
    let by = arguments.by.map(|table| match table {
        Table::Instruction => SamplesBy::Instruction,
        Table::Line => SamplesBy::Line,
        Table::Kernel => SamplesBy::Kernel,
        Table::Region => SamplesBy::Region,
    });
    let mut out = BufWriter::new(io::stdout().lock());
    match (arguments.format, by) {
        (OutputFormat::Table, None) => writeln!(out, "{samples}")?,
        (OutputFormat::Table, Some(by)) => {
            writeln!(out, "{}", &samples.table(by, usize::MAX).to_string()[1..])?
        }
        (OutputFormat::Csv, _) => {
            samples.write_csv(by.unwrap_or(SamplesBy::Instruction), &mut out)?
        }
        (OutputFormat::Json, _) => writeln!(out, "{}", output::json(&to_json(&samples, by)))?,
    }
    out.flush()?;
    if samples
        .rows(SamplesBy::Kernel)
        .iter()
        .any(|row| row.name.is_empty())
    {
        output::message(
            "note",
            "some samples belong to unknown dispatches: for rocprofv3's, give its kernel trace too",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn to_json(samples: &Samples, only: Option<SamplesBy>) -> Value {
    let mut tables = json!({ "samples": samples.total(), "notes": samples.notes() });
    for &by in SamplesBy::ALL
        .iter()
        .filter(|&&by| only.is_none_or(|only| only == by))
    {
        let rows = samples.rows(by).iter().map(|row| {
            let stalls =
                Value::from_iter(row.stalls.iter().map(|(reason, &count)| (&**reason, count)));
            let mut object = json!({ "name": row.name, "samples": row.samples, "stalls": stalls });
            if by == SamplesBy::Instruction {
                (object["address"], object["source"]) = (json!(row.address), json!(row.source));
            }
            object
        });
        tables[by.heading().to_lowercase() + "s"] = rows.collect();
    }
    tables
}
