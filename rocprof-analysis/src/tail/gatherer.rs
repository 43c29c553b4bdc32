//! Gathers the instances of the regions that have one name or path, and groups them.

use std::cmp::Reverse;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Argument, Event, Outcome, Region, RegionPath, Value};
use rocprof_core::text::{count, plural};
use rocprof_profile::coverage::Exposure;
use rocprof_profile::{By, Run, Summarizer, Summary};

use super::Tail;
use super::instances::inspect;
use crate::histogram::{Histogram, InstanceId};
use crate::run_set::RunSet;
use crate::sheet::{Cell, Sheet};

/// The most distinct values of an argument.
const MAX_GROUPS: usize = 10_000;

#[derive(Debug, Default)]
pub(crate) struct Gatherer<'a> {
    region: &'a str,
    argument: Option<&'a str>,
    kept: usize,
    is_wanted: AddressMap<RegionPath, bool>,
    run: u32,
    durations: Histogram,
    groups: HashMap<Option<Value>, Histogram>,
    /// The runs, on a second pass over a sampled profile.
    runs: Vec<Run>,
    /// How many instances were left out, because they may have paid for a switch of tracing.
    left_out: u64,
}

impl<'a> Gatherer<'a> {
    pub(crate) fn new(region: &'a str, argument: Option<&'a str>, kept: usize) -> Self {
        Self {
            region,
            argument,
            kept,
            ..Self::default()
        }
    }

    /// The tail, its groups if an argument was named, the summary of the whole input, and a note.
    pub(crate) fn read(
        mut self,
        run_set: &RunSet<'_>,
    ) -> Result<(Tail, Option<Sheet>, Summary, Option<String>), Error> {
        let mut summarizer = Summarizer::new(run_set.profile.view());
        let mut gather = |event: Event<'_>| self.event(event);
        run_set.read(&mut [&mut summarizer, &mut gather])?;
        let summary = summarizer.summary();
        if summary.runs().iter().any(|run| run.coverage.is_sampled()) {
            let mut again = Self::new(self.region, self.argument, self.kept);
            again.runs = summary.runs().to_vec();
            run_set.read(&mut [&mut |event: Event<'_>| again.event(event)])?;
            // Calls that are longer than the windows may all hold a switch.
            if again.durations.count() > 0 {
                self = again;
            }
        }
        let note = (self.left_out > 0).then(|| {
            let calls = plural(self.left_out, "call");
            format!("left out: {calls} at or near a switch of tracing, which takes time")
        });
        let seen = inspect(run_set, Tail::chosen(&self.durations))?;
        let tail = Tail::new(self.region.to_owned(), self.durations.clone(), &seen);
        let tail = tail.ok_or_else(|| self.no_such_region(&summary))?;
        let groups = self.argument.map(|name| self.groups(name, &tail));
        Ok((tail, groups.transpose()?, summary, note))
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::End(region) if region.outcome == Outcome::Finished => self.add(region),
            Event::Conclusion(_) => self.run += 1,
            _ => {}
        }
    }

    fn add(&mut self, region: &Region) {
        let path = (region.path.without_operators()).filter(|it| it.site == region.path.site);
        let is_wanted =
            || region.name() == self.region || path.is_some_and(|it| it.to_string() == self.region);
        if !*self.is_wanted.get_or_insert_with(&region.path, is_wanted) {
            return;
        }
        let nanos = region.end.nanos_since(region.start);
        let instance = InstanceId {
            run: self.run,
            region: region.id,
        };
        let time = region.start.nanos()..region.end.nanos();
        match (self.runs.get(self.run as usize)).map(|run| run.coverage.exposure(&time)) {
            Some(Exposure::Switching) => return self.left_out += 1,
            Some(Exposure::Traced) => self.durations.add_traced(nanos, instance, 1),
            Some(Exposure::Untraced) | None => {}
        }
        self.durations.add(nanos, instance, self.kept);
        if let Some(name) = self.argument.filter(|_| self.groups.len() <= MAX_GROUPS) {
            let value = Argument::find(&region.arguments, name).cloned();
            let group = self.groups.entry(value).or_default();
            group.add(nanos, instance, 1);
        }
    }

    fn groups(&self, argument: &str, tail: &Tail) -> Result<Sheet, Error> {
        if self.groups.len() > MAX_GROUPS {
            let limit = count(MAX_GROUPS as u64);
            let reason = format!("{argument:?} has more than the limit of {limit} values");
            return Err(Error::invalid(reason));
        }
        if self.groups.keys().all(Option::is_none) {
            let known = tail.median.region.arguments.iter();
            let known: Vec<_> = known.map(|argument| &argument.name).collect();
            return Err(Error::invalid(format!(
                "no region {:?} has an argument {argument:?}: the median one has {known:?}",
                self.region
            )));
        }
        let titled = |(value, durations): (&Option<Value>, _)| {
            (value.as_ref().map(Value::to_string), durations)
        };
        let mut groups: Vec<(_, &Histogram)> = self.groups.iter().map(titled).collect();
        groups.sort_by_cached_key(|(value, it)| (Reverse(it.percentile(50)), value.clone()));
        let percentile =
            |percent| move |it: &(_, &Histogram)| Cell::Nanos(it.1.percentile(percent));
        let rows = Sheet::of(&groups)
            .column("Calls", "calls", |(_, it)| Cell::Count(it.count()))
            .column("Total", "total_ns", |(_, it)| Cell::Nanos(it.total()))
            .column("Median", "p50_ns", percentile(50))
            .column("90%", "p90_ns", percentile(90))
            .column("99%", "p99_ns", percentile(99))
            .column("Max", "max_ns", |(_, it)| Cell::Nanos(it.max()))
            .column("Value", "value", |(value, _)| {
                value.clone().map_or(Cell::Empty, Cell::Text)
            });
        Ok(rows.sheet)
    }

    fn no_such_region(&self, summary: &Summary) -> Error {
        let rows = summary.rows(By::Region).iter();
        let names = rows.filter(|row| row.calls() > 0).map(|row| &row.name);
        let nearest = names.min_by_key(|name| strsim::damerau_levenshtein(name, self.region));
        let hint = nearest.map_or(String::new(), |name| format!(": the nearest is {name:?}"));
        let region = self.region;
        Error::invalid(format!("no finished region is called {region:?}{hint}"))
    }
}
