//! Walks the outer objects and arrays of a JSON text, and hands each record to serde as a slice.
//!
//! That needs memory for only one record, is twice as fast as serde's own reader, and keeps the
//! records of a truncated file.

use std::io::{self, Read};

use rocprof_core::Error;
use serde::de::DeserializeOwned;

use crate::import::{MAX_RECORD_LEN, too_long};

const READ_LEN: usize = if cfg!(test) { 3 } else { 256 << 10 };

#[derive(Debug)]
pub(super) enum Stop {
    /// The text is truncated.
    Cut,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) type Walked<T = ()> = Result<T, Stop>;

/// Why [`Walker::scan`] got no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unscanned {
    Incomplete,
    Invalid(&'static str),
}

pub(super) struct Walker<R> {
    input: R,
    /// What the text should be, for errors.
    format: &'static str,
    buffer: Vec<u8>,
    position: usize,
    /// Where in the text `buffer` starts.
    offset: u64,
    ended_early: bool,
}

impl<R: Read> Walker<R> {
    pub(super) fn new(input: R, format: &'static str) -> Self {
        Self {
            input,
            format,
            buffer: Vec::new(),
            position: 0,
            offset: 0,
            ended_early: false,
        }
    }

    /// Calls `member` with each key of an object. It must read or skip the value.
    pub(super) fn object(&mut self, mut member: impl FnMut(&mut Self, &str) -> Walked) -> Walked {
        self.sequence(*b"{}", |walker| {
            let key: String = walker.value()?;
            walker.expect(b':')?;
            member(walker, &key)
        })
    }

    /// Calls `element` at each element of an array. It must read or skip it.
    pub(super) fn array(&mut self, element: impl FnMut(&mut Self) -> Walked) -> Walked {
        self.sequence(*b"[]", element)
    }

    /// Parses each element of an array.
    pub(super) fn records<T: DeserializeOwned>(
        &mut self,
        mut take: impl FnMut(T) -> Result<(), Error>,
    ) -> Walked {
        self.array(|walker| Ok(take(walker.value()?)?))
    }

    pub(super) fn value<T: DeserializeOwned>(&mut self) -> Walked<T> {
        self.peek()?;
        loop {
            let rest = &self.buffer[self.position..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
            match values.next() {
                // A number at the end of the buffer may be incomplete.
                Some(Ok(value)) if values.byte_offset() < rest.len() => {
                    self.position += values.byte_offset();
                    return Ok(value);
                }
                Some(Err(error)) if !error.is_eof() => {
                    let message = error.to_string();
                    let (message, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
                    return Err(self.syntax_error(message));
                }
                _ => self.refill()?,
            }
        }
    }

    /// Reads a value with a parser of its own, which returns the length that it took.
    pub(super) fn scan<T>(
        &mut self,
        mut parse: impl FnMut(&[u8]) -> Result<(usize, T), Unscanned>,
    ) -> Walked<T> {
        loop {
            match parse(&self.buffer[self.position..]) {
                Ok((len, value)) => {
                    self.position += len;
                    return Ok(value);
                }
                Err(Unscanned::Incomplete) => self.refill()?,
                Err(Unscanned::Invalid(message)) => return Err(self.syntax_error(message)),
            }
        }
    }

    /// A number, or `None` for anything else, such as a bare `NaN` or `-Infinity`.
    pub(super) fn finite(&mut self) -> Walked<Option<f64>> {
        let is_negative = self.peek()? == b'-';
        self.position += usize::from(is_negative);
        if !self.peek()?.is_ascii_digit() {
            return self.skip().map(|()| None);
        }
        let magnitude: f64 = self.value()?;
        Ok(Some(if is_negative { -magnitude } else { magnitude }))
    }

    /// Skips a value of any size without validating it: rocprofv3 can write a bare `NaN`.
    pub(super) fn skip(&mut self) -> Walked {
        let (mut depth, mut in_string, mut is_escaped) = (0_u64, false, false);
        self.peek()?;
        loop {
            for &byte in &self.buffer[self.position..] {
                match (in_string, byte) {
                    (true, _) if is_escaped => is_escaped = false,
                    (true, b'\\') => is_escaped = true,
                    (_, b'"') => in_string = !in_string,
                    (false, b',' | b']' | b'}') if depth == 0 => return Ok(()),
                    (false, b'[' | b'{') => depth += 1,
                    (false, b']' | b'}') => depth -= 1,
                    _ => {}
                }
                self.position += 1;
            }
            self.refill()?;
        }
    }

    pub(super) fn is_at_array(&mut self) -> Walked<bool> {
        Ok(self.peek()? == b'[')
    }

    /// Reads to the end of the text, which also checks a compressed file's checksum.
    pub(super) fn finish(&mut self) -> Walked {
        match self.peek() {
            Ok(_) => Err(self.syntax_error("more text follows the document")),
            Err(Stop::Cut) if !self.ended_early => Ok(()),
            Err(stop) => Err(stop),
        }
    }

    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Walked,
    ) -> Walked {
        self.expect(open)?;
        while self.peek()? != close {
            item(self)?;
            if self.peek()? != close {
                self.expect(b',')?;
            }
        }
        self.expect(close)
    }

    fn expect(&mut self, wanted: u8) -> Walked {
        if self.peek()? != wanted {
            return Err(self.syntax_error(&format!("expected `{}`", char::from(wanted))));
        }
        self.position += 1;
        Ok(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Walked<u8> {
        loop {
            let rest = self.buffer[self.position..].trim_ascii_start();
            self.position = self.buffer.len() - rest.len();
            match rest.first() {
                Some(&byte) => return Ok(byte),
                None => self.refill()?,
            }
        }
    }

    fn refill(&mut self) -> Walked {
        self.buffer.drain(..self.position);
        self.offset += std::mem::take(&mut self.position) as u64;
        let kept = self.buffer.len();
        if kept >= MAX_RECORD_LEN {
            return Err(too_long(&format!("the record at byte {}", self.offset)).into());
        }
        let wanted = kept.max(READ_LEN).min(MAX_RECORD_LEN - kept);
        match (&mut self.input)
            .take(wanted as u64)
            .read_to_end(&mut self.buffer)
        {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.ended_early = true,
            Err(error) => return Err(Stop::Failed(error.into())),
            Ok(_) => {}
        }
        if self.buffer.len() == kept {
            return Err(Stop::Cut);
        }
        Ok(())
    }

    fn syntax_error(&self, message: &str) -> Stop {
        let at = self.offset + self.position as u64;
        let message = rocprof_core::text::OneLine::cut(message, 200);
        Error::invalid(format!("not {} at byte {at}: {message}", self.format)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(text: &str) -> (Vec<f64>, Walked) {
        let (mut walker, mut found) = (Walker::new(text.as_bytes(), "JSON"), Vec::new());
        let walked = walker.object(|walker, key| match key {
            "wanted" => walker.records(|number| {
                found.push(number);
                Ok(())
            }),
            _ => walker.skip(),
        });
        (found, walked.and_then(|()| walker.finish()))
    }

    const TEXT: &str = r#" {"a": ["]\\", {"\"}": NaN}], "wanted" : [123456, -2.5e3], "z": 1} "#;

    #[test]
    fn values_that_straddle_a_refill_are_whole() {
        for padding in 0..8 {
            let (found, walked) = numbers(&format!("{}{TEXT}", " ".repeat(padding)));
            assert_eq!(found, [123_456.0, -2500.0]);
            walked.unwrap();
        }
    }

    #[test]
    fn a_cut_anywhere_is_known_and_makes_no_false_value() {
        for len in 0..TEXT.trim_end().len() {
            let (found, walked) = numbers(&TEXT[..len]);
            assert!([123_456.0, -2500.0].starts_with(&found), "{found:?}");
            assert!(matches!(walked, Err(Stop::Cut)), "{len}: {walked:?}");
        }
    }
}
