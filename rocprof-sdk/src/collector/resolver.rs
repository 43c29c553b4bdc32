//! What an entry of any thread is resolved against.

use std::collections::VecDeque;
use std::time::Duration;

use rocprof_core::capture::Writer;
use rocprof_core::model::{LaunchKind, Losses, Outcome, RegionId, Timestamp, TracingSwitch};

use super::sites::Sites;
use super::statistics::Statistics;
use super::work::Work;
use crate::common::codec::codec;
use crate::options::Options;
use crate::os::clock::Calibration;

#[derive(Debug)]
pub(super) struct Resolver {
    pub(super) calibration: Calibration,
    pub(super) sites: Sites,
    pub(super) statistics: Statistics,
    pub(super) work: Work,
    /// Not yet written. A task may end on a thread that is read before the one it began on.
    pub(super) task_ends: VecDeque<TaskEnd>,
    /// What the collector itself has lost, and the threads that have ended.
    pub(super) losses: Losses,
    pub(super) open_tasks: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TaskEnd {
    pub(super) id: RegionId,
    pub(super) time: Timestamp,
    pub(super) busy: Duration,
}

codec!(struct TaskEnd { id, time, busy });

impl Resolver {
    pub(super) fn new(calibration: Calibration, work: Work, options: &Options) -> Self {
        Self {
            calibration,
            sites: Sites::new(),
            statistics: Statistics::new(&options.save_when_slower),
            work,
            task_ends: VecDeque::new(),
            losses: Losses::default(),
            open_tasks: 0,
        }
    }

    /// Takes over from a dead process's collector.
    pub(super) fn resume(&mut self, task_ends: Vec<TaskEnd>, open_tasks: usize) {
        (self.task_ends, self.open_tasks) = (task_ends.into(), open_tasks);
    }

    /// Call it before any region or launch with a later time is read.
    pub(super) fn switch_tracing(&mut self, switch: TracingSwitch) {
        self.work.switch_tracing(switch);
        self.statistics.switch_tracing(switch);
    }

    /// Writes the oldest of the `task_ends`. False if there is none.
    pub(super) fn end_next_task(&mut self, writer: &mut Writer) -> bool {
        let Some(TaskEnd { id, time, busy }) = self.task_ends.pop_front() else {
            return false;
        };
        if let Some(start) = writer.end_task(id, time, busy, Outcome::Finished) {
            self.open_tasks -= 1;
            self.statistics.end_task(id, start, time);
        }
        true
    }

    /// Moves the calls whose GPU work has all come into their paths' histograms.
    ///
    /// `polled` is when the vendor handed over all that had finished, if it has just done so.
    pub(super) fn settle_calls(&mut self, writer: &Writer, polled: Option<Timestamp>) {
        let open = writer.open_regions().map(|(id, ..)| id);
        // A copy has no kernel to wait for, and an empty one is never reported.
        let waiting = (self.work.waiting()).filter(|launch| launch.kind != LaunchKind::Transfer);
        let waiting = waiting.filter_map(|launch| Some(launch.region.as_ref()?.id));
        self.statistics.settle(open, waiting, polled);
    }
}
