//! Turns blocks back into events, and carries on past damage.

use std::io::Read;
use std::{fmt, mem};

use super::block::{self, HEADER_LEN};
use super::decoder::{Decoded, Decoder, Stop};
use super::scanner::{Found, Scanner};
use super::wire::{Cursor, Malformed};
use crate::model::{Damage, Ending};
use crate::{Catalog, Error, Sink};

/// Reads captures as a stream. Its memory follows the number of names, not of events.
///
/// Damage is no error: the rest of the segment is skipped, and the profile's
/// [`Conclusion`](crate::model::Conclusion) says so.
pub struct Reader<'a> {
    decoder: Decoder<'a>,
    is_in_profile: bool,
    /// Damage that no conclusion has reported yet.
    damage: Vec<Damage>,
    /// Where the bytes being skipped in search of the next segment began.
    skipping_from: Option<u64>,
    /// A segment has begun, though its header may not have survived.
    is_conclusion_owed: bool,
}

/// Whose error stopped the reading of a file.
#[derive(Debug)]
pub enum Fault {
    /// What came before it stands, as in a cut file, and the next file can be read.
    Input(Error),
    /// The sink's, which ends the whole query.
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
            is_conclusion_owed: false,
        }
    }

    /// Reads one file. The files of a rotated capture, given in order, read as one profile.
    pub fn read(&mut self, input: impl Read) -> Result<(), Error> {
        self.read_telling_fault(input)
            .map_err(|(Fault::Input(error) | Fault::Sink(error))| error)
    }

    /// As [`read`](Self::read), but says whether the input or the sink failed.
    pub fn read_telling_fault(&mut self, input: impl Read) -> Result<(), Fault> {
        let mut scanner = Scanner::new(input);
        self.skipping_from = Some(0);
        loop {
            let expected = scanner.offset();
            let block = scanner.next_block().map_err(Fault::Input)?;
            let Some(block) = block else {
                if scanner.offset() != expected {
                    self.skip_from(expected);
                }
                self.stop_skipping(scanner.bytes_read());
                return Ok(());
            };
            if block.offset != expected {
                self.skip_from(expected);
            }
            match self.block(&block) {
                Ok(()) => {}
                Err(Stop::Malformed) if block.is_cut && block.kind == block::SEGMENT => {
                    self.stop_skipping(block.offset);
                }
                Err(Stop::Malformed) if block.is_cut => {}
                Err(Stop::Malformed) => self.skip_from(block.offset),
                Err(Stop::Sink(error)) => return Err(Fault::Sink(error)),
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

    fn block(&mut self, block: &Found<'_>) -> Decoded {
        match block.kind {
            block::SEGMENT => self.segment(block),
            block::RECORDS if self.is_in_profile && self.skipping_from.is_none() => {
                self.decoder.decode(block.payload)
            }
            block::RECORDS => Err(Stop::Malformed),
            block::TRAILER => self.trailer(block),
            _ => {
                self.decoder.unknown.blocks += 1;
                // At the start of a file it is no damage, though no segment has begun.
                if self.skipping_from == Some(block.offset) {
                    let len = HEADER_LEN + block.payload.len();
                    self.skipping_from = Some(block.offset + len as u64);
                }
                Ok(())
            }
        }
    }

    fn segment(&mut self, block: &Found<'_>) -> Decoded {
        self.is_conclusion_owed = true;
        let mut records = Cursor::new(block.payload);
        let header = self.decoder.segment_header(&mut records)?;
        if self.is_in_profile && !self.decoder.is_continued_by(&header) {
            self.conclude()?;
        }
        self.stop_skipping(block.offset);
        if !mem::replace(&mut self.is_in_profile, true) {
            self.decoder.begin_profile(&header.process)?;
        }
        self.decoder.start_segment(&header);
        self.decoder.decode(records.rest())
    }

    fn trailer(&mut self, block: &Found<'_>) -> Decoded {
        let (ending, time) = block::parse_trailer(block.payload).ok_or(Malformed)?;
        let ending = self.decoder.unknown.decode(ending).unwrap_or_default();
        self.stop_skipping(block.offset);
        self.begin_if_all_was_lost()?;
        self.decoder.end_file(ending, time);
        if ending != Ending::Rotated {
            self.conclude()?;
        }
        Ok(())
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

    /// What was skipped must be reported even where no segment says whose profile it was.
    fn begin_if_all_was_lost(&mut self) -> Result<(), Error> {
        let has_skipped = !self.damage.is_empty() || !self.decoder.unknown.is_empty();
        if !self.is_in_profile && (self.is_conclusion_owed || has_skipped) {
            self.is_in_profile = true;
            self.decoder.begin_profile(&Default::default())?;
        }
        Ok(())
    }

    fn conclude(&mut self) -> Result<(), Error> {
        self.begin_if_all_was_lost()?;
        self.is_conclusion_owed = false;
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
