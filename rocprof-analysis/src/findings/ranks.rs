//! Findings about ranks that delay the others.

use rocprof_core::model::saturating_nanos;
use rocprof_core::text::plural;

use super::{Finding, Kind};
use crate::sheet::Cell;
use crate::{Ranks, Straggler};

const STRAGGLER: Kind = Kind {
    key: "straggler",
    title: "Straggler",
    advice: "Give this rank less work there, or check its host and its GPU.",
    // The comparison of ranks applies its own thresholds.
    threshold: 0,
};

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
