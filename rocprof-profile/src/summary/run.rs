use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_core::Accumulator;
use rocprof_core::model::{
    Agent, Conclusion, Event, Launch, Outcome, Process, Region, Thread, Whole,
};

use super::Totals;
use crate::coverage::Coverage;

/// One profile of one process: its totals, and how it ended.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Run {
    /// Its process, its ending and its losses.
    pub conclusion: Conclusion,
    /// The processors that it saw.
    pub agents: Vec<Arc<Agent>>,
    /// How many events it has of each kind.
    pub totals: Totals,
    /// The regions that were open at its end, up to [`Run::KEPT`].
    pub open_regions: Vec<Region>,
    /// The launches whose work had not finished at its end, up to [`Run::KEPT`].
    pub unfinished: Vec<Arc<Launch>>,
    /// The durations of the kernels that each thread launched outside any region, by its number.
    #[doc(hidden)]
    pub outside_regions: BTreeMap<u32, (Arc<Thread>, Accumulator)>,
    /// When its GPU work was traced.
    #[doc(hidden)]
    pub coverage: Coverage,
}

impl Run {
    /// The most open regions, and the most unfinished launches, that are kept. All are counted.
    #[doc(hidden)]
    pub const KEPT: usize = 10_000;

    /// The process.
    pub fn process(&self) -> &Process {
        &self.conclusion.process
    }

    /// The nanoseconds from its process's start to its end.
    #[doc(hidden)]
    pub fn nanos(&self) -> u64 {
        self.conclusion.end.nanos_since(self.process().start)
    }

    /// The share of its time for which launches were traced, from 0 to 1. Pauses and an overhead
    /// budget make it less than 1.
    pub fn traced_share(&self) -> f64 {
        match self.coverage.is_complete() {
            true => 1.0,
            false => self.coverage.traced_nanos() as f64 / self.coverage.nanos().max(1) as f64,
        }
    }

    /// Whether GPU work would have been recorded, had there been any.
    pub fn traced_gpu(&self) -> bool {
        !self.process().gpu_backend.is_empty() || self.totals.dispatches > 0
    }
}

#[inline]
fn is_outside_regions(launch: &Launch) -> bool {
    (launch.region.as_ref()).is_none_or(|region| region.path.without_operators().is_none())
}

/// Builds the [`Run`] of the profile that is being read.
#[derive(Debug, Default)]
pub struct RunRecorder {
    run: Run,
    begun: bool,
}

impl RunRecorder {
    /// Counts one event.
    #[inline(always)]
    pub fn record(&mut self, event: Event<'_>) {
        let totals = &mut self.run.totals;
        match event {
            Event::Begin(_) | Event::Enter(_) | Event::CodeObject(_) => {}
            Event::End(region) if region.outcome == Outcome::Finished => totals.regions += 1,
            Event::Leave(_) => totals.visits += 1,
            Event::Mark(_) => totals.marks += 1,
            Event::Plot(_) => totals.plots += 1,
            Event::Launch(_) => totals.launches += 1,
            Event::Dispatch(dispatch) => {
                totals.dispatches += 1;
                totals.counted_dispatches += u64::from(!dispatch.counters.is_empty());
                totals.unattributed_dispatches += u64::from(dispatch.launch.is_none());
                if let Some(node) = &dispatch.graph {
                    totals.whole_graphs += u64::from(node.is_whole_graph);
                    totals.graph_kernels += u64::from(!node.is_whole_graph);
                }
                if dispatch.measured_nanos().is_none() {
                    totals.untimed_dispatches += 1;
                }
                if let Some(launch) = dispatch.launch.as_ref().filter(|it| is_outside_regions(it)) {
                    self.record_outside(&launch.thread, dispatch.measured_nanos().unwrap_or(0));
                }
            }
            Event::Transfer(transfer) => {
                totals.transfers += 1;
                totals.unattributed_transfers += u64::from(transfer.launch.is_none());
                totals.untimed_transfers += u64::from(transfer.measured_nanos().is_none());
            }
            Event::DeviceCounters(_) => totals.device_samples += 1,
            Event::Sample(sample) => {
                totals.pc_samples = totals.pc_samples.saturating_add(sample.count)
            }
            Event::Piece(piece) => {
                let starts_trace =
                    piece.offset == 0 && matches!(piece.whole, Whole::ThreadTrace { .. });
                totals.thread_traces += u64::from(starts_trace);
            }
            Event::Call(call) => {
                totals.calls += 1;
                totals.untimed_calls += u64::from(call.measured_nanos().is_none());
            }
            Event::Allocation(_) => totals.allocations += 1,
            _ => self.record_rare(event),
        }
    }

    #[inline(never)]
    fn record_outside(&mut self, thread: &Arc<Thread>, nanos: u64) {
        let entry = self.run.outside_regions.entry(thread.number);
        let (_, durations) = entry.or_insert_with(|| (Arc::clone(thread), Accumulator::default()));
        durations.add(nanos);
    }

    #[cold]
    fn record_rare(&mut self, event: Event<'_>) {
        let run = &mut self.run;
        run.coverage.record(event);
        match event {
            Event::Process(process) => {
                run.conclusion.process = Arc::clone(process);
                self.begun = true;
            }
            Event::Agent(agent) => run.agents.push(Arc::clone(agent)),
            Event::End(region) if region.outcome == Outcome::Open => {
                run.totals.regions += 1;
                run.totals.open_regions += 1;
                if run.open_regions.len() < Run::KEPT {
                    run.open_regions.push(region.clone());
                }
            }
            Event::End(_) => {
                run.totals.regions += 1;
                run.totals.abandoned_regions += 1;
            }
            Event::Unfinished(launch) => {
                run.totals.unfinished_launches += 1;
                if run.unfinished.len() < Run::KEPT {
                    run.unfinished.push(Arc::clone(launch));
                }
            }
            Event::Conclusion(conclusion) => run.conclusion = conclusion.clone(),
            _ => {}
        }
    }

    /// When the run's GPU work was traced, so far.
    #[inline]
    pub fn coverage(&self) -> &Coverage {
        &self.run.coverage
    }

    /// The run so far, if one has begun.
    pub(crate) fn current(&self) -> Option<&Run> {
        self.begun.then_some(&self.run)
    }

    /// Takes the run, and resets the recorder.
    pub fn take(&mut self) -> Run {
        std::mem::take(self).run
    }
}
