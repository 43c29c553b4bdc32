//! A minimal protobuf writer that appends in place. Building a message tree for each event would
//! cost more than the rest of the export.

pub(super) trait Protobuf {
    fn varint_field(&mut self, field: u32, value: u64);
    fn fixed_field(&mut self, field: u32, value: u64);
    fn text_field(&mut self, field: u32, text: &str);
    /// A length-delimited field, whose contents `body` appends.
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self));
}

const VARINT: u32 = 0;
const FIXED_64: u32 = 1;
const DELIMITED: u32 = 2;

impl Protobuf for Vec<u8> {
    #[inline(always)]
    fn varint_field(&mut self, field: u32, value: u64) {
        match value {
            ..0x80 => tag_and_byte(self, field << 3 | VARINT, value as u8),
            _ => long_varint_field(self, field << 3 | VARINT, value),
        }
    }

    #[inline(always)]
    fn fixed_field(&mut self, field: u32, value: u64) {
        let [first, rest @ ..] = value.to_le_bytes();
        tag_and_byte(self, field << 3 | FIXED_64, first);
        self.extend_from_slice(&rest);
    }

    fn text_field(&mut self, field: u32, text: &str) {
        self.message(field, |out| out.extend_from_slice(text.as_bytes()));
    }

    #[inline(always)]
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        tag_and_byte(self, field << 3 | DELIMITED, 0);
        let length_at = self.len() - 1;
        body(self);
        match self.len() - length_at - 1 {
            short @ ..0x80 => self[length_at] = short as u8,
            long => widen_length(self, length_at, long),
        }
    }
}

#[cold]
fn widen_length(out: &mut Vec<u8>, at: usize, length: usize) {
    let mut encoded = Vec::new();
    varint(&mut encoded, length as u64);
    out.splice(at..=at, encoded);
}

/// A tag of up to two bytes, which is a constant wherever this is inlined, and one byte more.
#[inline(always)]
fn tag_and_byte(out: &mut Vec<u8>, tag: u32, byte: u8) {
    match tag {
        ..0x80 => out.extend_from_slice(&[tag as u8, byte]),
        _ => out.extend_from_slice(&[tag as u8 | 0x80, (tag >> 7) as u8, byte]),
    }
}

#[inline(always)]
fn long_varint_field(out: &mut Vec<u8>, tag: u32, value: u64) {
    tag_and_byte(out, tag, value as u8 | 0x80);
    varint(out, value >> 7);
}

/// Encodes up to eight bytes at once, as one word.
#[inline(never)]
fn varint(out: &mut Vec<u8>, mut value: u64) {
    if value < 0x80 {
        return out.push(value as u8);
    }
    while value >> 56 != 0 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    let halves = value & 0x0fff_ffff | value >> 28 << 32;
    let quarters = halves & 0x3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
    let bytes = quarters & 0x007f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
    let continued = bytes.checked_ilog2().unwrap_or(0) / 8;
    let flags = 0x8080_8080_8080_8080 & ((1 << (8 * continued)) - 1);
    let end = out.len() + continued as usize + 1;
    out.extend_from_slice(&(bytes | flags).to_le_bytes());
    out.truncate(end);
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
