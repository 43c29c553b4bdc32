//! Estimates how much two sets of runs can differ by chance. All values are logarithms.

use distrs::StudentsT;

use super::series::{Estimate, Measured, mean, squares};
use crate::histogram::median;

/// The probability that a comparison reports any unchanged name as slower.
const FALSE_ALARMS: f64 = 0.005;
/// The least relative variation between runs, from clocks, heat and memory placement.
const MIN_DRIFT: f64 = 0.01;
/// With one run a side, drift is estimated from the scatter across names, up to this limit.
const MAX_GUESSED_DRIFT: f64 = 0.03;
/// The fewest names from which drift can be estimated.
const MIN_NAMES: usize = 8;
/// The weight of the expected variance, in runs, against the observed variance.
const EXPECTATION_WEIGHT: f64 = 4.0;
/// A mean with a wider margin rests on a few stalls, whose error the margin underestimates.
const MAX_MEAN_MARGIN: f64 = 0.4;
/// The degrees of freedom of the expected drift.
const DRIFT_DEGREES: f64 = 100.0;

/// The fewest runs a side of which the faster half can stand for an undisturbed machine.
const MIN_RUNS_TO_CHOOSE: usize = 5;

/// One quantity in each run before, and in each run after.
pub(super) type Pair<'a> = [&'a [Measured]; 2];

#[derive(Clone, Copy, Debug)]
pub(super) struct Comparison {
    pub(super) values: [f64; 2],
    /// The largest log ratio that chance could cause. `None` with too few samples.
    pub(super) margin: Option<f64>,
}

impl Comparison {
    pub(super) fn log_ratio(&self) -> f64 {
        (self.values[1] / self.values[0]).ln()
    }
}

/// The statistics of one estimator across the runs.
struct RunStatistics {
    logs: [f64; 2],
    /// The variance of the difference, per unit of one run's variance.
    leverage: f64,
    /// The variance from run to run, and its degrees of freedom, which may be 0.
    between: (f64, f64),
    /// The variance explained by the calls within a run, and its degrees of freedom.
    within: Option<(f64, f64)>,
}

impl RunStatistics {
    fn new(pair: Pair<'_>, level: fn(&Measured) -> Estimate) -> Self {
        let logs = pair.map(|runs| Vec::from_iter(runs.iter().map(|it| level(it).value.ln())));
        let runs = || pair.into_iter().flatten();
        let degrees = runs().count() as f64 - 2.0;
        let errors: Option<Vec<_>> = runs().map(|run| level(run).error).collect();
        let squares = squares(&logs[0]) + squares(&logs[1]);
        Self {
            leverage: pair.iter().map(|runs| 1.0 / runs.len() as f64).sum(),
            between: (squares / degrees.max(1.0), degrees),
            within: errors.map(|errors| {
                let variances: Vec<_> = errors.iter().map(|it| it.share.powi(2)).collect();
                let parts = errors
                    .iter()
                    .map(|it| (it.share.powi(2), it.degrees_of_freedom));
                (mean(&variances), degrees_of_sum(parts))
            }),
            logs: logs.map(|logs| mean(&logs)),
        }
    }
}

/// The degrees of freedom of a sum of variances, after Welch and Satterthwaite.
fn degrees_of_sum(parts: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let sum: f64 = parts.clone().map(|(variance, _)| variance).sum();
    let histogram: f64 = parts
        .map(|(variance, degrees)| variance.powi(2) / degrees)
        .sum();
    if histogram > 0.0 {
        sum.powi(2) / histogram
    } else {
        1.0
    }
}

/// The noise level of one table, estimated from all its rows.
pub(super) struct Noise {
    /// The variance between runs that more calls would not reduce.
    drift: f64,
    /// The probability of a false alarm for one name.
    risk: f64,
}

impl Noise {
    /// Estimates it from one table. `tests` counts the pairs of all tables that can fail a gate.
    pub(super) fn of<'a>(pairs: impl Iterator<Item = Pair<'a>>, tests: usize) -> Self {
        let statistics = pairs.map(|pair| RunStatistics::new(pair, |it| it.typical));
        let statistics = statistics.filter(|it| it.logs.iter().all(|log| log.is_finite()));
        let known: Vec<_> = statistics
            .filter_map(|it| Some((it.within?.0, it)))
            .collect();
        let repeated = known.iter().filter(|(_, it)| it.between.1 > 0.0);
        let drift = if repeated.clone().next().is_some() {
            median(repeated.map(|(within, it)| {
                // A variance's median lies below its mean, by Wilson and Hilferty's factor.
                let (variance, degrees) = it.between;
                variance / (1.0 - 2.0 / (9.0 * degrees)).powi(3) - within
            }))
        } else {
            let changes = known.iter().map(|(_, it)| it.logs[1] - it.logs[0]);
            let scatter = scatter(changes.collect());
            let within = median(known.iter().map(|(within, _)| *within));
            (scatter.powi(2) / 2.0 - within).min(MAX_GUESSED_DRIFT.powi(2))
        };
        Self {
            drift: drift.max(MIN_DRIFT.powi(2)),
            risk: FALSE_ALARMS / tests.max(1) as f64,
        }
    }

    /// Uses the trimmed mean if it is more precise and no reliable mean contradicts it, and
    /// otherwise the mean.
    pub(super) fn estimate(&self, pair: Pair<'_>) -> Comparison {
        let estimate = |level| {
            let statistics = RunStatistics::new(pair, level);
            Comparison {
                values: statistics.logs.map(f64::exp),
                margin: self.margin(&statistics),
            }
        };
        let (typical, mean) = (estimate(|it| it.typical), estimate(|it| it.mean));
        let gap = (mean.log_ratio() - typical.log_ratio()).abs();
        match (typical.margin, mean.margin) {
            (Some(own), Some(other)) if other < own || other < gap.min(MAX_MEAN_MARGIN) => mean,
            _ => typical,
        }
    }

    /// The narrower of two margins: from the observed variance, or that blended with the expected.
    fn margin(&self, statistics: &RunStatistics) -> Option<f64> {
        let margin = |variance: f64, degrees: f64| {
            StudentsT::ppf(1.0 - self.risk, degrees) * (variance * statistics.leverage).sqrt()
        };
        let (seen, degrees) = statistics.between;
        let alone = (degrees >= 3.0).then(|| margin(seen.max(self.drift), degrees));
        let with_expectation = statistics.within.map(|within| {
            let expected = self.drift + within.0;
            let known = degrees_of_sum([(self.drift, DRIFT_DEGREES), within].into_iter());
            let weight = EXPECTATION_WEIGHT / (EXPECTATION_WEIGHT + degrees);
            let parts = [
                (weight * expected, known),
                ((1.0 - weight) * seen, degrees.max(1.0)),
            ];
            let variance = parts[0].0 + parts[1].0;
            margin(variance.max(self.drift), degrees_of_sum(parts.into_iter()))
        });
        let margins = alone.into_iter().chain(with_expectation);
        margins.filter(|it| it.is_finite()).reduce(f64::min)
    }
}

/// The relative rise between the faster halves of the sides' runs, and how far the runs of either
/// half lie from its middle. Other jobs only ever slow a run, so these were disturbed least.
pub(super) fn undisturbed_rise(pair: Pair<'_>) -> Option<(f64, f64)> {
    let faster_half = |runs: &[Measured]| {
        let mut logs = Vec::from_iter(runs.iter().map(|it| it.typical.value.ln()));
        logs.sort_unstable_by(f64::total_cmp);
        logs.truncate(runs.len().div_ceil(2));
        (runs.len() >= MIN_RUNS_TO_CHOOSE).then(|| (mean(&logs), logs[logs.len() - 1] - logs[0]))
    };
    let (before, after) = (faster_half(pair[0])?, faster_half(pair[1])?);
    let spread = before.1.max(after.1) / 2.0;
    Some(((after.0 - before.0).exp_m1(), spread.exp_m1()))
}

/// A standard deviation from the tightest half of the values, as the rest may be real changes.
fn scatter(mut values: Vec<f64>) -> f64 {
    /// The width of the middle half of a normal distribution, in standard deviations.
    const HALF_WIDTH: f64 = 1.349;
    if values.len() < MIN_NAMES {
        return 0.0;
    }
    values.sort_unstable_by(f64::total_cmp);
    let halves = values.windows(values.len() / 2 + 1);
    let widths = halves.map(|half| half[half.len() - 1] - half[0]);
    widths.fold(f64::INFINITY, f64::min) / HALF_WIDTH
}
