//! What a thread does: its stack of regions, visits and barriers, and its marks and plots.
//!
//! Writer and reader each mirror every thread's stack, so here they have a file each.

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
