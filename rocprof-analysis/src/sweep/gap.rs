//! A time in which a device had no work, and what that is laid to.

use serde::{Deserialize, Serialize};

use super::Tallies;
use super::functions::FunctionId;
use super::paths::PathId;

/// About the most that it takes to return from a wait and launch again.
pub(crate) const PROMPT: u64 = 25_000;
/// A gap up to this long is a matter of launching. A longer one is of other work on the host.
pub(crate) const SHORT: u64 = 50_000;

/// Why a device was idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cause {
    /// The thread that would launch next was in this path, and perhaps in a call to the runtime.
    Host(PathId, Option<FunctionId>),
    /// Work from this path had just been launched, and was on its way.
    Starting(PathId),
    /// Work from this path had been launched long before, and was held up.
    Queued(PathId),
    /// The profile was paused.
    Paused,
    /// The launch of the next work is not in the profile.
    Unexplained,
}

/// A gap that ends with work whose launch is known.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub(crate) device: usize,
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// Who launched that work, when and where.
    pub(crate) thread: u32,
    pub(crate) launched: u64,
    pub(crate) path: PathId,
    pub(crate) ends_in_graph: bool,
    pub(crate) before: Before,
}

/// The work before a gap.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Before {
    /// How long the last of it took.
    pub(crate) nanos: u64,
    /// How long the device had been busy.
    pub(crate) stretch: u64,
    /// When the last of it was launched, if that was by the thread that ends the gap.
    pub(crate) launched: Option<u64>,
    /// Whether it was a copy that the host has reason to wait for.
    pub(crate) moved_data: bool,
}

impl Gap {
    pub(crate) fn nanos(&self) -> u64 {
        self.end - self.start
    }

    /// Whether the device ran dry before its next work was launched.
    pub(crate) fn waits_for_host(&self) -> bool {
        self.launched > self.start
    }

    /// Accounts for the part after the launch. `waited_in` is where the thread waited for the GPU.
    pub(crate) fn close(&self, waited_in: Option<PathId>, tallies: &mut Tallies) {
        let cause = match self.start.saturating_sub(self.launched) > SHORT {
            true => Cause::Queued(self.path),
            false => Cause::Starting(self.path),
        };
        let rest = self.end - self.launched.max(self.start);
        if rest > 0 {
            let idle = &mut tallies.devices[self.device].idle;
            idle.entry(cause).or_default().add(rest, 0);
        }

        let (stakes, nanos, before) = (&mut tallies.stakes, self.nanos(), self.before);
        if let Some(path) = waited_in {
            let stake = stakes.waiting.entry(path).or_default();
            stake.add(self.avoidable(), before.stretch);
        } else if nanos <= SHORT && before.nanos <= 2 * nanos && !self.ends_in_graph {
            let stake = stakes.launching.entry(self.path).or_default();
            stake.add(nanos, before.nanos);
        }
    }

    /// How much of it would have passed while the device worked, had the thread not waited.
    pub(crate) fn avoidable(&self) -> u64 {
        self.nanos().min(self.before.stretch.saturating_add(PROMPT))
    }
}
