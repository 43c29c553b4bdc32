//! A map that forgets its oldest entries.

use std::hash::Hash;
use std::mem;

use hashbrown::HashMap;

/// Remembers at least the last `LEN` keys that were inserted or found, and at most twice as many.
#[derive(Debug)]
pub(crate) struct Recent<K, V, const LEN: usize> {
    latest: HashMap<K, V>,
    earlier: HashMap<K, V>,
}

impl<K: Copy + Eq + Hash, V, const LEN: usize> Recent<K, V, LEN> {
    pub(crate) fn insert(&mut self, key: K, value: V) {
        if self.latest.len() == LEN {
            mem::swap(&mut self.latest, &mut self.earlier);
            self.latest.clear();
        }
        self.latest.insert(key, value);
    }

    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        if !self.latest.contains_key(&key) {
            let value = self.earlier.remove(&key)?;
            self.insert(key, value);
        }
        self.latest.get_mut(&key)
    }
}

impl<K, V, const LEN: usize> Default for Recent<K, V, LEN> {
    fn default() -> Self {
        Self {
            latest: HashMap::new(),
            earlier: HashMap::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_kept_while_it_is_used() {
        let mut recent = Recent::<u32, u32, 4>::default();
        for key in 0..100 {
            recent.insert(key, key + 1);
            assert_eq!(recent.get_mut(0), Some(&mut 1));
        }
        assert_eq!(recent.get_mut(97), Some(&mut 98));
        assert_eq!(recent.get_mut(90), None);
    }
}
