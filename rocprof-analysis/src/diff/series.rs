//! The durations of one name in one process, in bounded memory, and how precisely they are known.

/// The most values that are kept one by one.
const MAX_KEPT: usize = 1024;
const MAX_BATCHES: usize = 64;
/// Neighbouring calls are alike, so the error comes from the scatter of this many long stretches.
const STRETCHES: usize = 10;
/// Fewer values say nothing of their own error.
const MIN_VALUES: usize = 8;
/// That many, and their warm-up.
pub(super) const MIN_CALLS: usize = MIN_VALUES + MIN_VALUES / WARM_UP;
/// The first of this many parts of a series is its warm-up.
const WARM_UP: usize = 5;
/// The typical value leaves out one of this many parts at each end.
const TRIMMED: usize = 5;

/// An estimate of one call's value.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Level {
    pub(super) value: f64,
    pub(super) error: Option<StandardError>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StandardError {
    /// As a share of the value.
    pub(super) share: f64,
    pub(super) degrees_of_freedom: f64,
}

impl Level {
    /// The weighted sum. The parts' errors add up in full, as they ran under the same conditions.
    pub(super) fn sum(parts: impl IntoIterator<Item = (f64, Self)>) -> Self {
        /// The share of a sum whose error must be known.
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
    /// The logarithm of a batch's length.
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

    /// The mean after the warm-up, of one value or more.
    pub(super) fn level(&self) -> Level {
        let (whole, length) = ((self.count >> self.width) as usize, 1_u64 << self.width);
        let first = whole / WARM_UP;
        let count = self.count - first as u64 * length;
        let value = self.sums[first..].iter().sum::<f64>() / count as f64;
        // The short batch joins the one before: an outlier in it must show in the error too.
        let (early, last) = self.sums[first..].split_at(whole - first - 1);
        let last = last.iter().sum::<f64>() / (length + self.count % length) as f64;
        let means = early.iter().map(|sum| sum / length as f64).chain([last]);
        let shares: Vec<_> = means.map(|mean| mean / value).collect();
        Level {
            value,
            error: standard_error(&shares).filter(|_| value > 0.0),
        }
    }
}

/// Durations, in order.
#[derive(Debug, Default)]
pub(super) struct Series {
    batches: Batches,
    /// Each value is kept with a chance of 2 to the minus this. A stride would beat with a loop.
    thinning: u32,
    /// The most thinning that each value outlasts, and its logarithm.
    kept: Vec<(u32, f32)>,
}

impl Series {
    pub(super) fn add(&mut self, nanos: u64) {
        let (nanos, luck) = (nanos.max(1) as f64, luck(self.batches.count));
        self.batches.add(nanos);
        if luck >= self.thinning {
            self.kept.push((luck, nanos.ln() as f32));
        }
        if self.kept.len() > MAX_KEPT {
            self.thinning += 1;
            self.kept.retain(|&(luck, _)| luck >= self.thinning);
        }
    }

    pub(super) fn measured(&self) -> Option<Measured> {
        (!self.kept.is_empty()).then(|| Measured {
            calls: self.batches.count as f64,
            total: self.batches.total,
            typical: self.typical(),
            mean: self.batches.level(),
        })
    }

    /// The trimmed geometric mean after the warm-up, whose error is that of the clamped values.
    fn typical(&self) -> Level {
        let settled = &self.kept[self.kept.len() / WARM_UP..];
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
        Level { value, error }
    }
}

/// A number of coin tosses up to the first head, which only `index` decides.
fn luck(index: u64) -> u32 {
    fastrand::Rng::with_seed(index).u64(..).trailing_zeros()
}

/// One quantity of one name, in one process or one run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measured {
    pub(super) calls: f64,
    pub(super) total: f64,
    /// Outliers do not move this,
    pub(super) typical: Level,
    /// and this is what the program pays.
    pub(super) mean: Level,
}

impl Measured {
    /// All of `parts`, spread over `calls` calls.
    pub(super) fn over(calls: f64, parts: &[Self]) -> Self {
        let sum = |level: fn(&Self) -> Level| {
            Level::sum(parts.iter().map(|it| (it.calls / calls, level(it))))
        };
        Self {
            calls,
            total: parts.iter().map(|it| it.total).sum(),
            typical: sum(|it| it.typical),
            mean: sum(|it| it.mean),
        }
    }

    /// All the calls of `parts`.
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
            assert!(batches.level().error.unwrap().share > 0.4, "{outlier}");
        }
    }

    #[test]
    fn memory_is_bounded_and_a_loop_of_two_shapes_keeps_both() {
        let mut series = Series::default();
        (0..100_000).for_each(|it| series.add([100, 400][it % 2]));
        assert!(series.kept.len() <= MAX_KEPT && series.batches.sums.len() <= MAX_BATCHES);
        let measured = series.measured().unwrap();
        assert_eq!(measured.mean.value, 250.0);
        assert!((170.0..230.0).contains(&measured.typical.value));
    }
}
