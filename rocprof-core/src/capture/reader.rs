//! Decodes blocks into events, and skips damaged ones.

use std::io::Read;
use std::sync::Arc;
use std::{fmt, mem};

use super::block::{self, HEADER_LEN};
use super::decoder::{DecodeError, Decoded, Decoder};
use super::overlap::Overlap;
use super::scanner::{ScannedBlock, Scanner};
use super::wire::{Cursor, Malformed};
use crate::model::{Damage, Ending, Membership, Process};
use crate::{Catalog, Error, Sink};

/// How far into a file the rank that MPI gave is looked for. A program calls `MPI_Init` early.
const MEMBERSHIP_LIMIT: usize = 2 << 20;

/// Reads captures as a stream. Memory grows with the number of names, not of events.
///
/// Damage is not an error: the rest of the segment is skipped, and the profile's
/// [`Conclusion`](crate::model::Conclusion) reports it.
pub struct Reader<'a> {
    decoder: Decoder<'a>,
    is_in_profile: bool,
    /// Damage that no conclusion has reported yet.
    damage: Vec<Damage>,
    /// While searching for the next segment, the offset where skipping began.
    skipping_from: Option<u64>,
    /// A segment was seen, even if its header was damaged.
    needs_conclusion: bool,
    /// The profile ended with a save. Its conclusion waits, as the next file may overlap it.
    is_saved: bool,
    overlap: Overlap,
    /// The first process of the current file that has joined an MPI job.
    member: Option<(Arc<Process>, Membership)>,
}

/// Which side failed while a file was read.
#[derive(Debug)]
pub enum Fault {
    /// The input. Earlier events remain valid, and the next file can be read.
    Input(Error),
    /// The sink, which ends the whole query.
    Sink(Error),
}

impl<'a> Reader<'a> {
    /// A reader that keeps names in `catalog`, and pushes events into `sink`.
    pub fn new(catalog: &'a mut Catalog, sink: &'a mut dyn Sink) -> Self {
        Self {
            decoder: Decoder::new(catalog, sink),
            is_in_profile: false,
            damage: Vec::new(),
            skipping_from: None,
            needs_conclusion: false,
            is_saved: false,
            overlap: Overlap::default(),
            member: None,
        }
    }

    /// Reads one file. The files of a rotated capture, given in order, read as one profile.
    /// So do a flight recorder's saves that overlap, with each event once.
    pub fn read(&mut self, input: impl Read) -> Result<(), Error> {
        self.read_with_fault(input)
            .map_err(|(Fault::Input(error) | Fault::Sink(error))| error)
    }

    /// As [`read`](Self::read), but says whether the input or the sink failed.
    pub fn read_with_fault(&mut self, input: impl Read) -> Result<(), Fault> {
        let mut scanner = Scanner::new(input);
        self.skipping_from = Some(0);
        self.overlap.start_file();
        self.member = scanner.look_ahead(MEMBERSHIP_LIMIT, |records| {
            let header = self
                .decoder
                .segment_header(&mut Cursor::new(records))
                .ok()?;
            Some((header.process, header.membership?))
        });
        loop {
            let expected = scanner.offset();
            let block = scanner.next_block().map_err(Fault::Input)?;
            let Some(block) = block else {
                if scanner.offset() != expected {
                    self.conclude_save().map_err(Fault::Sink)?;
                    self.skip_from(expected);
                }
                self.stop_skipping(scanner.bytes_read());
                return Ok(());
            };
            if (block.offset, block.kind) != (0, block::SEGMENT) {
                self.conclude_save().map_err(Fault::Sink)?;
            }
            if block.offset != expected {
                self.skip_from(expected);
            }
            match self.block(&block) {
                Ok(()) => {}
                Err(DecodeError::Malformed) if block.is_cut && block.kind == block::SEGMENT => {
                    self.stop_skipping(block.offset);
                }
                Err(DecodeError::Malformed) if block.is_cut => {}
                Err(DecodeError::Malformed) => self.skip_from(block.offset),
                Err(DecodeError::Sink(error)) => return Err(Fault::Sink(error)),
            }
        }
    }

    /// Ends the last profile, if its file did not.
    pub fn finish(mut self) -> Result<(), Error> {
        self.conclude()
    }

    /// Stops without ending anything that is open.
    pub(super) fn into_decoder(self) -> Decoder<'a> {
        self.decoder
    }

    fn block(&mut self, block: &ScannedBlock<'_>) -> Decoded {
        match block.kind {
            block::SEGMENT => self.segment(block),
            block::RECORDS if self.is_in_profile && self.skipping_from.is_none() => {
                self.records(block, 0)
            }
            block::RECORDS => Err(DecodeError::Malformed),
            block::TRAILER => self.trailer(block),
            _ => {
                self.decoder.unknown.blocks += 1;
                // An unknown block before the first segment is not damage.
                if self.skipping_from == Some(block.offset) {
                    let len = HEADER_LEN + block.payload.len();
                    self.skipping_from = Some(block.offset + len as u64);
                }
                Ok(())
            }
        }
    }

    fn segment(&mut self, block: &ScannedBlock<'_>) -> Decoded {
        self.needs_conclusion = true;
        let mut records = Cursor::new(block.payload);
        let header = self.decoder.segment_header(&mut records)?;
        if self.decoder.has_process_of(&header)
            && self.overlap.repeats_segment(header.number, block)
        {
            self.is_saved = false;
            self.stop_skipping(block.offset);
            return self.records(block, 0);
        }
        if self.is_saved || (self.is_in_profile && !self.decoder.is_continued_by(&header)) {
            self.conclude()?;
        }
        self.stop_skipping(block.offset);
        if !mem::replace(&mut self.is_in_profile, true) {
            let member = self
                .member
                .take_if(|it| Arc::ptr_eq(&it.0, &header.process));
            let membership = header.membership.or(member.map(|it| it.1));
            self.decoder.begin_profile(&header.process, membership)?;
        }
        self.decoder.start_segment(&header);
        self.overlap.start_segment(header.number, block);
        self.records(block, block.payload.len() - records.rest().len())
    }

    /// Decodes the new records of `block`, of which `already_read` bytes have been dealt with.
    fn records(&mut self, block: &ScannedBlock<'_>, already_read: usize) -> Decoded {
        let records = &self.overlap.new_records(block)[already_read..];
        if !records.is_empty() {
            self.decoder.conclusion.ending = Ending::CutShort;
        }
        let decoded = self.decoder.decode(records);
        if decoded.is_err() && !block.is_cut {
            self.overlap.give_up_segment();
        }
        decoded
    }

    fn trailer(&mut self, block: &ScannedBlock<'_>) -> Decoded {
        let (ending, time) = block::parse_trailer(block.payload).ok_or(Malformed)?;
        let ending = self.decoder.unknown.decode(ending).unwrap_or_default();
        self.stop_skipping(block.offset);
        self.begin_if_unidentified()?;
        if !self.overlap.is_behind() {
            self.decoder.end_file(ending, time);
        }
        match ending {
            Ending::Rotated => {}
            Ending::Saved => self.is_saved = true,
            _ => self.conclude()?,
        }
        Ok(())
    }

    fn conclude_save(&mut self) -> Result<(), Error> {
        match self.is_saved {
            true => self.conclude(),
            false => Ok(()),
        }
    }

    fn skip_from(&mut self, offset: u64) {
        self.skipping_from.get_or_insert(offset);
    }

    fn stop_skipping(&mut self, end: u64) {
        if let Some(offset) = self.skipping_from.take().filter(|&offset| offset < end) {
            self.damage.push(Damage {
                offset,
                length: end - offset,
            });
            self.decoder.note_gap();
        }
    }

    /// Skipped data must be reported even if no segment identified the process.
    fn begin_if_unidentified(&mut self) -> Result<(), Error> {
        let has_skipped = !self.damage.is_empty() || !self.decoder.unknown.is_empty();
        if !self.is_in_profile && (self.needs_conclusion || has_skipped) {
            self.is_in_profile = true;
            self.decoder.begin_profile(&Default::default(), None)?;
        }
        Ok(())
    }

    fn conclude(&mut self) -> Result<(), Error> {
        self.begin_if_unidentified()?;
        (self.needs_conclusion, self.is_saved) = (false, false);
        self.overlap = Overlap::default();
        if mem::take(&mut self.is_in_profile) {
            self.decoder.conclude(mem::take(&mut self.damage))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}
