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
//! | `0110` | anything else | text length | text, the recorder's record |

use std::ptr;

use crate::argument::Argument;
use crate::clock::Ticks;
use crate::site::{Name, Site};

/// The unit of a buffer.
pub type Word = u64;

/// How many low bits a tag has.
pub const TAG_BITS: u32 = 4;
/// The bits that are clear in a site's address.
pub const SITE_MASK: Word = 0b111;
/// The tag of a named region's begin.
pub const NAMED_TAG: Word = 0b1010;
/// The tag of the end of any frame.
pub const REMOVE_TAG: Word = 0b0010;
/// The tag of an argument.
pub const ARGUMENT_TAG: Word = 0b0100;
/// The tag of a record.
pub const RECORD_TAG: Word = 0b0110;

/// Where the name's length is among an argument's fields, which start with its type.
pub const NAME_LEN_SHIFT: u32 = 4;
/// Where the text's length is among them.
pub const TEXT_LEN_SHIFT: u32 = 32;

const _: () = assert!(align_of::<Site>() as Word > SITE_MASK);

/// The words of a begin or an argument.
pub const fn entry_len(text_len: usize) -> usize {
    2 + text_len.div_ceil(size_of::<Word>())
}

/// The words of all these arguments.
#[inline(always)]
pub fn arguments_len(arguments: &[Argument<'_>]) -> usize {
    let len = |argument: &Argument<'_>| entry_len(argument.name.len() + argument.text().len());
    arguments.iter().map(len).sum()
}

#[inline(always)]
pub(super) const fn end(ticks: Ticks) -> Word {
    ticks.0 << 1 | 1
}

/// How a site is written.
#[inline(always)]
pub fn address_of(site: &'static Site) -> Word {
    ptr::from_ref(site).expose_provenance() as Word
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

/// Writes arguments at `at`, and returns where they end.
///
/// # Safety
/// `arguments_len` words at `at` are the caller's to write, and no name is longer than 256 MB.
#[inline(always)]
pub unsafe fn put_arguments(mut at: *mut Word, arguments: &[Argument<'_>]) -> *mut Word {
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
