//! Follows a thread from its HIP call to the packets that it reserves.
//!
//! This is the launching thread's path: it takes no lock and allocates nothing.

use std::cell::Cell;
use std::env;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crossbeam_utils::CachePadded;
use rocprof_profile::model::LaunchKind;
use rocprof_sdk_sys::rocprofiler::hip::{self, Stream, StreamHooks, Work};
use rocprof_sdk_sys::rocprofiler::hsa::{self, Origin, Queue, QueueHooks};

use super::current::{self, NO_PROFILE};
use super::handles::spread;
use super::queues::{self, Ring, Ticket};
use super::{anchor, graphs, streams};
use crate::gpu::Launched;
use crate::recorder;

/// Request ids that a thread takes at a time.
const REQUEST_BLOCK: u64 = 1024;

/// Counts the graph kernels that were enqueued away from the call that launched them.
static STRAYS: AtomicU64 = AtomicU64::new(0);
/// Whether HIP leaves its packets to threads of its own, which know nothing of the launch.
static IS_INDIRECT: AtomicBool = AtomicBool::new(false);

/// The HIP call that a thread is in.
#[derive(Clone, Copy)]
struct Call {
    work: Work,
    stream: Stream,
}

struct Submitter {
    call: Cell<Option<Call>>,
    /// The call's, once it has needed one.
    ticket: Cell<Option<Ticket>>,
    /// For a graph: the kernels enqueued so far, and the count of strays when the call began.
    nodes: Cell<(u32, u64)>,
    presence: Cell<Option<Presence>>,
    next_request: Cell<u64>,
}

thread_local! {
    static SUBMITTER: Submitter = const {
        Submitter {
            call: Cell::new(None),
            ticket: Cell::new(None),
            nodes: Cell::new((0, 0)),
            presence: Cell::new(None),
            next_request: Cell::new(0),
        }
    };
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
    table.hook::<Hooks>();
}

struct Hooks;

impl StreamHooks for Hooks {
    #[inline]
    fn submit(work: Work, stream: Stream, call: impl FnOnce() -> i32) -> i32 {
        SUBMITTER.with(|submitter| {
            if submitter.call.get().is_some() {
                return call();
            }
            submitter.call.set(Some(Call { work, stream }));
            if let Work::Graph(_) = work {
                submitter.nodes.set((0, STRAYS.load(Relaxed)));
            }
            let status = call();
            submitter.call.set(None);
            if work == Work::Kernel && status == 0 {
                graphs::note_if_captured(stream);
            }
            submitter.presence.take().inspect(Presence::leave);
            if submitter
                .ticket
                .take()
                .is_some_and(|it| it.profile != NO_PROFILE)
            {
                anchor::count_launch();
            }
            status
        })
    }

    fn created(stream: Stream) {
        streams::created(stream);
    }

    fn destroying(stream: Stream) {
        streams::destroying(stream);
    }
}

impl QueueHooks for Hooks {
    fn created(queue: Queue, size: u32) {
        queues::created(queue, size);
    }

    fn destroying(queue: Queue) {
        queues::destroying(queue);
    }

    #[inline]
    fn reserved(queue: Queue, first: u64, count: u64) {
        SUBMITTER.with(|submitter| match Ring::of(queue) {
            Some(ring) => {
                let ticket = submitter.ticket(LaunchKind::Kernel);
                (first..first.saturating_add(count)).for_each(|packet| ring.put(packet, ticket));
            }
            None if submitter.call.get().is_some() && submitter.presence.get().is_none() => {
                submitter.presence.set(Some(Presence::enter(queue)));
            }
            None => {}
        });
    }
}

/// Whose the kernel is that the SDK is enqueuing on this thread, and which graph's node.
#[inline]
pub(super) fn kernel_ticket() -> (Ticket, Option<(u32, u32)>) {
    SUBMITTER.with(|submitter| {
        let ticket = match hsa::current_packet() {
            Origin::Packet(queue, packet) => Ring::of(queue).and_then(|ring| ring.get(packet)),
            Origin::Unclear => None,
            Origin::Unfollowed => {
                let presence = submitter.presence.get().filter(Presence::is_alone);
                presence.map(|_| submitter.ticket(LaunchKind::Kernel))
            }
        };
        match ticket {
            Some(ticket) if !ticket.is_of_graph => (ticket, None),
            Some(ticket) if submitter.ticket.get() == Some(ticket) => {
                (ticket, submitter.next_node())
            }
            _ => {
                STRAYS.fetch_add(1, Relaxed);
                (
                    ticket.unwrap_or(Ticket::anonymous(current::recording())),
                    None,
                )
            }
        }
    })
}

/// Whose the copy is that this thread is submitting.
pub(super) fn copy_ticket() -> Ticket {
    SUBMITTER.with(|submitter| submitter.ticket(LaunchKind::Transfer))
}

impl Submitter {
    /// Records a request, once for each HIP call. Outside one, the work is taken to be of `kind`.
    #[inline]
    fn ticket(&self, kind: LaunchKind) -> Ticket {
        if let Some(ticket) = self.ticket.get() {
            return ticket;
        }
        let (profile, call) = (current::recording(), self.call.get());
        if profile == NO_PROFILE {
            return Ticket::IGNORED;
        }
        if call.is_none() && IS_INDIRECT.load(Relaxed) {
            return Ticket::anonymous(profile);
        }
        let kind = call.map_or(kind, |call| match call.work {
            Work::Kernel => LaunchKind::Kernel,
            Work::Graph(_) => LaunchKind::Graph,
            Work::Transfer => LaunchKind::Transfer,
        });
        let ticket = Ticket {
            profile,
            request: self.new_request(),
            is_of_graph: kind == LaunchKind::Graph,
        };
        recorder::request(Launched {
            id: ticket.request,
            kind,
            stream: call.and_then(|call| streams::id(call.stream)),
            kernel: None,
        });
        self.ticket.set(call.map(|_| ticket));
        ticket
    }

    #[inline]
    fn new_request(&self) -> u64 {
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
        let mut request = self.next_request.get();
        if request.is_multiple_of(REQUEST_BLOCK) {
            // A block's first id is passed over, so none is 0.
            request =
                NEXT_BLOCK.fetch_add(REQUEST_BLOCK, Relaxed) % (1 << Ticket::REQUEST_BITS) + 1;
        }
        self.next_request.set(request + 1);
        request
    }

    /// A graph's kernels are numbered as they are enqueued, for as long as this thread sees them all.
    fn next_node(&self) -> Option<(u32, u32)> {
        let Work::Graph(graph) = self.call.get()?.work else {
            return None;
        };
        let (node, strays) = self.nodes.get();
        self.nodes.set((node + 1, strays));
        let graph = graphs::id(graph)?;
        (strays == STRAYS.load(Relaxed)).then_some((graph, node))
    }
}

/// A thread's use of a queue whose packets cannot be followed.
///
/// What it enqueues is known to be its own only while no other thread's call overlaps its call.
#[derive(Clone, Copy)]
struct Presence {
    /// The calls under way in the low half, and all that have begun in the high half.
    counts: &'static AtomicU64,
    on_entry: u64,
}

impl Presence {
    const BEGUN: u64 = 1 << 32;

    fn enter(Queue(address): Queue) -> Self {
        static COUNTS: [CachePadded<AtomicU64>; 64] =
            [const { CachePadded::new(AtomicU64::new(0)) }; 64];
        let counts = &*COUNTS[spread(address, COUNTS.len().ilog2())];
        let on_entry = counts
            .fetch_add(Self::BEGUN + 1, AcqRel)
            .wrapping_add(Self::BEGUN + 1);
        Self { counts, on_entry }
    }

    fn is_alone(&self) -> bool {
        self.on_entry % Self::BEGUN == 1 && self.counts.load(Acquire) == self.on_entry
    }

    fn leave(&self) {
        self.counts.fetch_sub(1, AcqRel);
    }
}
