//! A capture is a series of blocks, each with a header and a checksum.

use super::wire::{Coded, codes};
use crate::FORMAT_VERSION;
use crate::model::{Ending, Timestamp};

/// Starts every block. The high byte and the line ending detect a transfer in text mode.
pub(super) const SYNC: [u8; 8] = *b"\x89RPROF\r\n";
pub(super) const HEADER_LEN: usize = 24;

/// The length of a [`trailer`].
pub const TRAILER_LEN: usize = HEADER_LEN + 9;

pub(super) const SEGMENT: u8 = 1;
pub(super) const RECORDS: u8 = 2;
pub(super) const TRAILER: u8 = 3;

const FLAGS_OFFSET: usize = 10;
/// The block was written by an export, and not by a recorder.
const CONVERTED: u8 = 1;

codes!(Ending { Finished = 0, Saved = 1, Rotated = 2, CutShort = 3 });

/// Whether a file that starts with `prefix` is a capture. One damaged byte is tolerated.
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

/// Whether a file that starts with `head` is an export, and not a recording.
pub fn is_converted(head: &[u8]) -> bool {
    Header::parse(head).is_some_and(|header| header.is_converted)
}

/// Sets the flag that [`is_converted`] tests, in a sealed block.
pub fn flag_as_converted(block: &mut [u8]) {
    block[FLAGS_OFFSET] |= CONVERTED;
    let checksum = crc32fast::hash(&block[..20]);
    block[20..HEADER_LEN].copy_from_slice(&checksum.to_le_bytes());
}

/// Returns the ending's code, and the time.
pub(super) fn parse_trailer(payload: &[u8]) -> Option<(u64, Timestamp)> {
    let (&ending, time) = payload.split_first()?;
    let time = Timestamp::from_nanos(u64::from_le_bytes(*time.first_chunk()?));
    Some((ending.into(), time))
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

/// The header has its own checksum, or a damaged length would look like a truncated file.
pub(super) struct Header {
    pub(super) version: u8,
    pub(super) kind: u8,
    pub(super) is_converted: bool,
    pub(super) len: usize,
    pub(super) checksum: u32,
}

impl Header {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; HEADER_LEN] = bytes.first_chunk()?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        let is_valid = bytes.starts_with(&SYNC) && word(20) == crc32fast::hash(&bytes[..20]);
        is_valid.then(|| Self {
            version: bytes[8],
            kind: bytes[9],
            is_converted: bytes[FLAGS_OFFSET] & CONVERTED != 0,
            len: word(12) as usize,
            checksum: word(16),
        })
    }
}
