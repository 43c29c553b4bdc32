//! HSA's calls that copy memory. The SDK reports some of them wrongly, and does not trace batches.

use std::ffi::c_int;
use std::ops::Range;
use std::slice;

use super::hsa::{Agent, SUCCESS, Table};
use super::signals::{self, Signal};
use super::table::{Original, wrap};
use crate::guard;

pub(super) const SIGNAL_SUBTRACT: usize = 67;
// The rest are in the table of AMD's extensions.
pub(super) const ENABLE_COPY_TIMES: usize = 3;
pub(super) const COPY_TIME: usize = 5;
pub(super) const COPY: usize = 15;
pub(super) const COPY_ON_ENGINE: usize = 16;
pub(super) const COPY_RECTANGLE: usize = 40;
pub(super) const COPY_BATCH: usize = 78;

static SUBTRACT: Original = Original::new();
static GET_TIME: Original = Original::new();

/// One copy, as it is requested from HSA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryCopy {
    /// What is read.
    pub source: Location,
    /// What is written.
    pub destination: Location,
    /// Its size.
    pub bytes: u64,
}

/// One end of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// 0 where the GPU itself looks the address up.
    pub address: u64,
    /// The agent that the caller passed, or `None` if it only specified the host. Between two GPUs,
    /// HIP orders the agents to select a copy engine, so they may not own the memory.
    pub agent: Option<Agent>,
}

/// A tool's callbacks for copies.
pub trait CopyHooks {
    /// The tool's state for one operation of a batch.
    type Operation: Send + 'static;

    /// This thread is about to submit a copy, which the SDK will report if it traces copies.
    fn before_copy(copy: MemoryCopy);
    /// The call for a copy or a batch has returned. If it failed, its work may never end.
    fn after_submit(succeeded: bool);
    /// This thread is about to submit an operation of a batch, whose copies share one start and end
    /// time. Returning `None` leaves it untimed.
    fn before_operation(copies: &[MemoryCopy]) -> Option<Self::Operation>;
    /// The operation has ended. Its time is on the boot clock, or `None` if HSA has none.
    fn on_operation_end(operation: Self::Operation, time: Option<Range<u64>>);
}

/// The beginning of `hsa_pitched_ptr_t`.
#[repr(C)]
struct Pitched {
    base: u64,
}

/// `hsa_amd_memory_copy_op_t`. With `entries`, the fields are the addresses of lists.
#[derive(Clone, Copy)]
#[repr(C)]
struct BatchOperation {
    version: u16,
    kind: u16,
    entries: u16,
    traffic_class: u16,
    completion: Signal,
    source: u64,
    source_agent: Agent,
    destination_agent: u64,
    destination: u64,
    size: u64,
    rest: [u64; 9],
}

impl Table<'_> {
    /// Reports copies to `H` from now on.
    pub fn hook_copies<H: CopyHooks>(&self) {
        let slots = self.extensions;
        // HIP turns the timing of copies off after each one that it has timed for itself.
        type Enable = unsafe extern "C-unwind" fn(bool) -> c_int;
        static ENABLE: Original = Original::new();
        unsafe extern "C-unwind" fn keep_enabled(_: bool) -> c_int {
            // SAFETY: the type is the slot's.
            unsafe { ENABLE.get::<Enable>()(true) }
        }
        // SAFETY: the type is the slot's.
        unsafe { ENABLE.replace(slots, ENABLE_COPY_TIMES, keep_enabled as Enable as *mut _) };

        macro_rules! wrap_linear {
            ($slot:ident $(, $argument:ident: $type:ty)*) => {
                wrap!(slots, $slot, <H: CopyHooks>,
                    fn(to: u64, to_agent: Agent, from: u64, from_agent: Agent, bytes: u64,
                        count: u32, waits: usize, done: Signal $(, $argument: $type)*) -> c_int, |call| {
                    let (source, destination) = (location(from, from_agent), location(to, to_agent));
                    submit::<H>(MemoryCopy { source, destination, bytes }, &call)
                });
            };
        }
        wrap_linear!(COPY);
        wrap_linear!(COPY_ON_ENGINE, engine: u32, forces_engine: bool);
        wrap!(slots, COPY_RECTANGLE, <H: CopyHooks>,
            fn(to: Option<&Pitched>, to_offset: usize, from: Option<&Pitched>, from_offset: usize,
                range: Option<&[u32; 3]>, agent: Agent, direction: u32,
                count: u32, waits: usize, done: Signal) -> c_int, |call| {
            // One bit of the direction for each end that is a device.
            let end = |memory: Option<&Pitched>, bit: u32| Location {
                address: memory.map_or(0, |it| it.base),
                agent: (direction & bit != 0).then_some(agent),
            };
            let sizes = range.unwrap_or(&[0; 3]).map(u64::from);
            let bytes = sizes.into_iter().fold(1, u64::saturating_mul);
            submit::<H>(MemoryCopy { source: end(from, 2), destination: end(to, 1), bytes }, &call)
        });

        if SUBTRACT.save(self.core, SIGNAL_SUBTRACT) && GET_TIME.save(slots, COPY_TIME) {
            // SAFETY: the type is the slot's.
            unsafe { BATCH.replace(slots, COPY_BATCH, submit_batch::<H> as Batch as *mut _) };
        }
    }
}

fn location(address: u64, agent: Agent) -> Location {
    let agent = Some(agent);
    Location { address, agent }
}

fn submit<H: CopyHooks>(copy: MemoryCopy, call: &dyn Fn() -> c_int) -> c_int {
    let submitted = |(), &status: &c_int| H::after_submit(status == SUCCESS);
    guard::around(|| H::before_copy(copy), call, submitted)
}

type Batch = unsafe extern "C-unwind" fn(*const BatchOperation, u32, u32, usize) -> c_int;

static BATCH: Original = Original::new();

/// Times each operation as the SDK times a copy: with a signal of our own in place of the caller's.
unsafe extern "C-unwind" fn submit_batch<H: CopyHooks>(
    operations: *const BatchOperation,
    count: u32,
    wait_count: u32,
    waits: usize,
) -> c_int {
    // A later version of the struct may be longer.
    // SAFETY: the caller passes `count` operations.
    let is_known_version =
        count > 0 && unsafe { operations.as_ref() }.is_some_and(|it| it.version == 1);
    let substitute = || {
        // SAFETY: as above, and their lists are live during the call.
        let given = unsafe { slice::from_raw_parts(operations, count as usize) }.iter();
        // SAFETY: as above.
        given.map(|it| unsafe { it.timed::<H>() }).collect()
    };
    let timed: Option<Vec<_>> = is_known_version.then(|| guard::catch(substitute)).flatten();
    let operations = timed.as_ref().map_or(operations, Vec::as_ptr);
    // SAFETY: the type is the slot's, and the arguments differ from the caller's only in signals.
    let status = unsafe { BATCH.get::<Batch>()(operations, count, wait_count, waits) };
    guard::run(|| H::after_submit(status == SUCCESS));
    status
}

impl BatchOperation {
    /// # Safety
    /// Its lists must be live.
    unsafe fn timed<H: CopyHooks>(self) -> Self {
        // SAFETY: the caller's promise.
        let copies = unsafe { self.copies() };
        // HSA signals nothing for an operation with no work.
        let has_work = copies.iter().any(|copy| copy.bytes > 0);
        let Some(operation) = has_work.then(|| H::before_operation(&copies)).flatten() else {
            return self;
        };
        let original = self.completion;
        let substitute = signals::create_with_handler(1, move |signal| {
            type GetTime = unsafe extern "C" fn(Signal, *mut [u64; 2]) -> c_int;
            let mut time = [0; 2];
            // SAFETY: the type is the slot's, and the signal is live.
            let is_timed = unsafe { GET_TIME.get::<GetTime>()(signal, &mut time) } == SUCCESS;
            guard::run(|| H::on_operation_end(operation, is_timed.then(|| time[0]..time[1])));
            // SAFETY: the type is the slot's. The caller keeps its signal until it is completed.
            unsafe { SUBTRACT.get::<unsafe extern "C" fn(Signal, i64)>()(original, 1) };
        });
        Self {
            completion: substitute.unwrap_or(original),
            ..self
        }
    }

    /// # Safety
    /// Its lists must be live.
    unsafe fn copies(self) -> Vec<MemoryCopy> {
        const BROADCAST: u16 = 1;
        const SWAP: u16 = 2;
        let is_list = self.entries > 0;
        let item = |field: u64, is_list: bool, index: usize| match is_list && field != 0 {
            // SAFETY: the caller's promise, and each list has `entries` words.
            true => unsafe { *(field as *const u64).add(index) },
            false => field,
        };
        // Later kinds are indirect: each field is the address of an address.
        let direct = |address| if self.kind > SWAP { 0 } else { address };
        let has_sources = is_list && self.kind != BROADCAST;
        let copies = (0..usize::from(self.entries.max(1))).flat_map(|index| {
            let source = direct(item(self.source, has_sources, index));
            let destination = direct(item(self.destination, is_list, index));
            let destination_agent = Agent(item(self.destination_agent, is_list, index));
            let ends = [
                location(source, self.source_agent),
                location(destination, destination_agent),
            ];
            let copy = |from: usize| MemoryCopy {
                source: ends[from],
                destination: ends[1 - from],
                bytes: item(self.size, has_sources, index),
            };
            [Some(copy(0)), (self.kind == SWAP).then(|| copy(1))]
        });
        copies.flatten().collect()
    }
}
