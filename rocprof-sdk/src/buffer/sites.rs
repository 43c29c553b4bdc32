//! Sites that are made at run time, or whose code may be unloaded while its markers are unread.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use crate::common::limits::{self, MAX_TEXT_LEN};
use crate::marker::{Site, SiteKind, SiteName};

/// Some 25,000 sites. Pages that are never written take no memory.
const ARENA_WORDS: usize = (4 << 20) / size_of::<u64>();

struct Arena(UnsafeCell<MaybeUninit<[u64; ARENA_WORDS]>>);

// SAFETY: `USED` gives each word to one thread, which writes it once before sharing it.
unsafe impl Sync for Arena {}

static ARENA: Arena = Arena(UnsafeCell::new(MaybeUninit::uninit()));
static USED: AtomicUsize = AtomicUsize::new(0);

/// Copies a site's description, with no lock and no allocation. `None` once there is no room.
pub fn persistent_site(name: &str, kind: SiteKind, file: &str, line: u32) -> Option<&'static Site> {
    let name = SiteName::Given(persistent_text(name)?);
    let site = Site::new(name, kind, persistent_text(file)?, line);
    const { assert!(align_of::<Site>() <= align_of::<u64>()) };
    let memory = take(size_of::<Site>())?.cast::<Site>();
    // SAFETY: the memory is this call's alone, and aligned.
    unsafe {
        memory.write(site);
        memory.as_ref()
    }
}

fn persistent_text(text: &str) -> Option<&'static str> {
    let text = limits::cut(text, MAX_TEXT_LEN);
    let memory = take(text.len())?;
    // SAFETY: that many bytes are this call's alone, and they are copied from a `str`.
    unsafe {
        ptr::copy_nonoverlapping(text.as_ptr(), memory, text.len());
        Some(str::from_utf8_unchecked(slice::from_raw_parts(
            memory,
            text.len(),
        )))
    }
}

fn take(bytes: usize) -> Option<*mut u8> {
    let with_more = |used: usize| {
        Some(used + bytes.div_ceil(size_of::<u64>())).filter(|&used| used <= ARENA_WORDS)
    };
    let first = USED.fetch_update(Relaxed, Relaxed, with_more).ok()?;
    Some(ARENA.0.get().cast::<u64>().wrapping_add(first).cast())
}
