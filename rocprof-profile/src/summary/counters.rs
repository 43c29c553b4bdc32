//! Counters, added up for each kernel and each region.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rocprof_core::model::{Aggregation, Counter, Dispatch, Reading};

use super::tally::{Grouper, Kernels};
use super::{By, Summary};
use crate::{CellId, View};

/// Any number of readings of one counter.
#[derive(Clone, Debug)]
pub struct CounterTotal {
    counter: Arc<Counter>,
    readings: u64,
    values: f64,
    inputs: Vec<f64>,
    min: f64,
    max: f64,
}

impl CounterTotal {
    /// Starts with one reading.
    #[doc(hidden)]
    pub fn new(reading: &Reading) -> Self {
        Self {
            counter: Arc::clone(&reading.counter),
            readings: 1,
            values: reading.value,
            inputs: reading.inputs.clone(),
            min: reading.value,
            max: reading.value,
        }
    }

    /// Whether readings of `counter` can be added. Two GPUs may derive one name in two ways.
    #[doc(hidden)]
    pub fn accepts(&self, counter: &Arc<Counter>) -> bool {
        Arc::ptr_eq(&self.counter, counter)
            || (self.counter.name == counter.name
                && self.counter.aggregation == counter.aggregation)
    }

    /// Adds a reading that it [`accepts`](Self::accepts).
    #[doc(hidden)]
    pub fn add(&mut self, reading: &Reading) {
        let value = reading.value;
        self.accumulate(1, value, &reading.inputs, (value, value));
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        let extremes = (other.min, other.max);
        self.accumulate(other.readings, other.values, &other.inputs, extremes);
    }

    fn accumulate(&mut self, readings: u64, values: f64, inputs: &[f64], (min, max): (f64, f64)) {
        self.readings += readings;
        self.values += values;
        for (sum, input) in self.inputs.iter_mut().zip(inputs) {
            *sum += input;
        }
        (self.min, self.max) = (self.min.min(min), self.max.max(max));
    }

    /// What was counted.
    pub fn counter(&self) -> &Arc<Counter> {
        &self.counter
    }

    /// How many readings there were.
    pub fn readings(&self) -> u64 {
        self.readings
    }

    /// The combined value of all readings: a count's sum, or a ratio of its summed inputs.
    ///
    /// `None` if there are several readings and the counter's aggregation is unknown.
    pub fn total(&self) -> Option<f64> {
        match &self.counter.aggregation {
            Aggregation::Sum => Some(self.values),
            Aggregation::Formula(formula) => Some(formula.evaluate(&self.inputs)),
            _ => (self.readings == 1).then_some(self.values),
        }
    }

    /// The value for an average reading. With a formula, it comes from the average inputs.
    pub fn mean(&self) -> f64 {
        let average = |sum: &f64| sum / self.readings as f64;
        match &self.counter.aggregation {
            Aggregation::Formula(formula) => {
                formula.evaluate(&self.inputs.iter().map(average).collect::<Vec<_>>())
            }
            _ => average(&self.values),
        }
    }

    /// The least value of a reading.
    pub fn min(&self) -> f64 {
        self.min
    }

    /// The greatest value of a reading.
    pub fn max(&self) -> f64 {
        self.max
    }
}

/// One counter, over the dispatches of one kernel or one region.
///
/// It covers only the dispatches that it was read for: nothing is scaled up to the others.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CounterRow {
    /// [`By::Kernel`] or [`By::Region`]. A region includes those nested in it.
    pub by: By,
    /// The kernel's or the region's name.
    pub name: String,
    /// The stream, queue or device, where the view groups kernels.
    pub group: Option<String>,
    /// The readings.
    pub values: CounterTotal,
    /// How many dispatches the kernel or region has, counted or not.
    pub dispatches: u64,
    /// The time that the counted dispatches ran.
    pub gpu_time: Duration,
}

impl CounterRow {
    /// The counter's name.
    pub fn counter(&self) -> &str {
        &self.values.counter.name
    }

    /// The share of the dispatches, from 0 to 1, that the counter was read for.
    pub fn coverage(&self) -> f64 {
        self.values.readings as f64 / self.dispatches.max(1) as f64
    }
}

impl Summary {
    /// Each counter of each region, then of each kernel, in the order of their tables.
    pub fn counters(&self) -> &[CounterRow] {
        &self.counters
    }

    /// One counter of the kernels, or the regions, called `name`.
    pub fn counter(&self, by: By, name: &str, counter: &str) -> Option<&CounterRow> {
        let mut rows = self.counters.iter();
        rows.find(|row| row.by == by && row.name == name && row.counter() == counter)
    }
}

/// The counters of some dispatches, each with the time that its dispatches ran.
#[derive(Debug, Default)]
struct Tally(Vec<(CounterTotal, Duration)>);

impl Tally {
    fn find(&mut self, counter: &Arc<Counter>) -> Option<&mut (CounterTotal, Duration)> {
        self.0.iter_mut().find(|(total, _)| total.accepts(counter))
    }

    /// A kernel's dispatches mostly list their counters in one order, so `position` is tried first:
    /// a search for each of a wide table's thousand counters would be slow.
    fn add(&mut self, position: usize, reading: &Reading, duration: Duration) {
        let known = match self.0.get(position) {
            Some((total, _)) if total.accepts(&reading.counter) => self.0.get_mut(position),
            _ => self.find(&reading.counter),
        };
        match known {
            Some((total, time)) => {
                total.add(reading);
                *time = time.saturating_add(duration);
            }
            None => self.0.push((CounterTotal::new(reading), duration)),
        }
    }

    fn merge(&mut self, more: &CounterTotal, duration: Duration) {
        match self.find(&more.counter) {
            Some((total, time)) => {
                total.merge(more);
                *time = time.saturating_add(duration);
            }
            None => self.0.push((more.clone(), duration)),
        }
    }
}

/// The counters of each kernel from each region, by their cell in [`Kernels`].
#[derive(Debug, Default)]
pub(super) struct Counters(BTreeMap<CellId, Tally>);

impl Counters {
    #[inline(never)]
    pub(super) fn add(&mut self, key: CellId, dispatch: &Dispatch) {
        let tally = self.0.entry(key).or_default();
        let duration = Duration::from_nanos(dispatch.measured_nanos().unwrap_or(0));
        for (position, reading) in dispatch.counters.iter().enumerate() {
            tally.add(position, reading, duration);
        }
    }

    /// Adds up the counters by kernel name and by region name.
    pub(super) fn by_name(
        &self,
        kernels: &Kernels,
        view: View,
        grouper: Grouper,
    ) -> CountersByName {
        let mut named = CountersByName::default();
        for (key, tally) in &self.0 {
            let (sample, location) = kernels.sample(*key);
            let (kernel, group) = (view.name_of(sample), grouper.name(location));
            let sites = sample.region().into_iter().flat_map(|it| it.path.sites());
            let sites = sites.filter(|site| !site.kind.is_framework());
            // A set, because a recursive region is on the path more than once.
            let regions = HashSet::<&str>::from_iter(sites.map(|site| &*site.name));
            for (total, time) in &tally.0 {
                named.add(
                    (By::Kernel, kernel.to_string(), group.clone()),
                    total,
                    *time,
                );
                for &region in &regions {
                    named.add((By::Region, region.to_owned(), None), total, *time);
                }
            }
        }
        named
    }
}

/// A row of a summary: its table, its name and its group.
type RowKey = (By, String, Option<String>);

#[derive(Debug, Default)]
pub(super) struct CountersByName(HashMap<RowKey, Tally>);

impl CountersByName {
    pub(super) fn add(&mut self, row: RowKey, total: &CounterTotal, gpu_time: Duration) {
        self.0.entry(row).or_default().merge(total, gpu_time);
    }

    /// The counters' rows, in the order of the tables of `summary`.
    pub(super) fn into_rows(mut self, summary: &Summary) -> Vec<CounterRow> {
        let mut rows = Vec::new();
        for by in [By::Region, By::Kernel] {
            for row in summary.rows(by) {
                let key = (by, row.name.clone(), row.group.clone());
                let Tally(mut totals) = self.0.remove(&key).unwrap_or_default();
                totals.sort_by(|(a, _), (b, _)| a.counter.name.cmp(&b.counter.name));
                rows.extend(totals.into_iter().map(|(values, gpu_time)| CounterRow {
                    by,
                    name: row.name.clone(),
                    group: row.group.clone(),
                    values,
                    dispatches: match by {
                        By::Region => row.kernels,
                        _ => row.calls(),
                    },
                    gpu_time,
                }));
            }
        }
        rows
    }
}
