//! Per-kernel totals, merged by display name.

use hashbrown::HashMap;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Dispatch, Kernel};
use rocprof_core::{Accumulator, Interner, id};
use rocprof_profile::View;
use rocprof_profile::communication::Communication;
use serde::{Deserialize, Serialize};

use super::cost::Cost;
use super::paths::PathId;

/// Maths functions reserve this much stack, but seldom use it.
const HARMLESS_SCRATCH_BYTES: u32 = 32;

/// Who wrote a kernel. Findings about launch shape apply only to the program's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Program,
    Collective,
    /// HIP's copies and fills.
    Runtime,
}

id! {
    #[derive(Serialize, Deserialize)]
    pub(crate) struct KernelId;
}

#[derive(Debug, Default)]
pub(crate) struct KernelStats {
    /// How long it ran as a collective of RCCL or NCCL.
    pub(crate) collective_time: u64,
    /// Launch time, weighted by the share of compute units left empty.
    pub(crate) small_grids: Cost,
    /// The workgroups and the compute units of the longest such launch.
    pub(crate) small_grid: (u64, u64),
    /// The time of its launches that used scratch memory.
    pub(crate) spills: Cost,
    /// The scratch bytes and the vector registers of the longest such launch.
    pub(crate) spill: (u32, u32),
}

#[derive(Debug, Default)]
pub(crate) struct Kernels {
    pub(crate) stats: Interner<KernelId, String, KernelStats>,
    /// Durations, by launching path and name.
    pub(crate) times: HashMap<(PathId, KernelId), Accumulator>,
    /// The part of that time which is in the steady state, or in a run without steps.
    pub(crate) judged_nanos: u64,
    own: AddressMap<Kernel, (String, Origin)>,
}

impl Kernels {
    pub(crate) fn add(
        &mut self,
        dispatch: &Dispatch,
        path: PathId,
        view: View,
        is_judged: bool,
    ) -> (KernelId, Origin) {
        let kernel = &dispatch.kernel;
        let describe = || (view.own_name(kernel).into_owned(), origin(kernel));
        let (own_name, origin) = self.own.get_or_insert_with(kernel, describe);
        let name = view.alias_of(dispatch).unwrap_or(own_name);
        let id = self.stats.intern_text(name, KernelStats::default);

        let nanos = dispatch.end.nanos_since(dispatch.start);
        self.times.entry((path, id)).or_default().add(nanos);
        if !is_judged {
            return (id, *origin);
        }
        self.judged_nanos = self.judged_nanos.saturating_add(nanos);
        let scratch_bytes = dispatch.scratch_bytes.max(kernel.scratch_bytes);
        let stats = &mut self.stats[id];
        if *origin == Origin::Collective {
            stats.collective_time = stats.collective_time.saturating_add(nanos);
        }
        if *origin == Origin::Program && scratch_bytes > HARMLESS_SCRATCH_BYTES {
            if nanos >= stats.spills.nanos().max() {
                stats.spill = (scratch_bytes, kernel.vector_registers);
            }
            stats.spills.add(nanos, 0);
        }
        (id, *origin)
    }
}

fn origin(kernel: &Kernel) -> Origin {
    if Communication::of_kernel(&kernel.symbol).is_some() {
        Origin::Collective
    } else if kernel.symbol.starts_with("__amd_rocclr_") {
        Origin::Runtime
    } else {
        Origin::Program
    }
}

/// How many workgroups a dispatch has, or 0 if that is unknown.
pub(crate) fn workgroups(dispatch: &Dispatch) -> u64 {
    let sizes = dispatch.grid.iter().zip(dispatch.workgroup);
    let along = sizes.map(|(&items, size)| match size {
        0 => 0,
        size => items.div_ceil(size.into()),
    });
    along.fold(1, u64::saturating_mul)
}
