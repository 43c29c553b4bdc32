//! Several copies of this library in one process share one profile.
//!
//! The first that was loaded, which is the executable's if it has one, is the owner and has all the
//! state. Each other is a guest. Its fast paths never apply, and its slow paths call the owner
//! through a [table](table::Table) of C functions, as the two may be of different versions.

#![allow(unsafe_code)]

mod guest;
mod note;
mod profiler;
mod serve;
mod sites;
mod table;

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

pub(crate) use self::guest::{LentContext, Owner};
pub use self::sites::lasting_site;
use self::table::Table;
use crate::recorder;

/// Null in the owner.
static OWNER: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

/// The owner, if this copy has found itself to be a guest.
#[inline]
pub(crate) fn owner() -> Option<Owner> {
    // SAFETY: it is null, or a constant of a copy that cannot be unloaded.
    unsafe { OWNER.load(Relaxed).as_ref() }.map(Owner)
}

/// Looks for the owner, and becomes its guest. `None` if this copy is the owner.
pub(crate) fn meet_owner() -> Option<Owner> {
    // Once only, as a forked child may have inherited the loader's lock.
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    if !HAS_LOOKED.swap(true, Relaxed)
        && let Some(table) = note::first_table().filter(|&table| !ptr::eq(table, &note::TABLE))
    {
        (table.stay_loaded)();
        OWNER.store(ptr::from_ref(table).cast_mut(), Relaxed);
        recorder::become_guest();
    }
    owner()
}
