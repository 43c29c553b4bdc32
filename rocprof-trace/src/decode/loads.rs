//! Tracks which code object is loaded at which address.
//!
//! The runtime writes loads into the trace through a register: a word that names a field, then the
//! field's value. The last field applies the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::{Address, CodeObject, bits};

/// More loads than this at one time are ignored.
const LIMIT: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
struct Load {
    id: u64,
    size: u64,
}

#[derive(Debug, Default)]
pub(super) struct Loads {
    by_base: BTreeMap<u64, Load>,
    bases: HashMap<u64, u64>,
    /// Loads from before the trace began, which it may report only at its end.
    from_start: BTreeMap<u64, Load>,
    missed: bool,
    told_late: bool,
    /// The field that the next word is the value of.
    field: Option<usize>,
    fields: [u32; 7],
}

impl Loads {
    /// The register that the runtime writes to.
    pub(super) const REGISTER: u64 = 0xc342;

    /// The loads that the code objects declare themselves.
    pub(super) fn of(code: &[Arc<CodeObject>]) -> Self {
        let mut loads = Self::default();
        for object in code {
            if let Some((base, size)) = object.placement() {
                loads.load(
                    base,
                    Load {
                        id: object.id(),
                        size,
                    },
                );
            }
        }
        loads
    }

    /// The loads for a second pass, if the trace reported one only after it was needed.
    pub(super) fn for_second_pass(&self, code: &[Arc<CodeObject>]) -> Option<Self> {
        self.told_late.then(|| {
            let mut loads = Self::of(code);
            for (&base, &load) in &self.from_start {
                loads.load(base, load);
            }
            loads
        })
    }

    pub(super) fn resolve(&mut self, address: u64) -> Option<Address> {
        let nearest = self.by_base.range(..=address).next_back();
        let found = nearest.filter(|&(base, load)| address - base < load.size);
        self.missed |= found.is_none();
        found.map(|(base, load)| Address {
            code_object: load.id,
            vaddr: address - base,
        })
    }

    pub(super) fn write(&mut self, value: u32) {
        const CODE_OBJECT: u32 = 4;
        match self.field.take() {
            None if value & !0xf00 == CODE_OBJECT => self.field = Some(value as usize >> 8),
            None => {}
            Some(0) => self.apply(value.into()),
            Some(field) => {
                if let Some(field) = self.fields.get_mut(field) {
                    *field = value;
                }
            }
        }
    }

    fn apply(&mut self, last: u64) {
        let [_, size_low, base_low, base_high, size_high, id_low, id_high] =
            self.fields.map(u64::from);
        let (base, size) = (base_high << 32 | base_low, size_high << 32 | size_low);
        let (unload, from_start) = (bits(last, 0, 1) == 1, bits(last, 1, 1) == 1);
        let id = match last >> 2 {
            0 => id_high << 32 | id_low,
            short => short,
        };
        if unload {
            if let Some(base) = self.bases.remove(&id) {
                self.by_base.remove(&base);
            }
        } else if size > 0 {
            self.load(base, Load { id, size });
            if from_start && self.from_start.len() < LIMIT {
                self.from_start.insert(base, Load { id, size });
                self.told_late |= self.missed;
            }
        }
    }

    fn load(&mut self, base: u64, load: Load) {
        if self.by_base.len() < LIMIT {
            if let Some(replaced) = self.by_base.insert(base, load) {
                self.bases.remove(&replaced.id);
            }
            self.bases.insert(load.id, base);
        }
    }
}
