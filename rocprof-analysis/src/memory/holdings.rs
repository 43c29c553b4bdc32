//! The blocks that are live in one allocator on one device, and who holds them.

use std::mem;

use hashbrown::{HashMap, HashSet};

use super::log::PlaceId;
use super::trend::Trend;

/// Whom memory counts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Holder {
    /// PyTorch's totals include it, but its allocation was not seen.
    Unrecorded,
    Known {
        allocated_in: PlaceId,
        /// Where `Tensor.detach()` was last called on it.
        detached_in: Option<PlaceId>,
    },
}

/// What one holder has had.
#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    pub(super) now: u64,
    pub(super) at_peak: u64,
    pub(super) at_failure: u64,
    pub(super) trend: Trend,
}

/// A moment at which every account is noted.
#[derive(Clone, Copy, Debug)]
pub(super) enum Moment {
    Peak,
    Failure,
    /// The start of the step with this number.
    Step(u64),
}

#[derive(Debug, Default)]
pub(super) struct Holdings {
    blocks: HashMap<(u64, bool), (u64, Holder)>,
    /// The bytes in `blocks`.
    known: u64,
    pub(super) accounts: HashMap<Holder, Account>,
    /// For each kind of moment, the holders that have changed since the last. Only they are visited.
    changed: [HashSet<Holder>; 3],
    has_stepped: bool,
}

impl Holdings {
    pub(super) fn known(&self) -> u64 {
        self.known
    }

    pub(super) fn has(&self, block: (u64, bool)) -> bool {
        self.blocks.contains_key(&block)
    }

    /// A block that is still at that address must have been freed unseen.
    pub(super) fn allocate(&mut self, block: (u64, bool), bytes: u64, allocated_in: PlaceId) {
        let holder = Holder::Known {
            allocated_in,
            detached_in: None,
        };
        self.free(block);
        self.insert(block, bytes, holder);
    }

    /// False if the block is unknown.
    pub(super) fn free(&mut self, block: (u64, bool)) -> bool {
        self.remove(block).is_some()
    }

    pub(super) fn detach(&mut self, block: (u64, bool), place: PlaceId) {
        if let Some((bytes, mut holder)) = self.remove(block) {
            if let Holder::Known { detached_in, .. } = &mut holder {
                *detached_in = Some(place);
            }
            self.insert(block, bytes, holder);
        }
    }

    /// Drops every block, as any may have been freed unseen.
    pub(super) fn forget(&mut self) {
        for (_, holder) in mem::take(&mut self.blocks).into_values() {
            self.account(holder).now = 0;
        }
        self.known = 0;
    }

    /// Notes what each holder has, where `total` is what all have together.
    pub(super) fn note(&mut self, moment: Moment, total: u64) {
        self.account(Holder::Unrecorded).now = total.saturating_sub(self.known);
        let kind = match moment {
            Moment::Peak => 0,
            Moment::Failure => 1,
            Moment::Step(_) => 2,
        };
        for holder in mem::take(&mut self.changed[kind]) {
            let account = self.accounts.entry(holder).or_default();
            match moment {
                Moment::Peak => account.at_peak = account.now,
                Moment::Failure => account.at_failure = account.now,
                Moment::Step(step) if self.has_stepped => account.trend.add(step, account.now),
                Moment::Step(_) => account.trend = Trend::starting_at(account.now),
            }
        }
        self.has_stepped |= matches!(moment, Moment::Step(_));
    }

    fn insert(&mut self, block: (u64, bool), bytes: u64, holder: Holder) {
        // A damaged input's sizes could overflow the totals.
        let bytes = bytes.min(u64::MAX - self.known);
        self.blocks.insert(block, (bytes, holder));
        self.known += bytes;
        self.account(holder).now += bytes;
    }

    fn remove(&mut self, block: (u64, bool)) -> Option<(u64, Holder)> {
        let (bytes, holder) = self.blocks.remove(&block)?;
        self.known -= bytes;
        self.account(holder).now -= bytes;
        Some((bytes, holder))
    }

    /// An account that is about to change.
    fn account(&mut self, holder: Holder) -> &mut Account {
        for changed in &mut self.changed {
            changed.insert(holder);
        }
        self.accounts.entry(holder).or_default()
    }
}
