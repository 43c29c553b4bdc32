//! The tables about memory, and its curves.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rocprof_core::model::Allocator;
use rocprof_profile::Accuracy;

use super::holdings::{Account, Holder};
use super::log::{Place, PlaceId};
use super::pool::{Failure, Level, Pool};
use super::{Followed, Memory};
use crate::sheet::{Cell, Rows, Sheet};

pub(super) const NO_REGION: &str = "(no region)";
pub(super) const UNRECORDED: &str = "(not recorded)";

pub(super) type Subject<'a> = (&'a Followed, &'a Pool);

/// One pool's level along the run.
#[derive(Debug)]
pub(crate) struct Curve<'a> {
    pub(crate) title: String,
    pub(crate) peak: u64,
    /// In nanoseconds since the profile began.
    pub(crate) span: Range<u64>,
    pub(crate) points: &'a [Option<Level>],
}

/// A holder, as it is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name<'a> {
    pub(super) region: Option<&'a str>,
    pub(super) module: Option<&'a str>,
    pub(super) detached_in: Option<&'a str>,
    /// Whether `module` is the label of a view.
    pub(super) is_view: bool,
}

/// What some holders had together.
#[derive(Clone, Copy, Debug)]
pub(super) struct Held<'a> {
    pub(super) subject: Subject<'a>,
    pub(super) name: Name<'a>,
    pub(super) at_peak: u64,
    pub(super) at_failure: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Growth<'a> {
    pub(super) subject: Subject<'a>,
    pub(super) name: Name<'a>,
    pub(super) per_step: u64,
    /// As the last step began.
    held: u64,
}

impl Memory {
    /// Each table with its JSON key and its title. The last is the main one.
    pub(crate) fn sheets(&self) -> [(&'static str, &'static str, Sheet); 5] {
        let by_module = match self.has_views() {
            true => "Who held it, by view",
            false => "Who held it, by module",
        };
        [
            ("devices", "Peaks", self.devices_sheet()),
            ("failures", "Out of memory", self.failures_sheet()),
            ("growth", "What grows", self.growth_sheet()),
            ("modules", by_module, self.held_sheet(true)),
            ("regions", "Who held it, by region", self.held_sheet(false)),
        ]
    }

    /// The highest peak first.
    pub(crate) fn curves(&self) -> Vec<Curve<'_>> {
        let curves = self.pools().map(|subject @ (process, pool)| Curve {
            title: self.title(subject),
            peak: peak_of(pool),
            span: age(process, pool.span.start)..age(process, pool.span.end.max(pool.span.start)),
            points: &pool.curve,
        });
        let mut curves: Vec<_> = curves.collect();
        curves.sort_by_key(|curve| Reverse(curve.peak));
        curves
    }

    /// `GPU 0`, with its process if several have memory, and its allocator if there are several.
    pub(super) fn title(&self, subject @ (_, pool): Subject<'_>) -> String {
        match self.has_several_allocators() {
            true => format!("{} ({})", self.device(subject), allocator(pool)),
            false => self.device(subject),
        }
    }

    fn device(&self, (process, pool): Subject<'_>) -> String {
        match self.process_count {
            1 => pool.source.agent.to_string(),
            _ => format!("{} of {}", pool.source.agent, process.run.title()),
        }
    }

    fn has_several_allocators(&self) -> bool {
        self.allocators.len() > 1
    }

    /// Whether a place's `module` is the label of a view.
    fn has_views(&self) -> bool {
        self.allocators.contains(&Allocator::Kokkos)
    }

    fn module_heading(&self) -> &'static str {
        if self.has_views() { "View" } else { "Module" }
    }

    pub(super) fn name_of_place(&self, place: PlaceId) -> Name<'_> {
        let Place { region, module, .. } = self.places.key(place);
        Name {
            region: Some(region.as_deref().unwrap_or(NO_REGION)),
            module: module.as_deref(),
            detached_in: None,
            is_view: module.is_some() && self.has_views(),
        }
    }

    /// The selected holders of a pool.
    fn accounts<'a>(&'a self, pool: &'a Pool) -> impl Iterator<Item = (Name<'a>, &'a Account)> {
        pool.holdings
            .accounts
            .iter()
            .filter_map(|(holder, account)| {
                let (name, is_selected) = match *holder {
                    Holder::Unrecorded => {
                        let region = Some(UNRECORDED);
                        (
                            Name {
                                region,
                                ..Name::default()
                            },
                            !self.selects_regions,
                        )
                    }
                    Holder::Known {
                        allocated_in,
                        detached_in,
                    } => {
                        let detached_in = detached_in.and_then(|it| self.name_of_place(it).region);
                        let name = Name {
                            detached_in,
                            ..self.name_of_place(allocated_in)
                        };
                        (name, self.places.key(allocated_in).is_selected)
                    }
                };
                is_selected.then_some((name, account))
            })
    }

    /// A pool's memory by module, or else by region. The most at the peak comes first.
    pub(super) fn held<'a>(&'a self, subject: Subject<'a>, by_module: bool) -> Vec<Held<'a>> {
        let mut groups = BTreeMap::<Name<'_>, [u64; 2]>::new();
        for (name, account) in self.accounts(subject.1) {
            let name = match by_module {
                true => Name {
                    module: name.module,
                    ..Name::default()
                },
                false => Name {
                    module: None,
                    is_view: false,
                    ..name
                },
            };
            let [at_peak, at_failure] = groups.entry(name).or_default();
            *at_peak = at_peak.saturating_add(account.at_peak);
            *at_failure = at_failure.saturating_add(account.at_failure);
        }
        groups.retain(|name, bytes| *name != Name::default() && *bytes != [0; 2]);
        let held = |(name, [at_peak, at_failure]): (_, [u64; 2])| Held {
            subject,
            name,
            at_peak,
            at_failure,
        };
        let mut all: Vec<_> = groups.into_iter().map(held).collect();
        all.sort_by_key(|it| Reverse(it.at_peak));
        all
    }

    /// The fastest first. After a gap, a holder's memory is not what it was before.
    pub(super) fn growths(&self) -> Vec<Growth<'_>> {
        let mut all = Vec::new();
        for subject @ (_, pool) in self.pools().filter(|(_, pool)| !pool.has_gap_in_steps) {
            let first = all.len();
            all.extend(self.accounts(pool).filter_map(|(name, account)| {
                let (per_step, held) = (
                    account.trend.growth(pool.steps.as_ref()?)?,
                    account.trend.last,
                );
                Some(Growth {
                    subject,
                    name,
                    per_step,
                    held,
                })
            }));
            all[first..].sort_by_key(|it| it.name);
        }
        all.sort_by_key(|it| Reverse(it.per_step));
        all
    }

    pub(super) fn failures(&self) -> Vec<(Subject<'_>, &Failure)> {
        let mut all = Vec::new();
        for subject @ (_, pool) in self.pools() {
            all.extend(pool.failures.iter().map(|failure| (subject, failure)));
        }
        all
    }

    fn devices_sheet(&self) -> Sheet {
        let pools: Vec<_> = self.pools().collect();
        let place = |pool: &Pool| Some(self.name_of_place(pool.peak?.place?));
        let rows = Sheet::of(&pools)
            .column("Device", "device", |&it| Cell::Text(self.device(it)))
            .column("Allocator", "allocator", |(_, pool)| {
                Cell::text(allocator(pool))
            })
            .column("Peak", "peak_bytes", |&(process, pool)| {
                let peak = Cell::Bytes(peak_of(pool));
                match process.is_whole(pool) {
                    true => peak,
                    false => peak.with_accuracy(Accuracy::Partial),
                }
            })
            .column("", "peak_is_exact", |&(process, pool)| {
                Cell::Flag(process.is_whole(pool))
            })
            .column("At", "peak_ns", |(process, pool)| {
                (pool.peak).map_or(Cell::Empty, |peak| Cell::Nanos(age(process, peak.time)))
            })
            .column("Reserved", "reserved_bytes", |(_, pool)| {
                bytes(pool.peak_reserved)
            })
            .column("Never used", "unused_bytes", |(_, pool)| {
                bytes(
                    pool.peak_reserved
                        .map(|it| it.saturating_sub(peak_of(pool))),
                )
            })
            .column("Growth a step", "growth_bytes_per_step", |(_, pool)| {
                bytes(growth_of(pool))
            })
            .column("At the end", "end_bytes", |(_, pool)| {
                bytes(pool.level.map(|it| it.in_use))
            })
            .column("Failures", "failures", |(_, pool)| {
                Cell::Count(pool.failure_count).when(pool.failure_count > 0)
            })
            .column("Peak reached in", "peak_region", |(_, pool)| {
                text(place(pool).and_then(|it| it.region))
            })
            .column("", "peak_module", |(_, pool)| {
                text(place(pool).and_then(|it| it.module))
            });
        with_process(rows, |it| *it)
    }

    fn failures_sheet(&self) -> Sheet {
        let failures = self.failures();
        let name = |it: &Failure| self.name_of_place(it.place);
        let rows = Sheet::of(&failures)
            .column("Region", "region", |(_, it)| text(name(it).region))
            .column(self.module_heading(), "module", |(_, it)| {
                text(name(it).module)
            })
            .column("Asked for", "requested_bytes", |(_, it)| {
                Cell::Bytes(it.bytes)
            })
            .column("In use", "in_use_bytes", |(_, it)| {
                Cell::Bytes(it.level.in_use)
            })
            .column("Reserved", "reserved_bytes", |(_, it)| {
                bytes(it.level.reserved)
            })
            .column("At", "time_ns", |((process, _), it)| {
                Cell::Nanos(age(process, it.time))
            });
        self.with_subject(rows, |it| it.0)
    }

    fn growth_sheet(&self) -> Sheet {
        let growths = self.growths();
        let rows = Sheet::of(&growths)
            .column("Allocated in", "region", |it| text(it.name.region))
            .column(self.module_heading(), "module", |it| text(it.name.module))
            .column("Detached in", "detached_in", |it| text(it.name.detached_in))
            .column("Growth a step", "bytes_per_step", |it| {
                Cell::Bytes(it.per_step)
            })
            .column("At the last step", "bytes", |it| Cell::Bytes(it.held));
        self.with_subject(rows, |it| it.subject)
    }

    fn held_sheet(&self, by_module: bool) -> Sheet {
        let mut held: Vec<_> = self
            .pools()
            .flat_map(|it| self.held(it, by_module))
            .collect();
        held.sort_by_key(|it| Reverse(it.at_peak));
        let rows = Sheet::of(&held)
            .column_if(by_module, self.module_heading(), "module", |it| {
                text(it.name.module)
            })
            .column_if(!by_module, "Allocated in", "region", |it| {
                text(it.name.region)
            })
            .column_if(!by_module, "Detached in", "detached_in", |it| {
                text(it.name.detached_in)
            })
            .column("At the peak", "peak_bytes", |it| Cell::Bytes(it.at_peak))
            .column("Share", "percent", |it| {
                Cell::share(it.at_peak, peak_of(it.subject.1))
            })
            .column("At the last failure", "failure_bytes", |it| {
                Cell::Bytes(it.at_failure).when(it.subject.1.failure_count > 0)
            });
        self.with_subject(rows, |it| it.subject)
    }

    /// Adds the device and the allocator, which a table shows only if they tell its rows apart.
    fn with_subject<'a, T>(&self, rows: Rows<'_, T>, subject: impl Fn(&T) -> Subject<'a>) -> Sheet {
        let shown = |is_shown, heading| if is_shown { heading } else { "" };
        let has_several = self.pools().nth(1).is_some();
        let rows = rows
            .column(shown(has_several, "Device"), "device", |it| {
                Cell::Text(self.device(subject(it)))
            })
            .column(
                shown(self.has_several_allocators(), "Allocator"),
                "allocator",
                |it| Cell::text(allocator(subject(it).1)),
            );
        with_process(rows, subject)
    }
}

fn with_process<'a, T>(rows: Rows<'_, T>, subject: impl Fn(&T) -> Subject<'a>) -> Sheet {
    let process = |row: &T| subject(row).0.run.process();
    rows.column("", "pid", |it| Cell::Count(process(it).pid.into()))
        .column("", "rank", |it| {
            process(it)
                .rank
                .map_or(Cell::Empty, |it| Cell::Count(it.into()))
        })
        .sheet
}

pub(super) fn peak_of(pool: &Pool) -> u64 {
    pool.peak.map_or(0, |peak| peak.level.in_use)
}

/// Of the pool as a whole. Only PyTorch's totals hold across a gap.
pub(super) fn growth_of(pool: &Pool) -> Option<u64> {
    let is_known = pool.source.allocator == Allocator::PyTorch || !pool.has_gap_in_steps;
    pool.trend.growth(pool.steps.as_ref().filter(|_| is_known)?)
}

/// The nanoseconds since the profile began.
pub(super) fn age(process: &Followed, time: u64) -> u64 {
    time.saturating_sub(process.run.process().start.nanos())
}

fn allocator(pool: &Pool) -> &'static str {
    match pool.source.allocator {
        Allocator::Vendor => "driver",
        Allocator::Kokkos => "Kokkos",
        Allocator::PyTorch => "PyTorch",
    }
}

fn bytes(bytes: Option<u64>) -> Cell {
    bytes.map_or(Cell::Empty, Cell::Bytes)
}

fn text(text: Option<&str>) -> Cell {
    text.map_or(Cell::Empty, Cell::text)
}
