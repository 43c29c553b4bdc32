//! A simulated overhead budget, which traces a simulated program's steps in random windows.

use std::ops::Range;
use std::time::Duration;

use rocprof_core::model::{Overhead, TracingSwitch};

use crate::program::{Program, at};
use crate::support::Folder;

/// What a switch of tracing costs the untraced step beside it, in microseconds.
const SWITCH: u64 = 15_000;

/// The steps that are traced.
#[derive(Clone)]
pub(crate) struct Budget(Vec<Range<u64>>);

impl Budget {
    pub(crate) fn none() -> Self {
        Self::only_first(u64::MAX)
    }

    pub(crate) fn only_first(steps: u64) -> Self {
        Self(Vec::from_iter(Some(0..steps)))
    }

    /// Traces the first six steps, and then about one in twelve, in windows of these `lengths`.
    pub(crate) fn random(seed: u64, lengths: Range<u64>) -> Self {
        let (mut random, mut budget) = (fastrand::Rng::with_seed(seed), Self::only_first(6));
        while let Some(last) = budget.0.last().filter(|last| last.end < 5000) {
            let length = random.u64(lengths.clone());
            let start = last.end + random.u64(8 * length..15 * length);
            budget.0.push(start..start + length);
        }
        budget
    }

    pub(crate) fn traces(&self, step: u64) -> bool {
        self.0.iter().any(|window| window.contains(&step))
    }

    /// Runs step `number` in a region called `step`.
    pub(crate) fn step(&self, program: &mut Program, number: u64, work: impl FnOnce(&mut Program)) {
        let (is_traced, was_traced) = (self.traces(number), program.is_traced);
        if is_traced != was_traced {
            switch(program, is_traced);
        }
        let step = |program: &mut Program| {
            program.now += SWITCH * u64::from(was_traced && !is_traced);
            work(program);
            program.now += SWITCH * u64::from(!is_traced && self.traces(number + 1));
        };
        program.region_with("step", &[("number", number)], step);
    }
}

pub(crate) fn switch(program: &mut Program, is_on: bool) {
    program.is_traced = is_on;
    let switch = TracingSwitch::new(at(program.now), is_on);
    program.writer.tracing(switch);
    let mut overhead = Overhead::default();
    (overhead.budget, overhead.is_measured) = (0.02, true);
    overhead.span = Duration::from_micros(program.now);
    overhead.cost = overhead.span / 51;
    program.writer.overhead(overhead);
}

/// A folder with one program as `full.rocprof`, and under `budget` as `in.rocprof`.
pub(crate) fn full_and_sampled(budget: &Budget, program: impl Fn(&mut Program, &Budget)) -> Folder {
    let folder = Folder::new();
    for (name, budget) in [("full.rocprof", &Budget::none()), ("in.rocprof", budget)] {
        folder.write(name, Program::run(7, |it| program(it, budget)));
    }
    folder
}
