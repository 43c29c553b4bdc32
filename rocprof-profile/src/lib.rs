//! [`Profile`]: finds inputs, imports other profilers' files, summarises and exports.
//!
//! Every input becomes one stream of [`model::Event`]s, pushed into a [`Sink`]. An export or a
//! summary is a sink, so it is written once and serves every input.
//!
//! This crate is internal, and promises nothing. Use it through `rocprof`, which re-exports what
//! is promised.

#![forbid(unsafe_code)]

pub mod communication;
pub mod counters;
pub mod coverage;
#[cfg(feature = "csv")]
pub mod csv_line;
pub mod grid;
pub mod output;
#[cfg(any(feature = "import", feature = "instructions"))]
pub mod sorter;

#[cfg(any(feature = "csv", feature = "json", feature = "rocpd"))]
mod amd;
mod append;
mod clocks;
#[cfg(any(feature = "import", feature = "counter-files"))]
mod decode;
#[cfg(feature = "import")]
mod derive;
mod export;
mod file;
#[cfg(feature = "import")]
mod import;
mod input;
#[cfg(feature = "instructions")]
mod instructions;
mod kernels_by_path;
mod operator_inputs;
mod path_cache;
mod per_process;
mod profile;
mod progress;
#[cfg(feature = "json")]
mod pytorch;
mod recent;
mod selection;
mod short_names;
mod summary;
mod view;
mod without_operators;

pub use rocprof_core::{Catalog, capture, secrets};

pub use clocks::Clocks;
pub use coverage::Accuracy;
#[cfg(feature = "import")]
pub use derive::{Derivation, Derived};
pub use export::{Export, Format, Omission};
pub use input::Inputs;
#[cfg(feature = "instructions")]
pub use instructions::{__thread_traces, SampleRow, Samples, SamplesBy, TraceReport};
pub use kernels_by_path::{CellId, KernelsByPath};
pub use profile::Profile;
pub use rocprof_core::{Error, NameStyle, Sink, model};
#[cfg(feature = "instructions")]
pub use rocprof_trace as trace;
pub use selection::Selection;
pub use short_names::ShortNames;
pub use summary::{
    By, CounterRow, CounterTable, CounterTotal, GraphRole, Merger, Pass, Row, Run, RunOverhead,
    RunRecorder, Statistics, Summarizer, Summary, Table, Totals,
};
pub use view::{Grouping, View};
pub use without_operators::{WithoutOperators, without_operators};
