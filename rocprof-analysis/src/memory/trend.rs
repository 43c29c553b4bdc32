//! Tells memory that grows from memory that is taken once, or that comes and goes.

use std::ops::Range;

/// Fewer rises may be warm-up, such as an optimiser's state.
pub(super) const MIN_RISES: u64 = 3;
/// It must rise by this many times as much as it falls.
const MIN_RATIO: u64 = 4;

/// An amount of memory, as each step starts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Trend {
    pub(super) last: u64,
    risen: u64,
    fallen: u64,
    rises: u64,
    /// The step that the last rise was seen at.
    last_rise: u64,
}

impl Trend {
    pub(super) fn starting_at(last: u64) -> Self {
        Self {
            last,
            ..Self::default()
        }
    }

    /// Steps at which it has not changed may be left out.
    pub(super) fn add(&mut self, step: u64, bytes: u64) {
        if bytes > self.last {
            (self.rises, self.last_rise) = (self.rises + 1, step);
        }
        self.risen = self.risen.saturating_add(bytes.saturating_sub(self.last));
        self.fallen = self.fallen.saturating_add(self.last.saturating_sub(bytes));
        self.last = bytes;
    }

    /// The mean bytes a step, if it keeps rising into the second half of `steps`.
    pub(super) fn growth(&self, steps: &Range<u64>) -> Option<u64> {
        let grows = self.rises >= MIN_RISES
            && self.risen / MIN_RATIO >= self.fallen
            && self.last_rise > steps.start.midpoint(steps.end);
        let net = self.risen.saturating_sub(self.fallen);
        net.checked_div(steps.end - steps.start).filter(|_| grows)
    }
}
