//! The bounded table that ties GPU work to its launches, one launch to any amount of work.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use rocprof_core::model::{Launch, LaunchKind, Timestamp};

use super::recent::Recent;

/// A kernel always gets its report, and the queues of a whole machine hold far fewer than this.
const MAX_KERNELS: usize = 1 << 22;
/// An empty graph or copy causes no work, so such launches can pile up.
const MAX_OTHERS: usize = 1 << 17;
/// Graphs stay known for this many later ones, as nothing says which of their kernels is the last.
const MAX_SERVED: usize = 1 << 13;

#[derive(Clone, Debug)]
pub(super) enum Cause {
    /// With the graph and the index in it, if those were known before the work ran.
    Launch(Arc<Launch>, Option<(u32, u32)>),
    /// It was launched while the profile was not recording, or is filtered out.
    Ignored,
    Unknown,
}

impl Cause {
    pub(super) fn launch(&self) -> Option<&Arc<Launch>> {
        match self {
            Self::Launch(launch, _) => Some(launch),
            Self::Ignored | Self::Unknown => None,
        }
    }
}

/// Each table goes by the id that the work will come with. Those ids grow with time.
#[derive(Debug)]
pub(super) struct Join {
    /// Each waits for exactly one piece of work.
    kernels: BTreeMap<u64, Cause>,
    /// Each waits for its first, of any number.
    others: BTreeMap<u64, Cause>,
    /// Work has come for these, and more may.
    served: Recent<Cause>,
}

impl Default for Join {
    fn default() -> Self {
        Self {
            kernels: BTreeMap::new(),
            others: BTreeMap::new(),
            served: Recent::new(MAX_SERVED),
        }
    }
}

impl Join {
    pub(super) fn add(&mut self, launch: Arc<Launch>) {
        self.table(launch.kind)
            .insert(launch.id, Cause::Launch(launch, None));
    }

    /// Adds a launch that has had work already, and may have more.
    pub(super) fn add_served(&mut self, launch: Arc<Launch>) {
        self.served.insert(launch.id, Cause::Launch(launch, None));
    }

    pub(super) fn ignore(&mut self, id: u64, kind: LaunchKind) {
        self.table(kind).insert(id, Cause::Ignored);
    }

    /// Expects exactly one piece of work under `id`.
    pub(super) fn expect(&mut self, id: u64, cause: Cause) {
        self.kernels.insert(id, cause);
    }

    pub(super) fn expects(&self, id: u64) -> bool {
        self.kernels.contains_key(&id)
    }

    pub(super) fn knows(&self, id: u64) -> bool {
        self.expects(id) || self.others.contains_key(&id) || self.served.get(id).is_some()
    }

    /// Stops waiting for work under `id`.
    pub(super) fn remove(&mut self, id: u64) -> Option<Cause> {
        self.kernels.remove(&id).or_else(|| self.others.remove(&id))
    }

    /// Stops waiting for work under `id`. Returns the id of its launch, if the capture has that.
    pub(super) fn withdraw(&mut self, id: u64) -> Option<u64> {
        Some(self.remove(id)?.launch()?.id)
    }

    pub(super) fn cause(&mut self, id: Option<u64>) -> Cause {
        let known = id.and_then(|id| {
            self.kernels.remove(&id).or_else(|| {
                if let Some(cause) = self.others.remove(&id) {
                    self.served.insert(id, cause);
                }
                self.served.get(id).cloned()
            })
        });
        known.unwrap_or(Cause::Unknown)
    }

    /// Brings the tables within their bounds. Returns the capture's launches that fell out unserved.
    pub(super) fn trim(&mut self) -> Vec<u64> {
        self.served.trim();
        let tables = [
            (&mut self.kernels, MAX_KERNELS),
            (&mut self.others, MAX_OTHERS),
        ];
        let surplus = tables.into_iter().flat_map(|(table, bound)| {
            iter::from_fn(move || (table.len() > bound).then(|| table.pop_first())?)
        });
        surplus.filter_map(|it| Some(it.1.launch()?.id)).collect()
    }

    /// The capture's launches that no work has come for. The oldest kernels come first.
    pub(super) fn waiting(&self) -> impl Iterator<Item = &Arc<Launch>> {
        self.awaited().filter_map(|(_, cause)| cause.launch())
    }

    /// How much work is on its way that no launch accounts for.
    pub(super) fn unattributed(&self) -> usize {
        let causes = self.awaited().map(|(_, cause)| cause);
        causes.filter(|it| matches!(it, Cause::Unknown)).count()
    }

    pub(super) fn is_waiting(&self) -> bool {
        (self.awaited()).any(|(_, cause)| !matches!(cause, Cause::Ignored))
    }

    pub(super) fn is_waiting_since(&self, time: Timestamp) -> bool {
        self.waiting().any(|launch| launch.time <= time)
    }

    /// Forgets the launches up to `time` that no work has come for, and returns their ids.
    pub(super) fn withdraw_waiting_since(&mut self, time: Timestamp) -> Vec<u64> {
        let is_empty = |cause: &Cause| cause.launch().is_some_and(|launch| launch.time <= time);
        let empty = self.awaited().filter(|(_, cause)| is_empty(cause));
        let ids: Vec<u64> = empty.map(|(&id, _)| id).collect();
        ids.into_iter().filter_map(|id| self.withdraw(id)).collect()
    }

    pub(super) fn awaited(&self) -> impl Iterator<Item = (&u64, &Cause)> {
        self.kernels.iter().chain(&self.others)
    }

    fn table(&mut self, kind: LaunchKind) -> &mut BTreeMap<u64, Cause> {
        match kind {
            LaunchKind::Kernel => &mut self.kernels,
            _ => &mut self.others,
        }
    }
}

#[cfg(test)]
mod tests {
    use rocprof_core::model::Thread;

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
    fn the_oldest_graphs_fall_out_where_as_many_kernels_do_not() {
        let launches = |kind| (0..MAX_OTHERS as u64 + 2).map(move |id| (id, kind));
        let mut join = joined(launches(LaunchKind::Graph));
        assert_eq!(join.trim(), [0, 1]);
        assert!(!knows(&mut join, 1) && knows(&mut join, 2));
        assert!(joined(launches(LaunchKind::Kernel)).trim().is_empty());
    }

    #[test]
    fn served_graphs_do_not_pile_up_or_push_out_a_slow_kernel() {
        let graphs = 1..=2 * MAX_SERVED as u64;
        let slow = [(0, LaunchKind::Kernel)].into_iter();
        let mut join = joined(slow.chain(graphs.clone().map(|id| (id, LaunchKind::Graph))));
        assert!(graphs.clone().all(|id| knows(&mut join, id)));
        assert!(join.trim().is_empty());
        assert_eq!(
            graphs.filter(|&id| knows(&mut join, id)).count(),
            MAX_SERVED
        );
        assert!(knows(&mut join, 0));
    }
}
