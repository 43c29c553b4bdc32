//! Sorts records into the tables of rocprofv3's CSV set, which are also the arrays of its JSON.

use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::Allocation;

use crate::amd;

pub(super) const DISPATCHES: &str = "kernel_dispatch";
pub(super) const COPIES: &str = "memory_copy";
pub(super) const ALLOCATIONS: &str = "memory_allocation";
pub(super) const SCRATCH: &str = "scratch_memory";
pub(super) const MARKERS: &str = "marker_api";

/// Each section holds an open file.
const MAX_SECTIONS: usize = 64;

pub(super) fn of_allocation(allocation: &Allocation) -> &'static str {
    match &*allocation.call.operation.domain {
        amd::memory::SCRATCH => SCRATCH,
        _ => ALLOCATIONS,
    }
}

/// A `T` for each section that has records, under the section's name.
#[derive(Debug)]
pub(super) struct Sections<T> {
    open: Vec<(Arc<str>, T)>,
    families: AddressMap<str, Arc<str>>,
}

impl<T> Sections<T> {
    #[inline(always)]
    pub(super) fn get(
        &mut self,
        name: &str,
        open: impl FnOnce() -> Result<T, Error>,
    ) -> Result<&mut T, Error> {
        let index = match self.open.iter().position(|(known, _)| **known == *name) {
            Some(index) => index,
            None if self.open.len() == MAX_SECTIONS => {
                let reason = format!("calls to more than the limit of {MAX_SECTIONS} kinds of API");
                return Err(Error::invalid(reason));
            }
            None => {
                self.open.push((name.into(), open()?));
                self.open.len() - 1
            }
        };
        Ok(&mut self.open[index].1)
    }

    /// The section of a domain's calls.
    pub(super) fn family(&mut self, domain: &Arc<str>) -> Arc<str> {
        Arc::clone(
            self.families
                .get_or_insert_with(domain, || amd::family(domain).into()),
        )
    }

    pub(super) fn into_vec(self) -> Vec<(Arc<str>, T)> {
        self.open
    }
}

impl<T> Default for Sections<T> {
    fn default() -> Self {
        Self {
            open: Vec::new(),
            families: AddressMap::default(),
        }
    }
}
