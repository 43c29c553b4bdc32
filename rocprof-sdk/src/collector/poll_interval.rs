//! How long the collector sleeps between passes. Markers never wake it: that takes a system call.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_micros(200);
const LONGEST: Duration = Duration::from_millis(50);
/// While nothing at all is recorded. Waking up is then the whole cost of a profile.
const LONGEST_IDLE: Duration = Duration::from_millis(100);
/// The share of a buffer that should fill during one interval. The rest is a safety margin.
const TARGET_FULLNESS: f64 = 1.0 / 16.0;
/// Intervals lengthen slowly, as a program that was busy a moment ago is likely to be so again.
const MAX_GROWTH: f64 = 1.25;

#[derive(Debug)]
pub(super) struct PollInterval {
    current: Duration,
    write_interval: Duration,
}

impl PollInterval {
    pub(super) fn new(write_interval: Duration) -> Self {
        Self {
            current: Duration::from_millis(1),
            write_interval,
        }
    }

    /// The next interval, given how full the fullest buffer grew during the last.
    pub(super) fn next(&mut self, fullness: f64) -> Duration {
        let factor = (TARGET_FULLNESS / fullness).min(MAX_GROWTH);
        let longest = if fullness > 0.0 {
            LONGEST
        } else {
            LONGEST_IDLE
        };
        let wanted = self.current.mul_f64(factor).min(longest);
        self.current = wanted.min(self.write_interval).max(SHORTEST);
        self.current
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_follow_the_load() {
        let mut poll = PollInterval::new(Duration::MAX);
        let idle = (0..100).map(|_| poll.next(0.0)).last();
        assert_eq!(idle, Some(LONGEST_IDLE));
        assert_eq!(poll.next(1e-6), LONGEST);

        // A buffer that would fill in 80 ms.
        let mut last = LONGEST;
        for _ in 0..3 {
            last = poll.next(last.as_secs_f64() / 0.080);
        }
        assert!(last.abs_diff(Duration::from_millis(5)) < Duration::from_micros(10));
    }

    #[test]
    fn no_interval_outlasts_the_write_interval() {
        let interval = Duration::from_millis(10);
        let mut poll = PollInterval::new(interval);
        assert_eq!((0..100).map(|_| poll.next(0.0)).max(), Some(interval));
    }
}
