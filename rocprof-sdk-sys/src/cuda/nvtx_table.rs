//! Tables that stand for a copy of NVTX, to learn which functions a tool would put in one.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use super::abi;
use super::nvtx::Function;

/// The table that CUPTI fills in.
pub(super) const CUPTI: usize = 0;
/// The table that the profile's owner fills in.
pub(super) const OWNER: usize = 1;

/// By table, module and slot, with room for more than NVTX 3 has.
static FUNCTIONS: [[[AtomicUsize; 32]; 8]; 2] =
    [const { [const { [const { AtomicUsize::new(0) }; _] }; _] }; _];

/// What the tool has put in a slot.
pub(super) fn function(table: usize, module: u32, slot: u32) -> Option<Function> {
    let address = FUNCTIONS[table][module as usize][slot as usize].load(Relaxed);
    // SAFETY: a tool stores only functions in the slots.
    unsafe { mem::transmute::<usize, Option<Function>>(address) }
}

/// What a tool is given, in place of a copy's own.
pub(super) extern "C" fn export_table<const TABLE: usize>(id: u32) -> *const abi::ExportTable {
    let callbacks = const {
        &abi::ExportTable {
            size: size_of::<abi::ExportTable>(),
            module_table: Some(module_table::<TABLE>),
        }
    };
    match id {
        abi::CALLBACKS_TABLE => callbacks,
        _ => ptr::null(),
    }
}

/// # Safety
/// `slots` and `len` can be written.
unsafe extern "C" fn module_table<const TABLE: usize>(
    module: u32,
    slots: *mut *const *mut usize,
    len: *mut u32,
) -> i32 {
    let Some(functions) = FUNCTIONS[TABLE].get(module as usize) else {
        return 0;
    };
    let addresses = Vec::from_iter(functions.iter().map(AtomicUsize::as_ptr)).leak();
    // SAFETY: the caller's promise.
    unsafe { (*slots, *len) = (addresses.as_ptr(), addresses.len() as u32) };
    1
}
