//! Decides when a running profile records: it must be resumed, on schedule and within its time.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rocprof_core::model::{Pause, Timestamp};

use crate::Error;
use crate::common::feed::{Feed, Report};
use crate::gpu::Backend;
use crate::options::{Domain, Options, Phase, Schedule};
use crate::os::{self, clock};
use crate::recorder::{self, ActiveProfile};

#[derive(Debug)]
pub(crate) struct Gate {
    active: Arc<ActiveProfile>,
    backend: Option<Arc<dyn Backend>>,
    feed: Arc<Feed>,
    schedule: Option<Schedule>,
    has_tensors: bool,
    start: Instant,
    /// Counted from `start`.
    opens: Duration,
    closes: Option<Duration>,
    state: Mutex<State>,
}

/// Whether a profile records, or else why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Recording,
    Paused,
    /// For this much longer.
    Delayed(Duration),
    /// At this step.
    OffSchedule(u64),
    /// Its duration has passed.
    Expired,
    Finishing,
}

#[derive(Debug)]
struct State {
    is_paused: bool,
    is_running: bool,
    step: u64,
    /// The phase that the markers are in.
    phase: Phase,
    /// Whether an overhead budget wants no GPU work traced now.
    is_resting: bool,
    /// Whether the back end was last told to trace.
    is_tracing: bool,
    /// While it does not record, since when.
    stopped: Option<Timestamp>,
}

impl Gate {
    pub(crate) fn new(
        options: &Options,
        active: Arc<ActiveProfile>,
        backend: Option<Arc<dyn Backend>>,
        feed: Arc<Feed>,
    ) -> Self {
        let state = State {
            is_paused: options.paused,
            is_running: false,
            step: 0,
            phase: Phase::Skip,
            is_resting: false,
            is_tracing: false,
            stopped: None,
        };
        Self {
            active,
            backend,
            feed,
            schedule: options.schedule,
            has_tensors: (options.domains.iter())
                .any(|it| matches!(it, Domain::Tensors | Domain::Allocations)),
            start: Instant::now(),
            opens: options.delay,
            closes: options
                .duration
                .map(|duration| options.delay.saturating_add(duration)),
            state: Mutex::new(state),
        }
    }

    pub(crate) fn open(&self) -> Result<(), Error> {
        self.active.open();
        self.try_change(|state| {
            state.is_running = true;
            state.stopped = (self.phase(state) != Phase::Record).then(clock::boot_time);
        })
    }

    /// Stops the recording for good. What has been launched or opened can still end.
    pub(crate) fn close(&self) {
        self.change(|state| {
            state.is_running = false;
            self.end_pause(state);
        });
        (self.backend.as_ref()).inspect(|it| os::shielded(|| it.before_finish()));
    }

    pub(crate) fn set_paused(&self, is_paused: bool) {
        self.change(|state| state.is_paused = is_paused);
    }

    pub(crate) fn step(&self) {
        if self.schedule.is_some() {
            self.change(|state| state.step += 1);
        }
    }

    pub(super) fn set_resting(&self, is_resting: bool) {
        self.change(|state| state.is_resting = is_resting);
    }

    /// Follows the delay and the duration. Returns how soon to call again, if ever.
    pub(crate) fn follow_time(&self) -> Option<Duration> {
        if self.opens.is_zero() && self.closes.is_none() {
            return None;
        }
        let elapsed = self.start.elapsed();
        self.change(|_| {});
        [Some(self.opens), self.closes]
            .into_iter()
            .find_map(|edge| edge?.checked_sub(elapsed))
    }

    pub(crate) fn activity(&self) -> Activity {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let elapsed = self.start.elapsed();
        match self.phase(&state) {
            Phase::Record => Activity::Recording,
            _ if !state.is_running => Activity::Finishing,
            _ if self.closes.is_some_and(|closes| elapsed >= closes) => Activity::Expired,
            _ if state.is_paused => Activity::Paused,
            _ if elapsed < self.opens => Activity::Delayed(self.opens - elapsed),
            _ => Activity::OffSchedule(state.step),
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        if let Err(error) = os::keeping_errno(|| self.try_change(change)) {
            self.feed.push(Report::Notice(error.to_string()));
        }
    }

    fn try_change(&self, change: impl FnOnce(&mut State)) -> Result<(), Error> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut state);
        let phase = self.phase(&state);
        let before = std::mem::replace(&mut state.phase, phase);

        // Markers stop before the GPU's tracing and start after it, so no launch is left waiting.
        if phase != Phase::Record {
            self.active.set_recording(false);
        }
        let traces = phase != Phase::Skip && !state.is_resting;
        let has_changed = std::mem::replace(&mut state.is_tracing, traces) != traces;
        if state.is_running {
            recorder::watch_tensors(self.has_tensors, traces);
        }
        let backend = self.backend.as_ref().filter(|_| has_changed);
        let set = |it: &Arc<dyn Backend>| os::shielded_with_stack(|| it.set_tracing(traces));
        let outcome = backend.map_or(Ok(()), set);
        if phase == Phase::Record {
            self.end_pause(&mut state);
        } else if before == Phase::Record && state.is_running {
            state.stopped = Some(clock::boot_time());
        }
        self.active.set_recording(phase == Phase::Record);
        outcome
    }

    fn end_pause(&self, state: &mut State) {
        if let Some(stopped) = state.stopped.take().filter(|_| self.backend.is_some()) {
            let pause = Pause::new(stopped, clock::boot_time());
            self.feed.push(Report::Pause(pause));
        }
    }

    fn phase(&self, state: &State) -> Phase {
        let elapsed = self.start.elapsed();
        let is_in_time = elapsed >= self.opens && self.closes.is_none_or(|closes| elapsed < closes);
        if state.is_running && !state.is_paused && is_in_time {
            self.schedule
                .map_or(Phase::Record, |schedule| schedule.phase(state.step))
        } else {
            Phase::Skip
        }
    }
}
