//! A gap in a device's work, and its cause.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Tallies;
use super::cost::Costs;
use super::functions::FunctionId;
use super::paths::PathId;

/// Roughly the longest time to return from a wait and launch again.
pub(crate) const RELAUNCH_NANOS: u64 = 25_000;
/// A gap up to this length is launch overhead. A longer one is other host work.
pub(super) const SHORT_GAP: u64 = 50_000;

/// Why a device was idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cause {
    /// The thread that launched next was in this path, and perhaps in this API call.
    Host(PathId, Option<FunctionId>),
    /// Launch latency: work from this path had just been launched.
    Starting(PathId),
    /// Work from this path was launched long before, but had not started.
    Queued(PathId),
    /// The next kernel is from one of the few replays of its graph that paid for tracing kernels.
    GraphSample,
    /// The profile was paused.
    Paused,
    /// An overhead budget had turned tracing off, or the step was only partly traced.
    Untraced,
    /// The launch of the next work is not in the profile.
    Unexplained,
}

impl Cause {
    pub(crate) fn path(self) -> Option<PathId> {
        match self {
            Self::Host(path, _) | Self::Starting(path) | Self::Queued(path) => Some(path),
            Self::GraphSample | Self::Paused | Self::Untraced | Self::Unexplained => None,
        }
    }

    /// Whether the device is known to have been idle.
    pub(crate) fn is_idle(self) -> bool {
        !matches!(self, Self::Paused | Self::Untraced)
    }
}

/// A gap that ends with work whose launch is known.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub(crate) device: usize,
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// The thread, time and path of that launch.
    pub(crate) thread: u32,
    pub(crate) launched: u64,
    pub(crate) path: PathId,
    pub(crate) ends_in_graph: bool,
    /// Whether the host may have read a result back, of any size, just before or after the gap.
    pub(crate) reads_back: bool,
    pub(crate) before: PrecedingWork,
}

/// The work before a gap.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct PrecedingWork {
    /// The duration of its last operation.
    pub(crate) nanos: u64,
    /// How long the device had been busy.
    pub(crate) busy_nanos: u64,
    /// When that operation was launched, if by the thread that ends the gap.
    pub(crate) launched: Option<u64>,
    /// Whether it was a data copy, which the host has good reason to wait for.
    pub(crate) moved_data: bool,
}

impl PrecedingWork {
    /// With these, a gap is taken neither for launch overhead nor for a needless wait.
    pub(super) const UNKNOWN: Self = Self {
        nanos: u64::MAX,
        busy_nanos: 0,
        launched: None,
        moved_data: true,
    };
}

impl Gap {
    pub(crate) fn nanos(&self) -> u64 {
        self.end - self.start
    }

    /// Whether the device went idle before its next work was launched.
    pub(crate) fn waits_for_host(&self) -> bool {
        self.launched > self.start
    }

    /// Records the part of the gap after the launch. `waited_in` is where the thread synchronised.
    pub(crate) fn close(&self, waited_in: Option<PathId>, tallies: &mut Tallies) {
        let cause = match self.start.saturating_sub(self.launched) > SHORT_GAP {
            true => Cause::Queued(self.path),
            false => Cause::Starting(self.path),
        };
        let rest = self.end - self.launched.max(self.start);
        if rest > 0 {
            let idle = &mut tallies.devices[self.device].idle;
            idle.entry(cause).or_default().add(rest, 0);
        }

        let is_nvidia = tallies.devices[self.device].is_nvidia();
        let (costs, nanos, before) = (&mut tallies.costs, self.nanos(), self.before);
        if let Some(path) = waited_in {
            let cost = costs.waiting.entry(path).or_default();
            cost.add(self.avoidable(), before.busy_nanos);
        } else if self.is_launch_overhead() {
            let cost = costs.launching.entry(self.path).or_default();
            cost.add(nanos, before.nanos);
        }
        if self.waits_for_host() && self.ends_in_graph && is_nvidia {
            // CUPTI prepares each node before a replay starts, which untraced takes next to no time.
            costs.traced_replay_nanos = costs.traced_replay_nanos.saturating_add(rest);
        } else if self.waits_for_host() {
            // A host that is ahead of the GPU hides the latency too.
            self.charge_host(
                self.path,
                self.launched..self.end,
                waited_in.is_some(),
                costs,
            );
        }
    }

    /// Whether the host had a reason to wait for the work before the gap.
    pub(crate) fn justifies_wait(&self) -> bool {
        self.reads_back || self.before.moved_data
    }

    fn is_launch_overhead(&self) -> bool {
        self.nanos() <= SHORT_GAP && self.before.nanos <= 2 * self.nanos() && !self.ends_in_graph
    }

    /// Charges `part` of the gap to the host's work in `path`, less what other costs count.
    pub(crate) fn charge_host(
        &self,
        path: PathId,
        part: Range<u64>,
        has_waited: bool,
        costs: &mut Costs,
    ) {
        let hideable_until = self.start + self.avoidable();
        let from = match has_waited {
            true => part.start.max(hideable_until),
            false if self.is_launch_overhead() => return,
            false => part.start,
        };
        if from < part.end {
            let cost = costs.host_work.entry(path).or_default();
            cost.add_part(self.start, part.end - from);
            if self.reads_back {
                let hideable = part.end.min(hideable_until).saturating_sub(from);
                cost.work = cost.work.saturating_add(hideable);
            }
        }
    }

    /// How much of the gap would have overlapped GPU work if the thread had not synchronised.
    pub(crate) fn avoidable(&self) -> u64 {
        self.nanos()
            .min(self.before.busy_nanos.saturating_add(RELAUNCH_NANOS))
    }
}
