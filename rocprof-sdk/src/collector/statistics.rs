//! Running totals, for a program that reads its own profile while it runs.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use rocprof_core::capture::SiteHandle;
use rocprof_core::model::{Dispatch, Losses, RegionId};
use smallvec::SmallVec;

use crate::{LiveStatistics, LiveTotal};

/// Past this many, new run-time names and kernels share one row.
const MAX_ROWS: usize = 4096;
const OTHERS: &str = "(others)";
/// Slow regions remembered until they are asked for. One is enough to cause a save.
const MAX_SLOW: usize = 16;

/// A `LiveTotal` in plain nanoseconds, which are quicker to add.
#[derive(Debug)]
struct Row {
    name: Arc<str>,
    calls: u64,
    time: u64,
    longest: u64,
    kernels: u64,
    gpu_time: u64,
    limit: u64,
}

impl Row {
    #[inline(always)]
    fn add(&mut self, nanos: u64) {
        self.calls += 1;
        self.time = self.time.wrapping_add(nanos);
        self.longest = self.longest.max(nanos);
    }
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
        let (calls, time, longest, kernels, gpu_time) = Default::default();
        self.rows.push(Row {
            name,
            calls,
            time,
            longest,
            kernels,
            gpu_time,
            limit: u64::MAX,
        });
        self.rows.len() - 1
    }

    fn index_if_room(&mut self, name: &str) -> usize {
        let has_room = self.rows.len() < MAX_ROWS || self.indices.contains_key(name);
        self.index(if has_room { name } else { OTHERS })
    }

    fn totals(&self) -> Vec<LiveTotal> {
        let used = self
            .rows
            .iter()
            .filter(|row| row.calls > 0 || row.kernels > 0);
        used.map(|row| LiveTotal {
            name: Arc::clone(&row.name),
            calls: row.calls,
            time: Duration::from_nanos(row.time),
            longest: Duration::from_nanos(row.longest),
            kernels: row.kernels,
            gpu_time: Duration::from_nanos(row.gpu_time),
        })
        .collect()
    }
}

/// A site's tag is the index of its row.
#[derive(Debug, Default)]
pub(super) struct Statistics {
    regions: Table,
    kernels: Table,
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
        self.regions.index(name)
    }

    pub(super) fn row_if_room(&mut self, name: &str) -> usize {
        self.regions.index_if_room(name)
    }

    #[inline(always)]
    pub(super) fn add_region(&mut self, id: RegionId, site: &SiteHandle, nanos: u64) {
        let row = &mut self.regions.rows[site.tag()];
        row.add(nanos);
        if nanos > row.limit {
            self.note_slow(id, site);
        }
    }

    #[cold]
    fn note_slow(&mut self, id: RegionId, site: &SiteHandle) {
        if self.slow.len() < MAX_SLOW {
            let name = &self.regions.rows[site.tag()].name;
            self.slow.push((id, Arc::clone(name)));
        }
    }

    pub(super) fn add_dispatch(&mut self, dispatch: &Dispatch) {
        let nanos = dispatch.end.nanos_since(dispatch.start);
        // AMD names a kernel by its descriptor.
        let symbol = &*dispatch.kernel.symbol;
        let symbol = symbol.strip_suffix(".kd").unwrap_or(symbol);
        let kernel = self
            .kernels
            .index_if_room(dispatch.given_name().unwrap_or(symbol));
        self.kernels.rows[kernel].add(nanos);

        // A name that recurs in a path still counts the kernel once.
        let sites = dispatch
            .region()
            .into_iter()
            .flat_map(|region| region.path.sites());
        let mut rows: SmallVec<[usize; 16]> =
            sites.map(|site| self.row_if_room(&site.name)).collect();
        rows.sort_unstable();
        rows.dedup();
        for row in rows {
            let row = &mut self.regions.rows[row];
            row.kernels += 1;
            row.gpu_time = row.gpu_time.wrapping_add(nanos);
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
            regions: self.regions.totals(),
            kernels: self.kernels.totals(),
            losses,
        }
    }
}
