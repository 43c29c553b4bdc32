//! The kernels that a marked program launched outside any region.

use std::cmp::Reverse;

use rocprof_core::Accumulator;
use rocprof_core::text::{self, plural};

use super::notes::thread_title;
use super::{By, Summary};

const LISTED_THREADS: usize = 3;

impl Summary {
    fn has_only_operators(&self) -> bool {
        self.regions.is_empty() && !self.rows(By::Operator).is_empty()
    }

    /// How much work has no region, and which threads launched it. `None` if there is no such
    /// work, or if the program has no regions at all.
    #[doc(hidden)]
    pub fn note_on_work_outside_regions(&self) -> Option<String> {
        let threads = self.runs.iter().flat_map(|it| it.outside_regions.values());
        let mut threads = Vec::from_iter(threads);
        if threads.is_empty() || self.totals.regions == 0 || self.has_only_operators() {
            return None;
        }
        threads.sort_by_key(|(_, durations)| Reverse(durations.total()));
        let mut all = Accumulator::default();
        threads.iter().for_each(|(_, durations)| all += durations);
        let time = |durations: &Accumulator| text::nanos(durations.total() as f64);
        let traced = self.kernels.iter().map(|it| it.durations.total());
        let kernel_nanos: u128 = traced.map(|it| it.as_nanos()).sum();
        let percent = 100.0 * all.total() as f64 / kernel_nanos.max(1) as f64;

        let listed = threads.iter().take(LISTED_THREADS);
        let listed = listed.map(|(thread, it)| format!("{} by {}", time(it), thread_title(thread)));
        let mut listed = Vec::from_iter(listed);
        if threads.len() > LISTED_THREADS {
            let more = plural((threads.len() - LISTED_THREADS) as u64, "other thread");
            listed.push(format!("the rest by {more}"));
        }
        Some(format!(
            "{} launched outside any region, with {percent:.1}% of kernel time: {}",
            plural(all.count(), "kernel"),
            listed.join(", ")
        ))
    }
}
