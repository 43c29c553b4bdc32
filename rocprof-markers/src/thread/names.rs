//! The run-time names of a thread's open frames.

use std::collections::TryReserveError;

use arrayvec::ArrayString;

use crate::limits::MAX_TEXT_LEN;

/// A slot for each depth, so that closing a frame need not touch its name. Memory is taken only as
/// slots are written.
#[derive(Debug, Default)]
pub struct Names(Vec<ArrayString<MAX_TEXT_LEN>>);

impl Names {
    pub(super) const NONE: Self = Self(Vec::new());

    pub(super) fn new(slots: usize) -> Result<Self, TryReserveError> {
        let mut names = Vec::new();
        names.try_reserve_exact(slots).map(|()| Self(names))
    }

    /// The name of the frame at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        self.0.get(index).map_or("", ArrayString::as_str)
    }

    /// False if the index or the name is past its limit.
    #[inline(always)]
    pub fn set(&mut self, index: usize, name: &str) -> bool {
        if index >= self.0.len() {
            self.grow_past(index);
        }
        self.0.get_mut(index).is_some_and(|slot| {
            slot.clear();
            slot.try_push_str(name).is_ok()
        })
    }

    /// Moves the names of the frames inside the one at `index` up, in a stack of `depth`.
    #[inline]
    pub fn remove(&mut self, index: usize, depth: usize) {
        let end = depth.min(self.0.len());
        if index + 1 < end {
            self.0.copy_within(index + 1..end, index);
        }
    }

    #[cold]
    fn grow_past(&mut self, index: usize) {
        self.0
            .resize_with(self.0.capacity().min(index + 1), ArrayString::new);
    }
}
