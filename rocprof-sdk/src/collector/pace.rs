//! How long the collector rests between passes. Markers never wake it: that takes a system call.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_micros(200);
const LONGEST: Duration = Duration::from_millis(50);
/// The share of a buffer that should fill during one rest. The remainder is for bad luck.
const TARGET_FULLNESS: f64 = 1.0 / 16.0;
/// Rests lengthen slowly, as a program that was busy a moment ago is likely to be so again.
const MAX_GROWTH: f64 = 1.25;

#[derive(Debug)]
pub(super) struct Pace(Duration);

impl Default for Pace {
    fn default() -> Self {
        Self(Duration::from_millis(1))
    }
}

impl Pace {
    /// The next rest, given how full the fullest buffer grew during the last.
    pub(super) fn rest(&mut self, fullness: f64) -> Duration {
        let factor = (TARGET_FULLNESS / fullness).min(MAX_GROWTH);
        self.0 = self.0.mul_f64(factor).clamp(SHORTEST, LONGEST);
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rests_follow_the_load() {
        let mut pace = Pace::default();
        let idle = (0..100).map(|_| pace.rest(0.0)).last();
        assert_eq!(idle, Some(LONGEST));

        // A buffer that would fill in 80 ms.
        let mut rest = LONGEST;
        for _ in 0..3 {
            rest = pace.rest(rest.as_secs_f64() / 0.080);
        }
        assert!(rest.abs_diff(Duration::from_millis(5)) < Duration::from_micros(10));
    }
}
