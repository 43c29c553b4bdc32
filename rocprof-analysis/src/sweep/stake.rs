//! Time that something cost, added up over the occasions on which it did.

use hashbrown::HashMap;

use super::paths::PathId;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stake {
    pub(crate) nanos: u64,
    pub(crate) count: u64,
    /// The most that one occasion cost.
    pub(crate) longest: u64,
    /// What was got done meanwhile: the time of kernels, or the bytes of copies.
    pub(crate) work: u64,
    /// The latest occasion that came in parts, and what it has cost so far.
    latest: Option<(u64, u64)>,
}

impl Stake {
    pub(crate) fn add(&mut self, nanos: u64, work: u64) {
        self.merge(&Self {
            nanos,
            count: 1,
            longest: nanos,
            work,
            latest: None,
        });
    }

    /// Adds to an occasion, which counts once if its parts come together.
    pub(crate) fn add_part(&mut self, occasion: u64, nanos: u64) {
        let earlier = self.latest.filter(|&(known, _)| known == occasion);
        let so_far = earlier.map_or(0, |(_, so_far)| so_far) + nanos;
        self.latest = Some((occasion, so_far));
        self.nanos = self.nanos.saturating_add(nanos);
        self.count += u64::from(earlier.is_none());
        self.longest = self.longest.max(so_far);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.nanos = self.nanos.saturating_add(other.nanos);
        self.count += other.count;
        self.longest = self.longest.max(other.longest);
        self.work = self.work.saturating_add(other.work);
    }

    /// One occasion, such as that of loading the code, says nothing of the rest of a run.
    pub(crate) fn without_longest(&self) -> Self {
        Self {
            nanos: self.nanos - self.longest,
            count: self.count - 1,
            ..*self
        }
    }

    pub(crate) fn mean(&self) -> u64 {
        self.nanos / self.count.max(1)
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
    pub(crate) waiting_calls: HashMap<usize, u64>,
    /// How often a thread was silent as the GPU ran dry, where no calls tell whether it waited.
    pub(crate) silences: HashMap<PathId, u64>,
    /// The rest of the long gaps.
    pub(crate) host_work: ByPath,
    /// Copies to or from the host that overlapped no other work.
    pub(crate) lone_copies: ByPath,
}
