//! The collector's state at a moment when nothing is half done.
//!
//! A checkpoint has every record encoded so far that the capture's file may lack, and how far each
//! buffer had been read. Two rules make the file, the checkpoint and the buffers add up to
//! everything, once: the collector takes one before it writes, and before it frees what it has read.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::Journal;
use super::area::{self, Area, Checksum};
use crate::buffer::Extent;
use crate::common::codec::{self, Codec, Word, codec};

/// What stands for the checkpoint's offset before the first. No entry is at an odd one.
pub(super) const NONE_YET: Word = Word::from_ne_bytes(*b"unbegun!") | 1;
/// The same, once checkpoints can no longer be taken.
const ABANDONED: Word = Word::MAX;
/// Most segments fit.
const SEGMENT_SIZE: usize = 320 << 10;
/// A longer checkpoint is taken for damage.
const MAX_LEN: usize = 16 << 20;

/// The records of a segment.
#[derive(Debug)]
struct SegmentCopy {
    words: Extent,
    checksum: Word,
    /// What follows the last whole word.
    rest: Cow<'static, [u8]>,
}

codec!(struct SegmentCopy { words, checksum, rest });

#[derive(Debug)]
struct Segment {
    number: u64,
    area: Area,
    /// How many whole words it has.
    len: usize,
    checksum: Checksum,
    rest: Vec<u8>,
}

/// Takes a collector's checkpoints.
#[derive(Debug)]
pub(crate) struct Checkpoints {
    journal: Arc<Journal>,
    /// Oldest first.
    segments: VecDeque<Segment>,
    spare: Option<Area>,
    /// The current checkpoint is in the first. The next goes in the second.
    slots: [Option<Area>; 2],
}

impl Checkpoints {
    pub(crate) fn new(journal: Arc<Journal>) -> Self {
        Self {
            journal,
            segments: VecDeque::new(),
            spare: None,
            slots: [None, None],
        }
    }

    /// Adds `records` to the segment `number`, keeps the last `kept` segments, and makes those and
    /// `state` the current checkpoint. After an error there is none, and there must be no more.
    pub(crate) fn take(
        &mut self,
        (number, records): (u64, &[u8]),
        kept: usize,
        state: impl Codec,
    ) -> io::Result<()> {
        let taken = self.append(number, records).and_then(|outgrown| {
            let forgotten = self.segments.len().saturating_sub(kept);
            self.commit(forgotten, state)?;
            // Only now does the current checkpoint no longer refer to them.
            drop(outgrown);
            let forgotten = self.segments.drain(..forgotten).next_back();
            self.spare = forgotten.map(|segment| segment.area).or(self.spare.take());
            Ok(())
        });
        taken.inspect_err(|_| self.journal.checkpoint_offset().store(ABANDONED, Release))
    }

    /// Returns the area that the segment has outgrown, if it has.
    fn append(&mut self, number: u64, records: &[u8]) -> io::Result<Option<Area>> {
        let is_current = self
            .segments
            .back()
            .is_some_and(|last| last.number == number);
        let mut segment = match is_current.then(|| self.segments.pop_back()).flatten() {
            Some(current) => current,
            None => Segment {
                number,
                area: match self.spare.take() {
                    Some(spare) => spare,
                    None => self.allocate(SEGMENT_SIZE)?,
                },
                len: 0,
                checksum: Checksum::default(),
                rest: Vec::new(),
            },
        };
        segment.rest.extend_from_slice(records);
        let added = segment.rest.len() / size_of::<Word>();
        let mut outgrown = None;
        if segment.len + added > segment.area.words().len() {
            let larger = self.allocate(2 * (segment.len + added) * size_of::<Word>())?;
            for (to, from) in larger
                .words()
                .iter()
                .zip(&segment.area.words()[..segment.len])
            {
                to.store(from.load(Relaxed), Relaxed);
            }
            outgrown = Some(std::mem::replace(&mut segment.area, larger));
        }
        let slots = &segment.area.words()[segment.len..][..added];
        for (slot, word) in slots.iter().zip(codec::words_of(&segment.rest)) {
            slot.store(word, Relaxed);
            segment.checksum.add(word);
        }
        segment.len += added;
        segment.rest.drain(..added * size_of::<Word>());
        self.segments.push_back(segment);
        Ok(outgrown)
    }

    fn commit(&mut self, first_segment: usize, state: impl Codec) -> io::Result<()> {
        let copy = |segment: &Segment| SegmentCopy {
            words: Extent {
                len: segment.len,
                ..segment.area.extent()
            },
            checksum: segment.checksum.0,
            rest: segment.rest.clone().into(),
        };
        let copies: Vec<_> = self.segments.range(first_segment..).map(copy).collect();
        let checkpoint = (copies, state);
        let len = area::entry_len(&checkpoint);
        let slot = match self.slots[1].take().filter(|it| it.words().len() >= len) {
            Some(slot) => slot,
            None => self.allocate(2 * len * size_of::<Word>())?,
        };
        area::write_entry(slot.words(), &checkpoint);
        (self.journal.checkpoint_offset()).store(slot.extent().offset as Word, Release);
        self.slots[1] = self.slots[0].replace(slot);
        Ok(())
    }

    fn allocate(&self, bytes: usize) -> io::Result<Area> {
        self.journal.allocate(bytes).map(Area::new)
    }
}

/// What a dead process's checkpoint holds.
pub(crate) enum Found<T> {
    /// It died before its first, and so has written nothing.
    NoneYet,
    /// The records of each segment, and the state.
    Whole(Vec<Vec<u8>>, T),
}

/// `None` if it is damaged. `header` is the journal's.
pub(crate) fn read<T: Codec>(file: &File, header: Extent) -> Option<Found<T>> {
    let offset = Extent { len: 2, ..header }.read(file)?[1];
    if offset == NONE_YET {
        return Some(Found::NoneYet);
    }
    let offset = offset as usize;
    let len = area::stated_len(Extent { offset, len: 1 }.read(file)?[0])?;
    let entry = Extent {
        offset,
        len: len.min(MAX_LEN),
    }
    .read(file)?;
    let (copies, state): (Vec<SegmentCopy>, T) = area::read_entry(&entry)?;
    let records = |copy: SegmentCopy| {
        let words = copy.words.read(file)?;
        let is_intact = Checksum::of(&words).0 == copy.checksum;
        is_intact.then(|| [&codec::bytes_of(&words), &*copy.rest].concat())
    };
    let segments = copies.into_iter().map(records).collect::<Option<_>>()?;
    Some(Found::Whole(segments, state))
}
