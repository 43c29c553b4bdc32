use std::ops::Range;

/// Disjoint stretches of time in nanoseconds, in order.
#[derive(Clone, Debug, Default)]
pub struct Stretches {
    ranges: Vec<Range<u64>>,
    /// For each stretch, the length of all those before it.
    earlier: Vec<u64>,
}

impl Stretches {
    /// Adds the part of `stretch` that comes after all the others.
    pub fn push(&mut self, stretch: Range<u64>) {
        match self.ranges.last_mut() {
            _ if stretch.is_empty() => {}
            Some(last) if stretch.start <= last.end => last.end = last.end.max(stretch.end),
            _ => {
                self.earlier.push(self.nanos_before(u64::MAX));
                self.ranges.push(stretch);
            }
        }
    }

    /// Ends the last stretch at `time`, if it has no end yet.
    pub(super) fn close(&mut self, time: u64) {
        if let Some(open) = self.ranges.pop_if(|last| last.end == u64::MAX) {
            self.earlier.pop();
            self.push(open.start..time);
        }
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The stretch that `time` is in, and its index.
    pub fn find(&self, time: u64) -> Option<(usize, &Range<u64>)> {
        let index = self.ranges.partition_point(|it| it.end <= time);
        Some((index, self.ranges.get(index).filter(|it| it.start <= time)?))
    }

    /// How much of `span` they cover.
    pub fn nanos_in(&self, span: &Range<u64>) -> u64 {
        (self.nanos_before(span.end)).saturating_sub(self.nanos_before(span.start))
    }

    fn nanos_before(&self, time: u64) -> u64 {
        let begun = self.ranges.partition_point(|it| it.start < time);
        begun.checked_sub(1).map_or(0, |last| {
            let Range { start, end } = self.ranges[last];
            self.earlier[last] + (end.min(time) - start)
        })
    }

    /// The parts of `span` that they cover.
    pub fn within(&self, span: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.ranges.partition_point(|it| it.end <= span.start);
        let clip = move |it: &Range<u64>| it.start.max(span.start)..it.end.min(span.end);
        let parts = self.ranges[first..].iter().map(clip);
        parts.take_while(|part| !part.is_empty())
    }

    /// The parts of `span` that they do not cover.
    pub fn outside(&self, span: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let (mut from, end) = (span.start, span.end);
        let covered = self.within(span).chain(std::iter::once(end..end));
        let parts = covered.map(move |it| std::mem::replace(&mut from, it.end)..it.start);
        parts.filter(|part| !part.is_empty())
    }
}

impl FromIterator<Range<u64>> for Stretches {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(stretches: I) -> Self {
        let mut all = Self::default();
        stretches.into_iter().for_each(|it| all.push(it));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_query_agrees_with_counting_moments() {
        let given = [2..4, 4..5, 3..4, 7..7, 8..11, 13..u64::MAX];
        let stretches = Stretches::from_iter(given.clone());
        let is_covered = |time: &u64| given.iter().any(|it| it.contains(time));
        for (start, end) in (0..16).flat_map(|start| (0..16).map(move |end| (start, end))) {
            let (inside, outside): (Vec<_>, Vec<_>) = (start..end).partition(is_covered);
            assert!(stretches.within(start..end).flatten().eq(inside.clone()));
            assert!(stretches.outside(start..end).flatten().eq(outside));
            assert_eq!(stretches.nanos_in(&(start..end)), inside.len() as u64);
            assert_eq!(stretches.find(start).is_some(), is_covered(&start));
        }
    }
}
