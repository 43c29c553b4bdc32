//! What is known of one shader engine, whatever its generation.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;

use super::loads::Loads;
use crate::{Address, CodeObject, Cost, Decoded, Engine, Occupancy, Problem, Slot};

/// A trace can name any number of missing code objects.
const PROBLEM_LIMIT: usize = 64;

#[derive(Debug)]
pub(super) struct Ledger<'a> {
    pub(super) engine: Engine,
    pub(super) loads: Loads,
    pub(super) keeps_timelines: bool,
    code: HashMap<u64, &'a CodeObject>,
    costs: Costs,
    unplaced: Cost,
    problems: BTreeSet<Problem>,
    /// The halves of the address of each queue's kernel, by micro-engine and pipe.
    programs: [[u32; 2]; 8],
    /// The entry of the wave in each occupied slot.
    running: HashMap<Slot, Option<Address>>,
    /// The starts of the waves that began before the trace.
    early: Vec<Occupancy>,
}

/// The cost of each instruction. One usually has the follower that it had last time, which is then
/// found with no hashing.
#[derive(Debug, Default)]
struct Costs {
    in_order: Vec<(Address, Cost)>,
    /// For each entry, the one that was charged after it last time.
    followers: Vec<usize>,
    places: HashMap<Address, usize>,
    last: usize,
}

impl Costs {
    #[inline]
    fn add(&mut self, address: Address, cost: Cost) {
        let guess = self.followers.get(self.last).copied();
        let is_right = |&place: &usize| self.in_order[place].0 == address;
        self.last = guess
            .filter(is_right)
            .unwrap_or_else(|| self.look_up(address));
        self.in_order[self.last].1 += cost;
    }

    #[inline(never)]
    fn look_up(&mut self, address: Address) -> usize {
        let place = *self.places.entry(address).or_insert(self.in_order.len());
        if place == self.in_order.len() {
            self.in_order.push((address, Cost::default()));
            self.followers.push(place);
        }
        self.followers[self.last] = place;
        place
    }
}

/// The hardware queue that a register write or a wave comes from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pipe(usize);

impl Pipe {
    pub(super) fn new(micro_engine: u64, pipe: u64) -> Self {
        Self(((micro_engine & 1) << 2 | pipe & 3) as usize)
    }
}

impl<'a> Ledger<'a> {
    pub(super) fn new(
        code: &'a [Arc<CodeObject>],
        loads: Loads,
        index: u32,
        keeps_timelines: bool,
    ) -> Self {
        Self {
            engine: Engine {
                index,
                ..Engine::default()
            },
            loads,
            keeps_timelines,
            code: code.iter().map(|object| (object.id(), &**object)).collect(),
            costs: Costs::default(),
            unplaced: Cost::default(),
            problems: BTreeSet::new(),
            programs: Default::default(),
            running: HashMap::new(),
            early: Vec::new(),
        }
    }

    #[cold]
    pub(super) fn report(&mut self, problem: Problem) {
        if self.problems.len() < PROBLEM_LIMIT || !matches!(problem, Problem::MissingCodeObject(_))
        {
            self.problems.insert(problem);
        }
    }

    pub(super) fn code_object(&self, id: u64) -> Option<&'a CodeObject> {
        self.code.get(&id).copied()
    }

    pub(super) fn write_compute_register(&mut self, pipe: Pipe, register: u64, value: u32) {
        const PROGRAM_LOW: u64 = 0xc;
        if let Some(half @ (0 | 1)) = register.checked_sub(PROGRAM_LOW) {
            self.programs[pipe.0][half as usize] = value;
        }
    }

    /// Where the waves that `pipe` now launches begin.
    pub(super) fn entry(&mut self, pipe: Pipe) -> Option<Address> {
        let [low, high] = self.programs[pipe.0].map(u64::from);
        self.loads.resolve((high & 0xff) << 40 | low << 8)
    }

    pub(super) fn occupy(&mut self, slot: Slot, time: u64, entry: Option<Address>) {
        if self.running.insert(slot, entry).is_none() {
            self.engine.waves_started += 1;
            if self.keeps_timelines {
                self.engine.occupancy.push(Occupancy {
                    time,
                    slot,
                    start: true,
                    entry,
                });
            }
        }
    }

    pub(super) fn vacate(&mut self, slot: Slot, time: u64) {
        let known = self.running.remove(&slot);
        self.engine.waves_ended += 1;
        if self.keeps_timelines {
            let end = Occupancy {
                time,
                slot,
                start: false,
                entry: known.flatten(),
            };
            self.engine.occupancy.push(end);
            if known.is_none() {
                self.early.push(Occupancy {
                    time: 0,
                    start: true,
                    ..end
                });
            }
        }
    }

    #[inline(always)]
    pub(super) fn charge(&mut self, address: Option<Address>, cost: Cost) {
        match address {
            Some(address) => self.costs.add(address, cost),
            None => self.unplaced += cost,
        }
    }

    pub(super) fn close(mut self) -> Decoded {
        if !self.running.is_empty() {
            self.report(Problem::CutShort);
        }
        self.engine.occupancy.splice(..0, self.early);
        self.engine
            .waves
            .sort_by_key(|wave| (wave.begin, wave.slot));
        Decoded {
            costs: self.costs.in_order.into_iter().collect(),
            unplaced: self.unplaced,
            engines: vec![self.engine],
            problems: self.problems,
        }
    }
}
