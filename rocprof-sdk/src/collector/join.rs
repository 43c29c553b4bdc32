//! The bounded table that ties GPU work to its launches, one launch to any amount of work.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_profile::model::{Launch, LaunchKind, Timestamp};

use crate::gpu::Node;

/// Far more than any runtime queues, so only launches whose work was lost can fill it.
const MAX_WAITING: usize = 1 << 17;
/// Graphs stay known for this many later ones, as nothing says which of their kernels is the last.
const MAX_SERVED: usize = 1 << 13;

#[derive(Clone, Debug)]
pub(super) enum Cause {
    /// With the graph node, if that was known before the work ran.
    Launch(Arc<Launch>, Option<Node>),
    /// It was launched while the profile was not recording, or is filtered out.
    Ignored,
    Unknown,
}

#[derive(Debug)]
struct Pending {
    cause: Cause,
    /// Whether exactly one piece of work is to come.
    is_single: bool,
    /// Its key among the waiting.
    turn: u64,
}

#[derive(Debug, Default)]
pub(super) struct Join {
    by_id: HashMap<u64, Pending>,
    /// The ids that no work has come for, oldest first.
    waiting: BTreeMap<u64, u64>,
    /// The ids that work has come for, and more may.
    served: VecDeque<u64>,
    turns: u64,
}

impl Join {
    pub(super) fn add(&mut self, launch: Arc<Launch>) {
        let is_single = launch.kind == LaunchKind::Kernel;
        self.insert(launch.id, is_single, Cause::Launch(launch, None));
    }

    pub(super) fn ignore(&mut self, id: u64, kind: LaunchKind) {
        self.insert(id, kind == LaunchKind::Kernel, Cause::Ignored);
    }

    /// Expects exactly one piece of work under `id`.
    pub(super) fn expect(&mut self, id: u64, cause: Cause) {
        self.insert(id, true, cause);
    }

    /// Forgets a launch. True if the capture has it.
    pub(super) fn withdraw(&mut self, id: u64) -> bool {
        let Some(pending) = self.by_id.remove(&id) else {
            return false;
        };
        self.waiting.remove(&pending.turn);
        matches!(pending.cause, Cause::Launch(..))
    }

    pub(super) fn cause(&mut self, id: Option<u64>) -> Cause {
        let Some((id, pending)) = id.and_then(|id| Some((id, self.by_id.get(&id)?))) else {
            return Cause::Unknown;
        };
        let cause = pending.cause.clone();
        if pending.is_single {
            self.withdraw(id);
        } else if self.waiting.remove(&pending.turn).is_some() {
            self.served.push_back(id);
        }
        cause
    }

    /// Brings the table within its bounds. Returns the capture's launches that fell out unserved.
    pub(super) fn trim(&mut self) -> Vec<u64> {
        for id in self
            .served
            .drain(..self.served.len().saturating_sub(MAX_SERVED))
        {
            self.by_id.remove(&id);
        }
        let surplus = self.waiting.len().saturating_sub(MAX_WAITING);
        let oldest: Vec<u64> = self.waiting.values().take(surplus).copied().collect();
        oldest.into_iter().filter(|&id| self.withdraw(id)).collect()
    }

    /// The capture's launches that no work has come for, oldest first.
    pub(super) fn waiting(&self) -> impl Iterator<Item = &Arc<Launch>> {
        self.awaited().filter_map(|cause| match cause {
            Cause::Launch(launch, _) => Some(launch),
            Cause::Ignored | Cause::Unknown => None,
        })
    }

    /// How much work is on its way that no launch accounts for.
    pub(super) fn unattributed(&self) -> usize {
        let is_unknown = |cause: &&Cause| matches!(cause, Cause::Unknown);
        self.awaited().filter(is_unknown).count()
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.awaited().any(|cause| !matches!(cause, Cause::Ignored))
    }

    pub(super) fn is_waiting_since(&self, time: Timestamp) -> bool {
        self.waiting().any(|launch| launch.time <= time)
    }

    /// Forgets the launches up to `time` that no work has come for, and returns their ids.
    pub(super) fn withdraw_waiting_since(&mut self, time: Timestamp) -> Vec<u64> {
        let void = self.waiting().filter(|launch| launch.time <= time);
        let mut ids: Vec<u64> = void.map(|launch| launch.id).collect();
        ids.retain(|&id| self.withdraw(id));
        ids
    }

    fn awaited(&self) -> impl Iterator<Item = &Cause> {
        let pending = self.waiting.values().filter_map(|id| self.by_id.get(id));
        pending.map(|pending| &pending.cause)
    }

    fn insert(&mut self, id: u64, is_single: bool, cause: Cause) {
        self.withdraw(id);
        self.turns += 1;
        self.waiting.insert(self.turns, id);
        let pending = Pending {
            cause,
            is_single,
            turn: self.turns,
        };
        self.by_id.insert(id, pending);
    }
}

#[cfg(test)]
mod tests {
    use rocprof_profile::model::Thread;

    use super::*;

    fn joined(launches: impl IntoIterator<Item = (u64, LaunchKind)>) -> Join {
        let thread = Arc::new(Thread::new(Arc::default(), 0, 0, ""));
        let mut join = Join::default();
        for (id, kind) in launches {
            join.add(Arc::new(Launch::new(
                id,
                kind,
                thread.clone(),
                Timestamp::from_nanos(id),
            )));
        }
        join
    }

    fn knows(join: &mut Join, id: u64) -> bool {
        matches!(join.cause(Some(id)), Cause::Launch(launch, _) if launch.id == id)
    }

    #[test]
    fn a_kernel_is_joined_once_and_a_graph_often() {
        let mut join = joined([(1, LaunchKind::Kernel), (2, LaunchKind::Graph)]);
        assert!(knows(&mut join, 1) && !knows(&mut join, 1));
        assert!(join.is_waiting());
        assert!((0..512).all(|_| knows(&mut join, 2)));
        assert!(!join.is_waiting());
    }

    #[test]
    fn ignored_work_is_not_unknown_and_is_not_waited_for() {
        let mut join = Join::default();
        join.ignore(1, LaunchKind::Kernel);
        assert!(!join.is_waiting());
        assert!(matches!(join.cause(Some(1)), Cause::Ignored));
        assert!(matches!(join.cause(None), Cause::Unknown));
    }

    #[test]
    fn an_empty_graph_is_not_waited_for_once_the_gpu_has_drained() {
        let mut join = joined([1, 2, 3].map(|id| (id, LaunchKind::Graph)));
        assert!(knows(&mut join, 1));
        assert_eq!(join.withdraw_waiting_since(Timestamp::from_nanos(2)), [2]);
        assert!(knows(&mut join, 3) && !join.is_waiting());
    }

    #[test]
    fn the_oldest_waiting_launches_fall_out() {
        let mut join = joined((0..MAX_WAITING as u64 + 2).map(|id| (id, LaunchKind::Kernel)));
        assert_eq!(join.trim(), [0, 1]);
        assert!(!knows(&mut join, 1) && knows(&mut join, 2));
    }

    #[test]
    fn served_graphs_do_not_pile_up_or_push_out_a_slow_kernel() {
        let graphs = 1..=2 * MAX_SERVED as u64;
        let slow = [(0, LaunchKind::Kernel)].into_iter();
        let mut join = joined(slow.chain(graphs.clone().map(|id| (id, LaunchKind::Graph))));
        assert!(graphs.clone().all(|id| knows(&mut join, id)));
        assert!(join.trim().is_empty());
        assert_eq!(join.by_id.len(), MAX_SERVED + 1);
        assert!(knows(&mut join, 0));
    }
}
