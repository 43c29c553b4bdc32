//! What is left of a dead process's buffer. None of it is trusted.

use std::fs::File;
use std::mem::offset_of;

use rocprof_core::model::Losses;

use super::Extent;
use super::layout::{self, Listener};
use super::memory::{Control, Link, MAX_CHUNKS};
use crate::common::codec::{Codec, Origin, Word, codec};

/// Where a buffer is, in its process and in a journal's file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    /// Of its [`Control`], which its words follow.
    pub(super) file_offset: usize,
    /// Of its first word.
    pub(super) address: usize,
    pub(super) chunks: usize,
    pub(super) chunk_len: usize,
}

codec!(struct Geometry { file_offset, address, chunks, chunk_len });

/// The entries that the collector had not read.
#[derive(Debug, Default)]
pub(crate) struct RecoveredBuffer {
    words: Vec<Word>,
    read: usize,
    pub(crate) losses: Losses,
    /// Whether the thread had ended before the process did.
    pub(crate) has_ended: bool,
    /// Whether entries are missing, or one could not be decoded.
    pub(crate) is_damaged: bool,
}

impl RecoveredBuffer {
    /// `tail` is the address up to which the collector had read, if it had read any.
    pub(crate) fn read(file: &File, geometry: Geometry, tail: Option<usize>) -> Self {
        let mut recovered = Self::default();
        let tail = tail.unwrap_or(geometry.address);
        recovered.is_damaged = recovered.fill(file, geometry, tail).is_none();
        recovered
    }

    fn fill(&mut self, file: &File, geometry: Geometry, tail: usize) -> Option<()> {
        const WORD: usize = size_of::<Word>();
        let control = Extent {
            offset: geometry.file_offset,
            len: size_of::<Control>() / WORD,
        };
        let control = control.read(file)?;
        let field = |offset: usize| control[offset / WORD];
        let canaries = [
            offset_of!(Control, first_canary),
            offset_of!(Control, last_canary),
        ];
        (canaries.map(field) == [Control::CANARY; 2]).then_some(())?;
        self.losses = Codec::take(&mut &control[offset_of!(Control, losses) / WORD..], &())?;
        self.has_ended = field(offset_of!(Control, is_disconnected)) != 0;

        // The chunk that an address is in, and the address's distance from the buffer's start.
        let locate = |address: Word| {
            let bytes = (address as usize).checked_sub(geometry.address)?;
            let chunk = (bytes / WORD).checked_div(geometry.chunk_len)?;
            (bytes % WORD == 0 && chunk < geometry.chunks.min(MAX_CHUNKS)).then_some((chunk, bytes))
        };
        let (last_chunk, head) = locate(field(offset_of!(Control, head)))?;
        let (mut chunk, mut start) = locate(tail as Word)?;
        // An undamaged buffer visits no chunk twice.
        for _ in 0..geometry.chunks {
            let link = offset_of!(Control, links) + chunk * size_of::<Link>();
            let end = match chunk == last_chunk {
                true => head,
                false => {
                    locate(field(link + offset_of!(Link, end)))
                        .filter(|it| it.0 == chunk)?
                        .1
                }
            };
            let span = Extent {
                offset: geometry.file_offset + size_of::<Control>() + start,
                len: end.checked_sub(start)? / WORD,
            };
            self.words.extend(span.read(file)?);
            if chunk == last_chunk {
                return Some(());
            }
            (chunk, start) = locate(field(link + offset_of!(Link, next)))?;
        }
        None
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.read == self.words.len()
    }

    /// Hands `listener` entries until it is full. Nothing after a damaged one is read.
    pub(crate) fn replay(&mut self, origin: &impl Origin, listener: &mut impl Listener) {
        match layout::take_all(&self.words[self.read..], origin, listener) {
            Some(rest) => self.read = self.words.len() - rest.len(),
            None => self.discard_rest(),
        }
    }

    pub(crate) fn discard_rest(&mut self) {
        (self.read, self.is_damaged) = (self.words.len(), true);
    }
}
