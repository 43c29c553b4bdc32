//! How much memory a profile takes in a process whose memory is limited, as by `ulimit -v`.
//!
//! The program may need nearly all of it, and Rust aborts when an allocation fails. So a profile
//! keeps to a small share, and checks that there is room before it does anything that allocates.

use std::sync::Mutex;

use super::Pages;
use crate::common::limits::{MAX_DEPTH, MIN_BUFFER_SIZE};
use crate::common::lock;

/// Buffers, the allocator's arenas and a flight recorder each get one part in this many.
const SHARE: usize = 32;
/// Covers the small allocations of a thread's first event, or of one pass of the collector.
const MARGIN: usize = 2 << 20;
/// Covers the allocations of any export.
const EXPORT_MARGIN: usize = 32 << 20;
/// How deep run-time names are remembered by a thread that has less than a whole buffer.
const FEW_NAMES: usize = 64;

/// What one thread may allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allowance {
    pub(crate) buffer_size: usize,
    pub(crate) names: usize,
}

impl Allowance {
    /// For a thread that joins `others`. `None` if the process has no room for it.
    pub(crate) fn of_thread(buffer_size: usize, others: usize) -> Option<Self> {
        let Some(limit) = super::memory_limit() else {
            return Some(Self::within(usize::MAX, buffer_size, others));
        };
        limit_arenas();
        let allowance = Self::within(limit, buffer_size, others);
        let smallest = Self::within(0, buffer_size, others);
        let fits = |it: &Self| has_room(it.buffer_size + MARGIN);
        [allowance, smallest].into_iter().find(fits)
    }

    /// The fractions 1/2, 1/6, 1/12 and so on add up to less than the whole share.
    fn within(limit: usize, buffer_size: usize, others: usize) -> Self {
        let most = (limit / SHARE / (others + 1) / (others + 2)).max(MIN_BUFFER_SIZE);
        Self {
            buffer_size: buffer_size.min(most),
            names: if most < buffer_size {
                FEW_NAMES
            } else {
                MAX_DEPTH
            },
        }
    }
}

/// Call it before starting a thread, or allocating on one of the program's. A thread's first
/// allocation reserves 64 MiB for an arena, which the program would otherwise have kept.
pub(crate) fn limit_arenas() {
    if let Some(limit) = super::memory_limit() {
        super::limit_arenas(limit / SHARE);
    }
}

/// The most that a flight recorder may keep.
pub(crate) fn window_size() -> Option<u64> {
    super::memory_limit().map(|limit| (limit / SHARE) as u64)
}

/// The most that any one fixed part of a journal may take.
pub(crate) fn journal_part_size() -> usize {
    super::memory_limit().map_or(usize::MAX, |limit| limit / SHARE / 4)
}

pub(crate) fn has_room_to_start() -> bool {
    has_room(4 * MARGIN)
}

pub(crate) fn has_room_to_export() -> bool {
    has_room(EXPORT_MARGIN)
}

/// Memory that is set aside, so that the profile can still be finished when none is left.
#[derive(Debug, Default)]
pub(crate) struct Reserve(Mutex<State>);

#[derive(Debug, Default)]
enum State {
    #[default]
    Wanted,
    Held(#[expect(dead_code, reason = "it is held, not used")] Pages),
    Released,
}

impl Reserve {
    /// False if memory is not limited.
    pub(crate) fn take_if_limited(&self) -> bool {
        let (mut state, is_limited) = (lock(&self.0), super::memory_limit().is_some());
        if let (State::Wanted, true) = (&*state, is_limited)
            && let Ok(pages) = Pages::private(2 * MARGIN)
        {
            *state = State::Held(pages);
        }
        is_limited
    }

    /// Whether there is room for a pass beside it. A limit may have been set since the last.
    pub(crate) fn leaves_room(&self) -> bool {
        !self.take_if_limited() || has_room(MARGIN)
    }

    pub(crate) fn release(&self) {
        *lock(&self.0) = State::Released;
    }
}

fn has_room(bytes: usize) -> bool {
    super::memory_limit().is_none() || Pages::private(bytes).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_keep_to_their_share_but_for_the_smallest() {
        let (limit, wanted) = (1 << 30, 8 << 20);
        let sizes = (0..1000).map(|others| Allowance::within(limit, wanted, others).buffer_size);
        let larger: usize = sizes.filter(|&size| size > MIN_BUFFER_SIZE).sum();
        assert!((wanted..=limit / SHARE).contains(&larger), "{larger}");
        assert_eq!(
            Allowance::within(usize::MAX, wanted, 10_000).buffer_size,
            wanted
        );
    }
}
