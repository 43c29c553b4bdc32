//! Chooses the two steps that the report draws: a typical one and the slowest.

use std::ops::Range;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::model::{Event, Process};
use rocprof_profile::coverage::Coverage;

use crate::analysis::Analysis;
use crate::steps::{Steps, launch_time};

#[derive(Clone, Debug)]
pub(super) struct Step {
    /// Counted from 1, with the warm-up.
    pub(super) number: usize,
    pub(super) host: Range<u64>,
    /// The same time, or that of the step's own GPU work if this began only after it.
    pub(super) gpu: Range<u64>,
}

impl Step {
    pub(super) fn nanos(&self) -> u64 {
        (self.host.end - self.host.start).max(self.gpu.end - self.gpu.start)
    }

    /// How much later its time on the GPU begins than that on the host.
    pub(super) fn gpu_lag(&self) -> u64 {
        self.gpu.start - self.host.start
    }
}

/// The process that has the slowest steady step, with its median step and that one.
pub(super) fn choose<'a>(
    analysis: &'a Analysis<'_>,
) -> Result<Option<(&'a Process, [Step; 2])>, Error> {
    let processes = analysis.stepping_processes();
    if processes.is_empty() {
        return Ok(None);
    }
    let mut work = Vec::from_iter(processes.iter().map(|(_, steps)| OwnWork::new(steps)));
    let indices: HashMap<_, _> = (processes.iter().map(|(process, _)| *process).zip(0..)).collect();
    let mut current = None::<usize>;
    let mut record = |event: Event<'_>| match (event, current) {
        (Event::Process(next), _) => current = indices.get(&**next).copied(),
        (_, Some(index)) => work[index].record(event),
        _ => {}
    };
    if !analysis.devices().is_empty() {
        analysis.run_set.read(&mut [&mut record])?;
    }

    let runs = analysis.summary.runs().iter();
    let coverages: HashMap<_, _> = runs.map(|run| (run.process(), &run.coverage)).collect();
    let candidates = (processes.iter().zip(&work)).filter_map(|(&(process, _), work)| {
        Some((process, work.median_and_slowest(coverages[process])?))
    });
    Ok(candidates.max_by_key(|(_, [_, slowest])| slowest.nanos()))
}

/// When the GPU ran what each steady step of a process launched.
struct OwnWork<'a> {
    steps: &'a Steps,
    /// By the step's index in the steady state.
    spans: HashMap<usize, Range<u64>>,
}

impl<'a> OwnWork<'a> {
    fn new(steps: &'a Steps) -> Self {
        let spans = HashMap::new();
        Self { steps, spans }
    }

    fn record(&mut self, event: Event<'_>) {
        let (launch, start, end) = match event {
            Event::Dispatch(it) => (&it.launch, it.start, it.end),
            Event::Transfer(it) => (&it.launch, it.start, it.end),
            _ => return,
        };
        let launched = launch_time(launch.as_deref(), start);
        let begun = (self.steps.boundaries()).partition_point(|&it| it <= launched);
        let (start, end) = (start.nanos(), end.nanos());
        if begun > 0 && start < end {
            let span = self.spans.entry(begun - 1).or_insert(start..end);
            *span = span.start.min(start)..span.end.max(end);
        }
    }

    /// Of the steps that were wholly traced.
    fn median_and_slowest(&self, coverage: &Coverage) -> Option<[Step; 2]> {
        let step = |(index, times): (usize, &[u64])| {
            let host = times[0]..times[1];
            let late_work = self.spans.get(&index).filter(|it| it.start >= host.end);
            Step {
                number: self.steps.warm_up + index + 1,
                gpu: late_work.unwrap_or(&host).clone(),
                host,
            }
        };
        let mut all = Vec::from_iter(self.steps.boundaries().windows(2).enumerate().map(step));
        all.retain(|it| coverage.is_traced(&it.host));
        all.sort_by_key(Step::nanos);
        let slowest = all.last()?.clone();
        Some([all[(all.len() - 1) / 2].clone(), slowest])
    }
}
