//! What the queries of a [`Profile`](crate::Profile) take and return.

pub use rocprof_profile::{
    By, CounterRow, CounterTable, CounterTotal, Error, Export, Grouping, NameStyle, Omission, Row,
    Run, Selection, Sink, Statistics, Table, Totals, View,
};
#[cfg(feature = "instructions")]
pub use rocprof_profile::{SampleRow, Samples, SamplesBy, TraceReport, trace};
