//! Tracks which wave slots of a shader engine are occupied.

use hashbrown::HashMap;

use crate::{Address, Engine, Occupancy, Slot};

#[derive(Debug)]
pub(super) struct Slots {
    /// The latest wave of each slot that the trace has named.
    latest: HashMap<u32, Occupant>,
    started: u64,
    ended: u64,
    keeps_events: bool,
    events: Vec<Occupancy>,
    /// The starts of the waves that began before the trace.
    early: Vec<Occupancy>,
}

#[derive(Clone, Copy, Debug)]
struct Occupant {
    entry: Option<Address>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Running,
    Saved,
    Ended,
}

impl Slots {
    pub(super) fn new(keeps_events: bool) -> Self {
        Self {
            latest: HashMap::new(),
            started: 0,
            ended: 0,
            keeps_events,
            events: Vec::new(),
            early: Vec::new(),
        }
    }

    pub(super) fn occupy(&mut self, slot: Slot, time: u64, entry: Option<Address>) {
        let state = State::Running;
        let before = self.latest.insert(key(slot), Occupant { entry, state });
        if before.is_none_or(|it| it.state != State::Running) {
            self.started += 1;
            let start = event(slot, time, true, entry);
            self.events.extend(self.keeps_events.then_some(start));
        }
    }

    pub(super) fn vacate(&mut self, slot: Slot, time: u64) {
        let occupant = self.latest.entry(key(slot)).or_insert_with(|| {
            let (entry, state) = (None, State::Running);
            let start = event(slot, 0, true, entry);
            self.early.extend(self.keeps_events.then_some(start));
            Occupant { entry, state }
        });
        // A wave that is switched out ends twice: when its save begins, and when that is done.
        if occupant.state == State::Running {
            occupant.state = State::Ended;
            self.ended += 1;
            let end = event(slot, time, false, occupant.entry);
            self.events.extend(self.keeps_events.then_some(end));
        }
    }

    /// Notes that the wave in `slot` is switched out.
    pub(super) fn save(&mut self, slot: Slot, time: u64) {
        let occupant = self.latest.get(&key(slot)).copied();
        if let Some(Occupant {
            entry,
            state: State::Running,
        }) = occupant
        {
            self.vacate(slot, time);
            let state = State::Saved;
            self.latest.insert(key(slot), Occupant { entry, state });
        }
    }

    /// Notes that a wave is switched back in. It is taken to be of the kernel that left `slot`.
    pub(super) fn restore(&mut self, slot: Slot, time: u64) {
        let saved = self
            .latest
            .get(&key(slot))
            .filter(|it| it.state == State::Saved);
        self.occupy(slot, time, saved.and_then(|it| it.entry));
    }

    pub(super) fn any_occupied(&self) -> bool {
        self.latest.values().any(|it| it.state == State::Running)
    }

    /// Gives `engine` its counts of waves and its occupancy.
    pub(super) fn close(mut self, engine: &mut Engine) {
        self.events.splice(..0, self.early);
        (engine.waves_started, engine.waves_ended) = (self.started, self.ended);
        engine.occupancy = self.events;
    }
}

/// One word hashes faster than three fields.
fn key(slot: Slot) -> u32 {
    u32::from_le_bytes([slot.unit, slot.simd, slot.index, 0])
}

fn event(slot: Slot, time: u64, start: bool, entry: Option<Address>) -> Occupancy {
    Occupancy {
        time,
        slot,
        start,
        entry,
    }
}
