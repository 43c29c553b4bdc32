//! A minimal protobuf writer that appends in place. Building a message tree for each event would
//! cost more than the rest of the export.

pub(super) trait Protobuf {
    /// Appends a few numeric fields, with one check of the capacity for all of them.
    fn fields<T>(&mut self, body: impl FnOnce(&mut Fields<'_>) -> T) -> T;
    /// Ends a message whose contents are all that was appended since it was opened.
    fn close(&mut self, message: OpenMessage);
    fn text_field(&mut self, field: u32, text: &str);

    #[inline(always)]
    fn varint_field(&mut self, field: u32, value: u64) {
        self.fields(|out| out.varint(field, value));
    }

    /// A length-delimited field, whose contents `body` appends.
    #[inline(always)]
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        let message = self.fields(|out| out.open(field));
        body(self);
        self.close(message);
    }
}

const VARINT: u32 = 0;
const FIXED_64: u32 = 1;
const DELIMITED: u32 = 2;
/// What one call of [`Protobuf::fields`] may write, with the unused bytes of its last word. The
/// longest, an event's header with its name and category, takes up to 39 bytes.
const ROOM: usize = 48;

/// Where a message's length is to be written.
#[must_use]
pub(super) struct OpenMessage(usize);

/// Writes whole words into room at the end of a buffer, and keeps the bytes of each that count.
pub(super) struct Fields<'a> {
    room: &'a mut [u8; ROOM],
    start: usize,
    len: usize,
}

impl Fields<'_> {
    #[inline(always)]
    pub(super) fn varint(&mut self, field: u32, value: u64) {
        self.tag(field, VARINT);
        self.number(value);
    }

    #[inline(always)]
    pub(super) fn fixed(&mut self, field: u32, value: u64) {
        self.tag(field, FIXED_64);
        self.put(value, 8);
    }

    /// Begins a length-delimited field.
    #[inline(always)]
    pub(super) fn open(&mut self, field: u32) -> OpenMessage {
        self.tag(field, DELIMITED);
        self.put(0, 1);
        OpenMessage(self.start + self.len - 1)
    }

    /// It takes up to two bytes, and is a constant wherever this is inlined.
    #[inline(always)]
    fn tag(&mut self, field: u32, wire_type: u32) {
        self.number((field << 3 | wire_type).into());
    }

    #[inline(always)]
    fn number(&mut self, value: u64) {
        match value {
            ..0x80 => self.put(value, 1),
            0x80..0x4000 => self.put(value + (value & !0x7f) + 0x80, 2),
            0x4000..0x100_0000_0000_0000 => {
                let bytes = spread(value);
                let continued = (bytes | 1).ilog2() / 8;
                let flags = CONTINUED & ((1 << (8 * continued)) - 1);
                self.put(bytes | flags, continued as usize + 1);
            }
            _ => {
                self.put(spread(value & ((1 << 56) - 1)) | CONTINUED, 8);
                // The ninth byte's flag is the value's top bit, which is all that a tenth has.
                let top = value >> 63;
                self.put(value >> 56 | top << 8, 1 + top as usize);
            }
        }
    }

    #[inline(always)]
    fn put(&mut self, word: u64, len: usize) {
        self.room[self.len..self.len + 8].copy_from_slice(&word.to_le_bytes());
        self.len += len;
    }
}

/// The flag of each byte of a varint that says that another follows.
const CONTINUED: u64 = 0x8080_8080_8080_8080;

/// Puts each seven bits of a 56-bit `value` in a byte of their own.
#[inline(always)]
fn spread(value: u64) -> u64 {
    let halves = value & 0x0fff_ffff | value >> 28 << 32;
    let quarters = halves & 0x3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
    quarters & 0x007f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1
}

impl Protobuf for Vec<u8> {
    #[inline(always)]
    fn fields<T>(&mut self, body: impl FnOnce(&mut Fields<'_>) -> T) -> T {
        let start = self.len();
        self.extend_from_slice(&[0; ROOM]);
        let room = self.last_chunk_mut().expect("it was just appended");
        let mut fields = Fields {
            room,
            start,
            len: 0,
        };
        let result = body(&mut fields);
        let end = start + fields.len;
        self.truncate(end);
        result
    }

    #[inline(always)]
    fn close(&mut self, OpenMessage(length_at): OpenMessage) {
        match self.len() - length_at - 1 {
            short @ ..0x80 => self[length_at] = short as u8,
            long => widen_length(self, length_at, long),
        }
    }

    fn text_field(&mut self, field: u32, text: &str) {
        self.message(field, |out| out.extend_from_slice(text.as_bytes()));
    }
}

#[cold]
fn widen_length(out: &mut Vec<u8>, at: usize, length: usize) {
    let mut encoded = Vec::new();
    encoded.fields(|out| out.number(length as u64));
    out.splice(at..=at, encoded);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_varint_has_seven_bits_a_byte_at_every_length() {
        for shift in 0..64 {
            for value in [u64::MAX, 1 << 63, 0xa5c3_96e1_7b2d_48f0].map(|it| it >> shift) {
                let mut out = Vec::new();
                out.varint_field(17, value);
                let (last, earlier) = out[2..].split_last().unwrap();
                assert_eq!(out[..2], [0x88, 0x01]);
                assert!((1..0x80).contains(last) && earlier.iter().all(|byte| *byte >= 0x80));
                let groups = out[2..].iter().rev().map(|byte| u64::from(byte & 0x7f));
                assert_eq!(groups.fold(0, |sum, group| sum << 7 | group), value);
            }
        }
    }

    #[test]
    fn a_nested_length_widens_at_128_bytes() {
        let mut out = Vec::new();
        out.message(3, |out| out.varint_field(1, 150));
        assert_eq!(out, [0x1a, 3, 0x08, 0x96, 0x01]);

        out.clear();
        out.message(60, |out| out.text_field(2, &"x".repeat(126)));
        assert_eq!(out[..6], [0xe2, 0x03, 0x80, 0x01, 0x12, 126]);
        assert_eq!(out.len(), 6 + 126);
    }
}
