//! A queue of words from one producer to one consumer, in which every write is contiguous.
//!
//! Its memory is cut into chunks. When too few words are left in one, the producer takes the lowest
//! that is free and links the two, and the consumer frees each that it has read. So a thread whose
//! collector keeps up goes round the first few, and the others are never given pages.

use std::cell::Cell;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::memory::{Control, Link, MAX_CHUNKS, Memory, Word, distance};
use super::recovered::Geometry;
use super::sync::Arc;
use crate::os::Pages;

#[derive(Debug)]
pub(super) struct Ring {
    chunks: usize,
    chunk_len: usize,
    memory: Memory,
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
        let Link { end, next } = &self.memory.control().links[chunk];
        (chunk != self.chunk_of(head)).then(|| (end.load(Relaxed), next.load(Relaxed)))
    }
}

/// Makes a ring of 1 to [`MAX_CHUNKS`] chunks, each of `chunk_len` words.
pub(super) fn ring(
    chunks: usize,
    chunk_len: usize,
    map: impl FnOnce(usize) -> io::Result<Pages>,
) -> io::Result<(Producer, Consumer)> {
    let all_but_first = (u32::MAX >> (MAX_CHUNKS - chunks)) & !1;
    let memory = Memory::new(chunks * chunk_len, all_but_first, map)?;
    let start = memory.start();
    let ring = Arc::new(Ring {
        chunks,
        chunk_len,
        memory,
    });
    Ok((
        Producer {
            free_end: Cell::new(ring.words_of(0).1),
            ring: Arc::clone(&ring),
        },
        Consumer {
            ring,
            tail: start,
            head: start,
            populated: 0,
            held: None,
        },
    ))
}

/// Writes to a ring.
#[derive(Debug)]
pub(super) struct Producer {
    ring: Arc<Ring>,
    /// The words from the head to here are free.
    free_end: Cell<*mut Word>,
}

// SAFETY: its pointer is into the ring that it keeps alive, to words that only it may use.
unsafe impl Send for Producer {}

impl Producer {
    #[inline(always)]
    pub(super) fn control(&self) -> &Control {
        self.ring.memory.control()
    }

    /// Where the next word goes.
    #[inline(always)]
    pub(super) fn head(&self) -> *mut Word {
        self.control().head.load(Relaxed)
    }

    /// Where the free words at the head end.
    #[inline(always)]
    pub(super) fn free_end(&self) -> *mut Word {
        self.free_end.get()
    }

    pub(super) fn chunks(&self) -> usize {
        self.ring.chunks
    }

    /// Whether at least `count` chunks are free.
    pub(super) fn has_spare(&self, count: usize) -> bool {
        self.control().free.load(Relaxed).count_ones() as usize >= count
    }

    pub(super) fn has_consumer(&self) -> bool {
        self.control().is_disconnected.load(Relaxed) == 0
    }

    /// Tries to have `words` free at the head, without taking one of the last `spare` chunks.
    pub(super) fn make_room(&self, words: usize, spare: usize) -> bool {
        distance(self.head(), self.free_end()) >= words || self.take_chunk(words, spare)
    }

    #[cold]
    fn take_chunk(&self, words: usize, spare: usize) -> bool {
        let (ring, control) = (&self.ring, self.control());
        let free = control.free.load(Acquire);
        if free.count_ones() as usize <= spare || words >= ring.chunk_len {
            return false;
        }
        let chunk = free.trailing_zeros() as usize;
        control.free.fetch_and(!(1 << chunk), Relaxed);
        let link = &control.links[ring.chunk_of(self.head())];
        link.end.store(self.head(), Relaxed);
        let (start, end) = ring.words_of(chunk);
        link.next.store(start, Relaxed);
        self.free_end.set(end);
        control.head.store(start, Release);
        true
    }

    /// Hands the consumer the words from the head to `end`.
    ///
    /// # Safety
    /// `end` is past the head, and not past `free_end`.
    #[inline(always)]
    pub(super) unsafe fn publish(&self, end: *mut Word) {
        #[cfg(all(loom, test))]
        self.ring.memory.note_write(self.head(), end);
        self.control().head.store(end, Release);
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        if self.ring.memory.pages().is_mapped() {
            self.control().is_disconnected.store(1, Release);
        }
    }
}

/// Reads from a ring.
#[derive(Debug)]
pub(super) struct Consumer {
    ring: Arc<Ring>,
    /// Where the unread words begin.
    tail: *mut Word,
    /// The head as of the last refresh.
    head: *mut Word,
    /// How many words have been given their pages ahead of the producer.
    populated: usize,
    /// A bit for each chunk that has been read and not freed. `None` if each is freed at once.
    held: Option<u32>,
}

// SAFETY: its pointers are into the ring that it keeps alive, to words that only it may use.
unsafe impl Send for Consumer {}

impl Consumer {
    pub(super) fn control(&self) -> &Control {
        self.ring.memory.control()
    }

    /// `None` unless the ring is in shared memory.
    pub(super) fn geometry(&self) -> Option<Geometry> {
        Some(Geometry {
            file_offset: self.ring.memory.pages().file_offset()?,
            address: self.ring.memory.start().addr(),
            chunks: self.ring.chunks,
            chunk_len: self.ring.chunk_len,
        })
    }

    pub(super) fn tail(&self) -> *mut Word {
        self.tail
    }

    /// Frees the chunks that have been read, and from now on frees none but when this is called.
    pub(super) fn free_read_chunks(&mut self) {
        if let Some(held @ 1..) = self.held.replace(0) {
            self.control().free.fetch_or(held, Release);
        }
    }

    /// Loads the head. False if the producer has gone.
    pub(super) fn refresh(&mut self) -> bool {
        let has_producer = self.control().is_disconnected.load(Acquire) == 0;
        self.head = self.control().head.load(Acquire);
        if has_producer {
            self.populate_ahead();
        }
        has_producer
    }

    /// Keeps twice as much ready as was written since the last refresh. A quiet thread's ring stays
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

    /// The start and end of the next contiguous words before that head.
    pub(super) fn next_span(&mut self) -> (*mut Word, *mut Word) {
        while let Some((end, next)) = self.ring.link_between(self.tail, self.head) {
            if self.tail < end {
                return (self.tail, end);
            }
            let chunk = self.ring.chunk_of(self.tail);
            match &mut self.held {
                Some(held) => *held |= 1 << chunk,
                None => drop(self.control().free.fetch_or(1 << chunk, Release)),
            }
            self.tail = next;
        }
        (self.tail, self.head)
    }

    /// Lets go of the words before `end`. The next span frees their chunk, if they end it.
    ///
    /// # Safety
    /// `end` is within the last span, and nothing refers to those words any more.
    pub(super) unsafe fn release(&mut self, end: *mut Word) {
        #[cfg(all(loom, test))]
        self.ring.memory.note_read(self.tail, end);
        self.tail = end;
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // An idle thread keeps its ring after the profile has ended, but need not keep the pages.
        if self.control().is_disconnected.swap(1, Relaxed) == 0 {
            // SAFETY: only the consumer reads.
            unsafe { self.ring.memory.discard() };
        }
    }
}
