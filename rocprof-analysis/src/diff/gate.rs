//! Decides whether a comparison passes, fails, or cannot be judged.

use hashbrown::HashSet;
use rocprof_core::text::{self, OneLine};
use rocprof_profile::By;

use super::recorder::OwnTime;
use super::series::MIN_CALLS;
use super::{Change, Diff, Measure};

/// A pass needs more than this share of each side's time to have been compared.
const MIN_COMPARED: f64 = 0.5;
const NAME_LIMIT: usize = 80;

/// The result of a gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    /// Most of the time was compared, and did not get worse.
    Passed,
    /// A time rose by more than the limit and its noise.
    Failed,
    /// No failure was shown, but these reasons leave room for one.
    Undecided(Vec<String>),
}

impl Diff {
    /// The result of the gate, if there is one.
    pub fn gate(&self) -> Option<Gate> {
        let limit = self.limit?;
        if self.failures().next().is_some() {
            return Some(Gate::Failed);
        }
        let mut reasons = self.faults.clone();
        if self.changes.iter().any(|it| it.is_gated) {
            let doubts = |measure| Coverage::of(self, measure, limit).doubt(limit);
            reasons.extend(
                [Measure::HostTime, Measure::GpuTime]
                    .iter()
                    .flat_map(doubts),
            );
        } else {
            reasons.push("the two sides have no time in common to compare".into());
        }
        if reasons.is_empty() && !self.changes.iter().any(|it| it.is_cleared(limit)) {
            reasons.push(format!("every time has too few samples: {}", remedy()));
        }
        Some(match reasons.is_empty() {
            true => Gate::Passed,
            false => Gate::Undecided(reasons),
        })
    }

    /// Whether no process has more than one call, as with a region around the loop.
    fn happens_once(&self, change: &Change) -> bool {
        let processes = |side: usize| self.runs[side].iter().max().map_or(0.0, |&it| it as f64);
        change.is_paired() && (0..2).all(|side| change.calls[side] <= processes(side))
    }
}

fn remedy() -> String {
    format!("record {MIN_CALLS} calls or more, longer runs or more runs")
}

/// How much of the host's time, or of the GPU's, the gate has cleared.
///
/// Time is cleared by its own row, or by that of any region around it.
#[derive(Default)]
struct Coverage<'a> {
    clock: &'static str,
    /// Nanoseconds, before and after.
    whole: [f64; 2],
    /// The time that is not cleared, apart from what happens only once.
    unknown: [f64; 2],
    /// The row with the most of that time, and how much it has.
    most_unknown: Option<(f64, &'a Change)>,
    /// How much the time that is not cleared appears to have grown.
    growth: f64,
    /// The row with the most of that growth, and how much it has.
    most_growth: Option<(f64, &'a Change)>,
}

impl<'a> Coverage<'a> {
    fn of(diff: &'a Diff, measure: &Measure, limit: f64) -> Self {
        let rows = || (diff.changes.iter()).filter(|it| it.measure == *measure && !it.is_set_aside);
        let regions = rows().filter(|it| it.by == By::Region && it.is_cleared(limit));
        let regions: HashSet<&str> = regions.map(|it| &*it.name).collect();
        let is_exposed = |it: &&OwnTime| !it.within.iter().any(|name| regions.contains(&**name));

        let mut coverage = Self {
            clock: if *measure == Measure::HostTime {
                "host"
            } else {
                "GPU"
            },
            ..Self::default()
        };
        for row in rows() {
            let sides = row.own_times.each_ref();
            for (whole, times) in coverage.whole.iter_mut().zip(sides) {
                *whole += times.iter().map(|it| it.nanos).sum::<f64>();
            }
            if !row.is_cleared(limit) {
                let exposed = sides.map(|it| it.iter().filter(is_exposed).map(|it| it.nanos).sum());
                coverage.add_exposed(row, exposed, diff.happens_once(row));
            }
        }
        coverage
    }

    fn add_exposed(&mut self, row: &'a Change, [before, after]: [f64; 2], happens_once: bool) {
        let keep_greater = |most: &mut Option<(f64, &'a Change)>, nanos: f64| {
            if most.is_none_or(|(known, _)| nanos > known) {
                *most = Some((nanos, row));
            }
        };
        // The runs may differ in length, so totals are compared only for new and vanished names.
        let rise = row.stall_rise.or(row.relative());
        let growth = rise.map_or(after - before, |rise| after * rise / (1.0 + rise));
        self.growth += growth;
        keep_greater(&mut self.most_growth, growth);
        if !happens_once {
            self.unknown = [self.unknown[0] + before, self.unknown[1] + after];
            keep_greater(&mut self.most_unknown, before.max(after));
        }
    }

    /// Why this time cannot be said not to have risen by more than `limit`.
    fn doubt(&self, limit: f64) -> Option<String> {
        let clock = self.clock;
        let shares = [0, 1].map(|side| 1.0 - self.unknown[side] / self.whole[side].max(1.0));
        let compared = shares[0].min(shares[1]);
        if compared <= MIN_COMPARED {
            let (percent, cause) = (100.0 * compared, cause(self.most_unknown?.1));
            return Some(format!(
                "only {percent:.0}% of the {clock} time could be compared: {cause}"
            ));
        }
        let (_, row) = self.most_growth?;
        (self.growth > limit * (self.whole[1] - self.growth)).then(|| {
            let (growth, cause) = (text::nanos(self.growth), cause(row));
            format!("{clock} time that could not be judged grew by {growth}: {cause}")
        })
    }
}

/// Why a row is not cleared.
fn cause(row: &Change) -> String {
    let reason = match (row.before, row.after, row.noise) {
        (None, ..) => "is new".into(),
        (_, None, _) => "has vanished".into(),
        _ if row.stall_rise.is_some() => "has a few calls that are far slower than before".into(),
        (.., None) => format!("has too few samples: {}", remedy()),
        _ => "is too noisy: record longer runs or more runs".to_owned(),
    };
    format!(
        "{} {} {reason}",
        row.by.key(),
        OneLine::cut(&row.name, NAME_LIMIT)
    )
}
