//! The statistics that rocprofv3 writes beside each kind of record.

use std::cmp::Reverse;
use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Dispatch, Kernel};
use rocprof_core::{Interner, id};

use crate::{Statistics, View};

id! { pub(super) struct EntryId; }

/// Durations by name. Each name is also kept as its format spells it, so that is done once.
#[derive(Debug)]
pub(super) struct Tally {
    spell: fn(&str) -> String,
    entries: Interner<EntryId, Box<str>, Entry>,
    by_address: AddressMap<str, EntryId>,
    by_kernel: AddressMap<Kernel, EntryId>,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) name: Box<str>,
    pub(super) durations: Statistics,
    spelled: String,
}

impl Tally {
    pub(super) fn new(spell: fn(&str) -> String) -> Self {
        Self {
            spell,
            entries: Interner::default(),
            by_address: AddressMap::default(),
            by_kernel: AddressMap::default(),
        }
    }

    /// Counts a duration, and returns the name's spelling.
    #[inline]
    pub(super) fn add(&mut self, name: &Arc<str>, nanos: u64) -> &str {
        let id = self.id_of(name);
        self.add_at(id, nanos)
    }

    /// What [`add_at`](Self::add_at) knows `name` by.
    #[inline]
    pub(super) fn id_of(&mut self, name: &Arc<str>) -> EntryId {
        self.by_address.get(name).copied().unwrap_or_else(|| {
            let id = self.intern(name);
            self.by_address.insert(name, id);
            id
        })
    }

    /// Counts a dispatch under the name that it is shown with, and returns that name's spelling.
    #[inline]
    pub(super) fn add_dispatch(&mut self, dispatch: &Dispatch, view: View) -> &str {
        let kernel = &dispatch.kernel;
        let id = match view.alias_of(dispatch) {
            Some(alias) => self.intern(alias),
            None => self.by_kernel.get(kernel).copied().unwrap_or_else(|| {
                let id = self.intern(&kernel.name(view.names));
                self.by_kernel.insert(kernel, id);
                id
            }),
        };
        self.add_at(id, dispatch.end.nanos_since(dispatch.start))
    }

    /// The most time first.
    pub(super) fn ranked(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.values().collect();
        entries.sort_by_key(|entry| Reverse(entry.durations.total()));
        entries
    }

    pub(super) fn total(&self) -> Statistics {
        let mut total = Statistics::default();
        self.entries
            .values()
            .for_each(|entry| total += &entry.durations);
        total
    }

    #[inline]
    pub(super) fn add_at(&mut self, id: EntryId, nanos: u64) -> &str {
        let entry = &mut self.entries[id];
        entry.durations.add(nanos);
        &entry.spelled
    }

    fn intern(&mut self, name: &str) -> EntryId {
        self.entries.intern_text(name, || Entry {
            name: name.into(),
            durations: Statistics::default(),
            spelled: (self.spell)(name),
        })
    }
}
