//! Measures each region and kernel of one process.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Dispatch, Event, Kernel, Outcome, Reading, RegionPath, Site};
use rocprof_core::{Error, Sink};
use rocprof_profile::collective::Collective;
use rocprof_profile::{CounterTotal, Digest, Run, RunRecorder, View};

use super::Measure;
use super::code::Code;
use super::series::{Batches, Level, Measured, Series};

/// What is compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Region(Arc<str>),
    Kernel(Code),
}

/// One subject, in one process.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) subject: Subject,
    pub(super) name: String,
    pub(super) measures: Vec<(Measure, Measured)>,
}

/// One process, with its entries in the order that they came up.
#[derive(Debug)]
pub(super) struct Measurements {
    pub(super) run: Run,
    pub(super) communicates: bool,
    pub(super) entries: Vec<Entry>,
}

#[derive(Debug)]
struct Tally {
    subject: Subject,
    name: String,
    durations: Series,
    counters: Vec<(CounterTotal, Batches)>,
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

    fn into_entry(self, launched: &[Measured]) -> Option<Entry> {
        let own = self.durations.measured()?;
        let mut measures = match self.subject {
            Subject::Region(_) => vec![(Measure::HostTime, own)],
            Subject::Kernel(_) => vec![(Measure::GpuTime, own)],
        };
        if !launched.is_empty() {
            measures.push((Measure::GpuTime, Measured::over(own.calls, launched)));
        }
        measures.extend(self.counters.iter().map(|(total, values)| {
            let (value, calls) = (total.mean(), total.readings() as f64);
            let error = values.level().error;
            let mean = Level { value, error };
            let measured = Measured {
                calls,
                total: value * calls,
                typical: mean,
                mean,
            };
            (
                Measure::Counter(Arc::clone(&total.counter().name)),
                measured,
            )
        }));
        Some(Entry {
            subject: self.subject,
            name: self.name,
            measures,
        })
    }
}

#[derive(Debug, Default)]
struct Tallies {
    places: HashMap<Subject, usize>,
    all: Vec<Tally>,
}

impl Tallies {
    fn place(&mut self, subject: Subject, name: &str) -> usize {
        *self.places.entry(subject.clone()).or_insert_with(|| {
            self.all.push(Tally {
                subject,
                name: name.to_owned(),
                durations: Series::default(),
                counters: Vec::new(),
            });
            self.all.len() - 1
        })
    }

    fn place_of(&mut self, site: &Site) -> usize {
        self.place(Subject::Region(Arc::clone(&site.name)), &site.name)
    }
}

/// The work that was launched directly in one path.
#[derive(Debug)]
struct Launched {
    /// The places of the regions on the path, each once.
    regions: HashSet<usize>,
    /// By the place of the kernel. Apart, each has outliers that can be told from its usual time.
    kernels: BTreeMap<usize, Series>,
}

#[derive(Debug, Default)]
pub(super) struct Recorder {
    view: View,
    run: RunRecorder,
    tallies: Tallies,
    sites: AddressMap<Site, usize>,
    kernels: AddressMap<Kernel, usize>,
    paths: AddressMap<RegionPath, Launched>,
}

impl Recorder {
    fn dispatch(&mut self, dispatch: &Dispatch) {
        let (tallies, nanos) = (&mut self.tallies, dispatch.end.nanos_since(dispatch.start));
        let kernel = *self.kernels.get_or_insert_with(&dispatch.kernel, || {
            let subject = Subject::Kernel(Code::of(&dispatch.kernel));
            tallies.place(subject, &self.view.name_of(dispatch))
        });
        tallies.all[kernel].durations.add(nanos);
        let regions = dispatch.region().map(|region| {
            let launched = self.paths.get_or_insert_with(&region.path, || Launched {
                regions: region.path.sites().map(|it| tallies.place_of(it)).collect(),
                kernels: BTreeMap::new(),
            });
            launched.kernels.entry(kernel).or_default().add(nanos);
            &launched.regions
        });
        for reading in dispatch.counters.iter().filter(|it| it.value.is_finite()) {
            let places = regions.into_iter().flatten().chain([&kernel]);
            places.for_each(|&place| tallies.all[place].count(reading));
        }
    }
}

impl Sink for Recorder {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.run.record(event);
        match event {
            Event::End(region) if region.outcome == Outcome::Finished => {
                let site = &region.path.site;
                let place = *(self.sites).get_or_insert_with(site, || self.tallies.place_of(site));
                let nanos = region.end.nanos_since(region.start);
                self.tallies.all[place].durations.add(nanos);
            }
            Event::Dispatch(dispatch) => self.dispatch(dispatch),
            _ => {}
        }
        Ok(())
    }
}

impl Digest for Recorder {
    type Output = Measurements;

    fn new(view: View) -> Self {
        Self {
            view,
            ..Self::default()
        }
    }

    fn finish(mut self) -> Measurements {
        let tallies = self.tallies.all;
        let mut launched = vec![Vec::new(); tallies.len()];
        for (_, path) in self.paths.iter() {
            let kernels: Vec<_> = path.kernels.values().filter_map(Series::measured).collect();
            let all = Measured::pool(&kernels);
            path.regions.iter().for_each(|&it| launched[it].push(all));
        }
        let communicates = tallies.iter().any(|tally| match &tally.subject {
            Subject::Region(name) => Collective::of_range(name).is_some(),
            Subject::Kernel(code) => Collective::of_kernel(&code.symbol).is_some(),
        });
        let entries = tallies.into_iter().zip(launched);
        Measurements {
            run: self.run.take(),
            communicates,
            entries: (entries.filter_map(|(tally, it)| tally.into_entry(&it))).collect(),
        }
    }
}
