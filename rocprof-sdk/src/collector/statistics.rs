//! Running totals, for a program that reads its own profile while it runs.

mod calls;
mod gaps;
mod paths;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use rocprof_core::Accumulator;
use rocprof_core::capture::SiteHandle;
use rocprof_core::model::{Dispatch, Losses, RegionId, Timestamp, TracingSwitch};
use smallvec::SmallVec;

use self::calls::{Calls, Settled};
use self::gaps::{Gaps, Traced};
use self::paths::Paths;
pub(super) use self::paths::{PathId, PathStack};
use crate::common::limits::MAX_DEPTH;
use crate::{LiveStatistics, LiveTotal};

/// Past this many, new run-time names and kernels share one row.
const MAX_ROWS: usize = 4096;
const OTHERS: &str = "(others)";
/// Slow regions remembered until they are asked for. One is enough to cause a save.
const MAX_SLOW: usize = 16;

/// One name. The host's times of a region are kept by path, and added up when they are asked for.
#[derive(Debug)]
struct Row {
    name: Arc<str>,
    /// Whether a site has the name, so that it is not only one of many made at run time.
    is_fixed: bool,
    limit: u64,
    kernels: Accumulator,
}

#[derive(Debug, Default)]
struct Table {
    rows: Vec<Row>,
    indices: HashMap<Arc<str>, usize>,
}

impl Table {
    fn index(&mut self, name: &str) -> usize {
        if let Some(&index) = self.indices.get(name) {
            return index;
        }
        let name = Arc::<str>::from(name);
        self.indices.insert(Arc::clone(&name), self.rows.len());
        self.rows.push(Row {
            name,
            is_fixed: false,
            limit: u64::MAX,
            kernels: Accumulator::default(),
        });
        self.rows.len() - 1
    }

    fn index_if_room(&mut self, name: &str) -> usize {
        let has_room = self.rows.len() < MAX_ROWS || self.indices.contains_key(name);
        self.index(if has_room { name } else { OTHERS })
    }
}

/// A site's tag is the index of its row.
#[derive(Debug, Default)]
pub(super) struct Statistics {
    regions: Table,
    kernels: Table,
    paths: Paths,
    /// The path of each open task.
    tasks: HashMap<RegionId, PathId>,
    calls: Calls,
    /// When the overhead budget had tracing off, and when the profile was not recording.
    untraced: Gaps,
    unrecorded: Gaps,
    /// The end of the last gap of either kind.
    traced_since: Timestamp,
    has_limits: bool,
    slow: Vec<(RegionId, Arc<str>)>,
}

impl Statistics {
    pub(super) fn new(limits: &[(String, Duration)]) -> Self {
        let mut statistics = Self {
            has_limits: !limits.is_empty(),
            ..Self::default()
        };
        for (name, limit) in limits {
            let row = statistics.row(name);
            statistics.regions.rows[row].limit = limit.as_nanos().try_into().unwrap_or(u64::MAX);
        }
        statistics
    }

    pub(super) fn row(&mut self, name: &str) -> usize {
        let row = self.regions.index(name);
        self.regions.rows[row].is_fixed = true;
        row
    }

    pub(super) fn row_if_room(&mut self, name: &str) -> usize {
        self.regions.index_if_room(name)
    }

    /// The path of the regions with the name in `row`, inside `parent`.
    pub(super) fn path(&mut self, parent: PathId, row: usize) -> PathId {
        self.paths.child(parent, row, &self.regions.rows[row])
    }

    /// Takes out the frame that has `frames_inside` others inside it, and returns its path.
    pub(super) fn remove_frame(&mut self, stack: &mut PathStack, frames_inside: usize) -> PathId {
        let inside = (0..frames_inside.min(MAX_DEPTH)).map(|_| stack.pop());
        let inside: SmallVec<[_; 16]> = inside.collect();
        let removed = stack.pop();
        for path in inside.into_iter().rev() {
            stack.push(match path {
                PathId::ROOT => path,
                _ => self.path(stack.innermost(), self.paths.row(path)),
            });
        }
        removed
    }

    /// Takes a switch of the overhead budget's. Call it before any region with a later time is read.
    pub(super) fn switch_tracing(&mut self, switch: TracingSwitch) {
        self.untraced.switch(switch);
        self.traced_since = self.untraced.last_end().max(self.unrecorded.last_end());
    }

    /// Takes a pause or its end, in the same way.
    pub(super) fn switch_recording(&mut self, switch: TracingSwitch) {
        self.unrecorded.switch(switch);
        self.traced_since = self.untraced.last_end().max(self.unrecorded.last_end());
    }

    /// Few regions need their `id`.
    #[inline(always)]
    pub(super) fn add_region(
        &mut self,
        id: impl FnOnce() -> RegionId,
        path: PathId,
        start: Timestamp,
        nanos: u64,
    ) {
        let node = &mut self.paths.nodes[path];
        node.host.add(nanos);
        if nanos > node.limit || start < self.traced_since {
            self.note_unusual(id(), path, start, nanos);
        }
    }

    /// The region was slow, or may not have been traced throughout.
    #[cold]
    #[inline(never)]
    fn note_unusual(&mut self, id: RegionId, path: PathId, start: Timestamp, nanos: u64) {
        if nanos > self.paths.nodes[path].limit && self.slow.len() < MAX_SLOW {
            let name = &self.regions.rows[self.paths.row(path)].name;
            self.slow.push((id, Arc::clone(name)));
        }
        let end = Timestamp::from_nanos(start.nanos().saturating_add(nanos));
        let traced = (self.untraced.traced(start, end)).min(self.unrecorded.traced(start, end));
        if traced != Traced::Whole {
            self.paths.nodes[path].left_out += 1;
            if traced == Traced::Part || self.calls.has(id) {
                self.calls.exclude(id);
            }
        }
    }

    pub(super) fn abandon_region(&mut self, id: RegionId) {
        self.calls.exclude(id);
    }

    pub(super) fn begin_task(&mut self, id: RegionId, parent: PathId, site: &SiteHandle) {
        let path = self.path(parent, site.tag());
        self.tasks.insert(id, path);
    }

    pub(super) fn end_task(&mut self, id: RegionId, start: Timestamp, end: Timestamp) {
        if let Some(path) = self.tasks.remove(&id) {
            self.add_region(|| id, path, start, end.nanos_since(start));
        }
    }

    /// Takes the regions that a launch was made in, the innermost first.
    pub(super) fn add_launch(&mut self, regions: impl Iterator<Item = (RegionId, PathId)>) {
        self.calls.add_launch(regions);
    }

    pub(super) fn add_dispatch(&mut self, dispatch: &Dispatch) {
        // A kernel without a time is counted, and adds to no total.
        let nanos = dispatch.measured_nanos().unwrap_or(0);
        // AMD names a kernel by its descriptor.
        let symbol = &*dispatch.kernel.symbol;
        let symbol = symbol.strip_suffix(".kd").unwrap_or(symbol);
        let kernel = self
            .kernels
            .index_if_room(dispatch.given_name().unwrap_or(symbol));
        self.kernels.rows[kernel].kernels.add(nanos);
        self.calls.add_dispatch(dispatch);

        let sites = dispatch
            .region()
            .into_iter()
            .flat_map(|region| region.path.sites());
        let mut rows: SmallVec<[usize; 16]> =
            sites.map(|site| self.row_if_room(&site.name)).collect();
        let mut path = PathId::ROOT;
        for &row in rows.iter().rev() {
            path = self.path(path, row);
            let node = &mut self.paths.nodes[path];
            node.kernels += 1;
            node.gpu_time = node.gpu_time.saturating_add(nanos);
        }
        // A name that recurs in a path still counts the kernel once.
        rows.sort_unstable();
        rows.dedup();
        for row in rows {
            self.regions.rows[row].kernels.add(nanos);
        }
    }

    /// Whether it is time to [`settle`](Self::settle), to keep memory bounded.
    pub(super) fn has_gathered_calls(&self) -> bool {
        self.calls.have_gathered()
    }

    /// Adds each call whose GPU time is complete to its path's histogram. See [`Calls::settle`].
    pub(super) fn settle(
        &mut self,
        open: impl Iterator<Item = RegionId>,
        waiting: impl Iterator<Item = RegionId>,
        polled: Option<Timestamp>,
    ) {
        // For each path, the calls that have ended and are not accounted for.
        let mut awaited = HashMap::new();
        let nodes = &mut self.paths.nodes;
        self.calls.settle(open, waiting, polled, |path, settled| {
            let node = &mut nodes[path];
            let awaited = awaited.entry(path).or_insert_with(|| node.awaited());
            // None is, if a context has launched in a call that was settled earlier.
            if let Some(rest) = u64::checked_sub(*awaited, 1) {
                *awaited = rest;
                match settled {
                    Settled::Complete { nanos } => node.gpu.add(nanos),
                    Settled::Incomplete => {}
                    Settled::GivenUp => node.left_out += 1,
                }
            }
        });
        // The rest launched nothing. That is certain only once the collector has caught up.
        for path in self.paths.ids().filter(|_| polled.is_some()) {
            let node = &mut self.paths.nodes[path];
            if node.kernels > 0 {
                let idle = awaited.get(&path).copied();
                node.gpu.add_zeros(idle.unwrap_or_else(|| node.awaited()));
            }
        }
    }

    pub(super) fn has_limits(&self) -> bool {
        self.has_limits
    }

    pub(super) fn is_slow(&self, site: &SiteHandle, open_for: Duration) -> bool {
        open_for.as_nanos() > self.regions.rows[site.tag()].limit.into()
    }

    /// The regions that have ended past their limits since the last call.
    pub(super) fn take_slow(&mut self) -> Vec<(RegionId, Arc<str>)> {
        std::mem::take(&mut self.slow)
    }

    pub(super) fn snapshot(&self, losses: Losses) -> LiveStatistics {
        LiveStatistics {
            regions: self.region_totals(),
            kernels: self.kernels.rows.iter().map(kernel_total).collect(),
            paths: self.paths.totals(),
            losses,
            is_recording: false,
        }
    }

    fn region_totals(&self) -> Vec<LiveTotal> {
        let on_gpu = |row: &Row| LiveTotal {
            name: Arc::clone(&row.name),
            kernels: row.kernels.count(),
            gpu_time: Duration::from_nanos(row.kernels.total()),
            ..LiveTotal::default()
        };
        let mut totals: Vec<_> = self.regions.rows.iter().map(on_gpu).collect();
        for path in self.paths.ids() {
            let (total, node) = (&mut totals[self.paths.row(path)], &self.paths.nodes[path]);
            total.calls += node.host.count();
            total.longest = total.longest.max(node.host.longest());
            if !node.is_recursive {
                total.time += node.host.total();
            }
        }
        totals.retain(|total| total.calls > 0 || total.kernels > 0);
        totals
    }
}

fn kernel_total(row: &Row) -> LiveTotal {
    LiveTotal {
        name: Arc::clone(&row.name),
        calls: row.kernels.count(),
        time: Duration::from_nanos(row.kernels.total()),
        longest: Duration::from_nanos(row.kernels.max()),
        ..LiveTotal::default()
    }
}
