//! The words that a ring is made of.

use std::io;
use std::ops::Range;

use crate::os::Pages;

pub(super) type Word = u64;

#[derive(Debug)]
pub(super) struct Memory {
    pages: Pages,
    /// Stand for the words, so that loom sees any race over them.
    #[cfg(all(loom, test))]
    shadows: Vec<loom::cell::UnsafeCell<()>>,
}

impl Memory {
    pub(super) fn map(len: usize) -> io::Result<Self> {
        Ok(Self {
            pages: Pages::private(len.saturating_mul(size_of::<Word>()))?,
            #[cfg(all(loom, test))]
            shadows: (0..len).map(|_| loom::cell::UnsafeCell::new(())).collect(),
        })
    }

    pub(super) fn start(&self) -> *mut Word {
        self.pages.start().cast()
    }

    pub(super) fn len(&self) -> usize {
        self.pages.len() / size_of::<Word>()
    }

    /// Gives the pages back to the system. They can still be written.
    ///
    /// # Safety
    /// Nothing may read the words from now on.
    pub(super) unsafe fn discard(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.pages.discard_from(0) };
    }

    pub(super) fn populate(&self, words: Range<usize>) {
        let [start, end] = [words.start, words.end].map(|words| words * size_of::<Word>());
        self.pages.populate(start..end);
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
