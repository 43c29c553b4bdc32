//! The recorder's side of sharing one profile among the instances of rocprof in a process.
//!
//! The first recorder that was loaded, which is the executable's if it has one, is the owner. It
//! serves the markers of every other instance, and the `Profiler`s of the other recorders, which are
//! its guests.

#![allow(unsafe_code)]

mod guest;
mod serve;
mod table;

use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::guest::Owner;
use self::table::Table;
use crate::marker::ENABLED;
use crate::marker::instances::{self, LINK};

static TABLE: Table = serve::TABLE;

#[cfg(not(feature = "disable"))]
rocprof_markers::__note!(instances::TABLE_NOTE, TABLE);

/// The owner, if this recorder has found itself to be a guest.
#[inline]
pub(crate) fn owner() -> Option<Owner> {
    let table = ptr::from_ref(LINK.owner()?).addr();
    // SAFETY: every recorder's table goes on as this one's does, and the owner stays loaded.
    Some(Owner(unsafe { &*ptr::with_exposed_provenance(table) }))
}

/// Looks for the owner, and becomes its guest. `None` if this recorder is the owner.
pub(crate) fn find_owner() -> Option<Owner> {
    // Once only, as a forked child may have inherited the loader's lock.
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    if !HAS_LOOKED.swap(true, Relaxed)
        && let Some(first) = instances::first_table().filter(|&it| !ptr::eq(it, &TABLE.markers))
    {
        (first.stay_loaded)();
        LINK.attach(first);
    }
    owner()
}

/// Takes on the marked libraries that were loaded before any recorder. Later ones find this one.
///
/// The owner calls it once it stays loaded.
pub(crate) fn attach_marked_libraries() {
    if ENABLED {
        instances::attach_earlier_instances(&TABLE.markers);
    }
}

#[cfg(all(test, not(feature = "disable")))]
mod tests {
    use super::*;

    #[test]
    fn a_lone_recorder_finds_itself() {
        assert!(ptr::eq(instances::first_table().unwrap(), &TABLE.markers));
    }
}
