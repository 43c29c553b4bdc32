//! Numbers each kernel's runs in the order of their launches, whatever order they finish in.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::Kernel;

/// Launch ids grow with time, but threads' buffers are read one after another. So a launch is
/// numbered only once its own or a later one's work has come: all before it are known by then.
#[derive(Debug, Default)]
pub(super) struct Runs {
    unnumbered: BTreeMap<u64, Arc<Kernel>>,
    numbered: HashMap<u64, u64>,
    /// By symbol and code object. On NVIDIA, a kernel's id at its launch is not that of its run.
    counts: HashMap<(Arc<str>, Option<u64>), u64>,
}

impl Runs {
    pub(super) fn launched(&mut self, launch: u64, kernel: Arc<Kernel>) {
        self.unnumbered.insert(launch, kernel);
    }

    pub(super) fn withdraw(&mut self, launch: u64) {
        self.unnumbered.remove(&launch);
        self.numbered.remove(&launch);
    }

    /// The number of a run that has finished, from 1. A kernel that was not known at its launch, as
    /// a graph's is not on NVIDIA, gets the next.
    pub(super) fn finished(&mut self, launch: Option<u64>, kernel: &Kernel) -> u64 {
        while let Some(earlier) = self
            .unnumbered
            .first_entry()
            .filter(|it| Some(*it.key()) <= launch)
        {
            let (id, kernel) = earlier.remove_entry();
            let number = self.count(&kernel);
            self.numbered.insert(id, number);
        }
        let number = launch.and_then(|id| self.numbered.remove(&id));
        number.unwrap_or_else(|| self.count(kernel))
    }

    fn count(&mut self, kernel: &Kernel) -> u64 {
        let code_object = kernel.code_object.as_ref().map(|it| it.id);
        let count = self.counts.entry((Arc::clone(&kernel.symbol), code_object));
        let count = count.or_default();
        *count += 1;
        *count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_follow_their_launches_and_skip_those_that_were_withdrawn() {
        let (mut runs, kernel) = (Runs::default(), Arc::new(Kernel::default()));
        let graph = 3;
        for launch in [5, 1, 4, 2] {
            runs.launched(launch, Arc::clone(&kernel));
        }
        runs.withdraw(2);
        let numbers = [graph, graph, 5, 4, 1].map(|id| runs.finished(Some(id), &kernel));
        assert_eq!(numbers, [2, 3, 5, 4, 1]);
    }
}
