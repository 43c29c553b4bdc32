//! Measures each region and kernel of one part of a run.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::{AddressMap, address};
use rocprof_core::model::{Dispatch, Kernel, Reading, RegionPath, Site};
use rocprof_core::{Id, Interner, id};
use rocprof_profile::communication::Communication;
use rocprof_profile::coverage::Coverage;
use rocprof_profile::{CounterTotal, KernelsByPath, View};

use super::Measure;
use super::code::KernelKey;
use super::phases::Phase;
use super::series::{Batches, Counted, Estimate, Measured, Series};
use crate::steps::Steps;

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

    pub(super) fn is_communication(&self) -> bool {
        match self {
            Self::Region(name) => Communication::of_range(name).is_some(),
            Self::Kernel(code) => Communication::of_kernel(&code.symbol).is_some(),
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
    pub(super) phase: Phase,
    pub(super) measures: Vec<(Measure, Measured)>,
    pub(super) own_times: Vec<OwnTime>,
}

#[derive(Debug)]
struct Tally {
    name: String,
    phase: Phase,
    is_around_loop: bool,
    durations: Series,
    /// The calls that are not in `durations`, because they may have paid for a switch of tracing.
    skipped_calls: f64,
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

    fn into_entry(
        self,
        subject: Subject,
        launched: &[Measured],
        counted: Counted,
    ) -> Option<Entry> {
        // A kernel without a time can still have counters.
        let own = self.durations.measured(counted);
        let mut measures = Vec::from_iter(own.map(|own| (subject.own_measure(), own)));
        if let Some(own) = own.filter(|_| !launched.is_empty() && !self.is_around_loop) {
            measures.push((
                Measure::GpuTime,
                Measured::over(own.calls + self.skipped_calls, launched),
            ));
        }
        measures.extend(self.counters.iter().map(|(total, values)| {
            let (value, calls) = (total.mean(), total.readings() as f64);
            let error = values.level(counted).error;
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
        (!measures.is_empty()).then_some(Entry {
            subject,
            name: self.name,
            phase: self.phase,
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
            phase: Phase::default(),
            is_around_loop: false,
            durations: Series::default(),
            skipped_calls: 0.0,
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
    /// Whether it is inside another region of its name, whose call already has its time.
    is_recursive: bool,
    nanos: f64,
    /// In a sampled run, its calls and how many of them were traced, counting fractions.
    calls: f64,
    traced_calls: f64,
}

id! { struct PathId; }

#[derive(Debug, Default)]
pub(super) struct Recorder {
    view: View,
    tallies: Tallies,
    /// Keyed by address.
    paths: Interner<PathId, usize, PathTime>,
    kernels: AddressMap<Kernel, SubjectId>,
    launched: KernelsByPath<SubjectId, Launched>,
    /// Each kernel's time outside any region.
    outside: HashMap<SubjectId, f64>,
}

impl Recorder {
    pub(super) fn new(view: View) -> Self {
        Self {
            view,
            ..Self::default()
        }
    }

    pub(super) fn region(&mut self, path: &Arc<RegionPath>, nanos: u64, phase: Phase) {
        if let Some(tally) = self.add_to_path(path, nanos) {
            tally.durations.add(nanos);
            tally.phase = tally.phase.max(phase);
        }
    }

    /// Adds a region of a sampled run.
    pub(super) fn sampled_region(
        &mut self,
        path: &Arc<RegionPath>,
        time: Range<u64>,
        phase: Phase,
        coverage: &Coverage,
    ) {
        if !coverage.is_beside_switch(&time) {
            self.region(path, time.end.saturating_sub(time.start), phase);
        } else if let Some(tally) = self.add_to_path(path, 0) {
            tally.skipped_calls += 1.0;
        }
        if let Some(id) = self.paths.get(&address(path)) {
            self.paths[id].calls += 1.0;
            self.paths[id].traced_calls += coverage.traced_share(&time);
        }
    }

    /// How many calls of `path` each traced one stands for.
    fn weight(&self, path: Option<&Arc<RegionPath>>) -> f64 {
        let known = path.and_then(|it| self.paths.get(&address(it)));
        let sampled = known.map(|id| &self.paths[id]);
        (sampled.filter(|it| it.traced_calls > 0.0)).map_or(1.0, |it| it.calls / it.traced_calls)
    }

    /// A region around the whole loop holds the code between the steps. It counts as one mean step,
    /// which does not depend on where the warm-up was found to end.
    pub(super) fn region_around(&mut self, path: &Arc<RegionPath>, steps: &Steps) {
        if let Some(tally) = self.add_to_path(path, steps.nanos()) {
            tally.durations.add(steps.nanos() / steps.count());
            (tally.phase, tally.is_around_loop) = (Phase::Steady, true);
        }
    }

    /// Returns the tally of the region's name, unless an outer call has its time.
    fn add_to_path(&mut self, path: &Arc<RegionPath>, nanos: u64) -> Option<&mut Tally> {
        let id = self.paths.intern(address(path), || PathTime {
            path: Arc::clone(path),
            subject: self.tallies.id_of_region(&path.site),
            is_recursive: path.sites().skip(1).any(|it| it.name == path.site.name),
            nanos: 0.0,
            calls: 0.0,
            traced_calls: 0.0,
        });
        let time = &mut self.paths[id];
        time.nanos += nanos as f64;
        (!time.is_recursive).then(|| &mut self.tallies.0[time.subject])
    }

    /// Gives each region and kernel its own time on each path, at the pace of the calls that count.
    fn divide_time(&mut self, counted: impl Fn(Phase) -> Counted) {
        let tallies = &mut self.tallies.0;
        let paces = Vec::from_iter(
            tallies
                .values()
                .map(|it| it.durations.pace(counted(it.phase))),
        );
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

    pub(super) fn dispatch(&mut self, dispatch: &Dispatch, phase: Phase) {
        let (tallies, nanos) = (&mut self.tallies, dispatch.measured_nanos());
        let kernel = *self.kernels.get_or_insert_with(&dispatch.kernel, || {
            let subject = Subject::Kernel(KernelKey::of(&dispatch.kernel));
            tallies.id_of(subject, &self.view.name_of(dispatch))
        });
        let tally = &mut tallies.0[kernel];
        tally.durations.add_record(nanos);
        tally.phase = tally.phase.max(phase);
        let regions = dispatch.region().map(|region| {
            let (_, launched) = self.launched.cell(dispatch, kernel, || Launched {
                regions: (region.path.sites().map(|it| tallies.id_of_region(it))).collect(),
                durations: Series::default(),
            });
            launched.durations.add_record(nanos);
            &launched.regions
        });
        if regions.is_none() {
            *self.outside.entry(kernel).or_default() += nanos.unwrap_or(0) as f64;
        }
        for reading in dispatch.counters.iter().filter(|it| it.value.is_finite()) {
            let subjects = regions.into_iter().flatten().chain([&kernel]);
            subjects.for_each(|&id| tallies.0[id].count(reading));
        }
    }

    /// The entries, in order of first appearance. `counted` depends on where a name occurs.
    pub(super) fn finish(mut self, counted: impl Fn(Phase) -> Counted) -> Vec<Entry> {
        self.divide_time(&counted);
        let tallies = std::mem::take(&mut self.tallies).0.into_entries();
        let mut launched = vec![Vec::new(); tallies.len()];
        let mut cells = Vec::from_iter(self.launched.iter());
        cells.sort_by_key(|&(path, &kernel, _)| (path.map(|it| it.index()), kernel));
        for of_path in cells.chunk_by(|a, b| a.0.map(Arc::as_ptr) == b.0.map(Arc::as_ptr)) {
            let kernels = Vec::from_iter(of_path.iter().filter_map(|(_, kernel, it)| {
                it.durations
                    .measured(counted(tallies[kernel.index()].1.phase))
            }));
            if !kernels.is_empty() {
                let (mut all, (path, _, first)) = (Measured::pool(&kernels), of_path[0]);
                let weight = self.weight(path);
                (all.calls, all.total) = (all.calls * weight, all.total * weight);
                (first.regions.iter()).for_each(|it| launched[it.index()].push(all));
            }
        }
        let entry = |((subject, tally), launched): ((_, Tally), Vec<_>)| {
            let counted = counted(tally.phase);
            tally.into_entry(subject, &launched, counted)
        };
        tallies
            .into_iter()
            .zip(launched)
            .filter_map(entry)
            .collect()
    }
}
