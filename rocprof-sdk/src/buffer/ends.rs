//! A buffer's two ends, and the room that is kept in it for what must not be dropped.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr, slice};

use rocprof_profile::model::{Loss, Losses};

use super::layout::{self, Listener, arguments_len, entry_len, record_len};
use super::memory::{MAX_CHUNKS, Word, distance, prefetch_after};
use super::remains::Geometry;
use super::ring::{self, Consumer, Producer};
use crate::clock::Ticks;
use crate::codec::Origin;
use crate::limits::{MAX_ARGUMENTS, MAX_DEPTH, MAX_TEXT_LEN, MIN_BUFFER_SIZE};
use crate::marker::{Argument, Name, Site};
use crate::os::Pages;
use crate::recorder::Record;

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

/// Makes a buffer of `bytes` in pages from `map`, and connects `writer` to it in place of any other.
pub(crate) fn open(
    bytes: usize,
    writer: &Writer,
    map: impl FnOnce(usize) -> io::Result<Pages>,
) -> io::Result<Reader> {
    writer.close();
    let words = bytes.max(MIN_BUFFER_SIZE) / size_of::<Word>();
    let chunks = (words / MIN_CHUNK_LEN).min(MAX_CHUNKS);
    let (inlet, consumer) = ring::ring(chunks, words / chunks, map)?;
    writer.producer.connect(Some(inlet));
    Ok(Reader(consumer))
}

#[derive(Debug)]
pub(crate) struct Writer {
    producer: Producer,
    /// A begin fits, with every reserve left whole, while the cursor is below this address.
    begin_limit: Cell<usize>,
}

impl Writer {
    pub(crate) const fn new() -> Self {
        Self {
            producer: Producer::new(),
            begin_limit: Cell::new(0),
        }
    }

    pub(crate) fn close(&self) {
        self.begin_limit.set(0);
        self.producer.connect(None);
    }

    /// As `close`, for a forked child, whose buffer belongs to its parent.
    pub(crate) fn forget(&self) {
        self.begin_limit.set(0);
        self.producer.forget();
    }

    pub(crate) fn has_reader(&self) -> bool {
        self.producer.has_consumer()
    }

    /// Only the owning thread calls this, so it needs no locked instruction.
    pub(crate) fn count_loss(&self, loss: Loss, count: usize) {
        if let Some(control) = self.producer.control() {
            let counter = &control.losses[loss as usize];
            counter.store(counter.load(Relaxed) + count as u64, Relaxed);
        }
    }

    /// Writes arguments and a begin, if they are known to fit. `now` is called only then.
    #[inline(always)]
    pub(crate) fn try_begin(
        &self,
        name: Name<'_>,
        arguments: &[Argument<'_>],
        now: impl FnOnce() -> Ticks,
    ) -> bool {
        let head = self.producer.head();
        let cursor = head.cursor();
        let extra_len = arguments_len(arguments) + name.split().1.len().div_ceil(size_of::<Word>());
        let fits = cursor.wrapping_add(extra_len).addr() < self.begin_limit.get()
            && arguments.iter().all(Argument::is_within_limits);
        if fits {
            // SAFETY: `begin_limit` is more than a plain begin below the end of the free words.
            unsafe {
                let cursor = layout::put_arguments(cursor, arguments);
                head.publish(layout::put_begin(cursor, name, now));
            }
        }
        fits
    }

    /// Ends the innermost frame that was written.
    #[inline(always)]
    pub(crate) fn end(&self, ticks: Ticks) {
        let head = self.producer.head();
        let cursor = head.cursor();
        if cursor < self.producer.free_end() {
            // SAFETY: at least one word is free at the cursor.
            unsafe {
                cursor.write(layout::end(ticks));
                head.publish(cursor.add(1));
            }
        }
    }

    /// Ends any frame that was written.
    pub(crate) fn remove(&self, frames_inside: usize, is_abandoned: bool, ticks: Ticks) {
        let head = self.producer.head();
        let cursor = head.cursor();
        if distance(cursor, self.producer.free_end()) >= 2 {
            let removal = layout::removal(frames_inside, is_abandoned, ticks);
            // SAFETY: at least two words are free at the cursor.
            unsafe {
                cursor.cast::<[Word; 2]>().write(removal);
                head.publish(cursor.add(2));
            }
        }
    }

    /// Writes arguments and a record with its text: all, or nothing if they do not fit.
    ///
    /// `record` is called last, so that a time read in it leaves out the copying.
    #[inline]
    pub(crate) fn write(
        &self,
        priority: Priority,
        arguments: &[Argument<'_>],
        text: &str,
        record: impl FnOnce() -> Record,
    ) -> bool {
        let len = arguments_len(arguments) + record_len(text.len());
        let fits =
            arguments.iter().all(Argument::is_within_limits) && self.make_room(len, priority);
        if fits {
            // SAFETY: `len` words are free at the cursor, and these entries take no more.
            unsafe {
                let head = self.producer.head();
                let cursor = layout::put_arguments(head.cursor(), arguments);
                head.publish(layout::put_record(cursor, text, record));
            }
        }
        fits
    }

    #[inline]
    fn make_room(&self, len: usize, priority: Priority) -> bool {
        let end = self.producer.cursor().wrapping_add(len);
        prefetch_after(end);
        end.addr() < self.begin_limit.get() || self.find_room(len, priority)
    }

    #[cold]
    fn find_room(&self, len: usize, priority: Priority) -> bool {
        let is_launch = priority == Priority::Launch;
        let launch_chunks = self.producer.chunks().div_ceil(LAUNCH_SHARE);
        let spare = if is_launch { 0 } else { launch_chunks };
        let fits = self.producer.make_room(len + END_RESERVE, spare);
        // A launch may have moved the cursor into a chunk that is kept for its kind.
        let takes_markers = self.producer.has_spare(launch_chunks);
        let limit = self.producer.free_end().wrapping_sub(END_RESERVE + 2);
        self.begin_limit
            .set(if takes_markers { limit.addr() } else { 0 });
        fits && (takes_markers || is_launch)
    }
}

#[derive(Debug)]
pub(crate) struct Reader(Consumer);

impl Reader {
    /// Takes in what has been written. False if nothing more ever will be.
    pub(crate) fn look(&mut self) -> bool {
        self.0.look()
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

    /// Reads what `look` took in, and breaks off if `listener` is full.
    #[inline(always)]
    pub(crate) fn read(&mut self, listener: &mut impl Listener) -> ControlFlow<()> {
        while !listener.is_full() {
            let (start, end) = self.0.stretch();
            if start == end {
                return ControlFlow::Continue(());
            }
            // SAFETY: a stretch stays as written until it is released.
            let words = unsafe { slice::from_raw_parts(start, distance(start, end)) };
            let unread = layout::take_all(words, &ThisProcess, listener).map_or(0, <[_]>::len);
            // SAFETY: that is in the stretch, and `listener` kept no text.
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
