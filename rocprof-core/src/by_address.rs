//! Maps keyed by the address of an `Arc`.

use std::sync::Arc;

use hashbrown::hash_map::{Entry, VacantEntry};
use hashbrown::{DefaultHashBuilder, HashMap};

/// A map keyed by an `Arc`'s address, so a look-up never hashes the contents.
///
/// It keeps each key alive, so that the address cannot be reused.
#[derive(Debug)]
pub struct AddressMap<K: ?Sized, V>(HashMap<usize, (Arc<K>, V)>);

impl<K: ?Sized, V> AddressMap<K, V> {
    /// The value for `key`.
    #[inline]
    pub fn get(&self, key: &Arc<K>) -> Option<&V> {
        self.0.get(&address(key)).map(|(_, value)| value)
    }

    /// Sets the value for `key`.
    pub fn insert(&mut self, key: &Arc<K>, value: V) {
        self.0.insert(address(key), (Arc::clone(key), value));
    }

    /// The value for `key`, which `make` gives if there is none yet.
    #[inline]
    pub fn get_or_insert_with(&mut self, key: &Arc<K>, make: impl FnOnce() -> V) -> &mut V {
        match self.0.entry(address(key)) {
            Entry::Occupied(known) => &mut known.into_mut().1,
            Entry::Vacant(new) => fill(new, key, make),
        }
    }

    /// The entries, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&Arc<K>, &V)> {
        self.0.values().map(|(key, value)| (key, value))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<K: ?Sized, V> Default for AddressMap<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

#[cold]
#[inline(never)]
fn fill<'m, K: ?Sized, V>(
    entry: VacantEntry<'m, usize, (Arc<K>, V), DefaultHashBuilder>,
    key: &Arc<K>,
    make: impl FnOnce() -> V,
) -> &'m mut V {
    &mut entry.insert((Arc::clone(key), make())).1
}

/// The address of the value that `value` points to.
pub fn address<T: ?Sized>(value: &Arc<T>) -> usize {
    Arc::as_ptr(value).cast::<()>().addr()
}
