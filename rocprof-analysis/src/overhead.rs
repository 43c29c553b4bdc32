//! How much of the judged time the tracing itself added, and which findings that could explain.

use rocprof_core::model::saturating_nanos;

use crate::analysis::Analysis;
use crate::sweep::paths::PathId;

/// A finding mentions the overhead if that is at least 1/`NOTABLE_PART` of its time at stake.
const NOTABLE_PART: u64 = 4;

/// The time that tracing added to the host's threads, summed over the runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JudgedOverhead {
    pub(crate) nanos: u64,
    pub(crate) is_measured: bool,
}

impl JudgedOverhead {
    pub(crate) fn source(self) -> &'static str {
        match self.is_measured {
            true => "measured",
            false => "estimated",
        }
    }
}

impl Analysis<'_> {
    /// `None` if no run's overhead is known.
    pub(crate) fn judged_overhead(&self) -> Option<JudgedOverhead> {
        let runs = self
            .summary
            .runs()
            .iter()
            .zip(&self.tallies.judged_dispatches);
        let of_runs = runs.enumerate().filter_map(|(index, (run, &judged))| {
            let sample = self.sample(index);
            let compared = sample.and_then(|it| it.step_nanos.zip(it.steps));
            let (nanos, is_measured) = match compared {
                // Traced steps that are no slower show only that the machine's speed varies.
                Some(([traced, untraced], steps)) if traced > untraced => {
                    ((traced - untraced).saturating_mul(steps), true)
                }
                _ => {
                    let share = judged as f64 / run.totals.dispatches.max(1) as f64;
                    let cost = saturating_nanos(run.overhead()?.cost.mul_f64(share));
                    (cost, false)
                }
            };
            Some(JudgedOverhead { nanos, is_measured })
        });
        of_runs.reduce(|a, b| JudgedOverhead {
            nanos: a.nanos.saturating_add(b.nanos),
            is_measured: a.is_measured && b.is_measured,
        })
    }

    /// Says so, if tracing the launches of `subject` could explain a good part of `cost`.
    pub(crate) fn overhead_evidence(&self, subject: PathId, cost: u64) -> Option<String> {
        let (overhead, paths) = (self.judged_overhead()?, &self.tallies.paths);
        let kernels = |id: PathId| paths[id].work.kernels.count() as f64;
        let inside = (paths.ids()).filter(|&id| paths.ancestry(id).any(|outer| outer == subject));
        let share = inside.map(kernels).sum::<f64>() / paths.ids().map(kernels).sum::<f64>();
        let in_findings = (overhead.nanos).saturating_sub(self.tallies.costs.traced_replay_nanos);
        let nanos = (in_findings as f64 * share) as u64;
        if nanos < cost / NOTABLE_PART {
            return None;
        }
        let totals = self.summary.totals();
        let remedy = match () {
            () if totals.graph_kernels > totals.dispatches / 2 && totals.whole_graphs == 0 => {
                "Set the option `graphs` to trace replays as wholes, which costs far less."
            }
            () if self.is_sampled() => "Untraced steps do not pay that.",
            () => "Set the option `overhead` to measure steps with and without tracing.",
        };
        let part = match nanos < cost {
            true => format!("{:.0}%", 100.0 * nanos as f64 / cost as f64),
            false => "all".into(),
        };
        let (time, source) = (self.time(nanos), overhead.source());
        Some(format!(
            "Tracing could explain {part} of this: it adds {time} to these launches ({source}). {remedy}"
        ))
    }
}
