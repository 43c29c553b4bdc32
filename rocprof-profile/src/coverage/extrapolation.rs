//! Estimates the work that a sampled profile did not trace.
//!
//! Work in the first window counts once, because start-up is in it. Work in later windows also
//! stands for the untraced calls of the path that launched it. Tracing slows a program down, so
//! calls are counted where there are any, and not time.

use std::ops::AddAssign;
use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Event, Region, RegionPath, SiteKind};

use super::Coverage;

/// Nothing is estimated from less than this fraction of one call.
const LEAST_TRACED: f64 = 1e-4;

/// How well a total of GPU work is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Accuracy {
    /// All of the work was traced.
    #[default]
    Exact,
    /// The work of untraced calls is estimated from that of traced ones.
    Estimate,
    /// The work of some untraced calls is missing, as no such call was traced after start-up.
    Partial,
}

impl Accuracy {
    /// Its name in JSON and CSV, which must stay the same if the variant is renamed.
    #[doc(hidden)]
    pub const fn key(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Estimate => "estimate",
            Self::Partial => "partial",
        }
    }

    /// What a table puts before such a total.
    #[doc(hidden)]
    pub const fn sign(self) -> &'static str {
        match self {
            Self::Exact => "",
            Self::Estimate => "~",
            Self::Partial => ">",
        }
    }

    /// What the signs mean, in a table whose least accurate total is like this.
    #[doc(hidden)]
    pub const fn legend(self) -> Option<&'static str> {
        match self {
            Self::Exact => None,
            Self::Estimate => Some("~ marks a total that is estimated from the traced calls"),
            Self::Partial => Some(
                "~ marks a total that is estimated from the traced calls, and > one that lacks \
                 work, because no such call was traced after start-up",
            ),
        }
    }
}

/// An estimate of untraced kernels or copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Untraced {
    /// How many there were.
    pub count: u64,
    /// Their time.
    pub nanos: u64,
    /// That of a total which includes them.
    pub accuracy: Accuracy,
}

impl Untraced {
    /// Work that cannot be estimated.
    pub const UNKNOWN: Self = Self {
        count: 0,
        nanos: 0,
        accuracy: Accuracy::Partial,
    };

    /// What `count` pieces of traced work, of `nanos` in all, stand for at one of the [`Factors`].
    pub fn estimate(count: u64, nanos: u64, factor: f64) -> Self {
        Self {
            count: (count as f64 * factor).round() as u64,
            nanos: (nanos as f64 * factor).round() as u64,
            accuracy: match factor > 0.0 {
                true => Accuracy::Estimate,
                false => Accuracy::Exact,
            },
        }
    }
}

impl AddAssign for Untraced {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.nanos = self.nanos.saturating_add(other.nanos);
        self.accuracy = self.accuracy.max(other.accuracy);
    }
}

/// The calls of one path after the first window. A partly traced call counts by its fractions.
#[derive(Clone, Copy, Debug, Default)]
struct Calls {
    traced: f64,
    untraced: f64,
    /// How many were not wholly traced.
    incomplete: u64,
    /// The time of those that were, or `None` if none was.
    whole_nanos: Option<u64>,
}

impl Calls {
    /// How many untraced calls each traced one stands for.
    fn factor(&self) -> Option<f64> {
        match self.untraced > 0.0 {
            true => (self.traced >= LEAST_TRACED).then(|| self.untraced / self.traced),
            false => Some(0.0),
        }
    }
}

/// Counts the traced and the untraced calls of one run.
#[derive(Debug, Default)]
pub struct Extrapolation {
    paths: AddressMap<RegionPath, Calls>,
    step_marks: Calls,
}

impl Extrapolation {
    /// Takes account of any event, which `coverage` must have recorded. Those before the first
    /// switch of tracing may be left out.
    pub fn record(&mut self, event: Event<'_>, coverage: &Coverage) {
        match event {
            // A framework's operators scale with the program's region around them.
            Event::End(region) if region.path.site.kind.is_framework() => {}
            Event::End(region) => self.region(region, coverage),
            Event::Mark(mark) if mark.site.kind == SiteKind::Step => {
                // The mark ends its step, and a window may begin at the same moment.
                let time = mark.time.nanos();
                let [_, traced, untraced] = coverage.split(&(time.saturating_sub(1)..time));
                self.step_marks.traced += traced as f64;
                self.step_marks.untraced += untraced as f64;
            }
            _ => {}
        }
    }

    fn region(&mut self, region: &Region, coverage: &Coverage) {
        let start = region.start.nanos();
        let end = region.end.nanos().max(start.saturating_add(1));
        let [start_up, traced, untraced] = coverage.split(&(start..end));
        if traced + untraced == 0 {
            return;
        }
        let nanos = (start_up + traced + untraced) as f64;
        let path = region.path.without_operators().unwrap_or(&region.path);
        let calls = self.paths.get_or_insert_with(path, Calls::default);
        calls.traced += traced as f64 / nanos;
        calls.untraced += untraced as f64 / nanos;
        match untraced {
            0 => calls.whole_nanos = Some(traced.saturating_add(calls.whole_nanos.unwrap_or(0))),
            _ => calls.incomplete += 1,
        }
    }

    /// The factors, once the run has concluded.
    pub fn finish(self, coverage: &Coverage) -> Factors {
        let [_, traced, untraced] = coverage.split(&coverage.span);
        let nanos = (traced + untraced).max(1) as f64;
        let run = Calls {
            traced: traced as f64 / nanos,
            untraced: untraced as f64 / nanos,
            ..Calls::default()
        };
        let by_time = run.factor();
        // Without marks, the step is the region whose whole calls fill most of the windows.
        let longest = (self.paths.iter().map(|(_, calls)| calls))
            .max_by_key(|it| (it.whole_nanos, it.incomplete));
        let steps = match self.step_marks.traced > 0.0 {
            true => Some(&self.step_marks),
            false => longest.filter(|it| it.whole_nanos > Some(traced / 2)),
        };
        let outside = steps.and_then(Calls::factor).or(by_time);
        let both = outside.zip(by_time.filter(|&factor| factor > 0.0));
        Factors {
            slowdown: both.map_or(1.0, |(by_steps, by_time)| by_steps / by_time),
            outside,
            paths: self.paths,
        }
    }
}

/// How much untraced work each piece of traced work after the first window stands for.
#[derive(Debug)]
pub struct Factors {
    paths: AddressMap<RegionPath, Calls>,
    /// The factor of the run as a whole.
    outside: Option<f64>,
    /// A traced step's time over an untraced one's.
    slowdown: f64,
}

impl Factors {
    /// The factor of work that `path` launched, or `None` if none of its later calls was traced.
    pub fn of(&self, path: Option<&Arc<RegionPath>>) -> Option<f64> {
        match path.and_then(|path| self.paths.get(path.without_operators()?)) {
            Some(calls) if calls.whole_nanos.is_some() => calls.factor(),
            // Its calls are longer than the windows, so their fractions are shares of time.
            Some(calls) => Some(calls.factor()? * self.slowdown),
            None => self.outside,
        }
    }

    /// Whether `path` has untraced calls whose work cannot be estimated.
    pub fn is_unknown(&self, path: Option<&Arc<RegionPath>>) -> bool {
        let path = path.and_then(RegionPath::without_operators);
        path.is_none_or(|path| self.paths.get(path).is_some()) && self.of(path).is_none()
    }

    /// Each path with calls that were not wholly traced, and their number.
    pub fn incomplete_calls(&self) -> impl Iterator<Item = (&Arc<RegionPath>, u64)> {
        let counts = self.paths.iter().map(|(path, it)| (path, it.incomplete));
        counts.filter(|&(_, count)| count > 0)
    }
}
