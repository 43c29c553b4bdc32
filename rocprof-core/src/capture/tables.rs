//! Per-segment state: the tables of definitions, and the previous values for deltas.
//!
//! The ids of each kind of definition count from 1, and 0 means none.

use std::sync::Arc;

use hashbrown::HashMap;

use super::records::Shape;
use super::wire::{Cursor, Malformed};
use crate::by_address::AddressMap;
use crate::model::{
    Agent, CodeObject, Counter, Dispatch, Kernel, Launch, Operation, RegionPath, Site, Stream,
    Thread,
};

/// Something that a segment defines once, and then refers to by id.
pub(super) trait Definable: 'static {
    fn ids(defined: &mut Defined) -> &mut AddressMap<Self, u64>;
}

impl Definable for Launch {
    fn ids(defined: &mut Defined) -> &mut AddressMap<Self, u64> {
        &mut defined.launches
    }
}

macro_rules! tables {
    ($($table:ident: $thing:ty,)*) => {
        /// The ids that the writer has assigned.
        #[derive(Debug, Default)]
        pub(super) struct Defined {
            $(pub(super) $table: AddressMap<$thing, u64>,)*
            pub(super) launches: AddressMap<Launch, u64>,
            pub(super) shapes: HashMap<Shape, u64>,
            /// By the ids of the parent and the site, since equal paths can be different `Arc`s.
            pub(super) equal_paths: HashMap<(u64, u64), u64>,
        }

        $(impl Definable for $thing {
            fn ids(defined: &mut Defined) -> &mut AddressMap<Self, u64> {
                &mut defined.$table
            }
        })*

        impl Defined {
            pub(super) fn clear(&mut self) {
                $(self.$table.clear();)*
                self.launches.clear();
                self.shapes.clear();
                self.equal_paths.clear();
            }
        }

        /// The definitions that the reader has seen, except launches.
        #[derive(Debug, Default)]
        pub(super) struct Tables {
            $(pub(super) $table: Table<Arc<$thing>>,)*
            /// Each is a dispatch without its times and ids.
            pub(super) shapes: Table<Dispatch>,
        }

        impl Tables {
            pub(super) fn clear(&mut self) {
                $(self.$table.0.clear();)*
                self.shapes.0.clear();
            }
        }
    };
}

tables! {
    texts: str,
    sites: Site,
    paths: RegionPath,
    threads: Thread,
    streams: Stream,
    kernels: Kernel,
    agents: Agent,
    code_objects: CodeObject,
    operations: Operation,
    counters: Counter,
}

/// The last value of each field that is stored as a difference. All start at 0 in each segment.
#[derive(Debug, Default)]
pub(super) struct Previous {
    pub(super) launch_id: u64,
    pub(super) launch_time: u64,
    pub(super) launch_reference: u64,
    pub(super) region_serial: u64,
    pub(super) dispatch_id: u64,
    pub(super) correlation: u64,
    pub(super) work_start: u64,
    pub(super) call_start: u64,
    pub(super) sample_time: u64,
    pub(super) communicator: u64,
}

/// The definitions of one kind, by id.
#[derive(Debug)]
pub(super) struct Table<T>(Vec<T>);

impl<T: Clone> Table<T> {
    pub(super) fn push(&mut self, thing: T) {
        self.0.push(thing);
    }

    pub(super) fn into_vec(self) -> Vec<T> {
        self.0
    }

    #[inline(always)]
    pub(super) fn get(&self, id: u64) -> Result<&T, Malformed> {
        self.0.get(index_of(id)).ok_or(Malformed)
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, id: u64) -> Result<&mut T, Malformed> {
        self.0.get_mut(index_of(id)).ok_or(Malformed)
    }

    #[inline(always)]
    pub(super) fn get_optional(&self, id: u64) -> Result<Option<&T>, Malformed> {
        (id != 0).then(|| self.get(id)).transpose()
    }

    /// Reads an id from `fields`, and returns its definition.
    pub(super) fn required(&self, fields: &mut Cursor<'_>) -> Result<T, Malformed> {
        self.get(fields.number()?).cloned()
    }

    pub(super) fn optional(&self, fields: &mut Cursor<'_>) -> Result<Option<T>, Malformed> {
        Ok(self.get_optional(fields.number()?)?.cloned())
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// The id 0 maps to an index past the end of any table.
#[inline(always)]
pub(super) fn index_of(id: u64) -> usize {
    usize::try_from(id.wrapping_sub(1)).unwrap_or(usize::MAX)
}
