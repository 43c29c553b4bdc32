//! The time that an inefficiency cost, summed over its occurrences.

use hashbrown::HashMap;
use rocprof_core::Accumulator;

use super::functions::FunctionId;
use super::paths::PathId;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    /// The cost of each occurrence except `current`.
    earlier: Accumulator,
    /// An occurrence that is being added in parts: its key, and its nanoseconds so far.
    current: Option<(u64, u64)>,
    /// The useful work done meanwhile: kernel time, or bytes copied.
    pub(crate) work: u64,
}

impl Cost {
    pub(crate) fn add(&mut self, nanos: u64, work: u64) {
        self.earlier.add(nanos);
        self.work = self.work.saturating_add(work);
    }

    /// Adds part of an occurrence. Consecutive parts with the same key count as one.
    pub(crate) fn add_part(&mut self, occasion: u64, nanos: u64) {
        if let Some((_, so_far)) = self.current.take_if(|(key, _)| *key != occasion) {
            self.earlier.add(so_far);
        }
        self.current.get_or_insert((occasion, 0)).1 += nanos;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.earlier += &other.nanos();
        self.work = self.work.saturating_add(other.work);
    }

    pub(crate) fn nanos(&self) -> Accumulator {
        let mut all = self.earlier;
        if let Some((_, so_far)) = self.current {
            all.add(so_far);
        }
        all
    }

    pub(crate) fn total(&self) -> u64 {
        self.nanos().total()
    }

    pub(crate) fn count(&self) -> u64 {
        self.nanos().count()
    }

    /// Counts the longest occurrence, which is often a one-off such as loading code, as a usual one.
    pub(crate) fn with_longest_as_usual(&self) -> Self {
        let mut earlier = self.nanos().without_max();
        earlier.add(earlier.mean());
        Self {
            earlier,
            current: None,
            work: self.work,
        }
    }
}

pub(crate) type ByPath = HashMap<PathId, Cost>;

/// The inefficiencies that the sweeps found, by path.
#[derive(Debug, Default)]
pub(crate) struct Costs {
    /// Short gaps after short work.
    pub(crate) launching: ByPath,
    /// The avoidable part of gaps that followed a synchronisation.
    pub(crate) waiting: ByPath,
    /// How often each API function was that synchronisation.
    pub(crate) waiting_calls: HashMap<FunctionId, u64>,
    /// Without API tracing: how often a thread had no events when the GPU went idle.
    pub(crate) inactive_periods: HashMap<PathId, u64>,
    /// The remainder of the gaps in which the host was late. `work` is the part that followed a
    /// read-back, and that launching before the read would hide.
    pub(crate) host_work: ByPath,
    /// The launch latency of graphs that tracing caused, which `host_work` leaves out.
    pub(crate) traced_replay_nanos: u64,
    /// Copies to or from the host that overlapped no other work.
    pub(crate) serial_copies: ByPath,
}
