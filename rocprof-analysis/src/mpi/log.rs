//! Reads one rank's MPI calls: adds them up, and spools them for the replay.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::address;
use rocprof_core::model::{
    Argument, Event, Mark, Message, MessageKind, Outcome, Region, RegionPath, SiteKind, Value,
};
use rocprof_core::{Id, Interner, id};

use super::phases::Phases;
use super::spool::{self, Item, Spool};
use super::traffic::Sent;

/// A function, in a region.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub(super) call: Arc<str>,
    pub(super) region: Option<String>,
}

impl Place {
    fn new(call: &Arc<str>, around: Option<&Arc<RegionPath>>) -> Self {
        Self {
            call: Arc::clone(call),
            region: around.and_then(|it| Some(it.without_operators()?.to_string())),
        }
    }

    /// Whether it opens or closes the part of the run that is judged.
    pub(super) fn is_edge(&self) -> bool {
        self.call.starts_with("MPI_Init") || &*self.call == "MPI_Finalize"
    }

    pub(super) fn is_poll(&self) -> bool {
        ["MPI_Test", "MPI_Iprobe", "MPI_Improbe"]
            .iter()
            .any(|it| self.call.starts_with(it))
    }
}

id! { pub(super) struct PlaceId; }

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) calls: u64,
    pub(super) nanos: u64,
    /// The part of that before the last of its partners arrived.
    pub(super) waiting: u64,
    pub(super) sent: u64,
    pub(super) received: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.nanos = self.nanos.saturating_add(other.nanos);
        self.waiting = self.waiting.saturating_add(other.waiting);
        self.sent = self.sent.saturating_add(other.sent);
        self.received = self.received.saturating_add(other.received);
    }
}

/// The calls of one thread.
#[derive(Debug)]
pub(super) struct ThreadLog {
    pub(super) calls: spool::Reader,
    pub(super) nanos: u64,
}

/// What is kept of one process.
#[derive(Debug, Default)]
pub(crate) struct RankLog {
    pub(super) places: Vec<(Place, Tally)>,
    /// The one with the most time in MPI first.
    pub(super) threads: Vec<ThreadLog>,
    pub(super) sent: Sent,
    pub(super) step_ends: Vec<u64>,
    pub(super) marks: Marks,
}

/// The moments that bound a rank's use of MPI.
#[derive(Debug, Default)]
pub(super) struct Marks {
    pub(super) initialised: Option<u64>,
    pub(super) finalising: Option<u64>,
    pub(super) first_call: Option<u64>,
    /// The call that was open when its profile ended.
    pub(super) open: Option<Place>,
}

impl RankLog {
    pub(crate) fn has_calls(&self) -> bool {
        !self.places.is_empty()
    }
}

/// The sink for one process.
#[derive(Debug)]
pub(crate) struct Logger<'a> {
    spool: &'a Spool,
    rank: Option<u32>,
    job_size: u32,
    places: Interner<PlaceId, Place, Tally>,
    /// By address. The path is kept, so that its address is not reused.
    of_path: HashMap<usize, (Arc<RegionPath>, PlaceId, bool)>,
    /// By number: each one's calls, and their time.
    threads: BTreeMap<u32, (spool::Writer, u64)>,
    /// By peer: messages, and bytes.
    peers: HashMap<u32, [u64; 2]>,
    items: Vec<Item>,
    phases: Phases,
    marks: Marks,
}

impl<'a> Logger<'a> {
    pub(crate) fn new(spool: &'a Spool) -> Self {
        Self {
            spool,
            rank: None,
            job_size: 0,
            places: Interner::default(),
            of_path: HashMap::new(),
            threads: BTreeMap::new(),
            peers: HashMap::new(),
            items: Vec::new(),
            phases: Phases::default(),
            marks: Marks::default(),
        }
    }

    #[inline]
    pub(crate) fn record(&mut self, event: Event<'_>) {
        match event {
            Event::End(call) if call.path.site.kind == SiteKind::Mpi => self.call(call),
            Event::Mark(mark) if *mark.site.name == *Message::POLLS => _ = self.polls(mark),
            Event::Process(process) => {
                (self.rank, self.job_size) = (process.rank, process.job_size.unwrap_or(0))
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn call(&mut self, call: &Region) {
        let path = &call.path;
        let &mut (_, id, is_edge) = self.of_path.entry(address(path)).or_insert_with(|| {
            let place = Place::new(&path.site.name, path.parent.as_ref());
            let is_edge = place.is_edge();
            (
                Arc::clone(path),
                self.places.intern(place, Tally::default),
                is_edge,
            )
        });
        let times @ [start, end] = [call.start.nanos(), call.end.nanos()];
        if call.name() == "MPI_Finalize" {
            self.marks.finalising = Some(start);
        }
        if call.outcome == Outcome::Open {
            self.marks.open = Some(self.places.key(id).clone());
        }
        // A call that never ended had its time too.
        let (nanos, tally) = (end.saturating_sub(start), &mut self.places[id]);
        (tally.calls, tally.nanos) = (tally.calls + 1, tally.nanos.saturating_add(nanos));
        if is_edge {
            self.marks.initialised =
                self.marks
                    .initialised
                    .or(self.marks.finalising.is_none().then_some(end));
            return;
        }
        self.marks.first_call.get_or_insert(start);
        self.items.clear();
        for message in &call.messages {
            let bytes = message.counted_bytes();
            let total = match message.kind {
                MessageKind::Receive | MessageKind::Get | MessageKind::Read => &mut tally.received,
                _ => &mut tally.sent,
            };
            *total = total.saturating_add(bytes);
            if let Some(peer) = Sent::receiver_of(message) {
                let [count, total] = self.peers.entry(peer).or_default();
                (*count, *total) = (*count + 1, total.saturating_add(bytes));
            }
            if let Some(item) = Item::of(message, self.rank) {
                self.items.push(item);
            }
        }
        let (writer, total) = self.threads.entry(call.thread.number).or_default();
        writer.push(id.index() as u32, times, &self.items, self.spool);
        *total = total.saturating_add(nanos);
        self.phases
            .add(id.index(), &call.messages, self.job_size, end);
    }

    fn polls(&mut self, mark: &Mark) -> Option<()> {
        let [call, count] = Message::POLL_ARGUMENTS.map(|it| Argument::find(&mark.arguments, it));
        let (Value::Text(call), count) = (call?, count?.as_u64()?) else {
            return None;
        };
        let place = Place::new(call, mark.region.as_ref().map(|it| &it.path));
        let id = self.places.intern(place, Tally::default);
        self.places[id].calls = self.places[id].calls.saturating_add(count);
        Some(())
    }

    pub(crate) fn finish(self) -> RankLog {
        let thread = |(writer, nanos): (spool::Writer, u64)| ThreadLog {
            calls: writer.finish(self.spool),
            nanos,
        };
        let mut threads: Vec<_> = self.threads.into_values().map(thread).collect();
        threads.sort_by_key(|it| std::cmp::Reverse(it.nanos));
        RankLog {
            places: self.places.into_entries(),
            threads,
            sent: Sent::new(self.peers, self.job_size),
            // Collectives end together, so one rank's steps serve for all.
            step_ends: match self.rank {
                Some(0 | 1) => self.phases.step_ends(),
                _ => Vec::new(),
            },
            marks: self.marks,
        }
    }
}
