//! Finds the stragglers of an MPI job, from the waiting that each rank is known to have caused.

use super::straggler::{self, ComparedRank, duration};
use super::{Doubt, Spread, Straggler};
use crate::MpiJob;

/// The others must lose this share of their time to a straggler. Cores and inputs differ by less.
const SHARE_OF_RUN: f64 = 0.2;
/// Less is enough if there is one such rank, and it is clearly slower, in all or in one region or kernel.
const EXPLAINED_SHARE: f64 = 0.05;
/// A late rank causes this many times as much waiting as the median rank.
const TIMES_MEDIAN: f64 = 3.0;
/// It also causes this share of what the worst one does.
const SHARE_OF_WORST: f64 = 0.25;
/// That is so if it takes this many times as long as the median rank.
const SLOWER: f64 = 1.5;
/// However the waiting is spread, a rank is late if one region or kernel takes it this many times as
/// long as the median rank, and the difference is this share of the run.
const FAR_SLOWER: f64 = 3.0;
const FAR_SLOWER_SHARE: f64 = 0.1;
/// If more than one rank in this many is late, and no region says why, the job is merely uneven.
const RANKS_FOR_ONE: usize = 8;
/// How many of the ranks that cause the most waiting are given their region.
const EXPLAINED_RANKS: usize = 16;

/// What the matched messages say.
#[derive(Debug, Default)]
pub(super) struct Verdict {
    pub(super) stragglers: Vec<Straggler>,
    pub(super) doubt: Option<Doubt>,
}

/// `ranks` are those that are whole, and `steps` the number that their times cover.
pub(super) fn judge(
    job: &mut MpiJob,
    ranks: &[ComparedRank<'_>],
    spreads: &[Spread],
    steps: Option<u64>,
) -> Verdict {
    let compared = |number: u32| ranks.iter().find(|it| it.rank.process.rank == Some(number));
    let others = job.ranks.len().saturating_sub(1).max(1) as f64;
    for index in job.culprits().into_iter().take(EXPLAINED_RANKS) {
        let rank = &mut job.ranks[index];
        let lag = rank.caused_nanos() as f64 / others;
        let cause = compared(rank.number).and_then(|it| straggler::cause(it, lag, spreads));
        rank.cause = cause.map(|it| it.subject());
    }

    let caused = Vec::from_iter(
        job.ranks
            .iter()
            .map(|it| it.caused_by_column.iter().map(|&it| it as f64).sum::<f64>()),
    );
    let (usual, worst) = (
        lower_median(&caused),
        caused.iter().copied().fold(0.0, f64::max),
    );
    let is_late =
        |&index: &usize| caused[index] > (TIMES_MEDIAN * usual).max(SHARE_OF_WORST * worst);
    let mut late = Vec::from_iter((0..caused.len()).filter(is_late));
    late.sort_by(|&a, &b| caused[b].total_cmp(&caused[a]));
    // Ranks that are late together share the blame for one delay.
    let lag =
        late.iter().map(|&it| caused[it] - usual).sum::<f64>() / (caused.len() - late.len()) as f64;
    let share = lag / job.columns.offset(job.columns.len()).max(1) as f64;

    let work = Vec::from_iter(job.ranks.iter().map(|it| it.useful_nanos() as f64));
    let usual_work = lower_median(&work);
    let are_few = late.len() <= (caused.len() / RANKS_FOR_ONE).max(1);
    let straggler = |&index: &usize| {
        let rank = compared(job.ranks[index].number)?;
        let cause = straggler::cause(rank, lag, spreads);
        let has_slow_part = cause.as_ref().is_some_and(|it| {
            it.max > it.median.mul_f64(SLOWER) && it.max - it.median > duration(lag / 2.0)
        });
        let is_slower = has_slow_part || work[index] > SLOWER * usual_work;
        let least = match is_slower && late.len() == 1 {
            true => EXPLAINED_SHARE,
            false => SHARE_OF_RUN,
        };
        let stands_out = has_slow_part || are_few && caused[index] >= worst / 2.0;
        (share > least && stands_out).then(|| waited_for(rank, lag, cause, steps))
    };
    let mut stragglers = Vec::from_iter(late.iter().filter_map(straggler));
    if stragglers.is_empty() {
        let culprits = job.culprits().into_iter().take(EXPLAINED_RANKS);
        stragglers.extend(
            culprits
                .filter(|&it| caused[it] > usual)
                .filter_map(|index| {
                    let rank = compared(job.ranks[index].number)?;
                    let cause = far_slower_part(rank, spreads)?;
                    Some(waited_for(rank, caused[index] / others, Some(cause), steps))
                }),
        );
    }
    let suspect = late.first().and_then(|&it| compared(job.ranks[it].number));
    Verdict {
        stragglers,
        doubt: suspect
            .filter(|_| share > EXPLAINED_SHARE)
            .map(|_| Doubt::Uneven(share)),
    }
}

fn far_slower_part(rank: &ComparedRank<'_>, spreads: &[Spread]) -> Option<Spread> {
    let least = FAR_SLOWER_SHARE * rank.nanos as f64;
    straggler::cause(rank, least, spreads)
        .filter(|it| it.max > it.median.mul_f64(FAR_SLOWER) && it.max - it.median > duration(least))
}

fn waited_for(
    rank: &ComparedRank<'_>,
    lag: f64,
    cause: Option<Spread>,
    steps: Option<u64>,
) -> Straggler {
    Straggler {
        rank: rank.rank.label.clone(),
        lag: duration(lag),
        is_waited_for: true,
        cause,
        waits_in: None,
        other_ranks: Vec::new(),
        steps,
        delayed_steps: None,
    }
}

/// Whether a delay that single steps show stands out from what any MPI job has.
pub(super) fn is_notable(straggler: &Straggler, run_nanos: f64) -> bool {
    let is_slower = |it: &Spread| it.max > it.median.mul_f64(SLOWER);
    // Noise, too, moves from rank to rank.
    let least = match straggler.other_ranks.is_empty() {
        true => EXPLAINED_SHARE,
        false => SHARE_OF_RUN,
    };
    straggler.cause.as_ref().is_some_and(is_slower)
        && straggler.lag.as_nanos() as f64 > least * run_nanos
}

fn lower_median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
        .get(values.len().saturating_sub(1) / 2)
        .copied()
        .unwrap_or(0.0)
}
