//! Finds the step of a program that marks none: a kernel that recurs after equally many others.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::{AddressMap, address};
use rocprof_core::model::{Agent, Dispatch, Event, Kernel, Process};
use rocprof_core::{Accumulator, Error, Interner, NameStyle, Sink, id};
use rocprof_profile::coverage::Coverage;
use rocprof_profile::sorter::Sorter;
use serde::{Deserialize, Serialize};

use super::starts::Starts;
use super::{Anchor, Loop, MIN_STARTS, launch_time};

/// How many of the rarest kernels are tried.
const MAX_TRIALS: usize = 32;
/// Two steps are alike if their numbers of kernels differ by at most one in this many.
const LENGTH_TOLERANCE: u64 = 50;
/// At least 1/`MIN_PART` of a GPU's kernels must be in steps that are like a neighbour.
const MIN_PART: u64 = 2;
/// The rarest kernel wins among those that explain this share of what the best one does.
const NEARLY_BEST: f64 = 0.75;

id! {
    #[derive(Serialize, Deserialize)]
    struct KernelId;
}

/// A number of kernels, and their time.
#[derive(Clone, Copy, Debug, Default)]
struct Amount {
    kernels: u64,
    nanos: u64,
}

impl Amount {
    fn add(&mut self, other: Self) {
        self.kernels += other.kernels;
        self.nanos = self.nanos.saturating_add(other.nanos);
    }
}

#[derive(Debug, Default)]
pub(super) struct KernelOrder<'a> {
    is_wanted: bool,
    /// Part of the name of the kernel that the user chose.
    name: Option<&'a str>,
    process: Arc<Process>,
    devices: AddressMap<Agent, Amount>,
    names: AddressMap<Kernel, Arc<str>>,
    /// By device and name: the positions of its dispatches among the device's.
    kernels: Interner<KernelId, (usize, Arc<str>), Accumulator>,
    /// Each dispatch with its duration, by device and launch time.
    dispatches: Sorter<(KernelId, u64)>,
    coverage: Coverage,
    /// Each graph that has been traced whole: its name, and the launch time of its last replay.
    whole_graphs: HashMap<u64, (Arc<str>, u64)>,
    found: Option<Loop>,
}

impl<'a> KernelOrder<'a> {
    pub(super) fn new(is_wanted: bool, name: Option<&'a str>) -> Self {
        Self {
            is_wanted,
            name,
            ..Self::default()
        }
    }

    pub(super) fn finish(self) -> Option<Loop> {
        self.found
    }

    fn dispatch(&mut self, dispatch: &Dispatch) -> Result<(), Error> {
        let (agent, kernel) = (&dispatch.agent, &dispatch.kernel);
        let name = || kernel.name(NameStyle::Demangled).into();
        let mut name = Arc::clone(self.names.get_or_insert_with(kernel, name));
        let launched = launch_time(dispatch.launch.as_deref(), dispatch.start);
        // A replay with all its kernels stands in the order as the whole replays around it do.
        if let Some(node) = &dispatch.graph {
            if node.is_whole_graph {
                (self.whole_graphs).insert(node.graph, (Arc::clone(&name), launched));
            } else if let Some((whole, last)) = self.whole_graphs.get_mut(&node.graph) {
                if std::mem::replace(last, launched) == launched {
                    return Ok(());
                }
                name = Arc::clone(whole);
            }
        }
        let id = (self.kernels).intern((address(agent), name), Accumulator::default);
        let nanos = dispatch.measured_nanos().unwrap_or(0);
        let device = self.devices.get_or_insert_with(agent, Amount::default);
        self.kernels[id].add(device.kernels);
        device.add(Amount { kernels: 1, nanos });

        let key = [address(agent) as u64, launched, dispatch.start.nanos(), 0];
        self.dispatches.push(key, &(id, nanos))
    }

    /// The rarest kernels that recur through much of the device's work, the rarest first.
    fn trials(&self, device: usize, all: Amount) -> Vec<Trial> {
        let mut kernels = Vec::from_iter(self.kernels.iter().filter(|(key, _)| key.0 == device));
        kernels.retain(|((_, name), positions)| match self.name {
            Some(part) => name.contains(part) && positions.count() > 1,
            None => {
                let extent = positions.max() - positions.min();
                // Start-up can hold most of the kernels of a sample.
                let is_widespread = extent >= all.kernels / MIN_PART || self.coverage.is_sampled();
                positions.count() >= MIN_STARTS && is_widespread
            }
        });
        kernels.sort_by_key(|(_, positions)| (positions.count(), positions.min()));
        let ids = kernels.iter().filter_map(|(key, _)| self.kernels.get(*key));
        ids.take(MAX_TRIALS).map(Trial::new).collect()
    }

    /// Looks for a loop on the device with the most kernels.
    fn search(&mut self) -> Result<Option<Loop>, Error> {
        let devices = self.devices.iter();
        let Some((agent, &all)) = devices.max_by_key(|(agent, it)| (it.kernels, agent.node)) else {
            return Ok(None);
        };
        let device = address(agent);
        let mut trials = self.trials(device, all);
        let mut dispatches = std::mem::take(&mut self.dispatches).into_sorted()?;
        let (mut previous, mut start_up) = (0, Amount::default());
        let has_later_window = self.coverage.has_later_window();
        while let Some([group, ..]) = dispatches.next_key() {
            while let Some(([_, time, ..], (kernel, nanos))) = dispatches.pop_in_group(group)? {
                if group != device as u64 {
                    continue;
                }
                if has_later_window && !self.coverage.is_after_start_up(time) {
                    start_up.add(Amount { kernels: 1, nanos });
                }
                let since = std::mem::replace(&mut previous, time);
                if self.coverage.is_sampled() && !self.coverage.is_traced(&(since..time)) {
                    trials.iter_mut().for_each(|trial| trial.is_cut = true);
                }
                (trials.iter_mut()).for_each(|trial| trial.next(kernel, time, nanos));
            }
        }
        if self.name.is_none() {
            let best = trials.iter().map(|it| it.alike.kernels).max().unwrap_or(0);
            trials.retain(|it| {
                let whole = (all.kernels - start_up.kernels).saturating_sub(it.cut.kernels);
                let least = (whole / MIN_PART).max((best as f64 * NEARLY_BEST) as u64);
                it.alike.kernels >= least.max(1) && it.starts.count >= MIN_STARTS
            });
            trials.iter_mut().for_each(Trial::drop_unlike_end);
        }
        let whole_nanos = |it: &Trial| {
            all.nanos
                .saturating_sub(start_up.nanos)
                .saturating_sub(it.cut.nanos)
        };
        Ok(trials.into_iter().next().map(|trial| Loop {
            process: Arc::clone(&self.process),
            anchor: Anchor::Kernel(self.kernels.key(trial.kernel).1.to_string()),
            kernel_share: trial.alike.nanos as f64 / whole_nanos(&trial).max(1) as f64,
            starts: trial.starts,
        }))
    }
}

impl Sink for KernelOrder<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.coverage.record(event);
        match event {
            _ if !self.is_wanted => {}
            Event::Process(process) => self.process = Arc::clone(process),
            Event::Dispatch(dispatch) if dispatch.start.nanos() > 0 => self.dispatch(dispatch)?,
            // The order of the kernels that a filter kept is not the program's.
            Event::Conclusion(it) if it.is_filtered && self.name.is_none() => {}
            Event::Conclusion(_) => self.found = self.search()?,
            _ => {}
        }
        Ok(())
    }
}

/// Cuts the kernels into steps at each launch of one of them.
#[derive(Debug)]
struct Trial {
    kernel: KernelId,
    starts: Starts,
    current: Amount,
    /// The step before `current`, and whether it is counted in `alike`.
    previous: Option<(Amount, bool)>,
    /// The work in the steps that are like a neighbour.
    alike: Amount,
    /// The number of starts, and the time, at the end of the last such step.
    alike_until: (u64, u64),
    /// Whether tracing was off during `current`, which is then the remains of two steps.
    is_cut: bool,
    /// The work in such steps.
    cut: Amount,
}

impl Trial {
    fn new(kernel: KernelId) -> Self {
        Self {
            kernel,
            starts: Starts::default(),
            current: Amount::default(),
            previous: None,
            alike: Amount::default(),
            alike_until: (0, 0),
            is_cut: false,
            cut: Amount::default(),
        }
    }

    fn next(&mut self, kernel: KernelId, launched: u64, nanos: u64) {
        // A graph's kernels share one launch, which starts at most one step.
        if kernel == self.kernel && launched > self.starts.last {
            self.starts.add(launched);
            self.end_step();
        }
        self.current.add(Amount { kernels: 1, nanos });
    }

    fn end_step(&mut self) {
        let step = std::mem::take(&mut self.current);
        if std::mem::take(&mut self.is_cut) {
            return self.cut.add(step);
        }
        if self.starts.count == 1 {
            return;
        }
        let tolerance = step.kernels / LENGTH_TOLERANCE;
        let like = (self.previous).filter(|(it, _)| it.kernels.abs_diff(step.kernels) <= tolerance);
        if let Some((previous, is_counted)) = like {
            if !is_counted {
                self.alike.add(previous);
            }
            self.alike.add(step);
            self.alike_until = (self.starts.count, self.starts.last);
        }
        self.previous = Some((step, like.is_some()));
    }

    /// The kernel may also be used after the loop.
    fn drop_unlike_end(&mut self) {
        (self.starts.count, self.starts.last) = self.alike_until;
        self.starts.kept.truncate(self.starts.count as usize);
    }
}
