//! Turns the entries of a thread's buffer into the capture's records.

use rocprof_core::capture::{SiteHandle, ThreadWriter};
use rocprof_core::model::{Argument, Loss, Outcome, RegionId, Timestamp};

use super::resolver::{Resolver, TaskEnd};
use crate::buffer::{Entry, Listener};
use crate::common::limits::MAX_OPEN_TASKS;
use crate::common::record::Record;
use crate::marker::{Name, Site};
use crate::os::clock::Ticks;

pub(super) struct Translator<'a> {
    pub(super) out: ThreadWriter<'a>,
    pub(super) resolver: &'a mut Resolver,
    pub(super) arguments: &'a mut Vec<Argument>,
}

impl Listener for Translator<'_> {
    #[inline(always)]
    fn begin(&mut self, site: &'static Site, ticks: Ticks) {
        let resolver = &mut *self.resolver;
        let site = resolver.sites.of_site(site, &mut resolver.statistics);
        let time = resolver.calibration.time(ticks);
        begin_next(&mut self.out, site, time, self.arguments);
    }

    #[inline(always)]
    fn end(&mut self, ticks: Ticks) {
        let time = self.resolver.calibration.time(ticks);
        let ended = self.out.end(time);
        self.count(ended, time);
    }

    #[inline(always)]
    fn whole(&mut self, site: &'static Site, start: Ticks, end: Ticks) {
        let resolver = &mut *self.resolver;
        let site = resolver.sites.of_site(site, &mut resolver.statistics);
        let (start, end) = (
            resolver.calibration.time(start),
            resolver.calibration.time(end),
        );
        let (id, nanos) = self.out.whole_region(site, start, end, self.arguments);
        resolver.statistics.add_region(id, site, nanos);
        clear(self.arguments);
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
                begin_next(&mut self.out, &site, time, self.arguments);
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
                let ended = self.out.remove(frames_inside, outcome, time);
                self.count(ended.filter(|_| !is_abandoned), time);
            }
            Entry::Argument(argument) => self.arguments.push(sites.argument(argument)),
            Entry::Record(record, text) => {
                self.record(record, text);
                self.arguments.clear();
            }
        }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.out.is_full()
    }
}

impl Translator<'_> {
    #[inline(always)]
    fn count(&mut self, ended: Option<(RegionId, SiteHandle, Timestamp)>, time: Timestamp) {
        if let Some((id, site, start)) = ended {
            self.resolver
                .statistics
                .add_region(id, &site, time.nanos_since(start));
        }
    }

    fn record(&mut self, record: Record, text: &str) {
        let Self {
            out,
            arguments,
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
                out.begin(&handle(site), serial, calibration.time(ticks), arguments);
            }
            Record::Enter { site, id, ticks } => {
                out.enter(&handle(site), id, calibration.time(ticks))
            }
            Record::Barrier => out.barrier(),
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
                out.begin_task(&handle(site), serial, calibration.time(ticks), arguments);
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
            Record::Work(record) => work.record(record, text, arguments, out, calibration),
        }
    }
}

#[inline(always)]
fn begin_next(
    out: &mut ThreadWriter<'_>,
    site: &SiteHandle,
    time: Timestamp,
    arguments: &mut Vec<Argument>,
) {
    out.begin(site, out.last_serial() + 1, time, arguments);
    clear(arguments);
}

/// Spares the usual region, which has none, a call.
#[inline(always)]
fn clear(arguments: &mut Vec<Argument>) {
    if !arguments.is_empty() {
        arguments.clear();
    }
}
