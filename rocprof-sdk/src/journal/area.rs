//! A piece of a journal, and the checksummed entries that are written to one.
//!
//! An entry is a word with a tag and its length, a checksum, and a value. The first word is written
//! last, so an entry that its writer did not live to finish is no entry.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::buffer::Extent;
use crate::common::codec::{Codec, Word};
use crate::os::{AtomicPages, Pages};

const TAG: Word = 0x7270_726f << u32::BITS;
const ENTRY_HEADER_LEN: usize = 2;

#[derive(Debug)]
pub(super) struct Area(AtomicPages);

impl Area {
    pub(super) fn new(pages: Pages) -> Self {
        Self(AtomicPages::new(pages))
    }

    pub(super) fn words(&self) -> &[AtomicU64] {
        self.0.words()
    }

    pub(super) fn extent(&self) -> Extent {
        Extent {
            offset: self.0.file_offset(),
            len: self.words().len(),
        }
    }
}

/// In words.
pub(super) fn entry_len(value: &impl Codec) -> usize {
    let mut len = ENTRY_HEADER_LEN;
    value.put(&mut |_| len += 1);
    len
}

/// Writes an entry at the start of `slot`, without allocating. False if it does not fit.
pub(super) fn write_entry(slot: &[AtomicU64], value: &impl Codec) -> bool {
    let [first, sum, body @ ..] = slot else {
        return false;
    };
    let (mut len, mut checksum) = (0, Checksum::default());
    value.put(&mut |word| {
        body.get(len).inspect(|slot| slot.store(word, Relaxed));
        checksum.add(word);
        len += 1;
    });
    let fits = len <= body.len();
    if fits {
        sum.store(checksum.0, Relaxed);
        first.store(TAG | len as Word, Release);
    }
    fits
}

/// The length in words of the entry that starts with `first`.
pub(super) fn stated_len(first: Word) -> Option<usize> {
    let len = u32::try_from(first ^ TAG).ok()?;
    Some(ENTRY_HEADER_LEN + len as usize)
}

/// The value of the entry at the start of `words`, if that is whole.
pub(super) fn read_entry<T: Codec>(words: &[Word]) -> Option<T> {
    let [_, sum, body @ ..] = words.get(..stated_len(*words.first()?)?)? else {
        return None;
    };
    (Checksum::of(body).0 == *sum).then(|| T::from_words(body))?
}

/// Finds stray writes. Any change to a single word changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Checksum(pub(super) Word);

impl Default for Checksum {
    fn default() -> Self {
        Self(TAG)
    }
}

impl Checksum {
    pub(super) fn of(words: &[Word]) -> Self {
        let mut checksum = Self::default();
        words.iter().for_each(|&word| checksum.add(word));
        checksum
    }

    pub(super) fn add(&mut self, word: Word) {
        const ODD: Word = 0x9e37_79b9_7f4a_7c15;
        self.0 = (self.0 ^ word).wrapping_mul(ODD).rotate_left(29);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_with_any_bit_flipped_is_not_read() {
        let (slot, value) = ([const { AtomicU64::new(0) }; 6], vec![7_u64, 0, 9]);
        assert!(!write_entry(&slot[..entry_len(&value) - 1], &value));
        assert!(write_entry(&slot, &value));
        let words = slot.map(AtomicU64::into_inner);
        assert_eq!(read_entry(&words), Some(value));
        for bit in 0..words.len() * 64 {
            let mut flipped = words;
            flipped[bit / 64] ^= 1 << (bit % 64);
            assert_eq!(read_entry::<Vec<u64>>(&flipped), None, "bit {bit}");
        }
    }
}
