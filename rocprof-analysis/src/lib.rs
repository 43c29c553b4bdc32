//! Analyses of a profile: findings, the region tree, idle time, ranks, comparisons and the report.
//!
//! Start from [`Answer`], [`Ranks`], [`Diff`] or [`write_report`].
//!
//! This crate is internal, and promises nothing. Use it through the command `rocprof-rs`.

#![forbid(unsafe_code)]

mod analysis;

mod answer;
mod diff;
mod findings;
mod histogram;
mod idle;
mod ranks;
mod region_kernels;
mod report;
mod run_set;
mod sheet;
mod sweep;
mod tail;
mod tree;

pub use answer::{Answer, Question};
pub use diff::{Change, Diff, Gate, Measure, Verdict};
pub use ranks::{Alignment, Clock, Rank, Ranks, Spread, Straggler, with_aligned_clocks};
pub use report::write_report;
pub use tree::{Flame, write_folded};
