//! The count, total and extremes of a series of numbers.

use std::ops::AddAssign;

/// Adds up numbers, such as durations in nanoseconds. Every figure is zero while it is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accumulator {
    count: u64,
    total: u64,
    min: u64,
    max: u64,
}

impl Accumulator {
    /// Adds one number.
    #[inline]
    pub fn add(&mut self, value: u64) {
        *self += &Self {
            count: 1,
            total: value,
            min: value,
            max: value,
        };
    }

    /// Adds to the count and the total, for numbers that were not seen one by one.
    pub fn add_estimate(&mut self, count: u64, total: u64) {
        self.count = self.count.saturating_add(count);
        self.total = self.total.saturating_add(total);
    }

    /// How many numbers there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum, or `u64::MAX` if it is more.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The least.
    pub fn min(&self) -> u64 {
        self.min.min(self.max)
    }

    /// The greatest.
    pub fn max(&self) -> u64 {
        self.max
    }

    /// Their mean, rounded down.
    pub fn mean(&self) -> u64 {
        self.total / self.count.max(1)
    }

    /// Removes the greatest value from the count and the total. `min` and `max` remain as bounds.
    #[must_use]
    pub fn without_max(self) -> Self {
        Self {
            count: self.count.saturating_sub(1),
            total: self.total.saturating_sub(self.max),
            ..self
        }
    }
}

impl Default for Accumulator {
    fn default() -> Self {
        Self {
            count: 0,
            total: 0,
            min: u64::MAX,
            max: 0,
        }
    }
}

impl AddAssign<&Self> for Accumulator {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_accumulator_is_all_zeros_and_adds_nothing() {
        let figures = |it: Accumulator| [it.count(), it.total(), it.min(), it.max(), it.mean()];
        let mut numbers = Accumulator::default();
        assert_eq!(figures(numbers), [0; 5]);
        [5, 2, 9].into_iter().for_each(|it| numbers.add(it));
        numbers += &Accumulator::default();
        assert_eq!(figures(numbers), [3, 16, 2, 9, 5]);
        assert_eq!(figures(numbers.without_max()), [2, 7, 2, 9, 3]);
    }
}
