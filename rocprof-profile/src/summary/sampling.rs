//! Adds estimates of a sampled run's untraced work to the running totals.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::Accumulator;
use rocprof_core::by_address::address;
use rocprof_core::model::{Dispatch, Event, Launch, RegionPath, Timestamp, Transfer};

use super::tally::{Kernels, OperationKey, Operations, Regions};
use crate::CellId;
use crate::coverage::{Accuracy, Coverage, Extrapolation, Untraced};

/// The calls of one run, and the work that it launched after its first window.
#[derive(Debug, Default)]
pub(super) struct Sampling {
    calls: Extrapolation,
    kernels: HashMap<CellId, Accumulator>,
    /// By the launching path's address, and the operation.
    copies: HashMap<(usize, OperationKey), Copies>,
}

#[derive(Debug, Default)]
struct Copies {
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
    pub(super) fn dispatch(&mut self, cell: CellId, dispatch: &Dispatch, coverage: &Coverage) {
        if is_after_start_up(dispatch.launch.as_deref(), dispatch.start, coverage) {
            let durations = self.kernels.entry(cell).or_default();
            durations.add(dispatch.measured_nanos().unwrap_or(0));
        }
    }

    pub(super) fn transfer(&mut self, key: OperationKey, transfer: &Transfer, coverage: &Coverage) {
        if is_after_start_up(transfer.launch.as_deref(), transfer.start, coverage) {
            let path = transfer.region().map(|region| &region.path);
            let entry = self.copies.entry((path.map_or(0, address), key));
            let copies = entry.or_insert_with(|| Copies {
                path: path.cloned(),
                ..Copies::default()
            });
            copies.durations.add(transfer.measured_nanos().unwrap_or(0));
            copies.bytes = copies.bytes.saturating_add(transfer.bytes);
        }
    }

    /// Ends the run.
    pub(super) fn add_estimates(
        self,
        coverage: &Coverage,
        regions: &mut Regions,
        kernels: &mut Kernels,
        transfers: &mut Operations,
    ) {
        let factors = self.calls.finish(coverage);
        let estimate = |path: Option<&Arc<RegionPath>>, traced: &Accumulator| {
            let scale = |factor| Untraced::estimate(traced.count(), traced.total(), factor);
            factors.of(path).map_or(Untraced::UNKNOWN, scale)
        };
        for (path, count) in factors.incomplete_calls() {
            let accuracy = match factors.is_unknown(Some(path)) {
                true => Accuracy::Partial,
                false => Accuracy::Estimate,
            };
            regions.add_untraced(path, count, accuracy);
        }
        kernels.add_untraced(|cell, path| match self.kernels.get(&cell) {
            Some(traced) => estimate(path, traced),
            None if factors.is_unknown(path) => Untraced::UNKNOWN,
            None => Untraced::default(),
        });
        for ((_, key), copies) in &self.copies {
            let path = copies.path.as_ref();
            let bytes = copies.bytes as f64 * factors.of(path).unwrap_or(0.0);
            transfers.add_untraced(key, estimate(path, &copies.durations), bytes as u64);
        }
        if !coverage.has_later_window() {
            transfers.mark_as_partial();
        }
    }
}

fn is_after_start_up(launch: Option<&Launch>, start: Timestamp, coverage: &Coverage) -> bool {
    coverage.is_after_start_up(launch.map_or(start, |launch| launch.time).nanos())
}
