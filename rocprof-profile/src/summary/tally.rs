//! Running totals, keyed by address so that no name is read until rows are asked for.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet, HashTable};
use rocprof_core::by_address::{AddressMap, address};
use rocprof_core::model::{Call, Dispatch, Operation, Region, RegionPath, Site, Transfer};

use super::{Row, Statistics};
use crate::view::{Place, PlaceKey};
use crate::{Grouping, View};

/// The finished regions of each site.
#[derive(Debug, Default)]
pub(super) struct Regions {
    /// By the index of their path in its catalog, which spares nearly every region a look-up.
    by_path: Vec<Option<(Arc<RegionPath>, Statistics)>>,
    /// Those whose path has no index, or one that another catalog's path has taken.
    by_site: AddressMap<Site, Statistics>,
    /// Apart, because few sites have any.
    amounts: AddressMap<Site, Amounts>,
}

#[derive(Debug, Default)]
struct Amounts {
    busy: Option<Duration>,
    flops: Option<u64>,
    bytes: Option<u64>,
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
            if self.by_path[path.index()].is_none() {
                return &mut self.by_path[path.index()]
                    .insert((Arc::clone(path), Statistics::default()))
                    .1;
            }
        }
        self.by_site
            .get_or_insert_with(&path.site, Statistics::default)
    }

    #[inline(never)]
    fn add_amounts(&mut self, region: &Region) {
        let amounts = self
            .amounts
            .get_or_insert_with(&region.path.site, Amounts::default);
        amounts.busy = sum(amounts.busy, region.busy, Duration::saturating_add);
        amounts.flops = sum(amounts.flops, region.flops(), u64::saturating_add);
        amounts.bytes = sum(amounts.bytes, region.bytes(), u64::saturating_add);
    }

    pub(super) fn rows(&self, kernels: &Kernels, traced_gpu: bool) -> Vec<Row> {
        let mut rows = Rows::default();
        let by_path = self
            .by_path
            .iter()
            .flatten()
            .map(|(path, durations)| (&*path.site, durations));
        for (site, durations) in by_path.chain(self.by_site.iter()) {
            rows.get(&site.name, None).durations += durations;
        }
        for (site, tally) in self.amounts.iter() {
            let row = rows.get(&site.name, None);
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
pub(super) struct Kernels {
    /// Indexes of `tallies`, by their keys.
    indexes: HashTable<u32>,
    hasher: DefaultHashBuilder,
    tallies: Vec<(KernelKey, Statistics)>,
    samples: Vec<(Dispatch, Option<Place>)>,
    places: HashMap<PlaceKey, usize>,
}

/// The addresses of a kernel and of the paths that launched and captured it, and a place's number.
type KernelKey = (usize, usize, usize, usize);

/// Two words are hashed in one multiplication.
#[inline]
fn hash(hasher: &DefaultHashBuilder, (kernel, path, captured, place): KernelKey) -> u64 {
    hasher.hash_one((kernel ^ place, path ^ captured.rotate_left(16)))
}

impl Kernels {
    /// Returns a number for the dispatches that it is added to.
    #[inline]
    pub(super) fn add(&mut self, dispatch: &Dispatch, view: View) -> usize {
        let node = dispatch.graph.as_ref();
        let captured = node.and_then(|node| node.captured_in.as_ref());
        let key = (
            address(&dispatch.kernel),
            dispatch.region().map_or(0, |region| address(&region.path)),
            captured.map_or(0, address),
            view.grouping
                .map_or(0, |by| self.place_number(dispatch, by)),
        );
        let is_wanted = |&index: &u32| self.tallies[index as usize].0 == key;
        let index = match self.indexes.find(hash(&self.hasher, key), is_wanted) {
            Some(&index) => index as usize,
            None => self.add_sample(key, dispatch, view),
        };
        self.tallies[index]
            .1
            .add(dispatch.end.nanos_since(dispatch.start));
        index
    }

    #[inline(never)]
    fn place_number(&mut self, dispatch: &Dispatch, grouping: Grouping) -> usize {
        let (key, next) = (
            Place::key_of_dispatch(dispatch, grouping),
            self.places.len(),
        );
        *self.places.entry(key).or_insert(next)
    }

    #[cold]
    fn add_sample(&mut self, key: KernelKey, dispatch: &Dispatch, view: View) -> usize {
        let index = self.tallies.len();
        let rehash = |&index: &u32| hash(&self.hasher, self.tallies[index as usize].0);
        self.indexes
            .insert_unique(hash(&self.hasher, key), index as u32, rehash);
        let place = view.grouping.map(|by| Place::of_dispatch(dispatch, by));
        self.samples.push((dispatch.clone(), place));
        self.tallies.push((key, Statistics::default()));
        index
    }

    /// The first dispatch that [`add`](Self::add) gave `index` for, and its place.
    pub(super) fn sample(&self, index: usize) -> &(Dispatch, Option<Place>) {
        &self.samples[index]
    }

    pub(super) fn rows(&self, view: View, grouper: Grouper) -> Vec<Row> {
        let mut rows = Rows::default();
        let mut own_names = HashMap::new();
        for ((sample, place), (_, durations)) in self.samples.iter().zip(&self.tallies) {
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
        let tallies = self.samples.iter().zip(&self.tallies);
        tallies
            .filter_map(|((sample, _), (_, durations))| Some((&sample.region()?.path, durations)))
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
    pub(super) fn name(self, place: &Option<Place>) -> Option<String> {
        let place = place.as_ref()?;
        Some(match self.several_processes {
            true => format!("{place} of {}", place.agent.process),
            false => place.to_string(),
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Rows(BTreeMap<(String, Option<String>), Row>);

impl Rows {
    pub(super) fn get(&mut self, name: &str, group: Option<String>) -> &mut Row {
        self.0.entry((name.to_owned(), group)).or_default()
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

#[inline]
pub(super) fn sum<T>(so_far: Option<T>, more: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    match (so_far, more) {
        (Some(so_far), Some(more)) => Some(add(so_far, more)),
        (so_far, more) => so_far.or(more),
    }
}
