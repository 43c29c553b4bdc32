//! Measures each steady step of one rank: its waiting, and its time in each place.

use std::iter::successors;
use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Call, Dispatch, Event, Kernel, Operation, Region, RegionPath};
use rocprof_core::{Id, Interner, id};
use rocprof_profile::communication::Communication;
use serde::{Deserialize, Serialize};

use super::workload::is_team_wait;
use crate::steps::{Anchor, Steps, launch_time};

/// Only this many steps and places are measured, which bounds the memory.
const MAX_STEPS: usize = 4096;
const MAX_PLACES: usize = 512;
/// Deeper regions count as part of the one around them.
const MAX_DEPTH: usize = 16;

/// A stretch of the stepping thread's code between two markers, or a region's kernels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    /// `None` outside any region.
    pub(super) region: Option<String>,
    pub(super) on_gpu: bool,
    /// The nested region whose start ends the stretch. `None` if the end of `region` does.
    before: Option<String>,
}

id! {
    #[derive(Serialize, Deserialize)]
    pub(super) struct PlaceId;
}

/// The time spent in a place during one step.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stay {
    pub(super) nanos: u64,
    /// When the host last entered and left it.
    pub(super) entered: u64,
    pub(super) left: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct StepTimes {
    pub(super) nanos: u64,
    /// The time in collectives.
    pub(super) host_wait: u64,
    pub(super) gpu_wait: u64,
    /// The time of the other kernels.
    pub(super) gpu_work: u64,
    /// Whether an overhead budget traced none of it, and whether it may have paid for a switch.
    pub(super) is_untraced: bool,
    pub(super) is_switching: bool,
    /// Indexed by [`PlaceId`], up to the last place visited.
    pub(super) stays: Vec<Stay>,
}

impl StepTimes {
    pub(super) fn stay(&self, place: PlaceId) -> Stay {
        self.stays.get(place.index()).copied().unwrap_or_default()
    }

    pub(super) fn stay_mut(&mut self, place: PlaceId) -> &mut Stay {
        let len = self.stays.len().max(place.index() + 1);
        self.stays.resize_with(len, Stay::default);
        &mut self.stays[place.index()]
    }
}

/// What a path means for a step's times.
#[derive(Clone, Copy, Debug)]
struct Roles {
    starts_step: bool,
    is_collective: bool,
    is_in_collective: bool,
    /// The stretches that its start and its end close, and its kernels. `None` is not measured.
    before: Option<PlaceId>,
    inside: Option<PlaceId>,
    gpu: Option<PlaceId>,
}

#[derive(Debug)]
pub(super) struct StepRecorder<'a> {
    anchor: &'a Anchor,
    boundaries: &'a [u64],
    pub(super) steps: Vec<StepTimes>,
    pub(super) places: Interner<PlaceId, Place>,
    paths: AddressMap<RegionPath, Roles>,
    kernel_is_collective: AddressMap<Kernel, bool>,
    call_is_collective: AddressMap<Operation, bool>,
    /// The number of the thread that takes the steps, and the time of its last marker.
    last_marker: Option<(u32, u64)>,
}

impl<'a> StepRecorder<'a> {
    pub(super) fn new(steps: &'a Steps) -> Self {
        let boundaries = steps.boundaries();
        let boundaries = &boundaries[..boundaries.len().min(MAX_STEPS + 1)];
        let step = |pair: &[u64]| StepTimes {
            nanos: pair[1] - pair[0],
            ..StepTimes::default()
        };
        Self {
            anchor: &steps.anchor,
            boundaries,
            steps: boundaries.windows(2).map(step).collect(),
            places: Interner::default(),
            paths: AddressMap::default(),
            kernel_is_collective: AddressMap::default(),
            call_is_collective: AddressMap::default(),
            last_marker: None,
        }
    }

    pub(super) fn record(&mut self, event: Event<'_>) {
        let is_measured = |it: &Region| it.path.depth <= MAX_DEPTH && !is_team_wait(&it.path);
        match event {
            Event::Begin(region) if is_measured(region) => self.begin(region),
            Event::End(region) if is_measured(region) => self.end(region),
            Event::Dispatch(dispatch) => self.dispatch(dispatch),
            Event::Call(call) => self.call(call),
            Event::Mark(mark) if self.anchor.is_mark(mark) => {
                (self.last_marker).get_or_insert((mark.thread.number, mark.time.nanos()));
            }
            _ => {}
        }
    }

    fn step_at(&mut self, time: u64) -> Option<&mut StepTimes> {
        let begun = self.boundaries.partition_point(|&start| start <= time);
        self.steps.get_mut(begun.checked_sub(1)?)
    }

    fn begin(&mut self, region: &Region) {
        let (roles, start) = (self.roles(&region.path), region.start.nanos());
        let is_unmarked = matches!(self.anchor, Anchor::Kernel(_));
        if roles.starts_step || is_unmarked && start >= self.boundaries[0] {
            (self.last_marker).get_or_insert((region.thread.number, start));
        }
        self.close_stretch(region, roles.before, start);
    }

    fn end(&mut self, region: &Region) {
        let roles = self.roles(&region.path);
        self.close_stretch(region, roles.inside, region.end.nanos());
        if roles.is_collective
            && !roles.is_in_collective
            && let Some(step) = self.step_at(region.start.nanos())
        {
            let nanos = region.end.nanos_since(region.start);
            step.host_wait = step.host_wait.saturating_add(nanos);
        }
    }

    fn close_stretch(&mut self, region: &Region, place: Option<PlaceId>, now: u64) {
        let is_own = |&(thread, _): &(u32, u64)| thread == region.thread.number;
        let Some((thread, since)) =
            (self.last_marker).filter(|it| is_own(it) && region.busy.is_none())
        else {
            return;
        };
        self.last_marker = Some((thread, now));
        if let Some((step, place)) = self.step_at(since).zip(place) {
            let stay = step.stay_mut(place);
            stay.nanos = stay.nanos.saturating_add(now.saturating_sub(since));
            (stay.entered, stay.left) = (since, now);
        }
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        let (kernel, nanos) = (&dispatch.kernel, dispatch.measured_nanos().unwrap_or(0));
        let classify = || Communication::of_kernel(&kernel.symbol).is_some();
        let is_collective = *(self.kernel_is_collective).get_or_insert_with(kernel, classify);
        let place = self.roles_near(dispatch.region().map(|it| &it.path));
        let launched = launch_time(dispatch.launch.as_deref(), dispatch.start);
        let Some(step) = self.step_at(launched) else {
            return;
        };
        if is_collective {
            step.gpu_wait = step.gpu_wait.saturating_add(nanos);
            return;
        }
        step.gpu_work = step.gpu_work.saturating_add(nanos);
        if let Some(place) = place.and_then(|roles| roles.gpu) {
            let stay = step.stay_mut(place);
            stay.nanos = stay.nanos.saturating_add(nanos);
        }
    }

    fn call(&mut self, call: &Call) {
        let classify = || Communication::of_range(&call.operation.name).is_some();
        if !*(self.call_is_collective).get_or_insert_with(&call.operation, classify) {
            return;
        }
        let roles = self.roles_near(call.region.as_ref().map(|it| &it.path));
        let is_counted = roles.is_some_and(|it| it.is_collective || it.is_in_collective);
        if let Some(step) = self.step_at(call.start.nanos()).filter(|_| !is_counted) {
            let nanos = call.measured_nanos().unwrap_or(0);
            step.host_wait = step.host_wait.saturating_add(nanos);
        }
    }

    /// The roles of the innermost measured path that is `path` or encloses it.
    fn roles_near(&mut self, path: Option<&Arc<RegionPath>>) -> Option<Roles> {
        let mut paths = successors(path, |path| path.parent.as_ref());
        Some(self.roles(paths.find(|path| path.depth <= MAX_DEPTH)?))
    }

    fn roles(&mut self, path: &Arc<RegionPath>) -> Roles {
        *self.paths.get_or_insert_with(path, || {
            let is_collective = Communication::of_range(path.name()).is_some();
            let is_in_collective = Communication::surrounds(path);
            let own = Some(self.anchor.title_of(path));
            let outer = path.parent.as_ref().map(|it| self.anchor.title_of(it));
            let mut place = |is_work: bool, region, on_gpu, before| {
                let place = Place {
                    region,
                    on_gpu,
                    before,
                };
                match self.places.len() < MAX_PLACES {
                    _ if !is_work => None,
                    true => Some(self.places.intern(place, || ())),
                    false => self.places.get(&place),
                }
            };
            let is_work = !is_collective && !is_in_collective;
            Roles {
                starts_step: self.anchor.is_at(path),
                is_collective,
                is_in_collective,
                before: place(!is_in_collective, outer, false, own.clone()),
                inside: place(is_work, own.clone(), false, None),
                gpu: place(is_work, own, true, None),
            }
        })
    }
}
