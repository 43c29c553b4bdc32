use std::ops::AddAssign;
use std::time::Duration;

use rocprof_core::Accumulator;

use crate::coverage::Untraced;

/// The count, sum and spread of a set of durations. All are zero for an empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    nanos: Accumulator,
    squares: u128,
    /// How many records had no duration.
    untimed: u64,
    /// Of the statistics, only the mean includes it.
    untraced: Untraced,
}

impl Statistics {
    /// How many durations there are.
    pub fn count(&self) -> u64 {
        self.nanos.count()
    }

    /// How many records there are, with or without a duration.
    pub(crate) fn records(&self) -> u64 {
        self.nanos.count() + self.untimed
    }

    /// Their sum.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.nanos.total())
    }

    /// The estimate of the work that these traced durations stand for, beside themselves.
    #[doc(hidden)]
    pub fn untraced(&self) -> Untraced {
        self.untraced
    }

    /// How many records there are, and the estimated number of untraced ones.
    pub(crate) fn estimated_records(&self) -> u64 {
        self.records().saturating_add(self.untraced.count)
    }

    /// Their sum, and the estimated time of the untraced work.
    #[doc(hidden)]
    pub fn estimated_total(&self) -> Duration {
        Duration::from_nanos(self.nanos.total().saturating_add(self.untraced.nanos))
    }

    pub(crate) fn add_untraced(&mut self, untraced: Untraced) {
        self.untraced += untraced;
    }

    /// The shortest.
    pub fn min(&self) -> Duration {
        Duration::from_nanos(self.nanos.min())
    }

    /// The longest.
    pub fn max(&self) -> Duration {
        Duration::from_nanos(self.nanos.max())
    }

    /// Their mean, in nanoseconds. In a sampled profile, each is weighted by the work that it stands
    /// for, so that start-up counts no more than in a full trace.
    pub fn mean_nanos(&self) -> f64 {
        let count = self.nanos.count().saturating_add(self.untraced.count);
        self.estimated_total().as_nanos() as f64 / count.max(1) as f64
    }

    /// Their sample standard deviation, in nanoseconds.
    pub fn deviation_nanos(&self) -> f64 {
        if self.nanos.count() < 2 {
            return 0.0;
        }
        // Subtracting in integers keeps the digits that two large, close floats would lose.
        let count = u128::from(self.nanos.count());
        let total_squared = u128::from(self.nanos.total()).pow(2);
        let whole = self.squares.saturating_sub(total_squared / count) as f64;
        let fraction = (total_squared % count) as f64 / count as f64;
        ((whole - fraction).max(0.0) / (count - 1) as f64).sqrt()
    }

    /// The sum of their squares.
    #[cfg(feature = "json")]
    pub(crate) fn squares(&self) -> u128 {
        self.squares
    }

    #[doc(hidden)]
    #[inline]
    pub fn add(&mut self, nanos: u64) {
        self.nanos.add(nanos);
        self.squares = self.squares.saturating_add(u128::from(nanos).pow(2));
    }

    /// Adds a record, which may have no duration.
    #[inline]
    pub(crate) fn add_record(&mut self, nanos: Option<u64>) {
        match nanos {
            Some(nanos) => self.add(nanos),
            None => self.untimed += 1,
        }
    }
}

impl AddAssign<&Self> for Statistics {
    fn add_assign(&mut self, other: &Self) {
        self.nanos += &other.nanos;
        self.untimed += other.untimed;
        self.untraced += other.untraced;
        self.squares = self.squares.saturating_add(other.squares);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(durations: &[u64]) -> Statistics {
        let mut statistics = Statistics::default();
        durations.iter().for_each(|&nanos| statistics.add(nanos));
        statistics
    }

    #[test]
    fn a_small_spread_of_long_durations_keeps_its_digits() {
        let hour = 3_600_000_000_000;
        assert_eq!(of(&[hour, hour + 1, hour + 2]).deviation_nanos(), 1.0);
        assert_eq!(of(&[hour, hour + 1]).deviation_nanos(), 0.5_f64.sqrt());
    }

    #[test]
    fn merging_equals_adding_each() {
        let mut merged = of(&[5, 1]);
        merged += &of(&[]);
        merged += &of(&[9]);
        assert_eq!(merged, of(&[5, 1, 9]));
    }

    #[test]
    fn the_extremes_do_not_overflow() {
        assert_eq!(of(&[]).min(), Duration::ZERO);
        assert_eq!(of(&[]).mean_nanos(), 0.0);
        assert!(of(&[u64::MAX; 3]).deviation_nanos().is_finite());
    }
}
