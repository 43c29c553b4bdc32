use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use rocprof_analysis::Analyze;

use crate::inputs::Inputs;
use crate::{Outcome, interrupt, progress, tell};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// The page to write
    #[arg(short, long, value_name = "OUT.html", value_parser = page_path)]
    output: PathBuf,

    #[command(flatten)]
    inputs: Inputs,
}

fn page_path(path: &str) -> Result<PathBuf, &'static str> {
    let lower_case = path.to_ascii_lowercase();
    let is_page = [".html", ".htm"].iter().any(|it| lower_case.ends_with(it));
    is_page.then(|| path.into()).ok_or("it must end in .html")
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let profile = arguments.inputs.open()?;
    interrupt::clean_up_on_signal()?;
    let notes = progress::watch(profile, |profile| profile.report(&arguments.output))?;
    notes.iter().for_each(|note| tell("note", note));
    Ok(ExitCode::SUCCESS)
}
