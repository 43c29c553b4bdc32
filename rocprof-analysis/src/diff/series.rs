//! Summarises a series of durations in bounded memory, with the error of each estimate.

/// The most individual values that are kept.
const MAX_KEPT: usize = 1024;
const MAX_BATCHES: usize = 64;
/// Neighbouring calls are correlated, so the error is estimated from this many batch means.
const STRETCHES: usize = 10;
/// The fewest values from which an error can be estimated.
const MIN_VALUES: usize = 8;
/// [`MIN_VALUES`] plus the warm-up.
pub(super) const MIN_CALLS: usize = MIN_VALUES + MIN_VALUES / WARM_UP;
/// Where the warm-up is unknown, the first 1/`WARM_UP` of a series stands for it.
const WARM_UP: usize = 5;
/// The typical value drops 1/`TRIMMED` of the values at each end.
const TRIMMED: usize = 5;

/// A time that rose by this factor is slower, however few its samples.
pub(super) const GROSS: f64 = 10.0;

/// Whether a call's nanoseconds rose by `factor`, and by more over `calls` than a stall explains.
pub(super) fn rose_by(factor: f64, [before, after]: [f64; 2], calls: f64) -> bool {
    /// A scheduler can hold a thread back for tens of milliseconds, however short its calls are.
    const SCHEDULING_NANOS: f64 = 80e6;
    after > factor * before && (after - before) * calls > SCHEDULING_NANOS
}

/// Which values of a series count.
#[derive(Clone, Copy, Debug)]
pub(super) enum Counted {
    All,
    /// All but the first fifth.
    Settled,
}

impl Counted {
    fn first_of(self, len: usize) -> usize {
        match self {
            Self::All => 0,
            Self::Settled => len / WARM_UP,
        }
    }
}

/// An estimate of one call's value.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub(super) value: f64,
    pub(super) error: Option<StandardError>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StandardError {
    /// Relative to the value.
    pub(super) share: f64,
    pub(super) degrees_of_freedom: f64,
}

impl Estimate {
    /// The weighted sum. Errors add linearly, because the parts are correlated.
    pub(super) fn sum(parts: impl IntoIterator<Item = (f64, Self)>) -> Self {
        /// The sum has an error only if this share of it has one.
        const KNOWN: f64 = 0.9;
        let (mut value, mut known, mut error, mut degrees) = (0.0, 0.0, 0.0, f64::INFINITY);
        for (weight, part) in parts {
            let amount = weight * part.value;
            value += amount;
            if let Some(own) = part.error {
                known += amount;
                error += amount * own.share;
                degrees = own.degrees_of_freedom.min(degrees);
            }
        }
        let error = (known > 0.0 && known >= KNOWN * value).then(|| StandardError {
            share: error / known,
            degrees_of_freedom: degrees,
        });
        Self { value, error }
    }
}

/// The sums of equal batches of values, in order.
#[derive(Debug, Default)]
pub(super) struct Batches {
    count: u64,
    total: f64,
    /// The base-2 logarithm of the batch length.
    width: u32,
    /// The last may be short.
    sums: Vec<f64>,
}

impl Batches {
    pub(super) fn add(&mut self, value: f64) {
        if self.count >> self.width == MAX_BATCHES as u64 {
            self.sums = self.sums.chunks(2).map(|it| it.iter().sum()).collect();
            self.width += 1;
        }
        match self.sums.get_mut((self.count >> self.width) as usize) {
            Some(sum) => *sum += value,
            None => self.sums.push(value),
        }
        self.count += 1;
        self.total += value;
    }

    /// The mean. There must be at least one value.
    pub(super) fn level(&self, counted: Counted) -> Estimate {
        let (whole, length) = ((self.count >> self.width) as usize, 1_u64 << self.width);
        let first = counted.first_of(whole);
        let count = self.count - first as u64 * length;
        let value = self.sums[first..].iter().sum::<f64>() / count as f64;
        // Merge the short batch into the one before, so that its outliers affect the error.
        let (early, last) = self.sums[first..].split_at(whole - first - 1);
        let last = last.iter().sum::<f64>() / (length + self.count % length) as f64;
        let means = early.iter().map(|sum| sum / length as f64).chain([last]);
        let shares: Vec<_> = means.map(|mean| mean / value).collect();
        Estimate {
            value,
            error: standard_error(&shares).filter(|_| value > 0.0),
        }
    }
}

/// A series of durations.
#[derive(Debug, Default)]
pub(super) struct Series {
    batches: Batches,
    /// A value is kept with probability 2^-`thinning`. A fixed stride would alias with a loop.
    thinning: u32,
    /// Each kept value's sampling level and logarithm.
    kept: Vec<(u32, f32)>,
    /// How many calls have no duration.
    untimed: u64,
}

impl Series {
    pub(super) fn add(&mut self, nanos: u64) {
        let (nanos, sampling_level) = (nanos.max(1) as f64, sampling_level(self.batches.count));
        self.batches.add(nanos);
        if sampling_level >= self.thinning {
            self.kept.push((sampling_level, nanos.ln() as f32));
        }
        if self.kept.len() > MAX_KEPT {
            self.thinning += 1;
            self.kept
                .retain(|&(sampling_level, _)| sampling_level >= self.thinning);
        }
    }

    /// Adds a call, which may have no duration.
    pub(super) fn add_record(&mut self, nanos: Option<u64>) {
        match nanos {
            Some(nanos) => self.add(nanos),
            None => self.untimed += 1,
        }
    }

    pub(super) fn total(&self) -> f64 {
        self.batches.total
    }

    /// The mean of the values that count, as a share of the mean of all.
    pub(super) fn pace(&self, counted: Counted) -> f64 {
        match self.batches.count {
            0 => 1.0,
            count => self.batches.level(counted).value * count as f64 / self.total(),
        }
    }

    pub(super) fn measured(&self, counted: Counted) -> Option<Measured> {
        (!self.kept.is_empty()).then(|| Measured {
            calls: (self.batches.count + self.untimed) as f64,
            total: self.batches.total,
            typical: self.typical(counted),
            mean: self.batches.level(counted),
        })
    }

    /// The trimmed geometric mean. Its error comes from the winsorised values.
    fn typical(&self, counted: Counted) -> Estimate {
        let settled = &self.kept[counted.first_of(self.kept.len())..];
        let mut logs: Vec<_> = settled.iter().map(|it| f64::from(it.1)).collect();
        let mut sorted = logs.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let cut = sorted.len() / TRIMMED;
        let middle = &sorted[cut..sorted.len() - cut];
        let (low, high) = (middle[0], middle[middle.len() - 1]);
        logs.iter_mut().for_each(|log| *log = log.clamp(low, high));
        let error = standard_error(&logs).map(|it| StandardError {
            share: it.share * logs.len() as f64 / middle.len() as f64,
            degrees_of_freedom: it.degrees_of_freedom.min(middle.len() as f64 - 1.0),
        });
        let value = mean(middle).exp();
        Estimate { value, error }
    }
}

/// A geometrically distributed number that depends only on `index`.
fn sampling_level(index: u64) -> u32 {
    fastrand::Rng::with_seed(index).u64(..).trailing_zeros()
}

/// One quantity of one name, in one process or one run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measured {
    pub(super) calls: f64,
    pub(super) total: f64,
    /// Robust against outliers.
    pub(super) typical: Estimate,
    /// Includes the outliers.
    pub(super) mean: Estimate,
}

impl Measured {
    /// The sum of `parts`, divided over `calls` calls.
    pub(super) fn over(calls: f64, parts: &[Self]) -> Self {
        let sum = |level: fn(&Self) -> Estimate| {
            Estimate::sum(parts.iter().map(|it| (it.calls / calls, level(it))))
        };
        Self {
            calls,
            total: parts.iter().map(|it| it.total).sum(),
            typical: sum(|it| it.typical),
            mean: sum(|it| it.mean),
        }
    }

    /// Pools the calls of all `parts`.
    pub(super) fn pool(parts: &[Self]) -> Self {
        Self::over(parts.iter().map(|it| it.calls).sum(), parts)
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sum of the squared distances from the mean.
pub(super) fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

fn standard_error(values: &[f64]) -> Option<StandardError> {
    let count = Some(values.len()).filter(|&count| count >= MIN_VALUES)?;
    let stretches = count.min(STRETCHES);
    let stretch = |it| mean(&values[it * count / stretches..(it + 1) * count / stretches]);
    let means: Vec<_> = (0..stretches).map(stretch).collect();
    let degrees_of_freedom = stretches as f64 - 1.0;
    Some(StandardError {
        share: (squares(&means) / degrees_of_freedom / stretches as f64).sqrt(),
        degrees_of_freedom,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_shows_in_the_error_wherever_it_is() {
        for outlier in 100..301 {
            let mut batches = Batches::default();
            (0..301).for_each(|it| batches.add(if it == outlier { 1000.0 } else { 1.0 }));
            assert!(
                batches.level(Counted::Settled).error.unwrap().share > 0.4,
                "{outlier}"
            );
        }
    }

    #[test]
    fn memory_is_bounded_and_a_loop_of_two_shapes_keeps_both() {
        let mut series = Series::default();
        (0..100_000).for_each(|it| series.add([100, 400][it % 2]));
        assert!(series.kept.len() <= MAX_KEPT && series.batches.sums.len() <= MAX_BATCHES);
        let measured = series.measured(Counted::Settled).unwrap();
        assert_eq!(measured.mean.value, 250.0);
        assert!((170.0..230.0).contains(&measured.typical.value));
    }
}
