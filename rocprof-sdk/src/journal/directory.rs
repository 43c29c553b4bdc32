//! The list of the threads whose buffers are in a journal.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::area::{self, Area};
use crate::buffer::Geometry;
use crate::common::codec::{Word, codec};
use crate::common::limits;

/// Room for 8,000 threads.
pub(super) const SIZE: usize = 1 << 20;
const SLOT_LEN: usize = 16;
const MAX_NAME_LEN: usize = 56;
/// The first word of a slot that holds no entry. A free one's checksum is 0 too.
const FREE: Word = 0;
const CLAIMED: Word = 1;

#[derive(Debug)]
pub(crate) struct Listing<'a> {
    pub(crate) number: u32,
    pub(crate) tid: u32,
    pub(crate) name: Cow<'a, str>,
    pub(crate) buffer: Geometry,
}

codec!(struct Listing<'_> { number, tid, name, buffer });

/// Its first slot counts the threads that could not be listed.
#[derive(Debug)]
pub(crate) struct Directory(Area);

/// A thread's slot, which is freed when this is dropped.
#[derive(Debug)]
pub(crate) struct Registration {
    directory: Arc<Directory>,
    /// `None` if the thread is only counted.
    slot: Option<usize>,
}

impl Directory {
    pub(super) fn new(area: Area) -> Self {
        Self(area)
    }

    /// `buffer` is `None` if it is not in the journal.
    pub(crate) fn register(
        self: &Arc<Self>,
        (number, tid, name): (u32, u32, &str),
        buffer: Option<Geometry>,
    ) -> Registration {
        let slot = buffer.and_then(|buffer| {
            let slots = self.0.words().chunks_exact(SLOT_LEN).enumerate();
            let (index, slot) = slots.skip(1).find(|(_, slot)| claim(&slot[0]))?;
            let name = limits::cut(name, MAX_NAME_LEN).into();
            area::write_entry(
                slot,
                &Listing {
                    number,
                    tid,
                    name,
                    buffer,
                },
            )
            .then_some(index)
        });
        if slot.is_none() {
            self.0.words()[0].fetch_add(1, Relaxed);
        }
        Registration {
            directory: Arc::clone(self),
            slot,
        }
    }
}

fn claim(first: &AtomicU64) -> bool {
    first.load(Relaxed) == FREE && (first.compare_exchange(FREE, CLAIMED, Acquire, Relaxed)).is_ok()
}

impl Registration {
    pub(crate) fn is_listed(&self) -> bool {
        self.slot.is_some()
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let words = self.directory.0.words();
        match self.slot {
            Some(slot) => {
                let slot = &words[slot * SLOT_LEN..];
                slot[0].store(CLAIMED, Release);
                slot[1].store(0, Release);
                slot[0].store(FREE, Release);
            }
            None => drop(words[0].fetch_sub(1, Relaxed)),
        }
    }
}

/// The threads in a dead process's directory, and how many more are unlisted or unreadable.
pub(crate) fn read(words: &[Word]) -> (Vec<Listing<'static>>, u64) {
    let most = (words.len() / SLOT_LEN) as u64;
    let (mut listings, mut missing) = (Vec::new(), words.first().map_or(1, |&it| it.min(most)));
    for slot in words.chunks_exact(SLOT_LEN).skip(1) {
        match area::read_entry(slot) {
            Some(listing) => listings.push(listing),
            None => missing += u64::from(!matches!(slot, [FREE, 0, ..] | [CLAIMED, ..])),
        }
    }
    (listings, missing)
}
