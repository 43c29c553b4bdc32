//! Turns the entries of a thread's buffer into the capture's records.

use rocprof_core::capture::{SiteHandle, ThreadWriter};
use rocprof_core::model::{Argument, Loss, Outcome, RegionId, Timestamp};

use super::resolver::{Resolver, TaskEnd};
use super::statistics::{PathId, PathStack};
use crate::buffer::{Entry, Listener};
use crate::common::limits::MAX_OPEN_TASKS;
use crate::common::record::{Record, WorkRecord};
use crate::marker::{Name, Site};
use crate::os::clock::Ticks;

/// What is kept of a thread from one reading of its buffer to the next.
#[derive(Debug, Default)]
pub(super) struct ThreadState {
    /// Read ahead of the record that they belong to.
    arguments: Vec<Argument>,
    paths: PathStack,
}

pub(super) struct Translator<'a> {
    pub(super) out: ThreadWriter<'a>,
    pub(super) resolver: &'a mut Resolver,
    pub(super) state: &'a mut ThreadState,
}

impl Listener for Translator<'_> {
    #[inline(always)]
    fn begin(&mut self, site: &'static Site, ticks: Ticks) {
        if !self.state.arguments.is_empty() {
            return self.begin_with_arguments(site, ticks);
        }
        let (resolver, paths) = (&mut *self.resolver, &mut self.state.paths);
        let time = resolver.calibration.time(ticks);
        let place = (resolver.sites).place(site, paths.innermost(), &mut resolver.statistics);
        paths.push(place.path);
        self.out.begin_plain(&place.site, time);
    }

    #[inline(always)]
    fn end(&mut self, ticks: Ticks) {
        let time = self.resolver.calibration.time(ticks);
        let path = self.state.paths.pop();
        if let Some((id, start)) = self.out.end(time) {
            let nanos = time.nanos_since(start);
            (self.resolver.statistics).add_region(|| id, path, start, nanos);
        }
    }

    #[inline(always)]
    fn whole(&mut self, site: &'static Site, start: Ticks, end: Ticks) {
        if !self.state.arguments.is_empty() {
            return self.whole_with_arguments(site, start, end);
        }
        let (resolver, parent) = (&mut *self.resolver, self.state.paths.innermost());
        let [start, end] = [start, end].map(|ticks| resolver.calibration.time(ticks));
        let place = resolver.sites.place(site, parent, &mut resolver.statistics);
        let nanos = self.out.whole_region(&place.site, start, end);
        let id = || self.out.last_region();
        resolver.statistics.add_region(id, place.path, start, nanos);
    }

    #[inline(never)]
    fn other(&mut self, entry: Entry<'_>) {
        let Resolver {
            calibration,
            sites,
            statistics,
            ..
        } = &mut *self.resolver;
        match entry {
            Entry::BeginNamed(name, ticks) => {
                let site = sites.of_name(Name::Text(name), statistics);
                let time = calibration.time(ticks);
                let path = statistics.path(self.state.paths.innermost(), site.tag());
                begin_next(&mut self.out, self.state, (&site, path), time);
            }
            Entry::Remove {
                frames_inside,
                is_abandoned,
                ticks,
            } => {
                let time = calibration.time(ticks);
                let outcome = if is_abandoned {
                    Outcome::Abandoned
                } else {
                    Outcome::Finished
                };
                let path = statistics.remove_frame(&mut self.state.paths, frames_inside);
                match self.out.remove(frames_inside, outcome, time) {
                    Some((id, _)) if is_abandoned => statistics.abandon_region(id),
                    Some((id, start)) => {
                        statistics.add_region(|| id, path, start, time.nanos_since(start));
                    }
                    None => {}
                }
            }
            Entry::Argument(argument) => self.state.arguments.push(sites.argument(argument)),
            Entry::Record(record, text) => {
                self.record(record, text);
                self.state.arguments.clear();
            }
        }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.out.is_full()
    }
}

impl Translator<'_> {
    #[inline(never)]
    fn begin_with_arguments(&mut self, site: &'static Site, ticks: Ticks) {
        let (resolver, parent) = (&mut *self.resolver, self.state.paths.innermost());
        let place = resolver.sites.place(site, parent, &mut resolver.statistics);
        let time = resolver.calibration.time(ticks);
        begin_next(&mut self.out, self.state, (&place.site, place.path), time);
    }

    #[inline(never)]
    fn whole_with_arguments(&mut self, site: &'static Site, start: Ticks, end: Ticks) {
        let (resolver, parent) = (&mut *self.resolver, self.state.paths.innermost());
        let [start, end] = [start, end].map(|ticks| resolver.calibration.time(ticks));
        let place = resolver.sites.place(site, parent, &mut resolver.statistics);
        let arguments = &mut self.state.arguments;
        let nanos = (self.out).whole_region_with(&place.site, start, end, arguments);
        arguments.clear();
        let id = || self.out.last_region();
        resolver.statistics.add_region(id, place.path, start, nanos);
    }

    fn record(&mut self, record: Record, text: &str) {
        let Self {
            out,
            state: ThreadState { arguments, paths },
            resolver,
        } = self;
        let Resolver {
            calibration,
            sites,
            statistics,
            work,
            task_ends,
            losses,
            open_tasks,
            ..
        } = &mut **resolver;
        let mut handle = |site| sites.of_name(Name::join(site, text), statistics);
        match record {
            Record::Begin {
                site,
                serial,
                ticks,
            } => {
                let site = handle(site);
                out.begin(&site, serial, calibration.time(ticks), arguments);
                paths.push(statistics.path(paths.innermost(), site.tag()));
            }
            Record::Enter { site, id, ticks } => {
                let site = handle(site);
                out.enter(&site, id, calibration.time(ticks));
                paths.push(statistics.path(paths.innermost(), site.tag()));
            }
            Record::Barrier => {
                out.barrier();
                paths.push(PathId::ROOT);
            }
            Record::Mark { site, ticks } => {
                out.mark(&handle(site), calibration.time(ticks), arguments);
            }
            Record::Plot { site, value, ticks } => {
                out.plot(&handle(site), calibration.time(ticks), value);
            }
            Record::TaskBegin { .. } if *open_tasks >= MAX_OPEN_TASKS => {
                losses[Loss::TooManyTasks] += 1;
            }
            Record::TaskBegin {
                site,
                serial,
                ticks,
            } => {
                let (site, thread) = (handle(site), out.thread().number);
                out.begin_task(&site, serial, calibration.time(ticks), arguments);
                statistics.begin_task(RegionId { thread, serial }, paths.innermost(), &site);
                *open_tasks += 1;
            }
            Record::TaskEnd {
                id,
                ticks,
                busy_ticks,
            } => {
                let (time, busy) = (calibration.time(ticks), calibration.duration(busy_ticks));
                task_ends.push_back(TaskEnd { id, time, busy });
            }
            Record::Message(message) => out.message(&message),
            Record::Work(record) => {
                if matches!(record, WorkRecord::Launch(..) | WorkRecord::Request(..)) {
                    statistics.add_launch(out.regions().zip(paths.iter()));
                }
                work.record(record, text, arguments, out, calibration);
            }
        }
    }
}

#[inline(always)]
fn begin_next(
    out: &mut ThreadWriter<'_>,
    state: &mut ThreadState,
    (site, path): (&SiteHandle, PathId),
    time: Timestamp,
) {
    out.begin(site, out.last_serial() + 1, time, &state.arguments);
    state.paths.push(path);
    state.arguments.clear();
}
