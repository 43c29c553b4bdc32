//! What the answer about memory cannot know.

use rocprof_core::model::{Allocator, Conclusion, Loss};
use rocprof_core::text::{OneLine, plural};
use rocprof_profile::Run;

use super::pool::Pool;
use super::{Followed, Memory};

pub(super) fn has_lost_records(conclusion: &Conclusion) -> bool {
    let losses = [
        Loss::GpuRecords,
        Loss::Unwritten,
        Loss::NoMemory,
        Loss::Unrecovered,
    ];
    losses.iter().any(|&loss| conclusion.losses[loss] > 0) || !conclusion.damage.is_empty()
}

impl Memory {
    /// The limits of this answer.
    pub(crate) fn own_notes(&self) -> Vec<String> {
        let mut notes: Vec<(String, Vec<&Followed>)> = Vec::new();
        for process in self.processes.iter().filter(|it| !it.pools.is_empty()) {
            for note in process.notes() {
                match notes.iter_mut().rev().take(16).find(|it| it.0 == note) {
                    Some((_, processes)) => processes.push(process),
                    None => notes.push((note, vec![process])),
                }
            }
        }
        let whose = |(note, processes): (String, Vec<&Followed>)| match processes[..] {
            _ if self.processes.len() == 1 => note,
            [only] => format!("{}: {note}", OneLine::new(&only.run.title())),
            _ => format!("{} processes: {note}", processes.len()),
        };
        let regions = "only what the selected regions allocated is listed, but each peak is that \
                       of the whole device";
        let regions = (self.selects_regions && !self.is_empty()).then(|| regions.into());
        notes.into_iter().map(whose).chain(regions).collect()
    }

    /// Those, and the notes on the input.
    pub(crate) fn notes(&self) -> Vec<String> {
        let runs: Vec<_> = self.processes.iter().map(|it| it.run.clone()).collect();
        [self.own_notes(), Run::notes_of(&runs)].concat()
    }
}

impl Followed {
    fn notes(&self) -> Vec<String> {
        let any = |holds: fn(&Pool) -> bool| self.pools.iter().any(holds);
        let conclusion = &self.run.conclusion;
        let mismatches: u64 = self.pools.iter().map(|pool| pool.mismatches).sum();
        let has_vendors = any(|pool| pool.source.allocator == Allocator::Vendor);
        let notes = [
            (
                self.has_gaps,
                "memory is not recorded during pauses or between an overhead budget's windows, so \
                 the peak may have been higher then"
                    .into(),
            ),
            (
                any(|pool| pool.has_forgotten),
                "a block that was allocated before such a time may have been freed in it, so it \
                 counts for no region afterwards. Record without pauses or a budget to follow it"
                    .into(),
            ),
            (
                conclusion.starts_late,
                "the profile's beginning is missing, and so are the allocations made then".into(),
            ),
            (
                has_lost_records(conclusion),
                "records were lost, so an allocation or a free may be missing".into(),
            ),
            (
                mismatches > 0,
                format!(
                    "{} did not add up to PyTorch's totals, so others are missing or out of \
                     order: the totals are PyTorch's own, but the holders may be wrong",
                    plural(mismatches, "memory operation")
                ),
            ),
            (
                has_vendors && self.unknown_frees > 0,
                format!(
                    "{} had no recorded allocation, so the driver's figures leave that memory out",
                    plural(self.unknown_frees, "free")
                ),
            ),
            (
                has_vendors && any(|pool| pool.source.allocator == Allocator::PyTorch),
                "the driver's figures include what PyTorch reserved, so do not add the two".into(),
            ),
            (
                has_vendors && any(|pool| pool.source.allocator == Allocator::Kokkos),
                "the driver's figures include Kokkos's views, so do not add the two".into(),
            ),
        ];
        let holding = notes.into_iter().filter(|(holds, _)| *holds);
        holding.map(|(_, note)| note).collect()
    }
}
