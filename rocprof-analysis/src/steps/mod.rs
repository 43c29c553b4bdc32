//! Finds each process's repeating step, and where its warm-up ends.
//!
//! A step runs from one start of its [`Anchor`] to the next, so it includes whatever the program
//! does between two calls. The last start ends the steady state.

mod anchor;
mod census;
mod kernel_order;
mod sample;
mod search;
mod starts;
mod warm_up;

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::model::{Event, Launch, Process, Timestamp};
use rocprof_profile::Profile;

pub(crate) use self::anchor::{Anchor, without_number};
use self::census::Candidate;
pub(crate) use self::sample::Sample;
pub(crate) use self::search::StepSearch;
use self::starts::Starts;

/// The fewest starts that make a loop, unless the user names the step.
const MIN_STARTS: u64 = 5;

/// Which part of a run is judged. By default that is the steady state, found automatically.
#[derive(Clone, Debug, Default)]
pub struct StepOptions {
    /// What starts a step: a region's name or path, a mark's name, or part of a kernel's name.
    pub step: Option<String>,
    /// How many steps are warm-up.
    pub warm_up: Option<u64>,
    /// Whether to look for no steps, and judge everything.
    pub whole_run: bool,
}

/// The steps of one process.
#[derive(Clone, Debug)]
pub(crate) struct Steps {
    pub(crate) anchor: Anchor,
    /// How many steps come before the steady state.
    pub(crate) warm_up: usize,
    starts: Starts,
}

impl Steps {
    /// `None` if the warm-up leaves no step.
    fn new(anchor: Anchor, starts: Starts, options: &StepOptions) -> Option<Self> {
        let warm_up = match options.warm_up {
            Some(steps) => usize::try_from(steps).ok()?,
            None => warm_up::length(&starts.kept),
        };
        (warm_up < starts.kept.len().saturating_sub(1)).then_some(Self {
            anchor,
            warm_up,
            starts,
        })
    }

    /// How many steps the steady state has.
    pub(crate) fn count(&self) -> u64 {
        self.starts.count - 1 - self.warm_up as u64
    }

    /// The steady state, on the host's clock.
    pub(crate) fn window(&self) -> Range<u64> {
        self.starts.kept[self.warm_up]..self.starts.last
    }

    /// The length of the steady state.
    pub(crate) fn nanos(&self) -> u64 {
        self.window().end - self.window().start
    }

    /// The length of the warm-up steps.
    pub(crate) fn warm_up_nanos(&self) -> u64 {
        self.window().start - self.first_start()
    }

    /// When the first step began, be it warm-up or not.
    pub(crate) fn first_start(&self) -> u64 {
        self.starts.kept[0]
    }

    /// The time from the start of `process` to the steady state.
    pub(crate) fn start_up_nanos(&self, process: &Process) -> u64 {
        // An imported process starts with its first kernel, which was launched earlier.
        self.window().start - process.start.nanos().min(self.first_start())
    }

    /// The times between which the steady steps lie. Of a very long run, only the first are kept.
    pub(crate) fn boundaries(&self) -> &[u64] {
        self.boundaries_after(self.warm_up)
    }

    /// As [`boundaries`](Self::boundaries), with `warm_up` steps set aside.
    pub(crate) fn boundaries_after(&self, warm_up: usize) -> &[u64] {
        &self.starts.kept[warm_up.min(self.starts.kept.len())..]
    }

    /// Whether `event` is outside the steady state. Events that describe the run never are.
    pub(crate) fn excludes(&self, event: Event<'_>) -> bool {
        time_of(event).is_some_and(|time| !self.window().contains(&time))
    }
}

/// When a region, a call or GPU work began.
fn time_of(event: Event<'_>) -> Option<u64> {
    Some(match event {
        Event::Begin(region) | Event::End(region) => region.start.nanos(),
        Event::Call(call) => call.start.nanos(),
        Event::Dispatch(it) => launch_time(it.launch.as_deref(), it.start),
        Event::Transfer(it) => launch_time(it.launch.as_deref(), it.start),
        _ => return None,
    })
}

/// GPU work belongs to the step that launched it, however far the host runs ahead.
pub(crate) fn launch_time(launch: Option<&Launch>, start: Timestamp) -> u64 {
    let launched = launch.map(|launch| launch.time.nanos());
    launched.filter(|&time| time > 0).unwrap_or(start.nanos())
}

/// The steps of each process that has any.
#[derive(Clone, Debug, Default)]
pub(crate) struct SteadyState(HashMap<Arc<Process>, Steps>);

impl SteadyState {
    /// It is an error if no process has the steps asked for.
    pub(crate) fn of(profile: &Profile, options: &StepOptions) -> Result<Self, Error> {
        match options.whole_run {
            true => Ok(Self::default()),
            false => {
                StepSearch::begin(profile, options, || |_: Event<'_>| {}, drop, drop)?.finish()
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, process: &Process) -> Option<&Steps> {
        self.0.get(process)
    }

    pub(crate) fn get_mut(&mut self, process: &Process) -> Option<&mut Steps> {
        self.0.get_mut(process)
    }

    /// The steps of `processes` with one warm-up for all. `None` unless they take the same steps.
    pub(crate) fn in_lockstep<'a>(
        &self,
        processes: impl Iterator<Item = &'a Process>,
    ) -> Option<Vec<Steps>> {
        let all: Vec<_> = processes.map(|it| self.get(it)).collect::<Option<_>>()?;
        let warm_up = all.iter().map(|it| it.warm_up).max()?;
        let is_alike = |it: &Steps| {
            let shape = |it: &Steps| (it.starts.count, it.starts.kept.len());
            it.anchor == all[0].anchor && shape(it) == shape(all[0])
        };
        let aligned = |&it: &&Steps| {
            is_alike(it).then(|| Steps {
                warm_up,
                ..it.clone()
            })
        };
        all.iter().map(aligned).collect()
    }
}

/// Something that repeats in a process.
#[derive(Clone, Debug)]
struct Loop {
    process: Arc<Process>,
    anchor: Anchor,
    starts: Starts,
    /// The share of the process's kernel time that was launched during it. 1 without kernels.
    kernel_share: f64,
}

impl Loop {
    /// A loop of regions or marks, with the kernel time launched during it and in all.
    fn marked(
        process: &Arc<Process>,
        anchor: &Anchor,
        mut starts: Starts,
        [inside, all]: [u64; 2],
    ) -> Self {
        // Only each thread's own events arrive in order.
        starts.kept.sort_unstable();
        if *anchor == Anchor::StepCall {
            starts.add_first(process.start.nanos());
        }
        Self {
            process: Arc::clone(process),
            anchor: anchor.clone(),
            starts,
            kernel_share: match all {
                0 => 1.0,
                _ => inside as f64 / all as f64,
            },
        }
    }
}

/// The candidate that each process's steps are taken from.
type Chosen<'a> = HashMap<&'a Process, &'a Candidate>;
