//! A queue of words from one producer to one consumer, in which every write is contiguous.
//!
//! Its memory is cut into chunks. When too few words are left in one, the producer takes the lowest
//! that is free and links the two, and the consumer frees each that it has read. So a thread whose
//! collector keeps up goes round the first few, and the others are never given pages.

use std::cell::Cell;
use std::io;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::memory::{Memory, Word, distance};
use super::sync::Arc;
use super::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

pub(super) const MAX_CHUNKS: usize = u32::BITS as usize;

#[derive(Debug)]
pub(super) struct Ring {
    /// Where the published words end.
    head: CachePadded<AtomicPtr<Word>>,
    /// A bit for each chunk. Only the consumer sets one, and only the producer clears one.
    free: CachePadded<AtomicU32>,
    links: Box<[Link]>,
    chunk_len: usize,
    /// Set by whichever side leaves first.
    is_deserted: AtomicBool,
    memory: Memory,
}

/// How a chunk goes on. The producer sets it as it leaves the chunk.
#[derive(Debug, Default)]
struct Link {
    end: AtomicPtr<Word>,
    next: AtomicPtr<Word>,
}

impl Ring {
    /// A chunk's last word is never written, so that the end of its words is still within it.
    fn words_of(&self, chunk: usize) -> (*mut Word, *mut Word) {
        let start = self.memory.start().wrapping_add(chunk * self.chunk_len);
        (start, start.wrapping_add(self.chunk_len - 1))
    }

    fn chunk_of(&self, word: *mut Word) -> usize {
        distance(self.memory.start(), word) / self.chunk_len
    }

    /// Where the words from `tail` on end in their chunk and where they go on, unless at `head`.
    fn link_between(&self, tail: *mut Word, head: *mut Word) -> Option<(*mut Word, *mut Word)> {
        let chunk = self.chunk_of(tail);
        let Link { end, next } = &self.links[chunk];
        (chunk != self.chunk_of(head)).then(|| (end.load(Relaxed), next.load(Relaxed)))
    }
}

/// A ring's producing end, on its way to a [`Producer`].
#[derive(Debug)]
pub(super) struct Inlet(Arc<Ring>);

/// Makes a ring of 1 to [`MAX_CHUNKS`] chunks, each of `chunk_len` words.
pub(super) fn ring(chunks: usize, chunk_len: usize) -> io::Result<(Inlet, Consumer)> {
    let memory = Memory::map(chunks * chunk_len)?;
    let start = memory.start();
    let all_but_first = (u32::MAX >> (MAX_CHUNKS - chunks)) & !1;
    let ring = Arc::new(Ring {
        head: AtomicPtr::new(start).into(),
        free: AtomicU32::new(all_but_first).into(),
        links: (0..chunks).map(|_| Link::default()).collect(),
        chunk_len,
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
    /// The words from `cursor` to here are free. Both are null without a ring.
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
        let words = inlet.as_ref().map(|inlet| inlet.0.words_of(0));
        self.move_to(words.unwrap_or_default());
        let left = self
            .ring
            .replace(inlet.map_or(ptr::null(), |inlet| Arc::into_raw(inlet.0)));
        if !left.is_null() {
            // SAFETY: it came from `into_raw`, and the cell no longer holds it.
            let left = unsafe { Arc::from_raw(left) };
            left.is_deserted.store(true, Release);
        }
    }

    /// Leaves the ring without touching it, as a forked child must.
    pub(super) fn forget(&self) {
        self.move_to(Default::default());
        self.ring.set(ptr::null());
    }

    /// Where the next word goes.
    #[inline(always)]
    pub(super) fn cursor(&self) -> *mut Word {
        self.cursor.get()
    }

    /// Where the free words at the cursor end.
    #[inline(always)]
    pub(super) fn free_end(&self) -> *mut Word {
        self.free_end.get()
    }

    #[inline]
    pub(super) fn chunks(&self) -> usize {
        self.ring().map_or(0, |ring| ring.links.len())
    }

    /// Whether at least `count` chunks are free.
    #[inline]
    pub(super) fn has_spare(&self, count: usize) -> bool {
        let is_enough = |ring: &Ring| ring.free.load(Relaxed).count_ones() as usize >= count;
        self.ring().is_some_and(is_enough)
    }

    pub(super) fn has_consumer(&self) -> bool {
        self.ring()
            .is_some_and(|ring| !ring.is_deserted.load(Relaxed))
    }

    /// Tries to have `words` free at the cursor, without taking one of the last `spare` chunks.
    #[inline]
    pub(super) fn make_room(&self, words: usize, spare: usize) -> bool {
        distance(self.cursor(), self.free_end()) >= words || self.take_chunk(words, spare)
    }

    #[cold]
    fn take_chunk(&self, words: usize, spare: usize) -> bool {
        let Some(ring) = self.ring() else {
            return false;
        };
        let free = ring.free.load(Acquire);
        if free.count_ones() as usize <= spare || words >= ring.chunk_len {
            return false;
        }
        let chunk = free.trailing_zeros() as usize;
        ring.free.fetch_and(!(1 << chunk), Relaxed);
        let link = &ring.links[ring.chunk_of(self.cursor())];
        link.end.store(self.cursor(), Relaxed);
        self.move_to(ring.words_of(chunk));
        link.next.store(self.cursor(), Relaxed);
        ring.head.store(self.cursor(), Release);
        true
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

    fn move_to(&self, (start, end): (*mut Word, *mut Word)) {
        self.cursor.set(start);
        self.free_end.set(end);
    }

    #[inline]
    fn ring(&self) -> Option<&Ring> {
        // SAFETY: only `connect` frees it, and no caller holds the reference across that.
        unsafe { self.ring.get().as_ref() }
    }
}

/// Reads from a ring.
#[derive(Debug)]
pub(super) struct Consumer {
    ring: Arc<Ring>,
    /// Where the unread words begin.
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

    /// Keeps twice as much ready as was written since the last look. A quiet thread's ring stays
    /// small, and a busy one's meets few page faults.
    fn populate_ahead(&mut self) {
        const QUIET_WORDS: usize = (4 << 10) / size_of::<Word>();
        let (memory, waiting) = (&self.ring.memory, self.waiting());
        let wanted = distance(memory.start(), self.head) + 2 * waiting;
        let wanted = wanted.min(memory.len());
        if waiting > QUIET_WORDS && wanted > self.populated {
            memory.populate(self.populated..wanted);
            self.populated = wanted;
        }
    }

    /// The share of the ring, from 0 to 1, that waits to be read.
    pub(super) fn fullness(&self) -> f64 {
        self.waiting() as f64 / self.ring.memory.len() as f64
    }

    fn waiting(&self) -> usize {
        let (mut words, mut tail) = (0, self.tail);
        while let Some((end, next)) = self.ring.link_between(tail, self.head) {
            words += distance(tail, end);
            tail = next;
        }
        words + distance(tail, self.head)
    }

    /// The start and end of the next contiguous words that `look` took in.
    pub(super) fn stretch(&mut self) -> (*mut Word, *mut Word) {
        while let Some((end, next)) = self.ring.link_between(self.tail, self.head) {
            if self.tail < end {
                return (self.tail, end);
            }
            let chunk = self.ring.chunk_of(self.tail);
            self.ring.free.fetch_or(1 << chunk, Release);
            self.tail = next;
        }
        (self.tail, self.head)
    }

    /// Lets go of the words before `end`. The next stretch frees their chunk, if they end it.
    ///
    /// # Safety
    /// `end` is within the last stretch, and nothing refers to those words any more.
    pub(super) unsafe fn release(&mut self, end: *mut Word) {
        #[cfg(all(loom, test))]
        self.ring.memory.note_read(self.tail, end);
        self.tail = end;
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
