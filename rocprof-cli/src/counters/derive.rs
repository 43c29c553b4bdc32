use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use rocprof_profile::counters::Item;
use rocprof_profile::csv_line::compact;
use rocprof_profile::grid::{self, Align};
use rocprof_profile::{Derivation, Error};
use serde_json::json;

use super::DefinitionFiles;
use crate::output::{OutputFormat, printable};
use crate::{Outcome, output};

const ID: &str = "Dispatch_Id";
const MIN_WIDTH: usize = 18;

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// A capture, rocprofv3's counter_collection.csv, or a table with a column for each counter
    input: PathBuf,

    /// A metric's name, or NAME=EXPRESSION. Repeat it for more
    #[arg(long = "metric", value_name = "METRIC", required = true)]
    metrics: Vec<String>,

    #[command(flatten)]
    files: DefinitionFiles,

    /// A property of the GPU that the input lacks, such as simd_count=1216 or CU_NUM=304
    #[arg(long = "property", value_name = "NAME=VALUE", value_parser = property)]
    properties: Vec<(String, f64)>,

    /// The output format
    #[arg(long, default_value = "table")]
    format: OutputFormat,
}

fn property(text: &str) -> Result<(String, f64), &'static str> {
    let parsed = text.split_once('=').and_then(|(name, value)| {
        let value = value
            .trim()
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite())?;
        Some((name.trim().to_owned(), value))
    });
    parsed.ok_or("expected NAME=NUMBER")
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let mut derivation = Derivation::default();
    let items = arguments.metrics.iter().flat_map(|list| Item::split(list));
    derivation.metrics = items.map(|it| it.parse()).collect::<Result<_, _>>()?;
    derivation.definitions = arguments.files.read()?.unwrap_or_default();
    derivation.constants = arguments.properties.clone();
    let derived = derivation.open(&arguments.input)?;

    let (layout, names) = (arguments.format, derived.names());
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match layout {
        OutputFormat::Csv => writeln!(out, "{ID},{}", names.join(","))?,
        OutputFormat::Json => write!(out, "[")?,
        OutputFormat::Table => table_line(ID, names, names, &mut out)?,
    }
    let mut separator = "";
    let notes = derived.for_each(|id, values| match layout {
        OutputFormat::Csv => csv_row(id, values, &mut out),
        OutputFormat::Table => table_row(id, names, values, &mut out),
        OutputFormat::Json => {
            let id = id
                .parse::<u64>()
                .map_or_else(|_| json!(printable(id)), |it| json!(it));
            let mut row = json!({ ID: id });
            (names.iter().zip(values)).for_each(|(name, value)| row[name] = json!(value));
            write!(out, "{}\n  {row}", std::mem::replace(&mut separator, ","))
        }
    });
    let notes = match notes {
        Err(error) if matches!(error.cause(), Error::Io(it) if it.kind() == io::ErrorKind::BrokenPipe) =>
        {
            return Ok(ExitCode::SUCCESS);
        }
        notes => notes?,
    };
    if layout == OutputFormat::Json {
        writeln!(out, "\n]")?;
    }
    out.flush()?;
    output::notes(&notes);
    Ok(ExitCode::SUCCESS)
}

fn csv_row(id: &str, values: &[f64], out: &mut impl Write) -> io::Result<()> {
    match id.bytes().all(|byte| byte.is_ascii_digit()) {
        true => out.write_all(id.as_bytes())?,
        false => out.write_all(compact(id).as_bytes())?,
    }
    for value in values {
        match value.is_nan() {
            true => out.write_all(b",")?,
            false => write!(out, ",{value}")?,
        }
    }
    out.write_all(b"\n")
}

fn table_row(id: &str, names: &[String], values: &[f64], out: &mut impl Write) -> io::Result<()> {
    let cell = |value: &f64| match value.is_nan() {
        true => "-".into(),
        false => format!("{value:.4}"),
    };
    let cells = Vec::from_iter(values.iter().map(cell));
    table_line(&printable(id), names, &cells, out)
}

/// The rows are streamed, so a column's width depends only on its heading.
fn table_line(
    id: &str,
    names: &[String],
    cells: &[String],
    out: &mut impl Write,
) -> io::Result<()> {
    let aligns = names.iter().map(|it| Align::Right(it.len().max(MIN_WIDTH)));
    let cells = cells.iter().map(String::as_str).zip(aligns);
    let line = grid::line([(id, Align::Right(ID.len()))].into_iter().chain(cells));
    writeln!(out, "{line}")
}
