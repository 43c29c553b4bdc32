//! Kernels, merged by the names that they are shown under.

use hashbrown::HashMap;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Dispatch, Kernel};
use rocprof_core::{Interner, id};
use rocprof_profile::View;
use rocprof_profile::collective::Collective;
use serde::{Deserialize, Serialize};

use super::paths::PathId;
use super::stake::Stake;

/// Mathematical functions take a stack of this size, and seldom touch it.
const HARMLESS_SCRATCH_BYTES: u32 = 32;

/// Whose code a kernel is. A user can do nothing about the shape of a library's.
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
pub(crate) struct Shown {
    /// How long it ran as a collective of RCCL or NCCL.
    pub(crate) collective_time: u64,
    /// The compute units that its launches left empty, as a share of their time.
    pub(crate) small_grids: Stake,
    /// The workgroups and the compute units of the longest such launch.
    pub(crate) small_grid: (u64, u64),
    /// The time of its launches that used scratch memory.
    pub(crate) spills: Stake,
    /// The scratch bytes and the vector registers of the longest such launch.
    pub(crate) spill: (u32, u32),
}

#[derive(Debug, Default)]
pub(crate) struct Kernels {
    pub(crate) shown: Interner<KernelId, String, Shown>,
    /// How long the kernels of each name ran, by the path that launched them.
    pub(crate) times: HashMap<(PathId, KernelId), u64>,

    own: AddressMap<Kernel, (String, Origin)>,
}

impl Kernels {
    pub(crate) fn add(
        &mut self,
        dispatch: &Dispatch,
        path: PathId,
        view: View,
    ) -> (KernelId, Origin) {
        let kernel = &dispatch.kernel;
        let describe = || (view.own_name(kernel).into_owned(), origin(kernel));
        let (own_name, origin) = self.own.get_or_insert_with(kernel, describe);
        let name = view.alias_of(dispatch).unwrap_or(own_name);
        let id = self.shown.intern_text(name, Shown::default);

        let nanos = dispatch.end.nanos_since(dispatch.start);
        let time = self.times.entry((path, id)).or_default();
        *time = time.saturating_add(nanos);
        let scratch_bytes = dispatch.scratch_bytes.max(kernel.scratch_bytes);
        let shown = &mut self.shown[id];
        if *origin == Origin::Collective {
            shown.collective_time = shown.collective_time.saturating_add(nanos);
        }
        if *origin == Origin::Program && scratch_bytes > HARMLESS_SCRATCH_BYTES {
            if nanos >= shown.spills.nanos().max() {
                shown.spill = (scratch_bytes, kernel.vector_registers);
            }
            shown.spills.add(nanos, 0);
        }
        (id, *origin)
    }
}

fn origin(kernel: &Kernel) -> Origin {
    if Collective::of_kernel(&kernel.symbol).is_some() {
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
