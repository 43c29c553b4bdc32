//! The end of a thread's buffer that the fast path writes to.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::layout::{self, Word};
use crate::argument::Argument;
use crate::clock::{self, Ticks};
use crate::site::Name;

/// Holds null for ever, so that reading the cursor needs no test for a buffer.
static NO_HEAD: AtomicPtr<Word> = AtomicPtr::new(ptr::null_mut());

/// Writes begins and ends into free words that the recorder has found.
#[derive(Debug)]
pub struct Cursor {
    /// Where the next word goes. The collector reads up to it.
    head: Cell<*const AtomicPtr<Word>>,
    /// The words from the head to here are free.
    free_end: Cell<*mut Word>,
    /// A begin may be written while the head is below this address.
    begin_limit: Cell<usize>,
}

impl Cursor {
    pub(super) const fn new() -> Self {
        Self {
            head: Cell::new(&raw const NO_HEAD),
            free_end: Cell::new(ptr::null_mut()),
            begin_limit: Cell::new(0),
        }
    }

    /// Has the fast path write at `head`.
    ///
    /// # Safety
    /// Until the next call of this or of [`disconnect`](Self::disconnect), `head` is valid, only
    /// this thread stores to it, and the words from it to `free_end` are this thread's to write.
    /// `begin_limit` is at least two words below `free_end`, or 0.
    #[inline]
    pub unsafe fn connect(
        &self,
        head: *const AtomicPtr<Word>,
        free_end: *mut Word,
        begin_limit: usize,
    ) {
        self.head.set(head);
        self.free_end.set(free_end);
        self.begin_limit.set(begin_limit);
    }

    /// Has the fast path write nothing.
    pub fn disconnect(&self) {
        // SAFETY: the head is a static, and no word is free.
        unsafe { self.connect(&NO_HEAD, ptr::null_mut(), 0) };
    }

    /// Writes arguments and a begin, if they fit.
    #[inline(always)]
    pub fn try_begin(&self, name: Name<'_>, arguments: &[Argument<'_>]) -> bool {
        // SAFETY: `connect`'s caller keeps it valid, and nothing here connects or disconnects.
        let head = unsafe { &*self.head.get() };
        let at = head.load(Relaxed);
        let name_len = name.split().1.len().div_ceil(size_of::<Word>());
        let extra_len = layout::arguments_len(arguments) + name_len;
        let fits = at.wrapping_add(extra_len).addr() < self.begin_limit.get()
            && arguments.iter().all(Argument::is_within_limits);
        if fits {
            // SAFETY: `begin_limit` is at least a plain begin below the end of the free words.
            let end = unsafe {
                let at = layout::put_arguments(at, arguments);
                layout::put_begin(at, name, clock::read_counter)
            };
            head.store(end, Release);
        }
        fits
    }

    /// Ends the innermost frame that was written.
    #[inline(always)]
    pub fn end(&self, ticks: Ticks) {
        // SAFETY: as in `try_begin`.
        let head = unsafe { &*self.head.get() };
        let at = head.load(Relaxed);
        if at < self.free_end.get() {
            // SAFETY: at least one word is free there.
            unsafe {
                at.write(layout::end(ticks));
                head.store(at.add(1), Release);
            }
        }
    }
}
