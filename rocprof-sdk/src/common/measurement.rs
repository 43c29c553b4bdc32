//! What [`Profiler::measure`](crate::Profiler::measure) returns.

use std::sync::Arc;

use rocprof_core::model::Reading;
use rocprof_profile::CounterTotal;

use super::{Error, invalid};

/// What was measured.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Measurement {
    /// The kernels that one run of the closure launches, in order.
    pub kernels: Vec<MeasuredKernel>,
    /// Each kernel's thread trace, decoded with its waves, if that was asked for.
    #[cfg(feature = "instructions")]
    pub traces: Vec<rocprof_profile::TraceReport>,
    /// How often the closure ran.
    pub runs: usize,
}

/// One launch of a measured closure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MeasuredKernel {
    /// The kernel's demangled name.
    pub name: Arc<str>,
    /// Its counters, from all the runs.
    pub counters: Vec<Reading>,
}

impl Measurement {
    /// A counter over all the kernels: its sum, or for a ratio, the ratio of its summed inputs.
    ///
    /// `None` if it was not measured, or is a ratio of the vendor's and there are several kernels.
    pub fn counter(&self, name: &str) -> Option<f64> {
        let mut readings = self
            .kernels
            .iter()
            .filter_map(|kernel| kernel.reading(name));
        let mut total = CounterTotal::new(readings.next()?);
        for reading in readings {
            total
                .accepts(&reading.counter)
                .then(|| total.add(reading))?;
        }
        total.total()
    }

    /// Adds what one more run of the closure counted.
    pub(crate) fn merge(&mut self, kernels: Vec<MeasuredKernel>) -> Result<(), Error> {
        self.runs += 1;
        if self.runs == 1 {
            self.kernels = kernels;
            return Ok(());
        }
        if !(self.kernels.iter().map(|it| &it.name)).eq(kernels.iter().map(|it| &it.name)) {
            return Err(invalid(
                "the counters need several runs of the closure, which launched other kernels \
                 each time",
            ));
        }
        for (known, more) in self.kernels.iter_mut().zip(kernels) {
            known.counters.extend(more.counters);
        }
        Ok(())
    }
}

impl MeasuredKernel {
    /// The value of one counter.
    pub fn counter(&self, name: &str) -> Option<f64> {
        Some(self.reading(name)?.value)
    }

    fn reading(&self, name: &str) -> Option<&Reading> {
        let is_alike = |it: &&Reading| it.counter.name.eq_ignore_ascii_case(name);
        Reading::find(&self.counters, name).or_else(|| self.counters.iter().find(is_alike))
    }
}
