//! The part of the interface between instances that steers a profile. Every later version keeps it,
//! and only appends to it.

use std::marker::PhantomData;

use rocprof_sdk_sys::guard;
use rocprof_sdk_sys::kokkos::Callbacks;

pub(super) use crate::marker::table::{
    Argument, Handle, List, Name, Table as MarkerTable, TaskWords, Text,
};

#[derive(Debug)]
#[repr(C)]
pub(super) struct Table {
    pub(super) markers: MarkerTable,
    /// Takes options' names and values. It returns a profiler and replies with its path, or
    /// replies with an error.
    pub(super) start: extern "C" fn(List<'_, [List<'_, u8>; 2]>, &Listener<'_>) -> Handle,
    /// The same, for the profile that is running.
    pub(super) running: extern "C" fn(&Listener<'_>) -> Handle,
    /// Takes a profiler and a [`command`].
    pub(super) control: unsafe extern "C" fn(Handle, u32, &Listener<'_>),
    /// Takes the number of a `MemoryAction`, a device, and then an address, a size and the two totals.
    pub(super) tensor_memory: extern "C" fn(u32, u32, &[u64; 4]),
    /// Gives the callbacks for Kokkos.
    pub(super) kokkos_callbacks: extern "C" fn() -> &'static Callbacks,
    /// Gives what `ompt_start_tool` is to return.
    pub(super) openmp_tool: extern "C" fn() -> Handle,
}

/// What a profiler can be told to do. An owner replies to one that it does not know with an error.
pub(super) mod command {
    pub(crate) const PAUSE: u32 = 0;
    pub(crate) const RESUME: u32 = 1;
    pub(crate) const STEP: u32 = 2;
    pub(crate) const FLUSH: u32 = 3;
    pub(crate) const STATISTICS: u32 = 4;
    pub(crate) const SAVE: u32 = 5;
    pub(crate) const FINISH: u32 = 6;
    /// Finishes it as cut short by a panic, unless it is finished.
    pub(crate) const ABANDON: u32 = 7;
    pub(crate) const DETACH: u32 = 8;
    /// Drops it.
    pub(crate) const FREE: u32 = 9;
}

/// The parts of a reply. A guest skips those that it does not know.
pub(super) mod part {
    /// Its message, and its kind's number.
    pub(crate) const ERROR: u32 = 0;
    /// A path. That of a capture's last part comes with a descriptor, which stays the owner's.
    pub(crate) const PATH: u32 = 1;
    /// A name, with calls, time, longest, kernels and GPU time.
    pub(crate) const REGION: u32 = 2;
    pub(crate) const KERNEL: u32 = 3;
    /// The count of each kind.
    pub(crate) const LOSSES: u32 = 4;
    /// A path of regions, with kernels and GPU time.
    pub(crate) const REGION_PATH: u32 = 5;
    /// A histogram of the last such path: its total, its longest, and each bucket's bound and count.
    pub(crate) const HOST_TIMES: u32 = 6;
    pub(crate) const GPU_TIMES: u32 = 7;
    /// The profile is recording.
    pub(crate) const RECORDING: u32 = 8;
}

/// Takes a reply, part by part.
#[repr(C)]
pub(super) struct Listener<'a> {
    state: Handle,
    on_reply: unsafe extern "C" fn(Handle, u32, List<'_, u8>, List<'_, u64>),
    _borrows: PhantomData<&'a mut ()>,
}

impl<'a> Listener<'a> {
    pub(super) fn new<F: FnMut(u32, &[u8], &[u64])>(on_reply: &'a mut F) -> Self {
        unsafe extern "C" fn call<F: FnMut(u32, &[u8], &[u64])>(
            state: Handle,
            kind: u32,
            bytes: List<'_, u8>,
            numbers: List<'_, u64>,
        ) {
            // SAFETY: it is the closure that the listener borrows.
            guard::run(|| unsafe { (*state.cast::<F>())(kind, bytes.get(), numbers.get()) });
        }
        Self {
            state: std::ptr::from_mut(on_reply).cast(),
            on_reply: call::<F>,
            _borrows: PhantomData,
        }
    }

    pub(super) fn reply(&self, kind: u32, bytes: &[u8], numbers: &[u64]) {
        // SAFETY: `new` made the two to go together.
        unsafe { (self.on_reply)(self.state, kind, List::new(bytes), List::new(numbers)) };
    }
}
