//! The stretches of time in which launches were not traced.

use std::collections::VecDeque;
use std::ops::Range;

use rocprof_core::model::{Timestamp, TracingSwitch};

/// Older gaps are merged, so a call that began before them all counts as partly traced.
const MAX_GAPS: usize = 1024;
const NEVER: Timestamp = Timestamp::from_nanos(u64::MAX);

/// How much of a call was traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Traced {
    Nothing,
    Part,
    Whole,
}

#[derive(Debug, Default)]
pub(super) struct Gaps {
    /// The oldest first. The last may not have ended.
    gaps: VecDeque<Range<Timestamp>>,
    /// When the last forgotten gap ended.
    known_since: Timestamp,
}

impl Gaps {
    /// A switch that changes nothing is ignored.
    pub(super) fn switch(&mut self, TracingSwitch { time, is_on, .. }: TracingSwitch) {
        match self.gaps.back_mut().filter(|gap| gap.end == NEVER) {
            Some(gap) if is_on => gap.end = time,
            None if !is_on => self.gaps.push_back(time..NEVER),
            _ => {}
        }
        if self.gaps.len() > MAX_GAPS {
            self.known_since = self.gaps.pop_front().unwrap_or_default().end;
        }
    }

    /// Every call that began at this time or later was wholly traced.
    pub(super) fn last_end(&self) -> Timestamp {
        self.gaps.back().map(|gap| gap.end).unwrap_or_default()
    }

    pub(super) fn traced(&self, start: Timestamp, end: Timestamp) -> Traced {
        // Most calls are in the last gap, which spares them the search.
        let next = match self.gaps.back() {
            Some(last) if last.contains(&start) => Some(last),
            _ if start < self.known_since => return Traced::Part,
            _ => (self.gaps).get(self.gaps.partition_point(|gap| gap.end <= start)),
        };
        match next {
            Some(gap) if gap.start <= start && end < gap.end => Traced::Nothing,
            Some(gap) if gap.start < end => Traced::Part,
            _ => Traced::Whole,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_whole_only_between_gaps_that_are_remembered() {
        let at = Timestamp::from_nanos;
        let mut gaps = Gaps::default();
        // Off from 50 to 100, from 150 to 200, and so on. Each switch comes twice.
        for step in (1..=2 * MAX_GAPS as u64 + 1).flat_map(|step| [step; 2]) {
            gaps.switch(TracingSwitch::new(at(step * 50), step % 2 == 0));
        }
        for (start, end, expected) in [
            (10, 20, Traced::Part),
            (100, 150, Traced::Whole),
            (140, 160, Traced::Part),
            (150, 199, Traced::Nothing),
            (190, 210, Traced::Part),
            (140, 210, Traced::Part),
            (1 << 40, 1 << 41, Traced::Nothing),
        ] {
            assert_eq!(gaps.traced(at(start), at(end)), expected, "{start}..{end}");
        }
    }
}
