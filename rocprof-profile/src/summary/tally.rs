//! Running totals, keyed by address so that no name is read until rows are asked for.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rocprof_core::by_address::{AddressMap, address};
use rocprof_core::model::{Call, Dispatch, Kernel, Operation, Region, RegionPath, Site, Transfer};
use rocprof_core::{Id, Interner, id};

use super::{GraphRole, Row, Statistics};
use crate::coverage::{Accuracy, Untraced};
use crate::view::{Location, LocationKey};
use crate::{CellId, Grouping, KernelsByPath, View};

/// The finished regions of each site.
#[derive(Debug, Default)]
pub(super) struct Regions {
    /// Indexed by the path's index in its catalog, which avoids hashing for nearly every region.
    by_path: Vec<Option<(Arc<RegionPath>, Statistics)>>,
    /// The fallback for paths with no index, or whose index another catalog's path has taken.
    by_address: AddressMap<RegionPath, Statistics>,
    /// Busy time, flops, bytes and untraced calls, kept separately because few sites have them.
    amounts: AddressMap<Site, Row>,
}

impl Regions {
    #[inline]
    pub(super) fn add(&mut self, region: &Region) {
        let nanos = region.end.nanos_since(region.start);
        match self.by_path.get_mut(region.path.index()) {
            Some(Some((path, durations))) if Arc::ptr_eq(path, &region.path) => {
                durations.add(nanos)
            }
            _ => self.durations_of_new(&region.path).add(nanos),
        }
        if region.busy.is_some() || !region.arguments.is_empty() {
            self.add_amounts(region);
        }
    }

    #[cold]
    fn durations_of_new(&mut self, path: &Arc<RegionPath>) -> &mut Statistics {
        if let Some(len) = path.index().checked_add(1) {
            self.by_path.resize(self.by_path.len().max(len), None);
            if let free @ None = &mut self.by_path[path.index()] {
                return &mut free.insert((Arc::clone(path), Statistics::default())).1;
            }
        }
        self.by_address
            .get_or_insert_with(path, Statistics::default)
    }

    #[inline(never)]
    fn add_amounts(&mut self, region: &Region) {
        if region.path.site.kind.is_framework() {
            return;
        }
        let row = (self.amounts).get_or_insert_with(&region.path.site, Row::default);
        row.add_amounts(region.busy, region.flops(), region.bytes());
    }

    pub(super) fn add_untraced(&mut self, path: &RegionPath, calls: u64, accuracy: Accuracy) {
        let row = self.amounts.get_or_insert_with(&path.site, Row::default);
        row.untraced_calls += calls;
        row.work_accuracy = row.work_accuracy.max(accuracy);
    }

    fn paths(&self) -> impl Iterator<Item = (&Arc<RegionPath>, &Statistics)> {
        let by_path = self.by_path.iter().flatten();
        let all =
            (by_path.map(|(path, durations)| (path, durations))).chain(self.by_address.iter());
        all.filter(|(path, _)| !path.site.kind.is_framework())
    }

    /// For each recursive path, the time of the next regions of its name inside it.
    fn recursive_times(&self) -> AddressMap<RegionPath, Duration> {
        let mut times = AddressMap::default();
        for (path, durations) in self.paths() {
            let mut ancestors = iter::successors(path.parent.as_ref(), |it| it.parent.as_ref());
            if let Some(outer) = ancestors.find(|outer| outer.site.name == path.site.name) {
                let time = times.get_or_insert_with(outer, Duration::default);
                *time = time.saturating_add(durations.total());
            }
        }
        times
    }

    pub(super) fn rows(&self, kernels: &Kernels, traced_gpu: bool) -> Vec<Row> {
        let (mut rows, recursive_times) = (Rows::default(), self.recursive_times());
        for (path, durations) in self.paths() {
            let row = rows.get(path.name(), None);
            row.durations += durations;
            // An outer region that never finished has no time, so it repeats none.
            let inner = recursive_times.get(path).copied().unwrap_or_default();
            row.repeated_time += inner.min(durations.total());
        }
        for (site, tally) in self.amounts.iter() {
            let row = rows.get(&site.name, None);
            row.add_amounts(tally.busy, tally.flops, tally.bytes);
            row.untraced_calls += tally.untraced_calls;
            row.work_accuracy = row.work_accuracy.max(tally.work_accuracy);
        }
        for (path, _, durations) in kernels.durations() {
            let Some(path) = path else { continue };
            // A set, because a recursive region is on the path more than once.
            let names: HashSet<&str> = path.sites().map(|site| &*site.name).collect();
            for name in names {
                rows.get(name, None).add_kernels(durations);
            }
        }
        rows.ranked_regions(traced_gpu)
    }
}

/// The dispatches of each kernel from each path.
#[derive(Debug, Default)]
pub(super) struct Kernels {
    table: KernelsByPath<KernelKey, KernelCell>,
    locations: Interner<LocationId, LocationKey>,
}

id! { struct LocationId; }

/// Everything that determines a dispatch's row, except its launching path.
#[derive(Debug, PartialEq, Eq)]
struct KernelKey {
    /// The addresses of the kernel, and of the path that its graph node was captured in.
    kernel: usize,
    captured_in: usize,
    location: Option<LocationId>,
}

impl Hash for KernelKey {
    /// One word, so that it and the path are hashed in one multiplication.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let location = self.location.map_or(0, Id::index);
        state.write_usize(self.kernel ^ location ^ self.captured_in.rotate_left(16));
    }
}

#[derive(Debug)]
struct KernelCell {
    durations: Statistics,
    /// The first dispatch and its location, which represent the cell.
    sample: Box<(Dispatch, Option<Location>)>,
}

impl Kernels {
    #[inline]
    pub(super) fn add(&mut self, dispatch: &Dispatch, view: View) -> CellId {
        let node = dispatch.graph.as_ref();
        let captured_in = node.and_then(|node| node.captured_in.as_ref());
        let key = KernelKey {
            kernel: address(&dispatch.kernel),
            captured_in: captured_in.map_or(0, address),
            location: view.grouping.map(|by| self.location_id(dispatch, by)),
        };
        let (id, cell) = self.table.cell(dispatch, key, || {
            let location = view.grouping.map(|by| Location::of_dispatch(dispatch, by));
            KernelCell {
                durations: Statistics::default(),
                sample: Box::new((dispatch.clone(), location)),
            }
        });
        cell.durations.add_record(dispatch.measured_nanos());
        id
    }

    #[inline(never)]
    fn location_id(&mut self, dispatch: &Dispatch, grouping: Grouping) -> LocationId {
        let key = Location::key_of_dispatch(dispatch, grouping);
        self.locations.intern(key, || ())
    }

    /// The first dispatch of a cell, and where it ran.
    pub(super) fn sample(&self, id: CellId) -> &(Dispatch, Option<Location>) {
        &self.table.get(id).sample
    }

    /// Adds what `estimate` gives for each cell and its path.
    pub(super) fn add_untraced(
        &mut self,
        estimate: impl Fn(CellId, Option<&Arc<RegionPath>>) -> Untraced,
    ) {
        for (id, path, cell) in self.table.iter_mut() {
            cell.durations.add_untraced(estimate(id, path));
        }
    }

    /// Each cell's first dispatch, and its durations.
    pub(super) fn samples(&self) -> impl Iterator<Item = (&Dispatch, &Statistics)> {
        (self.table.iter()).map(|(.., cell)| (&cell.sample.0, &cell.durations))
    }

    pub(super) fn rows(&self, view: View, grouper: Grouper) -> Vec<Row> {
        let mut rows = Rows::default();
        let nodes = self.samples().filter_map(|(it, _)| it.graph.as_ref());
        let wholes = nodes.filter(|node| node.is_whole_graph);
        let wholes: HashSet<u64> = wholes.map(|node| node.graph).collect();
        let mut own_names = HashMap::new();
        for (.., cell) in self.table.iter() {
            let (sample, location) = &*cell.sample;
            let name = view.alias_of(sample).unwrap_or_else(|| {
                let known = own_names.entry(address(&sample.kernel));
                known.or_insert_with(|| view.own_name(&sample.kernel))
            });
            let row = rows.get(name, grouper.name(location));
            row.durations += &cell.durations;
            row.graph = row.graph.or(match &sample.graph {
                Some(node) if node.is_whole_graph => Some(GraphRole::Whole),
                Some(node) if wholes.contains(&node.graph) => Some(GraphRole::Sample),
                _ => None,
            });
            row.symbols.insert(Arc::clone(&sample.kernel.symbol));
        }
        rows.ranked(Row::total)
    }

    pub(super) fn durations(
        &self,
    ) -> impl Iterator<Item = (Option<&Arc<RegionPath>>, &Arc<Kernel>, &Statistics)> {
        let cells = self.table.iter();
        cells.map(|(path, _, cell)| {
            let path = path.and_then(RegionPath::without_operators);
            (path, &cell.sample.0.kernel, &cell.durations)
        })
    }
}

/// The calls or transfers of each operation.
#[derive(Debug, Default)]
pub(super) struct Operations(HashMap<OperationKey, OperationTally>);

/// The operation's address, and where it ran.
pub(super) type OperationKey = (usize, Option<LocationKey>);

#[derive(Debug)]
struct OperationTally {
    operation: Arc<Operation>,
    location: Option<Location>,
    durations: Statistics,
    bytes: u64,
    untimed_bytes: u64,
}

impl Operations {
    pub(super) fn add_call(&mut self, call: &Call) -> OperationKey {
        self.add(&call.operation, None, call.measured_nanos(), 0)
    }

    pub(super) fn add_transfer(&mut self, transfer: &Transfer, view: View) -> OperationKey {
        let location = view.grouping.map(|by| Location::of_transfer(transfer, by));
        let nanos = transfer.measured_nanos();
        self.add(&transfer.operation, location, nanos, transfer.bytes)
    }

    pub(super) fn add_untraced(&mut self, key: &OperationKey, untraced: Untraced, bytes: u64) {
        if let Some(tally) = self.0.get_mut(key) {
            tally.durations.add_untraced(untraced);
            tally.bytes = tally.bytes.saturating_add(bytes);
        }
    }

    pub(super) fn mark_as_partial(&mut self) {
        (self.0.values_mut()).for_each(|it| it.durations.add_untraced(Untraced::UNKNOWN));
    }

    fn add(
        &mut self,
        operation: &Arc<Operation>,
        location: Option<Location>,
        nanos: Option<u64>,
        bytes: u64,
    ) -> OperationKey {
        let key = (address(operation), location.as_ref().map(Location::key));
        let tally = self.0.entry(key).or_insert_with(|| OperationTally {
            operation: Arc::clone(operation),
            location,
            durations: Statistics::default(),
            bytes: 0,
            untimed_bytes: 0,
        });
        tally.durations.add_record(nanos);
        tally.bytes = tally.bytes.saturating_add(bytes);
        if nanos.is_none() {
            tally.untimed_bytes = tally.untimed_bytes.saturating_add(bytes);
        }
        key
    }

    pub(super) fn rows(&self, grouper: Grouper) -> Vec<Row> {
        let mut rows = Rows::default();
        for tally in self.0.values() {
            let row = rows.get(&tally.operation.name, grouper.name(&tally.location));
            row.durations += &tally.durations;
            let known_bytes = (tally.bytes > 0).then_some(tally.bytes);
            row.bytes = sum(row.bytes, known_bytes, u64::saturating_add);
            row.untimed_bytes = row.untimed_bytes.saturating_add(tally.untimed_bytes);
        }
        rows.ranked(Row::total)
    }
}

/// Names groups. Two processes' streams of one number are different streams.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grouper {
    pub(super) several_processes: bool,
}

impl Grouper {
    pub(super) fn name(self, location: &Option<Location>) -> Option<String> {
        let location = location.as_ref()?;
        Some(match self.several_processes {
            true => format!("{location} of {}", location.agent.process),
            false => location.to_string(),
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Rows(BTreeMap<(String, Option<String>), Row>);

impl Rows {
    pub(super) fn get(&mut self, name: &str, group: Option<String>) -> &mut Row {
        self.0.entry((name.to_owned(), group)).or_default()
    }

    pub(super) fn ranked_regions(self, traced_gpu: bool) -> Vec<Row> {
        self.ranked(|row| match traced_gpu {
            true => row.gpu_time,
            false => row.busy.unwrap_or(row.total()),
        })
    }

    pub(super) fn ranked(self, work_time: impl Fn(&Row) -> Duration) -> Vec<Row> {
        let all: u128 = self.0.values().map(|row| row.total().as_nanos()).sum();
        let complete = |((name, group), row): (_, Row)| Row {
            name,
            group,
            percentage: row.total().as_nanos() as f64 / all.max(1) as f64 * 100.0,
            work_time: work_time(&row),
            ..row
        };
        let mut rows: Vec<Row> = self.0.into_iter().map(complete).collect();
        rows.sort_by_key(|row| std::cmp::Reverse((row.total(), row.gpu_time)));
        rows
    }
}

impl Row {
    /// Adds kernels that these regions launched.
    pub(super) fn add_kernels(&mut self, durations: &Statistics) {
        self.kernels = self.kernels.saturating_add(durations.estimated_records());
        self.has_untimed_kernels |= durations.records() > durations.count();
        self.gpu_time = self.gpu_time.saturating_add(durations.estimated_total());
        self.work_accuracy = self.work_accuracy.max(durations.untraced().accuracy);
    }

    #[inline]
    pub(super) fn add_amounts(
        &mut self,
        busy: Option<Duration>,
        flops: Option<u64>,
        bytes: Option<u64>,
    ) {
        self.busy = sum(self.busy, busy, Duration::saturating_add);
        self.flops = sum(self.flops, flops, u64::saturating_add);
        self.bytes = sum(self.bytes, bytes, u64::saturating_add);
    }
}

#[inline]
fn sum<T>(so_far: Option<T>, more: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    match (so_far, more) {
        (Some(so_far), Some(more)) => Some(add(so_far, more)),
        (so_far, more) => so_far.or(more),
    }
}
