//! Keeps each request for as long as the vendor may still enqueue a kernel for it.

use std::mem;

use hashbrown::HashMap;
use rocprof_profile::model::Launch;

/// By id, what each request's launches are copied from.
///
/// Nothing says which kernel is a request's last. So a request that is not renewed is dropped at
/// the second sweep: its packets were enqueued before the first, and have been read by then.
#[derive(Debug, Default)]
pub(super) struct Requests {
    young: HashMap<u64, Launch>,
    old: HashMap<u64, Launch>,
}

impl Requests {
    pub(super) fn insert(&mut self, request: Launch) {
        self.young.insert(request.id, request);
    }

    pub(super) fn get(&self, id: u64) -> Option<&Launch> {
        self.young.get(&id).or_else(|| self.old.get(&id))
    }

    /// `renewed` are the requests that still have packets on their way.
    pub(super) fn sweep(&mut self, renewed: Vec<u64>) {
        let mut dropped = mem::replace(&mut self.old, mem::take(&mut self.young));
        for id in renewed {
            let request = self.old.remove(&id).or_else(|| dropped.remove(&id));
            self.young.extend(request.map(|request| (id, request)));
        }
    }
}
