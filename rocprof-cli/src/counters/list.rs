use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Args;
use rocprof_profile::Error;
use rocprof_profile::counters::{Definition, Definitions};
use rocprof_profile::csv_line::compact;
use serde_json::{Value, json};

use super::DefinitionFiles;
use crate::Outcome;
use crate::output::{self, OutputFormat, printable};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// Only the counters whose names contain one of these, ignoring case
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    #[command(flatten)]
    files: DefinitionFiles,

    /// The output format
    #[arg(long, default_value = "table")]
    format: OutputFormat,
}

/// An architecture and one of its counters.
type Listed<'a> = (&'a str, &'a Definition);

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let architectures = match arguments.files.read()? {
        Some(definitions) => vec![definitions],
        None => rocprof::__private::list_counters()?,
    };
    let listed = choose(&architectures, &arguments.names)?;
    let mut out = BufWriter::new(io::stdout().lock());
    match arguments.format {
        OutputFormat::Table => table(&listed, &mut out)?,
        OutputFormat::Csv => csv(&listed, &mut out)?,
        OutputFormat::Json => {
            let document: Value = listed.iter().map(object).collect();
            writeln!(out, "{}", output::json(&document))?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn choose<'a>(all: &'a [Definitions], names: &[String]) -> Result<Vec<Listed<'a>>, Error> {
    let holds = |counter: &Definition, name: &String| {
        (counter.name.to_ascii_lowercase()).contains(&name.to_ascii_lowercase())
    };
    let mut listed: Vec<Listed<'_>> = (all.iter())
        .flat_map(|of| of.iter().map(|counter| (of.architecture(), counter)))
        .filter(|(_, counter)| names.is_empty() || names.iter().any(|it| holds(counter, it)))
        .collect();
    for name in names {
        if let Some(first) = all.first()
            && !listed.iter().any(|(_, counter)| holds(counter, name))
        {
            listed.push((first.architecture(), first.find(name)?));
        }
    }
    Ok(listed)
}

/// `XCC[8] INSTANCE[16]`.
fn dimensions(counter: &Definition) -> String {
    let each = counter
        .dimensions
        .iter()
        .map(|it| format!("{}[{}]", it.name, it.size));
    each.collect::<Vec<_>>().join(" ")
}

fn table(listed: &[Listed<'_>], out: &mut impl Write) -> io::Result<()> {
    let mut last = None;
    for &(architecture, counter) in listed {
        if last.replace(architecture) != Some(architecture) {
            writeln!(out, "Counters of {}", printable(architecture))?;
        }
        let origin = match &*counter.expression {
            "" => counter.block.clone(),
            expression => format!("= {expression}"),
        };
        let parts = [counter.name.clone(), origin, dimensions(counter)];
        writeln!(out, "{}", printable(parts.join("  ").trim_end()))?;
        if !counter.description.is_empty() {
            writeln!(out, "    {}", printable(&counter.description))?;
        }
    }
    Ok(())
}

fn csv(listed: &[Listed<'_>], out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"Name,Architecture,Block,Expression,Dimensions,Description\n")?;
    for &(architecture, it) in listed {
        let cells = [
            &it.name,
            architecture,
            &it.block,
            &it.expression,
            &dimensions(it),
            &it.description,
        ];
        writeln!(out, "{}", cells.map(compact).join(","))?;
    }
    Ok(())
}

fn object(&(architecture, counter): &Listed<'_>) -> Value {
    let dimensions = counter.dimensions.iter().map(|it| (&*it.name, it.size));
    json!({
        "name": counter.name,
        "architecture": architecture,
        "block": counter.block,
        "expression": counter.expression,
        "dimensions": dimensions.collect::<Value>(),
        "description": counter.description,
    })
}
