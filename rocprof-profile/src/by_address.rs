use std::sync::Arc;

use hashbrown::HashMap;

/// A map keyed by which `Arc` it is given, not by its contents, so a look-up never reads a name.
///
/// It keeps each key alive, or the address could be used again for another value.
#[derive(Debug)]
pub(crate) struct AddressMap<K: ?Sized, V>(HashMap<usize, (Arc<K>, V)>);

impl<K: ?Sized, V> AddressMap<K, V> {
    pub(crate) fn get(&self, key: &Arc<K>) -> Option<&V> {
        self.0.get(&address(key)).map(|(_, value)| value)
    }

    pub(crate) fn insert(&mut self, key: &Arc<K>, value: V) {
        self.0.insert(address(key), (Arc::clone(key), value));
    }

    #[inline]
    pub(crate) fn get_or_insert_with(&mut self, key: &Arc<K>, make: impl FnOnce() -> V) -> &mut V {
        let entry = self.0.entry(address(key));
        &mut entry.or_insert_with(|| (Arc::clone(key), make())).1
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}

impl<K: ?Sized, V> Default for AddressMap<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

pub(crate) fn address<T: ?Sized>(value: &Arc<T>) -> usize {
    Arc::as_ptr(value).cast::<()>().addr()
}
