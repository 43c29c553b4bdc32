//! `findings`, `tree`, `tail` and `idle`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Args, ValueEnum, value_parser};
use rocprof_analysis::{Analyze, Flame, Question};

use crate::inputs::Inputs;
use crate::output::{self, Layout};
use crate::{Outcome, progress, tell};

#[derive(Debug, Args)]
pub(crate) struct Plain {
    /// How to print it
    #[arg(long, default_value = "table")]
    format: Layout,

    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Debug, Args)]
pub(crate) struct Tree {
    /// Print folded stacks of this time, for a flame graph
    #[arg(long, value_name = "TIME", conflicts_with = "format")]
    folded: Option<Time>,

    #[command(flatten)]
    plain: Plain,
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
    plain: Plain,
}

impl Plain {
    pub(crate) fn answer(&self, question: Question<'_>) -> Outcome {
        let answer = progress::watch(self.inputs.open()?, |profile| profile.answer(question))?;
        let mut out = io::stdout().lock();
        match self.format {
            Layout::Table => writeln!(out, "{answer}")?,
            Layout::Csv => out.write_all(&answer.csv())?,
            Layout::Json => writeln!(out, "{}", output::json(&answer.json()))?,
        }
        answer.notes().iter().for_each(|note| tell("note", note));
        Ok(ExitCode::SUCCESS)
    }
}

impl Tree {
    pub(crate) fn run(&self) -> Outcome {
        let flame = match self.folded {
            None => return self.plain.answer(Question::Tree),
            Some(Time::Host) => Flame::Host,
            Some(Time::Gpu) => Flame::Gpu,
        };
        let mut stacks = Vec::new();
        let profile = self.plain.inputs.open()?;
        let notes = progress::watch(profile, |it| it.write_folded(flame, &mut stacks))?;
        io::stdout().write_all(&stacks)?;
        notes.iter().for_each(|note| tell("note", note));
        Ok(ExitCode::SUCCESS)
    }
}

impl Tail {
    pub(crate) fn run(&self) -> Outcome {
        self.plain.answer(Question::Tail {
            region: &self.subject,
            by: self.by.as_deref(),
            instances: self.top.into(),
        })
    }
}
