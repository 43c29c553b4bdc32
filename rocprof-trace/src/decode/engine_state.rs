//! The decoding state of one shader engine, for any generation.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;

use super::loads::Loads;
use crate::code::{Generation, Shape};
use crate::{Address, CodeObject, Cost, Decoded, Engine, Occupancy, Problem, Slot};

/// A trace can name any number of missing code objects.
const PROBLEM_LIMIT: usize = 64;

#[derive(Debug)]
pub(super) struct EngineState<'a> {
    pub(super) engine: Engine,
    pub(super) loads: Loads,
    pub(super) keeps_timelines: bool,
    code: HashMap<u64, &'a CodeObject>,
    known: Vec<CachedInstruction>,
    sites: HashMap<Address, InstructionId>,
    /// The most recently used one.
    last: InstructionId,
    unplaced: Cost,
    problems: BTreeSet<Problem>,
    /// The halves of the address of each queue's kernel, by micro-engine and pipe.
    programs: [[u32; 2]; 8],
    /// The entry of the wave in each occupied slot.
    running: HashMap<Slot, Option<Address>>,
    /// The starts of the waves that began before the trace.
    early: Vec<Occupancy>,
}

/// An instruction that a wave has reached.
#[derive(Debug)]
struct CachedInstruction {
    address: Address,
    shape: Shape,
    cost: Cost,
    /// Its successor last time, which usually repeats and saves a hash look-up.
    follower: InstructionId,
}

/// The index of a cached instruction.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct InstructionId(usize);

/// The hardware queue that a register write or a wave comes from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pipe(usize);

impl Pipe {
    pub(super) fn new(micro_engine: u64, pipe: u64) -> Self {
        Self(((micro_engine & 1) << 2 | pipe & 3) as usize)
    }
}

impl<'a> EngineState<'a> {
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
            known: Vec::new(),
            sites: HashMap::new(),
            last: InstructionId::default(),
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

    /// The instruction at `address`. If there is none, that is reported.
    #[inline(always)]
    pub(super) fn visit(
        &mut self,
        address: Address,
        generation: Generation,
    ) -> Option<(InstructionId, Shape)> {
        let guess = self.known.get(self.last.0).map(|it| it.follower);
        self.last = match guess {
            Some(guess) if self.known[guess.0].address == address => guess,
            _ => self.look_up(address, generation)?,
        };
        Some((self.last, self.known[self.last.0].shape))
    }

    #[inline(never)]
    fn look_up(&mut self, address: Address, generation: Generation) -> Option<InstructionId> {
        let site = match self.sites.get(&address) {
            Some(&site) => site,
            None => {
                let shape = self.shape_at(address, generation);
                let shape = shape.map_err(|problem| self.report(problem)).ok()?;
                let (site, cost) = (InstructionId(self.known.len()), Cost::default());
                self.known.push(CachedInstruction {
                    address,
                    shape,
                    cost,
                    follower: site,
                });
                self.sites.insert(address, site);
                site
            }
        };
        self.known[self.last.0].follower = site;
        Some(site)
    }

    fn shape_at(&self, address: Address, generation: Generation) -> Result<Shape, Problem> {
        let object = self.code_object(address.code_object);
        let object = object.ok_or(Problem::MissingCodeObject(address.code_object))?;
        Shape::of(object.code_at(address.vaddr), generation).ok_or(Problem::CodeDiffers)
    }

    pub(super) fn address(&self, site: InstructionId) -> Address {
        self.known[site.0].address
    }

    #[inline(always)]
    pub(super) fn add_cost(&mut self, site: Option<InstructionId>, cost: Cost) {
        match site {
            Some(site) => self.known[site.0].cost += cost,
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
            .sort_by_key(|wave| (wave.start, wave.slot));
        let ran = self.known.iter().filter(|it| it.cost.hits > 0);
        Decoded {
            costs: ran.map(|it| (it.address, it.cost)).collect(),
            unplaced: self.unplaced,
            engines: vec![self.engine],
            problems: self.problems,
        }
    }
}
