use std::sync::Arc;

use rocprof_core::model::RegionPath;

/// Caches a value for each path, by the path's index in its catalog.
///
/// That takes one memory read, where a look-up by site or name takes three or four.
#[derive(Debug)]
pub(crate) struct PathCache<V>(Vec<Option<(Arc<RegionPath>, V)>>);

impl<V> PathCache<V> {
    /// The cached value for `path`, or else that of `make`.
    #[inline]
    pub(crate) fn get(&mut self, path: &Arc<RegionPath>, make: impl FnOnce() -> V) -> &V {
        // Paths outside any catalog have the index `usize::MAX`, and share the first slot.
        let index = path.index().wrapping_add(1);
        if index >= self.0.len() {
            self.0.resize_with(index + 1, || None);
        }
        let slot = &mut self.0[index];
        slot.take_if(|(known, _)| !Arc::ptr_eq(known, path));
        &slot.get_or_insert_with(|| (Arc::clone(path), make())).1
    }
}

impl<V> Default for PathCache<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
