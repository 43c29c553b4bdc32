use std::sync::Arc;

use rocprof_core::model::{Dispatch, Event, Kernel, Outcome, Region, RegionPath};
use rocprof_core::{Error, Sink};

use super::counters::Counters;
use super::operators::Operators;
use super::sampling::Sampling;
use super::tally::{Grouper, Kernels, Operations, Regions};
use super::{Run, RunRecorder, Statistics, Summary, Totals};
use crate::View;
use crate::coverage::Untraced;

/// The sink that builds a [`Summary`]. Memory grows with the number of names, not of events.
#[derive(Debug, Default)]
pub struct Summarizer {
    view: View,
    regions: Regions,
    kernels: Kernels,
    operators: Operators,
    counters: Counters,
    calls: Operations,
    transfers: Operations,
    concluded: Vec<Run>,
    current: RunRecorder,
    /// Set by the current run's first switch of tracing.
    sampling: Option<Box<Sampling>>,
}

impl Summarizer {
    /// A summarizer that has seen nothing yet.
    pub fn new(view: View) -> Self {
        Self {
            view,
            ..Self::default()
        }
    }

    /// The summary of the events so far.
    pub fn summary(&self) -> Summary {
        let runs = self.concluded.iter().chain(self.current.current());
        let runs: Vec<Run> = runs.cloned().collect();
        let mut totals = Totals::default();
        runs.iter().for_each(|run| totals.add(&run.totals));
        let grouper = Grouper {
            several_processes: runs.len() > 1,
        };
        let traced_gpu = totals.dispatches > 0 || runs.iter().any(Run::traced_gpu);
        let mut summary = Summary {
            kernels: self.kernels.rows(self.view, grouper),
            regions: self.regions.rows(&self.kernels, traced_gpu),
            api: self.calls.rows(grouper),
            copies: self.transfers.rows(grouper),
            totals,
            runs,
            ..Summary::default()
        };
        self.operators.fill(&mut summary, traced_gpu);
        let counters = self.counters.by_name(&self.kernels, self.view, grouper);
        summary.counters = counters.into_rows(&summary);
        summary
    }

    /// The durations of the kernels so far, by the path that launched them. A pair may repeat.
    pub fn kernel_durations(
        &self,
    ) -> impl Iterator<Item = (Option<&Arc<RegionPath>>, &Arc<Kernel>, &Statistics)> {
        self.kernels.durations()
    }

    /// The estimates of untraced kernels, each with a traced dispatch from the same path.
    pub fn untraced_kernels(&self) -> impl Iterator<Item = (&Dispatch, Untraced)> {
        let all = (self.kernels.samples()).map(|(sample, it)| (sample, it.untraced()));
        all.filter(|(_, untraced)| *untraced != Untraced::default())
    }

    fn conclude(&mut self) {
        let run = self.current.take();
        if let Some(sampling) = self.sampling.take().filter(|_| run.coverage.is_sampled()) {
            let (regions, kernels) = (&mut self.regions, &mut self.kernels);
            let (others, operators) = ([&mut self.transfers, &mut self.calls], &mut self.operators);
            sampling.add_estimates(&run.coverage, regions, kernels, others, operators);
        }
        self.operators.conclude();
        self.concluded.push(run);
    }

    // Separate tail calls keep the stack frame of `event` small for every kind of event.

    #[inline(never)]
    fn region(&mut self, region: &Region) -> Result<(), Error> {
        self.current.record(Event::End(region));
        if region.path.has_operators() {
            self.operators.end(region);
        }
        self.regions.add(region);
        if let Some(sampling) = &mut self.sampling {
            sampling.record(Event::End(region), self.current.coverage());
        }
        Ok(())
    }

    #[inline(never)]
    fn dispatch(&mut self, dispatch: &Dispatch) -> Result<(), Error> {
        self.current.record(Event::Dispatch(dispatch));
        let key = self.kernels.add(dispatch, self.view);
        let operator = self.operators.dispatch(dispatch);
        if !dispatch.counters.is_empty() {
            self.counters.add(key, dispatch);
        }
        if let Some(sampling) = &mut self.sampling {
            sampling.dispatch(key, operator, dispatch, self.current.coverage());
        }
        Ok(())
    }

    #[inline(never)]
    fn other(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.current.record(event);
        if let Some(sampling) = &mut self.sampling {
            sampling.record(event, self.current.coverage());
        }
        match event {
            Event::Transfer(transfer) => {
                let key = self.transfers.add_transfer(transfer, self.view);
                if let Some(sampling) = &mut self.sampling {
                    sampling.transfer(key, transfer, self.current.coverage());
                }
            }
            Event::Tracing(_) if self.sampling.is_none() => self.sampling = Some(Box::default()),
            Event::Call(call) => {
                let key = self.calls.add_call(call);
                if let Some(sampling) = &mut self.sampling {
                    sampling.api_call(key, call, self.current.coverage());
                }
            }
            Event::Conclusion(_) => self.conclude(),
            _ => {}
        }
        Ok(())
    }
}

impl Sink for Summarizer {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        match event {
            Event::Begin(region) => {
                if region.path.has_operators() {
                    self.operators.begin(region);
                }
                Ok(())
            }
            Event::Launch(_) => {
                self.current.record(event);
                Ok(())
            }
            Event::End(region) if region.outcome == Outcome::Finished => self.region(region),
            Event::Dispatch(dispatch) => self.dispatch(dispatch),
            _ => self.other(event),
        }
    }
}
