//! Keeps the cost of GPU tracing within a share of the program's time.
//!
//! The program earns credit as it works, and each window of tracing spends it. The vendor's tracing
//! is on for a little longer than the window, whose edges are moved to the boundaries of steps.

mod cost;
mod steps;
#[cfg(test)]
mod tests;

use std::time::Duration;

use rocprof_core::model::{Overhead, Timestamp, TracingSwitch};

use self::cost::Meter;
pub(super) use self::cost::Traffic;
use self::steps::Steps;
pub(super) use self::steps::{MAX_DEPTH, Marker};
use crate::gpu::Switching;

/// The share of the budget that is aimed for, as costs are known only roughly.
const AIM: f64 = 0.7;
/// The first window's credit, in seconds.
const FIRST_CREDIT: f64 = 0.010;
/// What starting is taken to cost, in seconds, until it has been timed.
const FIRST_SWITCH: f64 = 0.015;
/// A window waits for credit for this many switches, so that most of its cost goes on tracing.
const SWITCHES_PER_WINDOW: f64 = 3.0;
/// It also waits for about this many untraced steps, which its own are compared with.
const STEPS_PER_REST: f64 = 32.0;
const LEAST_CREDIT: f64 = 0.002;
/// A program's queue of work absorbs the cost of a switch for this many steps.
const SETTLING_STEPS: u32 = 3;
/// An edge waits for a boundary for this many steps' time, and for at least `LEAST_PATIENCE`.
const PATIENCE_STEPS: u32 = 4;
const LEAST_PATIENCE: Duration = Duration::from_millis(50);
/// A program that launches nothing for this long is waiting for work.
const IDLE_TIME: Duration = Duration::from_secs(1);

/// What the collector is to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    /// Start the vendor's tracing, and then call [`Budget::on_started`].
    Start,
    /// Stop the vendor's tracing.
    Stop,
    /// Keep the work that is launched from now on, or stop keeping it.
    Switch(TracingSwitch),
    /// A window has been paid for.
    Report(Overhead),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// Until there is this much credit.
    Resting {
        wanted: f64,
    },
    /// The vendor's tracing was asked for at this time.
    Starting(Timestamp),
    /// It has been on since then.
    Opening(Timestamp),
    Open,
    /// The credit ran out at this time.
    Closing(Timestamp),
    Closed,
    /// The vendor last traced at this time, after this many steps.
    Settling(Timestamp, u32),
}

#[derive(Debug)]
pub(super) struct Budget {
    stage: Stage,
    steps: Steps,
    /// Whether no steps were known as the latest window began.
    began_without_steps: bool,
    /// The traffic, and since when an open window has seen no more.
    quiet: (Traffic, Timestamp),
    meter: Meter,
    /// In seconds. The window under way has not been paid for yet.
    credit: f64,
    /// The most that the credit may exceed the window's cost by. Cheap start-up earns no long burst.
    max_surplus: f64,
    switch_seconds: f64,
    /// Of the windows that have been paid for.
    paid: Overhead,
    measured_cost: Duration,
    last_tick: Timestamp,
    random: fastrand::Rng,
}

impl Budget {
    /// It begins with a window open.
    pub(super) fn new(percent: f64, now: Timestamp, random: fastrand::Rng) -> Self {
        let mut paid = Overhead::default();
        paid.budget = percent / 100.0;
        Self {
            stage: Stage::Open,
            steps: Steps::default(),
            began_without_steps: true,
            quiet: (Traffic::default(), now),
            meter: Meter::default(),
            credit: FIRST_CREDIT,
            max_surplus: FIRST_CREDIT,
            switch_seconds: FIRST_SWITCH,
            paid,
            measured_cost: Duration::ZERO,
            last_tick: now,
            random,
        }
    }

    /// The thread whose steps decide the edges. Read its buffer last, and translate it first.
    pub(super) fn leading_thread(&self) -> Option<u32> {
        self.steps.thread()
    }

    pub(super) fn is_resting(&self) -> bool {
        matches!(self.stage, Stage::Resting { .. })
    }

    pub(super) fn on_launches(&mut self, thread: u32) {
        self.steps.on_launches(thread);
    }

    /// A region begins, or a step is marked. That may be a window's edge.
    pub(super) fn on_begin(
        &mut self,
        marker: Marker,
        time: Timestamp,
        traffic: Traffic,
    ) -> Option<TracingSwitch> {
        match self.steps.on_begin(marker, time)?.period {
            Some(period) if self.is_resting() => self.meter.add_untraced(period),
            Some(period) => self.meter.add_affected(period),
            None => {}
        }
        match self.stage {
            Stage::Opening(since) if time >= since => Some(self.switch(time, true)),
            Stage::Open if self.is_spent(traffic) => Some(self.switch(time, false)),
            Stage::Closing(_) => Some(self.switch(time, false)),
            _ => None,
        }
    }

    pub(super) fn on_end(&mut self, thread: u32, depth: usize, time: Timestamp) {
        self.steps.on_end(thread, depth, time);
    }

    pub(super) fn on_started(&mut self, now: Timestamp) {
        if let Stage::Starting(asked) = self.stage {
            self.switch_seconds = now.since(asked).as_secs_f64();
            self.meter.switch_seconds = self.switch_seconds;
            self.stage = Stage::Opening(now);
        }
    }

    /// Call it in place of `next_action` while the profile does not record.
    pub(super) fn on_pause(&mut self, now: Timestamp) {
        self.last_tick = now;
        self.steps.interrupt(now);
        self.meter.restart(!self.is_resting());
    }

    /// Call it after each pass, until it gives `None`.
    pub(super) fn next_action(
        &mut self,
        now: Timestamp,
        traffic: Traffic,
        vendor: &Switching,
    ) -> Option<Action> {
        self.earn(now, traffic);
        self.look_for_steps(now, traffic);
        let patience = match self.steps.thread() {
            Some(_) => LEAST_PATIENCE.max(self.steps.last_period() * PATIENCE_STEPS),
            None => Duration::ZERO,
        };
        let steps = self.meter.affected_steps();
        match self.stage {
            Stage::Resting { wanted } if self.credit >= wanted && vendor.least_rest.is_zero() => {
                (self.stage, self.max_surplus) = (Stage::Starting(now), self.credit);
                self.began_without_steps = self.steps.thread().is_none();
                return Some(Action::Start);
            }
            Stage::Opening(since) if now.since(since) >= patience => {
                return Some(Action::Switch(self.switch(now, true)));
            }
            Stage::Open if self.is_spent(traffic) => {
                self.stage = Stage::Closing(now);
                return self.next_action(now, traffic, vendor);
            }
            Stage::Closing(since) if now.since(since) >= patience => {
                return Some(Action::Switch(self.switch(now, false)));
            }
            Stage::Closed => {
                self.stage = Stage::Settling(now, steps);
                return Some(Action::Stop);
            }
            Stage::Settling(..) if vendor.is_stopping => self.stage = Stage::Settling(now, steps),
            Stage::Settling(since, before)
                if steps >= before + SETTLING_STEPS || now.since(since) >= patience =>
            {
                return Some(Action::Report(self.pay(traffic)));
            }
            _ => {}
        }
        None
    }

    /// Everything so far, with the window under way.
    pub(super) fn overhead(&self, traffic: Traffic) -> Overhead {
        let (mut overhead, mut measured) = (self.paid, self.measured_cost);
        if !self.is_resting() {
            let cost = self.meter.cost(traffic);
            let time = Duration::from_secs_f64(cost.seconds);
            overhead.cost += time;
            measured += time * u32::from(cost.is_measured);
        }
        overhead.is_measured = measured * 2 > overhead.cost;
        overhead
    }

    /// Only time in steps earns credit, or a mostly idle server would spend it all on its requests.
    fn earn(&mut self, now: Timestamp, traffic: Traffic) {
        let elapsed = now.since(std::mem::replace(&mut self.last_tick, now));
        self.paid.span += elapsed;
        let busy = self.steps.take_busy_time().unwrap_or(elapsed);
        self.credit += busy.as_secs_f64() * self.paid.budget * AIM;
        if self.stage == Stage::Open {
            self.credit = (self.credit).min(self.meter.cost(traffic).seconds + self.max_surplus);
        }
    }

    /// A window keeps the steps that it began with, as its cost is measured by them.
    fn look_for_steps(&mut self, now: Timestamp, traffic: Traffic) {
        let is_open = self.stage == Stage::Open;
        if !is_open || traffic != self.quiet.0 {
            self.quiet = (traffic, now);
        } else if now.since(self.quiet.1) >= IDLE_TIME {
            self.steps.on_idle(now);
        }
        let may_choose = self.is_resting() || is_open && self.began_without_steps;
        if may_choose && self.steps.choose(now) {
            self.meter.restart(!self.is_resting());
        }
    }

    /// A window may run into debt, so that it is worth its switch.
    fn is_spent(&self, traffic: Traffic) -> bool {
        let cost = self.meter.cost(traffic);
        cost.seconds >= self.credit.max(2.0 * self.meter.switch_seconds)
            || cost.is_measured && self.meter.has_outrun_untraced()
    }

    fn switch(&mut self, time: Timestamp, is_on: bool) -> TracingSwitch {
        self.stage = if is_on { Stage::Open } else { Stage::Closed };
        TracingSwitch::new(time, is_on)
    }

    fn pay(&mut self, traffic: Traffic) -> Overhead {
        let cost = self.meter.cost(traffic);
        self.paid = self.overhead(traffic);
        self.measured_cost += Duration::from_secs_f64(cost.seconds) * u32::from(cost.is_measured);
        self.credit -= cost.seconds;
        self.meter = Meter::after(traffic);
        self.steps.forget_candidates();

        let steps = self.steps.last_length().as_secs_f64() * STEPS_PER_REST * self.paid.budget;
        let usual = (SWITCHES_PER_WINDOW * self.switch_seconds)
            .max(steps)
            .max(LEAST_CREDIT);
        // A random rest keeps the windows from falling into step with the program.
        self.credit = self.credit.min(usual);
        let wanted = self.credit.max(0.0) + usual * (0.5 + self.random.f64());
        self.stage = Stage::Resting { wanted };
        self.paid
    }
}
