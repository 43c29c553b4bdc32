//! The table of paths by kernels that summaries, comparisons and ranks share.

use std::hash::Hash;
use std::sync::Arc;

use rocprof_core::by_address::address;
use rocprof_core::model::{Dispatch, RegionPath};
use rocprof_core::{Id, Interner, id};

id! {
    /// A cell of a [`KernelsByPath`].
    pub struct CellId;
}

/// A cell `V` for each kernel and each path that launched it.
///
/// `K` identifies a kernel. Paths are keyed by address, so a look-up hashes no name.
#[derive(Debug)]
pub struct KernelsByPath<K, V>(Interner<CellId, (usize, K), Cell<V>>);

/// The path is `None` for kernels launched outside any region, or in an unknown one.
type Cell<V> = (Option<Arc<RegionPath>>, V);

impl<K: Eq + Hash, V> KernelsByPath<K, V> {
    /// The cell for `kernel` and the path that launched `dispatch`. `make` fills a new one.
    #[inline]
    pub fn cell(
        &mut self,
        dispatch: &Dispatch,
        kernel: K,
        make: impl FnOnce() -> V,
    ) -> (CellId, &mut V) {
        let path = dispatch.region().map(|region| &region.path);
        let key = (path.map_or(0, address), kernel);
        let id = self.0.intern(key, || (path.cloned(), make()));
        (id, &mut self.0[id].1)
    }

    /// The cell with this id.
    pub fn get(&self, id: CellId) -> &V {
        &self.0[id].1
    }

    /// Each cell with its id and its path.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (CellId, Option<&Arc<RegionPath>>, &mut V)> {
        let cells = self.0.values_mut().enumerate();
        cells.map(|(index, (path, cell))| (CellId::from_index(index), path.as_ref(), cell))
    }

    /// Each cell with its path and its kernel, in order of first appearance.
    pub fn iter(&self) -> impl Iterator<Item = (Option<&Arc<RegionPath>>, &K, &V)> {
        let cells = self.0.iter();
        cells.map(|((_, kernel), (path, cell))| (path.as_ref(), kernel, cell))
    }
}

impl<K, V> Default for KernelsByPath<K, V> {
    fn default() -> Self {
        Self(Interner::default())
    }
}
