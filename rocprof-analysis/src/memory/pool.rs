//! Follows one allocator on one device through a process's life.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use rocprof_core::model::MemoryAction;

use super::holdings::{Holdings, Moment};
use super::log::{Operation, PlaceId, Source};
use super::trend::Trend;

/// How many points a curve has.
pub(crate) const POINTS: usize = 600;
/// Only the last failures are kept, as a program may try sizes until one fits.
const KEPT_FAILURES: usize = 10;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Level {
    pub(crate) in_use: u64,
    /// What PyTorch's allocator has from the driver.
    pub(crate) reserved: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Peak {
    pub(super) level: Level,
    pub(super) time: u64,
    /// `None` if it was reached before the selected time.
    pub(super) place: Option<PlaceId>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Failure {
    pub(super) bytes: u64,
    pub(super) level: Level,
    pub(super) time: u64,
    pub(super) place: PlaceId,
}

#[derive(Debug)]
pub(super) struct Pool {
    pub(super) source: Source,
    pub(super) holdings: Holdings,
    /// `None` before the first operation, and from a gap until the next.
    pub(super) level: Option<Level>,
    pub(super) peak: Option<Peak>,
    pub(super) peak_reserved: Option<u64>,
    pub(super) failures: VecDeque<Failure>,
    pub(super) failure_count: u64,
    /// The numbers of the first and the last step at whose start the level was known.
    pub(super) steps: Option<Range<u64>>,
    pub(super) trend: Trend,
    /// Whether blocks were forgotten after a gap, and whether that was after the first step.
    pub(super) has_forgotten: bool,
    pub(super) has_gap_in_steps: bool,
    /// The operations after which PyTorch's total was not what the one before led to expect.
    pub(super) mismatches: u64,
    /// The selected time.
    window: Range<u64>,
    /// The time that the curve covers.
    pub(super) span: Range<u64>,
    /// The highest level in each part of the span, where that is known.
    pub(super) curve: Vec<Option<Level>>,
}

impl Pool {
    pub(super) fn new(source: Source, window: Range<u64>, span: Range<u64>) -> Self {
        Self {
            source,
            holdings: Holdings::default(),
            level: None,
            peak: None,
            peak_reserved: None,
            failures: VecDeque::new(),
            failure_count: 0,
            steps: None,
            trend: Trend::default(),
            has_forgotten: false,
            has_gap_in_steps: false,
            mismatches: 0,
            window,
            span,
            curve: Vec::new(),
        }
    }

    /// Lets time pass at the current level.
    pub(super) fn advance(&mut self, time: u64) {
        if time < self.window.start {
            return;
        }
        if self.peak.is_none() {
            self.note_peak(self.window.start, None);
        }
        let elapsed = u128::from(time.saturating_sub(self.span.start));
        let length = u128::from(self.span.end.saturating_sub(self.span.start));
        let point = (elapsed * POINTS as u128 / length.max(1)).min(POINTS as u128 - 1) as usize;
        let len = self.curve.len().max(point + 1);
        self.curve.resize(len, self.level);
    }

    pub(super) fn interrupt(&mut self, time: u64) {
        self.advance(time);
        self.level = None;
    }

    /// Returns false for the free of an unknown block.
    pub(super) fn apply(&mut self, time: u64, operation: &Operation) -> bool {
        let (action, place, bytes) = (operation.action(), operation.place(), operation.bytes);
        self.advance(time);
        if self.level.is_none() && self.holdings.known() > 0 {
            self.holdings.forget();
            self.has_forgotten = true;
            self.has_gap_in_steps |= self.steps.is_some();
        }
        let before = self.level.map(|level| level.in_use);
        let (is_known, expected) = match action {
            MemoryAction::Allocate => {
                self.holdings.allocate(operation.block, bytes, place);
                (true, before.map(|it| it.saturating_add(bytes)))
            }
            MemoryAction::Free => {
                let expected = before.map(|it| it.saturating_sub(bytes));
                (self.holdings.free(operation.block), expected)
            }
            MemoryAction::OutOfMemory => (true, before),
            MemoryAction::Detach => {
                self.holdings.detach(operation.block, place);
                return true;
            }
        };
        let totals = operation.allocated.zip(expected);
        self.mismatches += u64::from(totals.is_some_and(|(told, expected)| told != expected));
        let level = Level {
            in_use: operation.allocated.unwrap_or(self.holdings.known()),
            reserved: operation.reserved,
        };
        self.level = Some(level);
        if time >= self.window.start {
            self.note_peak(time, Some(place));
            self.raise_curve(level);
            if action == MemoryAction::OutOfMemory {
                self.note_failure(Failure {
                    bytes,
                    level,
                    time,
                    place,
                });
            }
        }
        is_known
    }

    pub(super) fn start_step(&mut self, step: u64) {
        let Some(Level { in_use, .. }) = self.level else {
            return;
        };
        self.holdings.note(Moment::Step(step), in_use);
        match &mut self.steps {
            Some(steps) => {
                steps.end = step;
                self.trend.add(step, in_use);
            }
            None => (self.steps, self.trend) = (Some(step..step), Trend::starting_at(in_use)),
        }
    }

    fn note_peak(&mut self, time: u64, place: Option<PlaceId>) {
        let Some(level) = self.level else { return };
        self.peak_reserved = self.peak_reserved.max(level.reserved);
        if self.peak.is_none_or(|it| level.in_use > it.level.in_use) {
            self.peak = Some(Peak { level, time, place });
            self.holdings.note(Moment::Peak, level.in_use);
        }
    }

    fn raise_curve(&mut self, level: Level) {
        if let Some(point) = self.curve.last_mut() {
            let earlier = mem::take(point).unwrap_or(level);
            *point = Some(Level {
                in_use: earlier.in_use.max(level.in_use),
                reserved: earlier.reserved.max(level.reserved),
            });
        }
    }

    fn note_failure(&mut self, failure: Failure) {
        self.holdings.note(Moment::Failure, failure.level.in_use);
        self.failure_count += 1;
        if self.failures.len() == KEPT_FAILURES {
            self.failures.pop_front();
        }
        self.failures.push_back(failure);
    }
}
