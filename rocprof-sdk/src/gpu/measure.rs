//! Runs the closure of [`Profiler::measure`](crate::Profiler::measure), once for each pass.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use rocprof_core::model::Reading;

use super::Backend;
use super::counting::{self, Pass, Passes};
use crate::common::{invalid, lock};
use crate::{Error, ErrorKind, MeasuredKernel, Measurement, Request};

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

/// Switches counting off again, even if the closure panics.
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
    /// Notes a launch. Returns what it is to count, and its index.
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

    pub(crate) fn end(&self, index: usize, outcome: Result<Vec<Reading>, Error>) {
        let mut progress = lock(&self.progress);
        match (outcome, progress.kernels.get_mut(index)) {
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
