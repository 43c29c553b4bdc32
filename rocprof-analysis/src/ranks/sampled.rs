//! Makes the steps of ranks under an overhead budget comparable.
//!
//! Each rank traces other steps, and is slower in those. That must not pass for a delay.

use hashbrown::HashSet;
use rocprof_core::Accumulator;
use rocprof_profile::coverage::{Coverage, Exposure};

use super::Straggler;
use super::step_times::StepTimes;

/// Notes how each of a rank's `steps`, which lie between `boundaries`, was traced.
pub(super) fn mark(steps: &mut [StepTimes], boundaries: &[u64], coverage: &Coverage) {
    let mut traced_work = Accumulator::default();
    for (step, pair) in steps.iter_mut().zip(boundaries.windows(2)) {
        match coverage.exposure(&(pair[0]..pair[1])) {
            Exposure::Traced => traced_work.add(step.gpu_work),
            Exposure::Untraced => step.is_untraced = true,
            Exposure::Switching => step.is_switching = true,
        }
    }
    // Without any work, a host that waits for its own GPU would seem to wait for other ranks.
    let untraced = steps.iter_mut().filter(|step| step.is_untraced);
    untraced.for_each(|step| step.gpu_work = traced_work.mean());
}

/// Whether tracing slowed all ranks alike in one step.
pub(super) fn are_alike(ranks: &[StepTimes]) -> bool {
    let is_like_first = |it: &StepTimes| it.is_untraced == ranks[0].is_untraced;
    ranks.iter().all(|it| !it.is_switching && is_like_first(it))
}

/// A slow GPU shows as such in traced steps, and as the region that waits for it in the others.
pub(super) fn keep_one_for_each_rank(stragglers: &mut Vec<Straggler>) {
    let is_on_gpu = |it: &Straggler| it.cause.as_ref().is_some_and(|cause| cause.on_gpu);
    let on_gpu = stragglers.iter().filter(|it| is_on_gpu(it));
    let on_gpu: HashSet<_> = on_gpu.map(|it| it.rank.clone()).collect();
    let mut seen = HashSet::new();
    stragglers
        .retain(|it| (is_on_gpu(it) || !on_gpu.contains(&it.rank)) && seen.insert(it.rank.clone()));
}
