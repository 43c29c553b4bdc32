//! Adds up the GPU time of each call that launched work, and decides when that is complete.
//!
//! A call's kernels finish after it has ended, and nothing says which is the last. So calls are
//! settled together: when the statistics are asked for, or when many have gathered.

use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rocprof_core::model::{Dispatch, LaunchKind, RegionId, Timestamp};
use smallvec::SmallVec;

use super::paths::PathId;

/// This many calls gather before they are settled.
const BATCH: usize = 1024;
/// When more than this are still incomplete, those that have ended are given up.
const MAX_CALLS: usize = 1 << 16;
/// A graph's replay is over once none of its kernels has ended for this long, and for twice the
/// longest that any graph's kernel has run.
const GRAPH_SILENCE: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Call {
    path: PathId,
    parent: Option<RegionId>,
    /// `None` once one of its kernels has no time.
    nanos: Option<u64>,
    /// When the last kernel ended, of the graphs that were launched directly in it.
    last_graph_kernel: Option<Timestamp>,
    /// These two hold only while calls are being settled.
    is_open: bool,
    is_incomplete: bool,
}

/// What has become of a wholly traced call that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Settled {
    Complete {
        nanos: u64,
    },
    /// It will be reported again.
    Incomplete,
    /// Its GPU time will never be known.
    GivenUp,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    calls: HashMap<RegionId, Call>,
    /// Partly traced or abandoned. Another thread's launches in one may be read after its end.
    excluded: HashSet<RegionId>,
    /// What the last settling had to look at and could not finish, which defers the next.
    backlog: usize,
    longest_graph_kernel: Duration,
    /// When the latest kernel ended.
    latest: Timestamp,
}

impl Calls {
    /// Takes the regions that a launch was made in, the innermost first.
    pub(super) fn add_launch(&mut self, regions: impl Iterator<Item = (RegionId, PathId)>) {
        let mut parent = None;
        let is_new = |&(id, _): &(RegionId, PathId)| {
            parent = Some(id).filter(|&id| self.has(id));
            parent.is_none()
        };
        let new: SmallVec<[_; 16]> = regions.take_while(is_new).collect();
        for (id, path) in new.into_iter().rev() {
            let call = Call {
                path,
                parent,
                nanos: Some(0),
                last_graph_kernel: None,
                is_open: false,
                is_incomplete: false,
            };
            // A region that is twice on the stack must not become its own parent.
            if self.calls.try_insert(id, call).is_ok() {
                parent = Some(id);
            }
        }
    }

    pub(super) fn has(&self, id: RegionId) -> bool {
        self.calls.contains_key(&id)
    }

    pub(super) fn exclude(&mut self, id: RegionId) {
        self.excluded.insert(id);
    }

    pub(super) fn add_dispatch(&mut self, dispatch: &Dispatch) {
        self.latest = self.latest.max(dispatch.end);
        let Some((launch, region)) = dispatch.launch.as_ref().zip(dispatch.region()) else {
            return;
        };
        if launch.kind == LaunchKind::Graph
            && !dispatch.is_whole_graph()
            && let Some(call) = self.calls.get_mut(&region.id)
        {
            call.last_graph_kernel = call.last_graph_kernel.max(Some(dispatch.end));
            self.longest_graph_kernel = self.longest_graph_kernel.max(dispatch.duration());
        }
        let nanos = dispatch.measured_nanos();
        self.update_outwards(region.id, |call| {
            call.nanos = call
                .nanos
                .zip(nanos)
                .map(|(sum, it)| sum.saturating_add(it));
            true
        });
    }

    pub(super) fn have_gathered(&self) -> bool {
        self.calls.len() + self.excluded.len() >= BATCH + self.backlog
    }

    /// Reports each wholly traced call that has ended, and forgets those that are not incomplete.
    ///
    /// `waiting` are the regions of the launches whose work has yet to come. `polled` is when the
    /// vendor handed over all that had finished, if it has just done so.
    pub(super) fn settle(
        &mut self,
        open: impl Iterator<Item = RegionId>,
        waiting: impl Iterator<Item = RegionId>,
        polled: Option<Timestamp>,
        mut report: impl FnMut(PathId, Settled),
    ) {
        let mut examined = 0;
        for id in open.inspect(|_| examined += 1) {
            if let Some(call) = self.calls.get_mut(&id) {
                call.is_open = true;
            }
        }
        let now = polled.unwrap_or(self.latest);
        let silence = GRAPH_SILENCE + 2 * self.longest_graph_kernel;
        let is_replaying =
            |call: &Call| (call.last_graph_kernel).is_some_and(|it| now.since(it) < silence);
        let active = (self.calls.iter()).filter(|(_, call)| call.is_open || is_replaying(call));
        let active: Vec<_> = active.map(|(&id, _)| id).collect();
        let mut incomplete = 0;
        for id in waiting.inspect(|_| examined += 1).chain(active) {
            self.update_outwards(id, |call| {
                let is_new = !std::mem::replace(&mut call.is_incomplete, true);
                incomplete += usize::from(is_new);
                is_new
            });
        }

        self.calls.retain(|id, call| {
            let settled = match (std::mem::take(&mut call.is_incomplete), call.nanos) {
                (false, Some(nanos)) => Settled::Complete { nanos },
                (true, _) if incomplete <= MAX_CALLS => Settled::Incomplete,
                _ => Settled::GivenUp,
            };
            let is_open = std::mem::take(&mut call.is_open);
            if !is_open && !self.excluded.contains(id) {
                report(call.path, settled);
            }
            is_open || settled == Settled::Incomplete
        });
        self.excluded.retain(|id| self.calls.contains_key(id));
        self.backlog = 2 * (self.calls.len() + self.excluded.len()) + examined / 8;
    }

    /// Updates a call and then each around it, until `update` returns false.
    fn update_outwards(&mut self, id: RegionId, mut update: impl FnMut(&mut Call) -> bool) {
        let mut next = Some(id);
        // The bound is for a parent that was given up, and has come back inside its own child.
        for _ in 0..self.calls.len() {
            let Some(call) = next.and_then(|id| self.calls.get_mut(&id)) else {
                return;
            };
            next = update(call).then_some(call.parent).flatten();
        }
    }
}
