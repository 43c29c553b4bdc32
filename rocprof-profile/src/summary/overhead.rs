//! What recording cost a run: measured by an overhead budget, or estimated from its events.

use std::fmt;
use std::time::Duration;

use rocprof_core::model::saturating_nanos;
use rocprof_core::text;

use super::{Run, Totals};
use crate::selection::SELECTION_NOTICE;

/// The nanoseconds that recording adds to a program's thread. `docs/performance.md` has the
/// measurements behind them.
struct UnitCosts {
    /// How the back end's description begins.
    backend: &'static str,
    /// A launch of a kernel, a copy or a graph.
    launch: u64,
    /// Each kernel of a graph's replay.
    graph_kernel: u64,
    /// A replay that is traced as a whole.
    whole_graph: u64,
    call: u64,
}

const REGION_NANOS: u64 = 30;
/// Even in a tight loop of launches, tracing them takes only 1/`LAUNCH_PART` of the time.
const LAUNCH_PART: u64 = 4;
const UNIT_COSTS: [UnitCosts; 2] = [
    // On an H100. The first two lie between their costs in a tight loop and in whole models.
    UnitCosts {
        backend: "CUPTI ",
        launch: 3500,
        graph_kernel: 1300,
        whole_graph: 12_000,
        call: 910,
    },
    // The SDK's share and ours, over a simulated runtime. The SDK treats every dispatch alike.
    UnitCosts {
        backend: "rocprofiler-sdk ",
        launch: 930,
        graph_kernel: 930,
        whole_graph: 0,
        call: 0,
    },
];

impl UnitCosts {
    fn of(&self, totals: &Totals, span_nanos: u64) -> u64 {
        let parts = [
            (totals.regions, REGION_NANOS),
            (totals.graph_kernels, self.graph_kernel),
            (totals.whole_graphs, self.whole_graph),
            (totals.calls, self.call),
        ];
        let costs = parts.map(|(count, nanos)| count.saturating_mul(nanos));
        let launches = (totals.launches.saturating_mul(self.launch)).min(span_nanos / LAUNCH_PART);
        costs.into_iter().fold(launches, u64::saturating_add)
    }
}

/// What recording cost one run. It displays as a sentence.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunOverhead {
    /// The time that was added to the program's threads.
    pub cost: Duration,
    /// How long the program ran meanwhile, `cost` included.
    pub span: Duration,
    /// Whether `cost` comes from comparing traced and untraced steps. If not, it is an estimate.
    pub is_measured: bool,
    /// The overhead budget, as a share of the run.
    pub budget: Option<f64>,
}

impl RunOverhead {
    /// The cost as a share of the time that the program would have taken without it.
    pub fn share(&self) -> f64 {
        let unprofiled = self.span.saturating_sub(self.cost);
        self.cost.as_secs_f64() / unprofiled.as_secs_f64().max(f64::MIN_POSITIVE)
    }
}

impl fmt::Display for RunOverhead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cost, percent) = (saturating_nanos(self.cost) as f64, 100.0 * self.share());
        write!(f, "Overhead: {} (+{percent:.1}%), ", text::nanos(cost))?;
        f.write_str(match (self.is_measured, self.budget) {
            (true, _) => "measured from traced and untraced steps",
            (false, Some(_)) => "estimated while recording",
            (false, None) => "estimated from the numbers of launches and regions",
        })?;
        match self.budget {
            Some(budget) => write!(f, ", under a budget of {}%.", (1e4 * budget).round() / 1e2),
            None => f.write_str("."),
        }
    }
}

impl Run {
    /// What tracing the GPU cost. `None` if that is not known, as for another profiler's file.
    pub fn overhead(&self) -> Option<RunOverhead> {
        let known = self.conclusion.overhead.map(|it| RunOverhead {
            cost: it.cost,
            span: it.span,
            is_measured: it.is_measured,
            budget: Some(it.budget),
        });
        known
            .or_else(|| self.estimated_overhead())
            .filter(|it| it.cost < it.span)
    }

    fn estimated_overhead(&self) -> Option<RunOverhead> {
        let (conclusion, totals) = (&self.conclusion, &self.totals);
        let mut notices = conclusion.notices.iter();
        let lacks_events = conclusion.starts_late
            || conclusion.is_filtered
            || notices.any(|it| it.starts_with(SELECTION_NOTICE));
        // Each of these costs far more than tracing does, by an amount that the events do not show.
        let costly = totals.counted_dispatches + totals.thread_traces;
        if lacks_events || costly > 0 || totals.pc_samples > 0 || totals.launches == 0 {
            return None;
        }
        let (backend, span_nanos) = (&self.process().gpu_backend, self.coverage.recorded_nanos());
        let costs = UNIT_COSTS
            .iter()
            .find(|it| backend.starts_with(it.backend))?;
        Some(RunOverhead {
            cost: Duration::from_nanos(costs.of(totals, span_nanos)),
            span: Duration::from_nanos(span_nanos),
            is_measured: false,
            budget: None,
        })
    }
}
