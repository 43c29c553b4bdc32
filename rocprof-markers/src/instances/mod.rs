//! Several instances of this crate in one process share one profile.
//!
//! Each executable and shared library that links this crate has an instance of its own. The
//! *owner* is the first that was loaded with a recorder beside it, and it has all the state. In any
//! other, the fast path never applies, and markers go to the owner through a [`Table`] of C
//! functions, as the two may be of different versions.

#![allow(unsafe_code)]

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod discovery;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod note;
mod remote;

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
pub use self::discovery::{TABLE_NOTE, TOOL_VARIABLE, attach_earlier_instances, first_table};
pub(crate) use self::remote::Remote;
use crate::recorder::Recorder;
use crate::table::Table;

/// The epoch that an instance seems to record into while another owns the profile.
pub const REMOTE: u64 = u64::MAX - 1;

/// This instance's.
pub static LINK: Link = Link {
    recording: AtomicU64::new(0),
    owner: AtomicPtr::new(ptr::null_mut()),
};

static LOCAL_RECORDER: OnceLock<&dyn Recorder> = OnceLock::new();

/// What ties an instance to a profile. An owner of any version may write it, so it only grows.
///
/// It fills a page, which an owner has the system wipe in a forked child.
#[derive(Debug)]
#[repr(C, align(4096))]
pub struct Link {
    /// The number of the profile that markers record into: 0 for none, or [`REMOTE`].
    pub recording: AtomicU64,
    /// Null in the owner.
    owner: AtomicPtr<Table>,
}

impl Link {
    #[inline(always)]
    pub(crate) fn recording(&self) -> u64 {
        self.recording.load(Relaxed)
    }

    /// The owner's table, if that is another instance's.
    #[inline]
    pub fn owner(&self) -> Option<&'static Table> {
        // SAFETY: it is null, or came from `attach`.
        unsafe { self.owner.load(Acquire).as_ref() }
    }

    /// Sends this instance's markers to `owner`, unless they go to another already.
    pub fn attach(&self, owner: &'static Table) {
        let owner = ptr::from_ref(owner).cast_mut();
        if (self.owner)
            .compare_exchange(ptr::null_mut(), owner, Release, Relaxed)
            .is_ok()
        {
            self.recording.store(REMOTE, Release);
        }
    }
}

/// Names the recorder that is linked beside this instance. Only the first call counts.
pub fn install(recorder: &'static dyn Recorder) {
    LOCAL_RECORDER.get_or_init(|| recorder);
}

#[inline]
pub(crate) fn local_recorder() -> Option<&'static dyn Recorder> {
    LOCAL_RECORDER.get().copied()
}
