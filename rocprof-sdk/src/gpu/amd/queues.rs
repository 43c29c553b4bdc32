//! Keeps each packet's ticket, from its reservation until the SDK has processed it.
//!
//! That can take long. When a GPU's queue is full, HSA lets the launch return and holds the packet
//! back. Its completion thread submits such packets later.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crossbeam_utils::CachePadded;
use once_cell::sync::OnceCell;
use rocprof_sdk_sys::rocprofiler::queues::{Contents, Queue};

use super::handles::hash_address;
use super::ticket::{Replay, Ticket};
use crate::common::lock;

/// Room for 1,024 queues: a GPU has hardware for a few dozen.
const ENTRY_BITS: u32 = 10;
/// The address in an entry whose queue has been destroyed.
const DESTROYED: usize = 1;
const STAMP_MASK: u64 = (1 << Ticket::SPARE_BITS) - 1;

static ENTRIES: [Entry; 1 << ENTRY_BITS] = [const {
    Entry {
        address: AtomicUsize::new(0),
        is_intercepted: AtomicBool::new(false),
        tickets: OnceCell::new(),
    }
}; 1 << ENTRY_BITS];

struct Entry {
    address: AtomicUsize,
    is_intercepted: AtomicBool,
    /// Never freed, as a reader holds no lock. The next queue in this entry takes it over.
    tickets: OnceCell<Box<TicketTable>>,
}

/// The tickets of one queue's packets.
#[derive(Debug)]
pub(super) struct TicketTable {
    /// Distinguishes the queue from earlier ones that used this table.
    serial: AtomicU64,
    progress: CachePadded<Progress>,
    /// The tickets of single launches, by packet index. Each is stamped with the ring's wrap count.
    ring: Box<[AtomicU64]>,
    /// By first packet: graphs, and whatever is too far ahead of the SDK for the ring.
    ranges: Mutex<BTreeMap<u64, Reservation>>,
}

/// For each stage, the index after the last packet that has reached it.
#[derive(Debug, Default)]
struct Progress {
    reserved: AtomicU64,
    /// Passed to the SDK.
    submitted: AtomicU64,
    /// Processed by the SDK.
    processed: AtomicU64,
}

#[derive(Debug)]
struct Reservation {
    end: u64,
    ticket: Ticket,
    replay: Option<Arc<Replay>>,
}

/// Marks a batch as processed when it is dropped.
pub(super) struct Batch(&'static TicketTable, u64);

impl Drop for Batch {
    #[inline]
    fn drop(&mut self) {
        self.0.progress.processed.store(self.1, Release);
    }
}

impl TicketTable {
    /// `None` unless the queue is intercepted.
    #[inline]
    pub(super) fn of(Queue(address): Queue) -> Option<&'static Self> {
        find(address)?.tickets()
    }

    /// As [`of`](Self::of), but a new queue is added. `intercept` returns its size, if it could be
    /// intercepted. It runs once for a queue, and no other thread finds the queue until it returns.
    #[inline]
    pub(super) fn get_or_insert(
        Queue(address): Queue,
        intercept: impl FnOnce() -> Option<u64>,
    ) -> Option<&'static Self> {
        find(address)
            .or_else(|| insert(address, intercept))?
            .tickets()
    }

    fn new(size: u64) -> Self {
        // Threads reserve packets before there is room for them.
        let len = (2 * size).clamp(1 << 12, 1 << 18).next_power_of_two();
        Self {
            serial: AtomicU64::new(0),
            progress: CachePadded::default(),
            ring: (0..len).map(|_| AtomicU64::new(0)).collect(),
            ranges: Mutex::default(),
        }
    }

    fn reset(&self) {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        self.serial.store(QUEUES.fetch_add(1, Relaxed), Relaxed);
        let Progress {
            reserved,
            submitted,
            processed,
        } = &*self.progress;
        let words = self.ring.iter().chain([reserved, submitted, processed]);
        words.for_each(|word| word.store(0, Relaxed));
        lock(&self.ranges).clear();
    }

    /// The packets' headers, which are written later, publish this to whoever processes them.
    #[inline]
    pub(super) fn put(&self, packets: Range<u64>, ticket: Ticket, replay: Option<Arc<Replay>>) {
        let (end, processed) = (packets.end, self.progress.processed.load(Acquire));
        if replay.is_none() && end.wrapping_sub(processed) <= self.ring.len() as u64 {
            for packet in packets {
                let (slot, stamp) = self.slot(packet);
                slot.store(ticket.pack() | stamp, Release);
            }
        } else {
            let reservation = Reservation {
                end,
                ticket,
                replay,
            };
            self.put_range(packets.start, reservation, processed);
        }
        self.progress.reserved.fetch_max(end, Release);
    }

    #[cold]
    fn put_range(&self, first: u64, reservation: Reservation, processed: u64) {
        let mut ranges = lock(&self.ranges);
        while let Some(oldest) = ranges.first_entry().filter(|it| it.get().end <= processed) {
            oldest.remove();
        }
        ranges.insert(first, reservation);
    }

    /// Call it before the SDK processes the packets up to `end`.
    #[inline]
    pub(super) fn begin_submit(&'static self, end: u64) -> Batch {
        self.progress.submitted.store(end, Release);
        Batch(self, end)
    }

    /// The ticket of a kernel that is being enqueued, and its graph's node. `None` if the packet's
    /// reservation was not hooked. Call it once for each kernel.
    #[inline]
    pub(super) fn claim(&self, packet: u64) -> Option<(Ticket, Option<(u32, u32)>)> {
        self.find(packet, |ticket, replay| {
            (ticket, replay.map(Replay::next_node))
        })
    }

    /// An id that differs from every other packet's, and from those of dispatches and copies.
    #[inline]
    pub(super) fn packet_id(&self, packet: u64) -> u64 {
        let queue = self.serial.load(Relaxed) % (1 << 12);
        (1 << 52) | (queue << 40) | (packet % (1 << 40))
    }

    #[inline]
    fn find<T>(&self, packet: u64, take: impl FnOnce(Ticket, Option<&Replay>) -> T) -> Option<T> {
        let (slot, stamp) = self.slot(packet);
        let word = slot.load(Acquire);
        if word & STAMP_MASK == stamp {
            return Some(take(Ticket::unpack(word), None));
        }
        let ranges = lock(&self.ranges);
        let (_, found) = ranges.range(..=packet).next_back()?;
        (packet < found.end).then(|| take(found.ticket, found.replay.as_deref()))
    }

    /// A packet's slot, and a stamp that distinguishes it from other wraps and from an empty slot.
    #[inline]
    fn slot(&self, packet: u64) -> (&AtomicU64, u64) {
        let wraps = packet >> self.ring.len().trailing_zeros();
        let slot = &self.ring[packet as usize & (self.ring.len() - 1)];
        (slot, (wraps << 1 | 1) & STAMP_MASK)
    }

    /// The packets that the SDK has not finished processing, with their tickets.
    fn pending(&self) -> impl Iterator<Item = (u64, Ticket)> {
        let packets = self.progress.processed.load(Acquire)..self.progress.reserved.load(Acquire);
        packets.filter_map(|packet| self.find(packet, |ticket, _| (packet, ticket)))
    }
}

impl Entry {
    #[inline]
    fn tickets(&'static self) -> Option<&'static TicketTable> {
        let tickets = self
            .tickets
            .get()
            .filter(|_| self.is_intercepted.load(Relaxed));
        tickets.map(Box::as_ref)
    }
}

/// A snapshot of the packets that were reserved but not yet processed by the SDK.
#[derive(Debug, Default)]
pub(super) struct Backlog(Vec<(Queue, u64, u64)>);

impl Backlog {
    pub(super) fn now() -> Self {
        let end = |(queue, tickets): (Queue, &TicketTable)| {
            let reserved = tickets.progress.reserved.load(Acquire);
            (queue, tickets.serial.load(Relaxed), reserved)
        };
        Self(intercepted().map(end).collect())
    }

    /// Whether the SDK has processed them all by now, or their queues are gone.
    pub(super) fn is_cleared(&self) -> bool {
        self.0.iter().all(|&(queue, serial, end)| {
            let tickets = TicketTable::of(queue).filter(|it| it.serial.load(Relaxed) == serial);
            tickets.is_none_or(|tickets| tickets.progress.processed.load(Acquire) >= end)
        })
    }
}

/// The requests of the packets that the SDK has yet to process.
pub(super) fn pending_requests() -> impl Iterator<Item = u64> {
    intercepted().flat_map(|(_, tickets)| tickets.pending().map(|(_, ticket)| ticket.request))
}

/// Passes `visit` the id, ticket and contents of each packet that the SDK has yet to process. One
/// that it is processing now counts as unwritten.
pub(super) fn visit_pending(mut visit: impl FnMut(u64, Ticket, Contents)) {
    for (queue, tickets) in intercepted().filter(|(_, it)| it.pending().next().is_some()) {
        queue.inspect(|queue| {
            for (packet, ticket) in tickets.pending() {
                let processed = tickets.progress.processed.load(Acquire);
                let contents = queue.contents(packet);
                // Outside this range, the ring's slot may hold an earlier or a later packet.
                let is_there = (tickets.progress.submitted.load(Acquire)..processed + queue.size())
                    .contains(&packet);
                let contents = if is_there {
                    contents
                } else {
                    Contents::Unwritten
                };
                visit(tickets.packet_id(packet), ticket, contents);
            }
        });
    }
}

/// False if any queue is not intercepted, so that the SDK reads it directly.
pub(super) fn are_all_intercepted() -> bool {
    known().all(|(_, entry)| entry.tickets().is_some())
}

pub(super) fn on_destroy(Queue(address): Queue) {
    if let Some(entry) = find(address) {
        entry.is_intercepted.store(false, Relaxed);
        entry.address.store(DESTROYED, Release);
    }
}

/// `None` if there are too many queues.
#[cold]
fn insert(address: usize, intercept: impl FnOnce() -> Option<u64>) -> Option<&'static Entry> {
    static INSERTING: Mutex<()> = Mutex::new(());
    let _inserting = lock(&INSERTING);
    if let Some(entry) = find(address) {
        return Some(entry);
    }
    let entry = probe(address).find(|entry| entry.address.load(Acquire) <= DESTROYED)?;
    if let Some(size) = intercept() {
        (entry
            .tickets
            .get_or_init(|| Box::new(TicketTable::new(size))))
        .reset();
        entry.is_intercepted.store(true, Relaxed);
    }
    entry.address.store(address, SeqCst);
    Some(entry)
}

#[inline]
fn find(address: usize) -> Option<&'static Entry> {
    let entries = probe(address).map(|entry| (entry, entry.address.load(Acquire)));
    let mut used = entries.take_while(|&(_, found)| found != 0);
    used.find_map(|(entry, found)| (found == address).then_some(entry))
}

fn known() -> impl Iterator<Item = (Queue, &'static Entry)> {
    let entries = ENTRIES.iter().map(|it| (it.address.load(SeqCst), it));
    entries.filter_map(|(address, entry)| (address > DESTROYED).then_some((Queue(address), entry)))
}

fn intercepted() -> impl Iterator<Item = (Queue, &'static TicketTable)> {
    known().filter_map(|(queue, entry)| Some((queue, entry.tickets()?)))
}

#[inline]
fn probe(address: usize) -> impl Iterator<Item = &'static Entry> {
    let first = hash_address(address, ENTRY_BITS);
    (first..first + ENTRIES.len()).map(|index| &ENTRIES[index % ENTRIES.len()])
}

#[cfg(test)]
mod tests {
    use super::super::current::ProfileNumber;
    use super::*;

    fn ticket(request: u64) -> Ticket {
        let profile = ProfileNumber::MAX;
        Ticket { profile, request }
    }

    #[test]
    fn a_packet_never_gets_a_stale_ticket() {
        let (queue, largest) = (Queue(0x1000), ticket((1 << Ticket::REQUEST_BITS) - 1));
        let tickets = TicketTable::get_or_insert(queue, || Some(4096)).unwrap();
        assert_eq!(tickets.claim(0), None);
        tickets.put(5..6, largest, None);
        assert_eq!(tickets.claim(5), Some((largest, None)));
        assert_eq!(tickets.claim(5 + 8192), None);

        on_destroy(queue);
        assert!(TicketTable::of(queue).is_none());
        assert_eq!(
            TicketTable::get_or_insert(queue, || Some(64))
                .unwrap()
                .claim(5),
            None
        );
    }

    #[test]
    fn a_reservation_far_ahead_overwrites_no_pending_ticket() {
        let tickets = TicketTable::new(2048);
        tickets.put(0..1, ticket(1), None);
        tickets.put(1..4096, ticket(2), Some(Arc::new(Replay::new(7))));
        tickets.put(4096..4097, ticket(3), None);
        let claims = [0, 1, 4095, 4096].map(|packet| tickets.claim(packet).unwrap());
        let expected = [(1, None), (2, Some((7, 0))), (2, Some((7, 1))), (3, None)];
        assert_eq!(claims.map(|(it, node)| (it.request, node)), expected);
    }
}
