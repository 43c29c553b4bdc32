//! Turns blocks back into events, and carries on past damage.

mod counters;
mod definitions;
mod instructions;
mod profile;
mod stack;
mod threads;
mod work;

use std::io::Read;

use self::profile::{Decoder, SegmentHeader};
use super::block::{self, Found, Scanner};
use super::wire::{Cursor, Malformed};
use crate::model::{Damage, Ending};
use crate::{Catalog, Error, Sink};

/// Why the decoding of a block stopped.
enum Stop {
    Malformed,
    Sink(Error),
}

impl From<Malformed> for Stop {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Sink(error)
    }
}

/// Reads captures as a stream. Its memory follows the number of names, not of events.
///
/// Damage is no error: the rest of the segment is skipped, and the profile's
/// [`Conclusion`](crate::model::Conclusion) says so.
#[derive(Debug)]
pub struct Reader<'c> {
    catalog: &'c mut Catalog,
    profile: Option<Decoder>,
    /// Damage that no conclusion has reported yet.
    damage: Vec<Damage>,
    /// Where the bytes being skipped in search of the next segment began.
    skipping_from: Option<u64>,
    /// A segment has begun, though its header may not have survived.
    is_conclusion_owed: bool,
}

impl<'c> Reader<'c> {
    /// A reader that keeps names in `catalog`.
    pub fn new(catalog: &'c mut Catalog) -> Self {
        Self {
            catalog,
            profile: None,
            damage: Vec::new(),
            skipping_from: None,
            is_conclusion_owed: false,
        }
    }

    /// Reads one file. The files of a rotated capture, given in order, read as one profile.
    pub fn read(&mut self, input: impl Read, sink: &mut dyn Sink) -> Result<(), Error> {
        let mut scanner = Scanner::new(input);
        self.skipping_from = Some(0);
        loop {
            let expected = scanner.offset();
            let block = scanner.next_block()?;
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
            match self.block(&block, sink) {
                Ok(()) => {}
                Err(Stop::Malformed) if block.is_cut && block.kind == block::SEGMENT => {
                    self.stop_skipping(block.offset);
                }
                Err(Stop::Malformed) if block.is_cut => {}
                Err(Stop::Malformed) => self.skip_from(block.offset),
                Err(Stop::Sink(error)) => return Err(error),
            }
        }
    }

    /// Ends the last profile, if its file did not.
    pub fn finish(mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        self.conclude(sink)
    }

    fn block(&mut self, block: &Found<'_>, sink: &mut dyn Sink) -> Result<(), Stop> {
        let mut records = Cursor(block.payload);
        match block.kind {
            block::SEGMENT => {
                self.is_conclusion_owed = true;
                let header = SegmentHeader::parse(&mut records, self.catalog)?;
                let continues = self
                    .profile
                    .as_ref()
                    .map(|known| known.is_continued_by(&header));
                if continues == Some(false) {
                    self.conclude(sink)?;
                }
                self.stop_skipping(block.offset);
                let profile = match &mut self.profile {
                    Some(profile) => profile,
                    none => none.insert(Decoder::begin(header.process(), sink)?),
                };
                profile.start_segment(&header);
                profile.decode(records, self.catalog, sink)
            }
            block::RECORDS => match &mut self.profile {
                Some(profile) if self.skipping_from.is_none() => {
                    profile.decode(records, self.catalog, sink)
                }
                _ => Err(Stop::Malformed),
            },
            block::TRAILER => {
                let (ending, time) = block::parse_trailer(block.payload).ok_or(Malformed)?;
                self.stop_skipping(block.offset);
                self.begin_if_all_was_lost(sink)?;
                if let Some(profile) = &mut self.profile {
                    profile.end_file(ending, time);
                }
                if ending != Ending::Rotated {
                    self.conclude(sink)?;
                }
                Ok(())
            }
            _ => Ok(()),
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
            if let Some(profile) = &mut self.profile {
                profile.note_gap();
            }
        }
    }

    /// A cut or damage must be reported even where no segment survived to say whose profile it was.
    fn begin_if_all_was_lost(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        if self.profile.is_none() && (self.is_conclusion_owed || !self.damage.is_empty()) {
            self.profile = Some(Decoder::begin(&Default::default(), sink)?);
        }
        Ok(())
    }

    fn conclude(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        self.begin_if_all_was_lost(sink)?;
        self.is_conclusion_owed = false;
        match self.profile.take() {
            Some(profile) => profile.conclude(std::mem::take(&mut self.damage), sink),
            None => Ok(()),
        }
    }
}
