//! Remembers whose each packet is, from its reservation until the SDK has seen it.
//!
//! That can take long. When a GPU's queue is full, HSA lets the launch return and parks the packet.
//! It passes such packets on later, from its completion thread.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crossbeam_utils::CachePadded;
use once_cell::sync::OnceCell;
use rocprof_sdk_sys::rocprofiler::queues::{Contents, Queue};

use super::handles::spread;
use super::ticket::{Replay, Ticket};
use crate::sync::lock;

/// Room for 1,024 queues: a GPU has hardware for a few dozen.
const ENTRY_BITS: u32 = 10;
/// The address in an entry whose queue has been destroyed.
const VACATED: usize = 1;
const STAMP_MASK: u64 = (1 << Ticket::SPARE_BITS) - 1;

static ENTRIES: [Entry; 1 << ENTRY_BITS] = [const {
    Entry {
        address: AtomicUsize::new(0),
        is_followed: AtomicBool::new(false),
        ledger: OnceCell::new(),
    }
}; 1 << ENTRY_BITS];

struct Entry {
    address: AtomicUsize,
    is_followed: AtomicBool,
    /// Never freed, as a reader holds no lock. The next queue in this entry takes it over.
    ledger: OnceCell<Box<Ledger>>,
}

/// The tickets of one queue's packets.
#[derive(Debug)]
pub(super) struct Ledger {
    /// Tells the queue from those that had this ledger before.
    serial: AtomicU64,
    progress: CachePadded<Progress>,
    /// The tickets of single launches, by packet index. Each has a stamp for its lap.
    ring: Box<[AtomicU64]>,
    /// By first packet: graphs, and whatever is too far ahead of the SDK for the ring.
    ranges: Mutex<BTreeMap<u64, Reservation>>,
}

/// Each is the index after the last packet that has got so far.
#[derive(Debug, Default)]
struct Progress {
    reserved: AtomicU64,
    /// The SDK has been given it.
    given: AtomicU64,
    /// The SDK has returned from it.
    seen: AtomicU64,
}

#[derive(Debug)]
struct Reservation {
    end: u64,
    ticket: Ticket,
    replay: Option<Arc<Replay>>,
}

/// Marks a batch as seen when it is dropped.
pub(super) struct Batch(&'static Ledger, u64);

impl Drop for Batch {
    #[inline]
    fn drop(&mut self) {
        self.0.progress.seen.store(self.1, Release);
    }
}

impl Ledger {
    /// `None` unless the queue is followed.
    #[inline]
    pub(super) fn of(Queue(address): Queue) -> Option<&'static Self> {
        find(address)?.ledger()
    }

    /// As [`of`](Self::of), but a new queue becomes known. `follow` gives its size, if its packets
    /// can be followed. No other thread finds the queue until that has returned.
    #[inline]
    pub(super) fn of_any(
        Queue(address): Queue,
        follow: impl FnOnce() -> Option<u64>,
    ) -> Option<&'static Self> {
        find(address).or_else(|| adopt(address, follow))?.ledger()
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
            given,
            seen,
        } = &*self.progress;
        let words = self.ring.iter().chain([reserved, given, seen]);
        words.for_each(|word| word.store(0, Relaxed));
        lock(&self.ranges).clear();
    }

    /// The packets' headers, which are written later, publish this to whoever processes them.
    #[inline]
    pub(super) fn put(&self, packets: Range<u64>, ticket: Ticket, replay: Option<Arc<Replay>>) {
        let (end, seen) = (packets.end, self.progress.seen.load(Acquire));
        if replay.is_none() && end.wrapping_sub(seen) <= self.ring.len() as u64 {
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
            self.put_range(packets.start, reservation, seen);
        }
        self.progress.reserved.fetch_max(end, Release);
    }

    #[cold]
    fn put_range(&self, first: u64, reservation: Reservation, seen: u64) {
        let mut ranges = lock(&self.ranges);
        while let Some(oldest) = ranges.first_entry().filter(|it| it.get().end <= seen) {
            oldest.remove();
        }
        ranges.insert(first, reservation);
    }

    /// The SDK is about to see the packets up to `end`.
    #[inline]
    pub(super) fn give(&'static self, end: u64) -> Batch {
        self.progress.given.store(end, Release);
        Batch(self, end)
    }

    /// The ticket of a kernel that is being enqueued, and its graph's node. `None` if the packet
    /// was reserved unseen. Call it once for each kernel.
    #[inline]
    pub(super) fn claim(&self, packet: u64) -> Option<(Ticket, Option<(u32, u32)>)> {
        self.find(packet, |ticket, replay| {
            (ticket, replay.map(Replay::next_node))
        })
    }

    /// Tells a packet from every other in the process, and from the ids of dispatches and copies.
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

    /// A packet's slot, and a stamp that tells its lap from the others and from an empty slot.
    #[inline]
    fn slot(&self, packet: u64) -> (&AtomicU64, u64) {
        let lap = packet >> self.ring.len().trailing_zeros();
        let slot = &self.ring[packet as usize & (self.ring.len() - 1)];
        (slot, (lap << 1 | 1) & STAMP_MASK)
    }

    /// The packets that the SDK has yet to see or to return from, with their tickets.
    fn unseen(&self) -> impl Iterator<Item = (u64, Ticket)> {
        let packets = self.progress.seen.load(Acquire)..self.progress.reserved.load(Acquire);
        packets.filter_map(|packet| self.find(packet, |ticket, _| (packet, ticket)))
    }
}

impl Entry {
    #[inline]
    fn ledger(&'static self) -> Option<&'static Ledger> {
        let ledger = self.ledger.get().filter(|_| self.is_followed.load(Relaxed));
        ledger.map(Box::as_ref)
    }
}

/// The packets that were reserved at one moment, and that the SDK had yet to see.
#[derive(Debug, Default)]
pub(super) struct Backlog(Vec<(Queue, u64, u64)>);

impl Backlog {
    pub(super) fn now() -> Self {
        let end = |(queue, ledger): (Queue, &Ledger)| {
            let reserved = ledger.progress.reserved.load(Acquire);
            (queue, ledger.serial.load(Relaxed), reserved)
        };
        Self(followed().map(end).collect())
    }

    /// Whether the SDK has seen them all by now, or their queues are gone.
    pub(super) fn is_cleared(&self) -> bool {
        self.0.iter().all(|&(queue, serial, end)| {
            let ledger = Ledger::of(queue).filter(|it| it.serial.load(Relaxed) == serial);
            ledger.is_none_or(|ledger| ledger.progress.seen.load(Acquire) >= end)
        })
    }
}

/// The requests of the packets that the SDK has yet to see.
pub(super) fn unseen_requests() -> impl Iterator<Item = u64> {
    followed().flat_map(|(_, ledger)| ledger.unseen().map(|(_, ticket)| ticket.request))
}

/// Shows `visit` the id, the ticket and the contents of each packet that the SDK has yet to see.
/// One that it is looking at now counts as unwritten.
pub(super) fn visit_unseen(mut visit: impl FnMut(u64, Ticket, Contents)) {
    for (queue, ledger) in followed().filter(|(_, it)| it.unseen().next().is_some()) {
        queue.inspect(|queue| {
            for (packet, ticket) in ledger.unseen() {
                let seen = ledger.progress.seen.load(Acquire);
                let contents = queue.contents(packet);
                // Otherwise its place may hold the packet of another lap.
                let is_there =
                    (ledger.progress.given.load(Acquire)..seen + queue.size()).contains(&packet);
                let contents = if is_there {
                    contents
                } else {
                    Contents::Unwritten
                };
                visit(ledger.packet_id(packet), ticket, contents);
            }
        });
    }
}

/// False if the SDK reads any queue itself.
pub(super) fn are_all_followed() -> bool {
    known().all(|(_, entry)| entry.ledger().is_some())
}

pub(super) fn destroying(Queue(address): Queue) {
    if let Some(entry) = find(address) {
        entry.is_followed.store(false, Relaxed);
        entry.address.store(VACATED, Release);
    }
}

/// `None` if there are too many queues.
#[cold]
fn adopt(address: usize, follow: impl FnOnce() -> Option<u64>) -> Option<&'static Entry> {
    static ADOPTING: Mutex<()> = Mutex::new(());
    let _alone = lock(&ADOPTING);
    if let Some(entry) = find(address) {
        return Some(entry);
    }
    let entry = probe(address).find(|entry| entry.address.load(Acquire) <= VACATED)?;
    if let Some(size) = follow() {
        (entry.ledger.get_or_init(|| Box::new(Ledger::new(size)))).reset();
        entry.is_followed.store(true, Relaxed);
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
    entries.filter_map(|(address, entry)| (address > VACATED).then_some((Queue(address), entry)))
}

fn followed() -> impl Iterator<Item = (Queue, &'static Ledger)> {
    known().filter_map(|(queue, entry)| Some((queue, entry.ledger()?)))
}

#[inline]
fn probe(address: usize) -> impl Iterator<Item = &'static Entry> {
    let first = spread(address, ENTRY_BITS);
    (first..first + ENTRIES.len()).map(|index| &ENTRIES[index % ENTRIES.len()])
}

#[cfg(test)]
mod tests {
    use super::super::current::Number;
    use super::*;

    fn ticket(request: u64) -> Ticket {
        let profile = Number::MAX;
        Ticket { profile, request }
    }

    #[test]
    fn a_packet_never_gets_the_ticket_of_another_lap_or_an_earlier_queue() {
        let (queue, largest) = (Queue(0x1000), ticket((1 << Ticket::REQUEST_BITS) - 1));
        let ledger = Ledger::of_any(queue, || Some(4096)).unwrap();
        assert_eq!(ledger.claim(0), None);
        ledger.put(5..6, largest, None);
        assert_eq!(ledger.claim(5), Some((largest, None)));
        assert_eq!(ledger.claim(5 + 8192), None);

        destroying(queue);
        assert!(Ledger::of(queue).is_none());
        assert_eq!(Ledger::of_any(queue, || Some(64)).unwrap().claim(5), None);
    }

    #[test]
    fn a_reservation_far_ahead_overwrites_no_parked_ticket() {
        let ledger = Ledger::new(2048);
        ledger.put(0..1, ticket(1), None);
        ledger.put(1..4096, ticket(2), Some(Arc::new(Replay::new(7))));
        ledger.put(4096..4097, ticket(3), None);
        let claims = [0, 1, 4095, 4096].map(|packet| ledger.claim(packet).unwrap());
        let expected = [(1, None), (2, Some((7, 0))), (2, Some((7, 1))), (3, None)];
        assert_eq!(claims.map(|(it, node)| (it.request, node)), expected);
    }
}
