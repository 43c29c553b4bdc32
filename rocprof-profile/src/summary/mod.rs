//! Statistics of a profile, with notes on missing data.

mod counter_table;
mod counters;
mod merge;
mod notes;
mod operators;
mod outside;
mod overhead;
mod overview;
mod run;
mod sampling;
mod statistics;
mod summarizer;
mod table;
mod tally;
mod totals;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use counter_table::CounterTable;
pub use counters::{CounterRow, CounterTotal};
pub use merge::Merger;
pub use operators::Pass;
pub use overhead::RunOverhead;
pub use run::{Run, RunRecorder};
pub use statistics::Statistics;
pub use summarizer::Summarizer;
pub use table::Table;
pub use totals::Totals;

use crate::Accuracy;

/// A profile's statistics and notes. It displays as tables for a terminal.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    kernels: Vec<Row>,
    regions: Vec<Row>,
    api: Vec<Row>,
    copies: Vec<Row>,
    operators: Vec<Row>,
    shapes: Vec<Row>,
    modules: Vec<Row>,
    counters: Vec<CounterRow>,
    totals: Totals,
    runs: Vec<Run>,
}

/// Selects a table of a [`Summary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum By {
    /// Kernels, under the names that the [`View`](crate::View) gives them.
    Kernel,
    /// Regions, `#[profile_kernel]` functions included.
    Region,
    /// Calls to the GPU's runtime.
    Api,
    /// Copies and fills.
    Copy,
    /// A framework's operators, each with the kernels that it launched itself.
    Operator,
    /// Operators, with a row for each set of shapes and types, which is the row's `group`.
    Shape,
    /// A model's modules, each including those inside it.
    Module,
}

impl By {
    /// Every table, in the order that they are shown.
    pub const ALL: &[Self] = &[
        Self::Region,
        Self::Module,
        Self::Operator,
        Self::Shape,
        Self::Kernel,
        Self::Copy,
        Self::Api,
    ];

    /// Whether its rows have a [`forward`](Row::forward) and a [`backward`](Row::backward) part.
    pub const fn has_passes(self) -> bool {
        matches!(self, Self::Operator | Self::Shape | Self::Module)
    }

    /// What a reader must know to add up its rows.
    #[doc(hidden)]
    pub const fn legend(self) -> Option<&'static str> {
        match self {
            Self::Operator | Self::Shape => Some(
                "A kernel counts for its innermost operator, or for the one whose backward pass \
                 launched it.",
            ),
            Self::Module => Some("Each module includes those inside it, except in Own."),
            _ => None,
        }
    }

    /// Its name in JSON and CSV, which must stay the same if the variant is renamed.
    #[doc(hidden)]
    pub const fn key(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Region => "region",
            Self::Api => "api",
            Self::Copy => "copy",
            Self::Operator => "operator",
            Self::Shape => "shape",
            Self::Module => "module",
        }
    }
}

impl Summary {
    /// A table's rows, the most time first.
    pub fn rows(&self, by: By) -> &[Row] {
        match by.has_passes() {
            true => operators::shown(self.all_rows(by), by),
            false => self.all_rows(by),
        }
    }

    fn all_rows(&self, by: By) -> &[Row] {
        match by {
            By::Kernel => &self.kernels,
            By::Region => &self.regions,
            By::Api => &self.api,
            By::Copy => &self.copies,
            By::Operator => &self.operators,
            By::Shape => &self.shapes,
            By::Module => &self.modules,
        }
    }

    /// The row called `name`. Where work is grouped, it is that of the group with the most time.
    pub fn row(&self, by: By, name: &str) -> Option<&Row> {
        self.rows(by).iter().find(|row| row.name == name)
    }

    /// The kernels shown as `name`.
    pub fn kernel(&self, name: &str) -> Option<&Row> {
        self.row(By::Kernel, name)
    }

    /// The regions called `name`.
    pub fn region(&self, name: &str) -> Option<&Row> {
        self.row(By::Region, name)
    }

    /// One whole table, for a terminal.
    pub fn table(&self, by: By) -> Table<'_> {
        Table {
            summary: self,
            by,
            row_limit: usize::MAX,
            name_limit: usize::MAX,
        }
    }

    /// How many events there are of each kind.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// Each profile of each process, in the order read.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The notes of all runs. See [`Run::notes`].
    pub fn notes(&self) -> Vec<String> {
        Run::notes_of(&self.runs)
    }
}

/// The statistics of one name in one table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Row {
    /// The name.
    pub name: String,
    /// The stream, queue or device, where the view groups GPU work. Or an operator's shapes.
    pub group: Option<String>,
    /// The durations. Only finished regions count, and a task counts with its whole life.
    pub durations: Statistics,
    /// This row's share of its table's time, from 0 to 100. For an operator or a module, it is the
    /// share of all kernels' time.
    pub percentage: f64,
    /// A kernel row's symbols: several can be shown under one name.
    pub symbols: BTreeSet<Arc<str>>,
    /// The kernels launched in these regions, or in regions nested in them. Each counts once.
    pub kernels: u64,
    /// The time that those kernels ran.
    pub gpu_time: Duration,
    /// The part of a module's `gpu_time` that is in no module inside it.
    pub own_gpu_time: Duration,
    /// What an operator or a module did outside any backward pass.
    pub forward: Pass,
    /// What its backward pass did.
    pub backward: Pass,
    /// The time that tasks spent running, if any of these regions is one.
    pub busy: Option<Duration>,
    /// The floating-point operations that `#[profile_kernel]` declared, or that shapes imply.
    pub flops: Option<u64>,
    /// The bytes that `#[profile_kernel]` declared, or that copies moved.
    pub bytes: Option<u64>,
    /// The time that rates are based on: GPU time, or host time if no GPU was traced.
    pub work_time: Duration,
    /// What a kernel row has to do with graphs that were traced as wholes.
    pub graph: Option<GraphRole>,
    /// How many of a region row's calls were not wholly traced.
    pub(crate) untraced_calls: u64,
    /// That of a region row's `kernels` and `gpu_time`.
    pub(crate) work_accuracy: Accuracy,
    /// The time that `durations` has more than once, because a region was nested in itself.
    pub(crate) repeated_time: Duration,
    /// The part of `bytes` that was moved by copies without a time.
    pub(crate) untimed_bytes: u64,
    /// Some of `kernels` have no time, so a rate over `gpu_time` would be too high.
    pub(crate) has_untimed_kernels: bool,
}

/// How a kernel row relates to graphs that were traced as wholes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GraphRole {
    /// The row is no kernel, but a graph's replays, with the gaps between their kernels.
    Whole,
    /// The kernel is in such a graph, and the row has only the few replays that were traced in full.
    Sample,
}

impl GraphRole {
    /// Its name in tables, JSON and CSV, which must stay the same if the variant is renamed.
    #[doc(hidden)]
    pub const fn key(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Sample => "sample",
        }
    }
}

impl Row {
    /// How many there were, including any that have no time or were not traced, and so are not in
    /// `durations`.
    pub fn calls(&self) -> u64 {
        self.durations.estimated_records()
    }

    /// How many of the calls were wholly traced. It is all of them without an overhead budget.
    pub fn traced_calls(&self) -> u64 {
        self.durations.records().saturating_sub(self.untraced_calls)
    }

    /// How well its totals of GPU work are known: a region's `kernels` and `gpu_time`, or else
    /// [`calls`](Self::calls), [`total`](Self::total) and `bytes`.
    pub fn accuracy(&self) -> Accuracy {
        self.work_accuracy.max(self.durations.untraced().accuracy)
    }

    /// How many calls were recorded without a time.
    #[doc(hidden)]
    pub fn untimed_calls(&self) -> u64 {
        self.durations.records() - self.durations.count()
    }

    /// Their time together. A region that is nested in another of its name adds nothing.
    pub fn total(&self) -> Duration {
        (self.durations.estimated_total()).saturating_sub(self.repeated_time)
    }

    /// The declared operations over the [`work_time`](Self::work_time).
    pub fn flops_per_second(&self) -> Option<f64> {
        self.rate(self.flops?)
    }

    /// The bytes over the [`work_time`](Self::work_time).
    pub fn bytes_per_second(&self) -> Option<f64> {
        self.rate(self.bytes?.saturating_sub(self.untimed_bytes))
    }

    fn rate(&self, amount: u64) -> Option<f64> {
        let is_known = !self.work_time.is_zero() && !self.has_untimed_kernels;
        let is_known = is_known && self.work_accuracy != Accuracy::Partial;
        is_known.then(|| amount as f64 / self.work_time.as_secs_f64())
    }
}
