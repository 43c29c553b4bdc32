//! The kinds of record and their operations, under the numbers and names that the SDK gives them.

use std::ffi::{CStr, c_int};
use std::ptr;

use super::abi::{self, Data, Text};
use crate::{Error, Library};

/// A family of records, as the installed SDK lists it.
#[derive(Clone, Debug)]
pub struct Kind {
    pub(super) id: c_int,
    name: String,
    operations: Vec<(i32, String)>,
}

impl Kind {
    /// Its name, such as `KERNEL_DISPATCH` or `HIP_RUNTIME_API`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its operations' numbers and names.
    pub fn operations(&self) -> impl Iterator<Item = (i32, &str)> {
        self.operations.iter().map(|(id, name)| (*id, &**name))
    }
}

/// Callbacks and buffers each have these four functions, and their own numbering of kinds.
#[derive(Debug)]
pub(super) struct KindQueries {
    iterate_kinds: abi::IterateKinds,
    iterate_operations: abi::IterateOperations,
    kind_name: abi::QueryKindName,
    operation_name: abi::QueryOperationName,
}

impl KindQueries {
    /// `names` are one family's, in the order of the fields.
    pub(super) fn resolve(library: Library, names: [&'static CStr; 4]) -> Result<Self, Error> {
        // SAFETY: both families have these types.
        unsafe {
            Ok(Self {
                iterate_kinds: library.function(names[0])?,
                iterate_operations: library.function(names[1])?,
                kind_name: library.function(names[2])?,
                operation_name: library.function(names[3])?,
            })
        }
    }

    pub(super) fn kinds(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Kind> {
        let mut ids = Vec::<c_int>::new();
        // SAFETY: the callback runs only during the call.
        unsafe { (self.iterate_kinds)(on_kind, (&raw mut ids).cast()) };
        let describe = |id| {
            let mut name = Text::default();
            // SAFETY: the kind is one that the SDK listed, and the output is a local.
            unsafe { (self.kind_name)(id, &mut name, ptr::null_mut()) };
            let name = name.get().into_owned();
            is_wanted(&name).then(|| Kind {
                id,
                name,
                operations: self.operations(id),
            })
        };
        // Kind 0 is NONE, which some versions abort on.
        ids.into_iter()
            .filter(|&id| id != 0)
            .filter_map(describe)
            .collect()
    }

    fn operations(&self, kind: c_int) -> Vec<(i32, String)> {
        let mut ids = Vec::<c_int>::new();
        // SAFETY: the callback runs only during the call.
        unsafe { (self.iterate_operations)(kind, on_operation, (&raw mut ids).cast()) };
        let named = |operation| {
            let mut name = Text::default();
            // SAFETY: the operation is one that the SDK listed. Names are static.
            unsafe { (self.operation_name)(kind, operation, &mut name, ptr::null_mut()) };
            (operation, name.get().into_owned())
        };
        ids.into_iter().map(named).collect()
    }
}

unsafe extern "C" fn on_kind(id: c_int, ids: Data) -> c_int {
    // SAFETY: the data is the vector that was passed to the query.
    unsafe { &mut *ids.cast::<Vec<c_int>>() }.push(id);
    0
}

unsafe extern "C" fn on_operation(_kind: c_int, id: c_int, ids: Data) -> c_int {
    // SAFETY: as for a kind.
    unsafe { on_kind(id, ids) }
}
