//! A map by id that a `static` can hold.

use foldhash::fast::FixedState;

/// A `BTreeMap` could be in a `static` too, but each kind of one adds some 12 kB to a program.
pub(crate) type IdMap<V> = hashbrown::HashMap<u64, V, FixedState>;

pub(crate) const fn id_map<V>() -> IdMap<V> {
    IdMap::with_hasher(FixedState::with_seed(0))
}
