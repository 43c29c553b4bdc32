use super::counters::Counters;
use super::tally::{Grouper, Kernels, Operations, Regions};
use super::{Run, RunRecorder, Summary, Totals};
use crate::model::{Event, Outcome};
use crate::{Error, Sink, View};

/// The sink that a [`Summary`] comes from. Its memory follows the number of names, not of events.
#[derive(Debug, Default)]
pub struct Summarizer {
    view: View,
    regions: Regions,
    kernels: Kernels,
    counters: Counters,
    calls: Operations,
    transfers: Operations,
    concluded: Vec<Run>,
    current: RunRecorder,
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
            counters: Vec::new(),
            totals,
            runs,
        };
        summary.counters = (self.counters).rows(&summary, &self.kernels, self.view, grouper);
        summary
    }

    /// Kept apart, so that a region does not pay for this function's stack frame.
    #[inline(never)]
    fn other(&mut self, event: Event<'_>) {
        self.current.record(event);
        match event {
            Event::Dispatch(dispatch) => {
                let key = self.kernels.add(dispatch, self.view);
                self.counters.add(key, dispatch);
            }
            Event::Transfer(transfer) => self.transfers.add_transfer(transfer, self.view),
            Event::Call(call) => self.calls.add_call(call),
            Event::Conclusion(_) => self.concluded.push(self.current.take()),
            _ => {}
        }
    }
}

impl Sink for Summarizer {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        match event {
            Event::Begin(_) => {}
            Event::End(region) if region.outcome == Outcome::Finished => {
                self.current.record(event);
                self.regions.add(region);
            }
            _ => self.other(event),
        }
        Ok(())
    }
}
