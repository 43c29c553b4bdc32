//! When a profile's GPU work was traced, and estimates of the work that was not.
//!
//! An overhead budget traces the GPU in *windows*, and records regions throughout. Such a profile
//! is *sampled*. A pause records nothing, so nothing is estimated for it.

mod extrapolation;
mod stretches;

use std::ops::Range;

use rocprof_core::model::{Event, TracingSwitch};

pub use self::extrapolation::{Accuracy, Extrapolation, Factors, Untraced};
pub use self::stretches::Stretches;

/// Switching tracing can hold a program up for this long, on the untraced side of the switch.
const SWITCH_NANOS: u64 = 50_000_000;

/// When one run's GPU work was traced. Times are nanoseconds on the run's clock.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// From the run's start to its end, once that is known.
    span: Range<u64>,
    untraced: Stretches,
    paused: Stretches,
    /// The first switch, which ends the window that holds start-up.
    first_switch: Option<u64>,
}

/// How tracing affected the host's time in a call or a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exposure {
    /// All of it was traced.
    #[default]
    Traced,
    /// None of it was.
    Untraced,
    /// It was partly traced, or may have paid for a switch. It is comparable with neither.
    Switching,
}

impl Coverage {
    /// Takes account of any event.
    pub fn record(&mut self, event: Event<'_>) {
        match event {
            Event::Process(process) => self.span.start = process.start.nanos(),
            Event::Tracing(switch) => self.switch(*switch),
            Event::Pause(pause) => self.paused.push(pause.start.nanos()..pause.end.nanos()),
            Event::Conclusion(conclusion) => {
                self.span.end = conclusion.end.nanos();
                if let Some(time) = self.first_switch.filter(|_| conclusion.starts_late) {
                    self.span.start = time;
                }
            }
            _ => {}
        }
    }

    fn switch(&mut self, switch: TracingSwitch) {
        let time = switch.time.nanos();
        if time > self.span.start || !switch.is_on {
            self.first_switch.get_or_insert(time);
        }
        match switch.is_on {
            true => self.untraced.close(time),
            false => self.untraced.push(time..u64::MAX),
        }
    }

    /// Whether an overhead budget left some launches untraced.
    pub fn is_sampled(&self) -> bool {
        !self.untraced.is_empty()
    }

    /// Whether the whole run was traced.
    pub fn is_complete(&self) -> bool {
        self.untraced.is_empty() && self.paused.is_empty()
    }

    /// The stretches in which only regions were recorded.
    pub fn untraced(&self) -> impl Iterator<Item = Range<u64>> {
        let stretches = self.untraced.within(self.span.clone());
        stretches.flat_map(|it| self.paused.outside(it))
    }

    /// The stretches in which nothing was recorded.
    pub fn pauses(&self) -> impl Iterator<Item = Range<u64>> {
        self.paused.within(self.span.clone())
    }

    /// The stretches in which launches were traced.
    pub fn windows(&self) -> impl Iterator<Item = Range<u64>> {
        let stretches = self.untraced.outside(self.span.clone());
        stretches.flat_map(|it| self.paused.outside(it))
    }

    /// The nanoseconds for which anything was recorded.
    pub fn recorded_nanos(&self) -> u64 {
        self.split(&self.span).iter().sum()
    }

    /// The nanoseconds for which launches were traced.
    pub fn traced_nanos(&self) -> u64 {
        let [start_up, later, _] = self.split(&self.span);
        start_up + later
    }

    /// The nanoseconds from the run's start to its end.
    pub fn nanos(&self) -> u64 {
        self.span.end.saturating_sub(self.span.start)
    }

    /// Whether a window other than that of start-up was recorded, from which to estimate.
    pub fn has_later_window(&self) -> bool {
        self.split(&self.span)[1] > 0
    }

    /// Whether `time` comes after the window that holds start-up.
    #[inline]
    pub fn is_after_start_up(&self, time: u64) -> bool {
        self.first_switch.is_some_and(|switch| switch <= time)
    }

    /// Whether every launch in `span` was traced.
    pub fn is_traced(&self, span: &Range<u64>) -> bool {
        let span = span.start..span.end.max(span.start.saturating_add(1));
        self.untraced.nanos_in(&span) == 0 && self.paused.nanos_in(&span) == 0
    }

    /// The share of `span` that the budget traced, from 0 to 1.
    pub fn traced_share(&self, span: &Range<u64>) -> f64 {
        let span = span.start..span.end.max(span.start.saturating_add(1));
        1.0 - self.untraced.nanos_in(&span) as f64 / (span.end - span.start).max(1) as f64
    }

    /// Whether `span` was not traced at all, and may have paid for a switch.
    pub fn is_beside_switch(&self, span: &Range<u64>) -> bool {
        self.exposure(span) == Exposure::Switching && self.traced_share(span) == 0.0
    }

    /// How the budget affected `span`. All of the run must have been recorded here.
    pub fn exposure(&self, span: &Range<u64>) -> Exposure {
        let Some((_, stretch)) = self.untraced.find(span.start) else {
            return match self.untraced.nanos_in(span) {
                0 => Exposure::Traced,
                _ => Exposure::Switching,
            };
        };
        let margin = SWITCH_NANOS.min((stretch.end - stretch.start) / 4);
        match stretch.start + margin <= span.start && span.end < stretch.end - margin {
            true => Exposure::Untraced,
            false => Exposure::Switching,
        }
    }

    /// The recorded nanoseconds of `span`: in the first window, in later ones, and untraced.
    fn split(&self, span: &Range<u64>) -> [u64; 3] {
        let first_switch = self.first_switch.unwrap_or(u64::MAX);
        let parts = self.paused.outside(span.clone());
        parts.fold([0; 3], |[start_up, later, untraced], part| {
            let first = first_switch.clamp(part.start, part.end);
            let off = self.untraced.nanos_in(&(first..part.end));
            let on = part.end - first - off;
            [start_up + (first - part.start), later + on, untraced + off]
        })
    }
}
