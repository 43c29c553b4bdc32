//! The tree of region paths, with a histogram of host time and of GPU time for each.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashSet;
use rocprof_core::{Id, Interner, id};

use super::{OTHERS, Row};
use crate::{Histogram, LivePath};

/// Past this many, new paths are reported together.
const MAX_PATHS: usize = 1000;
/// Run-time names leave the rest to the program's sites, as every region can have a new one.
const MAX_RUN_TIME_PATHS: usize = 750;
/// A longer path, as of a recursion, is reported with those past the limit.
const MAX_PATH_LEN: usize = 512;

id! { pub(crate) struct PathId; }

impl PathId {
    /// Outside any region.
    pub(crate) const ROOT: Self = Self(0);
    /// The parent of each path past the limits. Those are told apart only by their last name.
    const UNLISTED: Self = Self(1);
    /// The same, for those that are recursive.
    const UNLISTED_RECURSIVE: Self = Self(2);
    const SENTINELS: [Self; 3] = [Self::ROOT, Self::UNLISTED, Self::UNLISTED_RECURSIVE];
}

#[derive(Debug, Default)]
pub(super) struct Node {
    /// `None` past the limits.
    text: Option<Arc<str>>,
    /// Whether it is inside a region of its own name, which already has its time.
    pub(super) is_recursive: bool,
    /// A longer call is slow.
    pub(super) limit: u64,
    pub(super) host: Histogram,
    pub(super) gpu: Histogram,
    pub(super) kernels: u64,
    pub(super) gpu_time: u64,
    /// The calls in `host` that will never be in `gpu`.
    pub(super) left_out: u64,
}

impl Node {
    /// How many calls have ended, and belong in `gpu` but are not there yet.
    pub(super) fn awaited(&self) -> u64 {
        (self.host.count()).saturating_sub(self.left_out + self.gpu.count())
    }
}

/// Each path is its parent and the row of its last name.
#[derive(Debug)]
pub(super) struct Paths {
    pub(super) nodes: Interner<PathId, (PathId, usize), Node>,
    listed: usize,
    /// The rows that end a recursive path.
    recurring: HashSet<usize>,
}

impl Default for Paths {
    fn default() -> Self {
        let mut nodes = Interner::default();
        for sentinel in PathId::SENTINELS {
            let node = Node {
                limit: u64::MAX,
                ..Node::default()
            };
            nodes.intern((sentinel, usize::MAX), || node);
        }
        Self {
            nodes,
            listed: 0,
            recurring: HashSet::new(),
        }
    }
}

impl Paths {
    pub(super) fn child(&mut self, parent: PathId, index: usize, row: &Row) -> PathId {
        if let Some(known) = self.nodes.get(&(parent, index)) {
            return known;
        }
        let text = self.text_if_room(parent, row);
        self.listed += usize::from(text.is_some());
        let is_recursive = self.is_recursive(parent, index);
        if is_recursive {
            self.recurring.insert(index);
        }
        let parent = match text {
            Some(_) => parent,
            None if is_recursive => PathId::UNLISTED_RECURSIVE,
            None => PathId::UNLISTED,
        };
        self.nodes.intern((parent, index), || Node {
            text,
            is_recursive,
            limit: row.limit,
            ..Node::default()
        })
    }

    fn is_recursive(&self, parent: PathId, row: usize) -> bool {
        let outer = &self.nodes[parent];
        // A path past the limits has lost its outer names, so go by where the name has recurred.
        if outer.text.is_none() && outer.is_recursive && self.recurring.contains(&row) {
            return true;
        }
        iter::successors(Some(parent), |&path| Some(self.nodes.key(path).0))
            .take_while(|path| !PathId::SENTINELS.contains(path))
            .any(|path| self.row(path) == row)
    }

    fn text_if_room(&self, parent: PathId, row: &Row) -> Option<Arc<str>> {
        let most = match row.is_fixed {
            true => MAX_PATHS,
            false => MAX_RUN_TIME_PATHS,
        };
        let outer = match &self.nodes[parent].text {
            Some(outer) => [outer, "/"],
            None if parent == PathId::ROOT => ["", ""],
            None => return None,
        };
        let len = outer[0].len() + outer[1].len() + row.name.len();
        let has_room = self.listed < most && len <= MAX_PATH_LEN;
        has_room.then(|| [outer[0], outer[1], &row.name].concat().into())
    }

    /// The row of a path's last name.
    pub(super) fn row(&self, path: PathId) -> usize {
        self.nodes.key(path).1
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = PathId> + use<> {
        (PathId::SENTINELS.len()..self.nodes.len()).map(PathId::from_index)
    }

    /// In the order of their texts. Paths that read the same, as a name may hold a slash, are one.
    pub(super) fn totals(&self) -> Vec<LivePath> {
        let others = Arc::<str>::from(OTHERS);
        let nodes = self.ids().map(|id| &self.nodes[id]);
        let used = nodes.filter(|node| node.host.count() > 0 || node.kernels > 0);
        let texts = used.map(|node| (node.text.as_ref().unwrap_or(&others), node));
        let mut nodes: Vec<_> = texts.collect();
        nodes.sort_unstable_by_key(|&(text, _)| text);
        let total = |equal: &[(&Arc<str>, &Node)]| {
            let mut total = LivePath::default();
            for (text, node) in equal {
                total.path = Arc::clone(text);
                total.host.merge(&node.host);
                total.gpu.merge(&node.gpu);
                total.kernels += node.kernels;
                total.gpu_time += Duration::from_nanos(node.gpu_time);
            }
            total
        };
        nodes.chunk_by(|a, b| a.0 == b.0).map(total).collect()
    }
}

/// The path of each of a thread's open frames. That of a barrier is the root.
#[derive(Debug)]
pub(crate) struct PathStack {
    /// Apart from the others, as every region reads it.
    innermost: PathId,
    /// Begins with the root, unless no frame is open.
    outer: Vec<PathId>,
}

impl Default for PathStack {
    fn default() -> Self {
        Self {
            innermost: PathId::ROOT,
            outer: Vec::new(),
        }
    }
}

impl PathStack {
    #[inline(always)]
    pub(crate) fn innermost(&self) -> PathId {
        self.innermost
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, path: PathId) {
        self.outer.push(self.innermost);
        self.innermost = path;
    }

    /// A frame that was open before a recovery began has the root's path.
    #[inline(always)]
    pub(crate) fn pop(&mut self) -> PathId {
        let outer = self.outer.pop().unwrap_or(PathId::ROOT);
        std::mem::replace(&mut self.innermost, outer)
    }

    /// The innermost first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = PathId> {
        iter::once(self.innermost).chain(self.outer.iter().rev().copied())
    }
}
