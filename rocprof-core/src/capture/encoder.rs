//! The block being filled, and the per-segment state of the writer.

use std::sync::Arc;

use super::Block;
use super::block::{self, HEADER_LEN};
use super::records::{GENERAL_TAG, Kind};
use super::tables::{Definable, Defined, Previous};
use super::wire::{Coded, Put};
use crate::model::{Membership, Process, Timestamp, TracingSwitch};

#[derive(Debug)]
pub(crate) struct Encoder {
    /// Room for a header, then the records.
    pub(super) out: Vec<u8>,
    /// Counts segments from 1.
    pub(super) segment: u64,
    /// Each segment restates it.
    pub(super) last_switch: Option<TracingSwitch>,
    pub(super) membership: Option<Membership>,
    pub(super) defined: Defined,
    pub(super) previous: Previous,
    /// The number of the thread that thread records currently apply to.
    pub(super) current_thread: Option<u32>,
    pub(super) events: u64,
    starts_segment: bool,
    /// How long `out` can grow before the segment is full.
    full_at: usize,
}

impl Encoder {
    pub(super) fn new() -> Self {
        Self {
            out: vec![0; HEADER_LEN],
            segment: 0,
            last_switch: None,
            membership: None,
            defined: Defined::default(),
            previous: Previous::default(),
            current_thread: None,
            events: 0,
            starts_segment: false,
            full_at: 0,
        }
    }

    pub(super) fn start_segment(&mut self, process: &Process, time: Timestamp) {
        debug_assert!(!self.has_unflushed(), "a block cannot span segments");
        self.segment += 1;
        self.defined.clear();
        self.previous = Previous::default();
        self.current_thread = None;
        self.starts_segment = true;
        self.segment_header(process, time);
    }

    /// Lets the segment grow by `len` bytes from here.
    pub(super) fn allow(&mut self, len: usize) {
        self.full_at = self.out.len() + len;
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.out.len() >= self.full_at
    }

    pub(super) fn has_unflushed(&self) -> bool {
        self.out.len() > HEADER_LEN
    }

    pub(super) fn flush<T>(&mut self, take: impl FnOnce(Block<'_>) -> T) -> Option<T> {
        if !self.has_unflushed() {
            return None;
        }
        let starts_segment = std::mem::take(&mut self.starts_segment);
        let events = std::mem::take(&mut self.events);
        match starts_segment {
            true => block::seal(&mut self.out, block::SEGMENT),
            false => block::seal(&mut self.out, block::RECORDS),
        }
        let taken = take(Block {
            bytes: &self.out,
            starts_segment,
            events,
        });
        self.full_at = self.full_at.saturating_sub(self.out.len());
        self.out.truncate(HEADER_LEN);
        Some(taken)
    }

    /// The id of `thing`. On its first use in this segment, `write` writes its definition.
    pub(super) fn define<T: Definable + ?Sized>(
        &mut self,
        thing: Option<&Arc<T>>,
        write: impl FnOnce(&mut Self, &T),
    ) -> u64 {
        let Some(thing) = thing else { return 0 };
        if let Some(&id) = T::ids(&mut self.defined).get(thing) {
            return id;
        }
        write(self, thing);
        let table = T::ids(&mut self.defined);
        let id = table.len() as u64 + 1;
        table.insert(thing, id);
        id
    }

    /// Writes a record with a length. Whatever it refers to must be defined first.
    pub(super) fn record(&mut self, kind: Kind, fields: impl FnOnce(&mut Vec<u8>)) {
        self.record_with_deltas(kind, |out, _| fields(out));
    }

    pub(super) fn record_with_deltas(
        &mut self,
        kind: Kind,
        fields: impl FnOnce(&mut Vec<u8>, &mut Previous),
    ) {
        self.out.number(kind.code() << 2 | GENERAL_TAG);
        let length_at = self.out.len();
        self.out.push(0);
        fields(&mut self.out, &mut self.previous);
        patch_length(&mut self.out, length_at);
    }
}

/// Replaces the one byte at `at` with the length of what follows it.
fn patch_length(out: &mut Vec<u8>, at: usize) {
    let len = out.len() - at - 1;
    if len < 0x80 {
        out[at] = len as u8;
    } else {
        let mut length = Vec::new();
        length.number(len as u64);
        out.splice(at..=at, length);
    }
}
