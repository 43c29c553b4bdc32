//! Splits one event into the fields that are used, without copying or converting any.
//!
//! It is not serde's parser, since Kineto does not always write JSON: a bandwidth can be a bare
//! `inf`, and a name can have control characters or a stray backslash.

use std::borrow::Cow;

use crate::import::walker::Unscanned::{self, Incomplete, Invalid};

/// The text of a JSON value. It is empty if the member is missing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Raw<'a>(pub(super) &'a [u8]);

macro_rules! members {
    ($(#[$doc:meta])* $object:ident { $($field:ident: $($key:literal)|+,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Default)]
        pub(super) struct $object<'a> {
            $(pub(super) $field: Raw<'a>,)*
        }

        impl<'a> $object<'a> {
            #[inline]
            fn set(&mut self, key: &[u8], value: Raw<'a>) {
                match key {
                    $($($key)|+ => self.$field = value,)*
                    _ => {}
                }
            }
        }
    };
}

members! {
    /// The members that Chrome's format defines.
    Fields {
        phase: b"ph",
        category: b"cat",
        name: b"name",
        pid: b"pid",
        tid: b"tid",
        start: b"ts",
        duration: b"dur",
    }
}

members! {
    /// The members of `args`.
    Args {
        name: b"name",
        id: b"External id",
        shapes: b"Input Dims" | b"Input dims",
        types: b"Input type",
        values: b"Concrete Inputs",
        sequence: b"Sequence number",
        forward_thread: b"Fwd thread id",
        correlation: b"correlation",
        device: b"device" | b"Device Id" | b"inDevice",
        device_type: b"Device Type",
        stream: b"stream",
        grid: b"grid",
        block: b"block",
        shared_bytes: b"shared memory",
        registers: b"registers per thread",
        graph: b"graph id",
        graph_node: b"graph node id",
        bytes: b"bytes" | b"Bytes",
        address: b"Addr",
        allocated: b"Total Allocated",
        reserved: b"Total Reserved",
    }
}

#[derive(Debug, Default)]
pub(super) struct TraceEvent<'a> {
    pub(super) fields: Fields<'a>,
    pub(super) args: Args<'a>,
}

impl<'a> TraceEvent<'a> {
    /// Reads the object that `text` starts with, and returns its length.
    pub(super) fn parse(&mut self, text: &'a [u8]) -> Result<usize, Unscanned> {
        let mut scanner = Scanner { text, position: 0 };
        scanner.object(|scanner, key| {
            if key == b"args" && scanner.peek()? == b'{' {
                return scanner.object(|scanner, key| {
                    self.args.set(key, scanner.value()?);
                    Ok(())
                });
            }
            self.fields.set(key, scanner.value()?);
            Ok(())
        })?;
        Ok(scanner.position)
    }
}

struct Scanner<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Scanner<'a> {
    #[inline]
    fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &[u8]) -> Result<(), Unscanned>,
    ) -> Result<(), Unscanned> {
        self.expect(b'{', "expected an event")?;
        loop {
            match self.peek()? {
                b'}' => break,
                b',' => self.position += 1,
                b'"' => {
                    let key = self.string()?;
                    self.expect(b':', "expected `:` in an event")?;
                    member(self, key)?;
                }
                _ => return Err(Invalid("expected a key in an event")),
            }
        }
        self.position += 1;
        Ok(())
    }

    #[inline]
    fn expect(&mut self, wanted: u8, message: &'static str) -> Result<(), Unscanned> {
        if self.peek()? != wanted {
            return Err(Invalid(message));
        }
        self.position += 1;
        Ok(())
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Result<u8, Unscanned> {
        loop {
            match *self.text.get(self.position).ok_or(Incomplete)? {
                ..=b' ' => self.position += 1,
                byte => return Ok(byte),
            }
        }
    }

    /// The text between the quotes.
    #[inline]
    fn string(&mut self) -> Result<&'a [u8], Unscanned> {
        let start = self.position + 1;
        let mut end = start;
        loop {
            let rest = self.text.get(end..).ok_or(Incomplete)?;
            end += memchr::memchr2(b'"', b'\\', rest).ok_or(Incomplete)?;
            if self.text[end] == b'"' {
                self.position = end + 1;
                return Ok(&self.text[start..end]);
            }
            end += 2;
        }
    }

    #[inline]
    fn value(&mut self) -> Result<Raw<'a>, Unscanned> {
        let first = self.peek()?;
        let start = self.position;
        match first {
            b'"' => _ = self.string()?,
            b'[' | b'{' => self.nested()?,
            _ => {
                let is_end = |byte: &u8| matches!(byte, 0..=b' ' | b',' | b'}');
                let len = self.text[start..].iter().position(is_end);
                self.position += len.ok_or(Incomplete)?;
            }
        }
        Ok(Raw(&self.text[start..self.position]))
    }

    fn nested(&mut self) -> Result<(), Unscanned> {
        let mut depth = 0_usize;
        loop {
            match self.text.get(self.position).ok_or(Incomplete)? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            self.position += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }
}

impl<'a> Raw<'a> {
    /// A string's bytes, still escaped, or the text of any other value.
    #[inline]
    pub(super) fn bytes(self) -> &'a [u8] {
        match self.0 {
            [b'"', inside @ .., b'"'] => inside,
            other => other,
        }
    }

    pub(super) fn text(self) -> Cow<'a, str> {
        let has_escapes = memchr::memchr(b'\\', self.0).is_some();
        let unescaped = has_escapes.then(|| serde_json::from_slice(self.0).ok());
        match (unescaped.flatten(), str::from_utf8(self.bytes())) {
            (Some(text), _) => Cow::Owned(text),
            (None, text) => Cow::Borrowed(text.unwrap_or_default()),
        }
    }

    #[inline]
    pub(super) fn unsigned(self) -> Option<u64> {
        digits(self.bytes())
    }

    #[inline]
    pub(super) fn signed(self) -> Option<i64> {
        match self.bytes() {
            [b'-', magnitude @ ..] => 0_i64.checked_sub_unsigned(digits(magnitude)?),
            magnitude => digits(magnitude)?.try_into().ok(),
        }
    }

    /// Microseconds as nanoseconds. A float would lose digits of a time since 1970.
    pub(super) fn nanos(self) -> Option<u64> {
        let mut parts = self.bytes().splitn(2, |&byte| byte == b'.');
        let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
        let Some(whole) = digits(whole).filter(|_| fraction.iter().all(u8::is_ascii_digit)) else {
            let micros: f64 = self.text().parse().ok()?;
            return (0.0..1e16)
                .contains(&micros)
                .then(|| (micros * 1e3).round() as u64);
        };
        let digit = |place| {
            fraction
                .get(place)
                .map_or(0, |&it: &u8| u64::from(it - b'0'))
        };
        // A tool that saved the trace again may have turned .300 into .2999999.
        let fraction = 100 * digit(0) + 10 * digit(1) + digit(2) + u64::from(digit(3) >= 5);
        whole.checked_mul(1000)?.checked_add(fraction)
    }

    /// A grid or a block.
    pub(super) fn size(self) -> Option<[u64; 3]> {
        let inside = self.0.strip_prefix(b"[")?.strip_suffix(b"]")?;
        let mut sizes = inside.split(|&byte| byte == b',');
        let mut next = || digits(sizes.next()?.trim_ascii());
        Some([next()?, next()?, next()?])
    }
}

#[inline]
fn digits(text: &[u8]) -> Option<u64> {
    let append = |number: u64, &byte: &u8| {
        let digit = char::from(byte).to_digit(10)?;
        number.checked_mul(10)?.checked_add(digit.into())
    };
    text.iter().try_fold(0, append).filter(|_| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENT: &str = r#"{"name": "a\"}é", "x": [{"]": 1}], "ts":1682725899062838.25,
        "args": {"GB/s": inf, "name": "C:\dir", "grid": [2, 3,4]}, "dur": 1e3}"#;

    #[test]
    fn fields_are_exact_also_where_the_text_is_not_json() {
        let mut event = TraceEvent::default();
        assert_eq!(event.parse(EVENT.as_bytes()), Ok(EVENT.len()));
        assert_eq!(event.fields.name.text(), "a\"}é");
        assert_eq!(event.fields.start.nanos(), Some(1_682_725_899_062_838_250));
        assert_eq!(event.fields.duration.nanos(), Some(1_000_000));
        assert_eq!(event.args.name.text(), r"C:\dir");
        assert_eq!(event.args.grid.size(), Some([2, 3, 4]));
        assert_eq!(Raw(b"7.2999999").nanos(), Some(7300));
        assert_eq!(Raw(b"-1.5").nanos(), None);
    }

    #[test]
    fn an_event_that_is_cut_anywhere_is_incomplete() {
        for len in 0..EVENT.len() {
            let parsed = TraceEvent::default().parse(&EVENT.as_bytes()[..len]);
            assert_eq!(parsed, Err(Incomplete), "{len}");
        }
    }
}
