//! The finding about a GPU that waits for PyTorch's `DataLoader`.

use rocprof_core::text::count;

use super::gaps::repeated;
use super::{Finding, Kind};
use crate::analysis::Analysis;
use crate::sheet::Cell;
use crate::sweep::paths::PathId;

const DATA_LOADER: Kind = Kind {
    key: "data_loader",
    title: "The loader starves the GPU",
    advice: "Give the DataLoader more workers (num_workers), or prepare the samples ahead of time.",
    threshold: 5,
};

/// How PyTorch names each wait for a batch. The name of the loader's iterator follows.
const LOADER: &str = "enumerate(DataLoader)#";
const WITHOUT_WORKERS: &str = "_SingleProcessDataLoaderIter";

impl Analysis<'_> {
    /// Whether a path is a wait for a batch, or is inside one.
    pub(super) fn is_in_loader(&self, id: PathId) -> bool {
        let paths = &self.tallies.paths;
        (paths.ancestry(id)).any(|outer| paths[outer].name.starts_with(LOADER))
    }

    pub(crate) fn starved_by_loader(&self) -> Vec<Finding> {
        let host_work = self.tallies.costs.host_work.iter();
        let waits = repeated(host_work.filter(|&(&id, _)| self.is_in_loader(id)));
        let mut findings = self.by_region(
            |_| &DATA_LOADER,
            &waits,
            |sum| {
                let (idle, mean) = (self.of_span(sum.total()), Cell::Nanos(sum.nanos().mean()));
                vec![
                    format!("The GPU was idle while the program waited for a batch, for {idle}."),
                    format!("That is {} gaps of {mean} on average.", count(sum.count())),
                ]
            },
        );
        for finding in &mut findings {
            if finding.subject.contains(WITHOUT_WORKERS) {
                let cause = "The loader has no workers, so the thread that trains also loads.";
                finding.evidence.push(cause.into());
            }
        }
        findings
    }
}
