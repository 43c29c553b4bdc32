//! Region paths, merged by name across threads and processes.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Attribution, RegionPath};
use rocprof_core::text::count;
use rocprof_core::{Accumulator, Id, Interner, id};
use rocprof_profile::Accuracy;
use rocprof_profile::coverage::Untraced;
use serde::{Deserialize, Serialize};

use crate::histogram::{Histogram, InstanceId};
use crate::steps::{Anchor, Sample, without_number};

/// How many of each path's slowest instances are remembered.
const SLOWEST_KEPT: usize = 3;
/// Past this many paths, recursion adds no more: two names can make as many paths as calls.
const MAX_PATHS: usize = 20_000;

id! {
    /// A path's id is higher than its parent's.
    #[derive(Serialize, Deserialize)]
    pub(crate) struct PathId;
}

impl PathId {
    /// The path of whatever happened outside any region, or in an unknown one.
    pub(crate) const OUTSIDE: Self = Self(0);
}

/// One path, and what happened directly in it.
#[derive(Debug, Default)]
pub(crate) struct Node {
    pub(crate) parent: Option<PathId>,
    pub(crate) name: Arc<str>,
    /// The instances that may well be slow: those before the steady state, or else each run's
    /// first, and those that tracing affected unlike most.
    first: Histogram,
    pub(crate) later: Histogram,
    latest_run: Option<u32>,
    /// How many of its instances were not wholly traced.
    pub(crate) untraced_calls: u64,
    /// That of the totals of its GPU work and its descendants'.
    pub(crate) accuracy: Accuracy,
    pub(crate) is_task: bool,
    /// The time for which it was the innermost region of the thread that opened it.
    pub(crate) innermost: u64,
    /// Likewise, for threads that polled it or entered its context.
    pub(crate) visited: u64,
    pub(crate) work: Work,
    /// The time covered by its kernels and its descendants', summed over devices.
    pub(crate) gpu_busy: u64,
    /// The device being swept, and the time up to which `gpu_busy` is counted.
    counted_to: (usize, u64),
}

/// Sums that are also added to a path's ancestors.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    /// Includes an estimate of the untraced ones.
    pub(crate) launches: u64,
    /// The kernels' durations.
    pub(crate) kernels: Accumulator,
    /// The delays from launch to start, where the launch time is known.
    pub(crate) waits: Accumulator,
    /// The kernels that are not among the others.
    pub(crate) untraced: Untraced,
}

impl Work {
    pub(crate) fn add(&mut self, other: Self) {
        self.launches = self.launches.saturating_add(other.launches);
        self.kernels += &other.kernels;
        self.waits += &other.waits;
        self.untraced += other.untraced;
    }

    /// The number of kernels, untraced ones included.
    pub(crate) fn all_kernels(&self) -> u64 {
        self.kernels.count().saturating_add(self.untraced.count)
    }

    /// Their time.
    pub(crate) fn all_nanos(&self) -> u64 {
        self.kernels.total().saturating_add(self.untraced.nanos)
    }
}

impl Node {
    /// `is_warm_up` is `None` in a run without steps.
    pub(crate) fn add_instance(
        &mut self,
        time: Range<u64>,
        instance: InstanceId,
        is_warm_up: Option<bool>,
        sample: Option<&Sample>,
    ) {
        let nanos = time.end.saturating_sub(time.start);
        let is_first = self.latest_run.replace(instance.run) != Some(instance.run);
        let is_warm_up = is_warm_up.unwrap_or(is_first);
        match sample.map(|it| it.coverage.is_traced(&time)) {
            Some(false) => self.untraced_calls += 1,
            Some(true) if !is_warm_up => self.later.add_traced(nanos, instance, SLOWEST_KEPT),
            _ => {}
        }
        let histogram = match is_warm_up || sample.is_some_and(|it| !it.is_ordinary(&time)) {
            true => &mut self.first,
            false => &mut self.later,
        };
        histogram.add(nanos, instance, SLOWEST_KEPT);
    }

    pub(crate) fn durations(&self) -> Histogram {
        self.later.with(&self.first)
    }

    /// Visits count only for a task, which runs only while it is polled.
    pub(crate) fn own_time(&self) -> u64 {
        (self.innermost).saturating_add(if self.is_task { self.visited } else { 0 })
    }
}

/// The parent and the name. Only [`PathId::OUTSIDE`] has no name.
type NodeKey = (Option<PathId>, Option<Arc<str>>);

#[derive(Debug)]
pub(crate) struct Paths {
    /// The recursive paths that came too late, each with the enclosing path that stands for it.
    merged: AddressMap<RegionPath, PathId>,
    nodes: Interner<PathId, NodeKey, Node>,
    by_address: AddressMap<RegionPath, PathId>,
    /// Steps that each have a name of their own are merged, so that their costs add up.
    pub(crate) numbered_step: Option<Anchor>,
}

impl Default for Paths {
    fn default() -> Self {
        let mut nodes = Interner::default();
        nodes.intern((None, None), || Node {
            name: "(no region)".into(),
            ..Node::default()
        });
        Self {
            merged: AddressMap::default(),
            nodes,
            by_address: AddressMap::default(),
            numbered_step: None,
        }
    }
}

impl Paths {
    pub(crate) fn id_of(&mut self, path: &Arc<RegionPath>) -> PathId {
        if let Some(&known) = self.by_address.get(path) {
            return known;
        }
        if let Some(outer) = self.merged_into(path) {
            return outer;
        }
        let parent = path.parent.as_ref().map(|parent| self.id_of(parent));
        let step = self.numbered_step.as_ref().filter(|step| step.is_at(path));
        let merged = step.and_then(|_| without_number(path.name()));
        let name = merged.map_or_else(|| Arc::clone(&path.site.name), Arc::from);
        let key = (parent, Some(Arc::clone(&name)));
        let id = self.nodes.intern(key, || Node {
            parent,
            name,
            ..Node::default()
        });
        self.by_address.insert(path, id);
        id
    }

    /// The enclosing path that takes the time and the work of `path`, if that has no node.
    #[inline]
    pub(crate) fn merged_into(&mut self, path: &Arc<RegionPath>) -> Option<PathId> {
        if self.nodes.len() < MAX_PATHS || self.by_address.get(path).is_some() {
            return None;
        }
        if let Some(&outer) = self.merged.get(path) {
            return Some(outer);
        }
        let (outer, name) = (self.id_of(path.parent.as_ref()?), &path.site.name);
        let is_new = (self.nodes.get(&(Some(outer), Some(Arc::clone(name))))).is_none();
        let is_recursive = path.sites().skip(1).any(|site| site.name == *name);
        (is_new && is_recursive).then(|| *self.merged.get_or_insert_with(path, || outer))
    }

    pub(crate) fn note_on_merging(&self) -> Option<String> {
        let [merged, limit] = [self.merged.len(), MAX_PATHS].map(|it| count(it as u64));
        (!self.merged.is_empty()).then(|| {
            format!(
                "recursion made more than {limit} region paths: {merged} of them are not shown, \
                 and their time and GPU work count towards the regions around them"
            )
        })
    }

    pub(crate) fn id_in(&mut self, region: Option<&Attribution>) -> PathId {
        region.map_or(PathId::OUTSIDE, |region| self.id_of(&region.path))
    }

    /// Parents before their children.
    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = PathId> + use<> {
        (0..self.nodes.len()).map(PathId::from_index)
    }

    /// The path and its ancestors, innermost first.
    pub(crate) fn ancestry(&self, id: PathId) -> impl Iterator<Item = PathId> {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// The names on a path, outermost first.
    pub(crate) fn names(&self, id: PathId) -> Vec<&str> {
        let mut names: Vec<_> = self.ancestry(id).map(|id| &*self[id].name).collect();
        names.reverse();
        names
    }

    /// `step/forward`.
    pub(crate) fn title(&self, id: PathId) -> String {
        self.names(id).join("/")
    }

    /// Adds a kernel to the busy time of its path and all ancestors, counting overlap once. Each
    /// device's kernels must be added together, in order of their starts.
    pub(crate) fn add_busy_time(&mut self, id: PathId, device: usize, start: u64, end: u64) {
        let mut next = Some(id);
        while let Some(id) = next {
            let node = &mut self[id];
            let from = match node.counted_to {
                (known, time) if known == device => time.max(start),
                _ => start,
            };
            node.gpu_busy = node.gpu_busy.saturating_add(end.saturating_sub(from));
            node.counted_to = (device, end.max(from));
            next = node.parent;
        }
    }
}

impl Index<PathId> for Paths {
    type Output = Node;

    fn index(&self, id: PathId) -> &Node {
        &self.nodes[id]
    }
}

impl IndexMut<PathId> for Paths {
    fn index_mut(&mut self, id: PathId) -> &mut Node {
        &mut self.nodes[id]
    }
}
