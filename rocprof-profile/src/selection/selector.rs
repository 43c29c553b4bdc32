use std::mem;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Agent, Attribution, Call, Conclusion, Dispatch, Event, ExhaustiveEvent as Kind, Kernel, Launch,
    Pause, Process, RegionId, RegionPath, Timestamp, saturating_nanos,
};
use rocprof_core::{Error, Sink, text};

use super::{NameTest, SELECTION_NOTICE, Selection};
use crate::View;

/// How many launch ids are remembered at least, so that each launch is emitted only once.
const REMEMBERED_LAUNCHES: usize = 1 << 16;

/// The sink that passes on what a selection keeps.
pub(crate) struct Selector<'a> {
    selection: &'a Selection,
    view: View,
    sink: &'a mut dyn Sink,
    /// When the current profile began, unless its process is left out.
    origin: Option<Timestamp>,
    any_process: bool,
    left_out: u64,
    /// Whether the current profile has had a pause or a switch of tracing.
    has_gaps: bool,
    /// The kept regions and visits that are open, by thread. A path can change before the end.
    open: HashSet<(u32, RegionId, Timestamp)>,
    /// The ids of the launches emitted recently, in two generations.
    launches: [HashSet<u64>; 2],
    paths: AddressMap<RegionPath, bool>,
    kernels: AddressMap<Kernel, bool>,
    aliases: HashMap<String, bool>,
}

impl<'a> Selector<'a> {
    pub(crate) fn new(selection: &'a Selection, view: View, sink: &'a mut dyn Sink) -> Self {
        Self {
            selection,
            view,
            sink,
            origin: None,
            any_process: false,
            left_out: 0,
            has_gaps: false,
            open: HashSet::new(),
            launches: Default::default(),
            paths: AddressMap::default(),
            kernels: AddressMap::default(),
            aliases: HashMap::new(),
        }
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        self.any_process.then_some(()).ok_or(Error::NoSuchProcess)
    }

    fn begin(&mut self, process: &Process) {
        let passes = |wanted: &[u32], own: Option<u32>| {
            wanted.is_empty() || own.is_some_and(|own| wanted.contains(&own))
        };
        let is_kept = passes(&self.selection.pids, Some(process.pid))
            && passes(&self.selection.ranks, process.rank);
        self.origin = is_kept.then_some(process.start);
        self.any_process |= is_kept;
        self.launches = Default::default();
        self.has_gaps = false;
    }

    /// The selected time, on the current profile's clock.
    fn window(&self) -> Option<[Timestamp; 2]> {
        let (window, origin) = (self.selection.window.as_ref()?, self.origin?);
        let after = |it| Timestamp::from_nanos(origin.nanos().saturating_add(saturating_nanos(it)));
        Some([window.start, window.end].map(after))
    }

    /// Passes on a pause or a switch. Every switch is kept, and so the state at the window's start.
    ///
    /// The time outside the window becomes a pause, so that the traced share is the window's.
    fn gap(&mut self, event: Event<'_>) -> Result<(), Error> {
        let Some([start, end]) = self.window() else {
            return self.sink.event(event);
        };
        if !mem::replace(&mut self.has_gaps, true) {
            self.pause(self.origin.unwrap_or(start), start)?;
        }
        match event {
            Event::Pause(pause) => self.pause(pause.start.max(start), pause.end.min(end)),
            _ => self.sink.event(event),
        }
    }

    fn pause(&mut self, start: Timestamp, end: Timestamp) -> Result<(), Error> {
        match start < end {
            true => self.sink.event(Event::Pause(&Pause::new(start, end))),
            false => Ok(()),
        }
    }

    fn conclude(&mut self, conclusion: &Conclusion) -> Result<(), Error> {
        if let Some([_, end]) = self.window().filter(|_| self.has_gaps) {
            self.pause(end, conclusion.end)?;
        }
        let mut conclusion = conclusion.clone();
        if self.left_out > 0 {
            let (regions, kernels) = (&self.selection.regions, &self.selection.kernels);
            conclusion.is_filtered |= !regions.is_empty() || kernels.is_some();
            let events = text::plural(mem::take(&mut self.left_out), "event");
            conclusion
                .notices
                .push(format!("{SELECTION_NOTICE} {events}"));
        }
        self.sink.event(Event::Conclusion(&conclusion))
    }

    fn keeps(&mut self, time: Timestamp, path: Option<&Arc<RegionPath>>) -> bool {
        let (window, regions) = (&self.selection.window, &self.selection.regions);
        let age = time.since(self.origin.unwrap_or_default());
        let is_inside = |path: &Arc<RegionPath>| {
            let is_wanted = || self.selection.keeps_path(Some(path));
            *self.paths.get_or_insert_with(path, is_wanted)
        };
        window.as_ref().is_none_or(|window| window.contains(&age))
            && (regions.is_empty() || path.is_some_and(is_inside))
    }

    fn keeps_in(&mut self, time: Timestamp, region: Option<&Attribution>) -> bool {
        self.keeps(time, region.map(|region| &region.path))
    }

    fn keeps_call(&mut self, call: &Call) -> bool {
        self.keeps_in(call.start, call.region.as_ref())
    }

    fn keeps_any<'g>(&self, agents: impl IntoIterator<Item = &'g Arc<Agent>>) -> bool {
        let is_wanted = |agent: &Arc<Agent>| self.selection.keeps_device(agent);
        self.selection.devices.is_empty() || agents.into_iter().any(is_wanted)
    }

    fn keeps_kernel(&mut self, kernel: Option<&Arc<Kernel>>, alias: Option<&str>) -> bool {
        let Some(NameTest(test)) = &self.selection.kernels else {
            return true;
        };
        let by_own_name = |kernel: &Arc<Kernel>| {
            let passes = || test(&kernel.name(self.view.names)) || test(&kernel.symbol);
            *self.kernels.get_or_insert_with(kernel, passes)
        };
        let by_alias = |alias| *self.aliases.entry_ref(alias).or_insert_with(|| test(alias));
        kernel.is_some_and(by_own_name) || alias.is_some_and(by_alias)
    }

    fn keeps_dispatch(&mut self, dispatch: &Dispatch) -> bool {
        self.keeps_in(dispatch.start, dispatch.region())
            && self.keeps_any([&dispatch.agent])
            && self.keeps_kernel(Some(&dispatch.kernel), self.view.alias_of(dispatch))
    }

    /// Emits a launch just before the first of its work that is kept.
    fn announce(&mut self, launch: &Arc<Launch>) -> Result<(), Error> {
        let [latest, earlier] = &mut self.launches;
        if earlier.contains(&launch.id) || !latest.insert(launch.id) {
            return Ok(());
        }
        if latest.len() == REMEMBERED_LAUNCHES {
            *earlier = mem::take(latest);
        }
        self.sink.event(Event::Launch(launch))
    }
}

impl Sink for Selector<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        if let Event::Process(process) = event {
            self.begin(process);
        }
        if self.origin.is_none() {
            return Ok(());
        }
        let mut launch = None;
        let is_kept = match event.exhaustive() {
            Kind::Process(_) | Kind::Agent(_) => true,
            Kind::Launch(_) => return Ok(()),
            Kind::Conclusion(conclusion) => return self.conclude(conclusion),
            Kind::Begin(region) if self.keeps(region.start, Some(&region.path)) => self
                .open
                .insert((region.thread.number, region.id, region.start)),
            Kind::Enter(visit) if self.keeps_in(visit.start, Some(&visit.region)) => self
                .open
                .insert((visit.thread.number, visit.region.id, visit.start)),
            // They count as left out when they end.
            Kind::Begin(_) | Kind::Enter(_) => return Ok(()),
            Kind::End(region) => self
                .open
                .remove(&(region.thread.number, region.id, region.start)),
            Kind::Leave(visit) => {
                self.open
                    .remove(&(visit.thread.number, visit.region.id, visit.start))
            }
            Kind::Mark(mark) => self.keeps_in(mark.time, mark.region.as_ref()),
            Kind::Sample(sample) => sample.time.nanos() == 0 || self.keeps(sample.time, None),
            Kind::Piece(_) => true,
            Kind::Pause(_) | Kind::Tracing(_) => return self.gap(event),
            Kind::Plot(plot) => self.keeps(plot.time, None),
            Kind::CodeObject(change) => self.keeps(change.time, None),
            Kind::DeviceCounters(sample) => {
                self.keeps(sample.start, None) && self.keeps_any([&sample.agent])
            }
            Kind::Call(call) => self.keeps_call(call),
            Kind::Allocation(allocation) => {
                self.keeps_call(&allocation.call) && self.keeps_any(&allocation.agent)
            }
            Kind::Dispatch(dispatch) => {
                launch = dispatch.launch.as_ref();
                self.keeps_dispatch(dispatch)
            }
            Kind::Transfer(transfer) => {
                launch = transfer.launch.as_ref();
                self.keeps_in(transfer.start, transfer.region())
                    && self.keeps_any(transfer.source.iter().chain([&transfer.destination]))
                    && self.selection.kernels.is_none()
            }
            // Keep it if its kernel is unknown, since it may match.
            Kind::Unfinished(unfinished) => {
                launch = Some(unfinished);
                let (region, kernel) = (unfinished.region.as_ref(), unfinished.kernel.as_ref());
                let alias = region.and_then(|region| region.path.given_name());
                self.keeps_in(unfinished.time, region)
                    && (kernel.is_none() || self.keeps_kernel(kernel, alias))
            }
        };
        if !is_kept {
            self.left_out += 1;
            return Ok(());
        }
        launch.map_or(Ok(()), |launch| self.announce(launch))?;
        self.sink.event(event)
    }
}
