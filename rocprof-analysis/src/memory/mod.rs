//! The GPU's memory: its peak, who held it, what grows, and what did not fit.
//!
//! PyTorch and Kokkos hand out what they have from the driver. So each allocator on each
//! device is a [`Pool`] of its own, and pools are never added up.

mod holdings;
mod log;
mod notes;
mod pool;
mod sheets;
mod text;
mod trend;

use std::collections::BTreeSet;
use std::ops::Range;

use rocprof_core::model::{AgentKind, Allocator, Event, MemoryAction};
use rocprof_core::{Error, Interner, Sink};
use rocprof_profile::sorter::Sorted;
use rocprof_profile::{Profile, Run, Summarizer};

use self::log::{Entry, Log, Logged, Operation, Place, PlaceId};
use self::pool::Pool;
pub(crate) use self::pool::{Level, POINTS};
pub(crate) use self::sheets::Curve;
use crate::StepOptions;
use crate::steps::SteadyState;

#[derive(Debug)]
pub(crate) struct Memory {
    processes: Vec<Followed>,
    places: Interner<PlaceId, Place>,
    selects_regions: bool,
    /// How many processes have a pool.
    process_count: usize,
    /// Those that have a pool.
    allocators: BTreeSet<Allocator>,
}

/// One process's memory.
#[derive(Debug)]
struct Followed {
    run: Run,
    pools: Vec<Pool>,
    /// Whether it was paused, or between a budget's windows, in the selected time or before.
    has_gaps: bool,
    /// The vendor's frees of blocks whose allocation was not seen.
    unknown_frees: u64,
}

impl Memory {
    /// What is live at any time depends on all that came before, so a selection's times, regions
    /// and devices narrow only what is reported.
    pub(crate) fn of(
        profile: &Profile,
        steady: &SteadyState,
        options: &StepOptions,
    ) -> Result<Self, Error> {
        let selection = profile.selection();
        let (mut log, mut summarizer) = (Log::new(&selection), Summarizer::new(profile.view()));
        profile.read_whole_processes(&mut Both(&mut log, &mut summarizer))?;
        let (summary, mut entries) = (summarizer.summary(), log.entries.into_sorted()?);
        let mut processes = Vec::new();
        for (index, (run, logged)) in (0..).zip(summary.runs().iter().zip(log.processes)) {
            // Memory need not wait for step times to settle. The first step makes what lasts.
            let starts = steady
                .get(run.process())
                .map(|steps| match options.warm_up {
                    Some(_) => steps.boundaries(),
                    None => steps.boundaries_after(1),
                });
            let window = selection.time_of(run.process());
            let mut followed = Followed::new(run, logged, &window);
            followed.replay(&mut entries, index, starts.unwrap_or_default(), window.end)?;
            followed.pools.retain(|Pool { source, peak, .. }| {
                let agent = &source.agent;
                peak.is_some() && agent.kind != AgentKind::Cpu && selection.keeps_device(agent)
            });
            processes.push(followed);
        }
        let pools = || processes.iter().flat_map(|it| &it.pools);
        Ok(Self {
            process_count: processes.iter().filter(|it| !it.pools.is_empty()).count(),
            allocators: pools().map(|it| it.source.allocator).collect(),
            processes,
            places: log.places,
            selects_regions: !selection.keeps_path(None),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pools().next().is_none()
    }

    fn pools(&self) -> impl Iterator<Item = (&Followed, &Pool)> {
        (self.processes.iter()).flat_map(|it| it.pools.iter().map(move |pool| (it, pool)))
    }
}

impl Followed {
    fn new(run: &Run, logged: Logged, window: &Range<u64>) -> Self {
        let [first, last] = logged.span.unwrap_or_default();
        let span = first.max(window.start)..last.min(window.end);
        let pool = |source| Pool::new(source, window.clone(), span.clone());
        Self {
            run: run.clone(),
            pools: logged.sources.into_iter().map(pool).collect(),
            has_gaps: false,
            unknown_frees: 0,
        }
    }

    /// Follows the entries of the process at `index` up to the time `end`. `starts` are its steps'.
    fn replay(
        &mut self,
        entries: &mut Sorted<Entry>,
        index: u64,
        starts: &[u64],
        end: u64,
    ) -> Result<(), Error> {
        let mut starts = (0..).zip(starts).peekable();
        let mut pass_time = |pools: &mut [Pool], time: u64| {
            while let Some((step, _)) = starts.next_if(|&(_, &start)| start <= time) {
                pools.iter_mut().for_each(|pool| pool.start_step(step));
            }
        };
        // A pause can lie inside a budget's gap.
        let mut open_gaps = 0_u32;
        while let Some(([_, time, ..], entry)) = entries.pop_in_group(index)? {
            if time >= end {
                continue;
            }
            pass_time(&mut self.pools, time);
            match entry {
                Entry::Operation(operation) => self.apply(time, &operation),
                Entry::GapBegins => (open_gaps, self.has_gaps) = (open_gaps + 1, true),
                Entry::GapEnds => open_gaps = open_gaps.saturating_sub(1),
            }
            if open_gaps > 0 {
                self.pools.iter_mut().for_each(|pool| pool.interrupt(time));
            }
        }
        pass_time(&mut self.pools, end);
        let end = end.min(self.run.conclusion.end.nanos());
        self.pools.iter_mut().for_each(|pool| pool.advance(end));
        Ok(())
    }

    fn apply(&mut self, time: u64, operation: &Operation) {
        if let Some(source) = operation.source {
            self.pools[source].apply(time, operation);
        } else if operation.action() == MemoryAction::Free {
            let mut vendors = self
                .pools
                .iter_mut()
                .filter(|it| it.source.allocator == Allocator::Vendor);
            let owner = vendors.find(|pool| pool.holdings.has(operation.block));
            self.unknown_frees += u64::from(!owner.is_some_and(|it| it.apply(time, operation)));
        }
    }

    /// Whether no operation can have been missed, so that the peak of `pool` is the true one.
    fn is_whole(&self, pool: &Pool) -> bool {
        let conclusion = &self.run.conclusion;
        let has_lost = notes::has_lost_records(conclusion) || conclusion.starts_late;
        !self.has_gaps
            && !has_lost
            && (pool.source.allocator != Allocator::Vendor || self.unknown_frees == 0)
    }
}

struct Both<'a>(&'a mut dyn Sink, &'a mut dyn Sink);

impl Sink for Both<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.0.event(event)?;
        self.1.event(event)
    }
}
