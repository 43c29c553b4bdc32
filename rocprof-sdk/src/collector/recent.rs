use std::collections::VecDeque;

use hashbrown::HashMap;

/// A map by id that forgets its oldest entries.
#[derive(Debug)]
pub(super) struct Recent<T> {
    entries: HashMap<u64, T>,
    order: VecDeque<u64>,
    capacity: usize,
}

impl<T> Recent<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            entries: HashMap::new(),
            order: VecDeque::new(),
            capacity,
        }
    }

    pub(super) fn get(&self, id: u64) -> Option<&T> {
        self.entries.get(&id)
    }

    pub(super) fn insert(&mut self, id: u64, value: T) {
        if self.entries.insert(id, value).is_none() {
            self.order.push_back(id);
        }
    }

    /// Brings the map back within its capacity.
    pub(super) fn trim(&mut self) {
        let surplus = self.order.len().saturating_sub(self.capacity);
        for id in self.order.drain(..surplus) {
            self.entries.remove(&id);
        }
    }
}
