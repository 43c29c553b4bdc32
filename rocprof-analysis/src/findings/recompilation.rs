//! The finding about `torch.compile` compiling a function again after the warm-up.

use rocprof_core::Error;
use rocprof_core::model::{Argument, Value};
use rocprof_core::text::{OneLine, plural};

use super::{Finding, Kind, NAME_LIMIT};
use crate::analysis::Analysis;
use crate::sheet::Cell;
use crate::sweep::paths::PathId;
use crate::tail::{Tail, start_offset};

const RECOMPILATION: Kind = Kind {
    key: "recompilation",
    title: "Recompilation in the steady state",
    advice: "TORCH_LOGS=recompiles says what changed. Pad the sizes that vary, or mark them dynamic.",
    threshold: 0,
};
/// Without steps, all that is known of the warm-up is that it has the first.
const REPEATED: Kind = Kind {
    title: "Repeated recompilation",
    ..RECOMPILATION
};

/// How the hooks for PyTorch name each compilation of a function after its first.
const REGION: &str = "torch.compile (recompile)";

impl Analysis<'_> {
    pub(crate) fn recompilations(&self) -> Result<Vec<Finding>, Error> {
        let paths = &self.tallies.paths;
        let is_late = |&id: &PathId| {
            &*paths[id].name == REGION && RECOMPILATION.is_significant(paths[id].later.total(), 0)
        };
        let late = paths.ids().filter(is_late);
        let tails = self.tails(late.map(|id| (id, paths[id].later.clone())).collect())?;
        Ok(Vec::from_iter(
            tails.iter().map(|(_, tail)| self.recompilation(tail)),
        ))
    }

    fn recompilation(&self, tail: &Tail) -> Finding {
        let (cost, times) = (
            tail.durations.total(),
            plural(tail.durations.count(), "time"),
        );
        let total = Cell::Nanos(cost);
        let mut evidence = vec![format!(
            "PyTorch compiled a function again {times}, for {total} in all."
        )];
        evidence.extend(tail.slowest.iter().map(|instance| {
            let function = match Argument::find(&instance.region.arguments, "function") {
                Some(Value::Text(function)) => function,
                _ => "A function",
            };
            let [time, start] = [instance.nanos(), start_offset(&instance.region)].map(Cell::Nanos);
            format!(
                "{} took {time}, {start} into the run.",
                OneLine::cut(function, NAME_LIMIT)
            )
        }));
        let per_step = self.per_host_step(cost);
        Finding {
            kind: per_step.map_or(&REPEATED, |_| &RECOMPILATION),
            subject: tail.title.clone(),
            cost,
            per_step,
            evidence,
        }
    }
}
