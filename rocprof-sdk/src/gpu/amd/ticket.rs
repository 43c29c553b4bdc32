//! The ticket that links a packet's reservation to the SDK's callback for it.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::current::ProfileNumber;

/// The profile and the request that a packet belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket {
    pub(super) profile: ProfileNumber,
    /// The id of the request, or 0 if the work is to count as unattributed.
    pub(super) request: u64,
}

impl Ticket {
    pub(super) const REQUEST_BITS: u32 = 38;
    /// The low bits of a packed ticket, which it leaves at 0.
    pub(super) const SPARE_BITS: u32 = u64::BITS - Self::REQUEST_BITS - ProfileNumber::BITS;

    pub(super) const fn unattributed(profile: ProfileNumber) -> Self {
        Self {
            profile,
            request: 0,
        }
    }

    pub(super) fn pack(self) -> u64 {
        (self.request << ProfileNumber::BITS | u64::from(self.profile)) << Self::SPARE_BITS
    }

    pub(super) fn unpack(word: u64) -> Self {
        let word = word >> Self::SPARE_BITS;
        Self {
            request: word >> ProfileNumber::BITS,
            profile: word as ProfileNumber,
        }
    }
}

/// One launch of a graph. Its kernels are numbered as they are enqueued, by whichever thread.
#[derive(Debug)]
pub(super) struct Replay {
    graph: u32,
    kernels: AtomicU32,
}

impl Replay {
    pub(super) fn new(graph: u32) -> Self {
        let kernels = AtomicU32::new(0);
        Self { graph, kernels }
    }

    /// The graph, and the next kernel's index in it.
    pub(super) fn next_node(&self) -> (u32, u32) {
        (self.graph, self.kernels.fetch_add(1, Relaxed))
    }
}

/// A thread's last two graph launches. The queue has usually released the earlier one by the next
/// launch, which then reuses its allocation.
#[derive(Debug)]
pub(super) struct Replays {
    latest: Option<Arc<Replay>>,
    earlier: Option<Arc<Replay>>,
}

impl Replays {
    pub(super) const fn new() -> Self {
        Self {
            latest: None,
            earlier: None,
        }
    }

    /// `graph` is `None` for one that has no id.
    pub(super) fn begin(&mut self, graph: Option<u32>) {
        std::mem::swap(&mut self.latest, &mut self.earlier);
        let spare = self.latest.as_mut().and_then(Arc::get_mut);
        match (graph.map(Replay::new), spare) {
            (Some(replay), Some(spare)) => *spare = replay,
            (replay, _) => self.latest = replay.map(Arc::new),
        }
    }

    pub(super) fn latest(&self) -> Option<Arc<Replay>> {
        self.latest.clone()
    }
}
