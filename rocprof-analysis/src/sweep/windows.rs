//! Finds when a device was observed in a sampled run, and its gaps at the edges of those times.
//!
//! A window's work may run after the window has closed, or wait behind untraced work. So a device
//! is observed a little later than the host is traced.

use std::collections::BTreeMap;
use std::ops::Range;

use rocprof_profile::coverage::Stretches;

use super::Tallies;
use super::device::GpuOp;
use super::gap::{Cause, Gap, PrecedingWork, SHORT_GAP};
use crate::steps::Sample;

/// What a device ran of the work that each window launched, by the window's index.
#[derive(Debug, Default)]
pub(crate) struct WindowWork(BTreeMap<usize, Work>);

#[derive(Clone, Copy, Debug)]
struct Work {
    first_start: u64,
    /// Whether the first work waited long after its launch, as behind untraced work.
    was_queued: bool,
    last_end: u64,
}

impl WindowWork {
    pub(super) fn add(&mut self, sample: &Sample, launched: u64, (start, end): (u64, u64)) {
        let Some((window, _)) = sample.windows.find(launched) else {
            return;
        };
        let new = Work {
            first_start: start,
            was_queued: start.saturating_sub(launched) > SHORT_GAP,
            last_end: end,
        };
        let work = self.0.entry(window).or_insert(new);
        let last_end = work.last_end.max(end);
        let first = if start < work.first_start { new } else { *work };
        *work = Work { last_end, ..first };
    }

    /// The times at which all of the device's work is known.
    pub(super) fn observed(&self, sample: &Sample) -> Stretches {
        let (Some(first), Some(last)) = (self.0.values().next(), self.0.values().last()) else {
            return Stretches::default();
        };
        let windows = sample.windows.within(0..u64::MAX).enumerate();
        let observed =
            Stretches::from_iter(windows.map(|(index, window)| match self.0.get(&index) {
                Some(work) => work.observed(window),
                None => window,
            }));
        match sample.steps {
            Some(_) => observed,
            None => observed.within(first.first_start..last.last_end).collect(),
        }
    }
}

impl Work {
    fn observed(&self, window: Range<u64>) -> Range<u64> {
        // Untraced work runs on into the window about as long as its own work runs on after it.
        let lag = self.last_end.saturating_sub(window.end);
        let start = match self.was_queued {
            true => self.first_start,
            false => self.first_start.min(window.start.saturating_add(lag)),
        };
        start..window.end.max(self.last_end)
    }
}

/// Follows a device's sweep from one observed stretch to the next.
pub(super) struct Edges<'a> {
    device: usize,
    observed: &'a Stretches,
    /// The current stretch's index, and its first work.
    current: Option<(usize, GpuOp)>,
    /// The latest end of any work so far.
    busy_until: u64,
}

impl<'a> Edges<'a> {
    pub(super) fn new(device: usize, observed: &'a Stretches) -> Self {
        Self {
            device,
            observed,
            current: None,
            busy_until: 0,
        }
    }

    /// The first part of `time` that is observed.
    pub(super) fn observed_part(&self, time: Range<u64>) -> Option<Range<u64>> {
        self.observed.within(time).next()
    }

    /// Adds work that runs in `time`, which is observed. If it is the first in its stretch, returns
    /// the observed gaps since the work before it.
    pub(super) fn next(
        &mut self,
        op: GpuOp,
        time: &Range<u64>,
        tallies: &mut Tallies,
    ) -> Option<Vec<Gap>> {
        let (stretch, _) = self.observed.find(time.start)?;
        let is_first = self.current.is_none_or(|(known, _)| known != stretch);
        let gaps = is_first.then(|| self.gaps(op, time.start, tallies));
        if is_first {
            self.current = Some((stretch, op));
        }
        self.busy_until = self.busy_until.max(time.end);
        gaps
    }

    /// The observed gaps after the last work. The next step would have begun like the last.
    pub(super) fn finish(self, tallies: &mut Tallies) -> Vec<Gap> {
        let gaps = self.current.map(|(_, op)| self.gaps(op, u64::MAX, tallies));
        gaps.unwrap_or_default()
    }

    fn gaps(&self, next: GpuOp, until: u64, tallies: &mut Tallies) -> Vec<Gap> {
        let device = &mut tallies.devices[self.device];
        let parts = self.observed.within(self.busy_until..until);
        let parts = parts.filter(|_| device.is_reliable);
        let Some((thread, launched)) = next.launch else {
            for part in parts {
                let idle = device.idle.entry(Cause::Unexplained).or_default();
                idle.add(part.end - part.start, 0);
            }
            return Vec::new();
        };
        let gap = |Range { start, end }| Gap {
            device: self.device,
            start,
            end,
            thread,
            launched: if end == until { launched.min(end) } else { end },
            path: next.path,
            ends_in_graph: next.is_of_graph,
            reads_back: false,
            before: PrecedingWork::UNKNOWN,
        };
        parts.map(gap).collect()
    }
}
