//! A histogram of region durations, in bounded memory, and the median of a few values.

use std::cmp::Reverse;

use rocprof_core::Accumulator;
use rocprof_core::model::RegionId;

/// A bucket keeps this many leading bits of a duration, so it is under 0.8% wide.
const PRECISION_BITS: u32 = 7;

/// Identifies a region instance within a stream of events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct InstanceId {
    /// The index of its run.
    pub(crate) run: u32,
    pub(crate) region: RegionId,
}

#[derive(Clone, Copy, Debug)]
struct Bucket {
    key: u32,
    nanos: Accumulator,
    example: InstanceId,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram {
    /// Sorted by key, and so by duration.
    buckets: Vec<Bucket>,
    /// The slowest first.
    slowest: Vec<(u64, InstanceId)>,
    /// In a sampled profile, the instances whose GPU work is known.
    traced: Option<Box<Self>>,
}

impl Histogram {
    /// Adds a duration, and remembers the `kept` slowest.
    pub(crate) fn add(&mut self, nanos: u64, example: InstanceId, kept: usize) {
        let dropped_bits = (nanos | 1).ilog2().saturating_sub(PRECISION_BITS);
        let mut bucket = Bucket {
            key: (dropped_bits << PRECISION_BITS) + (nanos >> dropped_bits) as u32,
            nanos: Accumulator::default(),
            example,
        };
        bucket.nanos.add(nanos);
        self.add_bucket(bucket);
        let index = self.slowest.partition_point(|&(known, _)| known >= nanos);
        if index < kept {
            self.slowest.insert(index, (nanos, example));
            self.slowest.truncate(kept);
        }
    }

    /// Adds a duration to [`traced`](Self::traced) alone.
    pub(crate) fn add_traced(&mut self, nanos: u64, example: InstanceId, kept: usize) {
        self.traced
            .get_or_insert_default()
            .add(nanos, example, kept);
    }

    /// The wholly traced instances of a sampled profile, if it has any.
    pub(crate) fn traced(&self) -> Option<&Self> {
        self.traced.as_deref()
    }

    fn add_bucket(&mut self, new: Bucket) {
        match self.buckets.binary_search_by_key(&new.key, |it| it.key) {
            Ok(index) => self.buckets[index].nanos += &new.nanos,
            Err(index) => self.buckets.insert(index, new),
        }
    }

    /// Merges two histograms, and keeps the traced instances of this one.
    pub(crate) fn with(&self, other: &Self) -> Self {
        let mut both = self.clone();
        other.buckets.iter().for_each(|&it| both.add_bucket(it));
        both.slowest.extend(&other.slowest);
        both.slowest.sort_by_key(|&(nanos, _)| Reverse(nanos));
        (both.slowest).truncate(self.slowest.len().max(other.slowest.len()));
        both
    }

    pub(crate) fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.nanos.count()).sum()
    }

    pub(crate) fn total(&self) -> u64 {
        self.excess_over(0).1
    }

    pub(crate) fn max(&self) -> u64 {
        self.slowest.first().map_or(0, |&(nanos, _)| nanos)
    }

    /// The duration that `percent` of them do not exceed, or 0 if there are none.
    pub(crate) fn percentile(&self, percent: u64) -> u64 {
        self.bucket_at(percent).map_or(0, |it| it.nanos.mean())
    }

    /// An instance that took the median time.
    pub(crate) fn median_instance(&self) -> Option<InstanceId> {
        Some(self.bucket_at(50)?.example)
    }

    pub(crate) fn slowest_instances(&self) -> impl Iterator<Item = InstanceId> {
        self.slowest.iter().map(|&(_, instance)| instance)
    }

    /// The number of durations above `limit`, and their total excess.
    pub(crate) fn excess_over(&self, limit: u64) -> (u64, u64) {
        let buckets = self.buckets.iter().map(|bucket| bucket.nanos);
        let slower = buckets.filter(|it| it.total().div_ceil(it.count()) > limit);
        slower.fold((0, 0), |(count, excess), it| {
            let more = it.total() - it.count() * limit;
            (count + it.count(), more.saturating_add(excess))
        })
    }

    fn bucket_at(&self, percent: u64) -> Option<&Bucket> {
        let (rank, mut passed) = ((self.count() * percent).div_ceil(100), 0);
        self.buckets.iter().find(|bucket| {
            passed += bucket.nanos.count();
            passed >= rank
        })
    }
}

/// Takes the lower middle value, so that with two ranks the slower is compared with the faster.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    match values.len().checked_sub(1) {
        Some(last) => *values.select_nth_unstable_by(last / 2, f64::total_cmp).1,
        None => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn histogram(durations: &[u64], first: usize) -> Histogram {
        let mut histogram = Histogram::default();
        for (serial, &nanos) in (first as u64..).zip(durations) {
            let region = RegionId { thread: 0, serial };
            histogram.add(nanos, InstanceId { run: 0, region }, 3);
        }
        histogram
    }

    #[test]
    fn percentiles_are_within_a_hundredth_at_any_size() {
        let mut random = fastrand::Rng::with_seed(9);
        for len in [1, 2, 10, 5000] {
            let duration = |_| random.u64(..1 << 50) >> random.u32(..50);
            let durations: Vec<_> = (0..len).map(duration).collect();
            let (some, rest) = durations.split_at(len / 3);
            let histogram = histogram(some, 0).with(&histogram(rest, some.len()));
            let mut sorted = durations.clone();
            sorted.sort_unstable();
            let exact = |percent: usize| sorted[(len * percent).div_ceil(100) - 1];
            let is_near = |found: u64, exact: u64| found.abs_diff(exact) <= exact / 100;

            for percent in [1, 50, 90, 99, 100] {
                assert!(is_near(
                    histogram.percentile(percent as u64),
                    exact(percent)
                ));
            }
            let time_of = |instance: InstanceId| durations[instance.region.serial as usize];
            let median = histogram.median_instance().unwrap();
            assert!(is_near(time_of(median), exact(50)));
            let slowest: Vec<_> = histogram.slowest_instances().map(time_of).collect();
            assert!(sorted.iter().rev().take(slowest.len()).eq(&slowest));
            assert_eq!(histogram.max(), sorted[len - 1]);
            assert_eq!(histogram.total(), sorted.iter().sum::<u64>());
        }
    }
}
