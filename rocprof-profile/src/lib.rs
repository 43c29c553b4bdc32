//! The data model, capture format, exports and analyses of rocprof.
//!
//! Every input becomes one stream of [`model::Event`]s, pushed into a [`Sink`]. An export or an
//! analysis is a sink, so it is written once and serves every input.
//!
//! This crate is internal, and promises nothing. Use it through `rocprof`, which re-exports what
//! is promised.

#![forbid(unsafe_code)]

pub mod capture;
pub mod counters;
pub mod model;
pub mod secrets;

#[cfg(any(feature = "csv", feature = "json", feature = "rocpd"))]
mod amd;
#[cfg(feature = "analysis")]
mod analysis;
mod by_address;
mod by_path;
mod catalog;
#[cfg(any(feature = "analysis", feature = "parquet"))]
mod collective;
#[cfg(feature = "analysis")]
mod diff;
mod error;
mod export;
#[cfg(feature = "instructions")]
mod grid;
#[cfg(feature = "import")]
mod import;
mod input;
#[cfg(feature = "instructions")]
mod instructions;
mod kernel_name;
mod profile;
mod progress;
#[cfg(feature = "analysis")]
mod ranks;
#[cfg(feature = "analysis")]
mod report;
mod selection;
#[cfg(feature = "analysis")]
mod sheet;
mod sink;
#[cfg(any(feature = "import", feature = "analysis"))]
mod sorter;
mod summary;
mod text;
mod view;

#[cfg(feature = "analysis")]
pub use analysis::{Answer, Flame, Question};
pub use catalog::Catalog;
#[cfg(feature = "analysis")]
pub use diff::{Change, Diff, Measure, Verdict};
pub use error::Error;
pub use export::{Export, Format, Omission};
#[cfg(feature = "instructions")]
pub use instructions::{__thread_traces, SampleRow, Samples, SamplesBy, TraceReport};
pub use kernel_name::NameStyle;
pub use profile::Profile;
#[cfg(feature = "analysis")]
pub use ranks::{Alignment, Clock, Rank, Ranks, Spread, Straggler};
#[cfg(feature = "instructions")]
pub use rocprof_trace as trace;
pub use selection::Selection;
pub use sink::Sink;
pub use summary::{
    By, CounterRow, CounterTable, CounterTotal, Row, Run, Statistics, Summarizer, Summary, Table,
    Totals,
};
pub use text::{OneLine, is_command};
pub use view::{Grouping, View};
