//! What one window of tracing costs, from before it is switched on until after it is switched off.

use std::time::Duration;

/// What tracing adds to PyTorch on an H100, which is three times as much as in a tight loop. A single
/// kernel is a launch and a record.
const LAUNCH_SECONDS: f64 = 4e-6;
const RECORD_SECONDS: f64 = 2e-6;
/// Fewer untraced steps say too little about their own spread.
const MIN_UNTRACED_STEPS: u32 = 8;
/// A step that exceeds the others by this many times the whole estimate is the program's own doing.
const OUTLIER_FACTOR: f64 = 4.0;
/// No measurement makes a window cheaper than this share of its estimate.
const LEAST_SHARE: f64 = 0.1;

/// How many launches and records of work the collector has seen, kept or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::collector) struct Traffic {
    pub(in crate::collector) launches: u64,
    pub(in crate::collector) records: u64,
}

/// The lengths of some steps, in seconds.
#[derive(Clone, Copy, Debug, Default)]
struct Periods {
    count: u32,
    sum: f64,
    squares: f64,
    longest: f64,
}

impl Periods {
    fn add(&mut self, period: Duration) {
        let seconds = period.as_secs_f64();
        self.count = self.count.saturating_add(1);
        self.sum += seconds;
        self.squares += seconds * seconds;
        self.longest = self.longest.max(seconds);
    }

    fn mean(&self) -> f64 {
        self.sum / f64::from(self.count)
    }

    fn variance(&self) -> f64 {
        (self.squares / f64::from(self.count) - self.mean().powi(2)).max(0.0)
    }
}

/// Compares a window's steps with the untraced ones before it.
#[derive(Debug, Default)]
pub(super) struct Meter {
    untraced: Periods,
    /// Those that tracing or switching may have slowed.
    affected: Periods,
    /// Whether some of those went uncounted.
    has_gap: bool,
    /// As the window began.
    traffic_before: Traffic,
    pub(super) switch_seconds: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub(super) seconds: f64,
    pub(super) is_measured: bool,
}

impl Meter {
    pub(super) fn after(traffic: Traffic) -> Self {
        Self {
            traffic_before: traffic,
            ..Self::default()
        }
    }

    pub(super) fn add_untraced(&mut self, period: Duration) {
        self.untraced.add(period);
    }

    pub(super) fn add_affected(&mut self, period: Duration) {
        self.affected.add(period);
    }

    pub(super) fn affected_steps(&self) -> u32 {
        self.affected.count
    }

    /// For when the steps so far are not like those to come.
    pub(super) fn restart(&mut self, is_in_window: bool) {
        (self.untraced, self.affected) = Default::default();
        self.has_gap = is_in_window;
    }

    /// Whether more steps would be compared with too few.
    pub(super) fn has_outrun_untraced(&self) -> bool {
        self.affected.count >= self.untraced.count
    }

    /// It is measured only if the steps are regular enough to show it.
    pub(super) fn cost(&self, traffic: Traffic) -> Cost {
        let launches = (traffic.launches - self.traffic_before.launches) as f64;
        let records = (traffic.records - self.traffic_before.records) as f64;
        let estimate = self.switch_seconds + launches * LAUNCH_SECONDS + records * RECORD_SECONDS;
        let measured = self.measure(estimate);
        Cost {
            seconds: measured.map_or(estimate, |it| it.max(estimate * LEAST_SHARE)),
            is_measured: measured.is_some(),
        }
    }

    fn measure(&self, estimate: f64) -> Option<f64> {
        if self.has_gap || self.untraced.count < MIN_UNTRACED_STEPS || self.affected.count == 0 {
            return None;
        }
        let [steps, untraced] = [self.affected.count, self.untraced.count].map(f64::from);
        let usual = self.untraced.mean();
        let excess = self.affected.sum - steps * usual;
        let longest = self.affected.longest - usual;
        let measured =
            excess - (longest - OUTLIER_FACTOR * estimate.max(excess - longest)).max(0.0);
        let error = (self.untraced.variance() * (steps + steps * steps / untraced)).sqrt();
        // This is asked at every step, so noise alone would soon pass twice the error.
        (2.0 * error <= estimate || 4.0 * error <= measured).then_some(measured)
    }
}
