//! Keeps each request for as long as the vendor may still enqueue a kernel for it.

use std::mem;

use hashbrown::HashMap;
use rocprof_core::model::Launch;

/// By id, what each request's launches are copied from.
///
/// Nothing says which kernel is a request's last. So a request that is not renewed is dropped at
/// the second sweep: its packets were enqueued before the first, and have been read by then.
#[derive(Debug, Default)]
pub(super) struct Requests {
    young: HashMap<u64, Request>,
    old: HashMap<u64, Request>,
}

#[derive(Debug)]
struct Request {
    launch: Launch,
    is_served: bool,
}

impl Requests {
    pub(super) fn insert(&mut self, launch: Launch) {
        let is_served = false;
        self.young.insert(launch.id, Request { launch, is_served });
    }

    /// The request that a kernel has come for.
    pub(super) fn serve(&mut self, id: u64) -> Option<&Launch> {
        let request = self.young.get_mut(&id).or_else(|| self.old.get_mut(&id))?;
        request.is_served = true;
        Some(&request.launch)
    }

    pub(super) fn unserved(&self) -> impl Iterator<Item = &Launch> {
        self.all().filter(|it| !it.is_served).map(|it| &it.launch)
    }

    /// By thread number.
    pub(super) fn latest_served(&self) -> HashMap<u32, &Launch> {
        let mut latest = HashMap::<u32, &Launch>::new();
        for Request { launch, .. } in self.all().filter(|it| it.is_served) {
            let known = latest.entry(launch.thread.number).or_insert(launch);
            if launch.time > known.time {
                *known = launch;
            }
        }
        latest
    }

    fn all(&self) -> impl Iterator<Item = &Request> {
        self.young.values().chain(self.old.values())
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
