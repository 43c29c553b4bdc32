//! `run`: profiles a program that was not changed, and those that it starts.

mod options;
mod signals;
mod tool;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use clap::Args;
use rocprof::__private::tool::{LEDGER_VARIABLE, injection, read_ledger};
use rocprof_profile::{Format, Profile};

use self::options::Options;
use self::signals::Relay;
pub(crate) use self::signals::serve_if_witness;
use crate::{Outcome, tell};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    #[command(flatten)]
    options: Options,
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let (program, rest) = arguments
        .command
        .split_first()
        .ok_or("no program was given")?;
    let (variables, exports) = arguments.options.resolve()?;
    let cache = tool::Cache::open()?;
    let ledger = cache.temporary_file()?;
    let mut command = Command::new(program);
    command
        .args(rest)
        .envs(variables)
        .envs(injection(&cache.library()?));
    command.env(LEDGER_VARIABLE, ledger.path());

    let relay = Relay::install(&mut command)?;
    let child = command
        .spawn()
        .map_err(|error| format!("cannot run {program:?}: {error}"))?;
    let status = relay.wait_for(child)?;
    let captures = read_ledger(ledger.path());
    drop(ledger);
    // The status is the program's, whatever becomes of its profile.
    if let Err(error) = report(&captures, &exports, arguments.quiet) {
        tell("error", error);
    }
    Ok(signals::end_as(status))
}

/// All of it goes to standard error, as standard output is the program's.
fn report(
    captures: &[PathBuf],
    exports: &[Format],
    is_quiet: bool,
) -> Result<(), rocprof_profile::Error> {
    if captures.is_empty() {
        let why = "no process used a GPU or a marker, or none could start its profile \
            (`rocprof-rs doctor` checks the machine)";
        tell("note", format_args!("nothing was recorded: {why}"));
        return Ok(());
    }
    let profile = Profile::open(captures);
    if !is_quiet && let Ok(profile) = &profile {
        let _ = writeln!(io::stderr(), "{}\n", profile.summary()?);
    }
    captures
        .iter()
        .for_each(|capture| tell("capture", capture.display()));
    let profile = profile?;
    for &format in exports {
        let export = profile.export_beside(format)?;
        tell(format.name(), export.path.display());
        for omission in &export.omissions {
            tell("note", format_args!("left out of {format}: {omission}"));
        }
    }
    Ok(())
}
