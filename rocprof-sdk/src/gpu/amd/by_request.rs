//! Per-request data from the launching thread, kept until the request's packets are enqueued.

use hashbrown::HashSet;

use super::queues;
use crate::common::{IdMap, id_map};

/// Stale entries are removed only above this size.
const MIN_SWEEP_LEN: usize = 256;

#[derive(Debug)]
pub(super) struct ByRequest<T> {
    entries: IdMap<T>,
    sweep_len: usize,
}

impl<T> ByRequest<T> {
    pub(super) const fn new() -> Self {
        Self {
            entries: id_map(),
            sweep_len: MIN_SWEEP_LEN,
        }
    }

    /// Call it once the request's packets have their tickets.
    pub(super) fn insert(&mut self, request: u64, value: T) {
        if self.entries.len() >= self.sweep_len {
            let needed: HashSet<u64> = queues::pending_requests().collect();
            self.entries.retain(|request, _| needed.contains(request));
            self.sweep_len = MIN_SWEEP_LEN + 2 * needed.len();
        }
        self.entries.insert(request, value);
    }

    pub(super) fn get(&self, request: u64) -> Option<&T> {
        self.entries.get(&request)
    }
}
