//! What the queries of a [`Profile`](crate::Profile) take and return.

pub use rocprof_profile::{
    Accuracy, By, CounterRow, CounterTable, CounterTotal, Error, Export, GraphRole, Grouping,
    NameStyle, Omission, Pass, Row, Run, RunOverhead, Selection, Sink, Statistics, Table, Totals,
    View,
};
#[cfg(feature = "instructions")]
pub use rocprof_profile::{SampleRow, Samples, SamplesBy, TraceReport, trace};
