//! Filters a profile's events.

mod selector;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rocprof_core::model::{Agent, AgentKind, Process, RegionPath, saturating_nanos};

pub(crate) use self::selector::Selector;

/// How the notice begins that a selection adds.
pub(crate) const SELECTION_NOTICE: &str = "the selection leaves out";

/// Which events a [`Profile`](crate::Profile)'s queries see. An event must pass every condition.
///
/// ```
/// use std::time::Duration;
/// use rocprof_profile::Selection;
///
/// let late_gemms = Selection::default()
///     .window(Duration::from_secs(10)..Duration::MAX)
///     .regions(["step"])
///     .kernels(|name| name.contains("gemm"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Selection {
    window: Option<Range<Duration>>,
    regions: Vec<String>,
    kernels: Option<NameTest>,
    pub(crate) devices: Vec<u32>,
    pids: Vec<u32>,
    ranks: Vec<u32>,
}

impl Selection {
    /// Keeps the events that start in this window, measured from the start of their profile.
    pub fn window(self, window: Range<Duration>) -> Self {
        let window = (window != (Duration::ZERO..Duration::MAX)).then_some(window);
        Self { window, ..self }
    }

    /// Keeps the regions of these names, and all that happened or was launched in them.
    pub fn regions(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.regions.extend(names.into_iter().map(Into::into));
        self
    }

    /// Keeps only the GPU work of kernels whose display name, own name or symbol passes `test`.
    pub fn kernels(self, test: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        let kernels = Some(NameTest(Arc::new(test)));
        Self { kernels, ..self }
    }

    /// Keeps only the GPU work of the agents with these displayed numbers.
    pub fn devices(mut self, numbers: impl IntoIterator<Item = u32>) -> Self {
        self.devices.extend(numbers);
        self
    }

    /// Keeps the processes with these ids.
    pub fn pids(mut self, pids: impl IntoIterator<Item = u32>) -> Self {
        self.pids.extend(pids);
        self
    }

    /// Keeps the processes of these ranks.
    pub fn ranks(mut self, ranks: impl IntoIterator<Item = u32>) -> Self {
        self.ranks.extend(ranks);
        self
    }

    pub(crate) fn keeps_every_process(&self) -> bool {
        self.pids.is_empty() && self.ranks.is_empty()
    }

    pub(crate) fn keeps_all(&self) -> bool {
        let lists = [&self.devices, &self.pids, &self.ranks];
        self.window.is_none()
            && self.regions.is_empty()
            && self.kernels.is_none()
            && lists.iter().all(|list| list.is_empty())
    }

    /// The selected time of `process`, in nanoseconds on its clock.
    #[doc(hidden)]
    pub fn time_of(&self, process: &Process) -> Range<u64> {
        let after = |time| process.start.nanos().saturating_add(saturating_nanos(time));
        (self.window.as_ref()).map_or(0..u64::MAX, |it| after(it.start)..after(it.end))
    }

    /// Whether it keeps what happens at `path`, or with `None` outside any region.
    #[doc(hidden)]
    pub fn keeps_path(&self, path: Option<&RegionPath>) -> bool {
        let mut sites = path.into_iter().flat_map(RegionPath::sites);
        self.regions.is_empty()
            || sites.any(|site| self.regions.iter().any(|name| **name == *site.name))
    }

    /// Whether it keeps the work of `agent`.
    #[doc(hidden)]
    pub fn keeps_device(&self, agent: &Agent) -> bool {
        self.devices.is_empty()
            || match agent.kind {
                AgentKind::Cpu => false,
                AgentKind::Gpu => self.devices.contains(&agent.index),
                _ => self.devices.contains(&agent.node),
            }
    }

    /// A selection of the same processes, whole.
    pub(crate) fn of_processes(self) -> Self {
        Self {
            pids: self.pids,
            ranks: self.ranks,
            ..Self::default()
        }
    }
}

#[derive(Clone)]
struct NameTest(Arc<dyn Fn(&str) -> bool + Send + Sync>);

impl fmt::Debug for NameTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NameTest").finish_non_exhaustive()
    }
}
