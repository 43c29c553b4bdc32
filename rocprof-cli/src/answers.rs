//! `findings`, `tree`, `tail`, `idle` and `memory`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Args, ValueEnum, value_parser};
use rocprof_analysis::{Answer, Flame, Question, write_folded};

use crate::inputs::Inputs;
use crate::output::{self, OutputFormat};
use crate::steps::Steps;
use crate::{Outcome, progress};

#[derive(Debug, Args)]
struct CommonArguments {
    /// The output format
    #[arg(long, default_value = "table")]
    format: OutputFormat,

    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Debug, Args)]
pub(crate) struct SteadyArguments {
    #[command(flatten)]
    plain: CommonArguments,

    #[command(flatten)]
    steps: Steps,
}

#[derive(Debug, Args)]
pub(crate) struct Tree {
    /// Print folded stacks of host or GPU time, for a flame graph
    #[arg(long, value_name = "TIME", conflicts_with = "format")]
    folded: Option<Time>,

    /// Also list the heaviest kernels of each path
    #[arg(long, conflicts_with = "folded")]
    kernels: bool,

    /// How many kernels to list for each path
    #[arg(long, value_name = "N", default_value = "5", requires = "kernels")]
    top: NonZeroUsize,

    #[command(flatten)]
    plain: CommonArguments,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Time {
    Host,
    Gpu,
}

#[derive(Debug, Args)]
pub(crate) struct Tail {
    /// A region's name, or its whole path, such as step/forward
    #[arg(value_name = "REGION")]
    subject: String,

    /// Also group the instances by the value of this argument
    #[arg(long, value_name = "ARGUMENT")]
    by: Option<String>,

    /// How many of the slowest to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..=1000))]
    top: u16,

    #[command(flatten)]
    plain: CommonArguments,
}

impl CommonArguments {
    fn answer(&self, question: Question<'_>) -> Outcome {
        let answer = progress::watch(self.inputs.open()?, |it| Answer::new(it, question))?;
        let mut out = io::stdout().lock();
        match self.format {
            OutputFormat::Table => writeln!(out, "{answer}")?,
            OutputFormat::Csv => out.write_all(&answer.csv())?,
            OutputFormat::Json => writeln!(out, "{}", output::json(&answer.json()))?,
        }
        output::notes(answer.notes());
        Ok(ExitCode::SUCCESS)
    }
}

impl SteadyArguments {
    pub(crate) fn findings(&self) -> Outcome {
        self.plain.answer(Question::Findings(&self.steps.options()))
    }

    pub(crate) fn memory(&self) -> Outcome {
        self.plain.answer(Question::Memory(&self.steps.options()))
    }

    pub(crate) fn idle(&self) -> Outcome {
        self.plain.answer(Question::Idle(&self.steps.options()))
    }
}

impl Tree {
    pub(crate) fn run(&self) -> Outcome {
        let flame = match self.folded {
            None => {
                let kernels = self.kernels.then_some(self.top.get());
                return self.plain.answer(Question::Tree { kernels });
            }
            Some(Time::Host) => Flame::Host,
            Some(Time::Gpu) => Flame::Gpu,
        };
        let mut stacks = Vec::new();
        let profile = self.plain.inputs.open()?;
        let notes = progress::watch(profile, |it| write_folded(it, flame, &mut stacks))?;
        io::stdout().write_all(&stacks)?;
        output::notes(&notes);
        Ok(ExitCode::SUCCESS)
    }
}

impl Tail {
    pub(crate) fn run(&self) -> Outcome {
        self.plain.answer(Question::Tail {
            region: &self.subject,
            by: self.by.as_deref(),
            top: self.top.into(),
        })
    }
}
