//! What each wave is doing over time, and how many waves are doing it.

use std::collections::BTreeMap;
use std::mem;

use rocprof_core::Error;
use rocprof_trace::{Category, Wave};

use crate::sorter::{Sorted, Sorter};

/// How many changes are added up in memory before they go to the temporary file.
const MAX_PENDING: usize = if cfg!(test) { 8 } else { 1 << 16 };

/// What a wave is doing, with the viewer's numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Idle = 1,
    Executing = 2,
    Waiting = 3,
    Stalled = 4,
}

/// The states of a wave from its beginning, each with its duration.
pub(super) fn states(wave: &Wave) -> Vec<(State, u64)> {
    let (mut states, mut now) = (Vec::<(State, u64)>::new(), wave.start);
    let mut until = |end: u64, state| {
        let duration = end.saturating_sub(now);
        now += duration;
        match states.last_mut() {
            Some(last) if last.0 == state => last.1 += duration,
            _ if duration > 0 => states.push((state, duration)),
            _ => {}
        }
    };
    let mut between = State::Idle;
    for step in &wave.steps {
        until(step.time, between);
        between = State::Executing;
        match step.category {
            Category::Immediate | Category::Message | Category::Trap => {
                until(step.end(), State::Waiting)
            }
            _ => until(step.time + step.stall, State::Stalled),
        }
    }
    until(wave.end, between);
    states
}

/// How the number of waves in each state changes with time.
#[derive(Debug, Default)]
pub(super) struct StateChanges {
    /// By state and time.
    pending: BTreeMap<[u64; 2], i64>,
    sorter: Sorter<i64>,
}

impl StateChanges {
    /// Counts a wave's `states`, the first of which begins at `start`.
    pub(super) fn add(&mut self, start: u64, states: &[(State, u64)]) -> Result<(), Error> {
        let mut time = start;
        for &(state, duration) in states {
            *self.pending.entry([state as u64, time]).or_default() += 1;
            time += duration;
            *self.pending.entry([state as u64, time]).or_default() -= 1;
            if self.pending.len() >= MAX_PENDING {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        let mut pending = mem::take(&mut self.pending).into_iter();
        pending.try_for_each(|([state, time], it)| self.sorter.push([state, time, 0, 0], &it))
    }

    pub(super) fn into_counts(mut self) -> Result<StateCounts, Error> {
        self.flush()?;
        Ok(StateCounts {
            changes: self.sorter.into_sorted()?,
            count: 0,
        })
    }
}

/// The number of waves in each state, by state and then by time.
pub(super) struct StateCounts {
    changes: Sorted<i64>,
    /// Every wave leaves a state, so this is 0 between two states.
    count: i64,
}

impl StateCounts {
    /// The number of the next state that has any counts left.
    pub(super) fn next_state(&self) -> Option<u64> {
        Some(self.changes.next_key()?[0])
    }

    /// The next time at which a wave enters or leaves `state`, and how many are then in it.
    pub(super) fn pop(&mut self, state: u64) -> Result<Option<(u64, i64)>, Error> {
        let Some(key) = self.changes.next_key().filter(|key| key[0] == state) else {
            return Ok(None);
        };
        while self.changes.next_key() == Some(key) {
            self.count += self.changes.pop()?.unwrap_or(0);
        }
        Ok(Some((key[1], self.count)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_at_one_time_add_up_across_flushes() {
        let mut changes = StateChanges::default();
        let turns = [(State::Executing, 4), (State::Stalled, 6)].repeat(20);
        for start in [0, 10] {
            changes.add(start, &turns).unwrap();
        }
        let mut counts = changes.into_counts().unwrap();
        let executing = std::iter::from_fn(|| counts.pop(State::Executing as u64).unwrap());
        let expected = (0..=20).flat_map(|turn| {
            let waves = if turn % 20 == 0 { 1 } else { 2 };
            [(10 * turn, waves), (10 * turn + 4, 0)]
        });
        assert_eq!(Vec::from_iter(executing), Vec::from_iter(expected));
        assert_eq!(counts.next_state(), Some(State::Stalled as u64));
    }
}
