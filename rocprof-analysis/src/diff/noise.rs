//! How far a difference between two sets of runs may be chance. It works in logarithms.

use distrs::StudentsT;

use super::series::{Level, Measured, mean, squares};
use crate::ranks::median;

/// The chance that any of a comparison's unchanged names is called slower.
const FALSE_ALARMS: f64 = 0.005;
/// How much one run is taken to differ from the next, at least: clocks, heat, placement in memory.
const MIN_DRIFT: f64 = 0.01;
/// With one run a side, drift is told from the names' scatter. More than this is real change.
const MAX_GUESSED_DRIFT: f64 = 0.03;
/// Fewer names tell nothing of drift.
const MIN_NAMES: usize = 8;
/// How many runs what is expected of the scatter counts for, beside the scatter that was seen.
const EXPECTATION_WEIGHT: f64 = 4.0;
/// The degrees of freedom of the drift that is expected.
const DRIFT_DEGREES: f64 = 100.0;

/// One quantity in each run before, and in each run after.
pub(super) type Pair<'a> = [&'a [Measured]; 2];

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub(super) values: [f64; 2],
    /// The logarithm of a ratio that chance may give. `None` with too few samples.
    pub(super) margin: Option<f64>,
}

impl Estimate {
    pub(super) fn log_ratio(&self) -> f64 {
        (self.values[1] / self.values[0]).ln()
    }
}

/// What the runs say of one estimator.
struct Evidence {
    logs: [f64; 2],
    /// The variance of the difference, for each unit of a run's variance.
    leverage: f64,
    /// The variance from run to run, and its degrees of freedom, which may be 0.
    between: (f64, f64),
    /// The variance that the calls in a run account for, and its degrees of freedom.
    within: Option<(f64, f64)>,
}

impl Evidence {
    fn new(pair: Pair<'_>, level: fn(&Measured) -> Level) -> Self {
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
    let spread: f64 = parts
        .map(|(variance, degrees)| variance.powi(2) / degrees)
        .sum();
    if spread > 0.0 {
        sum.powi(2) / spread
    } else {
        1.0
    }
}

/// What all the names of one table say of chance.
pub(super) struct Noise {
    /// The variance from run to run that no number of calls removes.
    drift: f64,
    /// Of one name's being called slower by chance.
    risk: f64,
}

impl Noise {
    /// From the pairs of one table. `tests` is how many pairs of all tables can fail a gate.
    pub(super) fn of<'a>(pairs: impl Iterator<Item = Pair<'a>>, tests: usize) -> Self {
        let evidence = pairs.map(|pair| Evidence::new(pair, |it| it.typical));
        let evidence = evidence.filter(|it| it.logs.iter().all(|log| log.is_finite()));
        let known: Vec<_> = evidence.filter_map(|it| Some((it.within?.0, it))).collect();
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

    /// The mean is what counts. The typical value stands in for it while the two agree, if it is
    /// known better.
    pub(super) fn estimate(&self, pair: Pair<'_>) -> Estimate {
        let estimate = |level| {
            let evidence = Evidence::new(pair, level);
            Estimate {
                values: evidence.logs.map(f64::exp),
                margin: self.margin(&evidence),
            }
        };
        let (typical, mean) = (estimate(|it| it.typical), estimate(|it| it.mean));
        let gap = (mean.log_ratio() - typical.log_ratio()).abs();
        match (typical.margin, mean.margin) {
            (Some(own), Some(other)) if other < own || gap > other => mean,
            _ => typical,
        }
    }

    /// The narrower of what the runs' scatter gives alone, and with what is expected of it.
    fn margin(&self, evidence: &Evidence) -> Option<f64> {
        let margin = |variance: f64, degrees: f64| {
            StudentsT::ppf(1.0 - self.risk, degrees) * (variance * evidence.leverage).sqrt()
        };
        let (seen, degrees) = evidence.between;
        let alone = (degrees >= 3.0).then(|| margin(seen.max(self.drift), degrees));
        let with_expectation = evidence.within.map(|within| {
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

/// A standard deviation, from the closest half of the values: the others may be real changes.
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
