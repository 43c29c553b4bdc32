//! Findings about ranks that delay the others, and about time in MPI.

use rocprof_core::model::saturating_nanos;
use rocprof_core::text::plural;

use super::{Finding, Kind};
use crate::sheet::Cell;
use crate::{MpiJob, Ranks, Straggler};

const STRAGGLER: Kind = Kind {
    key: "straggler",
    title: "Straggler",
    advice: "Give this rank less work there, or check its host and its GPU.",
    // The comparison of ranks applies its own thresholds.
    threshold: 0,
};

const TIME_IN_MPI: Kind = Kind {
    key: "time_in_mpi",
    title: "Time in MPI",
    advice: "If load balance is the lower figure, share the work more evenly. If not, send fewer and \
        larger messages, or overlap them with work.",
    // Below 80%, the POP centre counts an efficiency as poor.
    threshold: 20,
};

/// A straggler's finding has the same time, with its cause.
pub(crate) fn time_in_mpi(ranks: &Ranks) -> Vec<Finding> {
    let finding = |job: &MpiJob| {
        let lost_percent = 100.0 * (1.0 - job.efficiency()?.parallel());
        let (call, cost) = job.largest_call()?;
        (lost_percent > TIME_IN_MPI.threshold as f64 && cost >= super::MIN_COST).then(|| Finding {
            kind: &TIME_IN_MPI,
            subject: call.to_owned(),
            cost,
            per_step: ranks
                .steps
                .and_then(|it| cost.checked_div(it * job.ranks.len() as u64)),
            evidence: job.headlines(),
        })
    };
    ranks
        .mpi
        .iter()
        .filter(|_| ranks.stragglers.is_empty())
        .filter_map(finding)
        .collect()
}

pub(crate) fn stragglers(ranks: &Ranks) -> Vec<Finding> {
    let others = ranks.all.len().saturating_sub(ranks.stragglers.len()) as u64;
    let finding = |straggler: &Straggler| {
        let lag = saturating_nanos(straggler.lag);
        let (each, who) = (Cell::Nanos(lag), plural(others, "other rank"));
        Finding {
            kind: &STRAGGLER,
            subject: match straggler.other_ranks.len() {
                0 => straggler.rank.clone(),
                more => format!("{} and {}", straggler.rank, plural(more as u64, "other")),
            },
            cost: lag.saturating_mul(others),
            per_step: straggler.steps.and_then(|steps| lag.checked_div(steps)),
            evidence: vec![
                format!("{straggler}."),
                format!("In all, that costs {each} on each of {who}."),
            ],
        }
    };
    ranks.stragglers.iter().map(finding).collect()
}
