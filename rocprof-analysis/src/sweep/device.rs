//! Sweeps a device's work in time order, to find its busy time and its gaps.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::{Agent, Argument, Pause};
use rocprof_profile::coverage::Stretches;
use serde::{Deserialize, Serialize};

use super::Tallies;
use super::cost::Cost;
use super::gap::{Cause, Gap, PrecedingWork, RELAUNCH_NANOS};
use super::kernels::KernelId;
use super::paths::PathId;
use super::windows::WindowWork;
use crate::steps::{Sample, Steps};

/// The number of time bins in a device's busy chart.
pub(crate) const STEPS: usize = 400;
/// A copy up to this size passes a value, such as a loss, and does not count as moving data.
const VALUE_BYTES: u64 = 1024;
/// A shorter kernel's time is mostly launch overhead, whatever its grid.
const SHORT_KERNEL: u64 = 10_000;

/// One kernel, copy or fill.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct GpuOp {
    pub(crate) kind: GpuOpKind,
    pub(crate) path: PathId,
    /// The launching thread's number and the launch time, if known.
    pub(crate) launch: Option<(u32, u64)>,
    pub(crate) is_of_graph: bool,
    /// Whether it is a kernel of a graph that is mostly traced whole.
    pub(crate) is_graph_sample: bool,
    /// Whether it is a copy to the host, or one whose direction is unknown.
    pub(crate) may_read_back: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum GpuOpKind {
    /// `workgroups` is 0 if it is unknown, or was chosen by the runtime.
    Kernel {
        name: KernelId,
        workgroups: u64,
    },
    Collective,
    HostCopy {
        bytes: u64,
    },
    DeviceCopy,
}

/// The union of intervals, which must be added in order of their starts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage {
    pub(crate) nanos: u64,
    /// The covered share of each time bin.
    pub(crate) steps: Vec<f32>,
    until: u64,
}

impl Coverage {
    pub(super) fn add(&mut self, start: u64, end: u64, (first, last): (u64, u64)) {
        let start = start.max(self.until);
        if end <= start {
            return;
        }
        self.nanos += end - start;
        self.until = end;
        self.steps.resize(STEPS, 0.0);
        let bin = |time: u64| (time - first) as f64 / (last - first) as f64 * STEPS as f64;
        let (from, to) = (bin(start), bin(end));
        for step in from as usize..STEPS.min(to.ceil() as usize) {
            self.steps[step] += (to.min(step as f64 + 1.0) - from.max(step as f64)) as f32;
        }
    }
}

/// One GPU in one run.
#[derive(Debug, Default)]
pub(crate) struct Device {
    pub(crate) agent: Arc<Agent>,
    pub(crate) streams: u64,
    /// The time that is judged: from the first work of the first steady step to that of the step
    /// after the last. Without steps, from the start of its first work to the end of its last.
    pub(crate) span: (u64, u64),
    /// How many steps the span has, if the run has steps.
    pub(crate) steps: Option<u64>,
    /// When the first work that was launched after the steady state began.
    next_start: Option<u64>,
    /// When the first steady work began whose launch is known.
    launched_start: Option<u64>,
    /// How many more steady operations have a known launch than not.
    launched_majority: i64,
    /// The span of all the run's devices, which the time bins divide.
    pub(crate) axis: (u64, u64),
    /// Three layers: kernels; plus collectives; plus copies.
    pub(crate) coverage: [Coverage; 3],
    /// Whether all its work was recorded undistorted, so that its gaps are real idle time.
    pub(crate) is_reliable: bool,
    pub(crate) idle: HashMap<Cause, Cost>,
    /// The part of the span in which its work was traced. `None` if that is all of it.
    pub(crate) traced: Option<Coverage>,
    /// In a sampled run, this takes the place of `span` until all work is known.
    pub(super) window_work: WindowWork,
}

impl Device {
    pub(crate) fn is_nvidia(&self) -> bool {
        self.agent.architecture.starts_with("sm_")
    }

    pub(crate) fn new(agent: Arc<Agent>, steps: Option<&Steps>) -> Self {
        Self {
            agent,
            span: (u64::MAX, 0),
            steps: steps.map(Steps::count),
            ..Self::default()
        }
    }

    /// Takes account of work that was launched at `launched`.
    pub(super) fn extend_span(
        &mut self,
        launch_time: Option<u64>,
        (start, end): (u64, u64),
        steps: Option<&Steps>,
    ) {
        let launched = launch_time.unwrap_or(start);
        match steps.map(Steps::window) {
            Some(window) if launched < window.start => {}
            Some(window) if launched >= window.end => {
                self.next_start = Some(self.next_start.map_or(start, |known| known.min(start)));
            }
            _ => {
                self.span = (self.span.0.min(start), self.span.1.max(end));
                self.launched_majority += if launch_time.is_some() { 1 } else { -1 };
                if launch_time.is_some() && steps.is_some() {
                    self.launched_start =
                        Some(self.launched_start.map_or(start, |it| it.min(start)));
                }
            }
        }
    }

    /// Ends the span, once all work is known.
    pub(super) fn close_span(&mut self) {
        // A trace can begin with queued work whose launches, in earlier steps, it does not have.
        if let Some(start) = self.launched_start.filter(|_| self.launched_majority > 0) {
            self.span.0 = start;
        }
        let (first, last) = self.span;
        if first > last {
            // A GPU that no step uses must not lower the mean step.
            self.steps = Some(0);
        } else if let Some(next) = self.next_start {
            // Streams can run ahead of each other, so the steady work may end after that.
            self.span.1 = last.max(next);
        }
    }

    /// Ends the span in a sampled run. Returns the times at which the device was observed.
    pub(super) fn close_sampled_span(&mut self, sample: &Sample) -> Stretches {
        let observed = std::mem::take(&mut self.window_work).observed(sample);
        let all = observed.within(0..u64::MAX).reduce(|a, b| a.start..b.end);
        self.steps = sample
            .steps
            .filter(|_| all.is_some())
            .or(self.steps.and(Some(0)));
        if let Some(span) = all {
            self.span = (span.start, span.end);
            let untraced = self.span_nanos() - observed.nanos_in(&span);
            self.idle
                .entry(Cause::Untraced)
                .or_default()
                .add(untraced, 0);
        }
        observed
    }

    /// Notes when its work was traced, once the axis is known.
    pub(super) fn set_traced(&mut self, stretches: &Stretches) {
        let mut traced = Coverage::default();
        for stretch in stretches.within(self.span.0..self.span.1) {
            traced.add(stretch.start, stretch.end, self.axis);
        }
        self.traced = Some(traced);
    }

    pub(crate) fn span_nanos(&self) -> u64 {
        self.span.1.saturating_sub(self.span.0)
    }

    pub(crate) fn busy(&self) -> u64 {
        self.coverage[2].nanos
    }

    /// The time in which collectives ran, and no other kernel.
    pub(crate) fn collectives_alone(&self) -> u64 {
        self.coverage[1].nanos - self.coverage[0].nanos
    }

    /// The time in which copies ran, and nothing else.
    pub(crate) fn copies_alone(&self) -> u64 {
        self.busy() - self.coverage[1].nanos
    }

    pub(crate) fn time_of(&self, cause: Cause) -> u64 {
        self.idle.get(&cause).map_or(0, |cost| cost.total())
    }

    /// The span, less the time that was paused or not traced.
    pub(crate) fn observed(&self) -> u64 {
        self.span_nanos() - self.time_of(Cause::Paused) - self.time_of(Cause::Untraced)
    }
}

/// AMD's compute units, or NVIDIA's multiprocessors.
pub(crate) fn compute_units(gpu: &Agent) -> Option<u64> {
    let names = ["cu_count", "multiprocessor_count"].into_iter();
    let mut known = names.filter_map(|name| Argument::find(&gpu.properties, name));
    known.find_map(|value| value.as_u64().filter(|&units| units > 0))
}

#[derive(Clone, Copy, Debug)]
struct Timed {
    op: GpuOp,
    start: u64,
    end: u64,
}

/// Finds the work that nothing else overlaps by more than a tenth at either end.
#[derive(Debug, Default)]
struct OverlapDetector {
    until: u64,
    candidate: Option<Timed>,
}

impl OverlapDetector {
    /// Returns the previous operation, if it ran alone.
    fn next(&mut self, next: Timed) -> Option<Timed> {
        let slack = |it: &Timed| (it.end - it.start) / 10;
        let is_clear = self.until.saturating_sub(next.start) <= slack(&next);
        self.until = self.until.max(next.end);
        let before = std::mem::replace(&mut self.candidate, is_clear.then_some(next));
        before.filter(|it| it.end - slack(it) <= next.start)
    }
}

pub(crate) struct Sweep<'a> {
    index: usize,
    pauses: &'a [Pause],
    compute_units: u64,
    /// The operation with the latest end so far.
    latest: Option<Timed>,
    /// The busy time since the last gap longer than [`RELAUNCH_NANOS`].
    busy_nanos: u64,
    /// Whether the host may have read something back since it last left the device without work.
    has_read_back: bool,
    op_overlaps: OverlapDetector,
    kernel_overlaps: OverlapDetector,
}

impl<'a> Sweep<'a> {
    /// `pauses` must be sorted by time.
    pub(crate) fn new(index: usize, tallies: &Tallies, pauses: &'a [Pause]) -> Self {
        Self {
            index,
            pauses,
            compute_units: compute_units(&tallies.devices[index].agent).unwrap_or(0),
            latest: None,
            busy_nanos: 0,
            has_read_back: false,
            op_overlaps: OverlapDetector::default(),
            kernel_overlaps: OverlapDetector::default(),
        }
    }

    /// Adds the next operation. Returns the gap before it, if its launch is known.
    pub(crate) fn next(
        &mut self,
        op: GpuOp,
        (start, end): (u64, u64),
        tallies: &mut Tallies,
    ) -> Option<Gap> {
        let level = match op.kind {
            GpuOpKind::Kernel { .. } => 0,
            GpuOpKind::Collective => 1,
            GpuOpKind::HostCopy { .. } | GpuOpKind::DeviceCopy => 2,
        };
        let device = &mut tallies.devices[self.index];
        let (first, last) = device.span;
        if end < first || last < start || last < first {
            return None;
        }
        let (start, end) = (start.max(first), end.min(last));
        let timed = Timed { op, start, end };
        let (is_reliable, busy_before) = (device.is_reliable, device.busy());
        let coverage = &mut device.coverage[level..];
        (coverage.iter_mut()).for_each(|cover| cover.add(start, end, device.axis));
        let added = device.busy() - busy_before;
        if !is_reliable {
            return None;
        }

        let isolated_op = self.op_overlaps.next(timed);
        let isolated_kernel = (level < 2).then(|| self.kernel_overlaps.next(timed));
        self.add_isolated(isolated_op, isolated_kernel.flatten(), tallies);
        let before = self.latest.filter(|latest| latest.end < start);
        let gap = before.and_then(|before| self.gap(before, timed, tallies));
        if before.is_some_and(|before| start - before.end > RELAUNCH_NANOS) {
            self.busy_nanos = 0;
        }
        self.busy_nanos += added;
        self.has_read_back &= !gap.is_some_and(|gap| gap.waits_for_host());
        self.has_read_back |= op.may_read_back;
        if self.latest.is_none_or(|latest| latest.end <= end) {
            self.latest = Some(timed);
        }
        gap
    }

    /// Forgets the work so far, because unknown work ran after it.
    pub(crate) fn interrupt(&mut self) {
        (self.latest, self.busy_nanos, self.has_read_back) = (None, 0, false);
    }

    pub(crate) fn finish(self, tallies: &mut Tallies) {
        let (op, kernel) = (self.op_overlaps.candidate, self.kernel_overlaps.candidate);
        self.add_isolated(op, kernel, tallies);
    }

    fn gap(&self, before: Timed, after: Timed, tallies: &mut Tallies) -> Option<Gap> {
        let (start, end) = (before.end, after.start);
        let over = self.pauses.partition_point(|it| it.end.nanos() <= start);
        let is_paused = (self.pauses.get(over)).is_some_and(|pause| pause.start.nanos() < end);
        let is_programs = !is_paused && !after.op.is_graph_sample;
        let Some((thread, launched)) = after.op.launch.filter(|_| is_programs) else {
            let cause = match (is_paused, after.op.is_graph_sample) {
                (true, _) => Cause::Paused,
                (false, true) => Cause::GraphSample,
                (false, false) => Cause::Unexplained,
            };
            let idle = &mut tallies.devices[self.index].idle;
            idle.entry(cause).or_default().add(end - start, 0);
            return None;
        };
        let own_launch = before.op.launch.filter(|&(known, _)| known == thread);
        Some(Gap {
            device: self.index,
            start,
            end,
            thread,
            // The GPU's clock and the host's can disagree a little.
            launched: launched.min(end),
            path: after.op.path,
            ends_in_graph: after.op.is_of_graph,
            // The host may also wait first, and then copy.
            reads_back: self.has_read_back || after.op.may_read_back,
            before: PrecedingWork {
                nanos: before.end - before.start,
                busy_nanos: self.busy_nanos,
                launched: own_launch.map(|(_, time)| time),
                moved_data: matches!(before.op.kind, GpuOpKind::HostCopy { bytes } if moves_data(bytes)),
            },
        })
    }

    fn add_isolated(
        &self,
        isolated_op: Option<Timed>,
        isolated_kernel: Option<Timed>,
        tallies: &mut Tallies,
    ) {
        if let Some(Timed { op, start, end }) = isolated_op
            && let GpuOpKind::HostCopy { bytes } = op.kind
            && moves_data(bytes)
            && start < end
        {
            let cost = tallies.costs.serial_copies.entry(op.path).or_default();
            cost.add(end - start, bytes);
        }
        if let Some(Timed { op, start, end }) = isolated_kernel
            && let GpuOpKind::Kernel { name, workgroups } = op.kind
            && (1..=self.compute_units / 2).contains(&workgroups)
            && end - start >= SHORT_KERNEL
        {
            let empty = 1.0 - workgroups as f64 / self.compute_units as f64;
            let nanos = ((end - start) as f64 * empty) as u64;
            let stats = &mut tallies.kernels.stats[name];
            if nanos >= stats.small_grids.nanos().max() {
                stats.small_grid = (workgroups, self.compute_units);
            }
            stats.small_grids.add(nanos, end - start);
        }
    }
}

/// Some files do not give a copy's size, which is then 0.
fn moves_data(bytes: u64) -> bool {
    !(1..=VALUE_BYTES).contains(&bytes)
}
