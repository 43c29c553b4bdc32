//! A buffer's two ends, and the room that is kept in it for what must not be dropped.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr, slice};

use rocprof_core::model::{Loss, Losses};

use super::layout::{self, Listener, record_len};
use super::memory::{MAX_CHUNKS, Word, distance, prefetch_after};
use super::recovered::Geometry;
use super::ring::{self, Consumer, Producer};
use crate::common::codec::Origin;
use crate::common::limits::{MAX_ARGUMENTS, MAX_DEPTH, MAX_TEXT_LEN, MIN_BUFFER_SIZE};
use crate::common::record::Record;
use crate::marker::thread::Cursor;
use crate::marker::thread::layout::{arguments_len, entry_len, put_arguments};
use crate::marker::{Argument, Site};
use crate::os::Pages;
use crate::os::clock::Ticks;

/// Always kept free, so that a frame whose begin was written can write its end.
const END_RESERVE: usize = 2 * MAX_DEPTH;
/// One chunk in this many is kept for `Priority::Launch`.
const LAUNCH_SHARE: usize = 8;
/// The smallest buffer has one chunk to write, one to read, and one for launches.
const MIN_CHUNK_LEN: usize = MIN_BUFFER_SIZE / size_of::<Word>() / 3;

const _: () = {
    let largest = MAX_ARGUMENTS * entry_len(2 * MAX_TEXT_LEN) + record_len(MAX_TEXT_LEN);
    assert!(largest + END_RESERVE < MIN_CHUNK_LEN);
};

/// How much of the buffer an entry may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Priority {
    Marker,
    /// Still fits when markers no longer do, so that a flood of them costs no attribution.
    Launch,
}

/// Makes a buffer of `bytes` in pages from `map`. The fast path writes to it through `cursor`.
pub(crate) fn open(
    bytes: usize,
    cursor: &'static Cursor,
    map: impl FnOnce(usize) -> io::Result<Pages>,
) -> io::Result<(Writer, Reader)> {
    let words = bytes.max(MIN_BUFFER_SIZE) / size_of::<Word>();
    let chunks = (words / MIN_CHUNK_LEN).min(MAX_CHUNKS);
    let (producer, consumer) = ring::ring(chunks, words / chunks, map)?;
    let writer = Writer {
        producer,
        cursor,
        begin_limit: Cell::new(0),
    };
    Ok((writer, Reader(consumer)))
}

/// It calls no code of its user's, so nothing can write in the middle of an entry.
#[derive(Debug)]
pub(crate) struct Writer {
    producer: Producer,
    cursor: &'static Cursor,
    /// A begin fits, with every reserve left whole, while the head is below this address.
    begin_limit: Cell<usize>,
}

impl Writer {
    pub(crate) fn has_reader(&self) -> bool {
        self.producer.has_consumer()
    }

    /// Only the owning thread calls this, so it needs no locked instruction.
    pub(crate) fn count_loss(&self, loss: Loss, count: usize) {
        let counter = &self.producer.control().losses[loss as usize];
        counter.store(counter.load(Relaxed) + count as u64, Relaxed);
    }

    /// Ends the innermost frame that was written.
    #[inline]
    pub(crate) fn end(&self, ticks: Ticks) {
        self.cursor.end(ticks);
    }

    /// Ends any frame that was written.
    pub(crate) fn remove(&self, frames_inside: usize, is_abandoned: bool, ticks: Ticks) {
        let head = self.producer.head();
        if distance(head, self.producer.free_end()) >= 2 {
            let removal = layout::removal(frames_inside, is_abandoned, ticks);
            // SAFETY: at least two words are free at the head.
            unsafe {
                head.cast::<[Word; 2]>().write(removal);
                self.producer.publish(head.add(2));
            }
        }
    }

    /// Writes arguments and a record with its text: all, or nothing if they do not fit.
    #[inline(always)]
    pub(crate) fn write(
        &self,
        priority: Priority,
        arguments: &[Argument<'_>],
        text: &str,
        record: Record,
    ) -> bool {
        let len = arguments_len(arguments) + record_len(text.len());
        let fits =
            arguments.iter().all(Argument::is_within_limits) && self.make_room(len, priority);
        if fits {
            // SAFETY: `len` words are free at the head, and these entries take no more.
            unsafe {
                let at = put_arguments(self.producer.head(), arguments);
                self.producer.publish(layout::put_record(at, text, record));
            }
        }
        fits
    }

    #[inline]
    fn make_room(&self, len: usize, priority: Priority) -> bool {
        let end = self.producer.head().wrapping_add(len);
        prefetch_after(end);
        end.addr() < self.begin_limit.get() || self.find_room(len, priority)
    }

    #[cold]
    fn find_room(&self, len: usize, priority: Priority) -> bool {
        let is_launch = priority == Priority::Launch;
        let launch_chunks = self.producer.chunks().div_ceil(LAUNCH_SHARE);
        let spare = if is_launch { 0 } else { launch_chunks };
        let fits = self.producer.make_room(len + END_RESERVE, spare);
        // A launch may have moved the head into a chunk that is kept for its kind.
        let takes_markers = self.producer.has_spare(launch_chunks);
        let free_end = self.producer.free_end();
        let limit = free_end.wrapping_sub(END_RESERVE + 2).addr();
        self.begin_limit.set(if takes_markers { limit } else { 0 });
        let head = ptr::from_ref(&*self.producer.control().head).cast();
        // SAFETY: the free words change only above, and `drop` disconnects before the ring goes.
        unsafe { self.cursor.connect(head, free_end, self.begin_limit.get()) };
        fits && (takes_markers || is_launch)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.cursor.disconnect();
    }
}

#[derive(Debug)]
pub(crate) struct Reader(Consumer);

impl Reader {
    /// Loads how far the writer has got. False if it will write no more.
    pub(crate) fn refresh(&mut self) -> bool {
        self.0.refresh()
    }

    /// The share of the buffer, from 0 to 1, that waits to be read.
    pub(crate) fn fullness(&self) -> f64 {
        self.0.fullness()
    }

    pub(crate) fn add_losses_to(&self, total: &mut Losses) {
        for (&loss, counter) in Loss::ALL.iter().zip(&self.0.control().losses) {
            total[loss] = total[loss].saturating_add(counter.load(Relaxed));
        }
    }

    /// `None` unless the buffer is in shared memory.
    pub(crate) fn geometry(&self) -> Option<Geometry> {
        self.0.geometry()
    }

    /// The address up to which it has been read.
    pub(crate) fn tail(&self) -> usize {
        self.0.tail().addr()
    }

    /// Lets the writer reuse what has been read. Once this has been called, nothing else does.
    pub(crate) fn free_what_was_read(&mut self) {
        self.0.free_read_chunks();
    }

    /// Reads up to there, and stops if `listener` is full.
    #[inline(always)]
    pub(crate) fn read(&mut self, listener: &mut impl Listener) -> ControlFlow<()> {
        while !listener.is_full() {
            let (start, end) = self.0.next_span();
            if start == end {
                return ControlFlow::Continue(());
            }
            // SAFETY: a span stays as written until it is released.
            let words = unsafe { slice::from_raw_parts(start, distance(start, end)) };
            let unread = layout::take_all(words, &ThisProcess, listener).map_or(0, <[_]>::len);
            // SAFETY: that is in the span, and `listener` kept no text.
            unsafe { self.0.release(end.wrapping_sub(unread)) };
        }
        ControlFlow::Break(())
    }
}

/// Only for the words of a live ring, which only a [`Writer`] has written.
struct ThisProcess;

impl Origin for ThisProcess {
    #[inline(always)]
    fn site(&self, address: Word) -> Option<&'static Site> {
        // SAFETY: where a site is expected, a writer has put the address of a static one.
        Some(unsafe { &*ptr::with_exposed_provenance(address as usize) })
    }

    #[inline(always)]
    fn ticks(&self, word: Word) -> Option<Ticks> {
        Some(Ticks(word))
    }
}
