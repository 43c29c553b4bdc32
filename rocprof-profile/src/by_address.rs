use std::sync::Arc;

use hashbrown::hash_map::{Entry, VacantEntry};
use hashbrown::{DefaultHashBuilder, HashMap};

/// A map keyed by which `Arc` it is given, not by its contents, so a look-up never reads a name.
///
/// It keeps each key alive, or the address could be used again for another value.
#[derive(Debug)]
pub(crate) struct AddressMap<K: ?Sized, V>(HashMap<usize, (Arc<K>, V)>);

impl<K: ?Sized, V> AddressMap<K, V> {
    #[inline]
    pub(crate) fn get(&self, key: &Arc<K>) -> Option<&V> {
        self.0.get(&address(key)).map(|(_, value)| value)
    }

    pub(crate) fn insert(&mut self, key: &Arc<K>, value: V) {
        self.0.insert(address(key), (Arc::clone(key), value));
    }

    #[inline]
    pub(crate) fn get_or_insert_with(&mut self, key: &Arc<K>, make: impl FnOnce() -> V) -> &mut V {
        match self.0.entry(address(key)) {
            Entry::Occupied(known) => &mut known.into_mut().1,
            Entry::Vacant(new) => fill(new, key, make),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.values().map(|(key, value)| (&**key, value))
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

#[cold]
#[inline(never)]
fn fill<'m, K: ?Sized, V>(
    entry: VacantEntry<'m, usize, (Arc<K>, V), DefaultHashBuilder>,
    key: &Arc<K>,
    make: impl FnOnce() -> V,
) -> &'m mut V {
    &mut entry.insert((Arc::clone(key), make())).1
}

pub(crate) fn address<T: ?Sized>(value: &Arc<T>) -> usize {
    Arc::as_ptr(value).cast::<()>().addr()
}
