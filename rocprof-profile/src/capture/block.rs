//! Blocks: the checksummed frames that a capture is a series of.

use std::io::{self, Read};

use super::FORMAT_VERSION;
use super::record::Coded;
use crate::Error;
use crate::model::{Ending, Timestamp};

/// Begins every block. The high byte and the line ending show a transfer in text mode.
const SYNC: [u8; 8] = *b"\x89RPROF\r\n";
pub(super) const HEADER_LEN: usize = 24;
const MAX_PAYLOAD_LEN: usize = 256 << 20;
/// An input with no block this near its start is taken for something else.
const SEARCH_LIMIT: u64 = 4 << 20;
const READ_LEN: usize = 64 << 10;

/// The length of a [`trailer`].
pub const TRAILER_LEN: usize = HEADER_LEN + 9;

pub(super) const SEGMENT: u8 = 1;
pub(super) const RECORDS: u8 = 2;
pub(super) const TRAILER: u8 = 3;

/// Whether a file that starts with `prefix` is a capture, though one of those bytes be damaged.
pub fn is_capture(prefix: &[u8]) -> bool {
    let differing = prefix
        .iter()
        .zip(SYNC)
        .filter(|&(&found, wanted)| found != wanted)
        .count();
    let is_cut_short = (1..SYNC.len()).contains(&prefix.len()) && differing == 0;
    is_cut_short || (prefix.len() >= SYNC.len() && differing <= 1)
}

/// The block that closes a file, and says why it ends.
pub fn trailer(ending: Ending, time: Timestamp) -> [u8; TRAILER_LEN] {
    let mut block = [0; TRAILER_LEN];
    block[HEADER_LEN] = ending.code() as u8;
    block[HEADER_LEN + 1..].copy_from_slice(&time.nanos().to_le_bytes());
    seal(&mut block, TRAILER);
    block
}

/// Whether `tail`, the last bytes of a file, shows that the file was closed.
pub fn ends_in_trailer(tail: &[u8; TRAILER_LEN]) -> bool {
    Header::parse(tail).is_some_and(|header| header.kind == TRAILER)
}

pub(super) fn parse_trailer(payload: &[u8]) -> Option<(Ending, Timestamp)> {
    let (&ending, time) = payload.split_first()?;
    let time = Timestamp::from_nanos(u64::from_le_bytes(*time.first_chunk()?));
    Some((Ending::from_code(ending.into()).unwrap_or_default(), time))
}

/// Fills in the header, for which `block` has room at its front.
pub(super) fn seal(block: &mut [u8], kind: u8) {
    let (header, payload) = block.split_at_mut(HEADER_LEN);
    header[..8].copy_from_slice(&SYNC);
    header[8..12].copy_from_slice(&[FORMAT_VERSION, kind, 0, 0]);
    header[12..16].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    header[16..20].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    let checksum = crc32fast::hash(&header[..20]);
    header[20..].copy_from_slice(&checksum.to_le_bytes());
}

/// A header has a checksum of its own, or a damaged length would pass for a cut file.
struct Header {
    version: u8,
    kind: u8,
    len: usize,
    checksum: u32,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; HEADER_LEN] = bytes.first_chunk()?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        let is_sound = bytes.starts_with(&SYNC) && word(20) == crc32fast::hash(&bytes[..20]);
        is_sound.then(|| Self {
            version: bytes[8],
            kind: bytes[9],
            len: word(12) as usize,
            checksum: word(16),
        })
    }
}

/// A block that passed its checks, or that the input ends in.
pub(super) struct Found<'a> {
    pub(super) kind: u8,
    pub(super) offset: u64,
    pub(super) payload: &'a [u8],
    /// The input ends inside it, so its payload is short and unchecked.
    pub(super) is_cut: bool,
}

/// Finds the blocks of an input, and passes over whatever lies between them.
pub(super) struct Scanner<R> {
    input: R,
    buffer: Vec<u8>,
    /// How much of `buffer` has been dealt with.
    consumed: usize,
    /// Where in the input `buffer` starts.
    buffer_offset: u64,
    found_header: bool,
}

impl<R: Read> Scanner<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            consumed: 0,
            buffer_offset: 0,
            found_header: false,
        }
    }

    /// Where the search for the next block starts.
    pub(super) fn offset(&self) -> u64 {
        self.buffer_offset + self.consumed as u64
    }

    pub(super) fn bytes_read(&self) -> u64 {
        self.buffer_offset + self.buffer.len() as u64
    }

    pub(super) fn next_block(&mut self) -> Result<Option<Found<'_>>, Error> {
        while let Some(header) = self.next_header()? {
            let len = HEADER_LEN + header.len;
            let is_cut = !self.fill(len)?;
            let payload = self.consumed + HEADER_LEN..self.buffer.len().min(self.consumed + len);
            if is_cut || crc32fast::hash(&self.buffer[payload.clone()]) == header.checksum {
                let offset = self.offset();
                self.consumed = payload.end;
                let payload = &self.buffer[payload];
                return Ok(Some(Found {
                    kind: header.kind,
                    offset,
                    payload,
                    is_cut,
                }));
            }
            self.consumed += HEADER_LEN;
        }
        Ok(None)
    }

    fn next_header(&mut self) -> Result<Option<Header>, Error> {
        while self.fill(HEADER_LEN)? {
            let rest = &self.buffer[self.consumed..];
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
        } else if self.offset() == 0 && (self.buffer.is_empty() || is_capture(&self.buffer)) {
            Err(Error::Empty)
        } else {
            Err(Error::NotACapture)
        }
    }

    /// Reads until `len` bytes are waiting. False if the input ends first.
    fn fill(&mut self, len: usize) -> io::Result<bool> {
        if self.buffer.len() - self.consumed < len {
            self.buffer.drain(..self.consumed);
            self.buffer_offset = self.offset();
            self.consumed = 0;
            let wanted = (len - self.buffer.len()).max(READ_LEN);
            (&mut self.input)
                .take(wanted as u64)
                .read_to_end(&mut self.buffer)?;
        }
        Ok(self.buffer.len() - self.consumed >= len)
    }
}
