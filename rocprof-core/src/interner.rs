//! Numbers distinct keys densely, in order of first appearance.

use std::hash::{BuildHasher, Hash};
use std::ops::{Index, IndexMut};

use hashbrown::{DefaultHashBuilder, Equivalent, HashTable};

/// The typed index of an [`Interner`]. [`id!`](crate::id) declares one.
pub trait Id: Copy {
    /// The id of the entry at `index`.
    fn from_index(index: usize) -> Self;

    /// The entry's index.
    fn index(self) -> usize;
}

/// Declares an [`Id`]: `id! { pub(crate) struct KernelId; }`.
#[macro_export]
macro_rules! id {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident;) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(u32);

        impl $crate::Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// Gives each distinct key an id `I`, and keeps a value with it. Index it by id for the value.
#[derive(Debug)]
pub struct Interner<I, K, V = ()> {
    entries: Vec<(K, V)>,
    ids: HashTable<I>,
    hasher: DefaultHashBuilder,
}

impl<I: Id, K: Eq + Hash, V> Interner<I, K, V> {
    /// The id of `key`, if it has one.
    #[inline(always)]
    pub fn get<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q) -> Option<I> {
        let is_wanted = |&id: &I| key.equivalent(self.key(id));
        self.ids.find(self.hasher.hash_one(key), is_wanted).copied()
    }

    /// The id of `key`. If it is new, `make` gives its value.
    #[inline(always)]
    pub fn intern(&mut self, key: K, make: impl FnOnce() -> V) -> I {
        match self.get(&key) {
            Some(id) => id,
            None => self.insert(|| (key, make())),
        }
    }

    /// As [`intern`](Self::intern), but copies the key only if it is new.
    #[inline]
    pub fn intern_text(&mut self, key: &str, make: impl FnOnce() -> V) -> I
    where
        K: for<'a> From<&'a str>,
        str: Equivalent<K>,
    {
        match self.get(key) {
            Some(id) => id,
            None => self.insert(|| (key.into(), make())),
        }
    }

    #[cold]
    #[inline(never)]
    fn insert(&mut self, make: impl FnOnce() -> (K, V)) -> I {
        let id = I::from_index(self.entries.len());
        self.entries.push(make());
        let hash = |id: &I| self.hasher.hash_one(&self.entries[id.index()].0);
        self.ids.insert_unique(hash(&id), id, hash);
        id
    }

    /// The key that was given `id`.
    #[inline]
    pub fn key(&self, id: I) -> &K {
        &self.entries[id.index()].0
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each key with its value, in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries.iter().map(|(key, value)| (key, value))
    }

    /// The values, in the order of their ids.
    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.entries.iter().map(|(_, value)| value)
    }

    /// The values, in the order of their ids.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    /// Each key with its value, in the order of their ids.
    pub fn into_entries(self) -> Vec<(K, V)> {
        self.entries
    }
}

impl<I, K, V> Default for Interner<I, K, V> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            ids: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
        }
    }
}

impl<I: Id, K, V> Index<I> for Interner<I, K, V> {
    type Output = V;

    #[inline]
    fn index(&self, id: I) -> &V {
        &self.entries[id.index()].1
    }
}

impl<I: Id, K, V> IndexMut<I> for Interner<I, K, V> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut V {
        &mut self.entries[id.index()].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    id! { struct NameId; }

    #[test]
    fn a_key_keeps_its_id_and_its_first_value_as_the_table_grows() {
        let mut names = Interner::<NameId, String, usize>::default();
        for number in (0..1000).chain(0..1000) {
            let next = names.len();
            let id = names.intern_text(&number.to_string(), || next);
            assert_eq!((id.index(), names[id]), (number, number));
            assert_eq!(names.intern(names.key(id).clone(), || 0), id);
        }
        assert_eq!((names.len(), names.get("1000")), (1000, None));
    }
}
