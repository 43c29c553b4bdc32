//! `run`: profiles a program that was not changed, and those that it starts.

mod ledger;
mod options;
mod python;
mod recovery;
mod signals;
mod survivors;
mod tool;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Instant;

use clap::Args;
use rocprof::__private::ctl::EXPORT_VARIABLE;
use rocprof::__private::recovery::VARIABLE as JOURNAL_VARIABLE;
use rocprof::__private::shielded;
use rocprof::__private::tool::{LEDGER_VARIABLE, injection, job_size};
use rocprof_core::LAST_WRITES;
use rocprof_profile::{Format, Profile};

use self::ledger::Ledger;
use self::options::Options;
use self::recovery::{Listener, Watcher};
use self::signals::Relay;
pub(crate) use self::signals::serve_if_witness;
use crate::{Outcome, output};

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
    if rest
        .iter()
        .any(|it| it.as_encoded_bytes().starts_with(b"--kokkos-tools-lib"))
    {
        let note = "Kokkos will not be recorded: name its other tool in KOKKOS_TOOLS_LIBS instead";
        output::message("note", note);
    }
    let cache = tool::Cache::open()?;
    let mut ledger = Ledger::new(cache.temporary_file()?);
    let library = shielded(|| cache.library())?;
    let mut command = Command::new(program);
    command
        .args(rest)
        .envs(variables)
        .envs(injection(&library))
        .env(python::VARIABLE, shielded(|| python::search_path(&cache))?);
    command.env(LEDGER_VARIABLE, ledger.path());
    let formats: Vec<_> = exports.iter().map(|format| format.name()).collect();
    command.env(EXPORT_VARIABLE, formats.join(","));
    let listener = Listener::bind().inspect_err(cannot_recover).ok();
    match &listener {
        Some(listener) => command.env(JOURNAL_VARIABLE, listener.name()),
        None => command.env_remove(JOURNAL_VARIABLE),
    };

    let relay = Relay::install(&mut command)?;
    let child = command
        .spawn()
        .map_err(|error| format!("cannot run {program:?}: {error}"))?;
    // Start the cleaner only now, so that the program is the first child.
    ledger.delete_if_killed();
    let watcher = listener.and_then(|it| it.watch().inspect_err(cannot_recover).ok());
    let (status, ended) = (relay.wait_for(child)?, Instant::now());
    for capture in watcher.map(Watcher::finish).unwrap_or_default() {
        let note =
            "belongs to a process that is still running, so the results cover only its beginning";
        output::message("note", format_args!("{} {note}", capture.display()));
    }
    let captures = ledger.into_captures();
    // Exit with the program's status, even if its profile cannot be read.
    if let Err(error) = shielded(|| report(&captures, &exports, arguments.quiet)) {
        output::message("error", error);
    }
    if status.signal().is_some() && job_size().is_some_and(|size| size > 1) {
        thread::sleep(LAST_WRITES.saturating_sub(ended.elapsed()));
    }
    Ok(signals::end_as(status))
}

fn cannot_recover(error: &io::Error) {
    let note = "a process that dies will lose its last events";
    output::message("note", format_args!("{note}: {error}"));
}

/// All of it goes to standard error, as standard output is the program's.
fn report(
    captures: &[PathBuf],
    exports: &[Format],
    is_quiet: bool,
) -> Result<(), rocprof_profile::Error> {
    let Some(first) = captures.first() else {
        let why = "no process used a GPU, a marker, MPI, Kokkos or an OpenMP runtime that takes \
            tools (GCC's libgomp does not), or none could start its profile \
            (`rocprof-rs doctor` checks the machine)";
        output::message("note", format_args!("nothing was recorded: {why}"));
        return Ok(());
    };
    let profile = Profile::open(ledger::in_reading_order(captures));
    if !is_quiet && let Ok(profile) = &profile {
        output::to_stderr(&format!("{}\n\n", profile.summary()?));
    }
    captures
        .iter()
        .for_each(|capture| output::message("capture", capture.display()));
    let profile = profile?.with_path(first.clone());
    for &format in exports {
        let export = profile.export_beside(format)?;
        output::message(format.name(), export.path.display());
        output::omissions(format, &export);
    }
    Ok(())
}
