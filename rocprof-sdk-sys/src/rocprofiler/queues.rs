//! HSA's queues: which thread reserves each packet, and which packet the SDK is processing.
//!
//! The SDK sees a packet when a doorbell is rung, and the thread that rings it may not be the one
//! that wrote the packet. Only the packet's index in its queue ties the two moments together.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::hsa::{Agent, SUCCESS, Table};
use super::table::{Original, own_call, wrap};
use crate::{guard, lock};

pub(super) const QUEUE_DESTROY: usize = 9;
/// The first of four, one for each memory order.
pub(super) const ADD_WRITE_INDEX: usize = 21;
/// In the table of AMD's extensions.
pub(super) const INTERCEPT_REGISTER: usize = 38;
/// In the table of AMD's extensions.
pub(super) const QUEUE_GET_INFO: usize = 68;

static REGISTER_INTERCEPTOR: Original = Original::new();
static GET_INFO: Original = Original::new();
/// The intercepted queues that have not been destroyed.
static INTERCEPTED: Mutex<Vec<Queue>> = Mutex::new(Vec::new());

/// The address of a queue, which may be used again once the queue is destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Queue(pub usize);

/// A queue that is not destroyed for the length of `'a`.
#[derive(Clone, Copy, Debug)]
pub struct LiveQueue<'a>(&'a QueueFields);

/// A tool's callbacks for queues.
///
/// A queue is first seen when a packet is reserved, because there are several ways to create one:
/// from ROCm 10, HIP uses one of AMD's extensions instead of `hsa_queue_create`.
pub trait QueueHooks {
    /// What [`before_reserve`](Self::before_reserve) passes to [`after_reserve`](Self::after_reserve).
    type Reservation;
    /// Dropped once the SDK has seen a batch.
    type Submission;

    /// This thread is about to reserve packets.
    fn before_reserve(queue: LiveQueue<'_>) -> Self::Reservation;
    /// It has reserved these. No doorbell can see them before this returns.
    fn after_reserve(reservation: Self::Reservation, queue: LiveQueue<'_>, packets: Range<u64>);
    /// This thread is about to pass an intercepted queue's packets up to `end` to the SDK. It may
    /// be HSA's completion thread, and it holds the queue's lock.
    fn before_submit(queue: Queue, end: u64) -> Self::Submission;
    /// A queue is about to be destroyed.
    fn before_queue_destroy(queue: Queue);
}

/// The beginning of `hsa_queue_t`.
#[derive(Debug)]
#[repr(C)]
struct QueueFields {
    kind_and_features: u64,
    ring: *const Packet,
    doorbell: u64,
    size: u32,
}

/// The fields are atomic because a packet in a ring may be rewritten while it is read.
#[derive(Default)]
#[repr(C)]
struct Packet {
    header: AtomicU32,
    dimensions: [AtomicU32; 7],
    kernel_object: AtomicU64,
    rest: [AtomicU64; 3],
}

/// What a slot of a queue's ring holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Nothing yet.
    Unwritten,
    /// A dispatch of the kernel whose descriptor is at this address.
    Kernel(u64),
    /// A barrier, or a command.
    Other,
}

impl Packet {
    #[inline]
    fn contents(&self) -> Contents {
        const VENDOR_SPECIFIC: u8 = 0;
        const INVALID: u8 = 1;
        const KERNEL_DISPATCH: u8 = 2;
        /// The vendor packet with which HIP launches from gfx12.5 on.
        const EXTENDED_DISPATCH: u8 = 3;
        match self.header.load(Acquire).to_le_bytes() {
            [KERNEL_DISPATCH, ..] | [VENDOR_SPECIFIC, _, EXTENDED_DISPATCH, _] => {
                Contents::Kernel(self.kernel_object.load(Relaxed))
            }
            [INVALID, ..] => Contents::Unwritten,
            _ => Contents::Other,
        }
    }
}

type Writer = unsafe extern "C-unwind" fn(*const Packet, u64);
type Interceptor = unsafe extern "C-unwind" fn(*const Packet, u64, u64, Queue, Writer);

impl Table<'_> {
    /// Reports queues to `H` from now on.
    pub fn hook_queues<H: QueueHooks>(&self) {
        GET_INFO.save(self.extensions, QUEUE_GET_INFO);
        if !REGISTER_INTERCEPTOR.save(self.extensions, INTERCEPT_REGISTER) {
            return;
        }
        wrap!(self.core, QUEUE_DESTROY, <H: QueueHooks>, fn(queue: Queue) -> c_int, |destroy| {
            lock(&INTERCEPTED).retain(|&it| it != queue);
            guard::run(|| H::before_queue_destroy(queue));
            destroy()
        });
        macro_rules! wrap_reservations {
            ($($order:literal)*) => {$(
                wrap!(self.core, ADD_WRITE_INDEX + $order, <H: QueueHooks>,
                    fn(queue: Queue, count: u64) -> u64, |reserve| {
                    // SAFETY: HSA is about to use the queue too.
                    let queue = unsafe { LiveQueue::at(queue) };
                    guard::around(|| H::before_reserve(queue), reserve, |reservation, &first| {
                        H::after_reserve(reservation, queue, first..first.saturating_add(count));
                    })
                });
            )*};
        }
        wrap_reservations!(0 1 2 3);
    }
}

impl Queue {
    /// Calls `read` if the queue is intercepted, and keeps it from being destroyed meanwhile.
    pub fn inspect<T>(self, read: impl FnOnce(LiveQueue<'_>) -> T) -> Option<T> {
        let intercepted = lock(&INTERCEPTED);
        // SAFETY: destroying it takes it off the list first, under the same lock.
        (intercepted.contains(&self)).then(|| read(unsafe { LiveQueue::at(self) }))
    }
}

impl LiveQueue<'_> {
    /// # Safety
    /// The queue must outlive the result. HSA never changes the fields that are read.
    #[inline]
    unsafe fn at(Queue(address): Queue) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { &*ptr::with_exposed_provenance(address) })
    }

    /// Its address.
    #[inline]
    pub fn address(self) -> Queue {
        Queue(ptr::from_ref(self.0).expose_provenance())
    }

    /// How many packets its ring holds.
    pub fn size(self) -> u64 {
        self.0.size.into()
    }

    /// The agent that runs its packets.
    pub fn agent(self) -> Option<Agent> {
        type GetInfo = unsafe extern "C" fn(Queue, c_int, *mut Agent) -> c_int;
        const AGENT: c_int = 0;
        let mut agent = Agent(0);
        // SAFETY: the type is the slot's, and the attribute is an agent.
        let query = || unsafe { GET_INFO.get::<GetInfo>()(self.address(), AGENT, &mut agent) };
        (GET_INFO.is_saved() && own_call(query) == SUCCESS).then_some(agent)
    }

    /// What the slot of packet `index` holds now. The ring wraps, so that may be another packet.
    pub fn contents(self, index: u64) -> Contents {
        // SAFETY: the ring has `size` packets, and lives as long as the queue.
        unsafe { &*self.0.ring.add((index % self.size()) as usize) }.contents()
    }

    /// Intercepts the queue, for `H` and [`current_packet`]. False if HSA cannot intercept it.
    ///
    /// # Safety
    /// Call it only once for a queue, before any packet is reserved: HSA takes no lock here.
    pub unsafe fn intercept<H: QueueHooks>(self) -> bool {
        type Register = unsafe extern "C" fn(Queue, Interceptor, Queue) -> c_int;
        let queue = self.address();
        // SAFETY: `hook_queues` saved the function before any queue could be seen.
        let register = unsafe { REGISTER_INTERCEPTOR.get::<Register>() };
        // SAFETY: the queue is live and unused, and the interceptor's data is a `Queue`.
        let is_intercepted =
            own_call(|| unsafe { register(queue, on_packets::<H>, queue) }) == SUCCESS;
        lock(&INTERCEPTED).extend(is_intercepted.then_some(queue));
        is_intercepted
    }
}

/// The packets that this thread is passing to the SDK.
#[derive(Clone, Copy)]
struct Batch {
    queue: Queue,
    packets: *const Packet,
    first: u64,
    count: u64,
    next: u64,
}

thread_local!(static BATCH: Cell<Option<Batch>> = const { Cell::new(None) });

/// Registered after the SDK's interceptor, and so called before it. The batch is not split: when
/// its queue is full, HSA can reorder packets that are written in several calls.
unsafe extern "C-unwind" fn on_packets<H: QueueHooks>(
    packets: *const Packet,
    count: u64,
    first: u64,
    queue: Queue,
    write: Writer,
) {
    struct Restore(Option<Batch>);
    impl Drop for Restore {
        fn drop(&mut self) {
            BATCH.set(self.0);
        }
    }
    let _outer = Restore(BATCH.replace(Some(Batch {
        queue,
        packets,
        first,
        count,
        next: 0,
    })));
    guard::around(
        || H::before_submit(queue, first + count),
        // SAFETY: these are the packets and the writer that HSA gave.
        || unsafe { write(packets, count) },
        |submission, ()| drop(submission),
    );
}

/// The queue and the index of the packet that the SDK is enqueuing on this thread, or `None` if
/// its queue is not intercepted. Call it once for each dispatch.
#[inline]
pub fn current_packet() -> Option<(Queue, u64)> {
    let batch = BATCH.get()?;
    // SAFETY: `on_packets` is on the stack, so its packets are live.
    let contents = |position| unsafe { &*batch.packets.add(position as usize) }.contents();
    let is_kernel = |&position: &u64| matches!(contents(position), Contents::Kernel(_));
    let position = (batch.next..batch.count).find(is_kernel)?;
    BATCH.set(Some(Batch {
        next: position + 1,
        ..batch
    }));
    Some((batch.queue, batch.first + position))
}

/// Whether the packets that this thread is passing to the SDK are kernels mixed with others.
pub fn is_batch_mixed() -> bool {
    BATCH.get().is_some_and(|batch| {
        // SAFETY: `on_packets` is on the stack, so its packets are live.
        let contents = |position| unsafe { &*batch.packets.add(position as usize) }.contents();
        let kernels = (0..batch.count).filter(|&it| matches!(contents(it), Contents::Kernel(_)));
        (1..batch.count).contains(&(kernels.count() as u64))
    })
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::iter;

    use super::*;

    thread_local!(static SEEN: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) });

    struct Panicking;

    impl QueueHooks for Panicking {
        type Reservation = ();
        type Submission = ();

        fn before_reserve(_: LiveQueue<'_>) {}
        fn after_reserve((): (), _: LiveQueue<'_>, _: Range<u64>) {}
        fn before_submit(_: Queue, _: u64) {
            panic!("a bug in the tool");
        }
        fn before_queue_destroy(_: Queue) {}
    }

    #[test]
    fn a_batch_reaches_the_sdk_and_its_kernels_are_told_from_its_barriers() {
        unsafe extern "C-unwind" fn sdk(_: *const Packet, _: u64) {
            SEEN.set(iter::from_fn(current_packet).map(|it| it.1).collect());
        }
        let (barrier, kernel, vendor_barrier, vendor_kernel) = (3, 2, 2 << 16, 3 << 16);
        let headers = [barrier, kernel, vendor_barrier, vendor_kernel, kernel];
        let packets = headers.map(|header| Packet {
            header: AtomicU32::new(header),
            ..Packet::default()
        });
        // SAFETY: the count is the array's length.
        unsafe { on_packets::<Panicking>(packets.as_ptr(), 5, 100, Queue(8), sdk) };
        assert_eq!(SEEN.take(), [101, 103, 104]);
        assert_eq!(current_packet(), None);
    }
}
