//! Per-thread records: the stack of regions, visits and barriers, plus marks and plots.
//!
//! The writer and the reader each mirror every thread's stack.

mod read;
mod stack;
mod write;

pub(crate) use self::read::Threads;
pub use self::write::ThreadWriter;
pub(crate) use self::write::Track;
use crate::capture::wire::{Coded, codes};
use crate::model::Outcome;

codes!(
    enum Role {
        Region = 0,
        Visit = 1,
        Barrier = 2,
    }
);
codes!(Outcome { Finished = 0, Abandoned = 1, Open = 2 });
