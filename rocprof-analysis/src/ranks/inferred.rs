//! Takes the waiting that single steps revealed out of the ranks' work.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_core::Interner;
use rocprof_profile::By;

use super::straggler::{self, ComparedRank};
use super::workload::{Part, PartId};
use super::{Spread, Straggler};

/// By region, the nanoseconds for which each rank was inferred to wait in it.
pub(super) type InferredWaits = BTreeMap<String, Vec<f64>>;

/// How long each of `ranks` waited for `stragglers` in ordinary regions, and the spreads without that
/// time. `None` if they wait in no such region.
pub(super) fn take_out(
    waits: &InferredWaits,
    stragglers: &[Straggler],
    ranks: &[ComparedRank<'_>],
    parts: &Interner<PartId, Part>,
) -> Option<(Vec<f64>, Vec<Spread>)> {
    let regions = BTreeSet::from_iter(stragglers.iter().filter_map(|it| it.waits_in.as_ref()));
    if regions.is_empty() {
        return None;
    }
    let mut times = Vec::from_iter(ranks.iter().map(|it| it.parts.to_vec()));
    let mut totals = vec![0.0; ranks.len()];
    for (region, waits) in regions.iter().filter_map(|&it| waits.get_key_value(it)) {
        let part = parts.get(&Part {
            by: By::Region,
            on_gpu: false,
            name: region.clone(),
        });
        let own = times.iter_mut().map(|times| {
            let found = times.iter_mut().find(|(id, _)| Some(*id) == part);
            found.map(|(_, nanos)| nanos)
        });
        let own = Vec::from_iter(own);
        let least = (own.iter().flatten()).fold(f64::MAX, |least, it| least.min(**it));
        for ((own, &wait), total) in own.into_iter().zip(waits).zip(&mut totals) {
            // A wait inside a traced call was never counted as work.
            let wait = own.as_ref().map_or(wait, |own| wait.min(**own - least));
            own.into_iter().for_each(|own| *own -= wait);
            *total += wait;
        }
    }
    let ranks = (ranks.iter().zip(&times)).map(|(rank, parts)| ComparedRank { parts, ..*rank });
    Some((totals, straggler::spreads(&Vec::from_iter(ranks), parts)))
}
