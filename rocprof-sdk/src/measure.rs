//! [`Profiler::measure`](crate::Profiler::measure): what it is asked for, and what it returns.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use rocprof_profile::CounterTotal;
use rocprof_profile::model::Reading;

use crate::counting::{self, Pass, Passes, invalid};
use crate::gpu::Backend;
use crate::sync::lock;
use crate::{Error, ErrorKind, options};

/// What to measure. An array of names converts into one.
#[derive(Clone, Debug, Default)]
pub struct Request {
    counters: Vec<String>,
    #[cfg(feature = "instructions")]
    trace: Option<crate::ThreadTrace>,
}

impl Request {
    /// Asks for nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds counters, written as for [`Builder::counters`](crate::Builder::counters).
    #[must_use]
    pub fn counters(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.counters.extend(options::counter_items(names));
        self
    }

    /// Asks for each kernel's thread trace, which takes a run of the closure to itself.
    ///
    /// The settings must have been [declared](crate::Builder::declare_traces).
    #[cfg(feature = "instructions")]
    #[must_use]
    pub fn thread_trace(mut self, trace: crate::ThreadTrace) -> Self {
        self.trace = Some(trace);
        self
    }
}

impl<const N: usize> From<[&str; N]> for Request {
    fn from(names: [&str; N]) -> Self {
        Self::new().counters(names)
    }
}

impl From<&Self> for Request {
    fn from(request: &Self) -> Self {
        request.clone()
    }
}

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
    fn merge(&mut self, kernels: Vec<MeasuredKernel>) -> Result<(), Error> {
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

const TIMED_OUT: &str = "a measured kernel did not end within the finish_timeout";

/// `timeout` is how long kernels may go on with none of them ending.
pub(crate) fn measure(
    backend: &dyn Backend,
    request: &Request,
    timeout: Duration,
    launch: &mut dyn FnMut(),
) -> Result<Measurement, Error> {
    if counting::is_within_measure() {
        return Err(invalid(
            "measure() was called inside the closure of another",
        ));
    }
    #[cfg(feature = "instructions")]
    if let Some(trace) = &request.trace {
        let decoder = rocprof_profile::trace::Decoder::new().timelines(true);
        let mut measurement = match request.counters.is_empty() {
            true => Measurement::default(),
            false => count(backend, request, timeout, launch)?,
        };
        let traces = backend.measure_traces(trace, timeout, launch)?.into_iter();
        let report = |trace| rocprof_profile::TraceReport::new(trace, &decoder);
        measurement.traces = traces.map(report).collect();
        measurement.runs += 1;
        return Ok(measurement);
    }
    count(backend, request, timeout, launch)
}

fn count(
    backend: &dyn Backend,
    request: &Request,
    timeout: Duration,
    launch: &mut dyn FnMut(),
) -> Result<Measurement, Error> {
    if request.counters.is_empty() {
        return Err(invalid("the request asks for nothing"));
    }
    let passes = backend.counting()?.passes(&request.counters)?;
    backend.set_measuring(true)?;
    let _measuring = Measuring(backend);
    let mut measurement = Measurement::default();
    for index in 0..passes.most().max(1) {
        let run = Arc::new(Run {
            passes: Arc::clone(&passes),
            index,
            progress: Mutex::default(),
            has_ended: Condvar::new(),
        });
        counting::within(&run, launch);
        if !backend.wait_until_enqueued(timeout) {
            return Err(Error::new(ErrorKind::Gpu, TIMED_OUT));
        }
        measurement.merge(run.wait(timeout)?)?;
    }
    Ok(measurement)
}

/// Switches counting off again, though the closure panic.
struct Measuring<'a>(&'a dyn Backend);

impl Drop for Measuring<'_> {
    fn drop(&mut self) {
        let _ = self.0.set_measuring(false);
    }
}

/// One run of the closure.
#[derive(Debug)]
pub(crate) struct Run {
    passes: Arc<Passes>,
    index: usize,
    progress: Mutex<Progress>,
    has_ended: Condvar,
}

#[derive(Debug, Default)]
struct Progress {
    kernels: Vec<MeasuredKernel>,
    running: usize,
    error: Option<Error>,
}

impl Run {
    /// Notes a launch. Returns what it is to count, and its place.
    pub(crate) fn begin(&self, device: u32, name: Arc<str>) -> Option<(Arc<Pass>, usize)> {
        let (mut progress, passes) = (lock(&self.progress), self.passes.of(device));
        let counters = Vec::new();
        progress.kernels.push(MeasuredKernel { name, counters });
        if let Some(refusal) = self.passes.refusals.first().filter(|_| passes.is_empty()) {
            progress.error = Some(invalid(refusal));
        }
        let pass = Arc::clone(passes.get(self.index)?);
        progress.running += 1;
        Some((pass, progress.kernels.len() - 1))
    }

    pub(crate) fn end(&self, place: usize, outcome: Result<Vec<Reading>, Error>) {
        let mut progress = lock(&self.progress);
        match (outcome, progress.kernels.get_mut(place)) {
            (Ok(readings), Some(kernel)) => kernel.counters = readings,
            (Ok(_), None) => {}
            (Err(error), _) => progress.error = Some(error),
        }
        progress.running -= 1;
        self.has_ended.notify_one();
    }

    fn wait(&self, timeout: Duration) -> Result<Vec<MeasuredKernel>, Error> {
        let failure = |message: &str| Err(Error::new(ErrorKind::Gpu, message));
        let mut progress = lock(&self.progress);
        while let running @ 1.. = progress.running {
            let waited =
                (self.has_ended).wait_timeout_while(progress, timeout, |it| it.running == running);
            (progress, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if progress.running == running {
                return failure(TIMED_OUT);
            }
        }
        match (progress.error.take(), std::mem::take(&mut progress.kernels)) {
            (Some(error), _) => Err(error),
            (None, kernels) if kernels.is_empty() => {
                failure("the closure launched no kernel that can be counted, on this thread")
            }
            (None, kernels) => Ok(kernels),
        }
    }
}
