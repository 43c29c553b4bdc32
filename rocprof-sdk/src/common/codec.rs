//! Values as 64-bit words: what buffers and the journal hold.
//!
//! Decoding checks everything, as `rocprof-rs run` also reads the words that a dead process left.

use std::borrow::Cow;
use std::time::Duration;

use rocprof_core::model::{
    LaunchKind, Loss, Losses, MemoryAction, Message, MessageKind, RegionId, Stage, Timestamp,
};

use crate::marker::Site;
use crate::marker::clock::{Source, Ticks};
pub(crate) use crate::marker::thread::layout::{Word, address_of};

/// Interprets the words whose meaning depends on which process wrote them.
pub(crate) trait Origin {
    fn site(&self, address: Word) -> Option<&'static Site>;
    fn ticks(&self, word: Word) -> Option<Ticks>;
}

/// For values that refer to no site.
impl Origin for () {
    fn site(&self, _: Word) -> Option<&'static Site> {
        None
    }

    fn ticks(&self, word: Word) -> Option<Ticks> {
        Some(Ticks(word))
    }
}

pub(crate) trait Codec: Sized {
    fn put(&self, out: &mut impl FnMut(Word));

    /// Takes a value from the front of `words`.
    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self>;

    fn to_words(&self) -> Vec<Word> {
        let mut words = Vec::new();
        self.put(&mut |word| words.push(word));
        words
    }

    fn from_words(mut words: &[Word]) -> Option<Self> {
        Self::take(&mut words, &()).filter(|_| words.is_empty())
    }
}

/// Implements [`Codec`] from a list of a struct's fields, or of an enum's numbered variants.
macro_rules! codec {
    (struct $type:ty { $($field:ident),* $(,)? } $(without $omitted:ident)?) => {
        impl $crate::common::codec::Codec for $type {
            #[inline]
            fn put(&self, out: &mut impl FnMut(u64)) {
                $($crate::common::codec::Codec::put(&self.$field, out);)*
            }

            #[inline]
            fn take(words: &mut &[u64], origin: &impl $crate::common::codec::Origin) -> Option<Self> {
                Some(Self {
                    $($field: $crate::common::codec::Codec::take(words, origin)?,)*
                    $($omitted: Default::default(),)?
                })
            }
        }
    };
    (enum $type:ty { $(
        $code:literal => $variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?
    ),* $(,)? }) => {
        impl $crate::common::codec::Codec for $type {
            // The caller knows the variant.
            #[inline(always)]
            fn put(&self, out: &mut impl FnMut(u64)) {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        out($code);
                        $($($crate::common::codec::Codec::put($item, out);)*)?
                        $($($crate::common::codec::Codec::put($field, out);)*)?
                    }
                )*}
            }

            #[inline]
            fn take(words: &mut &[u64], origin: &impl $crate::common::codec::Origin) -> Option<Self> {
                Some(match <u64 as $crate::common::codec::Codec>::take(words, origin)? {
                    $($code => {
                        $($(let $item = $crate::common::codec::Codec::take(words, origin)?;)*)?
                        $($(let $field = $crate::common::codec::Codec::take(words, origin)?;)*)?
                        Self::$variant $(($($item),*))? $({ $($field),* })?
                    })*
                    _ => return None,
                })
            }
        }
    };
}
pub(crate) use codec;

/// Implements [`Codec`] for types that fit one word, from their conversions to it and from it.
macro_rules! one_word {
    ($($type:ty: |$value:ident| $put:expr, |$word:ident, $origin:pat_param| $take:expr;)*) => {$(
        impl Codec for $type {
            #[inline]
            fn put(&self, out: &mut impl FnMut(Word)) {
                let $value = *self;
                out($put);
            }

            #[inline]
            fn take(words: &mut &[Word], $origin: &impl Origin) -> Option<Self> {
                let $word = *words.split_off_first()?;
                $take
            }
        }
    )*};
}

one_word! {
    u64: |value| value, |word, _| Some(word);
    u32: |value| value.into(), |word, _| word.try_into().ok();
    usize: |value| value as Word, |word, _| word.try_into().ok();
    i64: |value| value.cast_unsigned(), |word, _| Some(word.cast_signed());
    f64: |value| value.to_bits(), |word, _| Some(f64::from_bits(word));
    bool: |value| value.into(), |word, _| (word <= 1).then_some(word == 1);
    Duration: |value| value.as_nanos() as Word, |word, _| Some(Duration::from_nanos(word));
    Timestamp: |value| value.nanos(), |word, _| Some(Timestamp::from_nanos(word));
    Ticks: |value| value.0, |word, origin| origin.ticks(word);
    &'static Site: |site| address_of(site), |word, origin| origin.site(word);
    MemoryAction: |action| action as Word, |word, _| MemoryAction::ALL.get(word as usize).copied();
    LaunchKind: |kind| kind as Word, |word, _| {
        let kinds = [LaunchKind::Kernel, LaunchKind::Graph, LaunchKind::Transfer];
        kinds.into_iter().find(|&kind| kind as Word == word)
    };
}

codec!(struct RegionId { thread, serial });
codec!(enum Source { 0 => Counter, 1 => Boot });

impl<T: Codec> Codec for Option<T> {
    #[inline]
    fn put(&self, out: &mut impl FnMut(Word)) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    #[inline]
    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self> {
        match bool::take(words, origin)? {
            true => T::take(words, origin).map(Some),
            false => Some(None),
        }
    }
}

impl<A: Codec, B: Codec> Codec for (A, B) {
    #[inline]
    fn put(&self, out: &mut impl FnMut(Word)) {
        self.0.put(out);
        self.1.put(out);
    }

    #[inline]
    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self> {
        Some((A::take(words, origin)?, B::take(words, origin)?))
    }
}

impl<T: Codec> Codec for [T; 3] {
    fn put(&self, out: &mut impl FnMut(Word)) {
        self.iter().for_each(|item| item.put(out));
    }

    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self> {
        let mut next = || T::take(words, origin);
        Some([next()?, next()?, next()?])
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn put(&self, out: &mut impl FnMut(Word)) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self> {
        let len = usize::take(words, origin)?;
        (0..len).map(|_| T::take(words, origin)).collect()
    }
}

impl Codec for Cow<'_, [u8]> {
    fn put(&self, out: &mut impl FnMut(Word)) {
        self.len().put(out);
        words_of(self).for_each(out);
    }

    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self> {
        let len = usize::take(words, origin)?;
        let mut bytes = bytes_of(words.split_off(..len.div_ceil(size_of::<Word>()))?);
        bytes.truncate(len);
        Some(bytes.into())
    }
}

impl Codec for Cow<'_, str> {
    fn put(&self, out: &mut impl FnMut(Word)) {
        Cow::from(self.as_bytes()).put(out);
    }

    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self> {
        let bytes = Cow::<[u8]>::take(words, origin)?.into_owned();
        String::from_utf8(bytes).ok().map(Cow::from)
    }
}

/// Packed, as a rank can send millions a second. No rank or tag is as high as `u32::MAX`.
impl Codec for Message {
    #[inline(always)]
    fn put(&self, out: &mut impl FnMut(Word)) {
        let pair = |high: u32, low: u32| Word::from(high) << 32 | Word::from(low);
        out(self.sequence << 16 | (self.kind as Word) << 8 | self.stage as Word);
        out(pair(self.communicator, self.ranks));
        out(pair(
            self.peer.unwrap_or(u32::MAX),
            self.tag.unwrap_or(u32::MAX),
        ));
        out(self.bytes);
    }

    #[inline]
    fn take(words: &mut &[Word], _: &impl Origin) -> Option<Self> {
        let &[head, group, envelope, bytes] = words.split_off(..4)?.first_chunk()?;
        let known = |half: Word| Some(half as u32).filter(|&number| number != u32::MAX);
        let kind = *MessageKind::ALL.get(usize::from((head >> 8) as u8))?;
        let mut message = Self::new(kind, (group >> 32) as u32, bytes);
        message.stage = *Stage::ALL.get(usize::from(head as u8))?;
        (message.sequence, message.ranks) = (head >> 16, group as u32);
        (message.peer, message.tag) = (known(envelope >> 32), known(envelope));
        Some(message)
    }
}

impl Codec for Losses {
    fn put(&self, out: &mut impl FnMut(Word)) {
        Loss::ALL.iter().for_each(|&loss| out(self[loss]));
    }

    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self> {
        let mut losses = Self::default();
        for &loss in Loss::ALL {
            losses[loss] = u64::take(words, origin)?;
        }
        Some(losses)
    }
}

/// The last word is padded with zeroes.
pub(crate) fn words_of(bytes: &[u8]) -> impl Iterator<Item = Word> {
    let (whole, rest) = bytes.as_chunks();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|at| *rest.get(at).unwrap_or(&0)));
    whole.iter().copied().chain(last).map(Word::from_ne_bytes)
}

pub(crate) fn bytes_of(words: &[Word]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Sample<'a> = (Vec<Option<RegionId>>, (Cow<'a, str>, [u32; 3]));

    #[test]
    fn a_value_comes_back_whole_or_not_at_all() {
        let ids = vec![None, Some(RegionId::default())];
        let sample: Sample<'_> = (ids, ("nine bytes".into(), [1, 2, u32::MAX]));
        let words = sample.to_words();
        assert_eq!(Sample::from_words(&words), Some(sample));
        assert!((0..words.len()).all(|len| Sample::from_words(&words[..len]).is_none()));
        assert_eq!(Sample::from_words(&[Word::MAX, 0, 0]), None);
    }
}
