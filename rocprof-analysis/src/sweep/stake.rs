//! Time that something cost, added up over the occasions on which it did.

use hashbrown::HashMap;
use rocprof_core::Accumulator;

use super::functions::FunctionId;
use super::paths::PathId;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stake {
    /// What each occasion cost, but for `current`.
    earlier: Accumulator,
    /// An occasion that is added in parts: its key, and its nanoseconds so far.
    current: Option<(u64, u64)>,
    /// What was done meanwhile: the time of kernels, or the bytes of copies.
    pub(crate) work: u64,
}

impl Stake {
    pub(crate) fn add(&mut self, nanos: u64, work: u64) {
        self.earlier.add(nanos);
        self.work = self.work.saturating_add(work);
    }

    /// Adds to an occasion, which counts once if its parts are added one after another.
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

    /// What each occasion cost.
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

    /// One occasion, such as loading the code, says nothing of the rest of a run.
    pub(crate) fn without_longest(&self) -> Self {
        Self {
            earlier: self.nanos().without_max(),
            current: None,
            work: self.work,
        }
    }
}

pub(crate) type ByPath = HashMap<PathId, Stake>;

/// What the sweeps found that a program could do better, by the path that did it.
#[derive(Debug, Default)]
pub(crate) struct Stakes {
    /// Short gaps after short work.
    pub(crate) launching: ByPath,
    /// Gaps that followed a wait for the GPU, as far as they could have been hidden.
    pub(crate) waiting: ByPath,
    /// How often each API function was such a wait.
    pub(crate) waiting_calls: HashMap<FunctionId, u64>,
    /// How often a thread was silent as the GPU ran dry, where no calls tell whether it waited.
    pub(crate) silences: HashMap<PathId, u64>,
    /// The rest of the long gaps.
    pub(crate) host_work: ByPath,
    /// Copies to or from the host that overlapped no other work.
    pub(crate) lone_copies: ByPath,
}
