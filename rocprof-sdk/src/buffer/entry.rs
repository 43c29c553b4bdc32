//! Typed entries in a ring of words.
//!
//! An entry's first word says what it is:
//!
//! | Low bits | Entry | The other bits | Then |
//! |---|---|---|---|
//! | `000` | begin of a plain region | its site's address | ticks |
//! | `1` | end of the innermost frame | ticks | |
//! | `010` | end of any frame | frames inside it, abandoned | ticks |
//! | `100` | an argument | text length | a `StoredArgument`, text |
//! | `110` | anything else | text length | a `Record`, text |

use std::cell::Cell;
use std::ops::ControlFlow;
use std::{io, ptr, slice};

use super::memory::{Word, distance};
use super::ring::{self, Consumer, Producer};
use crate::clock::Ticks;
use crate::limits::{MAX_ARGUMENTS, MAX_DEPTH, MAX_TEXT_LEN, MIN_BUFFER_SIZE};
use crate::marker::{Argument, Site, Value};
use crate::recorder::Record;

const TAG_BITS: u32 = 3;
const TAG_MASK: Word = (1 << TAG_BITS) - 1;
const REMOVE_TAG: Word = 0b010;
const ARGUMENT_TAG: Word = 0b100;
const RECORD_TAG: Word = 0b110;

/// Always kept free, so that a frame whose begin was written can write its end.
const END_RESERVE: usize = 2 * MAX_DEPTH;
/// One part in this many is kept for `Priority::Launch`.
const LAUNCH_SHARE: usize = 8;
/// How much is read before the producer gets the room back.
const BATCH_LEN: usize = 4096;

const _: () = {
    assert!(align_of::<Site>() as Word > TAG_MASK);
    assert!(align_of::<Record>() <= align_of::<Word>());
    assert!(align_of::<StoredArgument>() <= align_of::<Word>());
    let capacity = MIN_BUFFER_SIZE / size_of::<Word>();
    let largest = MAX_ARGUMENTS * entry_len::<StoredArgument>(MAX_TEXT_LEN)
        + entry_len::<Record>(MAX_TEXT_LEN);
    assert!(largest + END_RESERVE + capacity / LAUNCH_SHARE < capacity / 2);
};

/// An argument whose text, if it has any, follows it.
#[derive(Clone, Copy)]
struct StoredArgument {
    name: &'static str,
    number: Option<Number>,
}

#[derive(Clone, Copy)]
enum Number {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

/// What the collector reads.
#[derive(Debug)]
pub(crate) enum Entry<'a> {
    /// Opens the region whose serial follows the last one's.
    Begin(&'static Site, Ticks),
    End(Ticks),
    Remove {
        frames_inside: usize,
        is_abandoned: bool,
        ticks: Ticks,
    },
    /// Belongs to the next record.
    Argument(Argument<'a>),
    /// A record and its text.
    Record(Record, &'a str),
}

/// How much of the buffer an entry may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Priority {
    Marker,
    /// Still fits when markers no longer do, so that a flood of them costs no attribution.
    Launch,
}

/// Makes a buffer of `bytes`, and connects `writer` to it in place of any other.
pub(crate) fn open(bytes: usize, writer: &Writer) -> io::Result<Reader> {
    writer.close();
    let (inlet, consumer) = ring::ring(bytes.max(MIN_BUFFER_SIZE) / size_of::<Word>())?;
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

    pub(crate) fn has_reader(&self) -> bool {
        self.producer.has_consumer()
    }

    /// Writes a begin, if it is known to fit. `now` is called only then.
    #[inline(always)]
    pub(crate) fn try_begin(&self, site: &'static Site, now: impl FnOnce() -> Ticks) -> bool {
        let cursor = self.producer.cursor();
        let fits = cursor.addr() < self.begin_limit.get();
        if fits {
            // SAFETY: `begin_limit` is more than two words below the end of the free ones.
            unsafe {
                cursor.add(1).write(now().0);
                cursor.cast::<&'static Site>().write(site);
                self.producer.publish(cursor.add(2));
            }
        }
        fits
    }

    /// Ends the innermost frame that was written.
    #[inline(always)]
    pub(crate) fn end(&self, ticks: Ticks) {
        let cursor = self.producer.cursor();
        if cursor < self.producer.free_end() {
            // SAFETY: at least one word is free at the cursor.
            unsafe {
                cursor.write(ticks.0 << 1 | 1);
                self.producer.publish(cursor.add(1));
            }
        }
    }

    /// Ends any frame that was written.
    pub(crate) fn remove(&self, frames_inside: usize, is_abandoned: bool, ticks: Ticks) {
        let cursor = self.producer.cursor();
        if distance(cursor, self.producer.free_end()) >= 2 {
            let fields = (frames_inside as Word) << 1 | Word::from(is_abandoned);
            // SAFETY: at least two words are free at the cursor.
            unsafe {
                cursor
                    .cast::<[Word; 2]>()
                    .write([fields << TAG_BITS | REMOVE_TAG, ticks.0]);
                self.producer.publish(cursor.add(2));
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
        let argument_len = |argument| entry_len::<StoredArgument>(store(argument).1.len());
        let len =
            arguments.iter().map(argument_len).sum::<usize>() + entry_len::<Record>(text.len());
        if !self.make_room(len, priority) {
            return false;
        }
        let mut cursor = self.producer.cursor();
        // SAFETY: `len` words are free at the cursor, and these entries add up to them.
        unsafe {
            for (argument, text) in arguments.iter().map(store) {
                cursor = put(cursor, ARGUMENT_TAG, text, || argument);
            }
            self.producer.publish(put(cursor, RECORD_TAG, text, record));
        }
        true
    }

    #[inline]
    fn make_room(&self, len: usize, priority: Priority) -> bool {
        let marker_reserve = END_RESERVE + self.producer.capacity() / LAUNCH_SHARE;
        let fits = self.producer.make_room(len + marker_reserve)
            || (priority == Priority::Launch && self.producer.make_room(len + END_RESERVE));
        let kept_bytes = (marker_reserve + 2) * size_of::<Word>();
        self.begin_limit
            .set(self.producer.free_end().addr().saturating_sub(kept_bytes));
        fits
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

    /// Reads what `look` took in, until `each` breaks off.
    #[inline]
    pub(crate) fn read(
        &mut self,
        mut each: impl FnMut(Entry<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        loop {
            let (mut cursor, end) = self.0.stretch();
            if cursor == end {
                return ControlFlow::Continue(());
            }
            let batch_end = end.min(cursor.wrapping_add(BATCH_LEN));
            let mut flow = ControlFlow::Continue(());
            while cursor < batch_end && flow.is_continue() {
                // SAFETY: a stretch is whole entries, which stay as written until released.
                flow = each(unsafe { take(&mut cursor) });
            }
            // SAFETY: the cursor is on an entry's edge in the stretch, and `each` kept no text.
            unsafe { self.0.release(cursor) };
            flow?;
        }
    }
}

const fn entry_len<T>(text_len: usize) -> usize {
    1 + size_of::<T>().div_ceil(size_of::<Word>()) + text_len.div_ceil(size_of::<Word>())
}

#[inline]
fn store<'a>(argument: &Argument<'a>) -> (StoredArgument, &'a str) {
    let (number, text) = match argument.value {
        Value::Bool(value) => (Some(Number::Bool(value)), ""),
        Value::Signed(value) => (Some(Number::Signed(value)), ""),
        Value::Unsigned(value) => (Some(Number::Unsigned(value)), ""),
        Value::Float(value) => (Some(Number::Float(value)), ""),
        Value::Text(text) => (None, text),
    };
    (
        StoredArgument {
            name: argument.name,
            number,
        },
        text,
    )
}

fn load(argument: StoredArgument, text: &str) -> Argument<'_> {
    let value = match argument.number {
        Some(Number::Bool(value)) => Value::Bool(value),
        Some(Number::Signed(value)) => Value::Signed(value),
        Some(Number::Unsigned(value)) => Value::Unsigned(value),
        Some(Number::Float(value)) => Value::Float(value),
        None => Value::Text(text),
    };
    Argument {
        name: argument.name,
        value,
    }
}

/// Writes a tag, a body and its text at `at`, and returns where they end.
///
/// # Safety
/// `entry_len::<T>(text.len())` words at `at` are the caller's to write.
#[inline(always)]
unsafe fn put<T: Copy>(
    at: *mut Word,
    tag: Word,
    text: &str,
    body: impl FnOnce() -> T,
) -> *mut Word {
    // SAFETY: all three lie within those words, and a body needs no more than a word's alignment.
    unsafe {
        at.write((text.len() as Word) << TAG_BITS | tag);
        if !text.is_empty() {
            ptr::copy_nonoverlapping(text.as_ptr(), at.add(entry_len::<T>(0)).cast(), text.len());
        }
        at.add(1).cast::<T>().write(body());
        at.add(entry_len::<T>(text.len()))
    }
}

/// Reads back what `put::<T>` wrote at the cursor, and moves past it.
///
/// # Safety
/// That is what is there, and it stays unchanged for `'a`.
unsafe fn take_body<'a, T: Copy>(cursor: &mut *mut Word) -> (T, &'a str) {
    // SAFETY: these are the places that `put` wrote, and the text's bytes came from a `str`.
    unsafe {
        let at = *cursor;
        let text_len = (at.read() >> TAG_BITS) as usize;
        let text = slice::from_raw_parts(at.add(entry_len::<T>(0)).cast(), text_len);
        *cursor = at.add(entry_len::<T>(text_len));
        (at.add(1).cast::<T>().read(), str::from_utf8_unchecked(text))
    }
}

/// Reads the entry at the cursor, and moves past it.
///
/// # Safety
/// A `Writer` wrote an entry there, and it stays unchanged for `'a`.
#[inline(always)]
unsafe fn take<'a>(cursor: &mut *mut Word) -> Entry<'a> {
    // SAFETY: each arm reads what the `Writer` method that uses its tag wrote.
    unsafe {
        let at = *cursor;
        let first = at.read();
        if first & 1 == 1 {
            *cursor = at.add(1);
            return Entry::End(Ticks(first >> 1));
        }
        match first & TAG_MASK {
            0 => {
                *cursor = at.add(2);
                Entry::Begin(at.cast::<&'static Site>().read(), Ticks(at.add(1).read()))
            }
            REMOVE_TAG => {
                *cursor = at.add(2);
                let fields = first >> TAG_BITS;
                Entry::Remove {
                    frames_inside: (fields >> 1) as usize,
                    is_abandoned: fields & 1 == 1,
                    ticks: Ticks(at.add(1).read()),
                }
            }
            ARGUMENT_TAG => {
                let (argument, text) = take_body(cursor);
                Entry::Argument(load(argument, text))
            }
            _ => {
                let (record, text) = take_body(cursor);
                Entry::Record(record, text)
            }
        }
    }
}
