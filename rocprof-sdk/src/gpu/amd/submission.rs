//! Follows a thread from its HIP call to the packets that it reserves.
//!
//! This is the launching thread's path. After a queue's first packet, a kernel's launch takes no
//! lock and allocates nothing. It waits only while counting is [switched](super::drain).

use std::cell::{Cell, RefCell};
use std::env;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rocprof_core::model::LaunchKind;
use rocprof_sdk_sys::rocprofiler::hip::{self, Stream, StreamHooks, Work};
use rocprof_sdk_sys::rocprofiler::hsa;
use rocprof_sdk_sys::rocprofiler::queues::{LiveQueue, Queue, QueueHooks, current_packet};

use super::current::{self, NO_PROFILE};
use super::drain::{self, Submitting};
use super::queues::{self, Batch, TicketTable};
use super::ticket::{Replay, Replays, Ticket};
use super::{agents, anchor, counters, graphs, streams};
use crate::common::record::Launched;
use crate::recorder;

/// Request ids that a thread takes at a time.
const REQUEST_BLOCK: u64 = 1024;

/// Whether HIP submits packets from its own threads, which know nothing of the launch.
static IS_INDIRECT: AtomicBool = AtomicBool::new(false);

/// The HIP call that a thread is in.
#[derive(Clone, Copy)]
struct Call {
    work: Work,
    /// `None` if it launches on several devices.
    stream: Option<Stream>,
}

struct Submitter {
    call: Cell<Option<Call>>,
    /// The kernels that the SDK has enqueued on this thread since its last call.
    enqueued: Cell<u32>,
    next_request: Cell<u64>,
}

thread_local! {
    static SUBMITTER: Submitter = const {
        Submitter {
            call: Cell::new(None),
            enqueued: Cell::new(0),
            next_request: Cell::new(0),
        }
    };
    // These two have destructors, which make each use slower.
    static REPLAYS: RefCell<Replays> = const { RefCell::new(Replays::new()) };
    /// The device numbers and streams of the latest multi-device launch.
    static DEVICES: RefCell<Vec<(u32, Stream)>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn hook_streams(table: &hip::Table<'_>) {
    let direct = env::var("AMD_DIRECT_DISPATCH");
    IS_INDIRECT.store(
        direct.is_ok_and(|it| ["0", "false"].contains(&&*it)),
        Relaxed,
    );
    table.hook::<Hooks>();
}

pub(super) fn hook_queues(table: &hsa::Table<'_>) {
    table.hook_queues::<Hooks>();
}

struct Hooks;

/// Ends the thread's call when it is dropped.
struct InCall(Call);

impl InCall {
    /// `None` if the thread is in a call already.
    #[inline]
    fn begin(call: Call) -> Option<Self> {
        SUBMITTER.with(|submitter| {
            let is_outermost = submitter.call.get().is_none();
            is_outermost.then(|| {
                submitter.call.set(Some(call));
                Self(call)
            })
        })
    }
}

impl Drop for InCall {
    #[inline]
    fn drop(&mut self) {
        SUBMITTER.with(|submitter| submitter.call.set(None));
    }
}

impl StreamHooks for Hooks {
    type Call = Option<InCall>;

    #[inline]
    fn before_call(work: Work, stream: Stream) -> Self::Call {
        if let Work::Graph(graph) = work {
            let _ = REPLAYS.try_with(|it| it.borrow_mut().begin(graphs::id(graph)));
        }
        let stream = Some(stream);
        InCall::begin(Call { work, stream })
    }

    fn before_multi_device_call(streams: Vec<(u32, Stream)>) -> Self::Call {
        let _ = DEVICES.try_with(|latest| latest.replace(streams));
        let (work, stream) = (Work::Kernel, None);
        InCall::begin(Call { work, stream })
    }

    #[inline]
    fn after_call(call: Self::Call, succeeded: bool) {
        let Some(Call { work, stream }) = call.map(|call| call.0) else {
            return;
        };
        if let (Work::Kernel, Some(stream), true) = (work, stream, succeeded) {
            graphs::record_if_captured(stream);
        }
        anchor::count_kernels(SUBMITTER.with(|submitter| submitter.enqueued.take()));
    }

    fn on_stream_created(stream: Stream) {
        streams::on_create(stream);
    }

    fn before_stream_destroy(stream: Stream) {
        streams::on_destroy(stream);
    }
}

impl QueueHooks for Hooks {
    type Reservation = Option<&'static TicketTable>;
    type Submission = (Option<Submitting>, Option<Batch>);

    #[inline]
    fn before_reserve(queue: LiveQueue<'_>) -> Self::Reservation {
        drain::wait_while_draining();
        TicketTable::get_or_insert(queue.address(), || {
            #[allow(unsafe_code)]
            // SAFETY: this runs once for a queue, and every reservation waits for it to return.
            unsafe { queue.intercept::<Self>() }.then(|| queue.size())
        })
    }

    #[inline]
    fn after_reserve(tickets: Self::Reservation, queue: LiveQueue<'_>, packets: Range<u64>) {
        if let Some(tickets) = tickets {
            SUBMITTER.with(|submitter| submitter.request(tickets, queue, packets));
        }
    }

    #[inline]
    fn before_submit(queue: Queue, end: u64) -> Self::Submission {
        (
            Submitting::begin(),
            TicketTable::of(queue).map(|it| it.begin_submit(end)),
        )
    }

    fn before_queue_destroy(queue: Queue) {
        queues::on_destroy(queue);
    }
}

/// The packet of a kernel that the SDK is enqueuing.
pub(super) struct KernelPacket {
    pub(super) ticket: Ticket,
    /// 0 if it is unknown.
    pub(super) id: u64,
    /// Its graph, and its index in it.
    pub(super) node: Option<(u32, u32)>,
}

/// Call it once for each dispatch, on the thread where the SDK enqueues it.
#[inline]
pub(super) fn kernel_packet() -> KernelPacket {
    SUBMITTER.with(|it| it.enqueued.set(it.enqueued.get().saturating_add(1)));
    let known = current_packet().and_then(|(queue, packet)| {
        let tickets = TicketTable::of(queue)?;
        let ((ticket, node), id) = (tickets.claim(packet)?, tickets.packet_id(packet));
        Some(KernelPacket { ticket, id, node })
    });
    known.unwrap_or_else(|| KernelPacket {
        ticket: Ticket::unattributed(current::recording()),
        id: 0,
        node: None,
    })
}

/// Why work can be unattributed in this process, and what to do about it.
pub(super) fn why_unattributed() -> &'static str {
    if IS_INDIRECT.load(Relaxed) {
        "work is unattributed, as HIP's own threads submit it: unset AMD_DIRECT_DISPATCH"
    } else {
        "some kernels are unattributed, as their packets did not pass through a queue that HSA \
         intercepts"
    }
}

/// Describes the copy that this thread is submitting. `None` if it does so for another thread.
pub(super) fn copy_launch(id: u64) -> Option<Launched> {
    let call = SUBMITTER.with(|submitter| submitter.call.get());
    is_own_work(call).then(|| Launched {
        id,
        kind: call.map_or(LaunchKind::Transfer, Call::kind),
        stream: call.and_then(|call| streams::id(call.stream?)),
        kernel: None,
    })
}

#[inline]
fn is_own_work(call: Option<Call>) -> bool {
    call.is_some() || !IS_INDIRECT.load(Relaxed)
}

impl Call {
    #[inline]
    fn kind(self) -> LaunchKind {
        match self.work {
            Work::Kernel => LaunchKind::Kernel,
            Work::Graph(_) => LaunchKind::Graph,
            Work::Transfer => LaunchKind::Transfer,
        }
    }

    #[inline]
    fn replay(self) -> Option<Arc<Replay>> {
        let is_graph = matches!(self.work, Work::Graph(_));
        is_graph.then(|| REPLAYS.try_with(|it| it.borrow().latest()).ok())??
    }
}

/// The stream that the latest launch on several devices gave for this queue's device.
#[cold]
fn stream_on_device_of(queue: LiveQueue<'_>) -> Option<Stream> {
    let device = agents::find(queue.agent()?)?.1.runtime_index?;
    let find = |streams: &[(u32, Stream)]| streams.iter().find(|it| it.0 == device).copied();
    let (_, stream) = DEVICES.try_with(|it| find(&it.borrow())).ok()??;
    Some(stream)
}

impl Submitter {
    /// Gives `packets` a ticket, and records this thread's region and stream under its request id.
    #[inline]
    fn request(&self, tickets: &TicketTable, queue: LiveQueue<'_>, packets: Range<u64>) {
        let (profile, call) = (current::recording(), self.call.get());
        if !is_own_work(call) {
            return tickets.put(packets, Ticket::unattributed(profile), None);
        }
        let request = self.new_request();
        // The ticket comes first: a request that has no pending ticket is discarded as finished.
        let ticket = Ticket { profile, request };
        tickets.put(packets, ticket, call.and_then(Call::replay));
        counters::on_request(request);
        if profile != NO_PROFILE {
            let stream = call.and_then(|it| it.stream.or_else(|| stream_on_device_of(queue)));
            recorder::request(Launched {
                id: request,
                kind: call.map_or(LaunchKind::Kernel, Call::kind),
                stream: stream.and_then(streams::id),
                kernel: None,
            });
            super::instruction_profiling::on_request(request);
        }
    }

    #[inline]
    fn new_request(&self) -> u64 {
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
        let mut request = self.next_request.get();
        if request.is_multiple_of(REQUEST_BLOCK) {
            // A block's first id is skipped, so that none is 0.
            request =
                NEXT_BLOCK.fetch_add(REQUEST_BLOCK, Relaxed) % (1 << Ticket::REQUEST_BITS) + 1;
        }
        self.next_request.set(request + 1);
        request
    }
}
