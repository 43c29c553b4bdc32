//! A ring's memory: what its two ends share, and then its words.

use std::ops::Range;
use std::{array, io};

use crossbeam_utils::CachePadded;
use rocprof_core::model::Loss;

use super::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
pub(super) use crate::common::codec::Word;
use crate::os::Pages;

pub(super) const MAX_CHUNKS: usize = u32::BITS as usize;

/// It is in the mapping, so that it can be read once the process is dead.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Control {
    pub(super) first_canary: Word,
    /// Where the published words end.
    pub(super) head: CachePadded<AtomicPtr<Word>>,
    /// A bit for each chunk. Only the consumer sets one, and only the producer clears one.
    pub(super) free: CachePadded<AtomicU32>,
    pub(super) links: [Link; MAX_CHUNKS],
    /// Set to 1 by whichever side leaves first.
    pub(super) is_disconnected: AtomicU64,
    /// What the producer has lost. They take no words, as the ring is full when they matter.
    pub(super) losses: [AtomicU64; Loss::ALL.len()],
    pub(super) last_canary: Word,
}

impl Control {
    pub(super) const CANARY: Word = Word::from_ne_bytes(*b"a buffer");
}

/// How a chunk goes on. The producer sets it as it leaves the chunk.
#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Link {
    pub(super) end: AtomicPtr<Word>,
    pub(super) next: AtomicPtr<Word>,
}

#[derive(Debug)]
pub(super) struct Memory {
    pages: Pages,
    len: usize,
    /// Stand for the words, so that loom sees any race over them.
    #[cfg(all(loom, test))]
    shadows: Vec<loom::cell::UnsafeCell<()>>,
}

impl Memory {
    /// For `len` words, with the head at the first. `map` provides at least the bytes asked for.
    pub(super) fn new(
        len: usize,
        free: u32,
        map: impl FnOnce(usize) -> io::Result<Pages>,
    ) -> io::Result<Self> {
        let bytes = size_of::<Control>() + len * size_of::<Word>();
        let memory = Self {
            pages: map(bytes)?,
            len,
            #[cfg(all(loom, test))]
            shadows: (0..len).map(|_| loom::cell::UnsafeCell::new(())).collect(),
        };
        assert!(memory.pages.len() >= bytes);
        let control = Control {
            first_canary: Control::CANARY,
            head: AtomicPtr::new(memory.start()).into(),
            free: AtomicU32::new(free).into(),
            links: array::from_fn(|_| Link::default()),
            is_disconnected: AtomicU64::new(0),
            losses: array::from_fn(|_| AtomicU64::new(0)),
            last_canary: Control::CANARY,
        };
        // SAFETY: the pages are aligned, large enough, and not yet in use.
        unsafe { memory.pages.start().cast::<Control>().write(control) };
        Ok(memory)
    }

    #[inline]
    pub(super) fn control(&self) -> &Control {
        // SAFETY: `new` wrote it, and `discard` spares it.
        unsafe { &*self.pages.start().cast() }
    }

    #[inline]
    pub(super) fn start(&self) -> *mut Word {
        self.pages.start().wrapping_add(size_of::<Control>()).cast()
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn pages(&self) -> &Pages {
        &self.pages
    }

    /// Gives most of the pages back to the system. They can still be written.
    ///
    /// # Safety
    /// Nothing may read the words from now on.
    pub(super) unsafe fn discard(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.pages.discard_after(size_of::<Control>()) };
    }

    pub(super) fn populate(&self, words: Range<usize>) {
        let [start, end] = [words.start, words.end].map(|words| words * size_of::<Word>());
        self.pages.populate(start..end + size_of::<Control>());
    }
}

#[cfg(all(loom, test))]
impl Memory {
    pub(super) fn note_write(&self, from: *mut Word, to: *mut Word) {
        self.shadows(from, to)
            .for_each(|shadow| shadow.with_mut(|_| {}));
    }

    pub(super) fn note_read(&self, from: *mut Word, to: *mut Word) {
        self.shadows(from, to)
            .for_each(|shadow| shadow.with(|_| {}));
    }

    fn shadows(
        &self,
        from: *mut Word,
        to: *mut Word,
    ) -> impl Iterator<Item = &loom::cell::UnsafeCell<()>> {
        self.shadows[distance(self.start(), from)..distance(self.start(), to)].iter()
    }
}

/// Takes the cache lines that will be written next away from the collector's core. Otherwise the
/// GPU's driver waits for them, at its first lock after a launch's record.
#[inline(always)]
pub(super) fn prefetch_after(word: *mut Word) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is a hint, which no address can make fault.
    unsafe {
        std::arch::asm!(
            "prefetchw [{0} + 128]",
            "prefetchw [{0} + 192]",
            in(reg) word,
            options(nostack, readonly, preserves_flags),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = word;
}

/// How many words `to` is past `from`, or 0 if it is not.
#[inline]
pub(super) fn distance(from: *mut Word, to: *mut Word) -> usize {
    to.addr().saturating_sub(from.addr()) / size_of::<Word>()
}
