//! Running totals, keyed by address so that no name is read until rows are asked for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};

use super::{Row, Statistics};
use crate::View;
use crate::by_address::address;
use crate::model::{Call, Dispatch, Operation, Region, RegionPath, Site, SiteKind, Transfer};
use crate::view::{Place, PlaceKey};

/// The finished regions of each site.
#[derive(Debug, Default)]
pub(super) struct Regions(HashMap<usize, SiteTally>);

#[derive(Debug)]
struct SiteTally {
    site: Arc<Site>,
    durations: Statistics,
    busy: Option<Duration>,
    flops: Option<u64>,
    bytes: Option<u64>,
}

impl Regions {
    #[inline]
    pub(super) fn add(&mut self, region: &Region) {
        let site = &region.path.site;
        let tally = self.0.entry(address(site)).or_insert_with(|| SiteTally {
            site: Arc::clone(site),
            durations: Statistics::default(),
            busy: None,
            flops: None,
            bytes: None,
        });
        tally.durations.add(region.end.nanos_since(region.start));
        tally.busy = sum(tally.busy, region.busy, Duration::saturating_add);
        if site.kind == SiteKind::Kernel {
            tally.flops = sum(tally.flops, region.flops(), u64::saturating_add);
            tally.bytes = sum(tally.bytes, region.bytes(), u64::saturating_add);
        }
    }

    pub(super) fn rows(&self, kernels: &Kernels, traced_gpu: bool) -> Vec<Row> {
        let mut rows = Rows::default();
        for tally in self.0.values() {
            let row = rows.get(&tally.site.name, None);
            row.durations += &tally.durations;
            row.busy = sum(row.busy, tally.busy, Duration::saturating_add);
            row.flops = sum(row.flops, tally.flops, u64::saturating_add);
            row.bytes = sum(row.bytes, tally.bytes, u64::saturating_add);
        }
        for (path, durations) in kernels.by_path() {
            // A set, because a recursive region is on the path more than once.
            let names: HashSet<&str> = path.sites().map(|site| &*site.name).collect();
            for name in names {
                let row = rows.get(name, None);
                row.kernels += durations.count();
                row.gpu_time = row.gpu_time.saturating_add(durations.total());
            }
        }
        rows.ranked(|row| match traced_gpu {
            true => row.gpu_time,
            false => row.busy.unwrap_or(row.total()),
        })
    }
}

/// The dispatches of each kernel from each region, with the first as a sample of them all.
#[derive(Debug, Default)]
pub(super) struct Kernels(HashMap<KernelKey, (Dispatch, Option<Place>, Statistics)>);

/// The kernel, the paths that launched and captured it, and its place.
type KernelKey = ([usize; 3], Option<PlaceKey>);

impl Kernels {
    pub(super) fn add(&mut self, dispatch: &Dispatch, view: View) {
        let place = view.grouping.map(|by| Place::of_dispatch(dispatch, by));
        let captured = dispatch
            .graph
            .as_ref()
            .and_then(|node| node.captured_in.as_ref());
        let origin = [
            address(&dispatch.kernel),
            dispatch.region().map_or(0, |region| address(&region.path)),
            captured.map_or(0, address),
        ];
        let entry = self.0.entry((origin, place.as_ref().map(Place::key)));
        let (_, _, durations) =
            entry.or_insert_with(|| (dispatch.clone(), place, Statistics::default()));
        durations.add(dispatch.end.nanos_since(dispatch.start));
    }

    pub(super) fn rows(&self, view: View, grouper: Grouper) -> Vec<Row> {
        let mut rows = Rows::default();
        let mut own_names = HashMap::new();
        for (sample, place, durations) in self.0.values() {
            let name = view.alias_of(sample).unwrap_or_else(|| {
                let known = own_names.entry(address(&sample.kernel));
                known.or_insert_with(|| sample.kernel.name(view.names))
            });
            let row = rows.get(name, grouper.name(place));
            row.durations += durations;
            row.symbols.insert(Arc::clone(&sample.kernel.symbol));
        }
        rows.ranked(Row::total)
    }

    fn by_path(&self) -> impl Iterator<Item = (&Arc<RegionPath>, &Statistics)> {
        let tallies = self.0.values();
        tallies.filter_map(|(sample, _, durations)| Some((&sample.region()?.path, durations)))
    }
}

/// The calls or transfers of each operation.
#[derive(Debug, Default)]
pub(super) struct Operations(HashMap<(usize, Option<PlaceKey>), OperationTally>);

#[derive(Debug)]
struct OperationTally {
    operation: Arc<Operation>,
    place: Option<Place>,
    durations: Statistics,
    bytes: u64,
}

impl Operations {
    pub(super) fn add_call(&mut self, call: &Call) {
        self.add(&call.operation, None, call.end.nanos_since(call.start), 0);
    }

    pub(super) fn add_transfer(&mut self, transfer: &Transfer, view: View) {
        let place = view.grouping.map(|by| Place::of_transfer(transfer, by));
        let nanos = transfer.end.nanos_since(transfer.start);
        self.add(&transfer.operation, place, nanos, transfer.bytes);
    }

    fn add(&mut self, operation: &Arc<Operation>, place: Option<Place>, nanos: u64, bytes: u64) {
        let key = (address(operation), place.as_ref().map(Place::key));
        let tally = self.0.entry(key).or_insert_with(|| OperationTally {
            operation: Arc::clone(operation),
            place,
            durations: Statistics::default(),
            bytes: 0,
        });
        tally.durations.add(nanos);
        tally.bytes = tally.bytes.saturating_add(bytes);
    }

    pub(super) fn rows(&self, grouper: Grouper) -> Vec<Row> {
        let mut rows = Rows::default();
        for tally in self.0.values() {
            let row = rows.get(&tally.operation.name, grouper.name(&tally.place));
            row.durations += &tally.durations;
            let known_bytes = (tally.bytes > 0).then_some(tally.bytes);
            row.bytes = sum(row.bytes, known_bytes, u64::saturating_add);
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
    fn name(self, place: &Option<Place>) -> Option<String> {
        let place = place.as_ref()?;
        Some(match self.several_processes {
            true => format!("{place} of {}", place.agent.process),
            false => place.to_string(),
        })
    }
}

#[derive(Default)]
struct Rows(BTreeMap<(String, Option<String>), Row>);

impl Rows {
    fn get(&mut self, name: &str, group: Option<String>) -> &mut Row {
        self.0.entry((name.to_owned(), group)).or_default()
    }

    fn ranked(self, work_time: impl Fn(&Row) -> Duration) -> Vec<Row> {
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

#[inline]
fn sum<T>(so_far: Option<T>, more: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    match (so_far, more) {
        (Some(so_far), Some(more)) => Some(add(so_far, more)),
        (so_far, more) => so_far.or(more),
    }
}
