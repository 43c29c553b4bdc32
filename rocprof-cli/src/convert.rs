use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use rocprof_analysis::with_aligned_clocks;
use rocprof_profile::Format;

use crate::inputs::Inputs;
use crate::{Outcome, interrupt, output, progress};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    #[arg(short, long, value_name = "OUT", help = format!("What to write: {}", how_to_name()))]
    output: PathBuf,

    /// The format, if OUT's name does not determine it
    #[arg(long, value_name = "FORMAT", value_parser = formats(), ignore_case = true)]
    to: Option<Format>,

    #[command(flatten)]
    inputs: Inputs,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    let value = |&format: &Format| {
        let alias = (format == Format::Perfetto).then_some("pftrace");
        PossibleValue::new(format.name()).aliases(alias)
    };
    PossibleValuesParser::new(Format::ALL.iter().map(value)).try_map(|name| name.parse())
}

fn how_to_name() -> String {
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for format in Format::ALL {
        match format.ending() {
            Some(ending) => files.push(format!("{ending} ({format})")),
            None => folders.push(format!("`--to {format}`")),
        }
    }
    let (files, folders) = (files.join(", "), folders.join(" or "));
    format!("a file that ends in one of {files}, or a folder with {folders}")
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let output = &arguments.output;
    let format = arguments.to.or_else(|| Format::of_path(output));
    let format = format.ok_or_else(|| {
        format!(
            "{output:?} does not determine a format: give {}",
            how_to_name()
        )
    })?;
    let profile = arguments.inputs.open()?;
    interrupt::clean_up_on_signal()?;
    let export = progress::watch(profile, |profile| {
        with_aligned_clocks(profile, format)?.export(format, output)
    })?;
    output::notes(&export.notes);
    output::omissions(format, &export);
    Ok(ExitCode::SUCCESS)
}
