//! Finds a program's steps while it runs, from its step marks or its outermost repeated region.

use std::cmp::Reverse;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rocprof_core::model::Timestamp;

/// Regions that are nested deeper are never steps.
pub(in crate::collector) const MAX_DEPTH: usize = 3;
/// A region is a step only if it has begun this often since the last window.
const MIN_REPEATS: u32 = 4;
const MAX_CANDIDATES: usize = 256;
const MAX_THREADS: usize = 1024;
/// A program has left its loop once it has made no step for this long, and for `STALE_STEPS` steps.
const STALE_TIME: Duration = Duration::from_secs(10);
const STALE_STEPS: u32 = 8;
/// One that turned out only to be waiting for work gets this many times that wait from then on.
const STALE_WAITS: u32 = 4;
/// A step that is longer than this many others and `LEAST_BREAK` holds a break, such as a checkpoint.
const BREAK_STEPS: u32 = 4;
const LEAST_BREAK: Duration = Duration::from_millis(250);

/// Something that may start each step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::collector) struct Marker {
    pub(in crate::collector) thread: u32,
    /// How many regions are around it. `None` for a step mark, which outranks any region.
    pub(in crate::collector) depth: Option<usize>,
    /// Tells it from others at that depth.
    pub(in crate::collector) name: u64,
}

#[derive(Debug, Default)]
pub(super) struct Steps {
    candidates: HashMap<Marker, u32>,
    launching_threads: HashSet<u32>,
    chosen: Option<Marker>,
    /// When the current step began.
    began: Option<Timestamp>,
    /// Whether `began` is only when `chosen` was chosen, or recording resumed.
    is_partial: bool,
    /// The length of the step before.
    last_period: Duration,
    /// When the thread entered the region that it is in, at the steps' depth.
    entered: Option<Timestamp>,
    /// The time spent in steps, since it was last taken.
    busy: Duration,
    /// That time in the current step, and in the one before.
    length: Duration,
    last_length: Duration,
    /// When the last step began, if the program is taken to have left its loop.
    left: Option<Timestamp>,
    /// The longest time without a step after which the program was found idle.
    longest_wait: Duration,
}

/// The start of a step.
pub(super) struct Boundary {
    /// The time since the one before, unless that says nothing about what tracing costs.
    pub(super) period: Option<Duration>,
}

impl Steps {
    pub(super) fn thread(&self) -> Option<u32> {
        Some(self.chosen?.thread)
    }

    pub(super) fn last_period(&self) -> Duration {
        self.last_period
    }

    /// The last period, without the time that it spent waiting for work.
    pub(super) fn last_length(&self) -> Duration {
        self.last_length
    }

    pub(super) fn on_launches(&mut self, thread: u32) {
        if self.launching_threads.len() == MAX_THREADS {
            self.launching_threads.clear();
        }
        self.launching_threads.insert(thread);
    }

    pub(super) fn on_begin(&mut self, marker: Marker, time: Timestamp) -> Option<Boundary> {
        if self.candidates.len() < MAX_CANDIDATES || self.candidates.contains_key(&marker) {
            let count = self.candidates.entry(marker).or_default();
            *count = count.saturating_add(1);
        }
        if self.is_beside_steps(marker.thread, marker.depth) {
            self.entered = Some(time);
        }
        if self.chosen != Some(marker) {
            return None;
        }
        let period = self.began.replace(time).map(|began| time.since(began));
        let period = period.filter(|_| !std::mem::take(&mut self.is_partial));
        if let Some(period) = period {
            if marker.depth.is_none() {
                // Marks do not show where a program waits for work, but for an unusual length.
                self.add_busy_time(period.min(self.last_period * 2));
            }
            self.last_length = std::mem::take(&mut self.length);
            let usual = std::mem::replace(&mut self.last_period, period);
            if !usual.is_zero() && period > LEAST_BREAK + usual * BREAK_STEPS {
                // The next step is then compared with a length between the two.
                self.last_period = usual * BREAK_STEPS;
                return Some(Boundary { period: None });
            }
        }
        Some(Boundary { period })
    }

    pub(super) fn on_end(&mut self, thread: u32, depth: usize, time: Timestamp) {
        if self.is_beside_steps(thread, Some(depth))
            && let Some(entered) = self.entered.take()
        {
            self.add_busy_time(time.since(entered));
        }
    }

    fn add_busy_time(&mut self, time: Duration) {
        self.busy += time;
        self.length += time;
    }

    pub(super) fn on_idle(&mut self, now: Timestamp) {
        if let Some(left) = self.left {
            self.longest_wait = self.longest_wait.max(now.since(left));
        }
    }

    fn is_beside_steps(&self, thread: u32, depth: Option<usize>) -> bool {
        (self.chosen).is_some_and(|it| (it.thread, it.depth) == (thread, depth))
    }

    /// The time that the program has spent in steps since the last call. `None` if it has none.
    pub(super) fn take_busy_time(&mut self) -> Option<Duration> {
        self.chosen.map(|_| std::mem::take(&mut self.busy))
    }

    /// Chooses what starts a step. Returns whether that has changed.
    pub(super) fn choose(&mut self, now: Timestamp) -> bool {
        let limit = STALE_TIME
            .max(self.last_period * STALE_STEPS)
            .max(self.longest_wait * STALE_WAITS);
        if self.began.is_some_and(|began| now.since(began) > limit) {
            self.candidates.clear();
            self.set_chosen(None, now);
            return true;
        }
        let rank = |&(marker, &count): &(&Marker, &u32)| {
            let launches = self.launching_threads.contains(&marker.thread);
            let is_chosen = self.chosen == Some(*marker);
            (
                marker.depth.is_none(),
                launches,
                Reverse(marker.depth),
                is_chosen,
                count,
            )
        };
        let repeated = self.candidates.iter().filter(|it| *it.1 >= MIN_REPEATS);
        let best = repeated.max_by_key(rank).map(|(&marker, _)| marker);
        let has_changed = best.is_some() && best != self.chosen;
        if has_changed {
            self.set_chosen(best, now);
        }
        has_changed
    }

    fn set_chosen(&mut self, marker: Option<Marker>, now: Timestamp) {
        (self.chosen, self.left) = (marker, self.began.filter(|_| marker.is_none()));
        self.interrupt(now);
    }

    /// Disregards the step that is under way.
    pub(super) fn interrupt(&mut self, now: Timestamp) {
        (self.began, self.is_partial, self.entered) = (self.chosen.map(|_| now), true, None);
    }

    /// Starts counting again, so that a slow outer loop never comes to outrank the steps in it.
    pub(super) fn forget_candidates(&mut self) {
        self.candidates.clear();
    }
}
