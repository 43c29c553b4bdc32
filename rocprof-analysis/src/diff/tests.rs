//! Holds the gate to its error rates, on seeded runs with the kinds of noise that real ones have.

use fastrand::Rng;

use super::phases::Phase;
use super::recorder::{Entry, OwnTime, Subject};
use super::series::{Counted, Series};
use super::side::Side;
use super::{Diff, Gate, Measure, Verdict};

const PAIRS: u64 = 100;

#[derive(Clone, Copy, Debug)]
struct Machine {
    runs: usize,
    names: usize,
    calls: usize,
    /// The standard deviation from run to run: of all names together, and again of each alone.
    drift: f64,
}

const QUIET: Machine = Machine {
    runs: 1,
    names: 30,
    calls: 300,
    drift: 0.005,
};
const SHARED: Machine = Machine {
    runs: 5,
    names: 12,
    calls: 120,
    drift: 0.01,
};

/// What multiplies the time of a call, from the numbers of its name and of itself.
type Slowdown<'a> = &'a dyn Fn(usize, usize) -> f64;

fn normal(random: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.f64()).cos()
}

impl Machine {
    /// Calls scatter by 5%, and wander by 2% with a memory of five. One in fifty is a stall with
    /// a Pareto tail of infinite variance. The first is 20 times too slow, and the next few 30%.
    fn series(&self, random: &mut Rng, nanos: f64, slowdown: impl Fn(usize) -> f64) -> Series {
        let (mut series, mut wander) = (Series::default(), 0.02 * normal(random));
        for call in 0..self.calls {
            wander = 0.8 * wander + 0.012 * normal(random);
            let stall = match random.u32(..50) {
                0 => 2.0 / (1.0 - random.f64()).powf(1.0 / 1.5),
                _ => 1.0,
            };
            let warm_up = match call {
                0 => 20.0,
                _ => 1.0 + 0.3 * (call as f64 / -8.0).exp(),
            };
            let noise = (wander + 0.05 * normal(random)).exp() * stall * warm_up;
            series.add((nanos * noise * slowdown(call)) as u64);
        }
        series
    }

    fn side(&self, random: &mut Rng, slowdown: Slowdown<'_>) -> Side {
        let mut side = Side::default();
        self.add_runs(&mut side, random, slowdown);
        side
    }

    fn add_runs(&self, side: &mut Side, random: &mut Rng, slowdown: Slowdown<'_>) {
        for _ in 0..self.runs {
            let common = self.drift * normal(random);
            let entries = (0..self.names).map(|name| {
                let drift = (common + self.drift * normal(random)).exp();
                let nanos = 1e5 * (1 + name % 5) as f64 * drift;
                let series = self.series(random, nanos, |call| slowdown(name, call));
                Entry {
                    subject: Subject::Region(name.to_string().into()),
                    name: name.to_string(),
                    phase: Phase::Steady,
                    measures: vec![(
                        Measure::HostTime,
                        series.measured(Counted::Settled).unwrap(),
                    )],
                    own_times: vec![OwnTime::new(None, series.total())],
                }
            });
            side.add_run([entries.collect()].into_iter());
        }
    }

    fn gate(&self, seed: u64, slowdown: Slowdown<'_>) -> Diff {
        let random = &mut Rng::with_seed(seed);
        Diff::of(
            self.side(random, &|_, _| 1.0),
            self.side(random, slowdown),
            false,
        )
        .fail_above(0.05)
    }
}

fn holds_its_rates(machine: Machine) {
    let passes = |&seed: &u64| machine.gate(seed, &|_, _| 1.0).gate() == Some(Gate::Passed);
    // One slower name is the hardest case: it is the gate's only chance.
    let catches = |&seed: &u64| {
        let slower = seed as usize % 5 + 5;
        let diff = machine.gate(seed, &|name, _| if name == slower { 1.1 } else { 1.0 });
        diff.failures().any(|it| it.name == slower.to_string())
    };
    let passed = (0..PAIRS).filter(passes).count() as u64;
    let caught = (PAIRS..2 * PAIRS).filter(catches).count() as u64;
    println!("of {PAIRS}: {passed} passed, {caught} caught; {machine:?}");
    assert!(passed >= PAIRS * 95 / 100 && caught >= PAIRS * 99 / 100);
}

#[test]
fn the_gate_holds_its_rates_with_one_run_a_side() {
    holds_its_rates(QUIET);
}

#[test]
fn the_gate_holds_its_rates_with_runs_that_drift() {
    holds_its_rates(SHARED);
}

#[test]
fn a_slowdown_of_every_name_is_not_taken_for_drift() {
    for machine in [QUIET, SHARED] {
        let diff = machine.gate(0, &|_, _| 1.1);
        assert!(diff.failures().count() > machine.names * 2 / 3, "{diff}");
    }
}

#[test]
fn a_slowdown_of_a_few_calls_is_seen_in_the_mean() {
    let machine = Machine {
        names: 1,
        calls: 20_000,
        ..QUIET
    };
    let diff = machine.gate(0, &|_, call| if call % 20 == 0 { 6.0 } else { 1.0 });
    let rise = diff.failures().next().unwrap().relative().unwrap();
    assert!((0.2..0.3).contains(&rise), "{diff}");
}

#[test]
fn wild_drift_leaves_the_gate_undecided_rather_than_failed() {
    let machine = Machine {
        drift: 0.08,
        ..SHARED
    };
    for seed in 0..10 {
        let diff = machine.gate(seed, &|_, _| 1.0);
        assert_ne!(diff.gate(), Some(Gate::Failed), "{diff}");
        assert!(diff.undecided().count() > 0, "{diff}");
    }
}

#[test]
fn runs_that_other_jobs_slowed_neither_stop_a_pass_nor_hide_a_slowdown() {
    let gate = |seed, factor: f64| {
        let (random, machine) = (&mut Rng::with_seed(seed), Machine { runs: 1, ..SHARED });
        let mut side = |factors: [f64; 5]| {
            let mut side = Side::default();
            (factors.iter()).for_each(|&it| machine.add_runs(&mut side, random, &|_, _| it));
            side
        };
        let before = side([1.0, 1.0, 1.0, 1.3, 1.0]);
        let after = side([1.0, 1.4, 1.0, 1.3, 1.0].map(|it| it * factor));
        Diff::of(before, after, false).fail_above(0.05).gate()
    };
    for seed in 0..5 {
        assert_eq!(gate(seed, 1.0), Some(Gate::Passed));
        assert_ne!(gate(seed, 1.1), Some(Gate::Passed));
    }
}

#[test]
fn few_calls_need_several_runs() {
    let once = Machine { calls: 3, ..QUIET };
    let diff = once.gate(0, &|_, _| 3.0);
    assert!(
        diff.changes()
            .iter()
            .all(|it| it.verdict == Verdict::TooFew)
    );
    assert!(diff.to_string().contains("too few samples"));
    let often = Machine { runs: 8, ..once };
    assert!(often.gate(0, &|_, _| 3.0).failures().count() > 0);
}
