use std::sync::Arc;

use rocprof_core::model::RegionPath;

/// Remembers a value for each path, by the path's index in its catalog.
///
/// That takes one read from memory, where going by the path's site or name takes three or four.
#[derive(Debug)]
pub(crate) struct PathCache<V>(Vec<Option<(Arc<RegionPath>, V)>>);

impl<V> PathCache<V> {
    /// The value that `make` gives, or gave before for this path.
    #[inline]
    pub(crate) fn get(&mut self, path: &Arc<RegionPath>, make: impl FnOnce() -> V) -> &V {
        // The paths that no catalog made have the highest index, and take turns in the first slot.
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
