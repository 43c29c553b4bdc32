//! The statistics that rocprofv3 writes beside each kind of record.

use std::cmp::Reverse;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Dispatch, Kernel};

use crate::{Statistics, View};

/// Durations by name. Each name is also kept as its format spells it, so that is done once.
#[derive(Debug)]
pub(super) struct Tally {
    spell: fn(&str) -> String,
    entries: Vec<Entry>,
    by_text: HashMap<Box<str>, usize>,
    by_address: AddressMap<str, usize>,
    by_kernel: AddressMap<Kernel, usize>,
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
            entries: Vec::new(),
            by_text: HashMap::new(),
            by_address: AddressMap::default(),
            by_kernel: AddressMap::default(),
        }
    }

    /// Counts a duration, and returns the name's spelling.
    #[inline]
    pub(super) fn add(&mut self, name: &Arc<str>, nanos: u64) -> &str {
        let index = self.index_of(name);
        self.add_at(index, nanos)
    }

    /// What [`add_at`](Self::add_at) knows `name` by.
    #[inline]
    pub(super) fn index_of(&mut self, name: &Arc<str>) -> usize {
        self.by_address.get(name).copied().unwrap_or_else(|| {
            let index = self.index(name);
            self.by_address.insert(name, index);
            index
        })
    }

    /// Counts a dispatch under the name that it is shown with, and returns that name's spelling.
    #[inline]
    pub(super) fn add_dispatch(&mut self, dispatch: &Dispatch, view: View) -> &str {
        let kernel = &dispatch.kernel;
        let index = match view.alias_of(dispatch) {
            Some(alias) => self.index(alias),
            None => self.by_kernel.get(kernel).copied().unwrap_or_else(|| {
                let index = self.index(&kernel.name(view.names));
                self.by_kernel.insert(kernel, index);
                index
            }),
        };
        self.add_at(index, dispatch.end.nanos_since(dispatch.start))
    }

    /// The most time first.
    pub(super) fn ranked(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|entry| Reverse(entry.durations.total()));
        entries
    }

    pub(super) fn total(&self) -> Statistics {
        let mut total = Statistics::default();
        self.entries
            .iter()
            .for_each(|entry| total += &entry.durations);
        total
    }

    #[inline]
    pub(super) fn add_at(&mut self, index: usize, nanos: u64) -> &str {
        let entry = &mut self.entries[index];
        entry.durations.add(nanos);
        &entry.spelled
    }

    fn index(&mut self, name: &str) -> usize {
        *self.by_text.entry_ref(name).or_insert_with(|| {
            self.entries.push(Entry {
                name: name.into(),
                durations: Statistics::default(),
                spelled: (self.spell)(name),
            });
            self.entries.len() - 1
        })
    }
}
