//! Writes the entries that only the slow path makes, and reads all of them.
//!
//! The format is in [`layout`](crate::marker::thread::layout).

use std::{ptr, slice};

use super::memory::Word;
use crate::common::codec::{Codec, Origin};
use crate::common::record::Record;
use crate::marker::thread::layout::{
    ARGUMENT_TAG, NAME_LEN_SHIFT, NAMED_TAG, RECORD_TAG, REMOVE_TAG, SITE_MASK, TAG_BITS,
    TEXT_LEN_SHIFT,
};
use crate::marker::{Argument, Site, Value};
use crate::os::clock::Ticks;

/// The most words that a [`Record`] is encoded in.
const MAX_RECORD_LEN: usize = 12;

/// Takes what is read. Plain regions have methods of their own, as an [`Entry`] is slow to pass.
pub(crate) trait Listener {
    /// Opens the region whose serial follows the last one's.
    fn begin(&mut self, site: &'static Site, ticks: Ticks);
    fn end(&mut self, ticks: Ticks);
    /// A begin, and the end that is the very next entry.
    fn whole(&mut self, site: &'static Site, start: Ticks, end: Ticks);
    fn other(&mut self, entry: Entry<'_>);
    /// Whether to stop reading for now.
    fn is_full(&self) -> bool;
}

/// Anything but a plain region's begin or end.
#[derive(Debug)]
pub(crate) enum Entry<'a> {
    /// A begin with a name made at run time.
    BeginNamed(&'a str, Ticks),
    Remove {
        frames_inside: usize,
        is_abandoned: bool,
        ticks: Ticks,
    },
    /// Belongs to the next begin or record.
    Argument(Argument<'a>),
    /// A record and its text.
    Record(Record, &'a str),
}

/// The most words that a record takes.
pub(super) const fn record_len(text_len: usize) -> usize {
    1 + text_len.div_ceil(size_of::<Word>()) + MAX_RECORD_LEN
}

pub(super) fn removal(frames_inside: usize, is_abandoned: bool, ticks: Ticks) -> [Word; 2] {
    let fields = (frames_inside as Word) << 1 | Word::from(is_abandoned);
    [fields << TAG_BITS | REMOVE_TAG, ticks.0]
}

/// # Safety
/// `record_len` words at `at` are the caller's to write.
#[inline(always)]
pub(super) unsafe fn put_record(at: *mut Word, text: &str, record: Record) -> *mut Word {
    // SAFETY: all of it lies within those words, which are initialised as every page is.
    let body = unsafe {
        at.write((text.len() as Word) << TAG_BITS | RECORD_TAG);
        ptr::copy_nonoverlapping(text.as_ptr(), at.add(1).cast(), text.len());
        let body = at.add(record_len(text.len()) - MAX_RECORD_LEN);
        &mut *body.cast::<[Word; MAX_RECORD_LEN]>()
    };
    let mut len = 0;
    record.put(&mut |word| {
        body[len] = word;
        len += 1;
    });
    at.wrapping_add(record_len(text.len()) - MAX_RECORD_LEN + len)
}

/// Hands `listener` entries until it is full, and returns the rest. `None` at a damaged one.
#[inline(always)]
pub(super) fn take_all<'a>(
    mut words: &'a [Word],
    origin: &impl Origin,
    listener: &mut impl Listener,
) -> Option<&'a [Word]> {
    while !listener.is_full() {
        words = match *words {
            [] => break,
            [first, start, end, ref rest @ ..] if is_begin(first) && is_end(end) => {
                let (start, end) = (origin.ticks(start)?, origin.ticks(end >> 1)?);
                listener.whole(origin.site(first)?, start, end);
                rest
            }
            [end, ref rest @ ..] if is_end(end) => {
                listener.end(origin.ticks(end >> 1)?);
                rest
            }
            [first, start, ref rest @ ..] if is_begin(first) => {
                listener.begin(origin.site(first)?, origin.ticks(start)?);
                rest
            }
            [first] if is_begin(first) => return None,
            [first, ref rest @ ..] => take_other(first, rest, origin, listener)?,
        };
    }
    Some(words)
}

#[inline(always)]
fn is_begin(word: Word) -> bool {
    word & (SITE_MASK | 1) == 0
}

#[inline(always)]
fn is_end(word: Word) -> bool {
    word & 1 == 1
}

#[inline(never)]
fn take_other<'a>(
    first: Word,
    mut rest: &'a [Word],
    origin: &impl Origin,
    listener: &mut impl Listener,
) -> Option<&'a [Word]> {
    let (fields, words) = ((first >> TAG_BITS) as usize, &mut rest);
    let entry = match first & ((1 << TAG_BITS) - 1) {
        NAMED_TAG => {
            let ticks = Ticks::take(words, origin)?;
            Entry::BeginNamed(take_text(words, fields)?, ticks)
        }
        REMOVE_TAG => Entry::Remove {
            frames_inside: fields >> 1,
            is_abandoned: fields & 1 == 1,
            ticks: Ticks::take(words, origin)?,
        },
        ARGUMENT_TAG => {
            let name_len = (fields as u32 >> NAME_LEN_SHIFT) as usize;
            let bits = Word::take(words, origin)?;
            let texts = take_text(words, name_len + (fields >> TEXT_LEN_SHIFT))?;
            let (name, text) = texts.split_at_checked(name_len)?;
            let value = Value::from_bits((fields % (1 << NAME_LEN_SHIFT)) as u8, bits, text);
            Entry::Argument(Argument { name, value })
        }
        RECORD_TAG => {
            let text = take_text(words, fields)?;
            Entry::Record(Record::take(words, origin)?, text)
        }
        _ => return None,
    };
    listener.other(entry);
    Some(rest)
}

fn take_text<'a>(words: &mut &'a [Word], len: usize) -> Option<&'a str> {
    let padded = words.split_off(..len.div_ceil(size_of::<Word>()))?;
    // SAFETY: those words hold at least `len` bytes.
    str::from_utf8(unsafe { slice::from_raw_parts(padded.as_ptr().cast(), len) }).ok()
}
