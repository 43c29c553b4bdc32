//! Finds where a loop's warm-up ends.

/// The warm-up is over when this many steps in a row take the usual time. Compilers often leave one
/// fast step between two slow ones.
const SETTLED_STEPS: usize = 3;
/// A step within this factor of the median takes the usual time.
const TOLERANCE: f64 = 1.25;

/// How many of the steps between `starts` are warm-up: the first, and at most half.
pub(super) fn length(starts: &[u64]) -> usize {
    let periods = Vec::from_iter(starts.windows(2).map(|pair| pair[1] - pair[0]));
    let half = periods.len() / 2;
    if half == 0 {
        return 0;
    }
    let mut later = periods[half..].to_vec();
    later.sort_unstable();
    let percentile = |percent| later[(later.len() - 1) * percent / 100];
    // Slow steps that keep recurring belong to the steady state.
    let limit = percentile(90).max((percentile(50) as f64 * TOLERANCE) as u64);
    let is_settled = |&first: &usize| {
        let mut next = periods[first..].iter().take(SETTLED_STEPS);
        next.all(|&period| period <= limit)
    };
    (1..half).find(is_settled).unwrap_or(half)
}

#[cfg(test)]
mod tests {
    fn length(first: &[u64], then: &[u64]) -> usize {
        let periods = [0].iter().chain(first).chain(then.iter().cycle().take(40));
        let starts = periods.scan(0, |now, period| {
            *now += period;
            Some(*now)
        });
        super::length(&Vec::from_iter(starts))
    }

    #[test]
    fn warm_up_lasts_until_the_steps_settle() {
        assert_eq!(length(&[], &[100]), 1);
        assert_eq!(length(&[9000, 400, 200, 130], &[100, 110]), 4);
        assert_eq!(length(&[9000, 100, 5000], &[100]), 3);
    }

    #[test]
    fn slow_steps_that_recur_or_come_later_are_not_warm_up() {
        assert_eq!(length(&[9000], &[100, 100, 900]), 1);
        assert_eq!(length(&[9000, 100, 100, 100, 5000], &[100]), 1);
    }
}
