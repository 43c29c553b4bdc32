//! Measures each region and kernel of one process.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::{AddressMap, address};
use rocprof_core::model::{Dispatch, Event, Kernel, Outcome, Reading, Region, RegionPath, Site};
use rocprof_core::{Error, Id, Interner, Sink, id};
use rocprof_profile::communication::Communication;
use rocprof_profile::{CounterTotal, KernelsByPath, Run, RunRecorder, View};

use super::Measure;
use super::code::KernelKey;
use super::series::{Batches, Estimate, Measured, Series};
use crate::steps::launch_time;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Region(Arc<str>),
    Kernel(KernelKey),
}

impl Subject {
    /// The time that it takes itself.
    pub(super) fn own_measure(&self) -> Measure {
        match self {
            Self::Region(_) => Measure::HostTime,
            Self::Kernel(_) => Measure::GpuTime,
        }
    }
}

/// A kernel's time on one path, or a region's without the regions nested in it.
#[derive(Clone, Debug)]
pub(super) struct OwnTime {
    /// The names of the regions around it.
    pub(super) within: Arc<[Arc<str>]>,
    pub(super) nanos: f64,
}

impl OwnTime {
    pub(super) fn new(within: Option<&Arc<RegionPath>>, nanos: f64) -> Self {
        let sites = within.into_iter().flat_map(|path| path.sites());
        let within = sites.map(|site| Arc::clone(&site.name)).collect();
        Self { within, nanos }
    }
}

/// The measurements of one region or kernel in one process.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) subject: Subject,
    pub(super) name: String,
    /// Whether it occurs after start-up.
    pub(super) is_steady: bool,
    pub(super) measures: Vec<(Measure, Measured)>,
    pub(super) own_times: Vec<OwnTime>,
}

/// The measurements of one process, in order of first appearance.
#[derive(Debug)]
pub(super) struct Measurements {
    pub(super) run: Run,
    pub(super) communicates: bool,
    pub(super) entries: Vec<Entry>,
}

#[derive(Debug)]
struct Tally {
    name: String,
    is_steady: bool,
    durations: Series,
    counters: Vec<(CounterTotal, Batches)>,
    own_times: Vec<OwnTime>,
}

impl Tally {
    fn count(&mut self, reading: &Reading) {
        let mut known = self.counters.iter_mut();
        let found = known.find(|(total, _)| total.counter().name == reading.counter.name);
        match found {
            Some((total, values)) if total.accepts(&reading.counter) => {
                total.add(reading);
                values.add(reading.value);
            }
            Some(_) => {}
            None => {
                let mut values = Batches::default();
                values.add(reading.value);
                self.counters.push((CounterTotal::new(reading), values));
            }
        }
    }

    fn into_entry(self, subject: Subject, launched: &[Measured]) -> Option<Entry> {
        let own = self.durations.measured()?;
        let mut measures = vec![(subject.own_measure(), own)];
        if !launched.is_empty() {
            measures.push((Measure::GpuTime, Measured::over(own.calls, launched)));
        }
        measures.extend(self.counters.iter().map(|(total, values)| {
            let (value, calls) = (total.mean(), total.readings() as f64);
            let error = values.level().error;
            let mean = Estimate { value, error };
            let measured = Measured {
                calls,
                total: value * calls,
                typical: mean,
                mean,
            };
            let name = Arc::clone(&total.counter().name);
            (Measure::Counter(name), measured)
        }));
        Some(Entry {
            subject,
            name: self.name,
            is_steady: self.is_steady,
            measures,
            own_times: self.own_times,
        })
    }
}

id! { struct SubjectId; }

#[derive(Debug, Default)]
struct Tallies(Interner<SubjectId, Subject, Tally>);

impl Tallies {
    fn id_of(&mut self, subject: Subject, name: &str) -> SubjectId {
        self.0.intern(subject, || Tally {
            name: name.to_owned(),
            is_steady: false,
            durations: Series::default(),
            counters: Vec::new(),
            own_times: Vec::new(),
        })
    }

    fn id_of_region(&mut self, site: &Site) -> SubjectId {
        self.id_of(Subject::Region(Arc::clone(&site.name)), &site.name)
    }
}

/// The dispatches of one kernel from one path. Outliers only stand out within one kernel.
#[derive(Debug)]
struct Launched {
    /// The regions on the path, each once.
    regions: BTreeSet<SubjectId>,
    durations: Series,
}

/// The finished regions of one path.
#[derive(Debug)]
struct PathTime {
    path: Arc<RegionPath>,
    subject: SubjectId,
    nanos: f64,
}

id! { struct PathId; }

#[derive(Debug, Default)]
pub(super) struct Recorder {
    view: View,
    /// When start-up ends, or 0 without steps.
    steady_from: u64,
    skips_start_up: bool,
    run: RunRecorder,
    tallies: Tallies,
    /// Keyed by address.
    paths: Interner<PathId, usize, PathTime>,
    kernels: AddressMap<Kernel, SubjectId>,
    launched: KernelsByPath<SubjectId, Launched>,
    /// Each kernel's time outside any region.
    outside: HashMap<SubjectId, f64>,
}

impl Recorder {
    pub(super) fn new(view: View, steady_from: u64, skips_start_up: bool) -> Self {
        Self {
            view,
            steady_from,
            skips_start_up,
            ..Self::default()
        }
    }

    fn region(&mut self, region: &Region) {
        if self.skips_start_up && region.start.nanos() < self.steady_from {
            return;
        }
        let id = self.paths.intern(address(&region.path), || PathTime {
            path: Arc::clone(&region.path),
            subject: self.tallies.id_of_region(&region.path.site),
            nanos: 0.0,
        });
        let (time, nanos) = (&mut self.paths[id], region.end.nanos_since(region.start));
        time.nanos += nanos as f64;
        self.tallies.0[time.subject].durations.add(nanos);
        self.tallies.0[time.subject].is_steady |= region.end.nanos() > self.steady_from;
    }

    /// Gives each region and kernel its own time on each path, at its pace after the warm-up.
    fn divide_time(&mut self) {
        let tallies = &mut self.tallies.0;
        let paces = Vec::from_iter(tallies.values().map(|it| it.durations.settled_pace()));
        let settled = |id: SubjectId, nanos: f64| nanos * paces[id.index()];
        let mut add = |id, time| tallies[id].own_times.push(time);
        let mut nested = HashMap::<_, f64>::new();
        for time in self.paths.values() {
            let parent = time.path.parent.as_ref().map(address);
            *nested.entry(parent).or_default() += settled(time.subject, time.nanos);
        }
        for time in self.paths.values() {
            let nested = nested.get(&Some(address(&time.path))).unwrap_or(&0.0);
            let own = (settled(time.subject, time.nanos) - nested).max(0.0);
            add(time.subject, OwnTime::new(time.path.parent.as_ref(), own));
        }
        let inside = self
            .launched
            .iter()
            .map(|(path, &id, it)| (path, id, it.durations.total()));
        let outside = self.outside.iter().map(|(&id, &nanos)| (None, id, nanos));
        for (path, kernel, nanos) in inside.chain(outside) {
            add(kernel, OwnTime::new(path, settled(kernel, nanos)));
        }
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        let is_steady = launch_time(dispatch.launch.as_deref(), dispatch.start) >= self.steady_from;
        if self.skips_start_up && !is_steady {
            return;
        }
        let (tallies, nanos) = (&mut self.tallies, dispatch.end.nanos_since(dispatch.start));
        let kernel = *self.kernels.get_or_insert_with(&dispatch.kernel, || {
            let subject = Subject::Kernel(KernelKey::of(&dispatch.kernel));
            tallies.id_of(subject, &self.view.name_of(dispatch))
        });
        tallies.0[kernel].durations.add(nanos);
        tallies.0[kernel].is_steady |= is_steady;
        let regions = dispatch.region().map(|region| {
            let (_, launched) = self.launched.cell(dispatch, kernel, || Launched {
                regions: (region.path.sites().map(|it| tallies.id_of_region(it))).collect(),
                durations: Series::default(),
            });
            launched.durations.add(nanos);
            &launched.regions
        });
        if regions.is_none() {
            *self.outside.entry(kernel).or_default() += nanos as f64;
        }
        for reading in dispatch.counters.iter().filter(|it| it.value.is_finite()) {
            let subjects = regions.into_iter().flatten().chain([&kernel]);
            subjects.for_each(|&id| tallies.0[id].count(reading));
        }
    }

    pub(super) fn finish(mut self) -> Measurements {
        self.divide_time();
        let tallies = self.tallies.0.into_entries();
        let mut launched = vec![Vec::new(); tallies.len()];
        let mut cells = Vec::from_iter(self.launched.iter());
        cells.sort_by_key(|&(path, &kernel, _)| (path.map(|it| it.index()), kernel));
        for of_path in cells.chunk_by(|a, b| a.0.map(Arc::as_ptr) == b.0.map(Arc::as_ptr)) {
            let kernels = of_path
                .iter()
                .filter_map(|(.., it)| it.durations.measured());
            let (all, (.., first)) = (Measured::pool(&Vec::from_iter(kernels)), of_path[0]);
            (first.regions.iter()).for_each(|it| launched[it.index()].push(all));
        }
        let communicates = tallies.iter().any(|(subject, _)| match subject {
            Subject::Region(name) => Communication::of_range(name).is_some(),
            Subject::Kernel(code) => Communication::of_kernel(&code.symbol).is_some(),
        });
        let entries = tallies.into_iter().zip(launched);
        let entries = entries.filter_map(|((subject, tally), it)| tally.into_entry(subject, &it));
        Measurements {
            run: self.run.take(),
            communicates,
            entries: entries.collect(),
        }
    }
}

impl Sink for Recorder {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.run.record(event);
        match event {
            Event::End(region) if region.outcome == Outcome::Finished => self.region(region),
            Event::Dispatch(dispatch) => self.dispatch(dispatch),
            _ => {}
        }
        Ok(())
    }
}
