//! Counts what an export leaves out.

use std::fmt;

use rocprof_core::model::{Allocator, Event, ExhaustiveEvent as Kind};
use rocprof_core::text;

/// Things of one kind that an export left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Omission {
    /// What they are, such as `plot points`.
    pub what: &'static str,
    /// How many there are.
    pub count: u64,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, text::count(self.count))
    }
}

/// What an exporter has left out so far.
#[derive(Debug, Default)]
pub(crate) struct Omissions(Vec<Omission>);

impl Omissions {
    pub(super) fn add(&mut self, what: &'static str, count: usize) {
        let count = count as u64;
        if count == 0 {
            return;
        }
        match self.0.iter_mut().find(|known| known.what == what) {
            Some(known) => known.count += count,
            None => self.0.push(Omission { what, count }),
        }
    }

    /// Counts an event that the format cannot hold, unless other events imply it.
    pub(super) fn add_event(&mut self, event: Event<'_>) {
        let what = match event.exhaustive() {
            Kind::End(_) => "regions",
            Kind::Leave(_) => "polls and entered contexts",
            Kind::Mark(_) => "marks",
            Kind::Plot(_) => "plot points",
            Kind::Dispatch(_) => "kernels",
            Kind::DeviceCounters(_) => "samples of device counters",
            Kind::Sample(_) => "records of PC samples",
            Kind::Piece(_) => "pieces of thread traces and their code",
            Kind::Transfer(_) => "copies",
            Kind::Call(_) => "API calls",
            Kind::Allocation(it) if it.allocator() == Allocator::PyTorch => {
                "operations of PyTorch's allocator"
            }
            Kind::Allocation(it) if it.allocator() == Allocator::Kokkos => {
                "allocations of Kokkos's views"
            }
            Kind::Allocation(_) => "memory operations",
            Kind::Pause(_) => "pauses",
            Kind::Tracing(_) => "switches of GPU tracing",
            Kind::CodeObject(_) => "loads and unloads of code objects",
            Kind::Unfinished(_) => "launches that had not finished",
            Kind::Process(_)
            | Kind::Agent(_)
            | Kind::Begin(_)
            | Kind::Enter(_)
            | Kind::Launch(_)
            | Kind::Conclusion(_) => return,
        };
        self.add(what, 1);
    }

    pub(super) fn into_list(self) -> Vec<Omission> {
        self.0
    }
}
