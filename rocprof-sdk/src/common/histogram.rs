use std::iter;
use std::time::Duration;

/// Each doubling of a duration has 32 buckets.
const PRECISION_BITS: u32 = 5;
/// A bucket is the leading bits of a duration as a float, which are quicker to get than a logarithm.
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - PRECISION_BITS;
/// Longer durations, of over a century, share the last bucket.
const MAX_NANOS: u64 = 1 << 62;

/// How long the calls of a region took, in a few kilobytes however many there were.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// From the shortest duration's bucket to the longest's.
    counts: Vec<u64>,
    first_bucket: usize,
    total: u64,
    longest: u64,
}

impl Histogram {
    /// How many calls it holds.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their durations, added up.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.total)
    }

    /// The longest of them, or zero if there are none.
    pub fn longest(&self) -> Duration {
        Duration::from_nanos(self.longest)
    }

    /// The duration that `percent` of the calls did not exceed, to within 2%.
    ///
    /// `None` if there are no calls, or `percent` is not from 0 to 100.
    pub fn percentile(&self, percent: f64) -> Option<Duration> {
        if !(0.0..=100.0).contains(&percent) {
            return None;
        }
        let count = self.count();
        let rank = ((count as f64 * percent / 100.0).ceil() as u64).max(1);
        let mut passed = 0;
        let index = self.counts.iter().position(|count| {
            passed += count;
            passed >= rank
        })?;
        let bucket = self.first_bucket + index;
        let middle = upper_bound(bucket - 1).midpoint(upper_bound(bucket));
        // Zero shares the bucket of one nanosecond.
        let nanos = match middle.round() as u64 {
            _ if rank == count => self.longest,
            ..=1 => 0,
            nanos => nanos.min(self.longest),
        };
        Some(Duration::from_nanos(nanos))
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, nanos: u64) {
        let index = bucket(nanos).wrapping_sub(self.first_bucket);
        match self.counts.get_mut(index) {
            Some(count) if nanos <= self.longest => *count += 1,
            _ => self.add_extreme(nanos),
        }
        self.total = self.total.wrapping_add(nanos);
    }

    #[cold]
    #[inline(never)]
    fn add_extreme(&mut self, nanos: u64) {
        self.add_to_bucket(nanos, 1);
        self.longest = self.longest.max(nanos);
    }

    pub(crate) fn add_zeros(&mut self, count: u64) {
        self.add_to_bucket(0, count);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        (other.buckets()).for_each(|(nanos, count)| self.add_to_bucket(nanos, count));
        self.total = self.total.wrapping_add(other.total);
        self.longest = self.longest.max(other.longest);
    }

    /// How many calls took at most `nanos`. It is exact for a power of two.
    pub(crate) fn count_up_to(&self, nanos: u64) -> u64 {
        let len = (bucket(nanos) + 1).saturating_sub(self.first_bucket);
        self.counts.iter().take(len).sum()
    }

    /// The total, the longest, and then each bucket's upper bound and count.
    pub(crate) fn to_words(&self) -> impl Iterator<Item = u64> {
        let buckets = self.buckets().flat_map(<[u64; 2]>::from);
        [self.total, self.longest].into_iter().chain(buckets)
    }

    pub(crate) fn from_words(words: &[u64]) -> Self {
        let mut histogram = Self::default();
        if let ([[total, longest], buckets @ ..], _) = words.as_chunks() {
            (histogram.total, histogram.longest) = (*total, *longest);
            (buckets.iter()).for_each(|&[nanos, count]| histogram.add_to_bucket(nanos, count));
        }
        histogram
    }

    fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        let bounds = (self.first_bucket..).map(|bucket| upper_bound(bucket) as u64);
        let buckets = bounds.zip(self.counts.iter().copied());
        buckets.filter(|&(_, count)| count > 0)
    }

    fn add_to_bucket(&mut self, nanos: u64, count: u64) {
        if count == 0 {
            return;
        }
        let bucket = bucket(nanos.clamp(1, MAX_NANOS));
        if self.counts.is_empty() {
            self.first_bucket = bucket;
        } else if bucket < self.first_bucket {
            let added = iter::repeat_n(0, self.first_bucket - bucket);
            self.counts.splice(..0, added);
            self.first_bucket = bucket;
        }
        let index = bucket - self.first_bucket;
        self.counts.resize(self.counts.len().max(index + 1), 0);
        self.counts[index] += count;
    }
}

/// A bucket includes its upper bound, as Prometheus's do. That of zero is past every other.
#[inline(always)]
fn bucket(nanos: u64) -> usize {
    let bits = (nanos.cast_signed() as f64).to_bits();
    (bits.wrapping_sub(1) >> DROPPED_BITS) as usize
}

fn upper_bound(bucket: usize) -> f64 {
    f64::from_bits((bucket as u64 + 1) << DROPPED_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn histogram(durations: &[u64]) -> Histogram {
        let mut histogram = Histogram::default();
        durations.iter().for_each(|&nanos| histogram.add(nanos));
        histogram
    }

    #[test]
    fn percentiles_and_counts_survive_merging_and_another_instance() {
        let mut random = fastrand::Rng::with_seed(4);
        for len in [1, 2, 10, 3000] {
            let duration = |_| (random.u64(..1 << 40) >> random.u32(..42)) & !1;
            let mut durations: Vec<_> = (0..len).map(duration).collect();
            let (some, rest) = durations.split_at(len / 3);
            let mut both = histogram(some);
            both.merge(&histogram(rest));
            let both = Histogram::from_words(&Vec::from_iter(both.to_words()));

            durations.sort_unstable();
            for percent in [0, 1, 50, 90, 99, 100] {
                let exact = durations[(len * percent).div_ceil(100).max(1) - 1];
                let found = both.percentile(percent as f64).unwrap().as_nanos() as u64;
                assert!(found.abs_diff(exact) <= exact / 50, "{found} for {exact}");
            }
            for bound in (1..42).map(|power| 1 << power) {
                let exact = durations.partition_point(|&nanos| nanos <= bound);
                assert_eq!(both.count_up_to(bound), exact as u64);
            }
            assert_eq!(both.total, durations.iter().sum::<u64>());
        }
    }

    #[test]
    fn a_percentile_needs_calls_and_a_percentage() {
        assert_eq!(Histogram::default().percentile(50.0), None);
        let extremes = histogram(&[0, u64::MAX]);
        assert_eq!(extremes.count(), 2);
        for percent in [-1.0, 101.0, f64::NAN] {
            assert_eq!(extremes.percentile(percent), None);
        }
    }
}
