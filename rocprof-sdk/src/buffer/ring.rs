//! A ring of words from one producer to one consumer, in which every write is contiguous.
//!
//! The words from `tail` to `head` are the consumer's, and the rest the producer's. When too few
//! are left at the end, the producer notes in `lap_end` where it stopped and starts again at the
//! front. It never catches up with `tail`, so `head == tail` always means empty.

use std::cell::Cell;
use std::io;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::memory::{Memory, Word, distance};
use super::sync::Arc;
use super::sync::atomic::{AtomicBool, AtomicPtr};

#[derive(Debug)]
pub(super) struct Ring {
    head: CachePadded<AtomicPtr<Word>>,
    tail: CachePadded<AtomicPtr<Word>>,
    lap_end: AtomicPtr<Word>,
    /// Set by whichever side leaves first.
    is_deserted: AtomicBool,
    memory: Memory,
}

/// A ring's producing end, on its way to a [`Producer`].
#[derive(Debug)]
pub(super) struct Inlet(Arc<Ring>);

pub(super) fn ring(words: usize) -> io::Result<(Inlet, Consumer)> {
    let memory = Memory::map(words)?;
    let start = memory.start();
    let ring = Arc::new(Ring {
        head: AtomicPtr::new(start).into(),
        tail: AtomicPtr::new(start).into(),
        lap_end: AtomicPtr::new(start),
        is_deserted: AtomicBool::new(false),
        memory,
    });
    Ok((
        Inlet(Arc::clone(&ring)),
        Consumer {
            ring,
            tail: start,
            head: start,
            populated: 0,
        },
    ))
}

/// Writes to a ring. It has no destructor, so that it can be a `const` thread-local.
#[derive(Debug)]
pub(super) struct Producer {
    cursor: Cell<*mut Word>,
    /// The words from `cursor` to here are known to be free. Both are null without a ring.
    free_end: Cell<*mut Word>,
    /// From `Arc::into_raw`, or null.
    ring: Cell<*const Ring>,
}

impl Producer {
    pub(super) const fn new() -> Self {
        Self {
            cursor: Cell::new(ptr::null_mut()),
            free_end: Cell::new(ptr::null_mut()),
            ring: Cell::new(ptr::null()),
        }
    }

    /// Leaves the present ring, if there is one, for the one given.
    pub(super) fn connect(&self, inlet: Option<Inlet>) {
        let start = inlet
            .as_ref()
            .map_or(ptr::null_mut(), |inlet| inlet.0.memory.start());
        self.cursor.set(start);
        self.free_end.set(start);
        let left = self
            .ring
            .replace(inlet.map_or(ptr::null(), |inlet| Arc::into_raw(inlet.0)));
        if !left.is_null() {
            // SAFETY: it came from `into_raw`, and the cell no longer holds it.
            let left = unsafe { Arc::from_raw(left) };
            left.is_deserted.store(true, Release);
        }
    }

    /// Where the next word goes.
    #[inline(always)]
    pub(super) fn cursor(&self) -> *mut Word {
        self.cursor.get()
    }

    /// Where the words known to be free end.
    #[inline(always)]
    pub(super) fn free_end(&self) -> *mut Word {
        self.free_end.get()
    }

    pub(super) fn capacity(&self) -> usize {
        self.ring().map_or(0, |ring| ring.memory.len())
    }

    pub(super) fn has_consumer(&self) -> bool {
        self.ring()
            .is_some_and(|ring| !ring.is_deserted.load(Relaxed))
    }

    /// Tries to have `words` free at the cursor. Less than half of an empty ring always fits.
    #[inline]
    pub(super) fn make_room(&self, words: usize) -> bool {
        distance(self.cursor(), self.free_end()) >= words || self.find_room(words)
    }

    #[cold]
    fn find_room(&self, words: usize) -> bool {
        let Some(ring) = self.ring() else {
            return false;
        };
        let (start, end) = (ring.memory.start(), ring.memory.end());
        let tail = ring.tail.load(Acquire);
        let is_on_tails_lap = self.cursor() >= tail;
        if is_on_tails_lap && distance(self.cursor(), end) < words && distance(start, tail) > words
        {
            ring.lap_end.store(self.cursor(), Relaxed);
            self.cursor.set(start);
            ring.head.store(start, Release);
        }
        self.free_end.set(if self.cursor() >= tail {
            end
        } else {
            tail.wrapping_sub(1)
        });
        distance(self.cursor(), self.free_end()) >= words
    }

    /// Hands the consumer the words from the cursor to `end`.
    ///
    /// # Safety
    /// `end` is past the cursor, and not past `free_end`.
    #[inline(always)]
    pub(super) unsafe fn publish(&self, end: *mut Word) {
        // SAFETY: there are free words, so there is a ring, which `self` keeps alive.
        let ring = unsafe { &*self.ring.get() };
        #[cfg(all(loom, test))]
        ring.memory.note_write(self.cursor(), end);
        self.cursor.set(end);
        ring.head.store(end, Release);
    }

    fn ring(&self) -> Option<&Ring> {
        // SAFETY: only `connect` frees it, and no caller holds the reference across that.
        unsafe { self.ring.get().as_ref() }
    }
}

/// Reads from a ring.
#[derive(Debug)]
pub(super) struct Consumer {
    ring: Arc<Ring>,
    tail: *mut Word,
    /// The head as last looked at.
    head: *mut Word,
    /// How many words have been given their pages ahead of the producer.
    populated: usize,
}

// SAFETY: its pointers are into the ring that it keeps alive, to words that only it may use.
unsafe impl Send for Consumer {}

impl Consumer {
    /// Takes in what has been published. False if nothing more ever will be.
    pub(super) fn look(&mut self) -> bool {
        let has_producer = !self.ring.is_deserted.load(Acquire);
        self.head = self.ring.head.load(Acquire);
        if has_producer {
            self.populate_ahead();
        }
        has_producer
    }

    /// On the first lap, keeps three times as much ready as has been written. A quiet thread's ring
    /// stays small, and a busy one's meets few page faults.
    fn populate_ahead(&mut self) {
        const QUIET_WORDS: usize = (16 << 10) / size_of::<Word>();
        let memory = &self.ring.memory;
        let written = distance(memory.start(), self.head);
        let wanted = memory.len().min(4 * written);
        if written > QUIET_WORDS && wanted > self.populated {
            memory.populate(self.populated..wanted);
            self.populated = wanted;
        }
    }

    /// The share of the ring, from 0 to 1, that waits to be read.
    pub(super) fn fullness(&self) -> f64 {
        let Ring {
            memory, lap_end, ..
        } = &*self.ring;
        let waiting = if self.head >= self.tail {
            distance(self.tail, self.head)
        } else {
            distance(self.tail, lap_end.load(Relaxed)) + distance(memory.start(), self.head)
        };
        waiting as f64 / memory.len() as f64
    }

    /// The start and end of the next contiguous words that `look` took in.
    pub(super) fn stretch(&mut self) -> (*mut Word, *mut Word) {
        if self.head < self.tail {
            let lap_end = self.ring.lap_end.load(Relaxed);
            if self.tail < lap_end {
                return (self.tail, lap_end);
            }
            self.tail = self.ring.memory.start();
            self.ring.tail.store(self.tail, Release);
        }
        (self.tail, self.head)
    }

    /// Hands the words before `end` back to the producer.
    ///
    /// # Safety
    /// `end` is within the last stretch, and nothing refers to those words any more.
    pub(super) unsafe fn release(&mut self, end: *mut Word) {
        #[cfg(all(loom, test))]
        self.ring.memory.note_read(self.tail, end);
        self.tail = end;
        self.ring.tail.store(end, Release);
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // An idle thread keeps its ring after the profile has ended, but need not keep the pages.
        if !self.ring.is_deserted.swap(true, Relaxed) {
            // SAFETY: only the consumer reads.
            unsafe { self.ring.memory.discard() };
        }
    }
}
