//! Splits one process's time into work and waiting.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Attribution, Call, Dispatch, Event, Kernel, Operation, Outcome, Region, RegionPath, Timestamp,
    saturating_nanos,
};
use rocprof_core::{Error, Interner, Sink, id};
use rocprof_profile::communication::Communication;
use rocprof_profile::{Accuracy, By, Statistics, Summarizer, Summary, View, without_operators};

use super::clock::EndTimes;

/// The most regions and kernels of one process that are compared. The smallest are left out.
const MAX_PARTS: usize = 4096;

/// A region's own work on the host or on the GPU, or a kernel's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Part {
    pub(super) by: By,
    pub(super) on_gpu: bool,
    pub(super) name: String,
}

id! { pub(super) struct PartId; }

/// A sum of durations, and the variance of that sum.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sum {
    pub(super) nanos: f64,
    pub(super) variance: f64,
}

impl Sum {
    fn add(&mut self, nanos: f64, durations: &Statistics) {
        self.nanos += nanos;
        // An estimate multiplies the errors of the durations that it comes from.
        let scale = (total(durations) / (durations.total().as_nanos() as f64).max(1.0)).max(1.0);
        self.variance += durations.count() as f64 * (scale * durations.deviation_nanos()).powi(2);
    }
}

/// The time of a process's threads, or of its GPUs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Side {
    pub(super) work: Sum,
    pub(super) wait: Sum,
    /// The wait in the first collective of each name, which absorbs differences in start time.
    pub(super) first_wait: f64,
}

#[derive(Debug, Default)]
pub(super) struct Workload {
    pub(super) host: Side,
    pub(super) gpu: Side,
    /// That of the GPU's times, if an overhead budget left some of its work untraced.
    pub(super) accuracy: Accuracy,
    /// The end times of each collective that ends together on every rank.
    pub(super) end_times: BTreeMap<Arc<str>, EndTimes>,
}

/// One process's summary, its workload, and the nanoseconds of each part of its work.
pub(super) type Reduced = (Summary, Workload, Vec<(Part, f64)>);

/// The collectives of one name.
#[derive(Debug)]
struct Waits {
    kind: Communication,
    durations: Statistics,
    first: u64,
    ends: EndTimes,
}

#[derive(Debug, Default)]
struct PathTally {
    /// Whether the path is a collective, or is nested in one.
    is_waiting: bool,
    is_team_wait: bool,
    /// Set for an outermost collective.
    waits: Option<WaitId>,
    host: Statistics,
    /// The time that its API calls waited for other ranks or for the GPU.
    host_idle: u64,
    gpu: f64,
}

id! { struct WaitId; }

#[derive(Clone, Copy, Debug)]
enum Role {
    Work,
    Idle,
    Wait(WaitId),
}

#[derive(Debug, Default)]
pub(super) struct Recorder {
    view: View,
    summarizer: Summarizer,
    paths: AddressMap<RegionPath, PathTally>,
    /// Set for the kernels that are collectives. The summarizer counts the others.
    kernels: AddressMap<Kernel, Option<WaitId>>,
    operations: AddressMap<Operation, Role>,
    waits: WaitTable,
}

/// The collectives, by whether they run on the GPU and by name.
#[derive(Debug, Default)]
struct WaitTable(Interner<WaitId, (bool, Arc<str>), Waits>);

impl WaitTable {
    fn id_of(&mut self, on_gpu: bool, name: &Arc<str>, kind: Communication) -> WaitId {
        self.0.intern((on_gpu, Arc::clone(name)), || Waits {
            kind,
            durations: Statistics::default(),
            first: 0,
            ends: EndTimes::default(),
        })
    }

    /// A record without a time is left out.
    fn add(&mut self, id: WaitId, nanos: Option<u64>, end: Timestamp) {
        let (waits, Some(nanos)) = (&mut self.0[id], nanos) else {
            return;
        };
        if waits.durations.count() == 0 {
            waits.first = nanos;
        }
        waits.durations.add(nanos);
        waits.ends.add(end);
    }

    fn tally_of(&mut self, path: &RegionPath) -> PathTally {
        let is_inside = Communication::surrounds(path);
        let own = Communication::of_range(path.name()).filter(|_| !is_inside);
        // Starting MPI is neither work nor a wait for a rank.
        let waited = own.filter(|_| !path.name().starts_with("MPI_Init"));
        PathTally {
            is_waiting: is_inside || own.is_some(),
            is_team_wait: is_team_wait(path),
            waits: waited.map(|kind| self.id_of(false, &path.site.name, kind)),
            ..PathTally::default()
        }
    }
}

impl Recorder {
    #[inline]
    fn path(&mut self, path: &Arc<RegionPath>) -> &mut PathTally {
        (self.paths).get_or_insert_with(path, || self.waits.tally_of(path))
    }

    fn working_in(&mut self, region: Option<&Attribution>) -> Option<&mut PathTally> {
        Some(self.path(&region?.path)).filter(|tally| !tally.is_waiting)
    }

    #[inline]
    fn region(&mut self, region: &Region) {
        let tally = self.path(&region.path);
        if tally.is_team_wait {
            return;
        }
        // A start/stop range is stored as a task with no busy time.
        tally.host.add(match region.busy {
            Some(busy) if !busy.is_zero() => saturating_nanos(busy),
            _ => region.end.nanos_since(region.start),
        });
        if let Some(id) = tally.waits {
            let nanos = region.end.nanos_since(region.start);
            self.waits.add(id, Some(nanos), region.end);
        }
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        let symbol = &dispatch.kernel.symbol;
        let waits =
            || Communication::of_kernel(symbol).map(|it| self.waits.id_of(true, symbol, it));
        if let Some(id) = *self.kernels.get_or_insert_with(&dispatch.kernel, waits) {
            self.waits.add(id, dispatch.measured_nanos(), dispatch.end);
        }
    }

    fn call(&mut self, call: &Call) {
        let name = &call.operation.name;
        let role = || match Communication::of_range(name) {
            Some(kind) => Role::Wait(self.waits.id_of(false, name, kind)),
            None if name.contains("Synchronize") => Role::Idle,
            None => Role::Work,
        };
        let id = match self.operations.get_or_insert_with(&call.operation, role) {
            Role::Work => return,
            Role::Idle => None,
            Role::Wait(id) => Some(*id),
        };
        match self.working_in(call.region.as_ref()) {
            Some(tally) => {
                let nanos = call.measured_nanos().unwrap_or(0);
                tally.host_idle = tally.host_idle.saturating_add(nanos);
            }
            // Already counted by the enclosing collective.
            None if call.region.is_some() => return,
            None => {}
        }
        if let Some(id) = id {
            self.waits.add(id, call.measured_nanos(), call.end);
        }
    }

    /// Adds the kernels that are not collectives, to their own parts and to their paths.
    fn add_kernels(&mut self, workload: &mut Workload, parts: &mut Parts) {
        let mut kernels = AddressMap::<Kernel, Statistics>::default();
        for (path, kernel, durations) in self.summarizer.kernel_durations() {
            if let Some(Some(_collective)) = self.kernels.get(kernel) {
                workload.gpu.wait.nanos += durations.untraced().nanos as f64;
                continue;
            }
            *kernels.get_or_insert_with(kernel, Statistics::default) += durations;
            if let Some(path) = path {
                let tally = self
                    .paths
                    .get_or_insert_with(path, || self.waits.tally_of(path));
                tally.gpu += total(durations);
            }
        }
        for (kernel, durations) in kernels.iter() {
            let nanos = total(durations);
            workload.gpu.work.add(nanos, durations);
            parts.add(By::Kernel, true, self.view.own_name(kernel), nanos);
        }
    }

    /// Each path's time, less that of the paths directly in it.
    fn add_regions(&self, workload: &mut Workload, parts: &mut Parts) {
        let mut nested = AddressMap::<RegionPath, f64>::default();
        for (path, tally) in self.paths.iter() {
            if let Some(parent) = &path.parent {
                *nested.get_or_insert_with(parent, f64::default) += total(&tally.host);
            }
        }

        for (path, tally) in self.paths.iter().filter(|(_, tally)| !tally.is_waiting) {
            let nested = nested.get(path);
            let idle = nested.unwrap_or(&0.0) + tally.host_idle as f64;
            let own = (total(&tally.host) - idle).max(0.0);
            // An outer region's variance includes its children's waiting, so ignore it.
            let scatter = nested.map_or(tally.host, |_| Statistics::default());
            workload.host.work.add(own, &scatter);
            parts.add(By::Region, false, path, own);
            parts.add(By::Region, true, path, tally.gpu);
        }
    }
}

/// Whether an OpenMP thread waits here for the rest of its team. The rank is at work meanwhile, so
/// that time stays with the parallel region.
pub(super) fn is_team_wait(path: &RegionPath) -> bool {
    matches!(
        path.name(),
        "omp barrier" | "omp taskwait" | "omp taskgroup"
    )
}

/// It includes the estimated time of any untraced work.
fn total(durations: &Statistics) -> f64 {
    durations.estimated_total().as_nanos() as f64
}

#[derive(Default)]
struct Parts(hashbrown::HashMap<Part, f64>);

impl Parts {
    fn add(&mut self, by: By, on_gpu: bool, name: impl ToString, nanos: f64) {
        if nanos > 0.0 {
            let name = name.to_string();
            *self.0.entry(Part { by, on_gpu, name }).or_default() += nanos;
        }
    }

    fn largest(self) -> Vec<(Part, f64)> {
        let mut parts: Vec<_> = self.0.into_iter().collect();
        if parts.len() > MAX_PARTS {
            parts.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.name.cmp(&b.0.name)));
            parts.truncate(MAX_PARTS);
        }
        parts
    }
}

impl Sink for Recorder {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        without_operators(event, &mut |event: Event<'_>| match event {
            Event::End(region) if region.outcome == Outcome::Finished => self.region(region),
            Event::Dispatch(dispatch) => self.dispatch(dispatch),
            Event::Call(call) => self.call(call),
            _ => {}
        })?;
        self.summarizer.event(event)
    }
}

impl Recorder {
    pub(super) fn new(view: View) -> Self {
        Self {
            view,
            summarizer: Summarizer::new(view),
            ..Self::default()
        }
    }

    pub(super) fn finish(mut self) -> Reduced {
        let (mut workload, mut parts) = (Workload::default(), Parts::default());
        let summary = self.summarizer.summary();
        if let Some(run) = summary.runs().iter().find(|run| run.coverage.is_sampled()) {
            workload.accuracy = match run.coverage.has_later_window() {
                true => Accuracy::Estimate,
                false => Accuracy::Partial,
            };
        }
        self.add_kernels(&mut workload, &mut parts);
        self.add_regions(&mut workload, &mut parts);
        for ((on_gpu, name), waits) in self.waits.0.into_entries() {
            let side = match on_gpu {
                true => &mut workload.gpu,
                false => &mut workload.host,
            };
            side.wait.add(total(&waits.durations), &waits.durations);
            side.first_wait += waits.first as f64;
            // Sampled ranks traced different collectives.
            if waits.kind == Communication::Collective
                && (!on_gpu || workload.accuracy == Accuracy::Exact)
            {
                workload.end_times.insert(name, waits.ends);
            }
        }
        (summary, workload, parts.largest())
    }
}
