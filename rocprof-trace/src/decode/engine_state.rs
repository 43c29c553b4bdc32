//! The decoding state of one shader engine, for any generation.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;

use super::loads::Loads;
use super::slots::Slots;
use crate::code::{Generation, Shape};
use crate::{Address, Category, CodeObject, Cost, Decoded, Engine, Problem, Wave, WavePart};

/// A trace can name any number of missing code objects.
const PROBLEM_LIMIT: usize = 64;
/// A streamed wave is handed on whenever it has this many steps.
const PART_STEPS: usize = 1024;

pub(super) struct EngineState<'a> {
    pub(super) engine: Engine,
    pub(super) loads: Loads,
    pub(super) slots: Slots,
    pub(super) keeps_timelines: bool,
    /// Takes the waves, instead of the engine.
    pub(super) wave_sink: Option<&'a mut dyn FnMut(WavePart<'_>)>,
    code: HashMap<u64, &'a CodeObject>,
    known: Vec<CachedInstruction>,
    sites: HashMap<Address, InstructionId>,
    /// The most recently used one.
    last: InstructionId,
    unplaced: Cost,
    problems: BTreeSet<Problem>,
    /// The halves of the address of each queue's kernel, by micro-engine and pipe.
    programs: [[u32; 2]; 8],
}

/// An instruction that a wave has reached.
#[derive(Debug)]
struct CachedInstruction {
    address: Address,
    shape: Shape,
    cost: Cost,
    /// Its successor last time, which usually repeats and saves a hash look-up.
    follower: InstructionId,
    /// The next instruction that leaves a step, and that step's category, once a wave has run
    /// straight from the one to the other.
    straight: Option<(InstructionId, Category)>,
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
            slots: Slots::new(keeps_timelines),
            keeps_timelines,
            wave_sink: None,
            code: code.iter().map(|object| (object.id(), &**object)).collect(),
            known: Vec::new(),
            sites: HashMap::new(),
            last: InstructionId::default(),
            unplaced: Cost::default(),
            problems: BTreeSet::new(),
            programs: Default::default(),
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
                    straight: None,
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

    pub(super) fn shape(&self, site: InstructionId) -> Shape {
        self.known[site.0].shape
    }

    /// What [`link`](Self::link) said of `site`.
    #[inline(always)]
    pub(super) fn straight_from(&self, site: InstructionId) -> Option<(InstructionId, Category)> {
        self.known[site.0].straight
    }

    /// Notes that after `from`, a step of this `category` is always `to`'s.
    pub(super) fn link(&mut self, from: InstructionId, to: InstructionId, category: Category) {
        self.known[from.0].straight = Some((to, category));
    }

    #[inline(always)]
    pub(super) fn add_cost(&mut self, site: Option<InstructionId>, cost: Cost) {
        match site {
            Some(site) => self.known[site.0].cost += cost,
            None => self.unplaced += cost,
        }
    }

    /// Lets the sink take the steps that a running wave has so far.
    #[inline]
    pub(super) fn drain(&mut self, wave: &mut Wave) {
        if let Some(take) = (self.wave_sink.as_mut()).filter(|_| wave.steps.len() >= PART_STEPS) {
            let is_last = false;
            take(WavePart { wave, is_last });
            wave.steps.clear();
        }
    }

    /// Takes a wave that has ended.
    pub(super) fn add_wave(&mut self, wave: Wave) {
        self.engine.waves_traced += 1;
        match &mut self.wave_sink {
            Some(take) => take(WavePart {
                wave: &wave,
                is_last: true,
            }),
            None => (self.engine.waves).extend(self.keeps_timelines.then_some(wave)),
        }
    }

    pub(super) fn close(mut self) -> Decoded {
        if self.slots.any_occupied() {
            self.report(Problem::CutShort);
        }
        self.slots.close(&mut self.engine);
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
