//! Finds the ranks that delay the others, and where they lose the time.

use std::time::Duration;

use rocprof_core::{Id, Interner};
use rocprof_profile::{Accuracy, By, ShortNames};

use super::workload::{Part, PartId, Side, Sum, Workload};
use super::{Rank, Spread};
use crate::histogram::median;

/// A straggler's lag must exceed this share of the median rank's work and waiting.
const SHARE_OF_BUSY: f64 = 0.05;
/// It must also exceed this share of the run.
const SHARE_OF_RUN: f64 = 0.01;
/// It must also exceed this many median absolute deviations: six standard deviations.
pub(super) const DEVIATIONS: f64 = 9.0;
/// With fewer ranks the deviation is unreliable, so [`ERRORS`] applies too.
const FEW_RANKS: usize = 8;
/// The lag must then exceed this many standard errors of a rank's total.
const ERRORS: f64 = 4.0;
/// A lag from totals replaces one from single steps if it is this many times as large.
const MUCH_MORE: f64 = 1.25;

/// A rank that delays the others. It displays as a sentence.
#[derive(Clone, Debug)]
pub struct Straggler {
    /// Its [label](Rank::label).
    pub rank: String,
    /// How much less it waits than the median rank. Without collectives, how much more it works.
    pub lag: Duration,
    /// Whether the others were seen to wait for it.
    pub is_waited_for: bool,
    /// The region, or else the kernel, in which it most exceeds the median. `max` and `max_rank`
    /// describe this rank. `None` if nothing that was recorded explains the lag.
    pub cause: Option<Spread>,
    /// The ordinary region in which the others' hosts wait, if that is known.
    pub waits_in: Option<String>,
    /// If the delay moves from rank to rank, the others that it strikes. `lag` and `cause` then
    /// describe whichever rank is late in each step.
    pub other_ranks: Vec<String>,
    /// How many steps were compared, if the ranks have steps.
    pub steps: Option<u64>,
    /// How many of them it delayed, if it was found step by step. `lag` and `cause` cover those.
    pub delayed_steps: Option<u64>,
}

/// A rank, with the nanoseconds of each of its parts.
pub(super) struct ComparedRank<'a> {
    pub(super) rank: &'a Rank,
    pub(super) workload: &'a Workload,
    /// The length of the time that is compared.
    pub(super) nanos: u64,
    pub(super) parts: &'a [(PartId, f64)],
}

pub(super) fn duration(nanos: f64) -> Duration {
    Duration::from_nanos(nanos as u64)
}

/// The spread of each of `parts`, in their order. A rank without a part spent no time in it.
pub(super) fn spreads(ranks: &[ComparedRank<'_>], parts: &Interner<PartId, Part>) -> Vec<Spread> {
    let mut columns = vec![Vec::new(); parts.len()];
    for compared in ranks {
        for &(part, nanos) in compared.parts {
            columns[part.index()].push((nanos, compared.rank));
        }
    }
    let kernels = parts.iter().filter(|(part, ())| part.by == By::Kernel);
    let short_names = ShortNames::new(kernels.map(|(part, ())| &*part.name));
    let spread = |(part, mut column): (&Part, Vec<(f64, &Rank)>)| {
        column.sort_by(|a, b| a.0.total_cmp(&b.0));
        let absent = ranks.len() - column.len();
        let nth = |position: usize| position.checked_sub(absent).and_then(|it| column.get(it));
        let time = |position| duration(nth(position).map_or(0.0, |it| it.0));
        let last = ranks.len() - 1;
        Spread {
            by: part.by,
            name: part.name.clone(),
            short_name: (part.by == By::Kernel).then(|| short_names.get(&part.name).into()),
            on_gpu: part.on_gpu,
            min: time(0),
            median: time(last / 2),
            max: time(last),
            max_rank: nth(last).map(|it| it.1.label.clone()).unwrap_or_default(),
        }
    };
    parts
        .iter()
        .map(|(part, ())| part)
        .zip(columns)
        .map(spread)
        .collect()
}

/// The stragglers, the worst first. `spreads` is in the order of the parts' ids.
pub(super) fn find(ranks: &[ComparedRank<'_>], spreads: &[Spread]) -> Vec<Straggler> {
    let sides: [fn(&Workload) -> &Side; 2] = [|it| &it.gpu, |it| &it.host];
    let waits = |side: &fn(&Workload) -> &Side| {
        let waiting = ranks.iter().filter(|it| side(it.workload).wait.nanos > 0.0);
        waiting.count() * 2 > ranks.len()
    };
    let by_waiting = sides.iter().any(waits);
    let [on_gpu, on_host] =
        sides.map(|side| (!by_waiting || waits(&side)).then_some((side, by_waiting)));
    // Tracing a rank's step makes it late, and so shortens the very waits that are recorded.
    let on_gpu = match ranks.iter().map(|it| it.workload.accuracy).max() {
        None | Some(Accuracy::Exact) => on_gpu,
        Some(Accuracy::Estimate) => Some((sides[0], false)),
        Some(_) => None,
    };
    let tried = on_gpu.into_iter().chain(on_host);
    let found = tried.map(|(side, by_waiting)| find_on(side, by_waiting, ranks, spreads));
    let worst = found.max_by_key(|found| found.first().map(|it| it.lag));
    worst.unwrap_or_default()
}

fn find_on(
    side: fn(&Workload) -> &Side,
    by_waiting: bool,
    ranks: &[ComparedRank<'_>],
    spreads: &[Spread],
) -> Vec<Straggler> {
    // A rank without collectives cannot delay the others.
    let ranks = ranks.iter().map(|it| (it, side(it.workload)));
    let ranks: Vec<_> = ranks
        .filter(|it| !by_waiting || it.1.wait.nanos > 0.0)
        .collect();
    let usual = |of: &dyn Fn(&Side) -> f64| median(ranks.iter().map(|it| of(it.1)));
    let lateness = |side: &Side| match by_waiting {
        true => Sum {
            nanos: -side.wait.nanos,
            ..side.wait
        },
        false => side.work,
    };
    let middle = usual(&|side| lateness(side).nanos);
    let run = median(ranks.iter().map(|it| it.0.nanos as f64));
    let error = usual(&|side| lateness(side).variance).sqrt();
    let is_small = ranks.len() < FEW_RANKS;
    let thresholds = [
        SHARE_OF_BUSY * usual(&|side| side.work.nanos + side.wait.nanos),
        SHARE_OF_RUN * run,
        DEVIATIONS * usual(&|side| (lateness(side).nanos - middle).abs()),
        if is_small { ERRORS * error } else { 0.0 },
    ];
    let threshold = thresholds.into_iter().fold(0.0, f64::max);
    let first_wait = -usual(&|side| -side.first_wait);

    let judge = |&(compared, side): &(&ComparedRank<'_>, &Side)| {
        let lag = Some(lateness(side).nanos - middle).filter(|&lag| lag > threshold)?;
        let cause = cause(compared, lag, spreads);
        let only_began_late = by_waiting && lag - (first_wait - side.first_wait) <= threshold;
        (cause.is_some() || !only_began_late).then(|| Straggler {
            rank: compared.rank.label.clone(),
            lag: duration(lag),
            is_waited_for: by_waiting,
            cause,
            waits_in: None,
            other_ranks: Vec::new(),
            steps: None,
            delayed_steps: None,
        })
    };
    let mut stragglers: Vec<_> = ranks.iter().filter_map(judge).collect();
    stragglers.sort_by_key(|it| std::cmp::Reverse(it.lag));
    stragglers
}

/// Joins the stragglers that totals show with those that single steps show, the worst first.
pub(super) fn join(mut by_totals: Vec<Straggler>, mut by_steps: Vec<Straggler>) -> Vec<Straggler> {
    // Totals also see kernels' names, and the steps in which the lag is small.
    let mean_lag = |it: &Straggler| it.lag.as_secs_f64() / it.steps.unwrap_or(1) as f64;
    let says_more = |total: &Straggler, step: &Straggler| {
        step.other_ranks.is_empty()
            && (total.is_waited_for && mean_lag(total) > MUCH_MORE * mean_lag(step)
                || total.cause.is_some() && step.cause.is_none())
    };
    by_steps
        .retain(|step| !(by_totals.iter()).any(|it| it.rank == step.rank && says_more(it, step)));
    // A rank that seems to work longer may be waiting for one that the steps show.
    by_totals.retain(|total| {
        let is_same =
            |it: &Straggler| it.rank == total.rank || it.other_ranks.contains(&total.rank);
        let is_wait = |it: &Straggler| {
            let cause = total.cause.as_ref().filter(|cause| !cause.on_gpu);
            cause.is_some_and(|cause| it.waits_in.as_ref() == Some(&cause.name))
        };
        !by_steps.iter().any(|it| is_same(it) || is_wait(it))
    });
    by_totals.append(&mut by_steps);
    by_totals.sort_by(|a, b| mean_lag(b).total_cmp(&mean_lag(a)));
    by_totals
}

/// GPU time is checked first, because a slow GPU also slows the region that waits for it.
pub(super) fn cause(compared: &ComparedRank<'_>, lag: f64, spreads: &[Spread]) -> Option<Spread> {
    let excess =
        |&&(part, nanos): &&(PartId, f64)| nanos - spreads[part.index()].median.as_nanos() as f64;
    let kinds = [(By::Region, true), (By::Kernel, true), (By::Region, false)];
    kinds.into_iter().find_map(|kind| {
        let is_of_kind = |&&(part, _): &&(PartId, f64)| {
            let spread = &spreads[part.index()];
            (spread.by, spread.on_gpu) == kind
        };
        let parts = compared.parts.iter().filter(is_of_kind);
        let in_all: f64 = parts.clone().map(|it| excess(&it).max(0.0)).sum();
        let &(part, nanos) = parts.max_by(|a, b| excess(a).total_cmp(&excess(b)))?;
        (in_all >= lag / 2.0).then(|| Spread {
            max: duration(nanos),
            max_rank: compared.rank.label.clone(),
            ..spreads[part.index()].clone()
        })
    })
}
