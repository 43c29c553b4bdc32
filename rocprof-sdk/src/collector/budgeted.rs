//! Puts an overhead [`Budget`] to work: shows it the program's steps, and carries out its actions.

use std::hash::BuildHasher;
use std::ops::ControlFlow;
use std::time::Duration;

use foldhash::fast::FixedState;
use rocprof_core::capture::Writer;

use super::budget::{Action, Budget, MAX_DEPTH, Marker, Traffic};
use super::resolver::Resolver;
use super::translator::Translator;
use super::{Activity, Gate};
use crate::buffer::{Entry, Listener, Reader};
use crate::common::record::Record;
use crate::marker::{Site, SiteKind};
use crate::os::clock::{self, Ticks};

/// How often the budget is consulted while traced work comes in. Any delay is spent tracing.
const TRACING_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub(super) struct Budgeted {
    pub(super) budget: Budget,
    /// At the last turn.
    traffic: Traffic,
}

impl Budgeted {
    pub(super) fn new(percent: f64) -> Self {
        Self {
            budget: Budget::new(percent, clock::boot_time(), fastrand::Rng::new()),
            traffic: Traffic::default(),
        }
    }

    /// Call it after each pass. Returns how soon to call it again, if there is any hurry.
    pub(super) fn take_turn(
        &mut self,
        gate: &Gate,
        resolver: &mut Resolver,
        writer: &mut Writer,
    ) -> Option<Duration> {
        if gate.activity() != Activity::Recording {
            self.budget.on_pause(clock::boot_time());
            return None;
        }
        let traffic = resolver.work.traffic;
        let mut is_busy = std::mem::replace(&mut self.traffic, traffic) != traffic;
        let mut vendor = resolver.work.devices.switching();
        while let Some(action) = self
            .budget
            .next_action(clock::boot_time(), traffic, &vendor)
        {
            match action {
                Action::Start => {
                    gate.set_resting(false);
                    self.budget.on_started(clock::boot_time());
                }
                Action::Stop => gate.set_resting(true),
                Action::Switch(switch) => {
                    writer.tracing(switch);
                    resolver.switch_tracing(switch);
                }
                Action::Report(overhead) => {
                    writer.overhead(overhead);
                    if let Some(reason) = &vendor.residual_cost {
                        writer.notice(&format!(
                            "{reason}. So untraced launches cost something too, which the stated \
                             overhead leaves out"
                        ));
                    }
                }
            }
            (vendor, is_busy) = (resolver.work.devices.switching(), true);
        }
        (is_busy && !self.budget.is_resting()).then_some(TRACING_INTERVAL)
    }
}

/// Shows the budget each outer region before the translator has it, as it may be a window's edge.
pub(super) struct StepWatcher<'a> {
    pub(super) translator: Translator<'a>,
    pub(super) budget: &'a mut Budget,
}

impl StepWatcher<'_> {
    // Inlined, it would slow the loop of a profile that has no budget.
    #[inline(never)]
    pub(super) fn read(mut self, buffer: &mut Reader) -> ControlFlow<()> {
        buffer.read(&mut self)
    }

    fn before_begin(&mut self, site: Option<&'static Site>, text: &str, ticks: Ticks) {
        let depth = self.translator.out.depth();
        if depth <= MAX_DEPTH {
            // `batch 1` and `batch 2` are steps of one loop.
            let stem = text.trim_end_matches(|it: char| it.is_ascii_digit());
            let name = FixedState::default().hash_one((site.map(std::ptr::from_ref), stem));
            self.offer(Some(depth), name, ticks);
        }
    }

    fn offer(&mut self, depth: Option<usize>, name: u64, ticks: Ticks) {
        let Translator { out, resolver, .. } = &mut self.translator;
        let thread = out.thread().number;
        let marker = Marker {
            thread,
            depth,
            name,
        };
        let time = resolver.calibration.time(ticks);
        if let Some(switch) = self.budget.on_begin(marker, time, resolver.work.traffic) {
            out.tracing(switch);
            resolver.switch_tracing(switch);
        }
    }

    fn after_end(&mut self, ticks: Ticks) {
        let Translator { out, resolver, .. } = &mut self.translator;
        if out.depth() <= MAX_DEPTH {
            let time = resolver.calibration.time(ticks);
            self.budget.on_end(out.thread().number, out.depth(), time);
        }
    }
}

impl Listener for StepWatcher<'_> {
    fn begin(&mut self, site: &'static Site, ticks: Ticks) {
        self.before_begin(Some(site), "", ticks);
        self.translator.begin(site, ticks);
    }

    fn end(&mut self, ticks: Ticks) {
        self.translator.end(ticks);
        self.after_end(ticks);
    }

    fn whole(&mut self, site: &'static Site, start: Ticks, end: Ticks) {
        self.before_begin(Some(site), "", start);
        self.translator.whole(site, start, end);
        self.after_end(end);
    }

    fn other(&mut self, entry: Entry<'_>) {
        let mut ended = None;
        match entry {
            Entry::BeginNamed(text, ticks) => self.before_begin(None, text, ticks),
            Entry::Record(Record::Begin { site, ticks, .. }, text) => {
                self.before_begin(site, text, ticks);
            }
            Entry::Record(Record::Mark { site, ticks }, _)
                if site.is_some_and(|it| it.kind == SiteKind::Step) =>
            {
                self.offer(None, 0, ticks);
            }
            Entry::Record(Record::Work(_), _) => {
                (self.budget).on_launches(self.translator.out.thread().number);
            }
            Entry::Remove { ticks, .. } => ended = Some(ticks),
            _ => {}
        }
        self.translator.other(entry);
        if let Some(ticks) = ended {
            self.after_end(ticks);
        }
    }

    fn is_full(&self) -> bool {
        self.translator.is_full()
    }
}
