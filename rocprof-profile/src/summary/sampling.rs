//! Adds estimates of a sampled run's untraced work to the running totals.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::Accumulator;
use rocprof_core::by_address::address;
use rocprof_core::model::{
    Attribution, Call, Dispatch, Event, Launch, RegionPath, Timestamp, Transfer,
};

use super::operators::{self, Operators};
use super::tally::{Kernels, OperationKey, Operations, Regions};
use crate::CellId;
use crate::coverage::{Accuracy, Coverage, Extrapolation, Factors, Untraced};

/// The calls of one run, and the work that it launched after its first window.
#[derive(Debug, Default)]
pub(super) struct Sampling {
    calls: Extrapolation,
    kernels: HashMap<CellId, Accumulator>,
    operators: ByPath<operators::CellId>,
    copies: ByPath<OperationKey>,
    api: ByPath<OperationKey>,
}

/// Work, by the launching path's address and a key.
type ByPath<K> = HashMap<(usize, K), Work>;

#[derive(Debug, Default)]
struct Work {
    path: Option<Arc<RegionPath>>,
    durations: Accumulator,
    bytes: u64,
}

impl Sampling {
    #[inline(never)]
    pub(super) fn record(&mut self, event: Event<'_>, coverage: &Coverage) {
        self.calls.record(event, coverage);
    }

    #[inline(never)]
    pub(super) fn dispatch(
        &mut self,
        cell: CellId,
        operator: Option<operators::CellId>,
        dispatch: &Dispatch,
        coverage: &Coverage,
    ) {
        if is_after_start_up(dispatch.launch.as_deref(), dispatch.start, coverage) {
            let nanos = dispatch.measured_nanos().unwrap_or(0);
            self.kernels.entry(cell).or_default().add(nanos);
            if let Some(operator) = operator {
                let work = work_of(&mut self.operators, dispatch.region(), operator);
                work.durations.add(nanos);
            }
        }
    }

    pub(super) fn transfer(&mut self, key: OperationKey, transfer: &Transfer, coverage: &Coverage) {
        if is_after_start_up(transfer.launch.as_deref(), transfer.start, coverage) {
            let work = work_of(&mut self.copies, transfer.region(), key);
            work.durations.add(transfer.measured_nanos().unwrap_or(0));
            work.bytes = work.bytes.saturating_add(transfer.bytes);
        }
    }

    pub(super) fn api_call(&mut self, key: OperationKey, call: &Call, coverage: &Coverage) {
        if coverage.is_after_start_up(call.start.nanos()) {
            let work = work_of(&mut self.api, call.region.as_ref(), key);
            work.durations.add(call.measured_nanos().unwrap_or(0));
        }
    }

    /// Ends the run.
    pub(super) fn add_estimates(
        self,
        coverage: &Coverage,
        regions: &mut Regions,
        kernels: &mut Kernels,
        [transfers, api]: [&mut Operations; 2],
        operators: &mut Operators,
    ) {
        let factors = self.calls.finish(coverage);
        for (path, count) in factors.incomplete_calls() {
            let accuracy = match factors.is_unknown(Some(path)) {
                true => Accuracy::Partial,
                false => Accuracy::Estimate,
            };
            regions.add_untraced(path, count, accuracy);
        }
        kernels.add_untraced(|cell, path| match self.kernels.get(&cell) {
            Some(traced) => estimate(&factors, path, traced),
            None if factors.is_unknown(path) => Untraced::UNKNOWN,
            None => Untraced::default(),
        });
        for (&(_, cell), work) in &self.operators {
            let untraced = estimate(&factors, work.path.as_ref(), &work.durations);
            operators.add_untraced(cell, untraced);
        }
        for (traced, totals) in [(&self.copies, transfers), (&self.api, api)] {
            for ((_, key), work) in traced {
                let path = work.path.as_ref();
                let bytes = (work.bytes as f64 * factors.of(path).unwrap_or(0.0)).round() as u64;
                totals.add_untraced(key, estimate(&factors, path, &work.durations), bytes);
            }
            if !coverage.has_later_window() {
                totals.mark_as_partial();
            }
        }
    }
}

fn work_of<'a, K: Eq + Hash>(
    all: &'a mut ByPath<K>,
    region: Option<&Attribution>,
    key: K,
) -> &'a mut Work {
    let path = region.map(|region| &region.path);
    let entry = all.entry((path.map_or(0, address), key));
    entry.or_insert_with(|| Work {
        path: path.cloned(),
        ..Work::default()
    })
}

fn estimate(factors: &Factors, path: Option<&Arc<RegionPath>>, traced: &Accumulator) -> Untraced {
    let scale = |factor| Untraced::estimate(traced.count(), traced.total(), factor);
    factors.of(path).map_or(Untraced::UNKNOWN, scale)
}

fn is_after_start_up(launch: Option<&Launch>, start: Timestamp, coverage: &Coverage) -> bool {
    coverage.is_after_start_up(launch.map_or(start, |launch| launch.time).nanos())
}
