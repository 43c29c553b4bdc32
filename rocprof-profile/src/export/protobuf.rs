//! The four protobuf wire types that a trace needs, appended in place: a message tree for each
//! event would cost more than all the rest of the export.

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
        varint(self, u64::from(field << 3 | VARINT));
        varint(self, value);
    }

    #[inline]
    fn fixed_field(&mut self, field: u32, value: u64) {
        varint(self, u64::from(field << 3 | FIXED_64));
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn text_field(&mut self, field: u32, text: &str) {
        self.message(field, |out| out.extend_from_slice(text.as_bytes()));
    }

    #[inline(always)]
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        varint(self, u64::from(field << 3 | DELIMITED));
        let length_at = self.len();
        self.push(0);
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

#[inline(always)]
fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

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
