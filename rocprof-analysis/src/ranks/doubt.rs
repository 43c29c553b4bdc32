//! Decides whether a comparison that found no straggler could have found one.

use std::fmt;

use super::{Rank, Spread};

/// Ranks differ in a region if the slowest spends this share of its host time more there.
const SHARE_OF_HOST_TIME: f64 = 0.05;

/// Why a straggler may have gone unnoticed. It displays as a clause.
#[derive(Clone, Debug)]
pub enum Doubt {
    /// Nothing that the ranks do is known to be waiting.
    NoCollectives,
    /// The ranks' times differ in this region, which may be work or waiting.
    Unexplained(Spread),
    /// Only totals were compared.
    NoSteps,
    /// The collectives are on the GPU, which an overhead budget traced only in part.
    Sampled,
    /// The others lose this share of their time to a few ranks, as they can in a healthy job.
    Uneven(f64),
    /// Too many MPI messages could not be matched.
    Unmatched,
}

impl Doubt {
    /// `spreads` has the largest first.
    pub(super) fn of(
        ranks: &[&Rank],
        spreads: &[Spread],
        has_steps: bool,
        is_sampled: bool,
    ) -> Option<Self> {
        let most =
            |test: fn(&Rank) -> bool| ranks.iter().filter(|it| test(it)).count() * 2 > ranks.len();
        // Collectives on the GPU show all waiting, wherever the hosts spend it.
        if !most(|rank| !rank.gpu_wait.is_zero()) {
            if !most(|rank| !rank.host_wait.is_zero()) {
                return Some(Self::NoCollectives);
            }
            let host_time = ranks.iter().map(|it| it.host_work + it.host_wait).max()?;
            let largest = spreads.iter().find(|it| !it.on_gpu);
            let limit = host_time.mul_f64(SHARE_OF_HOST_TIME);
            if let Some(spread) = largest.filter(|it| it.max - it.median > limit) {
                return Some(Self::Unexplained(spread.clone()));
            }
        } else if is_sampled {
            return Some(Self::Sampled);
        }
        (!has_steps).then_some(Self::NoSteps)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCollectives => f.write_str(
                "no collective was recorded, so a rank's waiting can look like work. Mark the \
                 parts of a step, or the calls that communicate",
            ),
            Self::Unexplained(spread) => write!(
                f,
                "the ranks differ in {}, where waiting cannot be told from work",
                spread.subject()
            ),
            Self::Sampled => f.write_str(
                "the ranks traced different steps, so their waiting on the GPU was not compared",
            ),
            Self::Uneven(share) => write!(
                f,
                "the ranks lose {:.1}% of their time to the slowest, which uneven cores or data can cause",
                100.0 * share
            ),
            Self::Unmatched => f.write_str("too few of the MPI messages could be matched"),
            Self::NoSteps => f.write_str(
                "the ranks were not compared step by step, and totals hide a delay that moves \
                 between them",
            ),
        }
    }
}
