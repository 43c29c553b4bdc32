//! Launches that wait to be drawn.
//!
//! A launch is drawn with all its arrows, so it is held until many later launches have arrived. If
//! work arrives after that, the launch is drawn again.

use std::collections::VecDeque;

use hashbrown::HashMap;
use rocprof_core::model::Timestamp;

use super::{Name, Track, Word};

const CAPACITY: usize = if cfg!(test) { 8 } else { 1 << 16 };
const SLOTS: usize = 2 * CAPACITY;

#[derive(Clone, Copy, Debug)]
pub(super) struct HeldLaunch {
    pub(super) id: u64,
    pub(super) track: Track,
    pub(super) time: Timestamp,
    pub(super) title: Word,
    pub(super) pieces: u32,
    /// The name of its first piece of work, or until then that of its kernel.
    pub(super) work: Option<Name>,
}

/// Numbers the launches of a trace, from 1.
#[derive(Debug, Default)]
pub(super) struct Launches {
    held: VecDeque<HeldLaunch>,
    /// How many have been released. The held launches have the following numbers.
    released: u64,
    /// Numbers indexed by the low bits of the mostly sequential ids. Hashing would miss the cache.
    slots: Vec<u64>,
    /// The numbers of those whose slot was taken.
    displaced: HashMap<u64, u64>,
}

impl Launches {
    /// The launch `id` and its number. `make` describes it if it is not held yet.
    pub(super) fn hold(
        &mut self,
        id: u64,
        make: impl FnOnce() -> HeldLaunch,
    ) -> (u64, &mut HeldLaunch) {
        if self.slots.is_empty() {
            self.slots = vec![0; SLOTS];
        }
        let (slot, first) = (&mut self.slots[id as usize % SLOTS], self.released + 1);
        let next = first + self.held.len() as u64;
        let occupant = slot
            .checked_sub(first)
            .map(|index| self.held[index as usize].id);
        let number = match occupant {
            Some(occupant) if occupant == id => *slot,
            Some(_) => *self.displaced.entry(id).or_insert(next),
            None => self.displaced.get(&id).copied().unwrap_or_else(|| {
                *slot = next;
                next
            }),
        };
        if number == next {
            self.held.push_back(make());
        }
        (number, &mut self.held[(number - first) as usize])
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.held.len() > CAPACITY
    }

    /// The oldest launch, and its number.
    pub(super) fn release(&mut self) -> Option<(u64, HeldLaunch)> {
        let launch = self.held.pop_front()?;
        self.released += 1;
        if !self.displaced.is_empty() {
            self.displaced.remove(&launch.id);
        }
        Some((self.released, launch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_keeps_its_number_while_it_is_held_whatever_the_ids() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut launches, mut expected, mut count) = (Launches::default(), HashMap::new(), 0);
        for _ in 0..5000 {
            let id = random.u64(..4) + random.u64(..6) * SLOTS as u64;
            let launch = HeldLaunch {
                id,
                track: Track::default(),
                time: Timestamp::default(),
                title: Word::Launch,
                pieces: 0,
                work: None,
            };
            let number = *expected.entry(id).or_insert_with(|| {
                count += 1;
                count
            });
            let (found, held) = launches.hold(id, || launch);
            assert_eq!((found, held.id), (number, id));
            if launches.is_overfull() {
                let (number, oldest) = launches.release().unwrap();
                assert_eq!(expected.remove(&oldest.id), Some(number));
            }
        }
    }
}
