//! Compares the ranks step by step, which finds what totals hide: waiting in an ordinary region, a
//! delay that moves from rank to rank, and one that strikes only some steps.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rocprof_core::{Error, Id, Interner};
use rocprof_profile::By;
use rocprof_profile::sorter::Sorter;

use super::delays::{Delay, Excess, Step};
use super::inferred::InferredWaits;
use super::sampled;
use super::step_times::{Place, PlaceId, StepTimes};
use super::straggler::duration;
use super::{Spread, Straggler};

/// Delays with one cause are reported if they cost this share of the steps' time.
const SHARE_OF_RUN: f64 = 0.02;
/// They must also strike this many steps. Fewer are chance.
const MIN_DELAYED_STEPS: usize = 3;
/// A delay belongs to the ranks that are late in this share of the delayed steps. If there is none,
/// it moves.
const SHARE_OF_DELAYS: f64 = 0.75;

/// The steps of all ranks.
#[derive(Debug, Default)]
pub(super) struct Lockstep {
    places: Interner<PlaceId, Place>,
    /// Sorted by step and rank.
    steps: Sorter<StepTimes>,
}

/// The result of the comparison.
#[derive(Debug, Default)]
pub(super) struct Comparison {
    pub(super) steps: u64,
    pub(super) stragglers: Vec<Straggler>,
    pub(super) waits: InferredWaits,
}

impl Lockstep {
    /// Adds a rank, whose clock is `offset_nanos` behind the job's.
    pub(super) fn add(
        &mut self,
        rank: usize,
        offset_nanos: i64,
        places: Vec<Place>,
        steps: Vec<StepTimes>,
    ) -> Result<(), Error> {
        let ids = Vec::from_iter(places.into_iter().map(|it| self.places.intern(it, || ())));
        for (number, mut step) in (0..).zip(steps) {
            let stays = std::mem::take(&mut step.stays).into_iter().zip(&ids);
            for (mut stay, &id) in stays {
                if stay.left > 0 {
                    stay.entered = stay.entered.saturating_add_signed(offset_nanos);
                    stay.left = stay.left.saturating_add_signed(offset_nanos);
                }
                *step.stay_mut(id) = stay;
            }
            self.steps.push([number, rank as u64, 0, 0], &step)?;
        }
        Ok(())
    }

    /// `labels` names the ranks.
    pub(super) fn compare(
        self,
        labels: &[String],
        has_one_clock: bool,
    ) -> Result<Comparison, Error> {
        let (places, mut sorted) = (&self.places, self.steps.into_sorted()?);
        let mut by_cause = BTreeMap::<_, Vec<Delay>>::new();
        let (mut previous, mut steps, mut nanos) = (None, 0, 0.0);
        let mut waits = InferredWaits::new();
        while let Some([number, ..]) = sorted.next_key() {
            let mut ranks = Vec::with_capacity(labels.len());
            while let Some((_, times)) = sorted.pop_in_group(number)? {
                ranks.push(times);
            }
            if !sampled::are_alike(&ranks) {
                previous = None;
                continue;
            }
            let step = Step::new(number, ranks, places, has_one_clock);
            for delay in step.delays(previous.as_ref()) {
                let place = delay.cause.map(|it| places.key(it.place));
                let cause = place.and_then(|it| Some((it.region.as_deref()?, it.on_gpu)));
                by_cause.entry(cause).or_default().push(delay);
            }
            for of_place in step.waits.chunk_by(|a, b| a.0 == b.0) {
                if let Some(region) = places.key(of_place[0].0).region.clone() {
                    let sums = (waits.entry(region)).or_insert_with(|| vec![0.0; labels.len()]);
                    (of_place.iter()).for_each(|&(_, rank, nanos)| sums[rank] += nanos as f64);
                }
            }
            (steps, nanos) = (steps + 1, nanos + step.nanos());
            previous = Some(step);
        }

        let names = Names { labels, places };
        let groups = by_cause.values().flat_map(|delays| by_culprit(delays));
        let is_costly = |delays: &Vec<Delay>| {
            let lag: f64 = delays.iter().map(|it| it.lag).sum();
            delays.len() >= MIN_DELAYED_STEPS && lag >= SHARE_OF_RUN * nanos
        };
        let stragglers = groups.filter(is_costly);
        let stragglers = stragglers.map(|delays| names.straggler(&delays, steps));
        let stragglers = stragglers.collect();
        Ok(Comparison {
            steps,
            stragglers,
            waits,
        })
    }
}

/// The delays of each rank that is nearly always late, or else the worst delay of each step.
fn by_culprit(delays: &[Delay]) -> Vec<Vec<Delay>> {
    let steps = delays.chunk_by(|a, b| a.step == b.step);
    let worst = steps.filter_map(|all| all.iter().max_by(|a, b| a.lag.total_cmp(&b.lag)));
    let worst = Vec::from_iter(worst.copied());
    let mut by_rank = BTreeMap::<_, Vec<_>>::new();
    (delays.iter()).for_each(|&delay| by_rank.entry(delay.rank).or_default().push(delay));
    by_rank.retain(|_, own| own.len() as f64 >= SHARE_OF_DELAYS * worst.len() as f64);
    match by_rank.is_empty() {
        true => vec![worst],
        false => by_rank.into_values().collect(),
    }
}

struct Names<'a> {
    labels: &'a [String],
    places: &'a Interner<PlaceId, Place>,
}

impl Names<'_> {
    /// `delays` have one cause, and are not empty.
    fn straggler(&self, delays: &[Delay], steps: u64) -> Straggler {
        let mut lags = vec![0.0; self.labels.len()];
        let mut meetings = vec![0; self.places.len()];
        for delay in delays {
            lags[delay.rank] += delay.lag;
            delay.waits_in.inspect(|place| meetings[place.index()] += 1);
        }
        let ranks = BTreeSet::from_iter(delays.iter().map(|it| it.rank));
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_by_key(|&rank| Reverse(lags[rank] as u64));
        let ranks = Vec::from_iter(ranks.into_iter().map(|it| self.labels[it].clone()));
        let usual = (meetings.iter()).position(|&count| 2 * count > delays.len());
        Straggler {
            lag: duration(lags.iter().sum()),
            is_waited_for: true,
            cause: self.cause(delays, &ranks[0]),
            waits_in: usual.and_then(|it| self.places.key(PlaceId::from_index(it)).region.clone()),
            steps: Some(steps),
            delayed_steps: Some(delays.len() as u64),
            rank: ranks[0].clone(),
            other_ranks: ranks[1..].to_vec(),
        }
    }

    fn cause(&self, delays: &[Delay], rank: &str) -> Option<Spread> {
        let place = self.places.key(delays.first()?.cause?.place);
        let sum =
            |of: fn(Excess) -> f64| duration(delays.iter().filter_map(|it| it.cause).map(of).sum());
        Some(Spread {
            by: By::Region,
            name: place.region.clone()?,
            short_name: None,
            on_gpu: place.on_gpu,
            min: sum(|it| it.min),
            median: sum(|it| it.median),
            max: sum(|it| it.own),
            max_rank: rank.to_owned(),
        })
    }
}
