//! Turns ticks into boot-clock time.
//!
//! The collector takes a new anchor before each pass, so an event is converted from an anchor
//! milliseconds away, and drift between the two clocks never builds up.

use std::time::Duration;

use rocprof_core::model::Timestamp;

use super::{Source, Ticks, boot_time};
use crate::common::codec::codec;

/// The rate is measured over one to two of these: long enough to drown the anchors' jitter, and
/// short enough to follow NTP's steering.
const BASELINE_NANOS: u64 = 1_000_000_000;
/// A rate that moves by more than this share means a suspend or a migration, not drift.
const MAX_RATE_CHANGE: f64 = 0.01;
/// After this long a rate is precise enough to judge later ones by.
const SETTLED_NANOS: u64 = 10_000_000;
const FRACTION_BITS: u32 = 32;

/// One moment on both clocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Anchor {
    pub(crate) ticks: Ticks,
    pub(crate) time: Timestamp,
}

codec!(struct Anchor { ticks, time });

impl Anchor {
    /// The best of a few tries, as the thread can be preempted in any one.
    pub(crate) fn take(source: Source) -> Self {
        let attempt = || {
            let (before, time, after) = (source.now(), boot_time(), source.now());
            let width = after.since(before).unsigned_abs();
            (
                width,
                Self {
                    ticks: Ticks(before.0.wrapping_add(width / 2)),
                    time,
                },
            )
        };
        let narrower =
            |best: (u64, Self), next: (u64, Self)| if next.0 < best.0 { next } else { best };
        (0..3).map(|_| attempt()).fold(attempt(), narrower).1
    }
}

#[derive(Debug)]
pub(crate) struct Calibration {
    source: Source,
    latest: Anchor,
    /// What the rate is measured from, and what it will be measured from next.
    baseline: Anchor,
    next_baseline: Anchor,
    /// Nanoseconds a tick, in fixed point.
    rate: i64,
    /// How long that was measured over.
    rate_span: u64,
}

impl Calibration {
    /// Call it before anything is recorded, and `update` before anything is converted.
    pub(crate) fn new(source: Source) -> Self {
        let zero = Anchor {
            ticks: Ticks(0),
            time: Timestamp::default(),
        };
        Self::from_anchor(
            source,
            if source == Source::Boot {
                zero
            } else {
                Anchor::take(source)
            },
        )
    }

    /// For times between `anchor`, which another process may have taken, and now.
    pub(crate) fn since(source: Source, anchor: Anchor) -> Self {
        let mut calibration = Self::from_anchor(source, anchor);
        calibration.update();
        calibration
    }

    pub(crate) fn latest(&self) -> Anchor {
        self.latest
    }

    fn from_anchor(source: Source, anchor: Anchor) -> Self {
        Self {
            source,
            latest: anchor,
            baseline: anchor,
            next_baseline: anchor,
            rate: 1 << FRACTION_BITS,
            rate_span: 0,
        }
    }

    pub(crate) fn update(&mut self) {
        if self.source == Source::Counter {
            self.advance_to(Anchor::take(self.source));
        } else {
            // It changes no time, but a near anchor is quicker to convert from.
            let time = boot_time();
            let ticks = Ticks(time.nanos());
            self.latest = Anchor { ticks, time };
        }
    }

    fn advance_to(&mut self, anchor: Anchor) {
        let nanos = anchor.time.nanos_since(self.baseline.time);
        let ticks = anchor.ticks.since(self.baseline.ticks);
        let rate = nanos as f64 / ticks as f64 * (1_u64 << FRACTION_BITS) as f64;
        let is_plausible = (rate / self.rate as f64 - 1.0).abs() <= MAX_RATE_CHANGE;
        self.latest = anchor;

        if ticks <= 0 || (self.rate_span >= SETTLED_NANOS && !is_plausible) {
            // Measure afresh from here. Until that is precise, the old rate is the better guess.
            (self.baseline, self.next_baseline) = (anchor, anchor);
            self.rate_span = self.rate_span.min(SETTLED_NANOS - 1);
            return;
        }
        if nanos > self.rate_span.min(SETTLED_NANOS) {
            (self.rate, self.rate_span) = (rate as i64, nanos);
        }
        if anchor.time.nanos_since(self.next_baseline.time) >= BASELINE_NANOS {
            self.baseline = std::mem::replace(&mut self.next_baseline, anchor);
        }
    }

    #[inline(always)]
    pub(crate) fn time(&self, ticks: Ticks) -> Timestamp {
        // Within two seconds of the anchor, the product fits in a word.
        let elapsed = ticks.0.wrapping_sub(self.latest.ticks.0).cast_signed();
        let anchor = self.latest.time.nanos().cast_signed();
        let scaled = elapsed.checked_mul(self.rate);
        match scaled.map(|scaled| anchor.wrapping_add(scaled >> FRACTION_BITS)) {
            Some(nanos @ 0..) => Timestamp::from_nanos(nanos.cast_unsigned()),
            _ => self.distant_time(ticks),
        }
    }

    #[cold]
    #[inline(never)]
    fn distant_time(&self, ticks: Ticks) -> Timestamp {
        let nanos = self.nanos(ticks.since(self.latest.ticks));
        let nanos = self.latest.time.nanos().cast_signed().wrapping_add(nanos);
        Timestamp::from_nanos(nanos.max(0).cast_unsigned())
    }

    pub(crate) fn duration(&self, ticks: i64) -> Duration {
        Duration::from_nanos(self.nanos(ticks).try_into().unwrap_or(0))
    }

    #[inline(always)]
    fn nanos(&self, ticks: i64) -> i64 {
        ((i128::from(ticks) * i128::from(self.rate)) >> FRACTION_BITS) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: u64 = 1_000_000;

    /// Follows a counter for `passes` of 10 ms with jittery anchors, and gives the worst error.
    fn worst_error(passes: u64, ticks_at: impl Fn(u64) -> u64, skipped_pass: u64) -> u64 {
        let mut random = fastrand::Rng::with_seed(1);
        let mut anchor = |nanos: u64| Anchor {
            ticks: Ticks(ticks_at(nanos)),
            time: Timestamp::from_nanos(nanos + random.u64(..40)),
        };
        let mut calibration = Calibration::from_anchor(Source::Counter, anchor(0));
        let errors = (1..=passes).map(|pass| {
            calibration.advance_to(anchor(pass * 10 * MILLI));
            let event = pass * 10 * MILLI - 9 * MILLI;
            let error = calibration
                .time(Ticks(ticks_at(event)))
                .nanos()
                .abs_diff(event);
            if pass == skipped_pass { 0 } else { error }
        });
        errors.max().unwrap()
    }

    #[test]
    fn an_hour_of_drift_leaves_no_trace() {
        // The rate swings by 5 parts in a million, ten times an hour.
        let drifting = |nanos: u64| {
            let phase = nanos as f64 / 360e9 * std::f64::consts::TAU;
            (nanos as f64 * 2.5 + 2.5 * 5e-6 * 360e9 / std::f64::consts::TAU * phase.sin()) as u64
        };
        assert!(worst_error(360_000, drifting, 0) < 100);
    }

    #[test]
    fn a_counter_that_jumps_spoils_one_pass() {
        for jump in [1_i64 << 40, -(1 << 30)] {
            let jumping = |nanos: u64| {
                let ticks = (1 << 50) + nanos * 3;
                if nanos > 4995 * MILLI {
                    ticks.wrapping_add_signed(jump)
                } else {
                    ticks
                }
            };
            assert!(worst_error(1000, jumping, 500) < 100);
        }
    }

    #[test]
    fn near_and_distant_times_are_converted_alike() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..10_000 {
            let ticks = Ticks(random.u64(..));
            let time = Timestamp::from_nanos(random.u64(..1 << 60) >> random.u32(..60));
            let mut calibration = Calibration::from_anchor(Source::Counter, Anchor { ticks, time });
            calibration.rate = random.i64(1 << 28..1 << 38);
            let ticks = Ticks(
                ticks
                    .0
                    .wrapping_add_signed(random.i64(..) >> random.u32(..64)),
            );
            assert_eq!(calibration.time(ticks), calibration.distant_time(ticks));
        }
    }

    #[test]
    fn a_counter_may_wrap() {
        assert!(worst_error(100, |nanos| (u64::MAX - 1000).wrapping_add(nanos * 2), 0) < 100);
    }

    #[test]
    fn each_source_agrees_with_the_boot_clock() {
        for source in [super::super::best_source(), Source::Boot] {
            let mut calibration = Calibration::new(source);
            let (before, ticks, after) = (boot_time(), source.now(), boot_time());
            std::thread::sleep(Duration::from_millis(2));
            calibration.update();
            let time = calibration.time(ticks).nanos();
            assert!(
                (before.nanos() - 5000..after.nanos() + 5000).contains(&time),
                "{source:?}"
            );
        }
    }
}
