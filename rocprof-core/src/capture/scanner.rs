//! Finds the blocks in a stream of bytes.

use std::io::{self, Read};
use std::mem;

use super::block::{HEADER_LEN, Header, SEGMENT, SYNC, is_capture};
use crate::Error;
use crate::FORMAT_VERSION;

const MAX_PAYLOAD_LEN: usize = 256 << 20;
/// An input with no block within this many bytes is not a capture.
const SEARCH_LIMIT: u64 = 4 << 20;
const READ_LEN: usize = 64 << 10;

/// A block with a valid checksum, or a truncated last block.
pub(super) struct ScannedBlock<'a> {
    pub(super) kind: u8,
    pub(super) offset: u64,
    pub(super) payload: &'a [u8],
    /// The input ends inside it, so its payload is short and unchecked.
    pub(super) is_cut: bool,
    /// An export wrote it.
    pub(super) is_converted: bool,
}

/// Finds the blocks of an input, and skips any bytes between them.
pub(super) struct Scanner<R> {
    input: R,
    /// Never shortened, so that it need not be zeroed again.
    buffer: Vec<u8>,
    /// How much of `buffer` has been read into.
    filled: usize,
    /// How much of `buffer` has been dealt with.
    consumed: usize,
    /// Where in the input `buffer` starts.
    buffer_offset: u64,
    found_header: bool,
    /// What reading past `filled` has given.
    failure: Option<io::Error>,
}

impl<R: Read> Scanner<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            input,
            buffer: vec![0; 2 * READ_LEN],
            filled: 0,
            consumed: 0,
            buffer_offset: 0,
            found_header: false,
            failure: None,
        }
    }

    /// Where the search for the next block starts.
    pub(super) fn offset(&self) -> u64 {
        self.buffer_offset + self.consumed as u64
    }

    pub(super) fn bytes_read(&self) -> u64 {
        self.buffer_offset + self.filled as u64
    }

    pub(super) fn next_block(&mut self) -> Result<Option<ScannedBlock<'_>>, Error> {
        while let Some(header) = self.next_header()? {
            let len = HEADER_LEN + header.len;
            let is_cut = !self.fill(len)?;
            let payload = self.consumed + HEADER_LEN..self.filled.min(self.consumed + len);
            if is_cut || crc32fast::hash(&self.buffer[payload.clone()]) == header.checksum {
                let offset = self.offset();
                self.consumed = payload.end;
                let payload = &self.buffer[payload];
                return Ok(Some(ScannedBlock {
                    kind: header.kind,
                    offset,
                    payload,
                    is_cut,
                    is_converted: header.is_converted,
                }));
            }
            self.consumed += HEADER_LEN;
        }
        Ok(None)
    }

    /// Shows `visit` the start of each segment from the next block on, until it returns a value,
    /// `limit` bytes have been passed, or there is damage. Nothing is consumed.
    pub(super) fn look_ahead<T>(
        &mut self,
        limit: usize,
        mut visit: impl FnMut(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let mut passed = 0;
        while passed < limit && self.fill_ahead(passed + HEADER_LEN)? {
            let header = Header::parse(&self.buffer[self.consumed + passed..self.filled])?;
            let start = passed + HEADER_LEN;
            passed = start + Some(header.len).filter(|&len| len <= MAX_PAYLOAD_LEN)?;
            let is_cut = !self.fill_ahead(passed)?;
            let payload =
                &self.buffer[self.consumed + start..self.filled.min(self.consumed + passed)];
            if !is_cut && crc32fast::hash(payload) != header.checksum {
                break;
            }
            if let Some(found) = (header.kind == SEGMENT).then(|| visit(payload)).flatten() {
                return Some(found);
            }
        }
        None
    }

    /// A failure is kept for when the blocks before it have been read.
    fn fill_ahead(&mut self, len: usize) -> Option<bool> {
        (self.fill(len).map_err(|error| self.failure = Some(error))).ok()
    }

    fn next_header(&mut self) -> Result<Option<Header>, Error> {
        while self.fill(HEADER_LEN)? {
            let rest = &self.buffer[self.consumed..self.filled];
            match Header::parse(rest) {
                Some(Header { version, .. }) if version > FORMAT_VERSION => {
                    return Err(Error::LaterFormat { found: version });
                }
                Some(header) if header.len <= MAX_PAYLOAD_LEN => {
                    self.found_header = true;
                    return Ok(Some(header));
                }
                _ => self.consumed += 1 + rest[1..].iter().take_while(|&&b| b != SYNC[0]).count(),
            }
            if !self.found_header && self.offset() > SEARCH_LIMIT {
                break;
            }
        }
        if self.found_header {
            Ok(None)
        } else if self.offset() == 0
            && (self.filled == 0 || is_capture(&self.buffer[..self.filled]))
        {
            Err(Error::Empty)
        } else {
            Err(Error::NotACapture)
        }
    }

    /// Reads until `len` bytes are waiting. False if the input ends first.
    fn fill(&mut self, len: usize) -> io::Result<bool> {
        if self.filled - self.consumed < len {
            self.buffer.copy_within(self.consumed..self.filled, 0);
            self.buffer_offset = self.offset();
            self.filled -= mem::take(&mut self.consumed);
        }
        while self.filled - self.consumed < len {
            self.failure.take().map_or(Ok(()), Err)?;
            // Grow with the bytes actually read: the header's length is untrusted.
            let end = self.filled + READ_LEN;
            self.buffer.resize(self.buffer.len().max(end), 0);
            match self.input.read(&mut self.buffer[self.filled..end]) {
                Ok(0) => return Ok(false),
                Ok(read) => self.filled += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}
