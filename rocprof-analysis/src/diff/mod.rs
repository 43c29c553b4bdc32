//! Compares two sets of runs, with their noise taken into account.

mod code;
mod compare;
mod faults;
mod gate;
mod noise;
mod phases;
mod recorder;
mod role;
mod scaling;
mod series;
mod side;
mod steps;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;

use rocprof_core::Error;
use rocprof_profile::{By, Profile};

pub use self::gate::Gate;
use self::recorder::OwnTime;
pub use self::role::Role;
use self::scaling::Growth;
pub use self::scaling::Scaling;
use self::side::Side;
use self::steps::StepSummary;
use crate::{StepOptions, Straggler};

/// What changed between two profiles. It displays as tables for a terminal.
///
/// Each profile may hold several runs, each of any number of ranks.
///
/// ```no_run
/// use rocprof_analysis::{Diff, Gate};
/// use rocprof_profile::Profile;
///
/// let (before, after) = (Profile::open(["main/"])?, Profile::open(["branch/"])?);
/// let diff = Diff::new(&before, &after, &Default::default())?.fail_above(0.05);
/// assert_eq!(diff.gate(), Some(Gate::Passed), "{diff}");
/// # Ok::<(), rocprof_profile::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Diff {
    changes: Vec<Change>,
    /// For each side, how many processes each of its runs has.
    runs: [Vec<usize>; 2],
    steps: [Option<StepSummary>; 2],
    notes: Vec<String>,
    /// What is wrong with the runs themselves. Any of it prevents a pass.
    faults: Vec<String>,
    /// The ranks that delay the others, before and after.
    stragglers: [Vec<Straggler>; 2],
    /// If the two sides have jobs of different sizes.
    growth: Option<Growth>,
    only: Option<By>,
    limit: Option<f64>,
}

/// One measure of one region or kernel, before and after.
#[derive(Clone, Debug)]
pub struct Change {
    /// [`By::Region`] or [`By::Kernel`].
    pub by: By,
    /// Its name. Kernels with the same name are distinguished by a suffix in brackets.
    pub name: String,
    /// A kernel's symbol: the later one, if the builds differ.
    pub symbol: Option<Arc<str>>,
    /// What is compared.
    pub measure: Measure,
    /// The calls in an average run, before and after. For a counter, the dispatches counted.
    pub calls: [f64; 2],
    /// The value of one call before: nanoseconds, or a counter's value for one dispatch.
    pub before: Option<f64>,
    /// The value after.
    pub after: Option<f64>,
    /// The relative rise that chance alone could cause. `None` with too few samples.
    pub noise: Option<f64>,
    /// Whether it changed.
    pub verdict: Verdict,
    /// Whether it is a cause, a wait or start-up.
    pub role: Role,
    /// Whether it can fail a gate: a time on both sides that is neither start-up nor very small.
    pub is_gated: bool,
    /// Whether it is outside the steady state, and no part of what the gate must compare.
    is_set_aside: bool,
    /// The relative rise of the mean, if a few calls made it far greater than the typical call's.
    stall_rise: Option<f64>,
    /// With enough runs, the relative rise between the faster of them, and its uncertainty.
    undisturbed_rise: Option<(f64, f64)>,
    /// Where the time of an average run went, before and after. Each moment is in one row only.
    own_times: [Vec<OwnTime>; 2],
}

/// What a [`Change`] measures.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Measure {
    /// A region's time from its start to its end.
    HostTime,
    /// A kernel's time, or that of the kernels launched in a region or in those nested in it.
    GpuTime,
    /// The hardware counter of this name.
    Counter(Arc<str>),
}

/// Whether a [`Change`] is significant, and in which direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// It rose by more than its noise. For a time: it is slower.
    Higher,
    /// It fell by more than its noise.
    Lower,
    /// Any change is within its noise.
    Same,
    /// There are too few calls, and too few runs, to know its noise.
    TooFew,
    /// Only the later side has it.
    New,
    /// Only the earlier side has it.
    Vanished,
}

impl Change {
    /// The rise as a share of the value before: 0.1 for 10% more.
    pub fn relative(&self) -> Option<f64> {
        let (before, after) = (self.before?, self.after?);
        (before != 0.0).then(|| (after - before) / before.abs())
    }

    fn is_paired(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }

    fn fails(&self, limit: f64) -> bool {
        self.is_gated && self.verdict == Verdict::Higher && self.relative() > Some(limit)
    }

    /// It does not fail, but was measured too noisily to rule out a rise above the limit.
    fn is_undecided(&self, limit: f64) -> bool {
        let (rise, noise) = (self.relative().unwrap_or(0.0), self.noise);
        // The noise allows for every row being tested. Half of it bounds one row's rise well enough.
        let is_unclear = |noise: f64| rise > limit || rise + noise / 2.0 > 2.0 * limit;
        let is_clear = |(rise, spread): (f64, f64)| rise <= limit && spread <= limit;
        let is_unclear =
            noise.is_none_or(is_unclear) && !self.undisturbed_rise.is_some_and(is_clear);
        let is_unclear = is_unclear || self.stall_rise.is_some();
        self.is_gated && !self.fails(limit) && is_unclear
    }

    /// It was shown not to have risen by more than the limit.
    fn is_cleared(&self, limit: f64) -> bool {
        self.is_gated && !self.fails(limit) && !self.is_undecided(limit)
    }

    /// The sort key: significant changes first, and then by size.
    fn importance(&self) -> (bool, f64) {
        let [before, after] = [self.before, self.after].map(Option::unwrap_or_default);
        let amount = match self.measure {
            Measure::Counter(_) => (after - before).abs() / before.abs().max(after.abs()).max(1e-9),
            _ => (after - before).abs() * self.calls[0].max(self.calls[1]),
        };
        let is_real = !matches!(self.verdict, Verdict::Same | Verdict::TooFew);
        (is_real, amount)
    }
}

impl Diff {
    /// Reads both profiles. It is an error if one has neither a region nor a kernel.
    pub fn new(before: &Profile, after: &Profile, steps: &StepOptions) -> Result<Self, Error> {
        let read = |profile: &Profile| match Side::read(profile, steps)? {
            side if side.runs.is_empty() => {
                let reason = "it has no finished region and no kernel to compare";
                Err(Error::invalid(reason).about(profile.path()))
            }
            side => Ok(side),
        };
        let is_steady_only = steps.step.is_some() || steps.warm_up.is_some();
        let sides = [read(before)?, read(after)?];
        let growth = match sides.each_ref().map(Side::job_size) {
            [Some(old), Some(new)] if old != new => {
                Growth::of([(old, &before.summary()?), (new, &after.summary()?)])
            }
            _ => None,
        };
        let [before, after] = sides;
        Ok(Self {
            growth,
            ..Self::of(before, after, is_steady_only)
        })
    }

    fn of(before: Side, after: Side, is_steady_only: bool) -> Self {
        let mut changes = compare::changes(&before, &after, is_steady_only);
        let stragglers = [&before, &after].map(|side| &*side.stragglers);
        changes.iter_mut().for_each(|it| it.find_role(stragglers));
        changes.sort_by(|a, b| {
            let ((a_is_real, a_amount), (b_is_real, b_amount)) = (a.importance(), b.importance());
            let by_importance = b_is_real
                .cmp(&a_is_real)
                .then(a.role.cmp(&b.role))
                .then(b_amount.total_cmp(&a_amount));
            let key = |it: &Change| (it.by == By::Kernel, it.name.clone(), it.measure.clone());
            let total = |it: &Change| it.before.unwrap_or(0.0) * it.calls[0];
            let by_size = by_importance.then(total(b).total_cmp(&total(a)));
            by_size.then_with(|| key(a).cmp(&key(b)))
        });
        let sides = [("before", &before), ("after", &after)].into_iter();
        let faults = sides.flat_map(|(title, side)| {
            (side.faults.iter()).map(move |fault| format!("{title}: {fault}"))
        });
        let mut faults = Vec::from_iter(faults.chain(faults::hangs(&before, &after)));
        if !is_steady_only {
            faults.extend(faults::gross_start_up(&before, &after, &changes));
        }
        Self {
            changes,
            faults,
            notes: text::notes(&before, &after),
            steps: [before.steps, after.steps],
            stragglers: [before.stragglers, after.stragglers],
            runs: [before.runs, after.runs],
            growth: None,
            only: None,
            limit: None,
        }
    }

    /// Keeps only the regions, or only the kernels, and shows all of them on a terminal.
    #[must_use]
    pub fn only(mut self, by: By) -> Self {
        self.changes.retain(|change| change.by == by);
        self.only = Some(by);
        self
    }

    /// Says how the problem grew between jobs of different sizes, which is otherwise guessed.
    #[must_use]
    pub fn with_scaling(mut self, scaling: Scaling) -> Self {
        self.growth
            .iter_mut()
            .for_each(|it| it.given = Some(scaling));
        self
    }

    /// How each region and kernel scales, if the sides have jobs of different sizes.
    pub fn scaling_json(&self) -> Option<serde_json::Value> {
        self.growth.as_ref().map(Growth::json)
    }

    /// Adds a gate: a time fails if it rises by more than `share` and more than its noise.
    #[must_use]
    pub fn fail_above(self, share: f64) -> Self {
        let limit = Some(share);
        Self { limit, ..self }
    }

    /// Everything that was compared: significant changes first, and then by size.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// What fails the gate, if there is one.
    pub fn failures(&self) -> impl Iterator<Item = &Change> {
        (self.changes.iter()).filter(|it| self.limit.is_some_and(|limit| it.fails(limit)))
    }

    /// What has too few samples, or too much noise, for the gate to decide.
    pub fn undecided(&self) -> impl Iterator<Item = &Change> {
        (self.changes.iter()).filter(|it| self.limit.is_some_and(|limit| it.is_undecided(limit)))
    }

    /// How many runs there are, before and after.
    pub fn runs(&self) -> [usize; 2] {
        self.runs.each_ref().map(Vec::len)
    }

    /// The nanoseconds before the steady state, for each side that has one.
    pub fn start_up_nanos(&self) -> [Option<u64>; 2] {
        (self.steps.each_ref()).map(|it| Some(it.as_ref()?.start_up_nanos as u64))
    }

    /// Notes on missing data, and on what weakens the comparison.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
