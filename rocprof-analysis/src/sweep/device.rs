//! Sweeps a device's work in the order of time, for how busy it was and where the gaps are.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::{Agent, Argument, Pause};
use serde::{Deserialize, Serialize};

use super::Tallies;
use super::gap::{Before, Cause, Gap, PROMPT};
use super::kernels::KernelId;
use super::paths::PathId;
use super::stake::Stake;

/// How many steps a device's busy time along the run has.
pub(crate) const STEPS: usize = 400;
/// A copy of more than this moves data. A smaller one only asks the GPU for an answer.
const ANSWER_BYTES: u64 = 1024;
/// A shorter kernel's time is mostly that of starting it, whatever its grid.
const SHORT_KERNEL: u64 = 10_000;

/// One kernel, copy or fill.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) kind: JobKind,
    pub(crate) path: PathId,
    /// The thread's number and the time, where they are known.
    pub(crate) launch: Option<(u32, u64)>,
    pub(crate) is_of_graph: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum JobKind {
    /// `workgroups` is 0 where it is unknown, or not the program's choice.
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

/// The time that some intervals cover together. They come in the order of their starts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cover {
    pub(crate) nanos: u64,
    /// The share covered of each step along the run.
    pub(crate) steps: Vec<f32>,
    until: u64,
}

impl Cover {
    fn add(&mut self, start: u64, end: u64, (first, last): (u64, u64)) {
        let start = start.max(self.until);
        if end <= start {
            return;
        }
        self.nanos += end - start;
        self.until = end;
        self.steps.resize(STEPS, 0.0);
        let place = |time: u64| (time - first) as f64 / (last - first) as f64 * STEPS as f64;
        let (from, to) = (place(start), place(end));
        for step in from as usize..STEPS.min(to.ceil() as usize) {
            self.steps[step] += (to.min(step as f64 + 1.0) - from.max(step as f64)) as f32;
        }
    }
}

/// One GPU, as one profile saw it.
#[derive(Debug, Default)]
pub(crate) struct Device {
    pub(crate) agent: Arc<Agent>,
    pub(crate) streams: u64,
    /// When its first work began and its last ended.
    pub(crate) span: (u64, u64),
    /// The same for all the profile's devices, which the steps divide.
    pub(crate) axis: (u64, u64),
    /// By kernels; by those and collectives; and by those and copies.
    pub(crate) covers: [Cover; 3],
    /// Whether all its work was recorded as it would run unobserved, so that its gaps are real.
    pub(crate) is_whole: bool,
    pub(crate) idle: HashMap<Cause, Stake>,
}

impl Device {
    pub(crate) fn new(agent: Arc<Agent>) -> Self {
        Self {
            agent,
            span: (u64::MAX, 0),
            ..Self::default()
        }
    }

    pub(crate) fn whole(&self) -> u64 {
        self.span.1.saturating_sub(self.span.0)
    }

    pub(crate) fn busy(&self) -> u64 {
        self.covers[2].nanos
    }

    /// The time in which collectives ran, and no other kernel.
    pub(crate) fn collectives_alone(&self) -> u64 {
        self.covers[1].nanos - self.covers[0].nanos
    }

    pub(crate) fn time_of(&self, cause: Cause) -> u64 {
        self.idle.get(&cause).map_or(0, |stake| stake.total())
    }

    /// The whole, but for the pauses of the profile.
    pub(crate) fn observed(&self) -> u64 {
        self.whole() - self.time_of(Cause::Paused)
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
    job: Job,
    start: u64,
    end: u64,
}

/// Finds the jobs that no other overlaps by more than a tenth at either end.
#[derive(Debug, Default)]
struct Solitude {
    until: u64,
    candidate: Option<Timed>,
}

impl Solitude {
    /// Returns the job before this one, if that ran alone.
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
    /// The job that ends last so far.
    latest: Option<Timed>,
    /// The busy time since the last gap that was more than a moment.
    stretch: u64,
    lone_jobs: Solitude,
    lone_kernels: Solitude,
}

impl<'a> Sweep<'a> {
    /// `pauses` are in the order of time.
    pub(crate) fn new(index: usize, tallies: &Tallies, pauses: &'a [Pause]) -> Self {
        Self {
            index,
            pauses,
            compute_units: compute_units(&tallies.devices[index].agent).unwrap_or(0),
            latest: None,
            stretch: 0,
            lone_jobs: Solitude::default(),
            lone_kernels: Solitude::default(),
        }
    }

    /// Takes the job that starts next. Returns the gap before it, if its launch can explain that.
    pub(crate) fn next(
        &mut self,
        job: Job,
        (start, end): (u64, u64),
        tallies: &mut Tallies,
    ) -> Option<Gap> {
        let timed = Timed { job, start, end };
        let device = &mut tallies.devices[self.index];
        let (is_whole, busy_before) = (device.is_whole, device.busy());
        let level = match job.kind {
            JobKind::Kernel { .. } => 0,
            JobKind::Collective => 1,
            JobKind::HostCopy { .. } | JobKind::DeviceCopy => 2,
        };
        let covers = &mut device.covers[level..];
        (covers.iter_mut()).for_each(|cover| cover.add(start, end, device.axis));
        let added = device.busy() - busy_before;
        if level < 2 {
            tallies
                .paths
                .add_busy_time(job.path, self.index, start, end);
        }
        if !is_whole {
            return None;
        }

        let lone_job = self.lone_jobs.next(timed);
        let lone_kernel = (level < 2).then(|| self.lone_kernels.next(timed));
        self.weigh(lone_job, lone_kernel.flatten(), tallies);
        let before = self.latest.filter(|latest| latest.end < start);
        let gap = before.and_then(|before| self.gap(before, timed, tallies));
        if before.is_some_and(|before| start - before.end > PROMPT) {
            self.stretch = 0;
        }
        self.stretch += added;
        if self.latest.is_none_or(|latest| latest.end <= end) {
            self.latest = Some(timed);
        }
        gap
    }

    pub(crate) fn finish(self, tallies: &mut Tallies) {
        let (job, kernel) = (self.lone_jobs.candidate, self.lone_kernels.candidate);
        self.weigh(job, kernel, tallies);
    }

    fn gap(&self, before: Timed, after: Timed, tallies: &mut Tallies) -> Option<Gap> {
        let (start, end) = (before.end, after.start);
        let over = self.pauses.partition_point(|it| it.end.nanos() <= start);
        let is_paused = (self.pauses.get(over)).is_some_and(|pause| pause.start.nanos() < end);
        let Some((thread, launched)) = after.job.launch.filter(|_| !is_paused) else {
            let cause = match is_paused {
                true => Cause::Paused,
                false => Cause::Unexplained,
            };
            let idle = &mut tallies.devices[self.index].idle;
            idle.entry(cause).or_default().add(end - start, 0);
            return None;
        };
        let own_launch = before.job.launch.filter(|&(known, _)| known == thread);
        Some(Gap {
            device: self.index,
            start,
            end,
            thread,
            // The GPU's clock and the host's can disagree a little.
            launched: launched.min(end),
            path: after.job.path,
            ends_in_graph: after.job.is_of_graph,
            before: Before {
                nanos: before.end - before.start,
                stretch: self.stretch,
                launched: own_launch.map(|(_, time)| time),
                moved_data: matches!(before.job.kind, JobKind::HostCopy { bytes } if moves_data(bytes)),
            },
        })
    }

    fn weigh(&self, lone_job: Option<Timed>, lone_kernel: Option<Timed>, tallies: &mut Tallies) {
        if let Some(Timed { job, start, end }) = lone_job
            && let JobKind::HostCopy { bytes } = job.kind
            && moves_data(bytes)
        {
            let stake = tallies.stakes.lone_copies.entry(job.path).or_default();
            stake.add(end - start, bytes);
        }
        if let Some(Timed { job, start, end }) = lone_kernel
            && let JobKind::Kernel { name, workgroups } = job.kind
            && (1..=self.compute_units / 2).contains(&workgroups)
            && end - start >= SHORT_KERNEL
        {
            let empty = 1.0 - workgroups as f64 / self.compute_units as f64;
            let nanos = ((end - start) as f64 * empty) as u64;
            let shown = &mut tallies.kernels.shown[name];
            if nanos >= shown.small_grids.nanos().max() {
                shown.small_grid = (workgroups, self.compute_units);
            }
            shown.small_grids.add(nanos, end - start);
        }
    }
}

/// Some files do not give a copy's size, which is then 0.
fn moves_data(bytes: u64) -> bool {
    !(1..=ANSWER_BYTES).contains(&bytes)
}
