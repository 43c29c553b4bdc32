//! `rocprof-rs`: summarises and converts GPU profiles.

mod answers;
mod att;
mod convert;
mod counters;
mod ctl;
mod diff;
mod doctor;
mod inputs;
mod interrupt;
mod output;
mod progress;
mod ranks_json;
mod report;
mod run;
mod samples;
mod select;
mod steps;
mod summary;
mod summary_json;

use std::error::Error;
use std::io::{self};
use std::process::ExitCode;

use clap::Parser;

rocprof::__never_profile_this_program!();

/// Summarises and converts GPU profiles: rocprof's captures, and the files of AMD's profilers.
#[derive(Debug, Parser)]
#[command(name = "rocprof-rs", version)]
enum Command {
    /// Print statistics, and notes on missing data
    Summary(summary::Arguments),
    /// List what to optimise first, ranked by the time at stake
    Findings(answers::SteadyArguments),
    /// Print each path of regions, with its time on the host and the GPU
    Tree(answers::Tree),
    /// Show a region's slowest instances, and how they differ from the median one
    Tail(answers::Tail),
    /// Say what the host was doing while each GPU was idle
    Idle(answers::SteadyArguments),
    /// Show the peak of the GPU's memory, who held it, and what grows
    Memory(answers::SteadyArguments),
    /// Write one page of findings, times and counters, which opens offline
    Report(report::Arguments),
    /// Write a profile in another format
    Convert(convert::Arguments),
    /// Compare two runs, or two folders of runs
    Diff(diff::Arguments),
    /// Profile an unmodified program and its child processes
    Run(run::Arguments),
    /// Steer a running profile, or list those that are running
    Ctl(ctl::Arguments),
    /// Decode a thread trace: what each instruction cost
    Att(att::Arguments),
    /// Add up PC samples by instruction, source line, kernel and region
    Samples(samples::Arguments),
    /// List hardware counters, check an input file, or derive metrics
    #[command(subcommand)]
    Counters(counters::Command),
    /// Say why GPU tracing does or does not work here
    Doctor,
}

/// A command's result. An error means bad usage or bad input.
type Outcome = Result<ExitCode, Box<dyn Error>>;

fn main() -> ExitCode {
    if let Some(status) = run::serve_if_witness() {
        return status;
    }
    let outcome = match Command::parse() {
        Command::Summary(arguments) => summary::run(&arguments),
        Command::Findings(arguments) => arguments.findings(),
        Command::Tree(arguments) => arguments.run(),
        Command::Tail(arguments) => arguments.run(),
        Command::Idle(arguments) => arguments.idle(),
        Command::Memory(arguments) => arguments.memory(),
        Command::Report(arguments) => report::run(&arguments),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Ctl(arguments) => ctl::run(&arguments),
        Command::Att(arguments) => att::run(&arguments),
        Command::Samples(arguments) => samples::run(&arguments),
        Command::Counters(command) => counters::run(&command),
        Command::Doctor => doctor::run(),
    };
    outcome.unwrap_or_else(|error| {
        // The reader, such as `head`, closed the pipe.
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::message("error", error);
        ExitCode::from(2)
    })
}
