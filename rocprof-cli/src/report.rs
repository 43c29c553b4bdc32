use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use rocprof_analysis::write_report;

use crate::inputs::Inputs;
use crate::steps::Steps;
use crate::{Outcome, interrupt, output, progress};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// The page to write
    #[arg(short, long, value_name = "OUT.html", value_parser = page_path)]
    output: PathBuf,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    steps: Steps,
}

fn page_path(path: &str) -> Result<PathBuf, &'static str> {
    let lower_case = path.to_ascii_lowercase();
    let is_page = [".html", ".htm"].iter().any(|it| lower_case.ends_with(it));
    is_page.then(|| path.into()).ok_or("it must end in .html")
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let profile = arguments.inputs.open()?;
    interrupt::clean_up_on_signal()?;
    let steps = arguments.steps.options();
    let notes = progress::watch(profile, |profile| {
        write_report(profile, &steps, &arguments.output)
    })?;
    output::notes(&notes);
    Ok(ExitCode::SUCCESS)
}
