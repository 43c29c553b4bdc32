//! The numbers and strings that records are made of.

use std::{hint, slice};

use crate::model::{RegionId, Timestamp};

/// Longer text is cut, so that one name cannot swell a segment without bound.
const MAX_TEXT_LEN: usize = 1 << 20;

/// A smaller number takes at most two bytes.
pub(super) const SHORT: u64 = 1 << 14;

/// The bytes are invalid or truncated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Malformed;

/// An enum with a fixed number for each variant. No number may ever change.
pub(super) trait Coded: Sized {
    fn code(self) -> u64;
    fn from_code(code: u64) -> Option<Self>;
}

/// Assigns codes to an enum's variants. With `enum`, it also declares the enum.
macro_rules! codes {
    ($visibility:vis enum $name:ident { $($variant:ident = $code:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name { $($variant),* }
        codes!($name { $($variant = $code),* });
    };
    ($name:ident { $($variant:ident = $code:literal),* $(,)? }) => {
        impl Coded for $name {
            fn code(self) -> u64 {
                match self { $(Self::$variant => $code),* }
            }

            #[inline(always)]
            fn from_code(code: u64) -> Option<Self> {
                #[cfg(test)]
                $crate::capture::tests::kept::note_code(
                    stringify!($name),
                    &[$(($code, stringify!($variant))),*],
                    code,
                );
                match code { $($code => Some(Self::$variant),)* _ => None }
            }
        }
    };
}
pub(super) use codes;

/// Appends values to a block.
pub(super) trait Put {
    fn number(&mut self, value: impl Into<u64>);
    /// The same as `number`, and inlined for up to two bytes.
    fn short_number(&mut self, value: u64);
    /// Writes up to four numbers in one go. Each must be below [`SHORT`].
    fn short_numbers<const N: usize>(&mut self, values: [u64; N]);
    fn float(&mut self, value: f64);
    fn text(&mut self, text: &str);

    /// Writes `value` as a difference from `previous`, and updates `previous`.
    fn delta(&mut self, previous: &mut u64, value: u64) {
        self.signed(value.wrapping_sub(*previous).cast_signed());
        *previous = value;
    }

    /// Writes a counter's value, which is usually a whole number.
    fn quantity(&mut self, value: f64) {
        let whole = value as u64 & (u64::MAX >> 1);
        if (whole as f64).to_bits() == value.to_bits() {
            self.number(whole << 1);
        } else {
            self.number(1u8);
            self.float(value);
        }
    }

    fn signed(&mut self, value: i64) {
        self.number(((value << 1) ^ (value >> 63)).cast_unsigned());
    }

    /// Writes the start as a difference from `previous`, and then the duration.
    fn interval(&mut self, previous: &mut u64, start: Timestamp, end: Timestamp) {
        self.delta(previous, start.nanos());
        self.number(end.nanos_since(start));
    }

    fn region_id(&mut self, id: RegionId) {
        self.number(id.thread);
        self.number(id.serial);
    }

    fn optional(&mut self, value: Option<impl Into<u64>>) {
        self.number(value.is_some());
        if let Some(value) = value {
            self.number(value);
        }
    }
}

impl Put for Vec<u8> {
    #[inline(always)]
    fn number(&mut self, value: impl Into<u64>) {
        put_number(self, value.into());
    }

    #[inline(always)]
    fn short_number(&mut self, value: u64) {
        match value {
            ..0x80 => self.push(value as u8),
            0x80..SHORT => self.extend_from_slice(&[value as u8 | 0x80, (value >> 7) as u8]),
            _ => put_number(self, value),
        }
    }

    #[inline(always)]
    fn short_numbers<const N: usize>(&mut self, values: [u64; N]) {
        const { assert!(2 * N <= size_of::<u64>()) };
        debug_assert!(values.iter().all(|&value| value < SHORT));
        if values.iter().fold(0, |all, value| all | value) < 0x80 {
            return self.extend_from_slice(&values.map(|value| value as u8));
        }
        // Without branches, as a time is often about as likely to take one byte as two.
        let (mut bytes, mut len) = (0, N);
        for value in values.into_iter().rev() {
            let is_long = value >= 0x80;
            let long = bytes << 16 | (value + (value & !0x7f)) | 0x80;
            bytes = hint::select_unpredictable(is_long, long, bytes << 8 | value);
            len += usize::from(is_long);
        }
        let end = self.len() + len;
        self.extend_from_slice(&u64::to_le_bytes(bytes));
        self.truncate(end);
    }

    fn float(&mut self, value: f64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn text(&mut self, text: &str) {
        let len = (0..=text.len().min(MAX_TEXT_LEN)).rfind(|&len| text.is_char_boundary(len));
        let len = len.unwrap_or(0);
        self.number(len as u64);
        self.extend_from_slice(&text.as_bytes()[..len]);
    }
}

/// Not inlined, as every field of every record calls it.
#[inline(never)]
fn put_number(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Reads values from the front of a block or record.
///
/// The reader is linked into every recording program, so only a [`HotCursor`] inlines its decoding.
#[derive(Debug)]
pub(super) struct Cursor<'a, const IS_HOT: bool = false>(slice::Iter<'a, u8>);

/// For the most frequent records.
pub(super) type HotCursor<'a> = Cursor<'a, true>;

impl<'a, const IS_HOT: bool> Cursor<'a, IS_HOT> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.iter())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.0.as_slice()
    }

    /// Runs `read` on `bytes`, and returns whether it consumed them all.
    #[inline(always)]
    pub(super) fn read_whole<E>(
        bytes: &'a [u8],
        read: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<bool, E> {
        Self::inlined_if_hot(
            #[inline(always)]
            || {
                let mut fields = Self::new(bytes);
                read(&mut fields).map(|()| fields.is_empty())
            },
        )
    }

    #[inline(always)]
    fn inlined_if_hot<T>(work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        fn not_inlined<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if IS_HOT { work() } else { not_inlined(work) }
    }

    #[inline(always)]
    pub(super) fn number(&mut self) -> Result<u64, Malformed> {
        Self::inlined_if_hot(
            #[inline(always)]
            || self.any_number(),
        )
    }

    #[inline(always)]
    fn any_number(&mut self) -> Result<u64, Malformed> {
        let low = u64::from(*self.0.next().ok_or(Malformed)?);
        if low < 0x80 {
            return Ok(low);
        }
        let high = u64::from(*self.0.next().ok_or(Malformed)?);
        let value = low - 0x80 + (high << 7);
        if high < 0x80 {
            return Ok(value);
        }
        let (higher, rest) = long_number(self.0.as_slice())?;
        self.0 = rest.iter();
        Ok(value - (0x80 << 7) + (higher << 14))
    }

    /// As [`number`](Self::number), but branch-free for up to four bytes. It suits time deltas,
    /// whose lengths the CPU cannot predict.
    #[inline(always)]
    fn irregular_number(&mut self) -> Result<u64, Malformed> {
        let bytes = self.0.as_slice();
        let word = bytes
            .first_chunk()
            .map_or(u32::MAX, |&it| u32::from_le_bytes(it));
        let last_bytes = !word & 0x8080_8080;
        if !IS_HOT || last_bytes == 0 {
            return self.number();
        }
        self.0 = bytes[last_bytes.trailing_zeros() as usize / 8 + 1..].iter();
        let word = word & (last_bytes ^ (last_bytes - 1));
        let pairs = word & 0x007f_007f | (word & 0x7f00_7f00) >> 1;
        Ok((pairs & 0xffff | pairs >> 16 << 14).into())
    }

    /// A number that must fit `T`.
    #[inline(always)]
    pub(super) fn narrow<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        self.number()?.try_into().or(Err(Malformed))
    }

    pub(super) fn flag(&mut self) -> Result<bool, Malformed> {
        Ok(self.number()? != 0)
    }

    pub(super) fn time(&mut self) -> Result<Timestamp, Malformed> {
        self.number().map(Timestamp::from_nanos)
    }

    #[inline(always)]
    pub(super) fn signed(&mut self) -> Result<i64, Malformed> {
        self.number().map(unzigzag)
    }

    #[inline(always)]
    pub(super) fn delta(&mut self, previous: &mut u64) -> Result<u64, Malformed> {
        *previous = previous.wrapping_add_signed(self.signed()?);
        Ok(*previous)
    }

    /// A time, as a difference from `previous`.
    #[inline(always)]
    pub(super) fn time_delta(&mut self, previous: &mut u64) -> Result<Timestamp, Malformed> {
        *previous = previous.wrapping_add_signed(unzigzag(self.irregular_number()?));
        Ok(Timestamp::from_nanos(*previous))
    }

    /// A start, as a difference from `previous`, and a duration.
    #[inline(always)]
    pub(super) fn interval(&mut self, previous: &mut u64) -> Result<[Timestamp; 2], Malformed> {
        let start = self.time_delta(previous)?;
        Ok([start, start.saturating_add_nanos(self.number()?)])
    }

    pub(super) fn optional<T: TryFrom<u64>>(&mut self) -> Result<Option<T>, Malformed> {
        self.flag()?.then(|| self.narrow()).transpose()
    }

    pub(super) fn region_id(&mut self) -> Result<RegionId, Malformed> {
        let (thread, serial) = (self.narrow()?, self.number()?);
        Ok(RegionId { thread, serial })
    }

    pub(super) fn float(&mut self) -> Result<f64, Malformed> {
        let (bytes, rest) = self.0.as_slice().split_first_chunk().ok_or(Malformed)?;
        self.0 = rest.iter();
        Ok(f64::from_le_bytes(*bytes))
    }

    pub(super) fn quantity(&mut self) -> Result<f64, Malformed> {
        match self.number()? {
            even if even & 1 == 0 => Ok((even >> 1) as f64),
            _ => self.float(),
        }
    }

    /// A length, and that many bytes.
    #[inline(always)]
    pub(super) fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.narrow()?;
        let (bytes, rest) = self.0.as_slice().split_at_checked(len).ok_or(Malformed)?;
        self.0 = rest.iter();
        Ok(bytes)
    }

    pub(super) fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).or(Err(Malformed))
    }

    /// A count, and that many items. The count is untrusted, so nothing is reserved.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        (0..self.number()?).map(|_| item(self)).collect()
    }
}

#[inline(always)]
fn unzigzag(value: u64) -> i64 {
    (value >> 1).cast_signed() ^ -(value & 1).cast_signed()
}

/// Reads a number's bytes after the first two, and returns the rest of `bytes`.
#[cold]
#[inline(never)]
fn long_number(bytes: &[u8]) -> Result<(u64, &[u8]), Malformed> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().enumerate().take(8) {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Ok((value, &bytes[index + 1..]));
        }
    }
    Err(Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_survive_at_their_extremes() {
        let numbers = [0, 127, 128, u64::MAX];
        let mut bytes = Vec::new();
        let mut previous = 0;
        for number in numbers {
            bytes.number(number);
            bytes.delta(&mut previous, !number);
        }
        bytes.signed(i64::MIN);

        let mut cursor = HotCursor::new(&bytes);
        let mut previous = 0;
        for number in numbers {
            assert_eq!(cursor.number(), Ok(number));
            assert_eq!(cursor.delta(&mut previous), Ok(!number));
        }
        assert_eq!(cursor.signed(), Ok(i64::MIN));
        assert_eq!(cursor.number(), Err(Malformed));
    }

    #[test]
    fn both_ways_of_reading_a_number_agree_at_every_length() {
        for bits in 0..64 {
            for number in [
                1 << bits,
                (1 << bits) - 1,
                0x5a5a_5a5a_5a5a_5a5a_u64 >> bits,
            ] {
                for after in [&[][..], &[0xff; 4], &[0; 4]] {
                    let mut bytes = Vec::new();
                    bytes.number(number);
                    bytes.extend(after);
                    for read in [HotCursor::number, HotCursor::irregular_number] {
                        let mut cursor = HotCursor::new(&bytes);
                        assert_eq!(
                            (read(&mut cursor), cursor.0.as_slice()),
                            (Ok(number), after)
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn overlong_text_is_cut_between_characters() {
        let mut bytes = Vec::new();
        bytes.text(&"€".repeat(MAX_TEXT_LEN));
        assert_eq!(
            HotCursor::new(&bytes).text().unwrap().len(),
            MAX_TEXT_LEN / 3 * 3
        );
    }
}
