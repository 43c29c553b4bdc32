//! How entries lie in a ring's words.
//!
//! An entry's first word says what it is. Texts are padded to a word.
//!
//! | Low bits | Entry | The other bits | Then |
//! |---|---|---|---|
//! | `1` | end of the innermost frame | ticks | |
//! | `000` | begin of a region at a site | the site's address | ticks |
//! | `1010` | begin of a named region | name length | ticks, name |
//! | `0010` | end of any frame | frames inside it, abandoned | ticks |
//! | `0100` | an argument | type, name length, text length | number, name, text |
//! | `0110` | anything else | text length | text, a `Record` |

use std::{ptr, slice};

use super::memory::Word;
use crate::clock::Ticks;
use crate::codec::{Codec, Origin, address_of};
use crate::marker::{Argument, Name, Site, Value};
use crate::recorder::Record;

const TAG_BITS: u32 = 4;
const SITE_MASK: Word = 0b111;
const NAMED_TAG: Word = 0b1010;
const REMOVE_TAG: Word = 0b0010;
const ARGUMENT_TAG: Word = 0b0100;
const RECORD_TAG: Word = 0b0110;

/// Where an argument's lengths are among its fields, which start with its type.
const NAME_LEN_SHIFT: u32 = 4;
const TEXT_LEN_SHIFT: u32 = 32;

/// The most words that a [`Record`] is encoded in.
const MAX_RECORD_LEN: usize = 12;

const _: () = assert!(align_of::<Site>() as Word > SITE_MASK);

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

/// The words of a begin or an argument.
pub(super) const fn entry_len(text_len: usize) -> usize {
    2 + text_len.div_ceil(size_of::<Word>())
}

/// The most words that a record takes.
pub(super) const fn record_len(text_len: usize) -> usize {
    1 + text_len.div_ceil(size_of::<Word>()) + MAX_RECORD_LEN
}

#[inline(always)]
pub(super) fn arguments_len(arguments: &[Argument<'_>]) -> usize {
    let len = |argument: &Argument<'_>| entry_len(argument.name.len() + argument.text().len());
    arguments.iter().map(len).sum()
}

#[inline(always)]
pub(super) const fn end(ticks: Ticks) -> Word {
    ticks.0 << 1 | 1
}

pub(super) fn removal(frames_inside: usize, is_abandoned: bool, ticks: Ticks) -> [Word; 2] {
    let fields = (frames_inside as Word) << 1 | Word::from(is_abandoned);
    [fields << TAG_BITS | REMOVE_TAG, ticks.0]
}

/// Writes a begin at `at`, and returns where it ends.
///
/// # Safety
/// `entry_len` words at `at`, with the name's text, are the caller's to write.
#[inline(always)]
pub(super) unsafe fn put_begin(
    at: *mut Word,
    name: Name<'_>,
    now: impl FnOnce() -> Ticks,
) -> *mut Word {
    let (first, text) = match name {
        Name::Site(site) => (address_of(site), ""),
        Name::Text(text) => ((text.len() as Word) << TAG_BITS | NAMED_TAG, text),
    };
    // SAFETY: the caller's promise.
    unsafe { put(at, first, [text, ""], || now().0) }
}

/// # Safety
/// `arguments_len` words at `at` are the caller's to write, and no name is longer than 256 MB.
#[inline(always)]
pub(super) unsafe fn put_arguments(mut at: *mut Word, arguments: &[Argument<'_>]) -> *mut Word {
    for argument in arguments {
        let (kind, bits) = argument.value.to_bits();
        let (name, text) = (argument.name, argument.text());
        let fields = (text.len() as Word) << TEXT_LEN_SHIFT
            | (name.len() as Word) << NAME_LEN_SHIFT
            | Word::from(kind);
        // SAFETY: the caller's promise.
        at = unsafe { put(at, fields << TAG_BITS | ARGUMENT_TAG, [name, text], || bits) };
    }
    at
}

/// `record` is called once the text has been copied.
///
/// # Safety
/// `record_len` words at `at` are the caller's to write.
#[inline(always)]
pub(super) unsafe fn put_record(
    at: *mut Word,
    text: &str,
    record: impl FnOnce() -> Record,
) -> *mut Word {
    // SAFETY: all of it lies within those words, which are initialised as every page is.
    let body = unsafe {
        at.write((text.len() as Word) << TAG_BITS | RECORD_TAG);
        ptr::copy_nonoverlapping(text.as_ptr(), at.add(1).cast(), text.len());
        let body = at.add(record_len(text.len()) - MAX_RECORD_LEN);
        &mut *body.cast::<[Word; MAX_RECORD_LEN]>()
    };
    let mut len = 0;
    record().put(&mut |word| {
        body[len] = word;
        len += 1;
    });
    at.wrapping_add(record_len(text.len()) - MAX_RECORD_LEN + len)
}

/// `body` is called last, so that a time read in it leaves out the copying.
///
/// # Safety
/// `entry_len` words at `at`, with both texts, are the caller's to write.
#[inline(always)]
unsafe fn put(
    at: *mut Word,
    first: Word,
    [one, other]: [&str; 2],
    body: impl FnOnce() -> Word,
) -> *mut Word {
    // SAFETY: all of it lies within those words.
    unsafe {
        at.write(first);
        let texts = at.add(entry_len(0)).cast::<u8>();
        ptr::copy_nonoverlapping(one.as_ptr(), texts, one.len());
        ptr::copy_nonoverlapping(other.as_ptr(), texts.add(one.len()), other.len());
        at.add(1).write(body());
        at.add(entry_len(one.len() + other.len()))
    }
}

/// Hands `listener` entries until it is full, and returns the rest. `None` at one that is unsound.
#[inline(always)]
pub(super) fn take_all<'a>(
    words: &'a [Word],
    origin: &impl Origin,
    listener: &mut impl Listener,
) -> Option<&'a [Word]> {
    let mut words = words.iter();
    while !listener.is_full()
        && let Some(&first) = words.next()
    {
        if first & 1 == 1 {
            listener.end(origin.ticks(first >> 1)?);
        } else if first & SITE_MASK == 0 {
            let (site, start) = (origin.site(first)?, origin.ticks(*words.next()?)?);
            let mut after = words.clone();
            if let Some(end) = after.next().filter(|&next| next & 1 == 1) {
                listener.whole(site, start, origin.ticks(end >> 1)?);
                words = after;
            } else {
                listener.begin(site, start);
            }
        } else {
            let (entry, rest) = take_other(first, words.as_slice(), origin)?;
            listener.other(entry);
            words = rest.iter();
        }
    }
    Some(words.as_slice())
}

#[inline(never)]
fn take_other<'a>(
    first: Word,
    mut rest: &'a [Word],
    origin: &impl Origin,
) -> Option<(Entry<'a>, &'a [Word])> {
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
    Some((entry, rest))
}

fn take_text<'a>(words: &mut &'a [Word], len: usize) -> Option<&'a str> {
    let padded = words.split_off(..len.div_ceil(size_of::<Word>()))?;
    // SAFETY: those words hold at least `len` bytes.
    str::from_utf8(unsafe { slice::from_raw_parts(padded.as_ptr().cast(), len) }).ok()
}
