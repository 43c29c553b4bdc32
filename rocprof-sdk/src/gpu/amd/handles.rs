//! Numbers for a runtime's handles. An address that is used again gets a new one.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::common::lock;

const SLOT_BITS: u32 = 15;
/// How many slots are searched for a handle.
const MAX_PROBES: usize = 128;
/// The number in a slot that is free.
const FREE: u64 = 0;

/// An open-addressed table, which is read without a lock.
pub(super) struct Handles {
    slots: [Slot; 1 << SLOT_BITS],
    last_number: AtomicU64,
    writer: Mutex<()>,
}

struct Slot {
    handle: AtomicUsize,
    number: AtomicU64,
}

impl Handles {
    pub(super) const fn new() -> Self {
        Self {
            slots: [const {
                Slot {
                    handle: AtomicUsize::new(0),
                    number: AtomicU64::new(FREE),
                }
            }; 1 << SLOT_BITS],
            last_number: AtomicU64::new(0),
            writer: Mutex::new(()),
        }
    }

    /// A number that no handle has had, from 1 on.
    pub(super) fn new_number(&self) -> u64 {
        self.last_number.fetch_add(1, Relaxed) + 1
    }

    /// The handle's number, which it gets now if it has none. `None` if too many are live.
    #[inline]
    pub(super) fn number(&self, handle: usize) -> Option<u64> {
        match self.find(handle) {
            Some((_, number)) => Some(number),
            None => self.add(handle),
        }
    }

    /// Returns the number that the handle had.
    pub(super) fn remove(&self, handle: usize) -> Option<u64> {
        let (slot, number) = self.find(handle)?;
        slot.number.store(FREE, Release);
        Some(number)
    }

    #[cold]
    fn add(&self, handle: usize) -> Option<u64> {
        let _writer = lock(&self.writer);
        if let Some((_, number)) = self.find(handle) {
            return Some(number);
        }
        let slot = self
            .probe(handle)
            .find(|slot| slot.number.load(Acquire) == FREE)?;
        let number = self.new_number();
        slot.handle.store(handle, Relaxed);
        slot.number.store(number, Release);
        Some(number)
    }

    /// The number is read first, so that a slot being reused never pairs it with the old handle.
    #[inline]
    fn find(&self, handle: usize) -> Option<(&Slot, u64)> {
        let numbered = self
            .probe(handle)
            .map(|slot| (slot, slot.number.load(Acquire)));
        let mut live = numbered.filter(|&(_, number)| number != FREE);
        live.find(|(slot, _)| slot.handle.load(Relaxed) == handle)
    }

    #[inline]
    fn probe(&self, handle: usize) -> impl Iterator<Item = &Slot> {
        let first = hash_address(handle, SLOT_BITS);
        (first..first + MAX_PROBES).map(|index| &self.slots[index % self.slots.len()])
    }
}

/// Hashes an address to `bits` bits.
#[inline]
pub(super) fn hash_address(address: usize, bits: u32) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    ((address as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - bits)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_handles_keep_their_numbers_while_many_others_come_and_go() {
        static HANDLES: Handles = Handles::new();
        let live: Vec<_> = (1..=10_000).map(|n| n * 4096).collect();
        let numbers = || live.iter().map(|&it| HANDLES.number(it).unwrap());
        assert!(numbers().eq(1..=10_000));
        for (handle, number) in (1..100_000).map(|n| n * 48 + 8).zip(10_001..) {
            assert_eq!(HANDLES.number(handle), Some(number));
            assert_eq!(HANDLES.remove(handle), Some(number));
        }
        assert!(numbers().eq(1..=10_000));
    }
}
