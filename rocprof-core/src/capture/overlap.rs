//! Finds what a file repeats of the one before it.
//!
//! A flight recorder's saves are windows on one stream of blocks. So a segment has the same bytes in
//! each of them, though a save may end in the middle of it.

use super::records::BEGIN_TAG;
use super::scanner::ScannedBlock;
use super::wire::{Cursor, Malformed};

/// More than any segment holds.
const WHOLE_SEGMENT: usize = usize::MAX;

/// How far a profile has been decoded, and how far the current file is behind that.
#[derive(Debug, Default)]
pub(super) struct Overlap {
    /// The first and the latest segment that were decoded. `None` for an export.
    segments: Option<(u64, u64)>,
    /// How many bytes of the latest segment's records were decoded.
    decoded: usize,
    /// How many bytes of the current file's segment are still to be skipped.
    repeated: usize,
    /// The current file has yet to reach a new segment.
    is_possible: bool,
}

impl Overlap {
    pub(super) fn start_file(&mut self) {
        (self.is_possible, self.repeated) = (true, 0);
    }

    /// Whether an earlier file had the segment `number`, which `block` begins. If so, what that
    /// file had of it will be skipped.
    pub(super) fn repeats_segment(&mut self, number: u64, block: &ScannedBlock<'_>) -> bool {
        let known = (self.segments).filter(|_| self.is_possible && !block.is_converted);
        self.repeated = match known {
            Some((_, latest)) if number == latest => self.decoded,
            Some((first, latest)) if (first..latest).contains(&number) => WHOLE_SEGMENT,
            _ => return false,
        };
        true
    }

    pub(super) fn start_segment(&mut self, number: u64, block: &ScannedBlock<'_>) {
        let first = self.segments.map_or(number, |(first, _)| first);
        *self = Self {
            segments: (!block.is_converted).then_some((first, number)),
            ..Self::default()
        };
    }

    /// Whether an earlier file reached further than the current one has.
    pub(super) fn is_behind(&self) -> bool {
        self.repeated > 0
    }

    /// The records of `block` that no earlier file had, which the caller must decode.
    pub(super) fn new_records<'a>(&mut self, block: &ScannedBlock<'a>) -> &'a [u8] {
        let skipped = self.repeated.min(block.payload.len());
        self.repeated -= skipped;
        let records = &block.payload[skipped..];
        self.decoded = self.decoded.saturating_add(match block.is_cut {
            true => whole_records_len(records),
            false => records.len(),
        });
        records
    }

    /// Decoding stopped at an unknown place in the segment, so no later file can resume it.
    pub(super) fn give_up_segment(&mut self) {
        self.decoded = WHOLE_SEGMENT;
    }
}

/// The length of `records`, without a last one that is truncated.
fn whole_records_len(records: &[u8]) -> usize {
    let skip = |records: &mut Cursor<'_>| -> Result<(), Malformed> {
        match records.number()? {
            head if head & 1 == 0 => Ok(()),
            head if head & 3 == BEGIN_TAG => records.number().map(drop),
            _ => records.bytes().map(drop),
        }
    };
    let (mut rest, mut len) = (Cursor::new(records), 0);
    while skip(&mut rest).is_ok() {
        len = records.len() - rest.rest().len();
    }
    len
}
