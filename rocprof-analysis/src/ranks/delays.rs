//! Compares the ranks within one step, to find who was waited for, where, and why.

use rocprof_core::{Id, Interner};

use super::step_times::{Place, PlaceId, StepTimes};
use super::straggler::DEVIATIONS;
use crate::histogram::median;

/// A rank delays a step if its lag exceeds this share of the step.
const SHARE_OF_STEP: f64 = 0.1;
/// Ranks meet in a place if they leave it this many times closer together than they entered.
const CONVERGENCE: u64 = 4;

/// One rank's delay of one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Delay {
    pub(super) step: u64,
    pub(super) rank: usize,
    pub(super) lag: f64,
    pub(super) cause: Option<Excess>,
    /// Where the others waited, if their hosts were seen to meet in an ordinary region.
    pub(super) waits_in: Option<PlaceId>,
}

/// A rank's time in a place, beside that of the others.
#[derive(Clone, Copy, Debug)]
pub(super) struct Excess {
    pub(super) place: PlaceId,
    pub(super) own: f64,
    pub(super) median: f64,
    pub(super) min: f64,
}

/// One step of every rank, on one clock.
#[derive(Debug)]
pub(super) struct Step<'a> {
    number: u64,
    places: &'a Interner<PlaceId, Place>,
    /// The inferred waits are taken out of the stays.
    ranks: Vec<StepTimes>,
    /// Each inferred wait's place, rank and nanoseconds.
    pub(super) waits: Vec<(PlaceId, usize, u64)>,
    /// The place with the most inferred waiting.
    meeting_place: Option<PlaceId>,
    /// The median and the least time in each place.
    usual: Vec<(f64, f64)>,
}

impl<'a> Step<'a> {
    pub(super) fn new(
        number: u64,
        ranks: Vec<StepTimes>,
        places: &'a Interner<PlaceId, Place>,
        has_one_clock: bool,
    ) -> Self {
        let mut step = Self {
            number,
            places,
            ranks,
            waits: Vec::new(),
            meeting_place: None,
            usual: Vec::new(),
        };
        if has_one_clock {
            let waits = step.place_ids().map(|it| (step.infer_waits(it), it));
            let longest = waits.max().filter(|&(nanos, _)| nanos > 0);
            step.meeting_place = longest.map(|(_, place)| place);
        }
        let usual = |place| {
            let times = step.ranks.iter().map(|it| it.stay(place).nanos as f64);
            (median(times.clone()), times.fold(f64::MAX, f64::min))
        };
        step.usual = step.place_ids().map(usual).collect();
        step
    }

    fn place_ids(&self) -> impl Iterator<Item = PlaceId> + Clone + use<> {
        (0..self.places.len()).map(PlaceId::from_index)
    }

    /// The median rank's time for the step.
    pub(super) fn nanos(&self) -> f64 {
        median(self.ranks.iter().map(|it| it.nanos as f64))
    }

    /// Ranks that enter a place apart and leave it together have waited there for the last one.
    /// Returns the longest such wait.
    fn infer_waits(&mut self, place: PlaceId) -> u64 {
        let stays = Vec::from_iter(self.ranks.iter().map(|it| it.stay(place)));
        let Some(last) = stays.iter().max_by_key(|it| it.entered) else {
            return 0;
        };
        let first_in = stays.iter().map(|it| it.entered).min().unwrap_or(0);
        let exits = stays.iter().map(|it| it.left);
        let exit_spread = exits.clone().max().unwrap_or(0) - exits.min().unwrap_or(0);
        if first_in == 0 || exit_spread >= (last.entered - first_in) / CONVERGENCE {
            return 0;
        }
        let mut longest = 0;
        for (rank, times) in self.ranks.iter_mut().enumerate() {
            let stay = times.stay_mut(place);
            let wait = stay.nanos.saturating_sub(last.nanos);
            stay.nanos -= wait;
            self.waits.push((place, rank, wait));
            longest = longest.max(wait);
        }
        longest
    }

    /// The ranks that delayed this step. The cause may lie at the end of the `previous` one.
    pub(super) fn delays(&self, previous: Option<&Self>) -> Vec<Delay> {
        let of =
            |wait: fn(&StepTimes) -> u64| self.lags(&Vec::from_iter(self.ranks.iter().map(wait)));
        let (on_gpu, on_host) = (of(|it| it.gpu_wait), of(|it| it.host_wait));
        // Hosts also leave together when each waits for its own busy GPU. That costs nothing.
        let idle = |it: &StepTimes| it.nanos.saturating_sub(it.gpu_work) as f64;
        let most_inferred = match self.ranks.iter().any(|it| it.gpu_wait > 0) {
            true => 0.0,
            false => median(self.ranks.iter().map(idle)),
        };
        let mut inferred = vec![0_u64; self.ranks.len()];
        for &(_, rank, nanos) in &self.waits {
            inferred[rank] = inferred[rank].saturating_add(nanos);
        }
        let inferred = self.lags(&inferred);
        let least = SHARE_OF_STEP * self.nanos();
        let delay = |rank: usize| {
            let named = on_gpu[rank].max(on_host[rank]);
            let lag = named.max(inferred[rank].min(most_inferred));
            (lag > least).then(|| Delay {
                step: self.number,
                rank,
                lag,
                cause: (self.cause(rank, lag)).or_else(|| previous?.cause(rank, lag)),
                waits_in: self.meeting_place.filter(|_| inferred[rank] >= lag / 2.0),
            })
        };
        (0..self.ranks.len()).filter_map(delay).collect()
    }

    /// How much less each rank waited than the median rank, or 0 if that is within their scatter.
    fn lags(&self, waits: &[u64]) -> Vec<f64> {
        let lateness = waits.iter().map(|&wait| -(wait as f64));
        let middle = median(lateness.clone());
        let scatter = median(lateness.clone().map(|it| (it - middle).abs()));
        let lags = lateness.map(|it| Some(it - middle).filter(|&lag| lag > DEVIATIONS * scatter));
        lags.map(Option::unwrap_or_default).collect()
    }

    /// GPU time is checked first, because a slow GPU also slows the region that waits for it.
    fn cause(&self, rank: usize, lag: f64) -> Option<Excess> {
        let excess = |place: PlaceId| {
            let (median, min) = self.usual[place.index()];
            let own = self.ranks[rank].stay(place).nanos as f64;
            Excess {
                place,
                own,
                median,
                min,
            }
        };
        let size = |it: &Excess| (it.own - it.median).max(0.0);
        [true, false].into_iter().find_map(|on_gpu| {
            let places = (self.place_ids()).filter(|&it| self.places.key(it).on_gpu == on_gpu);
            let all: f64 = places.clone().map(|it| size(&excess(it))).sum();
            let largest = places
                .map(excess)
                .max_by(|a, b| size(a).total_cmp(&size(b)));
            largest.filter(|_| all >= lag / 2.0)
        })
    }
}
