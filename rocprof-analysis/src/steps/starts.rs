//! Collects the times at which a region or a mark starts a step.

use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Event, Process, RegionPath};
use rocprof_core::{Accumulator, Error, Sink};

use super::census::Candidate;
use super::{Loop, launch_time};

/// Later starts are only counted, which bounds the memory.
const MAX_KEPT: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Starts {
    pub(super) kept: Vec<u64>,
    pub(super) count: u64,
    pub(super) last: u64,
}

impl Starts {
    pub(super) fn add(&mut self, time: u64) {
        if self.kept.len() < MAX_KEPT {
            self.kept.push(time);
        }
        self.count += 1;
        self.last = self.last.max(time);
    }

    /// Adds a start before all the others.
    pub(super) fn add_first(&mut self, time: u64) {
        let first = self.kept.first().map_or(time, |&first| first.min(time));
        self.kept.insert(0, first);
        self.count += 1;
    }
}

#[derive(Debug, Default)]
pub(super) struct StartRecorder<'a> {
    /// `None` ignores the process.
    candidate: Option<&'a Candidate>,
    process: Arc<Process>,
    is_step: AddressMap<RegionPath, bool>,
    starts: Starts,
    kernels: Accumulator,
    kernels_inside: Accumulator,
}

impl<'a> StartRecorder<'a> {
    pub(super) fn new(candidate: Option<&'a Candidate>) -> Self {
        Self {
            candidate,
            ..Self::default()
        }
    }

    pub(super) fn finish(self) -> Option<Loop> {
        let (anchor, kernels) = (&self.candidate?.anchor, [self.kernels_inside, self.kernels]);
        let kernel_nanos = kernels.map(|it| it.total());
        Some(Loop::marked(
            &self.process,
            anchor,
            self.starts,
            kernel_nanos,
        ))
    }
}

impl Sink for StartRecorder<'_> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        let Some(Candidate { anchor, extent }) = self.candidate else {
            return Ok(());
        };
        match event {
            Event::Process(process) => self.process = Arc::clone(process),
            Event::End(region) => {
                let is_step = || anchor.is_at(&region.path);
                if *self.is_step.get_or_insert_with(&region.path, is_step) {
                    self.starts.add(region.start.nanos());
                }
            }
            Event::Mark(mark) if anchor.is_mark(mark) => self.starts.add(mark.time.nanos()),
            Event::Dispatch(dispatch) => {
                let nanos = dispatch.measured_nanos().unwrap_or(0);
                self.kernels.add(nanos);
                if extent.contains(&launch_time(dispatch.launch.as_deref(), dispatch.start)) {
                    self.kernels_inside.add(nanos);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
