//! The budget against simulated programs, on a simulated clock.

use std::iter;

use super::*;

const MICROSECOND: u64 = 1000;
const MILLISECOND: u64 = 1000 * MICROSECOND;

#[derive(Clone, Copy)]
struct Program {
    step_nanos: u64,
    /// Each step is up to this share longer, at random.
    noise: f64,
    idle_nanos: u64,
    steps_between_breaks: u64,
    break_seconds: usize,
    launches: u64,
    launch_cost_nanos: u64,
    switch_nanos: u64,
    is_marked: bool,
}

const TRAINING: Program = Program {
    step_nanos: 20 * MILLISECOND,
    noise: 0.04,
    idle_nanos: 0,
    steps_between_breaks: u64::MAX,
    break_seconds: 3,
    launches: 600,
    launch_cost_nanos: 6 * MICROSECOND,
    switch_nanos: 15 * MILLISECOND,
    is_marked: true,
};

#[derive(Default)]
struct Outcome {
    /// The true cost, as a percentage of the program's work.
    percent: f64,
    cost_nanos: u64,
    stated: Overhead,
    traced_steps: Vec<u64>,
    edges_within_steps: usize,
}

fn simulate(program: Program, steps: u64) -> Outcome {
    let time = Timestamp::from_nanos;
    let marker = Marker {
        thread: 0,
        depth: Some(0),
        name: 0,
    };
    let mut budget = Budget::new(2.0, time(0), fastrand::Rng::with_seed(1));
    let (mut random, mut outcome) = (fastrand::Rng::with_seed(2), Outcome::default());
    let (mut now, mut work, mut traffic) = (0, 0, Traffic::default());
    let (mut is_attached, mut is_open, mut stall) = (true, true, 0);
    for step in 0..steps {
        if program.is_marked {
            let switch = budget.on_begin(marker, time(now), traffic);
            is_open = switch.map_or(is_open, |it| it.is_on);
        }
        outcome.traced_steps.extend(is_open.then_some(step));
        let launches = program.launches * u64::from(is_attached);
        let cost = launches * program.launch_cost_nanos + std::mem::take(&mut stall);
        let own = (program.step_nanos as f64 * (1.0 + program.noise * random.f64())) as u64;
        (now, work, outcome.cost_nanos) = (now + own + cost, work + own, outcome.cost_nanos + cost);
        traffic.launches += launches;
        traffic.records += launches;
        budget.on_end(0, 0, time(now));
        let idle = random.u64(0..=2 * program.idle_nanos);
        let has_break = step >= 99 && (step - 99) % program.steps_between_breaks == 0;
        let seconds = program.break_seconds * usize::from(has_break);
        for wait in iter::once(idle).chain(iter::repeat_n(1000 * MILLISECOND, seconds)) {
            now += wait;
            while let Some(action) = budget.next_action(time(now), traffic, &Switching::default()) {
                match action {
                    Action::Start => {
                        (is_attached, stall) = (true, program.switch_nanos);
                        budget.on_started(time(now + stall));
                        break;
                    }
                    Action::Stop => is_attached = false,
                    Action::Switch(switch) => {
                        is_open = switch.is_on;
                        outcome.edges_within_steps += 1;
                    }
                    Action::Report(_) => {}
                }
            }
        }
    }
    outcome.percent = outcome.cost_nanos as f64 * 100.0 / work as f64;
    outcome.stated = budget.overhead(traffic);
    outcome
}

#[track_caller]
fn assert_uses_the_budget(outcome: &Outcome) {
    assert!(
        (1.0..=2.0).contains(&outcome.percent),
        "{}%",
        outcome.percent
    );
}

#[track_caller]
fn assert_states_its_cost(outcome: &Outcome) {
    let stated = outcome.stated.cost.as_nanos() as f64 / outcome.cost_nanos as f64;
    assert!((0.9..1.1).contains(&stated), "{stated}");
}

#[test]
fn whole_steps_are_traced_and_their_cost_is_measured() {
    // A launch may cost far less than is estimated, or far more.
    for launch_cost_nanos in [1500, 6000, 30_000] {
        let program = Program {
            launch_cost_nanos,
            ..TRAINING
        };
        let outcome = simulate(program, 20_000);
        assert_uses_the_budget(&outcome);
        assert!(outcome.stated.is_measured);
        assert_states_its_cost(&outcome);
        assert_eq!(outcome.edges_within_steps, 0);
    }
}

#[test]
fn a_program_without_marks_is_held_to_an_estimate() {
    let program = Program {
        is_marked: false,
        ..TRAINING
    };
    let outcome = simulate(program, 20_000);
    assert_uses_the_budget(&outcome);
    assert!(!outcome.stated.is_measured);
}

#[test]
fn a_mostly_idle_server_pays_no_more_for_each_request() {
    let program = Program {
        idle_nanos: 200 * MILLISECOND,
        ..TRAINING
    };
    let outcome = simulate(program, 20_000);
    assert_uses_the_budget(&outcome);
    assert_states_its_cost(&outcome);
}

#[test]
fn a_server_earns_nothing_while_its_requests_have_stopped() {
    for (steps_between_breaks, break_seconds) in [(u64::MAX, 60), (20, 15), (20, 300), (1, 15)] {
        let program = Program {
            idle_nanos: 200 * MILLISECOND,
            steps_between_breaks,
            break_seconds,
            ..TRAINING
        };
        assert_uses_the_budget(&simulate(program, 20_000));
    }
}

#[test]
fn breaks_between_steps_do_not_spoil_the_measurement() {
    let program = Program {
        steps_between_breaks: 100,
        ..TRAINING
    };
    let outcome = simulate(program, 20_000);
    assert_uses_the_budget(&outcome);
    assert!(outcome.stated.is_measured);
}

#[test]
fn tracing_that_fits_the_budget_never_stops() {
    let program = Program {
        launches: 25,
        ..TRAINING
    };
    assert_eq!(simulate(program, 5000).traced_steps.len(), 5000);
}

#[test]
fn the_windows_fall_into_step_with_no_period() {
    let program = Program {
        noise: 0.0,
        launch_cost_nanos: 30_000,
        switch_nanos: 0,
        ..TRAINING
    };
    let traced = simulate(program, 200_000).traced_steps;
    for period in 2..=100 {
        let mut counts = vec![0; period];
        traced
            .iter()
            .for_each(|&step| counts[step as usize % period] += 1);
        assert!(
            counts.iter().all(|&count| count > 0),
            "{period}: {counts:?}"
        );
    }
}
