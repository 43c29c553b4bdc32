//! Decides whether the gaps in a run's GPU work are real idle time.

use rocprof_core::Accumulator;
use rocprof_core::model::Loss;
use rocprof_core::text::count;
use rocprof_profile::Run;

/// One id in this many may be missing, as streams run out of order at the ends of a window.
const TOLERATED_SHARE: u64 = 100;

/// The dispatch ids of a run. Vendors number dispatches consecutively.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DispatchIds(Accumulator);

impl DispatchIds {
    /// An id of 0 means unknown.
    pub(crate) fn add(&mut self, id: u64) {
        if id > 0 {
            self.0.add(id);
        }
    }

    fn gaps(&self, unfinished: u64) -> Option<String> {
        let ids = Some(self.0).filter(|ids| ids.count() > 0)?;
        let (first, last) = (ids.min(), ids.max());
        let expected = last - first + 1;
        let missing = expected.saturating_sub(ids.count() + unfinished);
        (missing > expected / TOLERATED_SHARE).then(|| {
            let [missing, first, last] = [missing, first, last].map(count);
            format!("{missing} of the dispatch ids from {first} to {last} are missing")
        })
    }
}

/// Why the gaps in `run` may not be idle time, or `None` if they are.
pub(crate) fn unreliable_reason(run: &Run, ids: Option<DispatchIds>) -> Option<String> {
    let (conclusion, totals) = (&run.conclusion, &run.totals);
    let losses = &conclusion.losses;
    let reason = if conclusion.is_filtered {
        "a filter or a selection left out some of the GPU's work"
    } else if losses[Loss::GpuRecords] > 0 || losses[Loss::Unwritten] > 0 {
        "some of the GPU's records were lost"
    } else if !conclusion.damage.is_empty() {
        "the input is damaged"
    } else if let Some(gaps) = ids.and_then(|ids| ids.gaps(totals.unfinished_launches)) {
        return Some(gaps);
    } else if is_serialised(run) {
        "counters or thread trace made kernels run one at a time"
    } else {
        return None;
    };
    Some(reason.into())
}

pub(crate) fn is_serialised(run: &Run) -> bool {
    run.totals.counted_dispatches > 0 || run.totals.thread_traces > 0
}
