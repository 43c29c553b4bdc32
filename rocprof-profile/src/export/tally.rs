//! The statistics that rocprofv3 writes beside each kind of record.

use std::cmp::Reverse;
use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Dispatch, Kernel};
use rocprof_core::{Interner, id};

use crate::{Statistics, View};

id! { pub(super) struct EntryId; }

/// Durations by name. Each name's escaped form is cached.
#[derive(Debug)]
pub(super) struct Tally {
    escape: fn(&str) -> String,
    entries: Interner<EntryId, Box<str>, Entry>,
    by_address: AddressMap<str, EntryId>,
    by_kernel: AddressMap<Kernel, EntryId>,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) name: Box<str>,
    pub(super) durations: Statistics,
    escaped: String,
}

impl Tally {
    pub(super) fn new(escape: fn(&str) -> String) -> Self {
        Self {
            escape,
            entries: Interner::default(),
            by_address: AddressMap::default(),
            by_kernel: AddressMap::default(),
        }
    }

    /// Counts a record, which may have no duration, and returns the escaped name.
    #[inline]
    pub(super) fn add(&mut self, name: &Arc<str>, nanos: Option<u64>) -> &str {
        let id = self.id_of(name);
        self.add_at(id, nanos)
    }

    /// The id of `name`, for [`add_at`](Self::add_at).
    #[inline]
    pub(super) fn id_of(&mut self, name: &Arc<str>) -> EntryId {
        self.by_address.get(name).copied().unwrap_or_else(|| {
            let id = self.intern(name);
            self.by_address.insert(name, id);
            id
        })
    }

    /// Counts a dispatch under its display name, and returns that name escaped.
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
        self.add_at(id, dispatch.measured_nanos())
    }

    /// Sorted by total time, the highest first.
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
    pub(super) fn add_at(&mut self, id: EntryId, nanos: Option<u64>) -> &str {
        let entry = &mut self.entries[id];
        entry.durations.add_record(nanos);
        &entry.escaped
    }

    fn intern(&mut self, name: &str) -> EntryId {
        self.entries.intern_text(name, || Entry {
            name: name.into(),
            durations: Statistics::default(),
            escaped: (self.escape)(name),
        })
    }
}
