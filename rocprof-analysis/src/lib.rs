//! Analyses of a profile: findings, the region tree, idle time, memory, ranks, MPI, comparisons and the report.
//!
//! Start from [`Answer`], [`Ranks`], [`Diff`] or [`write_report`].
//!
//! This crate is internal, and promises nothing. Use it through the command `rocprof-rs`.

#![forbid(unsafe_code)]

mod account;
mod analysis;
mod answer;
mod diff;
mod findings;
mod histogram;
mod idle;
mod memory;
mod mpi;
mod overhead;
mod ranks;
mod region_kernels;
mod report;
mod run_set;
mod sheet;
mod steps;
mod sweep;
mod tail;
mod tree;

pub use account::StepAccount;
pub use answer::{Answer, Question};
pub use diff::{Change, Diff, Gate, Measure, Role, Scaling, Verdict};
pub use mpi::{Efficiency, MpiJob};
pub use ranks::{Alignment, Clock, Doubt, Rank, Ranks, Spread, Straggler, with_aligned_clocks};
pub use report::write_report;
pub use steps::StepOptions;
pub use tree::{Flame, write_folded};
