//! Instruction-level profiles: thread traces and PC samples.

mod columns;
mod cubin;
mod pieces;
mod report;
mod samples;
mod spill;
mod tally;
mod waves;

pub use self::pieces::__thread_traces;
pub use self::report::TraceReport;
pub use self::samples::{SampleRow, Samples, SamplesBy};
pub(crate) use self::waves::Waves;
